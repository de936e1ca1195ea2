"""``eval_task_results.parquet``: a row for each candidate and task."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pytest_paperlab.files import replacing
from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.names import contract_metrics
from pytest_paperlab.toolcalls.scores import TaskRecord

#: The gate or metric behind each verdict column, in trace and in executable mode.
_VERDICTS = {
    "schema_valid": ("schema_valid", "schema_valid"),
    "tool_name_correct": ("tool_selection", "tool_name_accuracy"),
    "arguments_correct": ("arguments", "argument_accuracy"),
    "call_group_correct": ("call_grouping", "call_grouping"),
    "call_order_correct": ("call_ordering", "call_ordering"),
    "required_subset_correct": ("tool_selection", "tool_selection"),
    "milestones_correct": ("", "milestone_accuracy"),
    "execution_success": ("", "oracle_execution"),
    "assertions_passed": ("", "assertions"),
    "final_answer_passed": ("", "final_answer_success_rate"),
}
_FAILURE = pa.struct([(name, pa.string()) for name in ("layer", "code", "attribution", "subject")])
_SCHEMA = pa.schema(
    [
        *(
            pa.field(name, pa.string(), nullable=False)
            for name in ("candidate_alias", "candidate_canonical_id", "task_id", "mode")
        ),
        *(pa.field(name, pa.bool_()) for name in _VERDICTS),
        pa.field("episode_status", pa.string(), nullable=False),
        pa.field("non_candidate_stop", pa.bool_(), nullable=False),
        pa.field("task_success", pa.bool_(), nullable=False),
        pa.field("failure_codes", pa.list_(pa.string()), nullable=False),
        pa.field("failure_records", pa.list_(_FAILURE), nullable=False),
    ]
)


def write_task_table(
    path: Path,
    config: EvalConfig,
    tasks: Sequence[Task],
    scored: Mapping[str, Sequence[TaskRecord]],
) -> None:
    identities = {candidate.alias: candidate.canonical_id for candidate in config.candidates}
    mode, metrics = config.eval.measurement, contract_metrics(config)
    aliases = [alias for alias, records in scored.items() for _ in records]
    records = [record for each in scored.values() for record in each]
    grades = [record.grade for record in records]
    as_dict = cache(asdict)

    def verdicts(source: str) -> list[bool | None]:
        if source not in metrics:
            return [grade.passed(source) for grade in grades]
        counts = (record.counts[metrics.index(source)] for record in records)
        return [each.numerator == each.denominator if each.denominator else None for each in counts]

    columns: list[Any] = [
        aliases,
        [identities[alias] for alias in aliases],
        [tasks[record.row].task_id for record in records],
        [mode] * len(records),
        *(verdicts(sources[mode == "executable"]) for sources in _VERDICTS.values()),
        [record.status for record in records],
        [grade.non_candidate_stop for grade in grades],
        [grade.success for grade in grades],
        [[each.code for each in grade.failures if each.layer == "gate"] for grade in grades],
        [[as_dict(each) for each in grade.failures] for grade in grades],
    ]
    with replacing(path) as draft:
        pq.write_table(pa.table(columns, schema=_SCHEMA), draft, compression="zstd")
