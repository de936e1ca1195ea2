"""Models side by side: in one process, on xdist's workers, on remote workers and in shards."""

import json
import re
import shutil
import socket
import subprocess
import sys
import threading
from collections import Counter
from itertools import pairwise

import pytest

from support.suite import model, rows, run_pytest, write_suite

WORKER_IN_PROPERTIES = """
    import os, pytest
    def pytest_runtest_setup(item):
        item.user_properties.append(("worker", os.environ.get("PYTEST_XDIST_WORKER")))
"""


def answer_once_all_have_asked(server, count):
    """Each model's only request is answered when every model's has arrived."""
    everyone = threading.Barrier(count, timeout=40)
    server.answer = lambda request: (everyone.wait(), request.prompt)[1]


def test_models_of_a_file_run_concurrently(pytester, server):
    answer_once_all_have_asked(server, 3)
    models = [model(server, name) for name in "abc"]
    write_suite(pytester.path, server, rows(1), models=models, retry={"max_attempts": 1})
    run_pytest(pytester).assert_outcomes(passed=5)


def test_eight_models_get_a_worker_each_among_hundreds_of_tests(pytester, server):
    answer_once_all_have_asked(server, 8)
    models = [model(server, f"m{n}") for n in range(8)]
    write_suite(pytester.path / "m", server, rows(1), models=models, retry={"max_attempts": 1})
    quick = "import pytest\n@pytest.mark.parametrize('n', range(150))\ndef test_quick(n): pass"
    pytester.makepyfile(**{"a/test_before": quick, "z/test_after": quick})
    pytester.makeconftest(WORKER_IN_PROPERTIES)

    result = run_pytest(pytester, "-n", "8")

    result.assert_outcomes(passed=310)
    assert result.errlines == []
    assert len({result.cases[f"test_model[m{n}]"].properties["worker"] for n in range(8)}) == 8
    assert len(server.requests) == 8


@pytest.mark.parametrize("dist", ["load", "worksteal"])
def test_more_models_than_workers_are_each_asked_once(pytester, server, dist):
    write_suite(pytester.path, server, models=[model(server, f"m{n}") for n in range(5)])
    run_pytest(pytester, "-n", "2", "--dist", dist).assert_outcomes(passed=7)
    assert set(server.attempts.values()) == {1}
    results = json.loads((pytester.path / "results-run/results.json").read_text())
    assert (len(results["runs"]), len(results["comparisons"]), results["partial"]) == (5, 10, [])


def test_a_rate_limit_holds_across_files_and_workers(pytester, server, workers):
    for folder in "ab":
        models = [model(server, requests_per_minute=600)]
        write_suite(pytester.path / folder, server, rows(8), models=models)
    run_pytest(pytester, *workers).assert_outcomes(passed=4)
    starts = sorted(request.at for request in server.requests)
    # A busy machine delays single requests, so the rate is judged over the whole span.
    assert starts[-1] - starts[0] > 15 * 0.1 - 0.25
    assert sorted(b - a for a, b in pairwise(starts))[7] > 0.07


def test_stopping_at_the_first_failure_cancels_the_other_models(pytester, server):
    server.answer = lambda request: "no" if request.model == "a" else server.stopping.wait()
    gates = [{"metric": "exact_match", "min": 1}]
    write_suite(pytester.path, server, models=[model(server, name) for name in "ab"], gates=gates)
    result = run_pytest(pytester, "-x")
    result.assert_outcomes(passed=1, failed=1)
    assert (pytester.path / "results-run/report.html").exists()


def test_shards_put_together_replay_as_the_full_run(pytester, server):
    config = write_suite(pytester.path, server, rows(30, wrong=7), cache={"path": "replies"})
    logs = []
    for shard in ("1/2", "2/2"):
        result = run_pytest(pytester, f"--paperlab-shard={shard}")
        result.assert_outcomes(passed=1, skipped=1)
        assert "m: a shard gives no verdict" in result.summary
        logs.append((pytester.path / "replies/m.jsonl").read_bytes())
        shutil.rmtree(pytester.path / "replies")
    run_pytest(pytester, "--paperlab-shard=31/31").assert_outcomes(passed=1, skipped=1)
    assert Counter(request.prompt for request in server.requests) == {
        f"word{n}": 1 for n in range(30)
    }
    (pytester.path / "replies").mkdir(exist_ok=True)
    (pytester.path / "replies/m.jsonl").write_bytes(b"".join(logs))

    from pytest_paperlab import run

    replayed = run(config, cache="replay").models["m"]
    assert len(server.requests) == 30
    full = run(config).models["m"].scores["exact_match"]
    score = replayed.scores["exact_match"]
    assert (score.value, score.ci_low, score.ci_high) == (23 / 30, full.ci_low, full.ci_high)


@pytest.fixture
def socket_workers(pytester, tmp_path):
    """Two of execnet's socket servers, each with its own working and temporary folder."""
    processes, arguments = [], ["--dist=load"]
    for name in "ab":
        (home := tmp_path / name).mkdir()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        script = (
            f"import tempfile; tempfile.tempdir = {str(home)!r}\n"
            "from execnet.gateway_base import get_execmodel\n"
            "from execnet.script import socketserver as s\n"
            f"listener = s.bind_and_listen('127.0.0.1:{port}', get_execmodel('main_thread_only'))\n"
            "print(flush=True); s.execmodel = get_execmodel('main_thread_only')\n"
            "s.startserver(listener, loop=False)"
        )
        process = subprocess.Popen([sys.executable, "-c", script], cwd=home, stdout=subprocess.PIPE)
        processes.append(process)
        process.stdout.readline()
        arguments += ["--tx", f"socket=127.0.0.1:{port}//chdir={home}"]
    yield arguments
    for process in processes:
        process.kill()
        process.communicate()


def copies_of_the_suite(pytester, server):
    """Arguments that have xdist copy the suite to each worker."""
    models = [model(server, name) for name in "abc"]
    folder = write_suite(pytester.path / "evals", server, models=models).parent
    return [folder, f"--rsyncdir={folder}", "-W", "ignore::DeprecationWarning"]


def test_remote_workers_meet_in_a_shared_folder(pytester, server, socket_workers, tmp_path):
    arguments = copies_of_the_suite(pytester, server)
    shared = tmp_path / "shared"
    result = run_pytest(pytester, *arguments, *socket_workers, f"--paperlab-shared-dir={shared}")
    result.assert_outcomes(passed=5)
    assert len(server.requests) == 18
    assert "exact_match: a - c" in result.summary
    (results,) = shared.rglob("results.json")
    assert list(json.loads(results.read_text())["runs"]) == ["a", "b", "c"]


def test_remote_workers_without_one_are_refused(pytester, server, socket_workers):
    result = run_pytest(pytester, *copies_of_the_suite(pytester, server), *socket_workers)
    assert result.ret == 1
    assert "--paperlab-shared-dir" in result.cases["test_model[a]"].message
    assert server.requests == []


def test_results_are_written_once_when_files_take_turns(pytester, server):
    for folder in "xy":
        write_suite(pytester.path / folder, server, models=[model(server, name) for name in "ab"])
    pytester.makeconftest("""
        from pytest_paperlab.prompts.evaluation import PromptEvaluation
        PromptEvaluation.write = lambda self, result: print("wrote", *result.models)
        def pytest_collection_modifyitems(items):
            items.sort(key=lambda item: item.name)
    """)
    result = run_pytest(pytester, "-s", "-k", "test_model")
    assert re.findall("wrote .*", result.stdout.str()) == ["wrote a b"] * 2
