"""What is read of ``run_manifest.json``. Unknown keys are ignored."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from pytest_paperlab.canonical import bytes_hash, file_hash
from pytest_paperlab.config.validation import violations_of
from pytest_paperlab.errors import PaperlabError

MANIFEST_NAME = "run_manifest.json"
PUBLISHED_NAME = "benchmark.parquet"
RAW_NAME = "benchmark_raw.parquet"
PUBLICATION_FILES = (MANIFEST_NAME, PUBLISHED_NAME, RAW_NAME)
ROLES = ("profile", "paraphrase", "surface_judge")

_MAX_BYTES = 64 << 20

M = TypeVar("M", bound=BaseModel)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("should not be blank")
    return text


def _bare_name(name: str) -> str:
    if name in ("", ".", "..") or any(char in name for char in "/\\:\0"):
        raise ValueError("should be a file name with no folder")
    return name


Text = Annotated[str, AfterValidator(_not_blank)]
FileName = Annotated[str, AfterValidator(_bare_name)]
Hash = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]


class Record(BaseModel):
    """Base of the parts of a manifest."""

    model_config = ConfigDict(
        strict=True, frozen=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )


class Artifact(Record):
    content_hash: Hash


class Artifacts(Record):
    benchmark_parquet: Artifact
    benchmark_raw_parquet: Artifact


class TableFile(Artifact):
    file: FileName
    rows: int


class PublishedTable(TableFile):
    surface_gate: str
    ordering: str
    dedup_balancing_applied: bool
    held_out_evaluated: bool


class Publication(Record):
    schema_version: str
    verified: bool
    restated_fields: list[Any] | None = None
    raw: TableFile
    published: PublishedTable


class Oracle(Record):
    kind: Literal["python", "endpoint"]
    endpoint_metadata: dict[str, Any] | None = None


class PackRecord(Record):
    pack_id: Text
    version: Text
    content_hash: Hash


class HeldOut(Record):
    evaluated: bool
    policy: dict[str, Any] | None = None


class RoleIdentity(Record):
    source: str | None = None
    model: str | None = None
    revision: str | None = None
    weights_digest: str | None = None


class Role(Record):
    enabled: bool
    provider: str | None = None
    model_identity: RoleIdentity | None = None
    canonical_id: str | None = None


class Manifest(Record):
    schema_version: Literal["1.1"]
    run_id: Text
    created_at: Text
    generation_config_hash: Text
    resolved_config_hash: Text
    lineage_policy: Text
    tier: Text
    gold_eligible: bool
    oracle_clock: str
    oracle: Oracle
    #: Held to ``PackRecord`` only when an oracle or a translation is used.
    pack: dict[str, Any]
    artifacts: Artifacts
    publication: Publication
    held_out: HeldOut
    models: dict[str, Role]
    profile_influenced_surface: Any = None
    surface_quality_validation: Any = None


def read_json(path: Path) -> tuple[dict[str, Any], str]:
    """The object in a JSON file, and the hash of the bytes that it was read from."""
    try:
        if not path.is_file():
            raise PaperlabError(f"{path} is not a file")
        if path.stat().st_size > _MAX_BYTES:
            raise PaperlabError(f"{path} is too large to be a manifest")
        source = path.read_bytes()
        value = json.loads(source)
    except OSError as error:
        raise PaperlabError(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise PaperlabError(f"{path} does not hold a JSON object")
    return value, bytes_hash(source)


def current_hash(path: Path) -> str:
    """Empty if there is no such file to read."""
    try:
        return file_hash(path) if path.is_file() else ""
    except OSError:
        return ""


def parse(model: type[M], value: object, path: Path, *under: str) -> M:
    """Hold a value from the file ``path`` to a model."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = (f"{each.field}: {each.problem}" for each in violations_of(error, model, under))
        raise PaperlabError(f"{path}: {'; '.join(problems)}") from None
