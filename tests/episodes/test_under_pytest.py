import os
import pickle
import shutil
import signal
import subprocess
import sys

import pytest

from pytest_paperlab import load_eval_config, run
from pytest_paperlab.canonical import file_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.source import verify_source

from support.benchmarks import KEY_VARIABLE, candidate, publication, write_envelope
from support.episodes import (
    EXAMPLES,
    artifact,
    calling,
    crates,
    executable,
    follower,
    pack_suite,
    published,
    served_config,
    task_results,
)
from support.launcher import write_launcher_envelope
from support.suite import run_pytest, start_pytest, wait_until


def test_junit_and_artifacts_under_four_workers(pytester, server):
    folder, wrong = pytester.path, calling(("hold_crate", {"crate_id": "K-2", "days": "3"}))
    crates(folder, server, aliases=("wren", "heron", "crow"))
    server.answer = follower(
        published(folder),
        lambda task, turn, _, request: (request.model, task.task_id) == ("crow", "t2") and wrong,
    )
    write_envelope(folder, gates=[{"metric": "task_success_rate", "min": 0.9}])
    result = run_pytest(pytester, "-n4")

    result.assert_outcomes(passed=4, failed=1, xfailed=1)
    result.stdout.fnmatch_lines(
        [
            "crow: task_success_rate 0.667 < min 0.9 *",
            "row t2",
            '*turn 0: hold_crate: days: expected 3 (integer), got "3" (string)',
            '*expected hold_crate({"crate_id": "K-2", "days": 3})',
            '*got hold_crate({"crate_id": "K-2", "days": "3"})',
        ]
    )
    report, crow = artifact(folder), result.cases["test_candidate[crow]"]
    assert crow.json("metric.task_success_rate") == 2 / 3
    assert crow.json("metric.call_ordering_pass_rate") is None
    assert len(crow.json("gate_violations")) == 1
    assert f"eval_run_id: {report['eval_run_id']}" in result.stdout.lines
    for case in result.cases.values():
        assert case.properties["eval_config_hash"] == report["eval_config_hash"]
        assert case.json("non_publication_reasons") == report["non_publication_reasons"]
    assert [each["successful_tasks"] for each in report["candidates"]] == [2, 3, 3]
    assert (len(task_results(folder)), len(server.requests)) == (9, 17)


def test_refusals_and_dry_runs_cost_no_request_whatever_is_selected(pytester, server, monkeypatch):
    for name in ("changed", "exposed", "dry"):
        folder, judge = pytester.mkdir(name), candidate()["model_identity"]
        roles = {"surface_judge": {"model_identity": judge}} if name == "exposed" else {}
        publication(folder, models=roles)
        served_config(folder, server, aliases=("wren", name))
        write_envelope(folder, dry_run=name == "dry")
    with (pytester.path / "changed" / "benchmark" / "benchmark.parquet").open("ab") as table:
        table.write(b"!")
    monkeypatch.delenv(KEY_VARIABLE)
    result = run_pytest(pytester, "-k", "test_candidate and not wren")

    assert {name: case.properties.get("error_code") for name, case in result.cases.items()} == {
        "test_candidate[changed]": "eval_source_benchmark_hash_mismatch",
        "test_candidate[exposed]": "eval_contamination_candidate_exposed",
        "test_candidate[dry]": None,
    }
    result.assert_outcomes(failed=2, skipped=1)
    assert "status: preflight_passed" in result.stdout.lines
    assert [path.name for path in sorted(pytester.path.glob("*/results/[!.]*"))] == [
        *("source_verification_failure.json", "contamination_failure.json")
    ]
    assert server.requests == []


def test_publication_does_not_pass_for_what_was_not_measured(pytester, server, monkeypatch):
    for name in ("launcher", "debug", "dry", "alone", "keyless"):
        crates(
            pytester.mkdir(name), server, aliases=[name], publication={"requested": name != "debug"}
        )
    write_launcher_envelope(pytester.path / "launcher")
    write_launcher_envelope(pytester.path / "debug")
    write_envelope(pytester.path / "dry", dry_run=True)
    monkeypatch.delenv(KEY_VARIABLE)
    selection = "test_publication and not keyless or test_candidate[keyless]"
    result = run_pytest(pytester, "-k", selection, "-rsx", "--paperlab-limit=3")

    result.assert_outcomes(skipped=3, xfailed=1, failed=1)
    result.stdout.fnmatch_lines_random(
        [
            "SKIPPED * alone/*: no candidate is selected*",
            "SKIPPED * dry/*: dry_run: *no candidate was asked",
            "SKIPPED * launcher/*: nemo_launcher: nothing is measured here*",
            "XFAIL debug/*publication.requested",
        ]
    )
    assert not (pytester.path / "launcher" / "nemo").exists()
    reasons = result.cases["test_candidate[keyless]"].json("non_publication_reasons")
    assert (
        reasons == artifact(pytester.path / "keyless")["non_publication_reasons"] == ["run.partial"]
    )


