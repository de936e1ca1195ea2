import asyncio
import gc
import json
import threading

import pytest
import trustme

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.packs.build import build_from_pack
from pytest_paperlab.toolcalls.packs.failures import NotJson, OracleFailure, OracleTimeout
from pytest_paperlab.toolcalls.packs.pack import load_pack

from support.oracle_endpoint import OracleEndpoint
from support.packs import CLOCK, PORTS, built_rows, one_call, with_oracle, with_session, write_pack
from support.server import Response

POLICY = "BFCL_ENDPOINT_CREDENTIAL_POLICY"
AUTH = {"bearer_token_env": "ORACLE_TOKEN", "headers": {"X-Tenant": "ORACLE_TENANT"}}
ASSERTIONS = """
def fine(*, state, trace, task, ctx):
    assert len(state["fixtures"]["ports"]) >= 5 and len(trace) == 1
"""


@pytest.fixture
def endpoint(tmp_path):
    held_out = {"fixtures": {"ports": ["P1"]}, "policy": {"fixtures_in_backend_state": False}}
    folder = write_pack(tmp_path / "python", held_out=held_out, assertions=ASSERTIONS)
    with OracleEndpoint(folder) as endpoint:
        endpoint.pack = lambda **keys: load_pack(endpoint.write_pack(tmp_path / "remote", **keys))
        yield endpoint


def get_port(oracle, **options):
    return one_call(oracle, "get_port", port_id="P1", **options)


def on(endpoint, method, ending, answer):
    endpoint.intercept = lambda request: (
        answer() if request.method == method and request.path.endswith(ending) else None
    )


def test_both_kinds_of_oracle_build_the_same_rows(endpoint, tmp_path):
    rows = built_rows(endpoint.pack().root, tmp_path / "a")
    assert rows == built_rows(endpoint.pack_folder, tmp_path / "b")
    oracle = json.loads((tmp_path / "a/run_manifest.json").read_text())["oracle"]
    assert oracle == {"kind": "endpoint", "endpoint_metadata": endpoint.identity}
    assert (endpoint.sessions_made, endpoint.sessions) == (12, {})


def test_the_requests_of_an_episode(endpoint):
    async def use(session):
        await session.call("dock_at", {"days": 1}, 2)
        assert (await session.state()).value["docked"] == [{"days": 1}]
        await session.close()

    with_session(endpoint.pack(), use)
    session = "/oracle/v1/sessions/session%2F1%20%C3%A9%3F"
    context = {"clock": CLOCK, "seed": 2**63 + 1, "timeout_s": 20, "task_id": "task"}
    assert [(each.method, each.path, each.body) for each in endpoint.requests] == [
        ("POST", "/oracle/v1/sessions", {"context": context, "fixtures": {"ports": PORTS[1:]}}),
        (
            "POST",
            f"{session}/calls",
            {"name": "dock_at", "arguments": {"days": 1}, "turn_index": 2},
        ),
        ("GET", f"{session}/state", None),
        ("DELETE", session, None),
    ]
    headers = endpoint.requests[0].headers
    assert headers["accept"] == headers["content-type"] == "application/json"


@pytest.mark.parametrize(
    ("response", "kind", "message"),
    [
        (Response(b"sorry", 503), OracleFailure, r"\{id\}/calls gave HTTP 503: sorry"),
        (Response(b"", 307, {"Location": "/oracle/v1/tools"}), OracleFailure, "HTTP 307"),
        (Response(b"<html>"), NotJson, "not JSON"),
        (Response(b'{"a": 1e999}'), NotJson, "not JSON"),
        (Response({"a": "x" * 2000}), OracleFailure, "larger than max_response_bytes"),
    ],
)
def test_a_bad_reply_is_a_failure_and_is_not_retried(endpoint, response, kind, message):
    on(endpoint, "POST", "/calls", lambda: response)
    with pytest.raises(OracleFailure, match=message) as caught:
        with_oracle(endpoint.pack(max_response_bytes=2000), get_port)
    assert caught.type is kind
    assert [each.method for each in endpoint.requests] == ["POST", "POST", "DELETE"]


def test_a_private_session_does_not_repeat_the_endpoints_words(endpoint):
    on(endpoint, "POST", "/calls", lambda: Response(b"no row P1", 500))
    with pytest.raises(OracleFailure, match=r"gave HTTP 500$"):
        with_oracle(endpoint.pack(), lambda oracle: get_port(oracle, full_fixtures=True))
    assert endpoint.requests[0].body["fixtures"] == {"ports": PORTS}


def test_an_oversize_request_is_not_sent(endpoint):
    with pytest.raises(OracleFailure, match="larger than max_request_bytes"):
        with_oracle(endpoint.pack(max_request_bytes=100), get_port)
    assert not endpoint.requests


def test_another_authoritys_certificate_is_refused(endpoint):
    endpoint.authority = trustme.CA()
    with pytest.raises(OracleFailure, match=r"certificate was refused.*ca_bundle_path"):
        with_oracle(endpoint.pack(), get_port)
    assert not endpoint.requests


