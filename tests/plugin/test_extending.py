"""Fixtures and hooks in a conftest.py, and hand-written tests."""

from pytest_paperlab.formats import is_own_output, recognise

from support.server import Response
from support.suite import config, model, rows, run_pytest, write_suite

SCRIPTED = """
import pytest
from pytest_paperlab import Backend, Reply, RetryPolicy, metric

class Scripted(Backend):
    def __init__(self, answer):
        self.answer = answer
    async def complete(self, request):
        return Reply(self.answer(request.messages[-1]["content"]))
"""


def test_a_plain_fixture_overrides_retries(pytester, server, workers):
    server.answer = lambda request: Response(status=500)
    write_suite(pytester.path, server, rows(1), models=[model(server, "a"), model(server, "b")])
    pytester.makeconftest(
        SCRIPTED + "@pytest.fixture\ndef paperlab_retry(): return RetryPolicy(max_attempts=2)"
    )
    run_pytest(pytester, *workers).assert_outcomes(passed=1, failed=3)
    assert list(server.attempts.values()) == [2, 2]


def test_each_value_of_a_parametrized_backend_is_measured(pytester, server, workers):
    write_suite(pytester.path, server, models=[model(server, "a"), model(server, "b")])
    pytester.makeconftest(
        SCRIPTED
        + """
@pytest.fixture(scope="module", params=[str, reversed], ids=["echo", "mirror"])
def paperlab_backend(request):
    return lambda model: Scripted(lambda text: "".join(request.param(text)))
"""
    )
    result = run_pytest(pytester, "--paperlab-snapshot-update", *workers)
    scores = {
        name: case.json("metric.exact_match")
        for name, case in result.cases.items()
        if name.startswith("test_model")
    }
    assert {name: score for name, score in scores.items() if ("echo" in name) != score} == {}
    assert len(scores) == 4
    assert server.requests == []
    assert len({path.read_text() for path in pytester.path.glob("run.*.snapshot.json")}) == 2
    records = list(pytester.path.glob("results-run/*/run.yaml"))
    assert [is_own_output(recognise(path)[0], path) for path in records] == [True, True]


def test_a_direct_parameter_makes_one_evaluation_for_each_value(pytester, server):
    write_suite(pytester.path, server, rows(1), models=[model(server, name) for name in "ab"])
    pytester.makeconftest("""
        from pytest_paperlab import RetryPolicy
        def pytest_generate_tests(metafunc):
            metafunc.parametrize("paperlab_retry", [RetryPolicy(timeout=n) for n in (50, 60)])
    """)
    run_pytest(pytester).assert_outcomes(passed=8)
    assert list(server.attempts.values()) == [2, 2]


def test_models_that_start_early_keep_the_first_tests_fixtures(pytester, server):
    pytester.makepyfile(
        app="""
        import time
        patched = False
        def quick(messages): return messages[-1]["content"]
        def slow(messages):
            seen = set()
            for _ in range(300):
                time.sleep(0.001)
                seen.add(patched)
            return quick(messages) if seen == {True} else "unpatched"
        """
    )
    pytester.makeconftest("""
        import time, app, pytest
        @pytest.fixture(autouse=True)
        def patch():
            app.patched = True
            yield
            app.patched = False
            time.sleep(0.05)
    """)
    models = [{"id": f"python/app:{name}", "label": name} for name in ("quick", "slow")]
    gates = [{"metric": "exact_match", "min": 1}]
    write_suite(pytester.path, server, rows(2), models=models, gates=gates)
    run_pytest(pytester).assert_outcomes(passed=4)


def test_hooks_add_metrics_and_backends_to_their_own_folder(pytester, server, workers):
    write_suite(pytester.path / "with", server, models=["toy/echo"], metrics=["letters"])
    write_suite(pytester.path / "without", server, metrics=["letters"])
    (pytester.path / "with/conftest.py").write_text(
        SCRIPTED
        + """
from decimal import Decimal

@metric(bounded=False)
def letters(sample):
    return Decimal(len(sample.output))

def pytest_paperlab_metrics():
    return [letters]

def pytest_paperlab_backend(model):
    return Scripted(str) if model.provider == "toy" else None
"""
    )
    result = run_pytest(pytester, "--continue-on-collection-errors", *workers)
    assert result.cases["test_model[echo]"].json("metric.letters") == 5
    result.stdout.fnmatch_lines(["*without*run.yaml*no metric is called 'letters'*"])


def test_a_hand_written_test_gets_the_same_reporting(pytester, server, workers):
    gated = config(server, gates=[{"metric": "exact_match", "min": 1}])
    pytester.makepyfile(
        test_mine=f"""
        CONFIG, ROWS = {gated!r}, {rows(4, wrong=1)!r}
        def test_asserted(paperlab):
            paperlab(CONFIG, data=ROWS)
        def test_inspected(paperlab):
            result = paperlab(CONFIG, data=ROWS, check=False)
            assert result.models["m"].scores["exact_match"].value == 0.75
        def test_unrelated():
            pass
        """
    )
    result = run_pytest(pytester, "-m", "paperlab", *workers)
    result.assert_outcomes(passed=1, failed=1)
    assert result.cases["test_asserted"].message.startswith("m: exact_match 0.75")
    assert result.cases["test_inspected"].json("metric.exact_match") == 0.75
    result.stdout.fnmatch_lines(["*paperlab: test_mine.py::test_asserted*"])
    assert (pytester.path / "results-test_mine.test_asserted/replies/m.jsonl").exists()


def test_hand_written_tests_of_one_file_stay_apart_and_obey_the_command_line(pytester, server):
    write_suite(pytester.path / "evals", server)
    pytester.makepyfile(
        test_mine=f"""
        import pytest
        @pytest.mark.parametrize("data", {[rows(2), rows(2, wrong=1)]!r})
        def test_it(paperlab, data):
            paperlab("evals/run.yaml", data=data, cache="replay", out="mine")
        """
    )
    options = ("--paperlab-cache=refresh", "--paperlab-snapshot-update", "--paperlab-out=out")
    run_pytest(pytester, "test_mine.py", *options).assert_outcomes(passed=2)
    assert len(list(pytester.path.glob("out/evals/results-run/*/results.json"))) == 2
    assert len(list(pytester.path.glob("evals/run.*.snapshot.json"))) == 2
