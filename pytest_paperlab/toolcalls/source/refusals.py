"""The codes of source verification, and what to do about each."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.manifest import current_hash
from pytest_paperlab.toolcalls.config import EvalConfig

MANIFEST_INVALID = "eval_source_manifest_invalid"
MANIFEST_DRIFT = "eval_source_manifest_drift"
HASH_MISMATCH = "eval_source_benchmark_hash_mismatch"
SCHEMA_MISMATCH = "eval_source_benchmark_schema_mismatch"
PUBLICATION_INVALID = "eval_source_publication_invalid"
TASK_INDEX_INVALID = "eval_source_task_index_invalid"
PACK_DRIFT = "eval_source_oracle_pack_drift"
RESOURCE_MISMATCH = "eval_source_oracle_resource_mismatch"
TRANSLATION_INVALID = "eval_source_translation_lineage_invalid"
EXPOSURE_INVALID = "eval_source_model_exposure_invalid"
CHANGED = "eval_source_changed_during_eval"

_RUN_AGAIN = "run again once nothing is writing to it"
_REMEDIES = {
    MANIFEST_DRIFT: _RUN_AGAIN,
    CHANGED: _RUN_AGAIN,
    PACK_DRIFT: "restore the pack that the benchmark was built from, or build the benchmark again",
    RESOURCE_MISMATCH: "point source_oracle at the working pack that the benchmark was built from",
    TRANSLATION_INVALID: "restore the translation's files, or translate this source again",
}


def refusal(problem: object, code: str, remedy: str | None = None) -> PaperlabError:
    usual = _REMEDIES.get(code, "restore the published files, or build the benchmark again")
    return PaperlabError(f"{problem}; {remedy or usual}", code)


@contextmanager
def refusing(code: str) -> Iterator[None]:
    """Give a reader's error this code, and its remedy."""
    try:
        yield
    except PaperlabError as error:
        raise refusal(error, code) from None


def require_as_loaded(config: EvalConfig, path: Path, code: str) -> None:
    if current_hash(path) != config.pins.hashes[path]:
        raise refusal(f"{path} changed after the config was loaded", code)
