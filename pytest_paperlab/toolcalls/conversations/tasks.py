"""The tasks of a file of conversations."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.config.validation import violations_of
from pytest_paperlab.config.violations import Invalid, Violation
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import file_stem
from pytest_paperlab.text import counted
from pytest_paperlab.toolcalls.benchmark.rows import is_task_id
from pytest_paperlab.toolcalls.benchmark.task import Task, make_task, task_identity
from pytest_paperlab.toolcalls.conversations.records import (
    Record,
    located,
    read_records,
    read_values,
)
from pytest_paperlab.toolcalls.conversations.shapes import Conversation
from pytest_paperlab.toolcalls.conversations.tools import Toolset, toolset
from pytest_paperlab.toolcalls.conversations.transcript import Transcript

_PROBLEMS_SHOWN = 20
_VERSION, _TEMPLATE = "1", "conversation"


@dataclass
class Converted:
    tasks: list[Task] = field(default_factory=list)
    #: What was changed, and in how many conversations.
    notes: Counter[str] = field(default_factory=Counter)
    #: Tool names that some endpoints refuse.
    unsafe_names: set[str] = field(default_factory=set)
    #: Why conversations were skipped; empty if none was.
    skipped: str = ""


def convert(
    path: Path, *, tools: Path | None = None, fix_tools: bool = False, skip_invalid: bool = False
) -> Converted:
    """``tools`` lists the tools of conversations that have none. Raises PaperlabError."""
    converter = _Converter(file_stem(path.stem.lower()), _shared_tools(tools), fix_tools)
    problems: list[tuple[Record, Violation]] = []
    invalid = 0
    for record in read_records(path):
        if violations := converter.add(record.value):
            invalid += 1
            problems += [(record, each) for each in violations][: _PROBLEMS_SHOWN - len(problems)]
    converted = converter.converted
    if invalid:
        summary = f"{located(path, problems)}\n{counted(invalid, 'conversation')}"
        if not converted.tasks:
            raise PaperlabError(f"{summary} cannot be used, and there is no other")
        if not skip_invalid:
            raise PaperlabError(f"{summary} cannot be used; --skip-invalid builds the rest")
        converted.skipped = f"{summary} skipped"
    if not converted.tasks:
        raise PaperlabError(f'{path} holds no conversation; write {{"messages": …, "tools": …}}')
    return converted


def _shared_tools(path: Path | None) -> list[Any]:
    tools: list[Any] = []
    for record in read_values(path) if path else ():
        value = record.value
        value = value.get("tools", value) if isinstance(value, dict) else value
        tools += value if isinstance(value, list) else [value]
    return tools


class _Converter:
    def __init__(self, pack_id: str, shared_tools: list[Any], fix_tools: bool) -> None:
        self.converted = Converted()
        self._pack_id, self._shared_tools, self._fix_tools = pack_id, shared_tools, fix_tools
        self._toolsets: dict[str, tuple[Toolset, str]] = {}
        #: By task id: the id that follows from its content.
        self._contents: dict[str, str] = {}

    def add(self, value: Any) -> list[Violation]:
        """Why the value is no conversation; empty once it is added."""
        try:
            self._add(Conversation.model_validate(value))
        except ValidationError as error:
            return list(violations_of(error, Conversation))
        except Invalid as error:
            return list(error.violations)
        except UnicodeEncodeError:
            return [Violation("holds half of a surrogate pair", "remove the broken character")]
        except (ValueError, TypeError, RecursionError):
            return [Violation("holds NaN, infinity or another value that JSON lacks", "remove it")]
        return []

    def _add(self, conversation: Conversation) -> None:
        tools, tools_hash = self._toolset(conversation.tools or self._shared_tools)
        transcript = Transcript(conversation, tools)
        labels = conversation.model_dump(
            include={"category", "difficulty", "intent", "turn_policy"}
        )
        content = _storable_hash([transcript.messages, tools_hash, labels, conversation.language])
        content_id, seed = task_identity(
            self._pack_id, _VERSION, _TEMPLATE, slot_bindings={"conversation": content}
        )
        task_id = conversation.id or content_id
        task_id = task_id if is_task_id(task_id) else file_stem(task_id)
        if task_id in self._contents:
            if self._contents[task_id] != content_id:
                raise Invalid(
                    Violation("is taken by an earlier conversation", "rename it", ("id",))
                )
            self.converted.notes["an exact repeat of an earlier conversation was left out"] += 1
            return
        # The calls of one turn are made together, so a recording of them shows no order.
        parallel = any(len(message.get("tool_calls", ())) > 1 for message in transcript.messages)
        task = make_task(
            transcript.messages,
            tools.tools,
            task_id=task_id,
            seed=seed,
            template_id=_TEMPLATE,
            pack_id=self._pack_id,
            pack_version=_VERSION,
            call_order=conversation.call_order or ("any" if parallel else "strict"),
            language=(conversation.language or "").strip() or "und",
            **labels,
        )
        self._contents[task_id] = content_id
        self.converted.tasks.append(task)
        self.converted.notes.update(sorted(transcript.notes))
        self.converted.unsafe_names.update(tools.unsafe_names)

    def _toolset(self, given: list[Any]) -> tuple[Toolset, str]:
        if not given:
            remedy = "add a tools list, or name a file of tools with --tools"
            raise Invalid(Violation("offers no tools", remedy))
        key = canonical_json(given)
        if key not in self._toolsets:
            tools = toolset(given, self._fix_tools)
            self._toolsets[key] = tools, _storable_hash(tools.tools)
        return self._toolsets[key]


def _storable_hash(value: object) -> str:
    """Raises UnicodeEncodeError for text that Parquet cannot hold, while its line is known."""
    return sha256(canonical_json(value).encode()).hexdigest()
