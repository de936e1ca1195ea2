"""The steps of verification, in order. The first failure ends it, and no endpoint is contacted."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.source import refusals
from pytest_paperlab.toolcalls.source.exposures import Exposure, generation_exposures
from pytest_paperlab.toolcalls.source.refusals import refusal

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.packs.pack import Pack
    from pytest_paperlab.toolcalls.translation.verification import Translation


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class VerifiedSource:
    manifest: Manifest
    manifest_hash: str
    #: The published rows, in order.
    original_tasks: list[Task]
    translation: "Translation | None"
    pack: "Pack | None"
    exposures: list[Exposure]
    #: Of every file that was relied on, outside the pack.
    hashes: dict[Path, str]

    @property
    def tasks(self) -> list[Task]:
        """The rows to score: the translated ones, if there is a translation."""
        return self.translation.tasks if self.translation else self.original_tasks

    @property
    def run_id(self) -> str:
        return self.manifest.run_id

    @property
    def benchmark_hash(self) -> str:
        return self.manifest.publication.published.content_hash

    @cached_property
    def identity(self) -> str:
        """The same wherever the files lie."""
        return json_hash(self._findings)

    @property
    def oracle_identity(self) -> str | None:
        return json_hash(self._findings["oracle"]) if self.pack else None

    def report(self) -> dict[str, Any]:
        return self._findings | {"source_verification_identity": self.identity}

    def check_unchanged(self) -> None:
        """Raise PaperlabError unless every file still has the bytes that were verified."""
        for path, content_hash in self.hashes.items():
            if current_hash(path) != content_hash:
                raise refusal(f"{path} changed after it was verified", refusals.CHANGED)
        try:
            if self.pack:
                self.pack.check_unchanged()
        except PaperlabError as error:
            raise PaperlabError(str(error), refusals.CHANGED) from None

    @cached_property
    def _findings(self) -> dict[str, Any]:
        manifest, pack, translation = self.manifest, self.pack, self.translation
        checks = {
            **dict.fromkeys(("commit_marker", "published_bytes", "publication_semantics"), True),
            "task_index": True,
            "oracle_pack": pack,
            "translation_lineage": translation,
            "model_exposure": True,
        }
        return {
            "schema_version": "1.0",
            "checks": [name for name, ran in checks.items() if ran],
            "source_run_id": self.run_id,
            "run_manifest_content_hash": self.manifest_hash,
            "benchmark_content_hash": self.benchmark_hash,
            "raw_content_hash": manifest.publication.raw.content_hash,
            "lineage_policy": manifest.lineage_policy,
            "tier": manifest.tier,
            "gold_eligible": manifest.gold_eligible,
            "task_count": len(self.tasks),
            "task_ids_hash": json_hash([task.task_id for task in self.tasks]),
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
            "exposures": [exposure.summary() for exposure in self.exposures],
        }


def verify_source(config: EvalConfig, *, probe_oracle: bool = True) -> VerifiedSource:
    """Raises PaperlabError with the code of the first step that fails."""
    from pytest_paperlab.toolcalls.source.tables import verify_bytes, verify_rows

    path = config.source_run_manifest
    manifest, manifest_hash = _commit_marker(config), config.pins.hashes[path]
    hashes = {path: manifest_hash} | verify_bytes(manifest, path.parent)
    tasks = verify_rows(manifest, path.parent)
    for task in tasks:
        if not is_task_id(task.task_id):
            problem = f"the task id {task.task_id[:200]!r} is not {ID_RULE}"
            raise refusal(problem, refusals.TASK_INDEX_INVALID)
    pack = translation = None
    if config.source_oracle:
        from pytest_paperlab.toolcalls.source.oracle import verify_pack

        pack = verify_pack(config, config.source_oracle, manifest, probe_oracle)
    if config.translation_manifest:
        translation = _translation(config, config.translation_manifest, manifest, tasks)
        hashes |= translation.hashes
    exposures = generation_exposures(manifest, tasks)
    if translation:
        claim, every_row = translation.manifest.model.claim, (task.task_id for task in tasks)
        exposures.append(Exposure("translator", "translated_rows", claim, frozenset(every_row)))
    return VerifiedSource(
        manifest=manifest,
        manifest_hash=manifest_hash,
        original_tasks=tasks,
        translation=translation,
        pack=pack,
        exposures=exposures,
        hashes=hashes,
    )


def _commit_marker(config: EvalConfig) -> Manifest:
    path = config.source_run_manifest
    if path.name != MANIFEST_NAME:
        remedy = f"name the publication's own {MANIFEST_NAME}"
        raise refusal(f"{path} has another name", refusals.MANIFEST_INVALID, remedy)
    if current_hash(path) != config.pins.hashes[path]:
        raise refusal(f"{path} changed after the config was loaded", refusals.MANIFEST_DRIFT)
    try:
        return parse(Manifest, read_json(path)[0], path)
    except PaperlabError as error:
        raise refusal(error, refusals.MANIFEST_INVALID) from None


def _translation(
    config: EvalConfig, path: Path, manifest: Manifest, tasks: list[Task]
) -> "Translation":
    from pytest_paperlab.toolcalls.translation.verification import verify_translation

    pinned, code = config.pins.hashes, refusals.TRANSLATION_INVALID
    if current_hash(path) != pinned[path]:
        raise refusal(f"{path} changed after the config was loaded", code)
    try:
        return verify_translation(path, manifest, pinned[config.source_run_manifest], tasks)
    except PaperlabError as error:
        problem = str(error).removeprefix(f"{path}: ")
        raise refusal(f"{path}: {problem}", code) from None
