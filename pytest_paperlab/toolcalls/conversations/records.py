"""The conversations in a JSON Lines, JSON or YAML file, and where each is written."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_paperlab.config.document import Document, read_document
from pytest_paperlab.config.violations import ConfigError, Location, Violation
from pytest_paperlab.errors import PaperlabError

_MAX_JSON_BYTES = 2 << 30
_MAX_YAML_BYTES = 64 << 20
_NEXT_VALUE = re.compile(r"\S")
# YAML would turn a user's 01234 into 668, and 10:30 into 630.
_AS_WRITTEN = [
    (*conversation, *field)
    for conversation in ((), ("*",), ("conversations", "*"))
    for field in (("id",), ("task_id",), ("messages", "*", "content"), ("*", "content"))
]


@dataclass(frozen=True, slots=True)
class Record:
    value: Any
    #: Where the top-level value that holds it starts, and the way from there to it.
    line: int
    at: Location = ()


def read_values(path: Path, as_text: Collection[Location] = ()) -> Iterator[Record]:
    """The top-level values of a file: one in JSON or YAML, one a line in JSON Lines."""
    if path.suffix.lower() in (".yaml", ".yml"):
        document = read_document(path, max_bytes=_MAX_YAML_BYTES)
        if repeated := document.repeated_keys():
            raise document.error(repeated)
        yield Record(document.data(as_text), 1)
        return
    text, decoder = _text(path), json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            # A line that was cut short is noticed only on the next one.
            at_fault = line if path.suffix.lower() == ".jsonl" else error.lineno
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            problem = Violation(f"is not valid JSON: {cause}", line=at_fault)
            raise ConfigError(path, [problem]) from None
        except (ValueError, RecursionError):
            problem = Violation("is nested too deeply, or holds a huge number", line=line)
            raise ConfigError(path, [problem]) from None
        yield Record(value, line)


def read_records(path: Path) -> Iterator[Record]:
    """Each conversation. Keys beside a ``conversations`` list, such as tools, apply to all."""
    for top in read_values(path, _AS_WRITTEN):
        value, at, shared = top.value, Location(), {}
        if isinstance(value, dict) and _lists_conversations(value.get("conversations")):
            shared, at = dict(value), ("conversations",)
            value = shared.pop("conversations")
        if not _lists_conversations(value):
            yield top
            continue
        for index, item in enumerate(value):
            yield Record(shared | item if isinstance(item, dict) else item, top.line, (*at, index))


def located(path: Path, problems: list[tuple[Record, Violation]]) -> ConfigError:
    """One error for problems within records, each with its line."""
    document = Document(path, None)
    if path.suffix.lower() != ".jsonl":
        # JSON is nearly always YAML too, whose parser knows the lines.
        with suppress(ConfigError):
            document = read_document(path, max_bytes=_MAX_YAML_BYTES)
    violations = []
    for record, each in problems:
        at = (*record.at, *each.at)
        line = document.line_of(at) if document.root else record.line
        violations.append(Violation(each.problem, each.remedy, at, line=line))
    return ConfigError(path, violations)


def _lists_conversations(value: object) -> bool:
    """As opposed to the messages of one conversation."""
    if not isinstance(value, list):
        return False
    return not any(isinstance(item, dict) and item.keys() & {"role", "from"} for item in value[:1])


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_JSON_BYTES:
            raise PaperlabError(f"{path} is larger than the limit of 2 GiB; split it")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise PaperlabError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise PaperlabError(f"{path} is not UTF-8 text; save it as UTF-8 JSON Lines") from None
