"""What ``translation_manifest.json`` must hold."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from pytest_paperlab.toolcalls.benchmark.manifest import (
    Hash,
    PackRecord,
    Record,
    TableFile,
    Text,
)
from pytest_paperlab.toolcalls.benchmark.task import COLUMNS
from pytest_paperlab.toolcalls.identity import Claim

FLATTENING_CONTRACT = "bfcl-translation-fields/1.0"
LOCALIZED_FIELDS = [
    "messages.system.content",
    "messages.user.content",
    "messages.assistant_without_tool_calls.content",
    "intent",
    "metadata.language",
]
DESCRIPTIONS = "tools.function.description"
#: The columns that a translation may change, wholly or in part, other than ``tools``.
CHANGING = {"messages", "intent", "paraphrase_model", "paraphrase_model_canonical", "metadata"}
PRESERVED_FIELDS = [*sorted(set(COLUMNS) - CHANGING), "messages", "metadata"]

#: How the Unicode names of each script's letters begin.
SCRIPTS = {
    **{name: (name.upper(),) for name in ("arabic", "cyrillic", "devanagari", "greek")},
    **{name: (name.upper(),) for name in ("hangul", "hebrew", "thai")},
    "han": ("CJK",),
    "japanese": ("HIRAGANA", "KATAKANA", "CJK"),
}

Language = Annotated[str, Field(pattern=r"^(?i:hinglish|[a-z]{2,3}([-_][a-z0-9]{2,8})*)$")]


def primary_language(tag: str) -> str:
    primary = re.split("[-_]", tag.strip().lower())[0]
    return "hi" if primary == "hinglish" else primary


class Translator(Record):
    provider: Text
    model: Text
    canonical_id: Text
    source: Text
    config_hash: Hash
    revision: str | None = None
    weights_digest: Hash | None = None

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if not self.weights_digest and not re.fullmatch("[0-9a-fA-F]{40,64}", self.revision or ""):
            raise ValueError("should have a weights_digest or an immutable revision")
        return self

    @property
    def claim(self) -> Claim:
        stated = self.model_dump(exclude={"canonical_id", "config_hash"})
        return Claim.of(served_model=self.model, label=self.canonical_id, **stated)


class TranslatorScope(Record):
    role: Literal["translator"]
    scope: Literal["all_translated_rows"]
    task_ids_hash: Hash
    task_count: int
    model_canonical_id: str


class FieldPolicy(Record):
    flattening_contract: Literal["bfcl-translation-fields/1.0"]
    unit_count: int = Field(gt=0)
    field_paths_hash: Hash
    localized_fields: list[str]
    preserved_fields: list[str]

    @model_validator(mode="after")
    def _as_the_contract_lists(self) -> Self:
        allowed = self.localized_fields in (LOCALIZED_FIELDS, [*LOCALIZED_FIELDS, DESCRIPTIONS])
        if not allowed or self.preserved_fields != PRESERVED_FIELDS:
            raise ValueError("should list the localized and preserved fields of its contract")
        return self


class ProtectedTokens(Record):
    contract: Literal["bfcl-protected-tokens/1.0"]
    occurrences: int
    fields_with_tokens: int


class QualityMetric(Record):
    type: Literal["sacrebleu", "chrf", "ter"]
    threshold: float = Field(ge=0)

    def passes(self, score: float) -> bool:
        return score <= self.threshold if self.type == "ter" else score >= self.threshold


class Quality(Record):
    backtranslation: Literal[True]
    row_filtering: Literal[False]
    metrics: list[QualityMetric] = Field(min_length=1)

    @field_validator("metrics")
    @classmethod
    def _distinct(cls, metrics: list[QualityMetric]) -> list[QualityMetric]:
        if len({metric.type for metric in metrics}) < len(metrics):
            raise ValueError("should name each type once")
        return metrics


class Fixes(Record, extra="forbid"):
    line_endings: Literal["lf"]
    trailing_whitespace: Literal["removed"]
    unicode: Literal["NFC", "unchanged"]


class Localization(Record):
    contract: Literal["bfcl-localization-validation/1.0"]
    model_role: Literal["translator"]
    executable_replay: Literal["truth_projection_and_parquet_readback"]
    deterministic_fixes: Fixes
    minimum_changed_fraction: float = Field(gt=0, le=1)
    changed_fraction: float
    forbidden_patterns: list[re.Pattern[str]]
    required_script: str | None

    @field_validator("required_script")
    @classmethod
    def _known(cls, script: str | None) -> str | None:
        if script is not None and script not in SCRIPTS:
            raise ValueError(f"should be null or one of {', '.join(sorted(SCRIPTS))}")
        return script


class Evidence(Record, extra="forbid"):
    file: str
    rows: int
    content_hash: Hash


class EvidenceTables(Record, extra="forbid"):
    translation_units: Evidence
    backtranslation_units: Evidence
    quality_metrics: Evidence


class SourcePack(PackRecord, extra="forbid"):
    pass


class TranslationManifest(Record):
    schema_version: Literal["1.0"]
    translation_contract: Literal["bfcl-translation/1.0"]
    translation_id: Hash
    source_benchmark_content_hash: Hash
    source_oracle_pack: SourcePack
    source_language: Language
    language: Language
    benchmark: TableFile
    task_ids_hash: Hash
    model: Translator
    contamination: TranslatorScope
    field_policy: FieldPolicy
    protected_tokens: ProtectedTokens
    quality: Quality
    localization_validation: Localization
    artifacts: EvidenceTables
