"""An eval config as an evaluation. What only a run needs is imported when it runs."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_paperlab.config.document import Document, read_document
from pytest_paperlab.config.secrets import redact
from pytest_paperlab.config.violations import Violation
from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.jobs import Job
from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.engine.sampling import chosen_rows
from pytest_paperlab.errors import PaperlabError, suggest
from pytest_paperlab.files import LOCK, make_output_folder, write_json
from pytest_paperlab.inference.messages import Model
from pytest_paperlab.results.gate_config import column_violations, gate_violations
from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.threads import in_thread
from pytest_paperlab.toolcalls import names
from pytest_paperlab.toolcalls.artifacts.folder import MANIFEST, REPORT, TASK_RESULTS
from pytest_paperlab.toolcalls.config import (
    Candidate,
    Envelope,
    EvalConfig,
    envelope_from,
    eval_config_from,
    is_envelope,
)
from pytest_paperlab.toolcalls.config.codes import ENVELOPE_INVALID, SCHEMA_INVALID

if TYPE_CHECKING:
    from pytest_paperlab.engine.model_run import ModelRun
    from pytest_paperlab.inference.estimates import Estimate
    from pytest_paperlab.results.result import ModelResult, Result, Rows
    from pytest_paperlab.toolcalls.artifacts.reply_logs import Saving
    from pytest_paperlab.toolcalls.contamination import Plan
    from pytest_paperlab.toolcalls.source import VerifiedSource
    from pytest_paperlab.toolcalls.workload import Benchmark, Workload


@dataclass(kw_only=True)
class ToolEvaluation(Evaluation):
    output_dir: Path
    config: EvalConfig = field(repr=False)
    envelope: Envelope | None = field(repr=False)
    scoring_path: Path
    #: Left here by verification, if it was this process that did it.
    _benchmark: "Benchmark | None" = field(default=None, init=False, repr=False)

    @property
    def publication_requested(self) -> bool:
        return self.config.publication.requested

    def verify_source(self) -> "VerifiedSource":
        """Also refuses tasks that cannot be asked, and a held-out policy that is not the pack's."""
        return self._source

    def check_contamination(self) -> "Plan":
        return self._plan

    def prepare(self) -> "Rows":
        if self.config.held_out_eval and self.options.cache == "replay":
            message = "a held-out run saves no reply, so it cannot be replayed; deselect it"
            raise PaperlabError(message, "eval_runner_mode_unsupported")
        return self._workload.rows

    @property
    def why_unmeasured(self) -> str | None:
        """Why the envelope has no candidate asked here, if so. It hands nothing over."""
        if self.envelope and self.envelope.launcher:
            return "nemo_launcher: nothing is measured here, as the job runs outside this test"
        if self.envelope and self.envelope.dry_run:
            return "dry_run: the checks passed, and no candidate was asked"
        return None

    def skip_reason(self) -> str | None:
        return self._handover if self.envelope and self.envelope.launcher else self.why_unmeasured

    def facts(self) -> dict[str, str]:
        return {"eval_config_hash": self.config.eval_config_hash}

    def non_publication_reasons(self, partial: bool = False) -> list[str]:
        return [
            *self.config.non_publication_reasons,
            *self._plan.reasons,
            *(f"candidates[{alias}].backend_override" for alias in self._stand_ins),
            *(["run.partial"] if partial else []),
        ]

    def row_means(self) -> Collection[str]:
        return () if self.config.held_out_eval else (names.SUCCESS,)

    def must_run_in_full(self) -> str | None:
        if self.config.held_out_eval:
            return "a held-out run compares two whole slices"
        return "publication is requested" if self.publication_requested else None

    def begin(self) -> None:
        from pytest_paperlab.inference.shared import locked
        from pytest_paperlab.toolcalls.artifacts.reply_logs import log_artifacts
        from pytest_paperlab.toolcalls.artifacts.report import write_preflight

        folder, workload = self.output_dir, self._workload

        async def take_folder() -> None:
            async with locked(folder / LOCK):
                # Before they are set aside: replies outlive an edit of how they are scored.
                await log_artifacts(folder, workload, self.options.cache)
                await in_thread(write_preflight, folder, workload)

        Job(take_folder()).result()

    async def measure(self, label: str, run: "ModelRun") -> "ModelResult":
        from pytest_paperlab.toolcalls.held_out import privately
        from pytest_paperlab.toolcalls.measuring import Measurement

        candidate, savings = self._candidates[label], self._savings(label)
        work = Measurement(self._workload, candidate, self._model(label), *savings).take(run)
        return await (privately(work) if self.config.held_out_eval else work)

    def estimate(self, label: str) -> "list[Estimate]":
        from pytest_paperlab.inference.estimates import estimate_requests
        from pytest_paperlab.toolcalls.episodes.route import CandidateBackend
        from pytest_paperlab.toolcalls.estimate import foreseen_requests
        from pytest_paperlab.toolcalls.held_out import privately

        workload, model, saving = self._workload, self._model(label), self._savings(label)[0]
        backend = self.backend_for(model, CandidateBackend(self._candidates[label]))
        rows, _ = chosen_rows(workload.rows_of(label), self.options, self.statistics.seed or 0)

        async def estimate() -> "Estimate":
            tasks = (workload.tasks[row] for row in rows)
            requests = await foreseen_requests(self.config, tasks, model, backend, saving)
            at_once = min(self.config.limits.max_parallel_tasks, len(workload.tasks))
            return estimate_requests(model, backend, requests, at_once, saving.log, saving.mode)

        return [Job(privately(estimate()) if self.config.held_out_eval else estimate()).result()]

    def write(self, result: "Result") -> None:
        from pytest_paperlab.toolcalls.artifacts.report import write_artifacts

        write_artifacts(self.output_dir, self._workload, result, bool(self._stand_ins))

    def status_text(self, result: "Result | None") -> str | None:
        """In the envelope's ``output_format``."""
        if self.envelope is None:
            return None
        status = {"scope": self.config.scope, "candidates": sorted(self.labels)}
        status |= self._completed(result) if result else self._not_run(self.envelope)
        if self.envelope.output_format == "json":
            return json.dumps(status, indent=2, sort_keys=True)
        return "\n".join(
            f"{key}: {value if isinstance(value, str) else json.dumps(value)}"
            for key, value in ({"status": status["status"]} | status).items()
        )

    def _completed(self, result: "Result") -> dict[str, Any]:
        from pytest_paperlab.toolcalls.artifacts.report import run_id

        folder, outputs = self.output_dir, self.config.outputs
        return {
            "status": "aborted" if any(m.stopped for m in result.models.values()) else "completed",
            "eval_run_id": run_id(folder, result),
            "candidates": sorted(result.models),
            "report_path": str(folder / REPORT),
            "task_results_path": str(folder / TASK_RESULTS) if outputs.write_task_results else None,
            "manifest_path": str(folder / MANIFEST) if outputs.write_eval_manifest else None,
        }

    def _not_run(self, envelope: Envelope) -> dict[str, Any]:
        if envelope.launcher and not self.options.dry_run:
            done = "submitted" if envelope.launcher.submit else "materialized"
            return {"status": f"launcher_{done}", **self.facts(), "detail": self._handover}
        return {
            "status": "preflight_passed",
            **self.facts(),
            "task_counts": {alias: len(self._workload.rows_of(alias)) for alias in self.labels},
            "candidate_network_used": False,
            "oracle_probed": envelope.probe_oracle,
        }

    @cached_property
    def _source(self) -> "VerifiedSource":
        # By hash, since each worker has read the config and the manifest for itself.
        return self.once(f"source {self.config.eval_config_hash}", self._verify)

    def _verify(self) -> "VerifiedSource":
        from pytest_paperlab.toolcalls.source import verify_source
        from pytest_paperlab.toolcalls.workload import checked_benchmark

        probe = self.envelope is None or self.envelope.probe_oracle
        with self._noting_refusal("source_verification"):
            source = verify_source(self.config, probe_oracle=probe)
            self._benchmark = checked_benchmark(self.config, source)
        return source

    @cached_property
    def _plan(self) -> "Plan":
        from pytest_paperlab.toolcalls.contamination import plan_tasks

        source = self._source
        with self._noting_refusal("contamination"):
            return plan_tasks(self.config, source)

    @cached_property
    def _workload(self) -> "Workload":
        from pytest_paperlab.toolcalls.workload import Workload, checked_benchmark

        plan = self._plan
        return Workload(self._benchmark or checked_benchmark(self.config, self._source), plan)

    @cached_property
    def _handover(self) -> str:
        from pytest_paperlab.toolcalls.launcher import hand_over

        assert self.envelope is not None
        return self.once("handover", partial(hand_over, self.envelope, self.config, self._source))

    @contextmanager
    def _noting_refusal(self, check: str) -> Iterator[None]:
        try:
            yield
        except PaperlabError as error:
            if not (self.options.dry_run or (self.envelope and self.envelope.dry_run)):
                failure = {"schema_version": "1.0", "code": error.code, **self.facts()}
                # The refusal matters more than a folder that cannot be written.
                with suppress(PaperlabError):
                    make_output_folder(self.output_dir)
                    path = self.output_dir / f"{check}_failure.json"
                    write_json(path, failure | {"message": redact(str(error))})
            raise

    @cached_property
    def _candidates(self) -> dict[str, Candidate]:
        return {candidate.alias: candidate for candidate in self.config.candidates}

    @cached_property
    def _stand_ins(self) -> list[str]:
        """The candidates that a ``paperlab_backend`` fixture answers for."""
        choose = self.options.backend
        return [alias for alias in self.labels if choose and choose(self._model(alias))]

    def _model(self, alias: str) -> Model:
        from pytest_paperlab.toolcalls.episodes.route import model_of

        price = self.envelope.prices.get(alias) if self.envelope else None
        return model_of(self._candidates[alias], (price.input, price.output) if price else None)

    def _savings(self, alias: str) -> "tuple[Saving, Saving]":
        from pytest_paperlab.toolcalls.artifacts.reply_logs import savings

        replies, episodes = savings(self.output_dir, self.config, alias, self.options.cache)
        if alias in self._stand_ins:
            # The reply log keeps a stand-in apart by its key; the artifacts and episodes cannot.
            return replace(replies, exported=False), replace(episodes, log=None, exported=False)
        return replies, episodes


