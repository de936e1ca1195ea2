"""Hands out processes that have imported a pack and done nothing else."""

import asyncio
import json
import os
import shutil
import tempfile
from functools import cached_property
from pathlib import Path

from pytest_paperlab.toolcalls.packs.background import Background
from pytest_paperlab.toolcalls.packs.failures import OracleFailure, time_limit
from pytest_paperlab.toolcalls.packs.fingerprint import Fingerprint
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.processes import ForkServer, Process, new_interpreter, request

CAN_FORK = hasattr(os, "fork")


class Workers:
    def __init__(self, pack: Pack, timeout_s: float, *, hide_reserved_rows: bool) -> None:
        self._pack = pack
        self._timeout_s = timeout_s
        self._hide_reserved_rows = hide_reserved_rows
        self._background = Background()
        self._starting: asyncio.Task[ForkServer] | None = None
        self._servers: list[ForkServer] = []
        #: False once the pack is known to open a file or start a thread when it is imported.
        self._import_once = CAN_FORK
        self._scratch: Path | None = None
        self._copied: Fingerprint | None = None

    async def start(self) -> Process:
        """Raises OracleFailure, or PaperlabError if an earlier task wrote into the pack's copy."""
        try:
            if self._hide_reserved_rows:
                self._copied = self._copied or Fingerprint(self._copy_without_reserved_rows())
                self._copied.check_unchanged()
            process = await (self._fork() if CAN_FORK else new_interpreter(self._background))
        except OSError as error:
            raise OracleFailure(f"cannot start a process for the pack: {error}") from None
        try:
            if not self._import_once:
                await self._load(process)
        except BaseException:
            process.end()
            raise
        return process

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        for server in self._servers:
            server.stop()
        try:
            await self._background.finish(1)
        finally:
            if self._scratch:
                shutil.rmtree(self._scratch, ignore_errors=True)

    async def _fork(self) -> Process:
        last = self._starting
        if last is None or (last.done() and (last.exception() or not last.result().serving)):
            last = self._starting = self._background.start(self._start_server())
        # Shielded: one task's deadline must not stop what the others are waiting for.
        server = await asyncio.shield(last)
        return await server.fork()

    async def _start_server(self) -> ForkServer:
        server = ForkServer(self._scratch)
        self._servers.append(server)
        try:
            itself = await server.itself()
            try:
                if not self._import_once or await self._load(itself):
                    return server
            finally:
                itself.end()
        except OracleFailure:
            server.stop()
            raise
        server.stop()
        self._import_once = False
        return await self._start_server()

    async def _load(self, process: Process) -> bool:
        """Whether forks of the process will be as good as new."""
        async with time_limit("importing the pack", self._timeout_s):
            return await process.ask("importing the pack", self._load_request) == b"true"

    @cached_property
    def _load_request(self) -> bytes:
        pack = self._pack
        root = self._scratch or pack.root
        fixtures = pack.public_fixtures if self._scratch else pack.fixtures
        backend = pack.backend_path and str(root / pack.backend_path.relative_to(pack.root))
        assertions = str(root / pack.paths["assertions"].relative_to(pack.root))
        return request(
            "load",
            root=str(root),
            backend=backend,
            assertions=assertions,
            fixtures=fixtures if backend else None,
        )

    def _copy_without_reserved_rows(self) -> Path:
        """For a backend that reads the fixtures file beside it."""
        pack = self._pack
        scratch = self._scratch = Path(tempfile.mkdtemp(prefix="paperlab-pack-")).resolve()
        # These name reserved rows or hold private prompts, and no backend needs them.
        private = {pack.paths[role] for role in ("held_out", "templates", "validation_cases")}
        for path in set(pack.fingerprint.paths.values()) - private:
            copy = scratch / path.relative_to(pack.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path == pack.paths["fixtures"]:
                copy.write_bytes(json.dumps(pack.public_fixtures).encode())
            else:
                shutil.copy(path, copy)
        return scratch
