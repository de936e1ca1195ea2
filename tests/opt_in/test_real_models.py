"""The main job on real models: in process, and behind a server that is not ours."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pytest_paperlab import run

from support.suite import run_pytest, wait_until

pytestmark = pytest.mark.opt_in

SENTIMENT = Path(__file__).parents[2] / "example_suites" / "sentiment"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
QUESTIONS = {
    "mapping": {"input": "country", "expected": "capital"},
    "prompt": "What is the capital of {country}?",
    "metrics": ["contains"],
    "gates": [{"metric": "contains", "min": 0.75}],
}


def test_the_sentiment_suite_live_gives_what_was_recorded(tmp_path):
    folder = shutil.copytree(SENTIMENT, tmp_path / "sentiment")
    recorded = run(folder / "run.yaml")
    shutil.rmtree(folder / "replies")
    done = subprocess.run([sys.executable, "-m", "pytest", "--paperlab-cache=refresh"], cwd=folder)
    assert done.returncode == 0
    live = json.loads((folder / "results-run/results.json").read_text(encoding="utf-8"))
    for label, model in recorded.models.items():
        assert live["models"][label]["replies_reused"] == 0
        for key, score in model.scores.items():
            # Another processor may round a near tie the other way.
            assert live["scores"][label][key]["value"] == pytest.approx(score.value, abs=0.03)


def test_a_chat_model_runs_in_process():
    models = [{"id": f"local/{CHAT_MODEL}", "max_tokens": 16}]
    data = [{"country": country, "capital": capital} for country, capital in CAPITALS.items()]
    assert run({**QUESTIONS, "models": models}, data=data).passed


def test_a_local_model_is_not_timed_out_and_takes_generates_own_limit():
    params = {"min_new_tokens": 9, "max_new_tokens": 9}
    models = [{"id": "local/google/flan-t5-small", "label": "m", "params": params}]
    config = {**QUESTIONS, "models": models, "retry": {"timeout": 0.001}}
    (reply,) = run(config, data=[{"country": "Italy", "capital": "Rome"}]).models["m"].replies()
    assert (reply.output_tokens, reply.attempts) == (9, 1)
    assert reply.latency_s > 0


@pytest.fixture
def transformers_serve(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", CHAT_MODEL]
    with (tmp_path / "serve.log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)], stdout=log, stderr=log
        )

    def is_listening():
        assert process.poll() is None, (tmp_path / "serve.log").read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening, 600)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def test_the_direct_client_against_transformers_serve(transformers_serve, pytester):
    model = {
        "id": f"hosted_vllm/{CHAT_MODEL}",
        "label": "smol",
        "max_tokens": 16,
        "params": {"api_base": transformers_serve},
    }
    config = {**QUESTIONS, "dataset": {"path": "data.csv"}, "models": [model]}
    (pytester.path / "run.yaml").write_text(yaml.safe_dump(config))
    pytester.makefile(".csv", data="country,capital\n" + "\n".join(map(",".join, CAPITALS.items())))

    result = run_pytest(pytester)

    result.assert_outcomes(passed=2)
    assert result.cases["test_model[smol]"].json("requests_sent") == len(CAPITALS)
