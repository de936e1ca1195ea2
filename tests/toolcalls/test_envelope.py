"""Envelopes, and the files that a Launcher envelope writes."""

import json
from importlib import metadata

import jsonschema
import pytest
import yaml

import pytest_paperlab
from pytest_paperlab.config.document import read_document
from pytest_paperlab.config.violations import ConfigError
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.config import Envelope, envelope_from
from pytest_paperlab.toolcalls.launcher.adapter import SCORES_NAME, evaluate

from support.benchmarks import KEY_VARIABLE, candidate, write_config, write_envelope
from support.launcher import BASE_CONFIG, hand_over_in, write_launcher_envelope
from support.server import Response


@pytest.fixture
def folder(tmp_path):
    return write_config(tmp_path).parent


def read(path):
    return yaml.safe_load(path.read_text())


def test_a_direct_envelope(folder):
    gates = [{"metric": "task_success_rate", "min": 0.9, "models": [7]}]
    path = write_envelope(folder, gates=gates, prices={"7": {"input": 1, "output": 2}})
    envelope = envelope_from(read_document(path))
    assert envelope.eval_config_path == folder / "eval_config.yaml"
    assert (envelope.probe_oracle, envelope.dry_run, envelope.output_format) == (
        True,
        False,
        "human",
    )
    assert (envelope.gates[0].models, envelope.prices["7"].output) == (["7"], 2)
    validator = jsonschema.Draft202012Validator(Envelope.model_json_schema())
    assert validator.is_valid(read(write_launcher_envelope(folder)))
    assert not validator.is_valid({"family": "bfcl"})


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"dry_run": "true"}, "dry_run"),
        ({"family": "mcq"}, "family"),
        ({"output_format": "xml"}, "output_format"),
        ({"eval": {"mode": ["trace"]}}, "eval"),
        ({"execution_backend": "nemo_launcher"}, "launcher"),
        ({"gates": [{"metric": "error_rate"}]}, "gates[0]"),
    ],
)
def test_a_faulty_envelope(folder, keys, field):
    with pytest.raises(ConfigError) as caught:
        envelope_from(read_document(write_envelope(folder, **keys)))
    assert [(each.field, each.code) for each in caught.value.violations] == [
        (field, "eval_cli_invalid")
    ]


def test_the_launchers_files(folder):
    bundle = folder / "benchmark/exports/nemo_evaluator_bundle"
    bundle.mkdir(parents=True)
    mounts = {str(folder): str(folder)}
    reason = hand_over_in(folder, container="image:1", evaluation_mounts=mounts)

    assert reason.startswith("launcher_materialized")
    config = read(folder / "nemo/launcher.yaml")
    (task,) = config["evaluation"]["tasks"]
    assert (task["container"], task["dataset_dir"]) == ("image:1", str(bundle))
    assert config["defaults"] == BASE_CONFIG["defaults"]
    assert config["execution"]["mounts"]["evaluation"] == mounts
    assert f"{folder}:{folder}" in config["execution"]["extra_docker_args"]
    assert config["target"]["api_endpoint"] == {
        "url": "http://127.0.0.1:9/v1/chat/completions",
        "model_id": "wren",
        "api_key_name": KEY_VARIABLE,
    }
    assert (folder / "nemo/jobs/.gitignore").read_text() == "*\n"
    assert hand_over_in(folder, container="image:1", evaluation_mounts=mounts) == reason


@pytest.mark.parametrize(
    "name", ["task.yaml", "launcher.yaml", "adapter.yaml", "pkg/pyproject.toml"]
)
def test_a_file_with_other_contents_is_kept(folder, name):
    (folder / "nemo/pkg").mkdir(parents=True)
    (folder / "nemo" / name).write_text("mine")
    with pytest.raises(PaperlabError) as caught:
        hand_over_in(folder)
    assert caught.value.code == "eval_cli_artifact_conflict"
    files = [path for path in (folder / "nemo").rglob("*") if path.is_file()]
    assert [path.read_text() for path in files] == ["mine"]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"container": "image:1"}, "the container would not see"),
        ({"evaluation_mounts": {"/a": "/b"}}, "to itself"),
        ({"dataset_mount_path": "datasets"}, "is relative"),
        ({"submit": True}, "container is needed"),
        ({"bundle_root": "gone"}, "bundle_root is not a folder"),
        ({"native_output_dir": "benchmark"}, "overlaps the bundle"),
        ({"task_config_path": "nemo/launcher.yaml"}, "give each its own path"),
        ({"launcher_base_config_path": "contract.md"}, "should be a mapping"),
    ],
)
def test_a_faulty_launcher_block_writes_nothing(folder, keys, problem):
    with pytest.raises(PaperlabError, match=problem) as caught:
        hand_over_in(folder, **keys)
    assert caught.value.code == "eval_cli_invalid"
    assert not (folder / "nemo").exists()


def test_the_launcher_takes_one_candidate(folder):
    write_config(folder, candidates=[candidate("a"), candidate("b")])
    with pytest.raises(PaperlabError, match="exactly one candidate"):
        hand_over_in(folder)


@pytest.mark.parametrize(
    ("version", "code"), [(None, "not_installed"), ("1.0", "version_mismatch")]
)
def test_submitting_needs_the_launcher(folder, monkeypatch, version, code):
    def installed(name):
        if version is None:
            raise metadata.PackageNotFoundError(name)
        return version

    monkeypatch.setattr(metadata, "version", installed)
    mounts = {str(folder): str(folder)}
    with pytest.raises(PaperlabError, match=r"pytest-paperlab\[launcher\]") as caught:
        hand_over_in(folder, submit=True, container="image.sqsh", evaluation_mounts=mounts)
    assert caught.value.code == f"eval_cli_framework_{code}"


def test_the_adapter_scores_only_what_was_handed_over(folder, server, monkeypatch):
    def run_adapter(model="wren"):
        evaluate(folder / "nemo/adapter.yaml", folder / "job", model, pytest_paperlab.run)
        return json.loads((folder / "job" / SCORES_NAME).read_bytes())["tasks"]["function_calling"]

    monkeypatch.setenv(KEY_VARIABLE, "none")
    write_config(folder, candidates=[candidate(url=server.url)])
    hand_over_in(folder)
    metrics = run_adapter()["metrics"]
    rate = metrics["task_success_rate"]["scores"]["task_success_rate"]
    assert rate == {"value": 0, "stats": {"count": 3}}
    assert metrics["gates_passed"]["scores"]["gates_passed"]["value"] == 0

    with pytest.raises(PaperlabError, match="is labelled 'heron'"):
        run_adapter("heron")
    write_config(folder, candidates=[candidate(url=server.url, inference={"seed": 1})])
    with pytest.raises(PaperlabError, match="changed after the hand-over"):
        run_adapter()
    assert len(server.requests) == 3

    hand_over_in(folder)
    server.answer = lambda request: Response(status=401)
    with pytest.raises(PaperlabError) as caught:
        run_adapter()
    assert caught.value.code == "eval_candidate_authentication_failed"
    assert not (folder / "job" / SCORES_NAME).exists()
