"""From an evaluation to verdicts: measure each model, judge it, and put the results together."""

from collections.abc import Mapping
from datetime import UTC, datetime

from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.model_run import ModelRun
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import make_output_folder
from pytest_paperlab.results.gates import check_gates
from pytest_paperlab.results.result import Comparison, GateResult, ModelResult, Result, Rows
from pytest_paperlab.results.snapshots import read_snapshot, update_snapshot
from pytest_paperlab.results.statistics import add_intervals, compare_models
from pytest_paperlab.threads import in_thread


def preflight(evaluation: Evaluation) -> None:
    """Refuse what can be refused without sending or writing anything."""
    evaluation.prepare()
    updating, snapshot = evaluation.options.snapshot_update, evaluation.snapshot_path
    if updating and snapshot is None:
        raise PaperlabError("a snapshot lies beside its config file, so pass the path of one")
    if snapshot and (updating or any(gate.needs_snapshot for gate in evaluation.gates)):
        read_snapshot(snapshot)


def begin(evaluation: Evaluation) -> None:
    """Once a run, before any request: ready the outputs."""
    preflight(evaluation)
    if evaluation.output_dir is not None:
        make_output_folder(evaluation.output_dir)
        evaluation.begin()


async def measure(run: ModelRun) -> ModelResult:
    evaluation = run.evaluation
    rows = evaluation.prepare()
    model = await evaluation.measure(run.label, run)
    model.partial = run.partial
    model.requests_sent = sum(client.requests_sent for client in run.clients)
    model.replies_reused = sum(client.replies_reused for client in run.clients)
    unfinished = bool(model.stopped or model.error_count)
    model.resumable = unfinished and any(client.replies_saved for client in run.clients)
    if evaluation.options.shard:
        model.is_gated = False
        run.notes.append("a shard gives no verdict: only its errors were checked")
    model.warnings += [*run.notes, *(note for client in run.clients for note in client.notes)]
    # Off the loop, or the wait would be added to the latency of other models' replies.
    await in_thread(_judge, evaluation, model, rows)
    return model


def _judge(evaluation: Evaluation, model: ModelResult, rows: Rows) -> None:
    options, snapshot = evaluation.options, evaluation.snapshot_path
    add_intervals(model.scores.values(), evaluation.statistics)
    if options.shard and not (model.outcomes or model.stopped):
        # There are more shards than rows.
        return
    # A shard gives no verdict on scores, but a row that it failed to get is still an error.
    gates = [
        gate
        for gate in evaluation.gates
        if gate.applies_to(model.label) and (not options.shard or gate.metric == "error_rate")
    ]
    model.gates = check_gates(
        gates, model, rows, evaluation.statistics, snapshot, updating=options.snapshot_update
    )
    if options.snapshot_update and snapshot is not None and not model.stopped:
        try:
            update_snapshot(snapshot, model, rows, evaluation.labels)
        except PaperlabError as error:
            model.gates.insert(0, GateResult(metric="snapshot", passed=False, message=str(error)))


def compare(evaluation: Evaluation, models: Mapping[str, ModelResult]) -> list[Comparison]:
    ordered = [models[label] for label in evaluation.labels if label in models]
    return compare_models(ordered, evaluation.statistics)


def assemble(
    evaluation: Evaluation,
    models: Mapping[str, ModelResult],
    comparisons: list[Comparison],
    started_at: datetime,
) -> Result:
    ordered = {label: models[label] for label in evaluation.labels if label in models}
    partial = [f"{label}: not run" for label in evaluation.labels if label not in models]
    partial += [f"{label}: {model.partial}" for label, model in ordered.items() if model.partial]
    unfinished = any(model.stopped for model in ordered.values())
    return Result(
        name=evaluation.name,
        rows=evaluation.prepare(),
        models=ordered,
        comparisons=comparisons,
        confidence=evaluation.statistics.confidence,
        baseline=evaluation.statistics.baseline,
        started_at=started_at,
        finished_at=datetime.now(UTC),
        partial=partial,
        facts=evaluation.facts(),
        non_publication_reasons=evaluation.non_publication_reasons(bool(partial) or unfinished),
        output_dir=evaluation.output_dir,
    )
