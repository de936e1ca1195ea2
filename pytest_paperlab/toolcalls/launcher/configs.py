"""The configs that NeMo Evaluator and its Launcher are given."""

import shlex
from pathlib import Path
from typing import Any

from pytest_paperlab.config.document import read_yaml
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.config import Candidate, Envelope, EvalConfig
from pytest_paperlab.toolcalls.config.codes import ENVELOPE_INVALID
from pytest_paperlab.toolcalls.config.envelope import Launcher
from pytest_paperlab.toolcalls.launcher.adapter import AdapterConfig
from pytest_paperlab.toolcalls.launcher.framework import HARNESS, TASK

_TASK_NAME = f"{HARNESS}.{TASK}"


def adapter_config(envelope: Envelope, config: EvalConfig) -> Json:
    kept = {"eval_config_path", "probe_oracle", "gates", "statistics", "prices"}
    direct = envelope.model_dump(mode="json", include=kept, exclude_unset=True)
    return AdapterConfig(expected_hash=config.eval_config_hash, envelope=direct).model_dump()


def task_config(launcher: Launcher, candidate: Candidate) -> Json:
    """For ``nemo-evaluator run_eval --run_config``, which needs no container."""
    output = {"type": _TASK_NAME, "output_dir": str(launcher.native_output_dir)}
    return {
        "config": output | _parameters(launcher),
        "target": {"api_endpoint": _endpoint(candidate) | {"type": "chat"}},
    }


def launcher_config(launcher: Launcher, candidate: Candidate, bundle: Path) -> Json:
    """The base config, with our task as its only one."""
    path = launcher.launcher_base_config_path
    config = read_yaml(path, ENVELOPE_INVALID)

    def section(*keys: str) -> Json:
        node = config
        if keys:
            parent = section(*keys[:-1])
            node = parent[keys[-1]] = parent.get(keys[-1]) or {}
        if not isinstance(node, dict):
            name = ".".join(keys) or "the whole file"
            raise PaperlabError(f"{path}: {name} should be a mapping", ENVELOPE_INVALID)
        return node

    task: Json = {
        "name": _TASK_NAME,
        "endpoint_type": "chat",
        "nemo_evaluator_config": {"config": _parameters(launcher)},
    }
    if launcher.container:
        task["container"] = launcher.container
    if bundle.is_dir():
        task |= {"dataset_dir": str(bundle), "dataset_mount_path": launcher.dataset_mount_path}
    section("evaluation")["tasks"] = [task]

    endpoint = _endpoint(candidate)
    if _choice(config, "deployment") not in (None, "none"):
        # The Launcher refuses a target that names a model which it is also told to serve.
        del endpoint["url"], endpoint["model_id"]
    section("target", "api_endpoint").update(endpoint)

    execution = section("execution")
    execution["output_dir"] = str(launcher.launcher_output_dir)
    if mounts := launcher.evaluation_mounts:
        section("execution", "mounts", "evaluation").update(mounts)
        if _choice(config, "execution") == "local":
            # The local executor does not read `mounts.evaluation`.
            volumes = (f"--volume {shlex.quote(f'{host}:{host}')}" for host in mounts)
            given = str(execution.get("extra_docker_args") or "")
            execution["extra_docker_args"] = " ".join([given, *volumes]).strip()
    return section()


def _parameters(launcher: Launcher) -> Json:
    return {"params": {"extra": {"adapter_config": str(launcher.adapter_config_path)}}}


def _endpoint(candidate: Candidate) -> Json:
    return {
        "url": f"{candidate.api.base_url}/chat/completions",
        "model_id": candidate.model,
        "api_key_name": candidate.api.api_key_env,
    }


def _choice(config: Json, group: str) -> Any:
    """The type of a Hydra config group: as stated, else as chosen under ``defaults``."""
    stated, defaults = config.get(group), config.get("defaults")
    if isinstance(stated, dict) and "type" in stated:
        return stated["type"]
    entries = defaults if isinstance(defaults, list) else []
    return next((each[group] for each in entries if isinstance(each, dict) and group in each), None)
