"""What holds for a whole run, across files and xdist workers: pace and spending."""

import asyncio
import os
import struct
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_paperlab.files import file_stem, writing

_NUMBER = struct.Struct("d")


@dataclass(frozen=True)
class SharedState:
    #: A folder that every worker sees. None: the run is this one process.
    folder: Path | None = None
    max_cost: float | None = None
    #: Replies saved under this ID are this run's own, and are never bought again.
    run_id: str = field(default_factory=lambda: os.urandom(6).hex())
    _numbers: dict[str, float] = field(default_factory=dict)

    def update(self, name: str, change: Callable[[float], float]) -> float:
        """Change a number atomically and return its new value. Every number starts at 0."""
        if self.folder is None:
            value = self._numbers[name] = change(self._numbers.get(name, 0.0))
            return value
        path = self.folder / f"{file_stem(name)}.number"
        with writing(path), FileLock(f"{path}.lock").acquire(poll_interval=0.001):
            path.touch()
            with path.open("r+b") as file:
                (value,) = _NUMBER.unpack(file.read() or _NUMBER.pack(0))
                value = change(value)
                file.seek(0)
                file.write(_NUMBER.pack(value))
        return float(value)


def try_lock(path: Path) -> FileLock | None:
    """The lock, now held, or None if somebody else has it. It dies with its process."""
    lock = FileLock(path, thread_local=False)
    with writing(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
    return lock


@asynccontextmanager
async def locked(path: Path) -> AsyncIterator[None]:
    """Hold a lock between processes, without blocking the event loop while waiting for it."""
    while (lock := try_lock(path)) is None:
        await asyncio.sleep(0.02)
    try:
        yield
    finally:
        lock.release()
