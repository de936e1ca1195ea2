"""Writes a result's artifacts as one coherent set."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_paperlab import __version__
from pytest_paperlab.canonical import file_hash, json_hash
from pytest_paperlab.files import write_json, writing
from pytest_paperlab.results.result import Result
from pytest_paperlab.toolcalls.artifacts.folder import (
    CHECKS,
    MANIFEST,
    REPORT,
    RESOLVED,
    TASK_RESULTS,
    claim,
    keep_copy,
    read_artifact,
)
from pytest_paperlab.toolcalls.artifacts.io_cache import IO_CACHE, IoRecords
from pytest_paperlab.toolcalls.artifacts.reply_logs import note_as_logged
from pytest_paperlab.toolcalls.artifacts.trace_cache import TRACE_CACHE, TraceRecords
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.config import Candidate
from pytest_paperlab.toolcalls.episodes.episode import CANDIDATE_STATUSES
from pytest_paperlab.toolcalls.episodes.metrics import Count, total
from pytest_paperlab.toolcalls.held_out import held_out_manifest, held_out_report, public_config
from pytest_paperlab.toolcalls.names import contract_metrics
from pytest_paperlab.toolcalls.scores import TaskRecord
from pytest_paperlab.toolcalls.workload import Workload

#: The records of each candidate that has scores, in alias order.
Scored = Mapping[str, Sequence[TaskRecord]]

_TAXONOMY = {"producer": "pytest-paperlab", "candidate_statuses": sorted(CANDIDATE_STATUSES)}


def write_preflight(folder: Path, workload: Workload) -> None:
    """Take the folder for this evaluation, and say what was checked."""
    config = workload.config
    claim(folder, config.eval_config_hash)
    write_json(folder / RESOLVED, public_config(config))
    for check, report in zip(
        CHECKS, (workload.source.report(), workload.plan.report()), strict=True
    ):
        write_json(folder / f"{check}_report.json", report)
        with writing(folder):
            (folder / f"{check}_failure.json").unlink(missing_ok=True)


def write_artifacts(folder: Path, workload: Workload, result: Result, with_stand_ins: bool) -> None:
    """The manifest goes last: it holds the hashes of the others."""
    config = workload.config
    # Another config with this output_dir may have begun in the meantime.
    write_preflight(folder, workload)
    models = sorted(result.models.items())
    scored = {alias: model.details for alias, model in models if not model.stopped}
    earlier = read_artifact(folder / REPORT)
    head = {
        "eval_run_id": run_id(folder, result),
        "source_run_id": workload.source.run_id,
        "eval_config_hash": config.eval_config_hash,
    }
    reasons = sorted(result.non_publication_reasons or ())
    if config.held_out_eval:
        report, manifest = held_out_report(workload, scored), held_out_manifest(workload, scored)
    else:
        report, manifest = _report_and_manifest(workload, scored, not reasons)
    report |= head | {"non_publication_reasons": reasons}
    if earlier.get("publication_allowed") and earlier != report:
        keep_copy(folder, REPORT)
    with writing(folder):
        (folder / MANIFEST).unlink(missing_ok=True)
    has_gaps = with_stand_ins or bool(result.partial)
    has_gaps |= any(model.stopped or model.error_count for _, model in models)
    files = _write_caches(folder, workload, scored, has_gaps)
    if config.outputs.write_task_results:
        from pytest_paperlab.toolcalls.artifacts.task_table import write_task_table

        write_task_table(folder / TASK_RESULTS, config, workload.tasks, scored)
        files[TASK_RESULTS] = file_hash(folder / TASK_RESULTS)
    write_json(folder / REPORT, report)
    files[REPORT] = file_hash(folder / REPORT)
    if config.outputs.write_eval_manifest:
        artifacts = {Path(name).stem: {"file": name, "content_hash": files[name]} for name in files}
        write_json(folder / MANIFEST, manifest | head | {"artifacts": artifacts})


def run_id(folder: Path, result: Result) -> str:
    """That of this evaluation's report, if there is one already."""
    started = f"{result.started_at:%Y%m%dT%H%M%S%fZ}"
    new = f"bfcl-eval-{started}-{json_hash([started, result.facts])[-32:]}"
    earlier = read_artifact(folder / REPORT)
    is_same = earlier.get("eval_config_hash") == result.facts["eval_config_hash"]
    return str((is_same and earlier.get("eval_run_id")) or new)


