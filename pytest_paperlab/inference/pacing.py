"""Spaces out the starts of a model's requests."""

import asyncio
import time

from pytest_paperlab.inference.messages import Model
from pytest_paperlab.inference.shared import SharedState


def requests_per_minute(model: Model) -> float | None:
    """The model's own limit, else that of its provider's free tier."""
    if model.requests_per_minute is not None:
        return model.requests_per_minute
    if model.is_free_on_openrouter:
        return 20
    if model.provider == "gemini":
        return 5 if "pro" in model.name else 10
    return None


class Pacer:
    """Every pacer of one model and endpoint takes its turns from one shared clock."""

    def __init__(self, model: Model, endpoint: str, shared: SharedState) -> None:
        rate = requests_per_minute(model)
        self._interval = 60 / rate if rate else 0.0
        # OpenRouter counts all of an account's free models against one limit.
        self._name = f"pace {'free' if model.is_free_on_openrouter else model.id} {endpoint}"
        self._shared = shared
        self._held_until = 0.0
        # One turn is booked at a time, so that a hold also delays those who are queueing.
        self._queue = asyncio.Lock()

    @property
    def may_delay(self) -> bool:
        return bool(self._interval) or self._held_until > time.time()

    async def wait_turn(self) -> None:
        if not self._interval:
            await self._wait_out_hold()
            return
        async with self._queue:
            # A turn that a hold has overtaken is void, as the first one after it is free to book.
            while True:
                await self._wait_out_hold()
                booked = self._shared.update(self._name, self._book)
                await asyncio.sleep(booked - self._interval - time.time())
                if self._held_until <= time.time():
                    return

    def hold(self, seconds: float) -> None:
        """Start nothing for this long, as the provider has asked."""
        self._held_until = max(self._held_until, time.time() + seconds)
        if self._interval:
            self._shared.update(self._name, lambda free_at: max(free_at, self._held_until))

    def _book(self, free_at: float) -> float:
        return max(free_at, time.time()) + self._interval

    async def _wait_out_hold(self) -> None:
        while (remaining := self._held_until - time.time()) > 0:
            await asyncio.sleep(remaining)
