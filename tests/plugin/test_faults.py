"""Runs that are killed, interrupted, doubled or out of disk."""

import json
import os
import random
import signal
import sys
import time

import pytest

from pytest_paperlab import PaperlabError, run

from support.suite import model, rows, run_pytest, start_pytest, wait_until, write_suite

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def score(folder):
    return json.loads((folder / "results-run/results.json").read_text())["scores"]["m"]


def test_killed_at_random_moments_only_requests_in_flight_are_bought_again(tmp_path, server):
    server.answer = lambda request: time.sleep(0.005) or request.prompt
    config = write_suite(tmp_path, server, rows(400, wrong=100))
    moments = sorted(random.Random(7).sample(range(1, 350), 3))
    for moment in moments:
        process = start_pytest(tmp_path, "--paperlab-cache=reuse")
        wait_until(lambda moment=moment: len(server.requests) >= moment)
        process.kill()
        process.communicate()
    resumed = run(config, cache="reuse").models["m"]
    assert resumed.scores["exact_match"].value == 0.75
    assert 400 <= len(server.requests) <= 400 + 4 * len(moments)


@pytest.mark.parametrize("whole_group", [True, False], ids=["terminal", "ci"])
def test_an_interrupt_ends_the_run_and_keeps_the_replies(tmp_path, server, workers, whole_group):
    def hang_after_ten(request):
        return request.prompt if int(request.prompt[4:]) < 10 else server.stopping.wait() or ""

    server.answer = hang_after_ten
    write_suite(tmp_path, server, rows(50))
    process = start_pytest(tmp_path, *workers)
    wait_until(lambda: len(server.requests) == 14)
    (os.killpg if whole_group else os.kill)(process.pid, signal.SIGINT)
    # xdist would end a worker that ignored the interrupt after ten seconds.
    output, _ = process.communicate(timeout=8)

    assert process.returncode == pytest.ExitCode.INTERRUPTED
    assert "--paperlab-cache=reuse" in output
    assert (tmp_path / "results-run/replies/m.jsonl").read_text().count("\n") == 10
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_a_dead_workers_replies_are_not_bought_again(pytester, server):
    models = [model(server), model(server, "other")]
    write_suite(pytester.path, server, models=models, metrics=["fatal"])
    pytester.makeconftest("""
        import os
        from pytest_paperlab import metric

        @metric
        def fatal(sample):
            try:
                os.mkdir("died")
            except FileExistsError:
                return 1
            os._exit(1)

        def pytest_paperlab_metrics():
            return [fatal]
    """)
    result = run_pytest(pytester, "-n", "2")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*crashed while running*test_model*"])
    assert result.cases["test_comparison"].outcome == "passed"
    assert len(server.requests) == 12


def test_two_runs_at_once_both_end_whole(tmp_path, server):
    server.answer = lambda request: time.sleep(0.02) or request.prompt
    write_suite(tmp_path, server, rows(100, wrong=10))
    processes = [start_pytest(tmp_path), start_pytest(tmp_path)]
    outputs = [process.communicate(timeout=60)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert score(tmp_path)["exact_match"]["value"] == 0.9
    assert (tmp_path / "results-run/replies/m.jsonl").read_text().count("\n") == 100


def test_a_full_disk_stops_the_buying(pytester, server):
    config = write_suite(pytester.path, server, rows(500))
    # Past this size a write fails part-way, as it does on a full disk.
    pytester.makeconftest(
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)"
    )
    result = run_pytest(pytester)
    case = result.cases["test_model[m]"]
    assert "cannot write" in result.stdout.str()
    assert case.outcome in ("failure", "error")
    result.stdout.no_fnmatch_line("*.py:*")
    bought = len(server.requests)
    assert bought < 120
    assert run(config, cache="reuse").passed
    assert len(server.requests) <= 500 + 4


def test_an_unusable_results_folder_is_found_before_any_request(tmp_path, server):
    config = write_suite(tmp_path, server)
    if os.geteuid() == 0:
        # Permissions do not bind root.
        (tmp_path / "results-run").write_text("")
    else:
        (tmp_path / "results-run").mkdir(mode=0o500)
    with pytest.raises(PaperlabError, match=r"cannot write .*results-run"):
        run(config)
    assert server.requests == []
