"""One private event loop a process, so that callers may be sync, async or in a notebook."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, Generic, TypeVar

T = TypeVar("T")

#: How long cancelled work gets to close its files and processes.
CLEANUP_S = 1.5


@cache
def _loop() -> asyncio.AbstractEventLoop:
    # LiteLLM's clients and logging task stay bound to the first loop that they meet.
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=_serve, args=(loop,), name="paperlab", daemon=True)
    thread.start()
    atexit.register(_close, loop, thread)
    return loop


if hasattr(os, "register_at_fork"):
    # A forked child has the loop but not its thread.
    os.register_at_fork(after_in_child=_loop.cache_clear)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # From a user's metric or backend. Its job ends with it, but only if the loop goes on.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
            return


def _close(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    async def cancel_leftovers() -> None:
        leftovers = asyncio.all_tasks() - {asyncio.current_task()}
        for task in leftovers:
            task.cancel()
        await asyncio.gather(*leftovers, return_exceptions=True)

    wait([asyncio.run_coroutine_threadsafe(cancel_leftovers(), loop)], CLEANUP_S / 5)
    loop.call_soon_threadsafe(loop.stop)
    thread.join(CLEANUP_S / 5)
    if not loop.is_running():
        loop.close()


class Job(Generic[T]):
    """Work on the private loop. ``future`` ends only when the work has cleaned up after itself."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self.future: Future[T] = Future()
        self.future.set_running_or_notify_cancel()
        _loop().call_soon_threadsafe(self._start, work)

    def result(self) -> T:
        """Block until the work ends; Ctrl-C cancels it."""
        try:
            # Waiting in steps lets Ctrl-C through on Windows.
            while not wait([self.future], 0.5).done:
                pass
        except BaseException:
            self.cancel()
            wait([self.future], CLEANUP_S)
            raise
        return self.future.result()

    def cancel(self) -> None:
        _loop().call_soon_threadsafe(lambda: self._task.cancel())

    def _start(self, work: Coroutine[Any, Any, T]) -> None:
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self._finish)

    def _finish(self, task: "asyncio.Task[T]") -> None:
        try:
            self.future.set_result(task.result())
        except BaseException as error:
            self.future.set_exception(error)
