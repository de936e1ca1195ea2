"""Whether the two tables are the ones that the manifest describes."""

from collections import Counter
from pathlib import Path
from typing import Any

from pytest_paperlab.toolcalls.benchmark.manifest import Manifest, current_hash
from pytest_paperlab.toolcalls.benchmark.table import read_column, read_tasks
from pytest_paperlab.toolcalls.benchmark.task import COLUMNS, Task
from pytest_paperlab.toolcalls.source.refusals import (
    HASH_MISMATCH,
    PUBLICATION_INVALID,
    SCHEMA_MISMATCH,
    refusal,
    refusing,
)


def verify_bytes(manifest: Manifest, folder: Path) -> dict[Path, str]:
    """The hash of each table."""
    publication, artifacts = manifest.publication, manifest.artifacts
    raw, published = publication.raw, publication.published
    _require(publication.schema_version == "1.0", "its schema_version is not 1.0")
    _require(publication.verified, "it was never verified")
    _require(not publication.restated_fields, "it restates fields of the raw rows")
    hashes = {}
    for table, artifact in (
        (raw, artifacts.benchmark_raw_parquet),
        (published, artifacts.benchmark_parquet),
    ):
        path = folder / table.file
        hashes[path] = current_hash(path)
        if not hashes[path] or path.is_symlink():
            raise refusal(f"{path} is missing, unreadable or a link", HASH_MISMATCH)
        if not hashes[path] == table.content_hash == artifact.content_hash:
            raise refusal(f"{path} is not the table that the manifest published", HASH_MISMATCH)
    agree = published.held_out_evaluated == manifest.held_out.evaluated
    _require(agree, "held_out_evaluated disagrees with held_out.evaluated")
    _require(1 <= published.rows <= raw.rows, "it claims no rows, or more than the raw table's")
    _require(raw.file != published.file, "both tables have one file name")
    return hashes


def verify_rows(manifest: Manifest, folder: Path) -> list[Task]:
    """The published rows, once they are known to be an unchanged selection of the raw ones."""
    raw, published = manifest.publication.raw, manifest.publication.published
    raw_path, path = folder / raw.file, folder / published.file
    raw_ids, ids = _task_ids(raw_path), _task_ids(path)
    _require((len(raw_ids), len(ids)) == (raw.rows, published.rows), "its row counts are wrong")
    known_gate = published.surface_gate in ("deterministic_guards", "surface_quality")
    _require(known_gate, "its surface_gate is unknown")
    ordering = "selection_rank" if published.dedup_balancing_applied else "raw_order"
    _require(published.ordering == ordering, f"its ordering should be {ordering}")
    for table in (raw_ids, ids):
        repeated, count = Counter(table).most_common(1)[0]
        _require(count == 1, f"the task id {repeated!r} is repeated")
    if raw.content_hash != published.content_hash:
        position = {task_id: index for index, task_id in enumerate(raw_ids)}
        _require(position.keys() >= set(ids), "a published task is not in the raw table")
        twins = [position[task_id] for task_id in ids]
        in_order = ordering == "selection_rank" or twins == sorted(twins)
        _require(in_order, "its rows are not in the raw table's order")
        for name in COLUMNS:
            same = _same(_column(raw_path, name).take(twins), _column(path, name), name)
            _require(same, f"a published row's {name} differs from the raw row's")
    raw_hits, hits = (set(_column(each, "held_out_hit").to_pylist()) for each in (raw_path, path))
    if published.held_out_evaluated:
        _require(None not in raw_hits, "a row was not scanned for held-out material")
        _require(hits == {False}, "a published row holds held-out material")
    else:
        _require(raw_hits == {None}, "held_out_hit is set although no scan was run")
    with refusing(SCHEMA_MISMATCH):
        return read_tasks(path)


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise refusal(f"the manifest's publication is not sound: {problem}", PUBLICATION_INVALID)


def _column(path: Path, name: str) -> Any:
    with refusing(SCHEMA_MISMATCH):
        return read_column(path, name)


def _task_ids(path: Path) -> list[str]:
    column = _column(path, "task_id")
    if column.null_count:
        raise refusal(f"{path} has a row with no task_id", SCHEMA_MISMATCH)
    ids: list[str] = column.to_pylist()
    return ids


def _same(raw: Any, published: Any, name: str) -> bool:
    if raw.equals(published):
        return True
    # Arrow minds the order of a map's entries, which means nothing here.
    return name == "expected_tool_calls" and _unordered(raw) == _unordered(published)


def _unordered(column: Any) -> list[list[object]]:
    return [
        [call and {**call, "arguments": Counter(call["arguments"])} for call in calls or ()]
        for calls in column.to_pylist()
    ]
