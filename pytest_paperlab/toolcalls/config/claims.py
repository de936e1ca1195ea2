"""What a run manifest claims. Loading pins the claims; verification later proves them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasPath, Field

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.manifest import (
    MANIFEST_NAME,
    PUBLISHED_NAME,
    FileName,
    Hash,
    Record,
    Text,
    parse,
    read_json,
)
from pytest_paperlab.toolcalls.config.codes import PATH_INVALID
from pytest_paperlab.toolcalls.config.fields import refuse


class Claims(Record):
    schema_version: Literal["1.1"]
    run_id: Text
    lineage_policy: Text
    gold_eligible: bool
    table_hash: Hash = Field(
        validation_alias=AliasPath("artifacts", "benchmark_parquet", "content_hash")
    )
    table_name: FileName = Field(
        PUBLISHED_NAME, validation_alias=AliasPath("publication", "published", "file")
    )
    oracle_kind: Any = Field(None, validation_alias=AliasPath("oracle", "kind"))
    pack_id: Any = Field(None, validation_alias=AliasPath("pack", "pack_id"))
    pack_version: Any = Field(None, validation_alias=AliasPath("pack", "version"))
    pack_hash: Any = Field(None, validation_alias=AliasPath("pack", "content_hash"))


@dataclass(frozen=True)
class Pins:
    claims: Claims
    #: The hash of each file that the config names, as it was when the config was loaded.
    hashes: dict[Path, str]


def read_claims(manifest: Path) -> tuple[Claims, str]:
    """The claims and the manifest's hash. Raises Invalid."""
    remedy = f"name the {MANIFEST_NAME} of a finished build"
    if manifest.suffix.lower() == ".parquet":
        refuse("names a table", f"name the {MANIFEST_NAME} beside it", PATH_INVALID)
    try:
        value, content_hash = read_json(manifest)
        claims = parse(Claims, value, manifest)
    except PaperlabError as error:
        refuse(str(error), remedy, PATH_INVALID)
    if not manifest.with_name(claims.table_name).is_file():
        refuse(f"its table {claims.table_name} is not beside it", remedy, PATH_INVALID)
    return claims, content_hash
