import pytest

from support.benchmarks import KEY_VARIABLE
from support.suite import KEY


@pytest.fixture(autouse=True)
def candidate_key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
