"""The one writer of publications."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_paperlab.canonical import file_hash, json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import replacing, write_json
from pytest_paperlab.toolcalls.benchmark.manifest import (
    MANIFEST_NAME,
    PUBLICATION_FILES,
    PUBLISHED_NAME,
    RAW_NAME,
    ROLES,
    read_json,
)
from pytest_paperlab.toolcalls.benchmark.rows import ID_RULE, is_task_id
from pytest_paperlab.toolcalls.benchmark.task import Json, Task

EPOCH = "1970-01-01T00:00:00+00:00"

_WRITER = "pytest-paperlab"
_NO_HELD_OUT = {
    "contract_version": "1.0",
    "source": None,
    "evaluated": False,
    "rows_scanned": 0,
    "rows_dropped": 0,
}
_ROLE_KEYS = ("alias", "provider", "model_identity", "canonical_id", "config_hash")


def publish(
    tasks: Sequence[Task],
    out: Path,
    *,
    pack: Mapping[str, Any] | None = None,
    oracle: Mapping[str, Any] | None = None,
    held_out: Mapping[str, Any] | None = None,
    tier: str | None = None,
    gold_eligible: bool | None = None,
    oracle_clock: str = EPOCH,
    models: Mapping[str, Mapping[str, Any]] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Write both tables and the manifest to the folder ``out``; return the manifest's path.

    ``pack``, ``oracle`` and ``held_out`` are the manifest's objects of those names; leave them
    out for a trace-only benchmark. ``models`` holds the roles that were enabled. ``tier`` and
    ``gold_eligible`` replace the tasks' own. ``settings``, whatever else decided the tasks, is
    hashed. Equal input gives equal bytes, so nothing written tells the real time.
    """
    from pytest_paperlab.toolcalls.benchmark.table import read_tasks, write_tasks

    _check_ids(tasks)
    _refuse_to_overwrite(out)
    first, held_out = tasks[0], _NO_HELD_OUT | dict(held_out or {})
    shared: Json = {
        "tier": tier or first.tier,
        "gold_eligible": first.gold_eligible if gold_eligible is None else gold_eligible,
    }
    columns: Json = shared | {"held_out_hit": False if held_out["evaluated"] else None}
    with replacing(out / PUBLISHED_NAME) as table, replacing(out / RAW_NAME) as raw:
        try:
            write_tasks([_with(task, columns) for task in tasks], table)
        except UnicodeEncodeError:
            raise PaperlabError("a task holds half of a surrogate pair; remove it") from None
        try:
            read_tasks(table)
        except PaperlabError as error:
            raise PaperlabError(str(error).replace(str(table), "cannot publish")) from None
        shutil.copyfile(table, raw)
        content_hash = file_hash(table)
    no_pack = {
        "pack_id": first.pack_id,
        "version": first.pack_version,
        "content_hash": content_hash,
    }
    settings_hash = json_hash(dict(settings or {}))
    manifest = shared | {
        "schema_version": "1.1",
        "pipeline_version": _WRITER,
        "created_at": oracle_clock,
        "oracle_clock": oracle_clock,
        "generation_config_hash": settings_hash,
        "resolved_config_hash": settings_hash,
        "lineage_policy": "strict_separation",
        "oracle": {"kind": "python", "endpoint_metadata": None, **(oracle or {})},
        "pack": dict(pack or no_pack),
        "artifacts": {
            "benchmark_parquet": {"content_hash": content_hash},
            "benchmark_raw_parquet": {"content_hash": content_hash},
        },
        "publication": _publication(len(tasks), content_hash, bool(held_out["evaluated"])),
        "held_out": held_out,
        "models": {name: _role((models or {}).get(name)) for name in ROLES},
    }
    manifest["run_id"] = f"{first.metadata['expt_name']}-{json_hash(manifest)[-32:]}"
    write_json(out / MANIFEST_NAME, manifest)
    return out / MANIFEST_NAME


def _check_ids(tasks: Sequence[Task]) -> None:
    if not tasks:
        raise PaperlabError("there is no task to publish")
    for task_id, count in Counter(task.task_id for task in tasks).items():
        if count > 1:
            raise PaperlabError(f"{count} tasks have the id {task_id!r}; give each its own")
        if not is_task_id(task_id):
            raise PaperlabError(f"{task_id!r} cannot be a task id; use {ID_RULE}")


def _refuse_to_overwrite(out: Path) -> None:
    """An earlier build of ours is replaced; anything else under these names is somebody's work."""
    found = next((out / name for name in PUBLICATION_FILES if (out / name).exists()), None)
    if found is None:
        return
    if found.name != MANIFEST_NAME or read_json(found)[0].get("pipeline_version") != _WRITER:
        raise PaperlabError(f"{found} is not from `paperlab build`; build into another folder")


def _with(task: Task, columns: Json) -> Task:
    if all(getattr(task, name) == value for name, value in columns.items()):
        return task
    return replace(task, **columns)


def _publication(rows: int, content_hash: str, held_out_evaluated: bool) -> Json:
    table = {"rows": rows, "content_hash": content_hash}
    return {
        "schema_version": "1.0",
        "verified": True,
        "restated_fields": [],
        "raw": {**table, "file": RAW_NAME, "contains": "schema_valid_and_replay_valid_rows"},
        "published": {
            **table,
            "file": PUBLISHED_NAME,
            "surface_gate": "deterministic_guards",
            "ordering": "raw_order",
            "dedup_balancing_applied": False,
            "held_out_evaluated": held_out_evaluated,
        },
    }


def _role(role: Mapping[str, Any] | None) -> Json:
    return {"enabled": role is not None, **dict.fromkeys(_ROLE_KEYS), **(role or {})}
