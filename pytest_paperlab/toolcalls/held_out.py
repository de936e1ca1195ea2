"""Held-out runs: seen against private tasks, with nothing private let out.

Even a published task can meet a reserved row, in a tool's result or an assertion's message. So
no text of any episode leaves a held-out run: only statuses, gate codes and counts do.
"""

from collections import Counter
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from pytest_paperlab.engine.jobs import Job
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.inference.messages import Reply, RequestFailed
from pytest_paperlab.results.resampling import Interval
from pytest_paperlab.results.result import Outcome, Score
from pytest_paperlab.results.statistics import wilson_interval
from pytest_paperlab.results.tally import Counts, Floats, ratio
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.names import HELD_OUT_METRICS
from pytest_paperlab.toolcalls.scores import TaskRecord, share_score
from pytest_paperlab.toolcalls.workload import Benchmark, Workload

T = TypeVar("T")
Records = Sequence[TaskRecord]

_PRIVACY = {
    "private_tasks_written": False,
    "private_prompts_written": False,
    "private_candidate_caches_written": False,
}
# The messages of these stops are our own, and quote nothing that a server or a pack said.
_PLAIN_STOPS = (
    *("key_missing", "unreachable", "certificate_refused", "max_cost_reached", "price_unknown"),
    *("eval_source_", "eval_oracle_"),
)


async def privately(work: Awaitable[T]) -> T:
    """Whatever goes wrong, raise an error that leads to no frame with a private value in it."""
    try:
        return await work
    except PaperlabError as error:
        message, code = str(error), error.code
    except Exception as error:
        message = f"{type(error).__name__} in a held-out run, where its details are withheld"
        code = "eval_runner_invalid"
    raise PaperlabError(message, code)


def with_private_tasks(benchmark: Benchmark, config: EvalConfig) -> Benchmark:
    from pytest_paperlab.toolcalls.packs.held_out import private_tasks
    from pytest_paperlab.toolcalls.packs.oracle import open_oracle

    async def build() -> Benchmark:
        source, timeout_s = benchmark.source, config.limits.tool_timeout_s
        pack, section, clock = source.pack, config.held_out_eval, source.manifest.oracle_clock
        assert pack is not None
        assert section is not None
        async with open_oracle(pack, clock=clock, tool_timeout_s=timeout_s) as oracle:
            private = await private_tasks(pack, section, oracle, published=source.tasks[0])
        return replace(
            benchmark,
            executables=benchmark.executables | {each.task.task_id: each for each in private.tasks},
            private=[each.task for each in private.tasks],
            private_hash=private.content_hash,
        )

    return Job(privately(build())).result()


def withheld(outcome: Outcome, record: TaskRecord) -> Outcome:
    """The outcome with only the figures of its replies, and codes for its reason."""
    outcome.replies = [
        Reply(
            None,
            "length" if reply.cut_short else None,
            reply.input_tokens,
            reply.output_tokens,
            cost_usd=reply.cost_usd,
            latency_s=reply.latency_s,
            attempts=reply.attempts,
        )
        for reply in outcome.replies
    ]
    if record.grade.non_candidate_stop:
        outcome.error = f"{record.status} (a held-out run withholds the details)"
    if not record.grade.success:
        outcome.reason = ", ".join(failure.code for failure in record.grade.failures)
    return outcome


def withheld_stop(stop: RequestFailed) -> str:
    """A provider's refusal may quote the request."""
    if stop.status is None and (stop.code or "").startswith(_PLAIN_STOPS):
        return str(stop)
    return f"{f'HTTP {stop.status}; ' if stop.status else ''}a held-out run withholds the details"


def public_config(config: EvalConfig) -> Json:
    """The resolved config, less the IDs of reserved rows, which are values of private tasks."""
    resolved = config.resolved()
    if section := resolved["held_out_eval"]:
        section["fixture_ref_count"] = len(section.pop("fixture_refs"))
    return resolved


def gap(totals: Floats) -> Floats:
    return ratio(totals[:, :2]) - ratio(totals[:, 2:])


def held_out_scores(records: Records, workload: Workload, confidence: float) -> dict[str, Score]:
    counts = np.zeros((len(workload.tasks), 4))
    for record in records:
        column = 0 if record.row < workload.seen_count else 2
        counts[record.row, column : column + 2] = record.grade.success, 1
    seen_name, private_name, gap_name = HELD_OUT_METRICS
    slices = _slices(records, workload)
    scores = share_score(seen_name, counts[:, :2]), share_score(private_name, counts[:, 2:])
    for score, each in zip(scores, slices, strict=True):
        score.ci_low, score.ci_high = _wilson(each, confidence) or (None, None)
    low, high = _gap_interval(*slices, confidence) or (None, None)
    difference = Score(
        name=gap_name,
        tally=Counts(counts, gap),
        per_row=np.full(len(counts), np.nan),
        n_scored=len(records),
        higher_is_better=False,
        is_share=False,
        ci_low=low,
        ci_high=high,
    )
    return {score.name: score for score in (*scores, difference)}


