import os

import pytest
from hypothesis import settings

from support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """A developer's own keys, endpoints and proxies must not decide where a test's requests go."""
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")


@pytest.fixture
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture(params=[(), ("-n", "2")], ids=["plain", "xdist"])
def workers(request):
    """Arguments that run pytest without and with xdist."""
    return request.param
