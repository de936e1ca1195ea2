"""The spending limit of a run."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from pytest_paperlab.inference.estimates import BYTES_PER_TOKEN, count_tokens, output_limit
from pytest_paperlab.inference.messages import Failure, Model, Reply, Request, RequestFailed
from pytest_paperlab.inference.prices import Price
from pytest_paperlab.inference.shared import SharedState

# Sums of floats must not refuse the request that lands exactly on the limit.
_ROUNDING = 1e-12


class Budget:
    """Sets aside the most that a request should cost before it is sent, and settles afterwards.

    "committed" is what has been spent plus what is set aside, by every model and worker.
    """

    def __init__(self, model: Model, price: Price | None, shared: SharedState, patience: float):
        if price is None:
            message = (
                f"--paperlab-max-cost cannot hold, as the price of {model.id} is unknown; "
                "give the model a `price`"
            )
            raise RequestFailed(message, Failure.FATAL, code="price_unknown")
        self._price = price
        self._output_limit = output_limit(model) or 0
        self._shared = shared
        self._limit = math.inf if shared.max_cost is None else shared.max_cost
        self._patience = patience
        self._dearest: float | None = None
        self._first_request = asyncio.Lock()

    async def spend(self, request: Request, buy: Callable[[], Awaitable[Reply]]) -> Reply:
        # Until one reply has shown what this model costs, requests go one at a time.
        if self._dearest is None:
            async with self._first_request:
                if self._dearest is None:
                    return await self._spend(request, buy)
        return await self._spend(request, buy)

    async def _spend(self, request: Request, buy: Callable[[], Awaitable[Reply]]) -> Reply:
        input_tokens = count_tokens(request)
        foreseen = self._price.of_tokens(input_tokens, self._output_limit)
        set_aside = max(foreseen, self._dearest or 0)
        await self._set_aside(set_aside)
        cost = 0.0
        try:
            reply = await buy()
        except RequestFailed as failure:
            # A provider bills for a reply that we gave up on, or lost on its way.
            lost = failure.status is None and failure.kind is not Failure.FATAL
            cost = set_aside if lost and failure.code != "unreachable" else 0.0
            raise
        else:
            if reply.cost_usd is None:
                output_tokens = len(reply.text or reply.raw or "") / BYTES_PER_TOKEN
                cost = max(set_aside, self._price.of_tokens(input_tokens, output_tokens))
            else:
                cost = reply.cost_usd
            self._dearest = max(cost, self._dearest or 0)
            return reply
        finally:
            self._shared.update("spent", lambda spent: spent + cost)
            self._shared.update("committed", lambda committed: committed + cost - set_aside)

    async def _set_aside(self, amount: float) -> None:
        # What others have set aside may come back, unless their worker has died: then all is still.
        seen, give_up_at = -1.0, math.inf
        while amount and not self._commit(amount):
            spent = self._shared.update("spent", float)
            if spent != seen:
                seen, give_up_at = spent, time.monotonic() + self._patience
            if spent + amount > self._limit + _ROUNDING or time.monotonic() > give_up_at:
                message = (
                    f"the limit of ${self._limit:g} set by --paperlab-max-cost leaves no room "
                    "for another request"
                )
                raise RequestFailed(message, Failure.FATAL, code="max_cost_reached")
            await asyncio.sleep(0.05)

    def _commit(self, amount: float) -> bool:
        fits = False

        def add(committed: float) -> float:
            nonlocal fits
            fits = committed + amount <= self._limit + _ROUNDING
            return committed + amount if fits else committed

        self._shared.update("committed", add)
        return fits
