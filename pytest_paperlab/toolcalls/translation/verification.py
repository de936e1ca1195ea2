"""From a translation's manifest to the translated tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

from pytest_paperlab.canonical import canonical_json, json_hash
from pytest_paperlab.toolcalls.benchmark.manifest import (
    Manifest,
    PackRecord,
    current_hash,
    parse,
    read_json,
)
from pytest_paperlab.toolcalls.benchmark.table import parquet_file, read_tasks
from pytest_paperlab.toolcalls.benchmark.task import COLUMNS, Json, Task
from pytest_paperlab.toolcalls.translation.evidence import Columns, require, verify_evidence
from pytest_paperlab.toolcalls.translation.manifest import (
    CHANGING,
    DESCRIPTIONS,
    TranslationManifest,
    primary_language,
)
from pytest_paperlab.toolcalls.translation.units import Masker, wording

# The messages, which are compared as text, repeat the calls with their types.
_KEPT = [name for name in COLUMNS if name not in CHANGING and name != "tools"]
_kept = attrgetter(*_KEPT)


@dataclass(frozen=True)
class Translation:
    manifest: TranslationManifest
    tasks: list[Task]
    #: Of each file that was read.
    hashes: dict[Path, str]


def verify_translation(
    path: Path, source: Manifest, source_hash: str, originals: Sequence[Task]
) -> Translation:
    """Raises PaperlabError. Loading the config has checked which run the manifest declares."""
    document, manifest_hash = read_json(path)
    manifest = parse(TranslationManifest, document, path)
    del document["translation_id"]
    require(_hash_of(document) == manifest.translation_id, "translation_id is not its own hash")
    _verify_lineage(manifest, source, originals)

    hashes = {path: manifest_hash}
    table = path.with_name(manifest.benchmark.file)
    hashes[table] = _verified_hash(table, manifest.benchmark.content_hash)
    evidence: dict[str, Columns] = {}
    for name, declared in manifest.artifacts:
        require(declared.file == f"stage_cache/{name}.parquet", f"{name} is in another file")
        file = path.parent / declared.file
        hashes[file] = _verified_hash(file, declared.content_hash)
        with parquet_file(file) as parquet:
            rows = {parquet.metadata.num_rows, declared.rows, manifest.field_policy.unit_count}
            require(len(rows) == 1, f"{name} does not have one row for each unit")
            evidence[name] = parquet.read().to_pydict()

    descriptions = DESCRIPTIONS in manifest.field_policy.localized_fields
    masker = Masker(descriptions)
    units = [unit for task in originals for unit in masker.units(task)]
    forward = verify_evidence(manifest, units, evidence, source_hash)
    translated = {unit.path: unit.unmask(text) for unit, text in zip(units, forward, strict=True)}

    tasks = read_tasks(table)
    require(len(tasks) == manifest.benchmark.rows == len(originals), "its row count is wrong")
    _verify_languages(tasks, manifest.language)
    _verify_rows(originals, tasks, translated, descriptions)
    return Translation(manifest, tasks, hashes)


def _hash_of(document: Json) -> str | None:
    try:
        return json_hash(document)
    except ValueError:
        return None


def _verified_hash(path: Path, declared: str) -> str:
    intact = not path.is_symlink() and current_hash(path) == declared
    require(intact, f"{path.name} is not the table that it declares")
    return declared


def _verify_lineage(
    manifest: TranslationManifest, source: Manifest, originals: Sequence[Task]
) -> None:
    table_hash = source.publication.published.content_hash
    require(manifest.source_benchmark_content_hash == table_hash, "it is of another table")
    pack = {key: source.pack.get(key) for key in PackRecord.model_fields}
    require(manifest.source_oracle_pack.model_dump() == pack, "it is of another oracle pack")
    ids_hash, scope = json_hash([task.task_id for task in originals]), manifest.contamination
    require(manifest.task_ids_hash == ids_hash, "it is of other tasks")
    covered = (scope.task_ids_hash, scope.task_count, scope.model_canonical_id)
    everything = (ids_hash, len(originals), manifest.model.canonical_id)
    require(covered == everything, "contamination does not expose every row to its translator")
    _verify_languages(originals, manifest.source_language)


def _verify_languages(tasks: Sequence[Task], language: str) -> None:
    for tag in {task.metadata["language"] for task in tasks}:
        same = primary_language(tag) == primary_language(language)
        require(same, f"it declares {language} for rows in {tag!r}")


def _verify_rows(
    originals: Sequence[Task], tasks: Sequence[Task], translated: dict[str, str], descriptions: bool
) -> None:
    # Keyed by identity: the rows of one table share their equal tool lists.
    tool_texts: dict[int, str] = {}
    for original, task in zip(originals, tasks, strict=True):
        name = original.task_id
        for column, before, after in zip(_KEPT, _kept(original), _kept(task), strict=True):
            if before != after:
                require(False, f"it changes the {column} of {name}")
        for tools in (original.tools, task.tools):
            if id(tools) not in tool_texts:
                tool_texts[id(tools)] = _tool_structure(tools, descriptions)
        same_tools = tool_texts[id(original.tools)] == tool_texts[id(task.tools)]
        require(same_tools, f"it changes the tools of {name}")
        require(_structure(original) == _structure(task), f"it changes more than words in {name}")
        cells = wording(original, descriptions)
        expected = {path: translated.get(path, text) for path, text in cells.items()}
        same_words = wording(task, descriptions) == expected
        require(same_words, f"the words of {name} are not those in its evidence")


def _tool_structure(tools: list[Json], descriptions: bool) -> str:
    if descriptions:
        tools = [{**tool, "function": {**tool["function"], "description": None}} for tool in tools]
    return canonical_json(tools)


def _structure(task: Task) -> list[Any]:
    messages = (
        each if each["role"] == "tool" else {**each, "content": None} for each in task.messages
    )
    return [{**task.metadata, "language": None}, *messages]