SPY = """
from pathlib import Path
from pytest_paperlab.toolcalls import source

verify = source.verify_source


def spy(config, **options):
    with Path("verified").open("a") as file:
        print(config.outputs.output_dir.parent.name, file=file)
    return verify(config, **options)


source.verify_source = spy
"""


def test_workers_share_one_verification_and_its_refusal(pytester, server):
    for name in ("changed", "sound"):
        crates(pytester.mkdir(name), server, aliases=(f"{name}-1", f"{name}-2"))
    with (pytester.path / "changed" / "benchmark" / "benchmark.parquet").open("ab") as table:
        table.write(b"!")
    pytester.makeconftest(SPY)
    result = run_pytest(pytester, "-n2")

    assert sorted((pytester.path / "verified").read_text().split()) == ["changed", "sound"]
    result.assert_outcomes(passed=4, failed=5, xfailed=1)
    codes = {result.cases[f"test_candidate[changed-{n}]"].properties["error_code"] for n in (1, 2)}
    assert codes == {"eval_source_benchmark_hash_mismatch"}
    assert len(server.requests) == 12


@pytest.mark.parametrize("changed", ["benchmark/benchmark.parquet", "pack/fixtures.json"])
def test_a_shared_verification_holds_no_content_and_notices_changes(tmp_path, server, changed):
    tasks = pack_suite(tmp_path)
    source = verify_source(load_eval_config(served_config(tmp_path, server, **executable())))
    shared = pickle.dumps(source)
    rows = [row for collection in source.pack.fixtures.values() for row in collection]
    texts = [str(next(iter(row.values()))) for row in rows]
    texts += [each["content"] for task in tasks for each in task.messages if each["content"]]
    assert [text for text in texts if len(text) > 4 and text.encode() in shared] == []

    other = pickle.loads(shared)
    assert (other.tasks, other.pack.fixtures) == (tasks, source.pack.fixtures)
    with (tmp_path / changed).open("ab") as file:
        file.write(b" ")
    with pytest.raises(PaperlabError, match="changed after it was verified") as caught:
        getattr(pickle.loads(shared), "pack" if changed.startswith("pack") else "tasks")
    assert caught.value.code == "eval_source_changed_during_eval"


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("mode", ["trace", "executable"])
def test_a_killed_run_resumes_and_buys_again_only_what_was_in_flight(tmp_path, server, mode):
    def hang_after_ten(*_):
        return len(server.requests) > 10 and (lambda handler: server.stopping.wait())

    tasks = pack_suite(tmp_path)
    config = served_config(tmp_path, server, **executable() | {"eval": {"mode": [mode]}})
    server.answer = follower(tasks, hang_after_ten)
    with start_pytest(tmp_path) as process:
        wait_until(lambda: len(server.requests) >= 14)
        os.killpg(process.pid, signal.SIGKILL)

    server.answer = follower(tasks)
    resumed = run(config).models["wren"]
    turns = sum(message["role"] == "assistant" for task in tasks for message in task.messages)
    assert (resumed.passed, resumed.scores["task_success_rate"].value) == (True, 1)
    assert len(server.requests) == turns + 4


def test_loading_a_config_imports_nothing_heavy():
    code = """
import pathlib, sys
from pytest_paperlab.config.document import read_document
from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.toolcalls.evaluation import tool_evaluation
tool_evaluation(read_document(pathlib.Path("held_out/eval.yaml")), RunOptions())
assert not {"aiohttp", "numpy", "pandas", "pyarrow"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], cwd=EXAMPLES, check=True)


def test_the_example_suites_pass_in_a_copy(tmp_path):
    for name in ("rule_based", "function_calling", "executable", "held_out"):
        shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=shutil.ignore_patterns("results*"))
    command = [sys.executable, "-m", "pytest", "-q"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "17 passed" in output.stdout.splitlines()[-1], output.stdout
    assert output.returncode == 0
    assert len({task.turn_policy for task in published(tmp_path / "function_calling")}) == 9


@pytest.mark.parametrize(
    ("suite", "agents"),
    [("function_calling", "rail_desk.py"), ("executable", "marina.py"), ("held_out", "marina.py")],
)
def test_the_example_digests_are_those_of_the_agents(suite, agents):
    config = (EXAMPLES / suite / "eval_config.yaml").read_text()
    assert config.count(file_hash(EXAMPLES / "rule_based" / agents)) == 2
