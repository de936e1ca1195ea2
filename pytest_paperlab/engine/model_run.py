"""One model's pass over the rows: the clients that it asks, and which rows it visits."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.sampling import chosen_rows
from pytest_paperlab.inference.client import Client
from pytest_paperlab.inference.messages import Backend, Model
from pytest_paperlab.inference.reply_log import CacheMode
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.inference.shared import SharedState
from pytest_paperlab.results.early_stop import EarlyStop, why_not_early

T = TypeVar("T")

_ROUNDS_AHEAD = 4

#: A row's scores by metric key (None or absent: not scored), and whether it had an error.
RowScores = tuple[Mapping[str, float | None], bool]


class ModelRun:
    """Handed to ``Evaluation.measure``. Counts what is sent, for the progress display too."""

    def __init__(self, evaluation: Evaluation, label: str, shared: SharedState) -> None:
        self.evaluation = evaluation
        self.label = label
        self.shared = shared
        self.clients: list[Client] = []
        self.rows_planned = 0
        self.rows_done = 0
        self.partial: str | None = None
        self.notes: list[str] = []

    @asynccontextmanager
    async def client(
        self,
        model: Model,
        retry: RetryPolicy,
        log: Path | None,
        mode: CacheMode,
        backend: Backend | None = None,
    ) -> AsyncIterator[Client]:
        """Open a client. ``backend`` replaces the route that the model's ID would take.

        With no ``log`` nothing is saved. The ``paperlab_backend`` fixture outranks ``backend``.
        """
        backend = self.evaluation.backend_for(model, backend)
        async with Client(model, backend, retry, log, mode, self.shared) as client:
            self.clients.append(client)
            yield client

    async def visit(
        self,
        rows: Sequence[int],
        work: Callable[[int], Awaitable[T]],
        concurrency: int,
        scores: Callable[[int, T], RowScores],
    ) -> tuple[list[T], list[T]]:
        """Do ``work`` for the rows that the options choose.

        Returns the results to score, in row order, and those that came in past an early stop.
        ``scores`` is called only when the run may stop early. An exception from ``work`` cancels
        the other rows and is raised here.
        """
        evaluation = self.evaluation
        stop = self._early_stop(len(rows))
        order, self.partial = chosen_rows(
            rows, evaluation.options, evaluation.statistics.seed or 0, shuffled=stop is not None
        )
        self.rows_planned = len(order)
        done: dict[int, T] = {}
        waiting = enumerate(order)
        observed = 0
        advanced = asyncio.Event()

        async def is_needed(position: int, stop: EarlyStop) -> bool:
            # Without a limit, the whole dataset could be bought while one reply is awaited.
            while not stop.decided and position >= 2 * observed + _ROUNDS_AHEAD * concurrency:
                advanced.clear()
                await advanced.wait()
            return not stop.decided

        async def take_rows() -> None:
            nonlocal observed
            for position, row in waiting:
                if stop and not await is_needed(position, stop):
                    return
                done[row] = await work(row)
                self.rows_done += 1
                if stop:
                    # In the drawn order, not that of arrival: slow replies differ from quick ones.
                    while not stop.decided and observed < len(order) and order[observed] in done:
                        stop.observe(*scores(order[observed], done[order[observed]]))
                        observed += 1
                        advanced.set()
                # Saved replies never wait, and Ctrl-C and the other models need their turn.
                if self.rows_done % 256 == 0:
                    await asyncio.sleep(0)

        takers = [asyncio.create_task(take_rows()) for _ in range(min(concurrency, len(order)))]
        try:
            await asyncio.gather(*takers)
        finally:
            for taker in takers:
                taker.cancel()
            await asyncio.gather(*takers, return_exceptions=True)
        surplus = []
        if stop and len(done) < len(order):
            # Rows that were in flight are saved, but the verdict rests on the drawn prefix.
            surplus = [done.pop(row) for row in order[observed:] if row in done]
            self.partial = f"stopped early after {observed:,} of {len(rows):,} rows"
        return [done[row] for row in sorted(done)], surplus

    def _early_stop(self, population: int) -> EarlyStop | None:
        evaluation, options = self.evaluation, self.evaluation.options
        if not options.early_stop:
            return None
        gates = [gate for gate in evaluation.gates if gate.applies_to(self.label)]
        obstacle = evaluation.must_run_in_full() or why_not_early(gates, evaluation.row_means())
        if options.limit or options.shard or options.snapshot_update:
            obstacle = "a limit, a shard or a snapshot update was asked for"
        if obstacle:
            self.notes.append(f"did not stop early: {obstacle}")
            return None
        return EarlyStop(gates, population)