def tool_evaluation(document: Document, options: RunOptions) -> ToolEvaluation:
    """From an envelope or a scoring config. Raises ConfigError."""
    envelope = envelope_from(document) if is_envelope(document) else None
    scoring = read_document(envelope.eval_config_path, SCHEMA_INVALID) if envelope else document
    config = eval_config_from(scoring)
    if envelope and (violations := _envelope_violations(envelope, config)):
        raise replace(document, code=ENVELOPE_INVALID).error(violations)
    statistics = (envelope and envelope.statistics) or StatisticsConfig()
    return ToolEvaluation(
        path=document.path,
        options=options,
        labels=[candidate.alias for candidate in config.candidates],
        gates=envelope.gates if envelope else [],
        statistics=statistics.model_copy(update={"seed": statistics.seed or 0}),
        output_dir=config.outputs.output_dir,
        config=config,
        envelope=envelope,
        scoring_path=scoring.path,
    )


def _envelope_violations(envelope: Envelope, config: EvalConfig) -> list[Violation]:
    aliases = [candidate.alias for candidate in config.candidates]
    metrics = names.metric_names(config)
    in_gates = (
        *gate_violations(envelope.gates, metrics, aliases, shares=metrics),
        *column_violations(envelope.gates, names.column_names(config)),
    )
    named = {("prices", alias): alias for alias in envelope.prices}
    if envelope.statistics and envelope.statistics.baseline is not None:
        named["statistics", "baseline"] = envelope.statistics.baseline
    return [replace(each, at=("gates", *each.at)) for each in in_gates] + [
        Violation(f"no candidate is called {alias!r}", suggest(alias, aliases), at)
        for at, alias in named.items()
        if alias not in aliases
    ]
