"""An envelope: how a scoring config is run and what it must reach. None of it is hashed."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from pytest_paperlab.config.document import Document
from pytest_paperlab.config.price import PriceConfig
from pytest_paperlab.config.validation import validate
from pytest_paperlab.config.violations import Violation, refuse_any
from pytest_paperlab.results.gate_config import GATE_TEXT, Gate
from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.toolcalls.config.codes import ENVELOPE_INVALID
from pytest_paperlab.toolcalls.config.fields import AnyPath, File, Strict, Text, refuse


class Launcher(Strict):
    bundle_root: AnyPath | None = Field(
        None, description="By default exports/nemo_evaluator_bundle in the publication."
    )
    launcher_base_config_path: File = Field(description="The Launcher config to start from.")
    adapter_config_path: AnyPath
    task_config_path: AnyPath
    launcher_config_path: AnyPath
    framework_build_dir: AnyPath
    native_output_dir: AnyPath
    launcher_output_dir: AnyPath
    dataset_mount_path: Text = Field("/datasets/bfcl", description="The bundle, in the container.")
    container: Text | None = None
    evaluation_mounts: dict[str, str] = Field({}, description="Host paths, each mapped to itself.")
    submit: bool = Field(False, description="False only writes the files.")

    @field_validator("dataset_mount_path")
    @classmethod
    def _absolute(cls, path: str) -> str:
        if not PurePosixPath(path).is_absolute():
            refuse("is relative", "write the full path inside the container")
        return path

    @field_validator("evaluation_mounts")
    @classmethod
    def _same_on_both_sides(cls, mounts: dict[str, str]) -> dict[str, str]:
        refuse_any(
            Violation("should map an absolute path to itself", "configs name host paths", (host,))
            for host, inside in mounts.items()
            if host != inside or not PurePosixPath(host).is_absolute()
        )
        return mounts


class Envelope(Strict):
    """How to run a scoring config, and what it takes to pass."""

    schema_version: Literal["1.0"] = "1.0"
    family: Literal["bfcl"] = "bfcl"
    stage: Literal["eval"] = "eval"
    eval_config_path: File = Field(description="The scoring config.")
    execution_backend: Literal["direct", "nemo_launcher"] = "direct"
    output_format: Literal["human", "json"] = "human"
    probe_oracle: bool = Field(True, description="Check a Python backend's interface first.")
    dry_run: bool = Field(False, description="Run the checks and ask no candidate.")
    launcher: Launcher | None = Field(None, validate_default=True)
    gates: list[Gate] = Field([], description="What every candidate must reach.")
    statistics: StatisticsConfig | None = None
    prices: dict[str, PriceConfig] = Field({}, description="By candidate alias.")

    @field_validator("launcher")
    @classmethod
    def _suits_the_backend(cls, launcher: Launcher | None, info: ValidationInfo) -> Launcher | None:
        backend = info.data.get("execution_backend")
        if backend == "nemo_launcher" and launcher is None:
            refuse("is required with execution_backend: nemo_launcher", "add it")
        if backend == "direct" and launcher is not None:
            refuse("is unused", "set execution_backend: nemo_launcher, or remove it")
        return launcher


def is_envelope(document: Document) -> bool:
    """Whether an eval document is meant as an envelope, even one with a misspelt key."""
    keys = document.top_level_keys
    telling = {"eval_config_path", "execution_backend", "family", "stage", "launcher"}
    return bool(keys & telling) and not keys & {"source_run_manifest", "candidates"}


def envelope_from(document: Document) -> Envelope:
    """Raises ConfigError."""
    document = replace(document, code=ENVELOPE_INVALID)
    as_text = [("statistics", "baseline"), *(("gates", "*", *at) for at in GATE_TEXT)]
    return validate(Envelope, document, as_text=as_text, context=document.path.parent)
