"""``eval_task_results.parquet``: a row for each candidate and task."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.json as pj
import pyarrow.parquet as pq

from pytest_paperlab.files import replacing
from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.json_form import blanks, encoded, form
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
    sources = [each[mode == "executable"] for each in _VERDICTS.values()]
    # Episodes that ended alike share one grade, and so all of a row but its task.
    forms: dict[tuple[str, int], bytes] = {}

    def verdict(record: TaskRecord, source: str) -> bool | None:
        if source not in metrics:
            return record.grade.passed(source)
        count = record.counts[metrics.index(source)]
        return count.numerator == count.denominator if count.denominator else None

    def form_of(alias: str, record: TaskRecord) -> bytes:
        grade = record.grade
        values = (
            *(alias, identities[alias], None, mode),
            *[verdict(record, source) for source in sources],
            *(record.status, grade.non_candidate_stop, grade.success),
            [each.code for each in grade.failures if each.layer == "gate"],
            [asdict(each) for each in grade.failures],
        )
        return form(dict(zip(_SCHEMA.names, values, strict=True)) | blanks("task_id")) + b"\n"

    def line(alias: str, record: TaskRecord) -> bytes:
        if (kind := (alias, id(record.grade))) not in forms:
            forms[kind] = form_of(alias, record)
        return forms[kind] % {b"task_id": encoded(tasks[record.row].task_id)}

    # Through JSON, since pyarrow imports pandas to look at Python values, which takes longer.
    lines = io.BytesIO(b"\n")
    lines.writelines(line(alias, record) for alias in scored for record in scored[alias])
    options = pj.ParseOptions(explicit_schema=_SCHEMA)
    table = pj.read_json(
        pa.BufferReader(lines.getbuffer()), pj.ReadOptions(use_threads=False), options
    )
    with replacing(path) as draft:
        pq.write_table(
            pa.Table.from_arrays(table.columns, schema=_SCHEMA), draft, compression="zstd"
        )
