"""One candidate's pass over the tasks."""

from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

from pytest_paperlab.engine.model_run import ModelRun, RowScores
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.inference.client import Client
from pytest_paperlab.inference.messages import Failure, Model, Reply, RequestFailed
from pytest_paperlab.inference.prices import price_of
from pytest_paperlab.inference.reply_log import ReplyLog
from pytest_paperlab.results.result import ModelResult, Outcome
from pytest_paperlab.text import counted
from pytest_paperlab.threads import in_thread
from pytest_paperlab.toolcalls.artifacts.reply_logs import Saving
from pytest_paperlab.toolcalls.artifacts.trace_cache import Playback, TraceRecords, episode_text
from pytest_paperlab.toolcalls.config import Candidate
from pytest_paperlab.toolcalls.episodes.driver import Ask, Driver
from pytest_paperlab.toolcalls.episodes.episode import Episode
from pytest_paperlab.toolcalls.episodes.gates import Grade, grade
from pytest_paperlab.toolcalls.episodes.metrics import Count, counts_of
from pytest_paperlab.toolcalls.episodes.route import CandidateBackend, retry_policy
from pytest_paperlab.toolcalls.episodes.script import Script, script_of
from pytest_paperlab.toolcalls.episodes.transcript import output_of, reason_of, steps_of
from pytest_paperlab.toolcalls.held_out import held_out_scores, withheld, withheld_stop
from pytest_paperlab.toolcalls.names import contract_metrics
from pytest_paperlab.toolcalls.scores import TaskRecord, scores_of
from pytest_paperlab.toolcalls.workload import Workload

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.episodes.execution import Executor

_ERROR_CODES = {
    "key_missing": "eval_candidate_credentials_missing",
    "key_refused": "eval_candidate_authentication_failed",
}

_NOT_ASKED = ("candidate_call_failed", "oracle_reset_failed")

#: None for a task that was not begun; no record for one that a stop cut off.
Visit = tuple[Outcome, TaskRecord | None] | None


