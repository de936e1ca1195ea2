"""Typed columns: Parquet files and pandas frames."""

from typing import TYPE_CHECKING, Any

from pytest_paperlab.prompts.tables.records import table_of_columns
from pytest_paperlab.prompts.tables.table import Table, check_size, malformed

if TYPE_CHECKING:
    import pandas as pd


def read_parquet(data: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        metadata, names = file.metadata, file.schema_arrow.names
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        check_size(size=size, rows=metadata.num_rows, columns=len(names))
        # A repeated value is stored once, so only reading shows the size; keep nothing until then.
        size = 0
        for batch in file.iter_batches(batch_size=128, use_threads=False):
            size += sum(_decoded(column).nbytes for column in batch.columns)
            check_size(size=size)
        return table_of_columns(names, map(_values, file.read(use_threads=False).columns))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise malformed(f"is not a readable Parquet file: {error}") from None


def _decoded(column: Any) -> Any:
    return column.dictionary_decode() if hasattr(column, "dictionary_decode") else column


def _values(column: Any) -> Any:
    import pyarrow as pa

    if column.type == pa.float32():
        # Through text, so that 0.1 does not become 0.10000000149.
        column = column.cast(pa.string()).cast(pa.float64())
    return column.to_pylist()


def read_frame(frame: "pd.DataFrame") -> Table:
    check_size(rows=len(frame), columns=len(frame.columns))
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    return table_of_columns(frame.columns, (column.array for _, column in frame.items()))
