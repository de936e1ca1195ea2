"""The prompt: messages with ``{column}`` placeholders."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from pydantic import Field, field_validator, model_validator

from pytest_paperlab.config.validation import Closed
from pytest_paperlab.config.violations import Invalid, Violation
from pytest_paperlab.errors import suggest
from pytest_paperlab.inference.messages import Message
from pytest_paperlab.text import one_line

Columns = Mapping[str, Sequence[str | None]]

_PIECE = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


class Template:
    """``{{`` and ``}}`` give one brace; ``{}`` and a brace with no partner stay as they are."""

    def __init__(self, text: str) -> None:
        #: Each placeholder, with the text before it.
        self._parts: list[tuple[str, str]] = []
        literal, position = "", 0
        for piece in _PIECE.finditer(text):
            literal += text[position : piece.start()]
            position = piece.end()
            if name := (piece[1] or "").strip():
                self._parts.append((literal, name))
                literal = ""
            else:
                literal += piece[0][0] if piece[1] is None else piece[0]
        self._tail = literal + text[position:]

    @property
    def placeholders(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self._parts))

    def fill(self, columns: Columns, row: int) -> str:
        filled = [before + (columns[name][row] or "") for before, name in self._parts]
        return "".join(filled) + self._tail


class Prompt(Closed):
    user: str = Field(description="The user message, with {column} placeholders.")
    system: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, dict) and list(value.values()) == [None] and "system" not in value:
            raise Invalid(Violation("is read as a mapping, for its braces", "put it in quotes"))
        return {"user": value} if isinstance(value, str) else value

    @field_validator("user")
    @classmethod
    def _not_blank(cls, text: str) -> str:
        if not text.strip():
            raise Invalid(Violation("is blank", "write the message to send"))
        return text

    @cached_property
    def _templates(self) -> dict[str, Template]:
        texts = {"system": self.system, "user": self.user}
        return {role: Template(text) for role, text in texts.items() if text}

    def messages(self, columns: Columns, row: int) -> list[Message]:
        return [
            {"role": role, "content": template.fill(columns, row)}
            for role, template in self._templates.items()
        ]

    def violations(self, available: Collection[str], expected: str | None) -> Iterator[Violation]:
        used = [(role, name) for role, t in self._templates.items() for name in t.placeholders]
        if not used:
            remedy = f"put one in, with single braces, such as {{{next(iter(available))}}}"
            yield Violation("has no placeholder, so every row would ask the same", remedy)
        for role, name in used:
            if name == expected:
                yield Violation(f"{{{name}}} would show the model the answer", "remove it", (role,))
            elif name not in available:
                problem = f"{{{one_line(name, 40)}}} is not an input or context column"
                is_json = any(mark in name for mark in "\"':")
                remedy = (
                    "write literal braces as {{ and }}" if is_json else suggest(name, available)
                )
                yield Violation(problem, remedy, (role,))
