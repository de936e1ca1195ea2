"""The scoring config, and the hash that identifies its measurement."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from pytest_paperlab.canonical import file_hash, json_hash
from pytest_paperlab.config.validation import violations_of
from pytest_paperlab.config.violations import Invalid, refuse_any
from pytest_paperlab.toolcalls.config import codes
from pytest_paperlab.toolcalls.config.candidates import Candidate
from pytest_paperlab.toolcalls.config.claims import Pins, read_claims
from pytest_paperlab.toolcalls.config.fields import AnyPath, File, Strict, refuse
from pytest_paperlab.toolcalls.config.publication import weakened_settings
from pytest_paperlab.toolcalls.config.rules import cross_violations, valid_part
from pytest_paperlab.toolcalls.config.sections import (
    Contamination,
    Eval,
    HeldOutEval,
    Limits,
    Outputs,
    Publication,
    Scoring,
    SourceOracle,
)


def _usable_manifest(path: Path) -> Path:
    read_claims(path)
    return path


class EvalConfig(Strict):
    """A function-calling evaluation of a published benchmark."""

    schema_version: Literal["1.1", "1.2"]
    config_status: Literal["resolved"]
    source_run_manifest: Annotated[AnyPath, AfterValidator(_usable_manifest)] = Field(
        description="The run_manifest.json of the benchmark."
    )
    source_oracle: SourceOracle | None = Field(description="Null in trace mode.")
    translation_manifest: File | None = Field(description="Null unless a translation is scored.")
    eval: Eval
    held_out_eval: HeldOutEval | None = None
    scoring: Scoring
    limits: Limits
    candidates: list[Candidate] = Field(json_schema_extra={"minItems": 1})
    contamination: Contamination
    publication: Publication
    outputs: Outputs

    _pins: Pins = PrivateAttr()

    @field_validator("candidates")
    @classmethod
    def _at_least_one(cls, candidates: list[Candidate]) -> list[Candidate]:
        return candidates or refuse("is empty", "add a candidate", codes.IDENTITY_INVALID)

    @field_validator("held_out_eval")
    @classmethod
    def _not_null(cls, section: HeldOutEval | None) -> HeldOutEval:
        return section or refuse("is null", "fill it in, or remove the key")

    @model_validator(mode="wrap")
    @classmethod
    def _across_sections(
        cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        try:
            config = handler(data)
        except ValidationError as error:
            valid = valid_part(cls, data, info.context)
            raise Invalid(*violations_of(error, cls), *cross_violations(valid)) from None
        refuse_any(cross_violations(config))
        config._pins = config._pin_files()
        return config

    def _pin_files(self) -> Pins:
        claims, manifest_hash = read_claims(self.source_run_manifest)
        hashes = {self.source_run_manifest: manifest_hash}
        oracle = self.source_oracle
        oracle_files = (oracle.pack_manifest, oracle.resource) if oracle else ()
        for path in filter(None, (self.scoring.contract, self.translation_manifest, *oracle_files)):
            try:
                hashes[path] = file_hash(path)
            except OSError as error:
                refuse(f"{path} cannot be read", error.strerror or "", codes.PATH_INVALID)
        return Pins(claims, hashes)

    @property
    def pins(self) -> Pins:
        return self._pins

    @property
    def scope(self) -> str:
        return "trace_only" if self.eval.measurement == "trace" else "trace_and_executable"

    @property
    def non_publication_reasons(self) -> list[str]:
        """What the config alone shows; the contamination gate may add more."""
        reasons = [setting.name for setting in weakened_settings(self)]
        if self.eval.measurement != "trace" and not self._pins.claims.gold_eligible:
            reasons.append("source.gold_eligible")
        return reasons if self.publication.requested else [*reasons, "publication.requested"]

    @property
    def eval_config_hash(self) -> str:
        return json_hash(self._measurement())

    @property
    def scoring_policy_hash(self) -> str:
        return json_hash(self._scoring_policy())

    def resolved(self) -> dict[str, Any]:
        """For people and audits: all that is hashed, the hashes, and the paths that are not."""
        oracle = self.source_oracle
        paths = {
            "source_run_manifest": self.source_run_manifest,
            "pack_manifest": oracle.pack_manifest if oracle else None,
            "execution_resource": oracle.resource if oracle else None,
            "translation_manifest": self.translation_manifest,
            "scoring_contract": self.scoring.contract,
            "output_dir": self.outputs.output_dir,
        }
        return self._measurement() | {
            "eval_config_hash": self.eval_config_hash,
            "scoring_policy_hash": self.scoring_policy_hash,
            "non_publication_reasons": self.non_publication_reasons,
            "identity_assurance": {
                each.alias: each.model_identity.assurance for each in self.candidates
            },
            "paths": {name: path and str(path) for name, path in paths.items()},
        }

    def _measurement(self) -> dict[str, Any]:
        section, claims, oracle = self.held_out_eval, self._pins.claims, self.source_oracle
        publication = {"allowed": not self.non_publication_reasons, "scope": self.scope}
        by_alias = sorted(self.candidates, key=lambda candidate: candidate.alias)
        return {
            "schema_version": self.schema_version,
            "source": {
                "run_id": claims.run_id,
                "run_manifest": self._file(self.source_run_manifest),
                "benchmark": {"content_hash": claims.table_hash},
                "benchmark_schema_version": claims.schema_version,
                "translation_manifest": self._file(self.translation_manifest),
                "oracle": oracle
                and {
                    "kind": oracle.kind,
                    "pack_manifest": self._file(oracle.pack_manifest),
                    "execution_resource": self._file(oracle.resource),
                    "pack_id": claims.pack_id,
                    "pack_version": claims.pack_version,
                    "expected_pack_content_hash": claims.pack_hash,
                },
            },
            "eval": {"modes": self.eval.mode},
            "held_out_eval": section
            and {**section.model_dump(), "selection_mode": section.selection_mode},
            "scoring": self._scoring_policy(),
            "limits": self.limits.model_dump(),
            "candidates": [candidate.resolved() for candidate in by_alias],
            "contamination": self.contamination.model_dump(),
            "publication": self.publication.model_dump() | publication,
            "outputs": self.outputs.model_dump(exclude={"output_dir"}),
        }

    def _scoring_policy(self) -> dict[str, Any]:
        return self.scoring.model_dump() | {"contract": self._file(self.scoring.contract)}

    def _file(self, path: Path | None) -> dict[str, str] | None:
        return {"content_hash": self._pins.hashes[path]} if path else None
