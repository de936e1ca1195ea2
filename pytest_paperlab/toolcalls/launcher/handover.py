"""Writes the Launcher's files, and submits them when asked."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from pytest_paperlab.config.secrets import redact, remember_secrets_in
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import make_output_folder, write_text, writing
from pytest_paperlab.text import one_line
from pytest_paperlab.toolcalls.config import Envelope, EvalConfig
from pytest_paperlab.toolcalls.config.codes import ENVELOPE_INVALID
from pytest_paperlab.toolcalls.config.envelope import Launcher
from pytest_paperlab.toolcalls.launcher import configs
from pytest_paperlab.toolcalls.launcher.framework import HEADER, framework_files

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.source import VerifiedSource

_DISTRIBUTION, _SERIES = "nemo-evaluator-launcher", "0.2."
_SUBMIT_TIMEOUT_S = 900
_GENERATED = (
    *("adapter_config_path", "task_config_path", "launcher_config_path"),
    *("framework_build_dir", "native_output_dir", "launcher_output_dir"),
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def hand_over(envelope: Envelope, config: EvalConfig, source: "VerifiedSource") -> str:
    """What was done, as the reason why nothing was measured here. Raises PaperlabError."""
    launcher = envelope.launcher
    assert launcher is not None
    publication = config.source_run_manifest.parent
    bundle = launcher.bundle_root or publication / "exports" / "nemo_evaluator_bundle"
    problems = [
        *_unsupported(envelope, launcher, config),
        *_misplaced(launcher, bundle, source),
        *_unmounted(envelope, launcher, config, source),
    ]
    if problems:
        raise PaperlabError("\n".join(problems), ENVELOPE_INVALID)
    if launcher.submit:
        _require_launcher()

    candidate = config.candidates[0]
    settled = {
        launcher.task_config_path: _yaml(configs.task_config(launcher, candidate)),
        launcher.launcher_config_path: _yaml(configs.launcher_config(launcher, candidate, bundle)),
    }
    renewed = {
        launcher.adapter_config_path: _yaml(configs.adapter_config(envelope, config)),
        **{launcher.framework_build_dir / name: text for name, text in framework_files().items()},
    }
    for path, text in (settled | renewed).items():
        with writing(path):
            found = path.read_bytes() if path.exists() else text.encode()
        # Of the renewed files, any that we generated may be replaced.
        if found != text.encode() and not (path in renewed and found.startswith(HEADER.encode())):
            message = f"{path} exists with other contents; remove it, or name another path"
            raise PaperlabError(message, "eval_cli_artifact_conflict")
    for path, text in (settled | renewed).items():
        write_text(path, text)
    # The Launcher keeps the API key in a file there, so the folder must ignore itself in git.
    make_output_folder(launcher.launcher_output_dir)
    for folder in (launcher.native_output_dir, config.outputs.output_dir):
        make_output_folder(folder)
    if not launcher.submit:
        return f"launcher_materialized: wrote {launcher.launcher_config_path}; nothing was run"
    source.check_unchanged()
    return _submit(launcher, envelope.dry_run)


def _unsupported(envelope: Envelope, launcher: Launcher, config: EvalConfig) -> Iterator[str]:
    if len(config.candidates) != 1:
        yield "the Launcher takes exactly one candidate; give each its own scoring config"
    if any(gate.needs_snapshot for gate in envelope.gates):
        yield "a Launcher job has no snapshot; move max_drop and no_regression to a direct envelope"
    if launcher.submit and not launcher.container:
        yield "launcher.container is needed to submit; name an image with the framework installed"
    if launcher.bundle_root and not launcher.bundle_root.is_dir():
        yield f"launcher.bundle_root is not a folder ({launcher.bundle_root}); correct or remove it"


def _misplaced(launcher: Launcher, bundle: Path, source: "VerifiedSource") -> Iterator[str]:
    taken = {launcher.launcher_base_config_path: "launcher_base_config_path"}
    for name in _GENERATED:
        path: Path = getattr(launcher, name)
        if path.is_relative_to(bundle) or bundle.is_relative_to(path):
            yield f"launcher.{name} overlaps the bundle {bundle}; move it beside the publication"
        elif source.pack and path.is_relative_to(source.pack.root):
            yield f"launcher.{name} lies in the oracle pack, which it would change; move it"
        elif taken.setdefault(path, name) != name:
            yield f"launcher.{name} is also launcher.{taken[path]}; give each its own path"


def _unmounted(
    envelope: Envelope, launcher: Launcher, config: EvalConfig, source: "VerifiedSource"
) -> Iterator[str]:
    if not launcher.container:
        return
    needed = [
        *(launcher.adapter_config_path, envelope.eval_config_path, *config.pins.hashes),
        *(*source.hashes, *([source.pack.root] if source.pack else [])),
        *(config.outputs.output_dir, launcher.native_output_dir, launcher.launcher_output_dir),
    ]
    for path in dict.fromkeys(needed):
        if not any(path.is_relative_to(mount) for mount in launcher.evaluation_mounts):
            yield f"the container would not see {path}; cover it in launcher.evaluation_mounts"


def _yaml(value: object) -> str:
    return HEADER + yaml.safe_dump(value, sort_keys=False, allow_unicode=True)


def _require_launcher() -> None:
    remedy = "install pytest-paperlab[launcher], or set launcher.submit to false"
    try:
        version = metadata.version(_DISTRIBUTION)
    except metadata.PackageNotFoundError:
        problem = f"{_DISTRIBUTION} is not installed; {remedy}"
        raise PaperlabError(problem, "eval_cli_framework_not_installed") from None
    if not version.startswith(_SERIES):
        problem = f"{_DISTRIBUTION} is {version}, and the files are for {_SERIES}x; {remedy}"
        raise PaperlabError(problem, "eval_cli_framework_version_mismatch")


def _submit(launcher: Launcher, dry_run: bool) -> str:
    path = launcher.launcher_config_path
    command = [sys.executable, "-m", "nemo_evaluator_launcher.cli.main", "run", f"--config={path}"]
    # A file, since the job outlives the command and would hold a pipe open.
    with tempfile.TemporaryFile() as log:
        try:
            status = subprocess.run(
                [*command, "--dry-run"] if dry_run else command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=_SUBMIT_TIMEOUT_S,
            ).returncode
        except subprocess.TimeoutExpired:
            problem = f"the Launcher did not return in {_SUBMIT_TIMEOUT_S} s; check its job list"
            raise PaperlabError(problem, "eval_cli_runtime_failed") from None
        log.seek(0)
        output = _COLOUR.sub("", log.read().decode(errors="replace"))
    if status != 0:
        remember_secrets_in(os.environ)
        # A traceback ends with the cause.
        cause = re.split(r"^\w*(?:Error|Exception): ", output, flags=re.MULTILINE)[-1]
        told = one_line(redact(cause).strip()[-1000:], 1000)
        raise PaperlabError(f"the Launcher refused {path}: {told}", "eval_cli_runtime_failed")
    if dry_run:
        return f"launcher_dry_run: the Launcher accepted {path}; nothing was run"
    job = re.search(r"nemo-evaluator-launcher status \w+", output)
    follow = f"`{job[0]}`" if job else str(launcher.launcher_output_dir)
    return f"launcher_submitted: the job runs outside this test; follow it with {follow}"
