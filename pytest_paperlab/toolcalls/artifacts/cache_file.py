"""The line format that both cache artifacts share: hashed records, grouped by a key."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_paperlab.canonical import bytes_hash, json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import replacing
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.json_form import encoded

VERSION = "1.0"

_AFTER_HASH = b',"record_type":'


@dataclass(frozen=True)
class CacheFile:
    name: str
    #: The field that a request's records have in common.
    key: str
    #: The start of its error codes.
    code: str
    #: Where its content is logged while a run goes on, within the output folder.
    log_folder: str

    def groups(self, folder: Path) -> Iterator[list[Json]]:
        """The records of each request, from ``request`` to ``completion``, verified."""
        path = folder / self.name
        unfinished: dict[str, list[Json]] = {}
        finished: dict[str, int] = {}
        for record in self._records(path):
            key = record[self.key]
            group = unfinished.setdefault(key, [])
            group.append(record)
            if (record["record_type"] == "request") != (len(group) == 1):
                raise self.invalid(path, f"the records of {key} are out of order")
            if record["record_type"] == "completion":
                del unfinished[key]
                content = hash(tuple(each["record_hash"] for each in group))
                if key not in finished:
                    yield group
                if finished.setdefault(key, content) != content:
                    raise self.invalid(path, f"it answers {key} in two ways", "conflict")
        if unfinished:
            raise self.invalid(path, f"the request {next(iter(unfinished))} has no completion")

    def write(
        self, folder: Path, lines: Iterable[bytes], keep: Callable[[Json], bool] | None
    ) -> None:
        """Replace the file. ``keep`` picks among the earlier requests once ``lines`` are out."""
        with replacing(folder / self.name) as draft, draft.open("wb", 1 << 20) as file:
            file.writelines(lines)
            if keep and (folder / self.name).exists():
                for group in self.groups(folder):
                    if keep(group[0]["payload"]["request"]):
                        file.writelines(encoded(each) + b"\n" for each in group)

    def invalid(self, path: Path, problem: str, kind: str = "invalid") -> PaperlabError:
        remedy = "restore the file, or delete it to go on with the replies saved beside it"
        return PaperlabError(f"{path} cannot be used: {problem}; {remedy}", f"{self.code}_{kind}")

    def _records(self, path: Path) -> Iterator[Json]:
        try:
            with path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    if (record := self._verified(line)) is None:
                        raise self.invalid(path, f"line {number} is cut, or was changed")
                    if (version := record.get("schema_version")) != VERSION:
                        raise self.invalid(path, f"line {number} has schema_version {version!r}")
                    yield record
        except OSError as error:
            raise self.invalid(path, error.strerror or "it cannot be read") from None

    def _verified(self, line: bytes) -> Json | None:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            record: Json = json.loads(line)
            claimed = record.pop("record_hash")
            whole = isinstance(record[self.key], str) and "record_type" in record
            if whole and json_hash(record) == claimed:
                return record | {"record_hash": claimed}
        return None


def record_of(record_type: str, payload: Json, **keys: object) -> Json:
    return {"schema_version": VERSION, "record_type": record_type, "payload": payload, **keys}


def sealed(text: bytes) -> bytes:
    """An encoded record as a line. Its hash goes in at its sorted place."""
    before, _, after = text.rpartition(_AFTER_HASH)
    return b'%s,"record_hash":%s%s%s\n' % (before, encoded(bytes_hash(text)), _AFTER_HASH, after)
