"""The steps of verification, in order. The first failure ends it, and no endpoint is contacted."""

from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_paperlab.canonical import json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.manifest import (
    MANIFEST_NAME,
    Manifest,
    current_hash,
    parse,
    read_json,
)
from pytest_paperlab.toolcalls.benchmark.rows import ID_RULE, is_task_id
from pytest_paperlab.toolcalls.benchmark.task import Json, Task
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.source import refusals
from pytest_paperlab.toolcalls.source.exposures import Exposure, generation_exposures
from pytest_paperlab.toolcalls.source.refusals import refusal, refusing, require_as_loaded

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.packs.pack import Pack
    from pytest_paperlab.toolcalls.translation.verification import Translation


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class VerifiedSource:
    """Only its fields are pickled, so no row and nothing in the pack is left in a shared folder.

    A process that unpickles it reads those when it needs them, from the bytes that were verified.
    """

    manifest: Manifest
    task_ids: list[str]
    exposures: list[Exposure]
    #: Of every file that was relied on, outside the pack.
    hashes: dict[Path, str]
    table: Path
    translated_table: Path | None
    pack_manifest: Path | None
    #: What was checked and found; the same wherever the files lie.
    findings: Json

    def __getstate__(self) -> Json:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def original_tasks(self) -> list[Task]:
        """The published rows, in order."""
        return self._read(self.table)

    @cached_property
    def tasks(self) -> list[Task]:
        """The rows to score: the translated ones, if there is a translation."""
        return self._read(self.translated_table) if self.translated_table else self.original_tasks

    @cached_property
    def pack(self) -> "Pack | None":
        if self.pack_manifest is None:
            return None
        from pytest_paperlab.toolcalls.packs.pack import load_pack

        with suppress(PaperlabError):
            pack = load_pack(self.pack_manifest)
            if pack.content_hash == self.findings["oracle"]["pack_content_hash"]:
                return pack
        raise _changed(self.pack_manifest.parent)

    @property
    def run_id(self) -> str:
        return self.manifest.run_id

    @property
    def benchmark_hash(self) -> str:
        return self.manifest.publication.published.content_hash

    @cached_property
    def identity(self) -> str:
        return json_hash(self.findings)

    @property
    def oracle_identity(self) -> str | None:
        return json_hash(self.findings["oracle"]) if self.pack_manifest else None

    def report(self) -> Json:
        return self.findings | {"source_verification_identity": self.identity}

    def check_unchanged(self) -> None:
        """Raise PaperlabError unless every file still has the bytes that were verified."""
        for path, content_hash in self.hashes.items():
            if current_hash(path) != content_hash:
                raise _changed(path)
        try:
            if self.pack:
                self.pack.check_unchanged()
        except PaperlabError as error:
            raise PaperlabError(str(error), refusals.CHANGED) from None

    def _read(self, table: Path) -> list[Task]:
        from pytest_paperlab.toolcalls.benchmark.table import read_tasks

        with suppress(PaperlabError):
            tasks = read_tasks(table)
            if current_hash(table) == self.hashes[table]:
                return tasks
        raise _changed(table)


def verify_source(config: EvalConfig, *, probe_oracle: bool = True) -> VerifiedSource:
    """Raises PaperlabError with the code of the first step that fails."""
    from pytest_paperlab.toolcalls.source.tables import verify_bytes, verify_rows

    path, oracle = config.source_run_manifest, config.source_oracle
    manifest, manifest_hash = _commit_marker(config), config.pins.hashes[path]
    hashes = {path: manifest_hash} | verify_bytes(manifest, path.parent)
    tasks = verify_rows(manifest, path.parent)
    task_ids = [task.task_id for task in tasks]
    for task_id in task_ids:
        if not is_task_id(task_id):
            problem = f"the task id {task_id[:200]!r} is not {ID_RULE}"
            raise refusal(problem, refusals.TASK_INDEX_INVALID)
    pack = translation = translated_table = None
    if oracle:
        from pytest_paperlab.toolcalls.source.oracle import verify_pack

        pack = verify_pack(config, oracle, manifest, probe_oracle)
    if config.translation_manifest:
        translation = _translation(config, config.translation_manifest, manifest, tasks)
        hashes |= translation.hashes
        translated_table = config.translation_manifest.with_name(
            translation.manifest.benchmark.file
        )
    exposures = generation_exposures(manifest, tasks)
    if translation:
        claim = translation.manifest.model.claim
        exposures.append(Exposure("translator", "translated_rows", claim, frozenset(task_ids)))
    source = VerifiedSource(
        manifest=manifest,
        task_ids=task_ids,
        exposures=exposures,
        hashes=hashes,
        table=path.with_name(manifest.publication.published.file),
        translated_table=translated_table,
        pack_manifest=oracle.pack_manifest if oracle else None,
        findings=_findings(manifest, manifest_hash, task_ids, pack, translation, exposures),
    )
    # This process has read them already.
    scored = translation.tasks if translation else tasks
    vars(source).update(original_tasks=tasks, tasks=scored, pack=pack)
    return source


def _findings(
    manifest: Manifest,
    manifest_hash: str,
    task_ids: list[str],
    pack: "Pack | None",
    translation: "Translation | None",
    exposures: list[Exposure],
) -> Json:
    return {
        "schema_version": "1.0",
        "checks": [
            *("commit_marker", "published_bytes", "publication_semantics", "task_index"),
            *(["oracle_pack"] if pack else []),
            *(["translation_lineage"] if translation else []),
            "model_exposure",
        ],
        "source_run_id": manifest.run_id,
        "run_manifest_content_hash": manifest_hash,
        "benchmark_content_hash": manifest.publication.published.content_hash,
        "raw_content_hash": manifest.publication.raw.content_hash,
        "lineage_policy": manifest.lineage_policy,
        "tier": manifest.tier,
        "gold_eligible": manifest.gold_eligible,
        "task_count": len(task_ids),
        "task_ids_hash": json_hash(task_ids),
        "oracle": pack
        and {
            "kind": manifest.oracle.kind,
            "pack_id": pack.pack_id,
            "pack_version": pack.version,
            "pack_content_hash": pack.content_hash,
            "endpoint_metadata": pack.endpoint and pack.endpoint.identity,
        },
        "translation": translation
        and {
            "translation_id": translation.manifest.translation_id,
            "language": translation.manifest.language,
            "benchmark_content_hash": translation.manifest.benchmark.content_hash,
        },
        "exposures": [exposure.summary() for exposure in exposures],
    }


def _changed(path: Path) -> PaperlabError:
    return refusal(f"{path} changed after it was verified", refusals.CHANGED)


def _commit_marker(config: EvalConfig) -> Manifest:
    path = config.source_run_manifest
    if path.name != MANIFEST_NAME:
        remedy = f"name the publication's own {MANIFEST_NAME}"
        raise refusal(f"{path} has another name", refusals.MANIFEST_INVALID, remedy)
    require_as_loaded(config, path, refusals.MANIFEST_DRIFT)
    with refusing(refusals.MANIFEST_INVALID):
        return parse(Manifest, read_json(path)[0], path)


def _translation(
    config: EvalConfig, path: Path, manifest: Manifest, tasks: list[Task]
) -> "Translation":
    from pytest_paperlab.toolcalls.translation.verification import verify_translation

    pinned, code = config.pins.hashes, refusals.TRANSLATION_INVALID
    require_as_loaded(config, path, code)
    try:
        return verify_translation(path, manifest, pinned[config.source_run_manifest], tasks)
    except PaperlabError as error:
        problem = str(error).removeprefix(f"{path}: ")
        raise refusal(f"{path}: {problem}", code) from None
