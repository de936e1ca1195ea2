"""The sections of a scoring config, each with the rules that concern it alone."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.errors import suggest
from pytest_paperlab.toolcalls.benchmark.manifest import PUBLICATION_FILES
from pytest_paperlab.toolcalls.config import codes
from pytest_paperlab.toolcalls.config.fields import (
    AnyPath,
    DistinctTexts,
    File,
    Pattern,
    Strict,
    Text,
    refuse,
)

Mode = Literal["trace", "executable", "held_out_eval"]
MODES: tuple[Mode, ...] = get_args(Mode)

_RESOURCE_SUFFIXES = {"python": (".py",), "endpoint": (".yaml", ".yml", ".json")}


class SourceOracle(Strict):
    kind: Literal["python", "endpoint"]
    pack_manifest: File = Field(description="The manifest.yaml of the pack.")
    resource: File = Field(description="The pack's backend, or its endpoint config.")

    @field_validator("resource")
    @classmethod
    def _suits_the_kind(cls, resource: Path, info: ValidationInfo) -> Path:
        suffixes = _RESOURCE_SUFFIXES.get(info.data.get("kind", ""))
        if suffixes and resource.suffix.lower() not in suffixes:
            problem = f"does not suit kind: {info.data['kind']}"
            refuse(problem, f"name a {' or '.join(suffixes)} file", codes.PATH_INVALID)
        return resource


class Eval(Strict):
    mode: list[Mode] = Field(json_schema_extra={"minItems": 1, "uniqueItems": True})

    @field_validator("mode", mode="before")
    @classmethod
    def _in_canonical_order(cls, modes: object) -> list[Mode]:
        if not isinstance(modes, list):
            refuse("should be a list", "write it as in [trace]")
        for mode in modes:
            if mode not in MODES:
                refuse("names an unknown mode", suggest(str(mode), MODES), codes.UNSUPPORTED_MODE)
        if not modes or len(set(modes)) < len(modes):
            refuse("is empty or repeats a mode", "list each mode once", codes.UNSUPPORTED_MODE)
        return [mode for mode in MODES if mode in modes]

    @property
    def measurement(self) -> Mode:
        """One run is one measurement: that of the most demanding mode listed."""
        return self.mode[-1]


def _fixture_refs(refs: list[str]) -> list[str]:
    for ref in refs:
        try:
            collection, row_id = json.loads(ref)
            usable = canonical_json([str(collection), str(row_id)]) == ref
        except (ValueError, TypeError, RecursionError):
            usable = False
        if not usable:
            refuse("holds a malformed reference", """write each as '["collection","id"]'""")
    return refs


class HeldOutEval(Strict):
    contract_version: Literal["1.0"] = "1.0"
    policy_hash: Annotated[
        str, Pattern(r"sha256:[0-9a-f]{64}", "a hash", "copy it from the run manifest's held_out")
    ]
    fixture_refs: Annotated[DistinctTexts, AfterValidator(_fixture_refs)] = Field(repr=False)
    template_ids: DistinctTexts
    seed: int
    pack_version: Text
    max_tasks_per_template: int = Field(gt=0)

    @model_validator(mode="after")
    def _reserves_something(self) -> Self:
        if not self.fixture_refs and not self.template_ids:
            refuse("reserves nothing", "list the pack's reserved fixtures or templates")
        return self

    @property
    def selection_mode(self) -> str:
        if self.fixture_refs and self.template_ids:
            return "both"
        return "fixture_only" if self.fixture_refs else "template_only"


class Scoring(Strict):
    contract: File = Field(description="The document that defines scoring; it is hashed.")
    argument_matching: Literal["schema_then_canonical", "canonical_only"]
    insert_declared_defaults: bool
    respect_call_order: bool
    respect_call_group: bool
    allow_llm_repair: bool
    task_success: Literal["all_applicable_gates", "assertions_only"]
    intermediate_text_matching: Literal["structural", "verbatim"] = "structural"


class Limits(Strict):
    max_turns: int = Field(gt=0, description="Assistant turns in an episode.")
    tool_timeout_s: float = Field(gt=0)
    candidate_timeout_s: float = Field(gt=0, description="For a request with all its attempts.")
    episode_timeout_s: float = Field(gt=0)
    max_parallel_tasks: int = Field(gt=0, description="For each candidate.")
    max_retries: int = Field(ge=0)

    @field_validator("episode_timeout_s")
    @classmethod
    def _covers_one_call(cls, seconds: float, info: ValidationInfo) -> float:
        for name in ("candidate_timeout_s", "tool_timeout_s"):
            if seconds < info.data.get(name, 0):
                refuse(f"is below {name}", f"raise it to at least {info.data[name]:g}")
        return seconds


class Contamination(Strict):
    enforce: bool
    on_violation: Literal["fail_run", "exclude_row"]
    comparison_set: Literal["common_intersection", "per_candidate"]


class Publication(Strict):
    requested: bool
    require_same_task_ids: bool = Field(json_schema_extra={"const": True})

    @field_validator("require_same_task_ids")
    @classmethod
    def _always(cls, required: bool) -> bool:
        problem = "is false, but scores on different tasks cannot be compared"
        return required or refuse(problem, "set it to true", codes.PUBLICATION_POLICY)


class Outputs(Strict):
    output_dir: AnyPath
    write_task_results: bool
    write_eval_manifest: bool
    cache_candidate_responses: bool
    cache_tool_results: bool

    @field_validator("output_dir")
    @classmethod
    def _free_for_results(cls, folder: Path) -> Path:
        existing = next((each for each in (folder, *folder.parents) if each.exists()), None)
        if existing and not existing.is_dir():
            refuse(f"{existing} is not a folder", "choose another path", codes.PATH_INVALID)
        for name in PUBLICATION_FILES:
            if (folder / name).exists():
                refuse(f"already holds {name}", "choose another folder", codes.PATH_INVALID)
        return folder
