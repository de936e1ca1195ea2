"""A pack's oracle: a Python backend in processes of its own, or an HTTPS endpoint."""

import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pytest_paperlab.engine.jobs import Job
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.packs.failures import OracleFailure, time_limit
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.processes import request
from pytest_paperlab.toolcalls.packs.session import Session
from pytest_paperlab.toolcalls.packs.workers import Workers

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.packs.endpoint import Endpoint

_MISMATCH = "eval_source_oracle_resource_mismatch"
# Ctrl-C waits this long for an endpoint to delete the sessions that were open.
_HURRIED_CLOSE_S = 1.0


class Oracle:
    """Made by ``open_oracle``. Any number of its sessions may run at once."""

    def __init__(self, pack: Pack, clock: datetime, tool_timeout_s: float) -> None:
        self.pack = pack
        self.clock = clock
        self.tool_timeout_s = tool_timeout_s
        self._workers: dict[bool, Workers] = {}
        self._endpoint: Endpoint | None = None

    def session(
        self, task_id: str, seed: int, *, deadline: float | None = None, full_fixtures: bool = False
    ) -> Session:
        """A session for one episode. It first checks the pack for drift.

        ``deadline`` is the episode's, on the event loop's clock. ``full_fixtures`` is for private
        tasks: the backend gets the reserved rows too, and no failure or verdict repeats what the
        pack said. Raises PaperlabError on drift, or if an endpoint's credentials are refused.
        """
        self.pack.check_unchanged()
        context = {
            "clock": self.clock.isoformat(),
            "seed": seed,
            "timeout_s": self.tool_timeout_s,
            "task_id": task_id,
        }
        remote = None
        if self.pack.endpoint:
            from pytest_paperlab.toolcalls.packs.endpoint import EndpointSession

            remote = EndpointSession(self._connected(), full_fixtures)
        return Session(self._workers_for(full_fixtures), remote, context, deadline, full_fixtures)

    def twin(self) -> AbstractAsyncContextManager["Oracle"]:
        """Another oracle like this one, which imports the pack for itself."""
        return open_oracle(self.pack, clock=self.clock, tool_timeout_s=self.tool_timeout_s)

    async def tool_names(self) -> Any:
        """What the oracle lists as its tools. An endpoint must first prove its identity."""
        if self.pack.endpoint:
            async with time_limit("describing the endpoint", 3 * self.tool_timeout_s):
                return await self._connected().verified_tools()
        return await self._ask_backend("list_tools")

    async def _ask_backend(self, operation: str) -> Any:
        process = await self._workers_for(full_fixtures=False).start()
        try:
            async with time_limit(operation, self.tool_timeout_s):
                return json.loads(await process.ask(operation, request(operation)))
        finally:
            process.end()

    def _workers_for(self, full_fixtures: bool) -> Workers:
        pack = self.pack
        hide = bool(pack.backend_path and pack.hidden_refs and not full_fixtures)
        if hide not in self._workers:
            self._workers[hide] = Workers(pack, self.tool_timeout_s, hide_reserved_rows=hide)
        return self._workers[hide]

    def _connected(self) -> "Endpoint":
        from pytest_paperlab.toolcalls.packs.endpoint import Endpoint

        self._endpoint = self._endpoint or Endpoint(self.pack, self.tool_timeout_s)
        return self._endpoint

    async def _close(self, seconds: float) -> None:
        async with AsyncExitStack() as stack:
            if self._endpoint:
                stack.push_async_callback(self._endpoint.close, seconds)
            for workers in self._workers.values():
                stack.push_async_callback(workers.close)


@asynccontextmanager
async def open_oracle(
    pack: Pack, *, clock: str | datetime, tool_timeout_s: float
) -> AsyncIterator[Oracle]:
    """``clock`` is the run manifest's ``oracle_clock``.

    No process, connection or credential is used before the first session, so a replay needs no
    oracle. On leaving, by whatever path, every process is gone and every session closed.
    """
    pack.check_self_contained()
    oracle = Oracle(pack, parse_clock(clock), tool_timeout_s)
    patience = _HURRIED_CLOSE_S
    try:
        yield oracle
        patience = max(patience, tool_timeout_s)
    finally:
        await oracle._close(patience)


def parse_clock(clock: object) -> datetime:
    try:
        moment = datetime.fromisoformat(str(clock))
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        message = "the oracle's clock should be a time with an offset: 2026-01-01T09:00:00+00:00"
        raise PaperlabError(message, "eval_source_manifest_invalid")
    return moment


def probe_backend(pack: Pack, timeout_s: float) -> None:
    """Raise PaperlabError unless a Python backend imports and has the four functions."""

    async def probe() -> Any:
        clock = datetime.now().astimezone()
        async with open_oracle(pack, clock=clock, tool_timeout_s=timeout_s) as oracle:
            return await oracle._ask_backend("missing_functions")

    try:
        names = Job(probe()).result()
    except OracleFailure as failure:
        raise PaperlabError(f"{pack.root}: {failure}", _MISMATCH) from None
    if names:
        message = f"{pack.backend_path} lacks {', '.join(names)}; define each at module level"
        raise PaperlabError(message, _MISMATCH)
