"""Serves the suite's candidates, which are rule-based agents and not language models."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1]))

from rule_based.endpoint import serving
from rule_based.marina import AGENTS


@pytest.fixture(scope="module", autouse=True)
def endpoint(pytestconfig):
    yield from serving(pytestconfig, 18432, AGENTS)
