import json

import pytest

from pytest_paperlab import run

from support.suite import config, model, rows, run_pytest, write_suite

#: The server reports 12 tokens a reply, so that each costs $0.012.
PRICE = {"input": 1000, "output": 1000}


def test_a_dry_run_estimates_and_sends_nothing(pytester, server, workers):
    models = [model(server, "a", price=PRICE, max_tokens=10), {"id": "openrouter/b:free"}]
    write_suite(pytester.path, server, rows(40), models=models)
    result = run_pytest(pytester, "--paperlab-dry-run", *workers)
    result.assert_outcomes(passed=1, skipped=3)
    # 40 rows of 6 tokens in and 10 out; 2 s each, 4 at once. The free tier allows 20 a minute.
    result.stdout.re_match_lines([r"a +40 +0 +240 +400 +\$0.6400 +0:00:20", r"b:free .* 0:02:00"])
    assert server.requests == []
    assert not (pytester.path / "results-run").exists()


def test_the_limit_holds_for_the_whole_run_and_keeps_what_was_bought(pytester, server, workers):
    for folder in "ab":
        models = [model(server, folder, price=PRICE)]
        write_suite(pytester.path / folder, server, rows(30), models=models, concurrency=8)
    result = run_pytest(pytester, "--paperlab-max-cost=0.3", *workers)
    assert len(server.requests) in (24, 25)
    for name in "ab":
        assert result.cases[f"test_model[{name}]"].properties["error_code"] == "max_cost_reached"
    run_pytest(pytester, "--paperlab-cache=reuse").assert_outcomes(passed=4)
    assert len(server.requests) == 60


def test_a_limit_cannot_hold_without_a_price(server):
    result = run(config(server), data=rows(3), max_cost=1)
    assert result.models["m"].error_code == "price_unknown"
    assert server.requests == []


def test_a_limit_of_zero_is_a_limit(server):
    result = run(config(server, models=[model(server, price=PRICE)]), data=rows(3), max_cost=0)
    assert (result.passed, server.requests) == (False, [])


def test_a_sample_is_seeded_shared_by_models_and_marked(pytester, server):
    write_suite(pytester.path, server, rows(50), models=[model(server, name) for name in "ab"])
    result = run_pytest(pytester, "--paperlab-limit=5", "-n", "2")
    asked = {name: {r.prompt for r in server.requests if r.model == name} for name in "ab"}
    assert asked["a"] == asked["b"] != {f"word{n}" for n in range(5)}
    assert len(asked["a"]) == 5
    assert result.cases["test_model[a]"].properties["partial"] == "a sample of 5 of 50 rows"
    assert "passed, partial" in result.summary
    assert json.loads((pytester.path / "results-run/results.json").read_text())["partial"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--paperlab-limit=0"],
        ["--paperlab-shard=3/2"],
        ["--paperlab-max-cost=nan"],
        ["--paperlab-snapshot-update", "--paperlab-limit=5"],
    ],
)
def test_senseless_options_are_usage_errors(pytester, arguments):
    result = pytester.runpytest(*arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert arguments[0].partition("=")[0] in result.stderr.str()


@pytest.mark.parametrize("option", ["--paperlab-dry-run", "--paperlab-shard=1/2"])
def test_a_run_with_no_verdict_does_not_widen_the_next_rerun(pytester, server, workers, option):
    server.answer = lambda request: request.prompt if request.model == "good" else "no"
    models = [model(server, "good"), model(server, "bad")]
    write_suite(pytester.path, server, models=models, gates=[{"metric": "exact_match", "min": 1}])
    run_pytest(pytester).assert_outcomes(passed=3, failed=1)
    run_pytest(pytester, "--lf", option, *workers).assert_outcomes(skipped=1)
    server.requests.clear()
    run_pytest(pytester, "--lf").assert_outcomes(failed=1)
    assert {request.model for request in server.requests} == {"bad"}


def test_a_dry_run_counts_the_judges_requests_as_the_run_does(pytester, server):
    server.answer = lambda request: "Score: 5" if request.model == "j" else f"<{request.prompt}>"
    judge = {"name": "llm_judge", "model": model(server, "j"), "prompt": "Polite? {output}"}
    data = [row | {"answer": "the same"} for row in rows(10)]
    write_suite(pytester.path, server, data, metrics=[judge], repeats=2)

    def to_send_and_saved():
        run_pytest(pytester, "--paperlab-dry-run", "--paperlab-cache=reuse", "--paperlab-json=j")
        summary = json.loads((pytester.path / "j").read_text())["evaluations"]["run.yaml"]
        return [(each["requests"], each["saved"]) for each in summary["estimates"]]

    assert to_send_and_saved() == [(20, 0), (20, 0)]
    run_pytest(pytester, "--paperlab-limit=4")
    assert to_send_and_saved() == [(12, 8), (12, 8)]
    run_pytest(pytester, "--paperlab-cache=reuse")
    assert len(server.requests) == 40
