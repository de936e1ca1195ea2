import json
from pathlib import Path

import pytest

from support.scoring import evaluate

CASES = json.loads((Path(__file__).parents[1] / "cases/metrics.json").read_bytes())["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    rows = [(row["output"], row["expected"]) for row in case["rows"]]
    model = evaluate({"name": case["metric"], "params": case["params"]}, rows)
    assert model.scores[case["metric"]].value == pytest.approx(case["value"], abs=1e-9)
