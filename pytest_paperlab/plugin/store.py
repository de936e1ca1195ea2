"""Computes each thing once a run, whichever worker asks first."""

import asyncio
import pickle
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import file_stem, replacing
from pytest_paperlab.inference.shared import locked, try_lock
from pytest_paperlab.threads import in_thread

T = TypeVar("T")


class Store:
    """Whoever holds a name's lock is computing it, so nobody waits for work that is only queued.

    A lock dies with its worker, and the next to ask computes instead. The folder is the run's
    own and closed to other users, which is what makes it safe to unpickle from.
    """

    def __init__(self, folder: Path, shared: bool) -> None:
        self._folder = folder
        self._shared = shared
        self._values: dict[str, Any] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def once(self, name: str, compute: Callable[[], Awaitable[T]]) -> T:
        """The value; a PaperlabError is kept too, and raised for everyone who asks."""
        if not self.has(name):
            async with self.holding(name):
                if not self.has(name):
                    try:
                        self._values[name] = await compute()
                    except PaperlabError as error:
                        # A plain one holds no frames, and pickles whatever its class was.
                        self._values[name] = PaperlabError(str(error), error.code)
                    if self._shared:
                        await in_thread(self._publish, name)
        value = self._load(name)
        if isinstance(value, PaperlabError):
            raise copy(value)
        result: T = value
        return result

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        async with self._locks[name], AsyncExitStack() as stack:
            if self._shared:
                await stack.enter_async_context(locked(self._path(name, "lock")))
            yield

    def has(self, name: str) -> bool:
        return name in self._values or self._path(name, "pickle").exists()

    def peek(self, name: str) -> Any:
        """The value if it is there already, else None."""
        value = self._load(name) if self.has(name) else None
        return None if isinstance(value, PaperlabError) else value

    def is_being_computed(self, name: str) -> bool:
        if not self._shared or self.has(name):
            return False
        if lock := try_lock(self._path(name, "lock")):
            lock.release()
        return lock is None

    def spill(self) -> None:
        """Move the values out of memory."""
        for name in list(self._values):
            if not self._shared:
                self._publish(name)
            del self._values[name]

    def _load(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = pickle.loads(self._path(name, "pickle").read_bytes())
        return self._values[name]

    def _publish(self, name: str) -> None:
        with replacing(self._path(name, "pickle")) as draft, draft.open("wb") as file:
            pickle.dump(self._values[name], file, pickle.HIGHEST_PROTOCOL)

    def _path(self, name: str, suffix: str) -> Path:
        return self._folder / f"{file_stem(name)}.{suffix}"
