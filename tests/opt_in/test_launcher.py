"""Our files in the real NeMo Evaluator and its Launcher. Needs the ``launcher`` extra and pip."""

import base64
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from pytest_paperlab.errors import PaperlabError

from support.benchmarks import KEY_VARIABLE, candidate, crate_task, write_config
from support.launcher import BASE_CONFIG, hand_over_in
from support.server import completion

pytestmark = pytest.mark.opt_in

SECRET = "a-key-for-the-loopback-server"


@pytest.fixture
def folder(tmp_path, server, monkeypatch):
    monkeypatch.setenv("NEMO_EVALUATOR_TELEMETRY_LEVEL", "0")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(KEY_VARIABLE, SECRET)
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "the suite").mkdir()
    write_config(folder, candidates=[candidate(url=server.url, model="it's/wren")])
    return folder


@pytest.fixture(scope="module")
def installed_framework(tmp_path_factory):
    folder = write_config(tmp_path_factory.mktemp("framework")).parent
    hand_over_in(folder)
    target = folder / "site"
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "--no-deps"]
    subprocess.run([*pip, "--target", target, folder / "nemo/pkg"], check=True)
    return target


def submit(folder, **keys):
    # The Launcher looks any other kind of image up in its registry.
    mounts = {str(folder): str(folder)}
    return hand_over_in(
        folder, submit=True, container="image.sqsh", evaluation_mounts=mounts, **keys
    )


def job_config(script):
    """What the Launcher would give NeMo Evaluator inside the container."""
    encoded = re.search(r'echo "([\w+/=]+)" \| base64 -d > config_ef.yaml', script)[1]
    return yaml.safe_load(base64.b64decode(encoded))


def scores_from_nemo(run_config, framework, results):
    paths = (framework / "bin", Path(sys.executable).parent, os.environ["PATH"])
    env = os.environ | {"PYTHONPATH": str(framework), "PATH": os.pathsep.join(map(str, paths))}
    subprocess.run(["nemo-evaluator", "run_eval", "--run_config", run_config], env=env, check=True)
    tasks = yaml.safe_load((results / "results.yml").read_text())["results"]["tasks"]
    metrics = tasks["function_calling"]["metrics"]
    return {key: metric["scores"][key]["value"] for key, metric in metrics.items()}


def always_holds_the_first_crate(request):
    return completion(crate_task(1).messages[len(request.body["messages"])])


def test_nemo_evaluator_runs_the_task_config(installed_framework, folder, server):
    server.answer = always_holds_the_first_crate
    hand_over_in(folder)
    scores = scores_from_nemo(
        folder / "nemo/task.yaml", installed_framework, folder / "nemo/native"
    )
    assert (scores["task_success_rate"], scores["gates_passed"]) == (1 / 3, 0)
    assert {each.headers["authorization"] for each in server.requests} == {f"Bearer {SECRET}"}
    assert (folder / "results/eval_report.json").is_file()


def test_the_job_of_the_launchers_dry_run_works(installed_framework, folder, server):
    server.answer = always_holds_the_first_crate
    assert submit(folder, dry_run=True).startswith("launcher_dry_run")
    assert not server.requests
    script = next((folder / "nemo/jobs").rglob("run.sh")).read_text()
    assert f"--volume '{folder}:{folder}'" in script
    assert f"-e {KEY_VARIABLE}" in script

    config = job_config(script)
    config["config"]["output_dir"] = str(folder / "job")
    (folder / "job.yaml").write_text(yaml.safe_dump(config))
    scores = scores_from_nemo(folder / "job.yaml", installed_framework, folder / "job")
    assert scores["task_success_rate"] == 1 / 3


def test_a_base_config_may_deploy_the_model(folder):
    base = {
        "defaults": [{"execution": "local"}, {"deployment": "vllm"}, "_self_"],
        "deployment": {"checkpoint_path": str(folder), "served_model_name": "it's/wren"},
    }
    assert submit(folder, dry_run=True, base=base).startswith("launcher_dry_run")


def test_the_launchers_refusal_is_passed_on(folder):
    with pytest.raises(PaperlabError, match=r"the Launcher refused .*taks"):
        submit(folder, dry_run=True, base=BASE_CONFIG | {"evaluation": {"taks": []}})


def test_a_submission_reaches_the_container_engine(folder, tmp_path, monkeypatch):
    """The engine is a stand-in that only records its arguments."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/docker").write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/docker.log"\n')
    (tmp_path / "bin/docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    assert re.match(r"launcher_submitted: .*launcher status \w+`", submit(folder))
    deadline = time.monotonic() + 30
    while not any((folder / "nemo/jobs").rglob("stage.exit")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert f"--volume {folder}:{folder} " in (tmp_path / "docker.log").read_text()
