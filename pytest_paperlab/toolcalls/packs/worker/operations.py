"""Answers requests by running the pack's code.

A request is one line of JSON, ``[operation, arguments]``. A reply is one line too: a mark, then
canonical JSON. After ``OK`` that is the value; else it is ``[what happened, the pack's words]``.
"""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from pytest_paperlab.canonical import canonical_json, json_bytes
from pytest_paperlab.toolcalls.packs.worker.importing import import_pack
from pytest_paperlab.toolcalls.packs.worker.unresolved import watch

OK, RAISED, NOT_JSON = b"+", b"!", b"?"


@dataclass(frozen=True)
class Context:
    clock: datetime
    seed: int
    timeout_s: float
    task_id: str
    turn_index: int = 0


class PackCode:
    """Each public method is an operation."""

    _root = Path()

    def load(self, root: str, backend: str | None, assertions: str, fixtures: Any) -> bool:
        self._root, self._fixtures = Path(root), fixtures
        files = [Path(file) for file in (backend, assertions) if file]
        modules, forkable = import_pack(self._root, files)
        self._backend: Any = modules[0] if backend else None
        self._assertions = modules[-1]
        return forkable

    def missing_functions(self) -> list[str]:
        names = ("call_tool", "get_state", "list_tools", "reset")
        return [name for name in names if not callable(getattr(self._backend, name, None))]

    def list_tools(self) -> Any:
        return self._backend.list_tools()

    def reset(self, clock: str, **context: Any) -> None:
        self._context = Context(clock=datetime.fromisoformat(clock), **context)
        if self._backend:
            self._backend.reset(ctx=self._context, fixtures=self._fixtures)

    def call_tool(self, name: str, arguments: Any, turn_index: int) -> Any:
        context = replace(self._context, turn_index=turn_index)
        return self._backend.call_tool(name, arguments, ctx=context)

    def get_state(self) -> Any:
        return self._backend.get_state()

    def close(self) -> None:
        if callable(close := getattr(self._backend, "close", None)):
            close()

    def assertion(
        self, name: str, state: Any, trace: Any, task: dict[str, Any], turn_index: int
    ) -> tuple[str, str, str]:
        """The verdict, what happened, and the pack's own words. ``state`` is an endpoint's."""
        table = getattr(self._assertions, "ASSERTIONS", None)
        function = table.get(name) if isinstance(table, Mapping) else None
        function = function or getattr(self._assertions, name, None)
        if not callable(function):
            return "infrastructure_error", "is not defined in the pack", ""
        state = self._backend.get_state() if self._backend else state
        context = replace(self._context, turn_index=turn_index)
        read: set[str] = set()
        try:
            verdict = _verdict(
                function(state=state, trace=trace, task=watch(task, read), ctx=context)
            )
        except AssertionError as error:
            verdict = "failed", f"failed{self._place(error)}", _words(error)
        except Exception as error:
            verdict = "infrastructure_error", *self._described(error)
        if read:
            names = ", ".join(sorted(read))
            return "infrastructure_error", f"read {names}, which the row does not reveal", ""
        return verdict

    def _described(self, error: BaseException) -> tuple[str, str]:
        return f"raised {type(error).__name__}{self._place(error)}", _words(error)

    def _place(self, error: BaseException) -> str:
        """The innermost line of the pack that an exception passed through."""
        place, entry = "", error.__traceback__
        while entry:
            file = Path(entry.tb_frame.f_code.co_filename)
            if file.is_relative_to(self._root):
                place = f" at {file.relative_to(self._root).as_posix()}:{entry.tb_lineno}"
            entry = entry.tb_next
        return place

    def _answer(self, request: bytes) -> tuple[bytes, str]:
        try:
            operation, arguments = json.loads(request)
            value = getattr(self, operation)(**arguments)
        except BaseException as error:
            return RAISED, canonical_json(self._described(error))
        try:
            return OK, canonical_json(value)
        except (TypeError, ValueError, RecursionError) as error:
            return NOT_JSON, canonical_json(("returned a value that is not JSON", _words(error)))


def converse(code: PackCode, requests: Iterable[bytes], replies: IO[bytes]) -> None:
    """Say that the process is up, then answer until the requests end."""
    process = os.getpid()

    def send(mark: bytes, text: str) -> None:
        # A backend's own fork returns here too.
        if os.getpid() != process:
            os._exit(0)
        replies.write(mark + json_bytes(text) + b"\n")
        replies.flush()

    send(OK, "null")
    for request in requests:
        send(*code._answer(request))


def _verdict(returned: Any) -> tuple[str, str, str]:
    match returned:
        case None:
            return "passed", "", ""
        case {"status": "not_applicable", "detail": str(detail)} if detail.strip():
            return "not_applicable", "does not apply", detail
    problem = f"returned {type(returned).__name__}; return None to pass, and use assert to fail"
    return "infrastructure_error", problem, ""


def _words(error: BaseException) -> str:
    return str(error)[:2000]
