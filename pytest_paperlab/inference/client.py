"""Retries, pacing, spending and saving: written once, above every backend."""

import asyncio
import os
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from pytest_paperlab.config.secrets import remember_secrets_in
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.inference.budget import Budget
from pytest_paperlab.inference.messages import (
    Backend,
    Failure,
    Model,
    Reply,
    Request,
    RequestFailed,
)
from pytest_paperlab.inference.pacing import Pacer
from pytest_paperlab.inference.prices import Price, price_of
from pytest_paperlab.inference.reply_log import CacheMode, ReplyLog, key_maker
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.inference.shared import SharedState
from pytest_paperlab.text import counted

#: After this many requests in a row that never got a connection, the server is taken to be down.
UNREACHABLE_LIMIT = 10
#: Importing LiteLLM or torch starves the event loop, which would pass for other models' latency.
#: So nothing is sent while a backend starts, unless that takes longer than this: a download.
QUIET_START_S = 15

_backends_starting: dict[object, float] = {}


class Client:
    """Asks one model. The caller decides how many requests are in flight."""

    def __init__(
        self,
        model: Model,
        backend: Backend,
        retry: RetryPolicy,
        log: Path | None,
        mode: CacheMode,
        shared: SharedState,
    ) -> None:
        remember_secrets_in(model.settings)
        remember_secrets_in(os.environ)
        self.model = model
        self.backend = backend
        #: Attempts that were sent, retries included.
        self.requests_sent = 0
        self.replies_reused = 0
        self.replies_saved = 0
        #: Why no further request is sent. Saved replies are still served.
        self.stopped: RequestFailed | None = None
        self._retry = retry
        self._mode = mode if backend.saved else "refresh"
        self._shared = shared
        self._log = ReplyLog(log if backend.saved else None, model.id, self._mode, shared.run_id)
        self._key_of = key_maker(model, backend.endpoint)
        self._pacer = Pacer(model, backend.endpoint, shared)
        self._budget: Budget | None = None
        self._answered: dict[str, Reply] = {}
        self._in_flight: dict[str, asyncio.Event] = {}
        self._waiting: set[asyncio.Timeout] = set()
        self._unreachable = 0
        self._started = False
        self._starting = asyncio.Lock()
        self._cleanup = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as cleanup:
            cleanup.push_async_callback(self.backend.close)
            # A run that is sure to send learns of a missing key now, before it pays for anything.
            if self._mode == "refresh":
                await self._start()
            await cleanup.enter_async_context(self._log.opened())
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._cleanup.aclose()

    @property
    def notes(self) -> list[str]:
        notes = list(self.backend.notes)
        if damaged := self._log.damaged_lines:
            notes.append(f"passed over {counted(damaged, 'damaged line')} in {self._log.path}")
        return notes

    async def ask(self, request: Request) -> Reply:
        """Return the reply, or raise RequestFailed. Equal requests are bought once."""
        if not self.backend.saved:
            return await self._buy(request)
        key = self._key_of(request)
        while twin := self._in_flight.get(key):
            await twin.wait()
        if reply := self._answered.get(key):
            self.replies_reused += 1
            return replace(reply, reused=True, cost_usd=None if reply.cost_usd is None else 0.0)
        if reply := self._log.get(key):
            self.replies_reused += 1
            self._answered[key] = self._priced(reply)
            return reply
        if self._mode == "replay":
            raise RequestFailed(
                "no saved reply to replay: the model, its endpoint, its settings or the prompt "
                "is new; run with --paperlab-cache=reuse to ask for it",
                code="reply_not_saved",
            )
        self._in_flight[key] = arrived = asyncio.Event()
        try:
            reply = self._answered[key] = await self._buy(request)
            self._save(key, reply)
            return reply
        finally:
            del self._in_flight[key]
            arrived.set()

    def stop(self, reason: RequestFailed) -> None:
        """Send nothing more, and wake the requests that are waiting for their turn."""
        if self.stopped is None:
            self.stopped = reason
            for wait in self._waiting:
                if not wait.expired():
                    wait.reschedule(0)

    @cached_property
    def _price(self) -> Price | None:
        return price_of(self.model)

    def _priced(self, reply: Reply) -> Reply:
        if self._price and (reply.cost_usd is None or self.model.price):
            reply.cost_usd = self._price.of_reply(reply)
        return reply

    def _save(self, key: str, reply: Reply) -> None:
        try:
            self._log.put(key, reply)
            self.replies_saved += self._log.path is not None
        except PaperlabError as error:
            # Replies that cannot be saved are not worth buying.
            self.stop(RequestFailed(str(error), Failure.FATAL, code="cannot_save"))

    async def _start(self) -> None:
        async with self._starting:
            if self._started:
                return
            _backends_starting[self] = time.monotonic() + QUIET_START_S
            try:
                if self._shared.max_cost is not None and self.backend.billed:
                    patience = self._retry.timeout + self._retry.max_delay
                    self._budget = Budget(self.model, self._price, self._shared, patience)
                await self.backend.start()
                # An application may have loaded its `.env` file.
                remember_secrets_in(os.environ)
            except RequestFailed as failure:
                self.stop(failure)
            finally:
                del _backends_starting[self]
            self._started = True

    async def _buy(self, request: Request) -> Reply:
        if not self._started:
            await self._start()
        attempts = 0

        async def attempt() -> Reply:
            nonlocal attempts
            while _backends_starting and time.monotonic() < max(_backends_starting.values()):
                await asyncio.sleep(0.005)
            # After any wait for the budget, or those who waited would all start at once.
            await self._wait(None)
            attempts += 1
            return await self._attempt(request)

        try:
            while True:
                try:
                    if self._budget is None or self.stopped:
                        reply = await attempt()
                    else:
                        reply = await self._budget.spend(request, attempt)
                except RequestFailed as failure:
                    await self._wait(self._delay_after(failure, attempts, request))
                else:
                    reply.attempts, self._unreachable = attempts, 0
                    return reply
        except RequestFailed as failure:
            failure.attempts = attempts
            raise

    def _delay_after(self, failure: RequestFailed, attempt: int, request: Request) -> float:
        """How long to wait before the next attempt. Raises the failure if there is to be none."""
        if failure.kind is Failure.FATAL:
            self.stop(failure)
        if failure.kind is not Failure.TRANSIENT:
            raise failure
        delay = self._retry.delay(attempt, failure.retry_after)
        if failure.retry_after is not None:
            self._pacer.hold(delay)
        too_late = request.deadline is not None and time.monotonic() + delay >= request.deadline
        if attempt < self._retry.max_attempts and not too_late:
            return delay
        self._unreachable = self._unreachable + 1 if failure.code == "unreachable" else 0
        if self._unreachable >= UNREACHABLE_LIMIT:
            self.stop(RequestFailed(str(failure), Failure.FATAL, code=failure.code))
        raise failure

    async def _wait(self, delay: float | None) -> None:
        """Wait out a delay, or with none for this model's turn; a stop ends the wait early."""
        if self.stopped is None and (delay is not None or self._pacer.may_delay):
            with suppress(TimeoutError):
                async with asyncio.timeout_at(None) as wait:
                    self._waiting.add(wait)
                    try:
                        await (self._pacer.wait_turn() if delay is None else asyncio.sleep(delay))
                    finally:
                        self._waiting.discard(wait)
        if self.stopped is not None:
            raise RequestFailed(f"not sent: {self.stopped}", Failure.FATAL, code=self.stopped.code)

    async def _attempt(self, request: Request) -> Reply:
        started = time.monotonic()
        allowed = self._retry.timeout
        if request.deadline is not None:
            allowed = min(allowed, request.deadline - started)
        if allowed <= 0:
            raise RequestFailed("no time was left to send the request", code="timeout")
        self.requests_sent += 1
        try:
            async with asyncio.timeout(None if self.backend.times_itself else allowed):
                reply = await self.backend.complete(request)
        except TimeoutError:
            message = f"timed out: no whole reply within {allowed:.3g} s"
            raise RequestFailed(message, Failure.TRANSIENT, code="timeout") from None
        if not self.backend.times_itself:
            reply.latency_s = round(time.monotonic() - started, 6)
        return self._priced(reply)