@pytest.mark.parametrize("change", [{"oracle_version": "2"}, {"principal_digest": "x"}])
def test_another_identity_fails_the_reset_and_the_session_is_deleted(endpoint, change):
    endpoint.identity |= change
    with pytest.raises(OracleFailure, match="not the pinned one"):
        with_oracle(endpoint.pack(), get_port)
    assert (endpoint.sessions_made, endpoint.sessions) == (1, {})


def test_a_build_checks_the_attestation_and_is_not_gold_without_one(endpoint, tmp_path):
    root = endpoint.pack().root
    endpoint.attestation["changed"] = True
    with pytest.raises(PaperlabError, match="not the expected_digest"):
        build_from_pack(root, tmp_path / "out")
    unattested = endpoint.write_pack(tmp_path / "unattested", attestation=None).parent
    assert not built_rows(unattested, tmp_path / "out", tasks_per_category=1)[0].gold_eligible


def test_a_session_is_deleted_after_a_timeout(endpoint):
    given_up = threading.Event()
    on(endpoint, "POST", "/calls", lambda: given_up.wait(20) and Response())

    async def use(session):
        session.deadline = asyncio.get_running_loop().time() + 0.05
        with pytest.raises(OracleTimeout):
            await session.call("get_port", {}, 0)
        given_up.set()
        await session.close()
        assert not endpoint.sessions

    with_session(endpoint.pack(), use)


@pytest.mark.filterwarnings("error")
def test_no_socket_is_left_open_to_a_server_that_hangs(endpoint):
    on(endpoint, "POST", "/calls", endpoint.stopping.wait)

    async def use(session):
        session.deadline = asyncio.get_running_loop().time() + 0.05
        with pytest.raises(OracleTimeout):
            await session.call("get_port", {}, 0)

    with_session(endpoint.pack(), use)
    gc.collect()


@pytest.mark.parametrize("during", ["/sessions", "/calls"])
def test_a_session_is_deleted_after_a_cancellation(endpoint, during):
    arrived, cancelled = threading.Event(), threading.Event()
    on(endpoint, "POST", during, lambda: arrived.set() or (cancelled.wait(20) and None))

    async def use(oracle):
        episode = asyncio.create_task(get_port(oracle))
        await asyncio.to_thread(arrived.wait, 20)
        episode.cancel()
        await asyncio.wait([episode])
        cancelled.set()

    with_oracle(endpoint.pack(), use)
    assert (endpoint.sessions_made, endpoint.sessions) == (1, {})


def test_a_failed_delete_is_a_failure_of_close(endpoint):
    on(endpoint, "DELETE", "", lambda: Response(status=500))
    with pytest.raises(OracleFailure, match="DELETE"):
        with_session(endpoint.pack(), lambda session: session.close())


@pytest.fixture
def grant(tmp_path, monkeypatch):
    monkeypatch.setenv("ORACLE_TOKEN", "token-value")
    monkeypatch.setenv("ORACLE_TENANT", "tenant-value")
    monkeypatch.delenv(POLICY, raising=False)

    def grant(url, *references):
        grants = [{"base_url": url, "credential_references": references}]
        policy = {"schema_version": "bfcl-endpoint-credential-policy-v1", "grants": grants}
        (tmp_path / "policy.json").write_text(json.dumps(policy))
        monkeypatch.setenv(POLICY, str(tmp_path / "policy.json"))

    return grant


def test_granted_credentials_are_sent_and_never_shown(endpoint, grant):
    grant(endpoint.url + "/", "ORACLE_TOKEN", {"resolver": "environment", "name": "ORACLE_TENANT"})
    on(endpoint, "POST", "/calls", lambda: Response(b"token-value is wrong", 401))
    with pytest.raises(OracleFailure, match="<redacted> is wrong"):
        with_oracle(endpoint.pack(auth=AUTH), get_port)
    sent = {(each.headers["authorization"], each.headers["x-tenant"]) for each in endpoint.requests}
    assert sent == {("Bearer token-value", "tenant-value")}


def test_nothing_is_sent_without_a_grant_of_every_credential(endpoint, grant, monkeypatch):
    pack = endpoint.pack(auth=AUTH)

    def refused(message):
        with pytest.raises(PaperlabError, match=message):
            with_oracle(pack, get_port)

    refused(POLICY)
    grant(endpoint.url + "/other", "ORACLE_TOKEN", "ORACLE_TENANT")
    refused("asks to send ORACLE_TENANT, ORACLE_TOKEN")
    grant(endpoint.url, "ORACLE_TOKEN")
    refused("asks to send ORACLE_TENANT to")
    grant(endpoint.url, "ORACLE_TOKEN", "ORACLE_TENANT")
    monkeypatch.delenv("ORACLE_TOKEN")
    refused("set ORACLE_TOKEN")
    assert not endpoint.requests


def test_a_secret_manager_is_refused_with_the_alternative(endpoint, grant):
    reference = {"resolver": "secret_manager", "name": "oracle/token", "provider": "vault"}
    grant(endpoint.url, reference)
    with pytest.raises(PaperlabError, match="export it as an environment variable"):
        with_oracle(endpoint.pack(auth={"bearer_token_ref": reference}), get_port)