def held_out_report(workload: Workload, scored: Mapping[str, Records]) -> Json:
    source, pack, section = workload.source, workload.source.pack, workload.config.held_out_eval
    assert pack is not None
    assert pack.held_out is not None
    assert section is not None
    return {
        "schema_version": "1.0",
        "mode": "held_out_eval",
        "selection_mode": section.selection_mode,
        "policy": pack.held_out.summary(pack.manifest.held_out),
        "private_slice": _private_slice(workload)
        | {"seed": section.seed, "pack_version": section.pack_version},
        "verified_source": {
            "benchmark_content_hash": source.benchmark_hash,
            "source_verification_identity": source.identity,
            "oracle_pack_content_hash": pack.content_hash,
            "oracle_verification_identity": source.oracle_identity,
        },
        "privacy": _PRIVACY,
        "candidates": [_candidate(alias, records, workload) for alias, records in scored.items()],
    }


def held_out_manifest(workload: Workload, scored: Mapping[str, Records]) -> Json:
    assert workload.config.held_out_eval is not None
    return {
        "schema_version": "held_out_eval-1.0",
        "mode": "held_out_eval",
        "policy_hash": workload.config.held_out_eval.policy_hash,
        "private_slice": _private_slice(workload),
        "candidate_aliases": list(scored),
        "privacy": _PRIVACY,
    }


def _private_slice(workload: Workload) -> Json:
    benchmark = workload.benchmark
    return {"task_count": len(benchmark.private), "content_hash": benchmark.private_hash}


def _candidate(alias: str, records: Records, workload: Workload) -> Json:
    slices = _slices(records, workload)
    entry = _compared(*slices)
    for name, each in zip(("seen", "held_out"), slices, strict=True):
        failures = (failure for record in each for failure in record.grade.failures)
        counted = Counter((one.layer, one.code, one.attribution) for one in failures)
        entry[name]["failure_taxonomy"] = [
            {"layer": layer, "code": code, "attribution": blame, "count": count}
            for (layer, code, blame), count in sorted(counted.items())
        ]
    strata: dict[tuple[str, str], list[TaskRecord]] = {}
    for record in records:
        task = workload.tasks[record.row]
        for tool in set(task.required_tools) or ["__no_tool__"]:
            strata.setdefault((tool, task.turn_policy), []).append(record)
    matched = [
        {"applicable_tool": tool, "turn_policy": policy, **_compared(*both)}
        for tool, policy in sorted(strata)
        if all(both := _slices(strata[tool, policy], workload))
    ]
    return entry | {"candidate_alias": alias, "matched_applicable_tool_turn_policy_strata": matched}


def _compared(seen: Records, private: Records) -> Json:
    sides = _side(seen), _side(private)
    both = seen and private
    return {
        "seen": sides[0],
        "held_out": sides[1],
        "held_out_generalization_gap": (
            sides[0]["success_rate"] - sides[1]["success_rate"] if both else None
        ),
        "held_out_generalization_gap_95": _bounds(_gap_interval(seen, private, 0.95)),
    }


def _side(records: Records) -> Json:
    successes = sum(record.grade.success for record in records)
    return {
        "successful_tasks": successes,
        "task_count": len(records),
        "success_rate": successes / len(records) if records else None,
        "wilson_95": _bounds(_wilson(records, 0.95)),
    }


def _slices(records: Records, workload: Workload) -> tuple[Records, Records]:
    seen = [record for record in records if record.row < workload.seen_count]
    return seen, [record for record in records if record.row >= workload.seen_count]


def _wilson(records: Records, confidence: float) -> Interval | None:
    return wilson_interval(sum(each.grade.success for each in records), len(records), confidence)


def _gap_interval(seen: Records, private: Records, confidence: float) -> Interval | None:
    """The contract's: from the far ends of the two intervals, which is on the wide side."""
    first, second = _wilson(seen, confidence), _wilson(private, confidence)
    return (first[0] - second[1], first[1] - second[0]) if first and second else None


def _bounds(interval: Interval | None) -> dict[str, Any]:
    return dict(zip(("low", "high"), interval or (None, None), strict=True))
