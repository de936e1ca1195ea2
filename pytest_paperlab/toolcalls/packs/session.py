"""One task's private copy of the oracle."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

from pytest_paperlab.toolcalls.packs.failures import NotJson, OracleFailure, describe, time_limit
from pytest_paperlab.toolcalls.packs.processes import Process, request
from pytest_paperlab.toolcalls.packs.workers import Workers

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.packs.endpoint import EndpointSession

# Starting a process and importing the pack have limits of their own.
_NO_LIMIT_S = 86_400


@dataclass(frozen=True, slots=True)
class State:
    """A snapshot, left unparsed since it may be large. ``==`` is typed equality."""

    canonical: bytes = field(repr=False)

    @property
    def hash(self) -> str:
        """The same as ``json_hash(state.value)``."""
        return "sha256:" + hashlib.sha256(self.canonical).hexdigest()

    @property
    def value(self) -> Any:
        return json.loads(self.canonical)


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Literal["passed", "failed", "not_applicable", "infrastructure_error"]
    #: One printable line that starts with the assertion's name; empty if it passed.
    detail: str = ""


class Session:
    """Use it in ``async with``, which frees it on every path; ``reset`` first, one call at a time.

    Each operation has the tool timeout, cut to the deadline. Failures are OracleFailure, or its
    kinds OracleTimeout and NotJson. Any but NotJson ends the session: all later operations fail
    at once, except ``close``. Both kinds of oracle behave alike.
    """

    def __init__(
        self,
        workers: Workers,
        remote: "EndpointSession | None",
        context: Mapping[str, Any],
        deadline: float | None,
        private: bool,
    ) -> None:
        self._workers = workers
        self._remote = remote
        self._context = context
        self._timeout_s: float = context["timeout_s"]
        #: The episode moves it on by the time that it spends waiting for a spending limit.
        self.deadline = deadline
        self._private = private
        self._process: Process | None = None
        self._ended = False
        self._turn_index = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._end()
        if self._remote:
            self._remote.abandon()

    async def reset(self) -> None:
        """Start from pristine state. A pack that cannot be imported fails here."""
        async with self._operation("starting the pack", _NO_LIMIT_S):
            self._process = await self._workers.start()
        async with self._operation("reset", self._timeout_s):
            await self._ask("reset", "reset", **self._context)
            if self._remote:
                await self._remote.reset(self._context)

    async def call(self, name: str, arguments: Mapping[str, Any], turn_index: int) -> Any:
        """Whatever JSON the tool returned: it may be no object, or an ``error`` with no code."""
        self._turn_index = turn_index
        call = {"name": name, "arguments": arguments, "turn_index": turn_index}
        async with self._operation(name, self._timeout_s):
            remote = self._remote
            answer = await (remote.call(call) if remote else self._ask(name, "call_tool", **call))
            with suppress(ValueError, RecursionError):
                return json.loads(answer)
            raise NotJson(f"{name} returned JSON that is nested too deep")

    async def state(self) -> State:
        """Raises NotJson also for a state that is no object."""
        async with self._operation("get_state", self._timeout_s):
            remote = self._remote
            answer = await (remote.state() if remote else self._ask("get_state", "get_state"))
            if not answer.startswith(b"{"):
                raise NotJson("get_state returned something other than a JSON object")
        return State(answer)

    async def assertion(
        self, name: str, trace: Sequence[Mapping[str, Any]], task: Mapping[str, Any]
    ) -> Verdict:
        """Run an assertion on a fresh state. Every failure is a verdict, not an exception.

        ``trace``: ``{tool, arguments, result, turn_index}`` for each call that reached the
        backend. ``task``: an ExecutableTask's ``assertion_task``.
        """
        given = {"name": name, "trace": trace, "task": task, "turn_index": self._turn_index}
        try:
            state = (await self.state()).value if self._remote else None
            async with self._operation(name, self._timeout_s):
                answer = await self._ask(name, "assertion", state=state, **given)
        except OracleFailure as failure:
            return Verdict("infrastructure_error", str(failure))
        status, happened, words = json.loads(answer)
        detail = happened and describe(f"{name} {happened}", "" if self._private else words)
        return Verdict(status, detail)

    async def close(self) -> None:
        """Raises OracleFailure if the backend's ``close`` or the endpoint's DELETE fails."""
        try:
            # Not cut to the deadline: an episode that ran out of time is closed like any other.
            async with self._private_failures(), time_limit("close", self._timeout_s):
                if self._remote:
                    await self._remote.close()
                elif self._process and not self._ended:
                    await self._ask("close", "close")
        finally:
            self._end()

    async def _ask(self, what: str, operation: str, /, **arguments: Any) -> bytes:
        assert self._process is not None
        return await self._process.ask(what, request(operation, **arguments))

    @asynccontextmanager
    async def _operation(self, what: str, seconds: float) -> AsyncIterator[None]:
        if self._ended:
            raise OracleFailure(f"{what} was not run, since the oracle had already failed")
        if self.deadline is not None:
            seconds = min(seconds, self.deadline - asyncio.get_running_loop().time())
        try:
            async with self._private_failures(), time_limit(what, seconds):
                yield
        except NotJson:
            raise
        except BaseException:
            self._end()
            raise

    @asynccontextmanager
    async def _private_failures(self) -> AsyncIterator[None]:
        try:
            yield
        except OracleFailure as failure:
            if self._private:
                failure.args = (failure.happened,)
            raise

    def _end(self) -> None:
        self._ended = True
        if self._process:
            self._process.end()
