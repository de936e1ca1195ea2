"""Starts, talks to and kills the processes that can run a pack's code."""

import asyncio
import itertools
import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_paperlab.toolcalls.packs.background import Background
from pytest_paperlab.toolcalls.packs.failures import NotJson, OracleFailure, time_limit
from pytest_paperlab.toolcalls.packs.worker import main as worker
from pytest_paperlab.toolcalls.packs.worker.operations import NOT_JSON, OK

MAX_REPLY_BYTES = 256 << 20
# Starting Python is not the pack's doing, so a busy machine does not spend the pack's timeout.
_START_UP_S = 30
_BOOT = (
    f"import sys; sys.path[:] = sys.argv.pop(1).split({os.pathsep!r}); "
    f"from {worker.__name__} import main; main(*sys.argv[1:])"
)


def request(operation: str, **arguments: Any) -> bytes:
    return json.dumps([operation, arguments]).encode() + b"\n"


class Process:
    """One process, asked one thing at a time. Whoever is given one must ``end`` it."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, kill: Callable[[], None]
    ) -> None:
        self._reader, self._writer = reader, writer
        self._kill: Callable[[], None] | None = kill

    async def ask(self, what: str, request: bytes) -> bytes:
        """The answer as canonical JSON. Raises OracleFailure, whose message starts ``what``."""
        self._writer.write(request)
        return await self._receive(what)

    def end(self) -> None:
        kill, self._kill = self._kill, None
        if kill:
            kill()
            if not self._writer.is_closing():
                self._writer.transport.abort()

    async def greeted(self) -> "Process":
        try:
            async with time_limit("starting Python", _START_UP_S):
                await self._receive("starting Python")
        except BaseException:
            self.end()
            raise
        return self

    async def _receive(self, what: str) -> bytes:
        try:
            line = await self._reader.readuntil()
        except (asyncio.IncompleteReadError, OSError):
            line = b""
        except asyncio.LimitOverrunError:
            raise OracleFailure(f"{what} returned over {MAX_REPLY_BYTES >> 20} MiB") from None
        mark, value = line[:1], line[1:-1]
        if mark == OK:
            return value
        if not line:
            raise OracleFailure(f"{what} ended the pack's process")
        happened, words = json.loads(value)
        raise (NotJson if mark == NOT_JSON else OracleFailure)(f"{what} {happened}", words)


async def new_interpreter(background: Background) -> Process:
    process = await asyncio.create_subprocess_exec(
        *_command(), stdout=subprocess.PIPE, limit=MAX_REPLY_BYTES, **_isolation()
    )
    assert process.stdin is not None
    assert process.stdout is not None

    def kill() -> None:
        worker.end_tree(process.pid)
        background.start(process.wait())

    return await Process(process.stdout, process.stdin, kill).greeted()


class ForkServer:
    """A new interpreter that first answers requests itself, and from then on only forks.

    multiprocessing's own would inherit our environment, keys included, and import ``__main__``.
    """

    def __init__(self, scratch: Path | None) -> None:
        """``scratch`` is a folder to remove should this process be killed."""
        self._numbers = itertools.count(1)
        self._orders, orders = socket.socketpair()
        self._channel, channel = socket.socketpair()
        with orders, channel:
            passed = (orders.fileno(), channel.fileno())
            self._guard = subprocess.Popen(
                [*_command(), *map(str, passed), str(scratch or "")],
                stdout=subprocess.DEVNULL,
                pass_fds=passed,
                bufsize=0,
                **_isolation(),
            )

    async def itself(self) -> Process:
        """The server, until this is ended; what it does by then, every fork has done."""
        return await _connect(self._channel, lambda: None)

    async def fork(self) -> Process:
        number = next(self._numbers)

        def kill() -> None:
            with suppress(OSError):
                self._orders.sendall(worker.ORDER.pack(-number))

        ours, theirs = socket.socketpair()
        # Held until the fork has greeted: macOS drops a socket that is closed while in transit.
        with ours, theirs:
            socket.send_fds(self._orders, [worker.ORDER.pack(number)], [theirs.fileno()])
            return await _connect(ours, kill)

    @property
    def serving(self) -> bool:
        try:
            return bool(self._orders.recv(1, socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def stop(self) -> None:
        """Returns once every process is gone. It blocks, so that cancelling cannot cut it short."""
        self._orders.close()
        self._channel.close()
        if self._guard.returncode is None:
            try:
                self._guard.communicate(b"\n", timeout=1)
            except subprocess.TimeoutExpired:
                worker.end_tree(self._guard.pid)
                self._guard.wait()


async def _connect(channel: socket.socket, kill: Callable[[], None]) -> Process:
    """Takes the socket over."""
    try:
        own = socket.socket(channel.family, channel.type, fileno=channel.detach())
        streams = await asyncio.open_unix_connection(sock=own, limit=MAX_REPLY_BYTES)
    except BaseException:
        kill()
        raise
    return await Process(*streams, kill).greeted()


def _command() -> list[str]:
    return [sys.executable, "-c", _BOOT, os.pathsep.join(map(os.path.abspath, sys.path))]


def _isolation() -> dict[str, Any]:
    kept = (*worker.INHERITED, *worker.FOR_START_UP)
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    # With a fixed hash seed, a backend that lists a set gives the same result in every run.
    environment |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0"}
    return {
        "env": environment,
        "stdin": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
        # Its own group, which can be killed whole, and which Ctrl-C at the terminal misses.
        "start_new_session": True,
    }
