"""Pinning a candidate's weights."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from pytest_paperlab.cli.main import app
from pytest_paperlab.toolcalls.config.candidates import ModelIdentity

from support.benchmarks import REVISION

ANSWERS = {
    "/api/models/acme/wren/revision/main": json.dumps({"sha": REVISION}),
    "/api/models/acme/wren/revision/refs%2Fpr%2F1": json.dumps({"sha": "c" * 40}),
    "/api/models/acme/portal/revision/main": "<html>Sign in</html>",
}


@pytest.fixture
def hub(monkeypatch):
    """A scripted hub on loopback; yields the Authorization headers that it was sent."""
    tokens = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            self.send_response_only(200 if self.path in ANSWERS else 401)
            self.end_headers()
            self.wfile.write(ANSWERS.get(self.path, "").encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield tokens
        server.shutdown()


@pytest.fixture
def identity(hub, capsys):
    """The identity that the command prints, or else its complaint."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            app(["identity", *map(str, arguments)])
        printed, complaint = capsys.readouterr()
        if stopped.value.code:
            return complaint
        return ModelIdentity(**yaml.safe_load(printed)["model_identity"]).canonical_id

    return run


def test_a_weights_folder(identity, tmp_path):
    assert "holds no file" in identity(tmp_path)
    (tmp_path / "a").mkdir()
    (tmp_path / "a/b").write_text("1")
    (tmp_path / "a.bin").write_text("22")
    assert identity(tmp_path, "--name", "wren") == (
        "local:wren@bfcl-weight-manifest-v1:"
        "56f0c8bf156f31b25793bdf628dd689183318e4b925c8173be5202600734baf6"
    )
    (tmp_path / "a/.link").symlink_to("b")
    assert ".link is a link" in identity(tmp_path)


def test_a_hub_model(identity, hub, monkeypatch):
    assert identity("acme/wren") == f"huggingface:acme/wren@{REVISION}"
    monkeypatch.setenv("HF_TOKEN", "a-private-token")
    assert identity("acme/wren", "--revision", "refs/pr/1").endswith("c" * 40)
    assert hub == [None, "Bearer a-private-token"]


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        ("acme/gone", "set HF_TOKEN for a private model"),
        ("acme/portal", "HTTP 200 with no commit"),
        ("../weights/gone", "neither a folder nor a hub name"),
    ],
)
def test_a_model_that_cannot_be_pinned(identity, model, problem):
    assert problem in identity(model)
