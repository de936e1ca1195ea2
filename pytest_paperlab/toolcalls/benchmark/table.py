"""The Parquet form of a benchmark."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import one_line
from pytest_paperlab.toolcalls.benchmark.rows import RowDecoder
from pytest_paperlab.toolcalls.benchmark.task import COLUMNS, Task

_ROWS_WRITTEN_AT_ONCE = 4096
# Few, and on one thread: the memory that a batch takes is most of the time that Arrow takes.
_ROWS_READ_AT_ONCE = 256

_TEXT, _TEXTS, _INT = pa.string(), pa.list_(pa.string()), pa.int32()
_FUNCTION = pa.struct({"name": _TEXT, "arguments": _TEXT})
_WIRE_CALL = pa.struct({"id": _TEXT, "type": _TEXT, "function": _FUNCTION})
_MESSAGE = pa.struct(
    {"role": _TEXT, "content": _TEXT, "tool_calls": pa.list_(_WIRE_CALL), "tool_call_id": _TEXT}
)
_GOLD_CALL = pa.struct(
    {
        "turn_index": _INT,
        "call_group": _INT,
        "position_in_group": _INT,
        "function_name": _TEXT,
        "arguments": pa.map_(_TEXT, _TEXT),
    }
)
_NOT_TEXT = {
    "variant_index": _INT,
    "messages": pa.list_(_MESSAGE),
    "expected_tool_calls": pa.list_(_GOLD_CALL),
    "success_assertions": _TEXTS,
    "fixture_refs": _TEXTS,
    "required_tools": _TEXTS,
    "tools_present": _TEXTS,
    "is_multi_turn": pa.bool_(),
    "num_tool_calls": _INT,
    "call_order_prefix": _INT,
    "gold_eligible": pa.bool_(),
    "validated_by": _TEXTS,
    "seed": pa.uint64(),
    "held_out_hit": pa.bool_(),
}
SCHEMA = pa.schema((name, _NOT_TEXT.get(name, _TEXT)) for name in COLUMNS)


def write_tasks(tasks: Sequence[Task], path: Path) -> None:
    with pq.ParquetWriter(path, SCHEMA, compression="zstd") as writer:
        for start in range(0, len(tasks), _ROWS_WRITTEN_AT_ONCE):
            rows = [task.to_row() for task in tasks[start : start + _ROWS_WRITTEN_AT_ONCE]]
            writer.write_table(pa.Table.from_pylist(rows, SCHEMA))


def read_tasks(path: Path) -> list[Task]:
    """Every row, decoded. A table that breaks the schema or a row rule is refused."""
    decoder, tasks = RowDecoder(), []
    with _benchmark_file(path) as file, _collector_paused():
        for batch in file.iter_batches(_ROWS_READ_AT_ONCE, use_threads=False):
            for row in batch.to_pylist():
                try:
                    tasks.append(decoder.decode(row))
                except (ValueError, RecursionError) as error:
                    place = f"{path}: row {len(tasks) + 1} ({one_line(str(row['task_id']))})"
                    raise PaperlabError(f"{place}: {one_line(str(error))}") from None
    return tasks


def read_column(path: Path, name: str) -> Any:
    """One column of a table that has the benchmark schema, as an Arrow array."""
    with _benchmark_file(path) as file:
        return file.read([name], use_threads=False).column(0)


@contextmanager
def parquet_file(path: Path) -> Iterator[Any]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (OSError, pa.ArrowException, UnicodeError) as error:
        problem = f"{path} is not a readable Parquet table: {one_line(str(error))}"
        raise PaperlabError(problem) from None


@contextmanager
def _benchmark_file(path: Path) -> Iterator[Any]:
    with parquet_file(path) as file:
        if not file.schema_arrow.equals(SCHEMA):
            raise PaperlabError(f"{path}: {_difference(file.schema_arrow)}")
        yield file


def _difference(schema: Any) -> str:
    for found, wanted in zip(schema, SCHEMA, strict=False):
        if found.name != wanted.name:
            return f"has the column {found.name!r} where {wanted.name!r} belongs"
        if not found.equals(wanted):
            declared = f"{found.type}{'' if found.nullable else ' not null'}"
            return f"the column {found.name!r} is {declared}, not a nullable {wanted.type}"
    return f"has {len(schema)} columns, not {len(SCHEMA)}"


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and looking for some as they pile up doubles the time to read them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
