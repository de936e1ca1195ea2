"""Saved replies: one JSONL file a model, appended to as each reply arrives."""

import hashlib
import json
import re
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from io import FileIO
from pathlib import Path
from typing import BinaryIO, Literal

from pytest_paperlab.canonical import canonical_json, constant_json, json_bytes
from pytest_paperlab.config.secrets import redact_settings, without_redacted
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import make_output_folder, replacing, writing
from pytest_paperlab.inference.messages import Model, Reply, Request
from pytest_paperlab.inference.shared import locked
from pytest_paperlab.threads import in_thread

CacheMode = Literal["refresh", "reuse", "replay"]

FORMAT = 1

_SAVED_FIELDS = (
    "text",
    "finish_reason",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "model_version",
    "cost_usd",
    "latency_s",
    "attempts",
    "raw",
    "observed_at",
)
# Quotes inside JSON strings are escaped, so this occurs only where a record starts.
_START = b'{"format":'
# A byte-order mark, white space, and the zeros that a power cut leaves.
_BLANK = b"\xef\xbb\xbf \r\n\0"
_HEAD = re.compile(rb'\{"format":(\d+),"key":"(\w+)","run":"([^"]*)"')
_CHECKSUM = b',"crc":"%08x"}'
_CHECKSUM_SIZE = len(_CHECKSUM % 0)
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def key_maker(model: Model, endpoint: str) -> Callable[[Request], str]:
    """Keys cover all that decides a reply, and no credential. Stored logs depend on this recipe."""
    settings = {
        name: value
        for name, value in without_redacted(redact_settings(model.settings)).items()
        if name not in ("api_base", "base_url") and value != {}
    }
    # Through JSON first: it makes every key a string, which sorting needs.
    plain = json.loads(json.dumps(settings, default=repr))
    common = hashlib.sha256(json.dumps([model.id, endpoint, plain], sort_keys=True).encode())

    def key_of(request: Request) -> str:
        whole = common.copy()
        messages, tag = (json_bytes(canonical_json(v)) for v in (request.messages, request.tag))
        whole.update(b"[%s,%s,%s]" % (messages, constant_json(request.tools), tag))
        return whole.hexdigest()[:32]

    return key_of


class ReplyLog:
    """With no path it holds nothing. Where a key occurs twice, the later line counts."""

    def __init__(self, path: Path | None, model_id: str, mode: CacheMode, run_id: str) -> None:
        self.path = path
        self.damaged_lines = 0
        self._model_id = model_id
        self._mode = mode
        self._run_id = run_id
        #: The line of each usable reply; None for one that this run may not use.
        self._lines: dict[str, bytes | None] = {}
        self._has_dead_lines = False
        self._neighbours: dict[str, bytes] | None = None
        self._file: FileIO | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        if self.path is None or self._mode == "replay":
            await self._read_aside()
            yield
            return
        locks = self.path.parent / ".locks"
        make_output_folder(locks)
        # One writer at a time, so that compacting never drops another run's replies.
        async with locked(locks / self.path.name):
            await self._read_aside()
            with writing(self.path):
                self._file = self.path.open("a+b", buffering=0)
            with self._file as file:
                if file.tell():
                    file.seek(0)
                    # Compacting would destroy it: a dataset, say, or a Git LFS pointer.
                    if not self._lines and not _START.startswith(
                        file.read(len(_START)).strip(_BLANK)
                    ):
                        remedy = "move it, or change cache.path or the model's label"
                        raise PaperlabError(f"{self.path} is not a log of replies; {remedy}")
                    file.seek(-1, 2)
                    if file.read() != b"\n":
                        self._append(b"\n")
                yield
            if self._has_dead_lines or self.damaged_lines:
                with replacing(self.path) as draft, draft.open("wb") as compacted:
                    await in_thread(_write_latest, self.path, compacted)

    async def _read_aside(self) -> None:
        # On the loop, a long log would add to the latency of other models' replies.
        if self.path is not None:
            await in_thread(self.read)

    def read(self) -> None:
        if self.path is None or not self.path.exists():
            return
        run_id = self._run_id.encode()
        for record in _records(self.path):
            if record is None:
                self.damaged_lines += 1
                continue
            key, run, line = record
            self._has_dead_lines |= key in self._lines
            self._lines[key] = line if self._mode != "refresh" or run == run_id else None

    def get(self, key: str) -> Reply | None:
        line = self._lines.get(key)
        if line is None and self._mode != "refresh":
            line = self._from_neighbours(key)
        if line is None:
            return None
        record = json.loads(line)
        return Reply(**{name: record.get(name) for name in _SAVED_FIELDS}, reused=True)

    def put(self, key: str, reply: Reply) -> None:
        if self._file is None:
            return
        record = {"format": FORMAT, "key": key, "run": self._run_id, "model": self._model_id}
        for name in _SAVED_FIELDS:
            if (value := getattr(reply, name)) is not None:
                record[name] = value
        body = json_bytes(_encode(record))[:-1]
        self._append(body + _CHECKSUM % zlib.crc32(body) + b"\n")
        self._has_dead_lines |= key in self._lines

    def _append(self, data: bytes) -> None:
        assert self._file is not None
        assert self.path is not None
        with writing(self.path):
            while data:
                data = data[self._file.write(data) :]

    def _from_neighbours(self, key: str) -> bytes | None:
        """The same model's reply in another log of the folder: a renamed label's, or a shard's."""
        if self.path is None:
            return None
        if self._neighbours is None:
            mark = json_bytes(f'"model":{_encode(self._model_id)}')
            self._neighbours = {}
            for path in sorted(set(self.path.parent.glob("*.jsonl")) - {self.path}):
                self._neighbours |= {each[0]: each[2] for each in _records(path, mark) if each}
        line = self._neighbours.get(key)
        if line is not None and self._file is not None:
            self._append(line + b"\n")
        return line


def _write_latest(path: Path, file: BinaryIO) -> None:
    latest = {record[0]: record[2] for record in _records(path) if record}
    file.writelines(latest[key] + b"\n" for key in sorted(latest))


def _records(path: Path, holding: bytes = b"") -> Iterator[tuple[str, bytes, bytes] | None]:
    """Each record's key, run and text; None for one that is cut or damaged."""
    try:
        with path.open("rb") as file:
            for line in file:
                if holding not in line:
                    continue
                # Joining a log whose last line was cut to another puts two records on one line.
                before, *parts = line.split(_START)
                if before.strip(_BLANK):
                    yield None
                yield from (_checked(_START + part.rstrip(), path) for part in parts)
    except OSError as error:
        raise PaperlabError(f"cannot read {path}: {error.strerror}") from error


def _checked(line: bytes, path: Path) -> tuple[str, bytes, bytes] | None:
    head = _HEAD.match(line)
    if head is None or not line.endswith(_CHECKSUM % zlib.crc32(line[:-_CHECKSUM_SIZE])):
        return None
    if int(head[1]) > FORMAT:
        raise PaperlabError(f"{path} is in format {int(head[1])}; upgrade pytest-paperlab")
    return head[2].decode(), head[3], line