def _report_and_manifest(workload: Workload, scored: Scored, allowed: bool) -> tuple[Json, Json]:
    config, plan = workload.config, workload.plan
    by_alias = sorted(config.candidates, key=lambda candidate: candidate.alias)
    scope = "trace" if config.eval.measurement == "trace" else "trace_and_executable"
    aggregates = [
        {"scope": scope} | _aggregate(workload, candidate, scored[candidate.alias])
        for candidate in by_alias
        if candidate.alias in scored
    ]
    both = {
        "schema_version": "1.5",
        "eval_scope": scope,
        "error_taxonomy_hash": json_hash(_TAXONOMY),
        "plan_identity": plan.identity,
        "source_verification_identity": workload.source.identity,
        "comparison_set": plan.comparison_set,
        "publication_allowed": allowed,
    }
    report = both | {"contamination_violations": plan.violations, "candidates": aggregates}
    return report, both | {
        "scoring_policy_hash": config.scoring_policy_hash,
        "source": config.resolved()["source"],
        "candidates": [candidate.resolved() for candidate in by_alias],
        "candidate_aggregates": {each["alias"]: each["aggregate_hash"] for each in aggregates},
        "runtime": {
            "python": platform.python_version(),
            "platform": platform.system(),
            "machine": platform.machine(),
            "pipeline_version": f"pytest-paperlab-{__version__}",
        },
    }


def _aggregate(workload: Workload, candidate: Candidate, records: Sequence[TaskRecord]) -> Json:
    aggregate = {
        "alias": candidate.alias,
        "canonical_id": candidate.canonical_id,
        "task_count": len(records),
        "successful_tasks": sum(record.grade.success for record in records),
        "non_candidate_stops": sum(record.grade.non_candidate_stop for record in records),
        "metrics": {
            name: _metric(total(record.counts[index] for record in records))
            for index, name in enumerate(contract_metrics(workload.config))
        },
    }
    if workload.config.scoring.allow_llm_repair:
        aggregate["repairs"] = sum(record.repairs for record in records)
    tasks = [(workload.tasks[each.row].task_id, each.status, each.counts) for each in records]
    return aggregate | {"aggregate_hash": json_hash([aggregate, tasks])}


def _metric(count: Count) -> Json:
    return {
        "numerator": count.numerator,
        "denominator": count.denominator,
        "value": count.numerator / count.denominator if count.denominator else None,
        "not_applicable_reason": count.reason and f"metric.{count.reason}",
    }


def _write_caches(
    folder: Path, workload: Workload, scored: Scored, has_gaps: bool
) -> dict[str, str]:
    """Return their hashes. Where this run has gaps, what an earlier one saved stays."""
    config, tasks = workload.config, workload.tasks
    candidates = [each for alias in scored for each in config.candidates if each.alias == alias]
    written: set[object] = set()
    hashes = {}

    def exchanges() -> Iterator[bytes]:
        for candidate in candidates:
            records = IoRecords(candidate)
            for record in scored[candidate.alias]:
                for exchange in record.exchanges:
                    written.add(records.request_id(tasks[record.row], exchange))
                    yield from records.lines(tasks[record.row], exchange)

    def episodes() -> Iterator[bytes]:
        for candidate in candidates:
            records = TraceRecords(candidate, workload.plan, workload.source.oracle_identity)
            for record in scored[candidate.alias]:
                if record.trace is not None:
                    written.add((candidate.alias, tasks[record.row].task_id))
                    yield from records.lines(tasks[record.row], record.trace)

    def is_left(request: Json) -> bool:
        episode = (request["candidate_alias"], request["task_id"])
        return request.get("request_id", episode) not in written

    if config.outputs.cache_candidate_responses:
        IO_CACHE.write(folder, exchanges(), is_left if has_gaps else None)
        hashes[IO_CACHE.name] = note_as_logged(folder, IO_CACHE)
    if config.outputs.cache_tool_results and config.eval.measurement == "executable":
        TRACE_CACHE.write(folder, episodes(), is_left if has_gaps else None)
        hashes[TRACE_CACHE.name] = note_as_logged(folder, TRACE_CACHE)
    return hashes
