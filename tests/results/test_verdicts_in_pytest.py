"""Snapshots and early stopping, through pytest against the scripted server."""

import json
import time
from collections import Counter

import pytest
import yaml

from pytest_paperlab import run
from pytest_paperlab.results.summary import model_summary

from support.suite import config, model, rows, wait_until


@pytest.fixture
def suite(pytester, server):
    """Write a suite in which each model is right on as many of the first rows as it is told."""

    def write(size, gates, **right_on):
        def answer(request):
            return "yes" if int(request.prompt) < right_on[request.model] else "no"

        server.answer = answer
        pytester.makefile(".csv", data="q,a\n" + "".join(f"{row},yes\n" for row in range(size)))
        params = {"api_base": server.url, "api_key": "none"}
        config = {
            "dataset": {"path": "data.csv"},
            "mapping": {"input": ["q"], "expected": "a"},
            "prompt": "{q}",
            "models": [{"id": f"openai/{name}", "params": params} for name in right_on],
            "metrics": ["accuracy"],
            "concurrency": 16,
            "gates": [{"metric": "accuracy", **gate} for gate in gates],
        }
        pytester.makefile(".yaml", run=yaml.safe_dump(config))

    return write


def test_a_snapshot_is_recorded_compared_and_updated_in_part(pytester, suite):
    gates, path = [{"no_regression": True}], pytester.path / "run.snapshot.json"
    suite(30, gates, small=20, large=28)
    pytester.runpytest_subprocess("--paperlab-snapshot-update", "-n", "2").assert_outcomes(passed=4)
    recorded = json.loads(path.read_text())["models"]
    assert list(recorded) == ["large", "small"]

    suite(30, gates, small=12, large=27)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(
        ["small: accuracy regressed significantly (0.667 in the snapshot, 0.400 now; *13, 14*"]
    )

    assert pytester.runpytest_subprocess("--paperlab-snapshot-update", "-k", "small").ret == 0
    updated = json.loads(path.read_text())["models"]
    assert updated["large"] == recorded["large"]
    assert updated["small"] != recorded["small"]
    assert not [*pytester.path.glob("*.lock")]


def test_ten_points_from_the_gate_take_a_tenth_of_the_requests(pytester, server, suite, workers):
    suite(5000, [{"min": 0.8}], good=4500, poor=3500)
    result = pytester.runpytest_subprocess("--paperlab-early-stop", *workers)
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(
        ["poor: accuracy 0.* < min 0.8 (*stopped early after * of 5,000 rows)"]
    )
    for name in ("good", "poor"):
        assert 0 < sum(request.model == name for request in server.requests) <= 500
    report = (pytester.path / "results-run" / "report.html").read_text(encoding="utf-8")
    assert "good: stopped early after" in report


def test_a_slow_reply_lets_few_rows_be_bought_and_all_count_in_the_cost(server):
    def answer(request):
        if request is server.requests[0]:
            wait_until(lambda: len(server.requests) >= 128)
            # Time for a run that knows no limit to buy on.
            time.sleep(0.5)
        return "Score: 5" if request.model == "judge" else request.prompt

    server.answer = answer
    # The server counts 10 input tokens a request, so each costs a dollar.
    price = {"input": 100_000, "output": 0}
    settings = config(
        server,
        models=[model(server, price=price)],
        metrics=[
            "exact_match",
            {"name": "llm_judge", "model": model(server, "judge", price=price)},
        ],
        gates=[{"metric": "exact_match", "min": 0.5}],
        concurrency=16,
    )
    result = run(settings, data=rows(5000), early_stop=True).models["m"]
    asked = Counter(request.model for request in server.requests)
    assert result.row_count < asked["m"] < 250
    summary = model_summary(result)
    assert result.cost_usd == summary["measures"]["cost_usd"] == pytest.approx(asked["m"])
    assert summary["judge_cost_usd"] == {"llm_judge": pytest.approx(asked["judge"])}
