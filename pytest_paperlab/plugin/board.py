"""One evaluation in one pytest run: measures each model once, and writes the results once."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pytest_paperlab.engine import runner
from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.jobs import CLEANUP_S, Job
from pytest_paperlab.engine.model_run import ModelRun
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import file_stem
from pytest_paperlab.plugin.store import Store
from pytest_paperlab.plugin.worker import Worker
from pytest_paperlab.reports import terminal
from pytest_paperlab.reports.publish import REPORT, save
from pytest_paperlab.results.result import Comparison, ModelResult, Result
from pytest_paperlab.results.summary import result_summary
from pytest_paperlab.threads import in_thread

T = TypeVar("T")

TICK_S = 0.2


def _once(store: Store, owner: str, name: str, compute: Callable[[], T]) -> T:
    return Job(store.once(f"{name} of {owner}", lambda: in_thread(compute))).result()


class Board:
    """Every worker has its own, and they meet in the store."""

    def __init__(
        self, worker: Worker, evaluation: Evaluation, title: str, order: int, variant: str
    ) -> None:
        """``variant`` keeps apart evaluations that may not share the replies of this run."""
        self.evaluation = evaluation
        self._worker = worker
        self._store = worker.store
        self._title = title
        self._order = order
        self._name = f"{evaluation.path and evaluation.path.name} {order} {variant}"
        run_id = worker.shared.run_id + (variant and f"-{file_stem(variant)}")
        self._shared = replace(worker.shared, run_id=run_id)
        self._jobs: dict[str, Job[ModelResult]] = {}
        self._has_posted_estimates = False
        # Not a method: a cycle would keep the rows in memory after the board is dropped.
        evaluation.once = partial(_once, self._store, self._name)

    @property
    def report_path(self) -> Path | None:
        """As short as it can be for someone in the folder where pytest was started."""
        path = self.evaluation.output_dir and self.evaluation.output_dir / REPORT
        here = self._worker.config.invocation_params.dir
        return path.relative_to(here) if path and path.is_relative_to(here) else path

    def measure(self, label: str, ahead: Iterable[str] = ()) -> ModelResult:
        for each in (label, *ahead):
            if each not in self._jobs:
                self._jobs[each] = Job(self._measure(each))
        self._wait([self._jobs[label]])
        if self._worker.has_test_fixtures:
            # The models that started early are using this test's fixtures.
            self._wait(self._jobs.values())
        return self._jobs[label].result()

    def compare(self, models: Mapping[str, ModelResult]) -> list[Comparison]:
        return Job(self._compare(models)).result()

    def cancel(self) -> bool:
        """Cancel what still runs. False if nothing was started since the last call."""
        jobs, self._jobs = self._jobs.values(), {}
        for job in jobs:
            job.cancel()
        wait([job.future for job in jobs], CLEANUP_S)
        return bool(jobs)

    def has_measured(self, labels: Iterable[str]) -> bool:
        """Whether this run is through with these models, on any worker."""
        return all(self._store.has(self._model_name(label)) for label in labels)

    def write(self) -> Result | None:
        """Write what is there, unless it is written already or another worker will."""
        return None if self._worker.interrupted else Job(self._write()).result()

    def post_estimates(self, labels: Sequence[str]) -> None:
        if not self._has_posted_estimates:
            runner.preflight(self.evaluation)
            self._has_posted_estimates = True
            estimates = [each for label in labels for each in self.evaluation.estimate(label)]
            summary = {"estimates": [asdict(estimate) for estimate in estimates]}
            notes = [*terminal.data_notes(self.evaluation.prepare()), *terminal.ESTIMATE_NOTES]
            self._post(terminal.estimates_table(estimates), notes, summary)

    def post_data_warnings(self) -> None:
        if (rows := self.evaluation.prepare()).warnings:
            self._post([], terminal.data_notes(rows), {"warnings": rows.warnings})

    def post_skip(self, reason: str) -> None:
        self._post([], [(self.evaluation.status_text(None) or reason, "")], {"skipped": reason})

    def _wait(self, jobs: Iterable[Job[ModelResult]]) -> None:
        futures = [job.future for job in jobs]
        while wait(futures, TICK_S).not_done:
            if self._worker.notices.read("interrupt"):
                raise KeyboardInterrupt

    async def _begin(self) -> datetime:
        async def begin() -> datetime:
            await in_thread(runner.begin, self.evaluation)
            return datetime.now(UTC)

        return await self._store.once(f"begin {self._name}", begin)

    async def _measure(self, label: str) -> ModelResult:
        name = self._model_name(label)

        async def measure() -> ModelResult:
            run = ModelRun(self.evaluation, label, self._shared)
            reporter = asyncio.create_task(self._report_progress(name, run))
            try:
                model = await runner.measure(run)
            finally:
                reporter.cancel()
                await asyncio.wait([reporter])
            self._worker.notices.remove("progress", name)
            return model

        await self._begin()
        return await self._store.once(name, measure)

    async def _report_progress(self, name: str, run: ModelRun) -> None:
        """The notice stays if the model does not finish, which prompts the hint to resume."""
        started = time.time()

        def post(total: int) -> None:
            resumable = any(client.replies_saved for client in run.clients)
            notice = {"title": f"{self._title} {run.label}", "started": started, "total": total}
            progress = {"done": run.rows_done, "resumable": resumable}
            # Progress is a courtesy; a full temporary folder is reported by what needs it.
            with suppress(PaperlabError):
                self._worker.notices.post("progress", name, notice | progress)

        try:
            while True:
                await asyncio.sleep(TICK_S)
                post(run.rows_planned)
        finally:
            post(0)

    async def _compare(self, models: Mapping[str, ModelResult]) -> list[Comparison]:
        name = f"compare {self._name} {sorted(models)}"
        return await self._store.once(
            name, lambda: in_thread(runner.compare, self.evaluation, models)
        )

    async def _write(self) -> Result | None:
        store = self._store
        result: Result | None = None
        names = {label: self._model_name(label) for label in self.evaluation.labels}

        async def write() -> None:
            nonlocal result
            models = {label: model for label in ended if (model := store.peek(names[label]))}
            if not models:
                return
            comparisons, started_at = await self._compare(models), await self._begin()
            result = await in_thread(
                runner.assemble, self.evaluation, models, comparisons, started_at
            )
            self._post_result(result)
            await save(self.evaluation, result)

        async with store.holding(f"writing {self._name}"):
            if any(map(store.is_being_computed, names.values())):
                return None
            if ended := [label for label, name in names.items() if store.has(name)]:
                await store.once(f"write {self._name} {ended}", write)
        return result

    def _model_name(self, label: str) -> str:
        return f"model {label} of {self._name}"

    def _post_result(self, result: Result) -> None:
        notes = terminal.summary_notes(result, self.report_path)
        if status := self.evaluation.status_text(result):
            notes.append((status, ""))
        more: dict[str, Any] = {"resumable": any(m.resumable for m in result.models.values())}
        if self._worker.config.option.paperlab_summary:
            from pytest_paperlab.reports.markdown import markdown_section

            more["markdown"] = markdown_section(replace(result, name=self._title))
        self._post(terminal.summary_table(result), notes, result_summary(result), **more)

    def _post(
        self, table: terminal.Table, notes: Sequence[terminal.Note], summary: Any, **more: Any
    ) -> None:
        notice = {"title": self._title, "order": self._order, "table": table, "notes": notes}
        self._worker.notices.post("summary", self._name, notice | {"json": summary} | more)