class Measurement:
    def __init__(
        self,
        workload: Workload,
        candidate: Candidate,
        model: Model,
        replies: Saving,
        episodes: Saving,
    ) -> None:
        self._workload = workload
        self._config = workload.config
        self._candidate = candidate
        self._model = model
        self._replies = replies
        self._episodes = episodes
        self._client: Client
        # Episodes end in few ways, so thousands can share one grade.
        self._kinds: dict[object, tuple[Grade, tuple[Count, ...]]] = {}

    async def take(self, run: ModelRun) -> ModelResult:
        config, workload, replies = self._config, self._workload, self._replies
        await in_thread(workload.source.check_unchanged)
        retry = retry_policy(config.limits, run.evaluation.options.retry)
        backend = CandidateBackend(self._candidate)
        async with AsyncExitStack() as stack:
            self._client = await stack.enter_async_context(
                run.client(self._model, retry, replies.log, replies.mode, backend)
            )
            if config.eval.measurement != "trace":
                await self._open_oracle(stack, run.shared.run_id)
            rows, at_once = workload.rows_of(run.label), config.limits.max_parallel_tasks
            visits, surplus = await run.visit(rows, self._visit, at_once, self._row_scores)
        begun = [visit for visit in visits if visit]
        if gap := self._gap([record for _, record in begun if record]):
            run.partial = "; ".join(filter(None, [run.partial, gap]))
        model = await in_thread(self._result, begun, run.evaluation.statistics.confidence)
        model.surplus = [visit[0] for visit in surplus if visit]
        return model

    def _gap(self, records: list[TaskRecord]) -> str | None:
        """Why tasks that count as failed are no measurement, which rules out publication."""
        unanswered = sum(record.status in _NOT_ASKED for record in records)
        if unanswered and self._replies.mode == "replay":
            # Nothing was sent, so these are not failures that anybody saw: they were never asked.
            return f"no saved reply for {counted(unanswered, 'task')}"
        if records and all(record.grade.non_candidate_stop for record in records):
            return None if self._client.stopped else "the infrastructure failed every task"
        return None

    async def _open_oracle(self, stack: AsyncExitStack, run_id: str) -> None:
        from pytest_paperlab.toolcalls.packs.oracle import open_oracle

        source, saving = self._workload.source, self._episodes
        assert source.pack is not None
        self._traces = TraceRecords(self._candidate, self._workload.plan, source.oracle_identity)
        self._price = price_of(self._model)
        self._log = ReplyLog(saving.log, self._model.id, saving.mode, run_id)
        await stack.enter_async_context(self._log.opened())
        timeout_s = self._config.limits.tool_timeout_s
        self._oracle = await stack.enter_async_context(
            open_oracle(source.pack, clock=source.manifest.oracle_clock, tool_timeout_s=timeout_s)
        )

    async def _visit(self, row: int) -> Visit:
        """An abort stops the client and not the other tasks: replies in flight are paid for."""
        if self._client.stopped:
            return None
        script = script_of(self._workload.tasks[row])
        try:
            if self._config.eval.measurement == "trace":
                return self._scored(row, await self._drive(script, self._client.ask))
            return await self._visit_executable(row, script)
        except RequestFailed as failure:
            self._client.stop(failure)
        except PaperlabError as error:
            self._client.stop(RequestFailed(str(error), Failure.FATAL, code=error.code))
        return Outcome(row, None, "not scored: the run was stopped"), None

    async def _visit_executable(self, row: int, script: Script) -> Visit:
        from pytest_paperlab.toolcalls.episodes.execution import LiveExecutor

        task, saving = script.task, self._episodes
        executable = self._workload.benchmark.executables[task.task_id]
        key = self._traces.log_key(task) if saving.log else ""
        if (saved := self._log.get(key)) and saved.raw:
            # A record that no longer plays to the same end is no record of this episode.
            with suppress(LookupError, TypeError):
                playback = Playback(executable, saved.raw, self._price)
                episode = await self._drive(script, playback.ask, playback)
                if episode_text(episode) == saved.raw:
                    self._client.replies_reused += len(episode.exchanges)
                    return self._scored(row, episode, saved.raw)
        if self._replies.mode == "replay" and executable.pack.endpoint:
            problem = "no saved episode to replay; run with --paperlab-cache=reuse to ask for it"
            return self._scored(row, Episode(script, True, "oracle_reset_failed", problem))
        is_private = row >= self._workload.seen_count
        async with self._oracle.session(
            task.task_id, task.seed, full_fixtures=is_private
        ) as session:
            episode = await self._drive(script, self._client.ask, LiveExecutor(executable, session))
        if not saving.log or not _is_sound(episode):
            return self._scored(row, episode)
        text, ended_at = episode_text(episode), episode.exchanges[-1].reply.observed_at
        self._log.put(key, Reply(None, raw=text, observed_at=ended_at))
        return self._scored(row, episode, text)

    async def _drive(self, script: Script, ask: Ask, executor: "Executor | None" = None) -> Episode:
        return await Driver(script, ask, self._config.scoring, self._config.limits, executor).run()

    def _scored(self, row: int, episode: Episode, trace: str | None = None) -> Visit:
        scoring = self._config.scoring
        verdict = grade(episode, scoring)
        counts = counts_of(episode, verdict)
        kind = (episode.status, *verdict.gates.values(), counts)
        verdict, counts = self._kinds.setdefault(kind, (verdict, counts))
        record = TaskRecord(
            row,
            episode.status,
            verdict,
            counts,
            episode.repairs,
            episode.exchanges if self._replies.exported else (),
            trace if self._episodes.exported else None,
        )
        replies = [exchange.reply for exchange in episode.exchanges]
        attempts = episode.failed_attempts + sum(reply.attempts for reply in replies)
        outcome = Outcome(row, None, replies=replies, attempts=attempts)
        if self._config.held_out_eval:
            return withheld(outcome, record), record
        outcome.output, outcome.transcript = output_of(episode), steps_of(episode, scoring)
        if verdict.non_candidate_stop:
            outcome.error = f"{episode.status}: {episode.detail}"
        if not verdict.success:
            reason = reason_of(episode, scoring)
            outcome.reason = None if outcome.error and reason == episode.detail else reason
        return outcome, record

    def _row_scores(self, row: int, visit: Visit) -> RowScores:
        if visit is None or visit[1] is None:
            return {}, True
        counts = zip(contract_metrics(self._config), visit[1].counts, strict=False)
        scores = {name: n.numerator / n.denominator for name, n in counts if n.denominator}
        return scores, visit[0].error is not None

    def _result(
        self, visits: list[tuple[Outcome, TaskRecord | None]], confidence: float
    ) -> ModelResult:
        """An abort leaves no scores: those of the tasks that ended first would mislead."""
        workload, stop = self._workload, self._client.stopped
        records = [] if stop else [record for _, record in visits if record]
        model = ModelResult(
            label=self._candidate.alias,
            model_id=self._model.id,
            outcomes=[outcome for outcome, _ in visits],
            scores=scores_of(records, len(workload.tasks), self._config),
            details=records,
        )
        if self._config.held_out_eval:
            model.scores |= held_out_scores(records, workload, confidence)
        if stop:
            model.error_code = _ERROR_CODES.get(stop.code or "", stop.code)
            why = withheld_stop(stop) if self._config.held_out_eval else str(stop)
            model.stopped = ": ".join(filter(None, ["stopped", model.error_code, why]))
        identity = self._candidate.model_identity
        if self._replies.mode == "reuse" and self._client.replies_reused and not identity.pinned:
            model.warnings.append(
                "its weights are not pinned, so the reused replies may be those of an earlier "
                "model; --paperlab-cache=refresh asks again"
            )
        if repairs := sum(record.repairs for record in records):
            model.warnings.append(
                f"{counted(repairs, 'turn')} went back to the candidate for repair"
            )
        return model


def _is_sound(episode: Episode) -> bool:
    return episode.blame == "candidate" and episode.final_state_hash is not None
