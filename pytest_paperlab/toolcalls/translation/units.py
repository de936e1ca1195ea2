"""The texts that a translator is given, with every value that must survive masked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.toolcalls.benchmark.task import Task

PLACEHOLDER = re.compile(r"__BFCL_PROTECTED_([0-9]{6})__")


@dataclass(frozen=True, slots=True)
class Unit:
    path: str
    text: str
    masked: str
    #: What each placeholder stands for, by its number.
    values: list[str]

    def unmask(self, translation: str) -> str:
        return PLACEHOLDER.sub(lambda match: self.values[int(match[1])], translation)


def wording(task: Task, descriptions: bool) -> dict[str, Any]:
    """Every translatable cell by its path, in the order of the units."""
    cells = {
        f"messages/{index}/content": message["content"]
        for index, message in enumerate(task.messages)
        if message["role"] != "tool"
    }
    cells["intent"] = task.intent
    for index, tool in enumerate(task.tools if descriptions else ()):
        cells[f"tools/{index}/function/description"] = tool["function"].get("description")
    prefix = f"tasks/{task.task_id.replace('~', '~0')}/"
    return {prefix + path: text for path, text in cells.items()}


class Masker:
    """Cuts tasks into units."""

    def __init__(self, descriptions: bool) -> None:
        self._descriptions = descriptions
        # Keyed by identity: the rows of one table share their equal tool lists.
        self._tool_tokens: dict[int, set[str]] = {}

    def units(self, task: Task) -> Iterator[Unit]:
        tokens = self._tokens(task)
        for path, text in wording(task, self._descriptions).items():
            if text and isinstance(text, str):
                present = sorted((-len(token), token) for token in tokens if token in text)
                masked, values = text, list[str]()
                for _, token in present:
                    masked = _mask(masked, token, values)
                yield Unit(path, text, masked, values)

    def _tokens(self, task: Task) -> set[str]:
        if id(task.tools) not in self._tool_tokens:
            functions = [tool["function"] for tool in task.tools]
            schemas = [function.get("parameters") for function in functions]
            names = {function["name"] for function in functions}
            self._tool_tokens[id(task.tools)] = names.union(*map(_schema_tokens, schemas))
        return {
            *(task.task_id, task.template_id, task.pack_id, task.pack_version),
            *(task.system_prompt_id, *task.fixture_refs, *self._tool_tokens[id(task.tools)]),
            *(call["id"] for message in task.messages for call in message.get("tool_calls", ())),
            *_leaves([call.arguments for call in task.expected_tool_calls]),
        } - {""}


def _mask(text: str, token: str, values: list[str]) -> str:
    """Replace each occurrence that is not part of a longer word, numbering on from ``values``."""
    # Nearly every token is new, and compiling a regular expression for each is far slower.
    pieces, done, start = [], 0, text.find(token)
    while start >= 0:
        end = start + len(token)
        joined = _in_word(token[0], text[start - 1 : start]) or _in_word(token[-1], text[end:][:1])
        if not joined:
            pieces += [text[done:start], f"__BFCL_PROTECTED_{len(values):06d}__"]
            values.append(token)
            done = end
        start = text.find(token, start + 1 if joined else end)
    return "".join(pieces) + text[done:]


def _in_word(*neighbours: str) -> bool:
    return all(char.isalnum() or char == "_" for char in neighbours)


def _leaves(value: Any) -> Iterator[str]:
    """Every key and scalar."""
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value if isinstance(value, str) else canonical_json(value)


def _schema_tokens(schema: Any) -> Iterator[str]:
    if isinstance(schema, list):
        for branch in schema:
            yield from _schema_tokens(branch)
    if not isinstance(schema, dict):
        return
    for keyword, value in schema.items():
        if keyword in ("const", "default") or (keyword in ("enum", "required") and value):
            yield from _leaves(value)
        elif keyword in ("properties", "$defs", "definitions") and isinstance(value, dict):
            yield from value
            yield from _schema_tokens(list(value.values()))
        elif keyword in ("allOf", "anyOf", "oneOf") or (keyword == "items" and type(value) is dict):
            yield from _schema_tokens(value)
