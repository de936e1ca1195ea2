import asyncio
import json
import ssl
import sys
from datetime import date
from importlib.metadata import version

import pytest
import trustme
from packaging.version import Version

from pytest_paperlab import Backend, Model, Reply, run
from pytest_paperlab.config.secrets import redact, redact_settings, remember_secrets_in
from pytest_paperlab.inference.completions import reply_from
from pytest_paperlab.inference.prices import price_of
from pytest_paperlab.inference.providers import PROVIDERS, base_url_of, direct_backend

from support.server import Response, Server, completion
from support.suite import KEY, config, model, rows, run_pytest, write_suite

SETTINGS = {
    "temperature": 0.5,
    "max_tokens": 7,
    "top_p": 0.9,
    "seed": 3,
    "stop": ["\n"],
    "frequency_penalty": 0.1,
    "presence_penalty": 0.2,
    "logit_bias": {"5": 1},
    "logprobs": True,
    "response_format": {"type": "json_object"},
    "top_k": 4,
    "min_p": 0.1,
    "repetition_penalty": 1.1,
    "chat_template_kwargs": {"enable_thinking": False},
    "provider": {"order": ["a"]},
}


def ask(server, entry, **arguments):
    prompt = {"system": "Be brief.", "user": "Say «{text}»"}
    changes = {"models": [{**entry, "label": "m"}], "prompt": prompt, "seed": 1}
    return run(config(server, **changes), data=rows(1), **arguments).models["m"]


@pytest.mark.parametrize(
    "model_id", ["openai/gpt-4o-mini", *(f"{name}/org/some-model" for name in PROVIDERS)]
)
@pytest.mark.parametrize("everything", [False, True], ids=["defaults", "all settings"])
def test_the_direct_client_sends_what_litellm_sends(server, model_id, everything):
    params = {"api_base": server.url, "api_key": KEY}
    if everything:
        params |= {name: SETTINGS[name] for name in PROVIDERS[model_id.split("/")[0]].settings}
        params |= {"extra_body": {"guided": ["a"]}, "extra_headers": {"X-Team": "blue"}}
    for force_litellm in (False, True):
        assert ask(server, {"id": model_id, "params": params}, force_litellm=force_litellm).passed
    ours, theirs = server.requests
    assert ours.headers["user-agent"].startswith("paperlab")
    assert not theirs.headers["user-agent"].startswith("paperlab")
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    for name in ("authorization", "content-type", "x-team"):
        assert ours.headers.get(name) == theirs.headers.get(name)


def test_no_openai_model_that_litellm_rewrites_goes_direct():
    from pytest_paperlab.inference.through_litellm import _litellm

    litellm = _litellm()
    settings = {name: SETTINGS[name] for name in ("temperature", "max_tokens", "response_format")}
    direct = [
        name
        for name, entry in litellm.model_cost.items()
        if entry.get("litellm_provider") == "openai"
        and direct_backend(Model(id=f"openai/{name}", label="m", settings=settings))
    ]
    assert "gpt-4o-mini" in direct
    for name in direct:
        sent = litellm.get_optional_params(
            model=name, custom_llm_provider="openai", drop_params=True, **settings
        )
        assert {key: sent.get(key) for key in settings} == settings, name


def test_settings_that_a_model_lacks_are_listed(server):
    result = ask(server, model(server, "o3-mini", max_tokens=5))
    assert server.requests[0].body["max_completion_tokens"] == 5
    assert result.warnings == [
        "temperature was not sent: the model does not take it",
        "max_tokens was sent as max_completion_tokens",
    ]


def test_anthropics_wire_format_goes_through_litellm(server, monkeypatch):
    reply = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-scripted",
        "content": [{"type": "text", "text": "word0"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 9, "output_tokens": 2},
    }
    overloaded = Response({"type": "error", "error": {"type": "overloaded_error"}}, 529)
    server.answer = lambda request: Response(reply) if request.attempt > 1 else overloaded
    entry = {"id": "anthropic/claude-scripted", "params": {"api_base": server.url[:-3]}}
    assert "ANTHROPIC_API_KEY" in ask(server, entry).stopped
    assert server.requests == []

    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    result = ask(server, entry)

    assert result.scores["exact_match"].value == 1
    assert next(result.replies()).input_tokens == 9
    assert [request.path for request in server.requests] == ["/v1/messages"] * 2
    assert server.requests[0].headers["x-api-key"] == KEY
    assert "Be brief." in json.dumps(server.requests[0].body["system"])
    assert result.warnings == ["seed was not sent: the model does not take it"]


def test_litellm_leaves_pytest_clean(pytester, server):
    write_suite(pytester.path, server)
    (pytester.path / ".env").write_text("PLANTED=1")
    pytester.makepyfile("import os\ndef test_env(): assert 'PLANTED' not in os.environ")
    result = pytester.runpytest_subprocess("--paperlab-backend=litellm", "-W", "error")
    result.assert_outcomes(passed=3)
    assert (result.ret, result.errlines) == (0, [])


def test_a_key_under_another_name_is_not_missing(server, monkeypatch):
    monkeypatch.setenv("OR_API_KEY", KEY)
    entry = {"id": "openrouter/a/b", "params": {"api_base": server.url}}
    assert ask(server, entry, force_litellm=True).passed


with_recent_litellm = pytest.mark.skipif(
    Version(version("litellm")) < Version("1.88"), reason="it sends an empty key to the provider"
)


@pytest.mark.parametrize(
    ("model_id", "params", "said"),
    [
        pytest.param("gemini/x", {}, "GEMINI_API_KEY", marks=with_recent_litellm),
        ("openai/o3-mini", {}, "OPENAI_API_KEY"),
        ("anthropic/x", {"api_key": KEY, "response_format": 5}, "response_format"),
    ],
)
def test_what_litellm_refuses_to_send_is_not_retried(server, monkeypatch, model_id, params, said):
    monkeypatch.setenv("GEMINI_API_KEY", "")
    monkeypatch.setenv("OPENAI_API_KEY", "")
    result = ask(server, {"id": model_id, "params": {"api_base": server.url, **params}})
    assert said in result.stopped
    assert (result.requests_sent, server.requests) == (1, [])


def test_first_replies_stay_whole_while_litellms_threads_build_its_models(pytester, server):
    pytester.makeconftest("import sys; sys.setswitchinterval(1e-4)")
    write_suite(pytester.path, server, rows(32), concurrency=16)
    case = run_pytest(pytester, "--paperlab-backend=litellm").cases["test_model[m]"]
    assert (case.outcome, case.json("metric.exact_match")) == ("passed", 1)


def test_litellms_own_warnings_fail_no_later_file(pytester, server):
    write_suite(pytester.path / "first", server, models=[model(server, "o3-mini")])
    write_suite(pytester.path / "later", server, models=[model(server, id="mistral/x")])
    run_pytest(pytester, "-W", "error").assert_outcomes(passed=4)


def test_an_unknown_provider_is_named(server):
    assert "no provider called 'opnai'" in ask(server, {"id": "opnai/x"}).stopped


def test_the_base_url_and_key_come_from_the_usual_variables(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    server.answer = lambda request: Response(status=401)
    assert "the key in OPENAI_API_KEY was refused" in ask(server, {"id": "openai/x"}).stopped
    assert server.requests[0].path == "/v1/chat/completions"
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_variable_that_litellm_ignores_does_not_name_the_endpoint(server, monkeypatch):
    monkeypatch.setenv("GROQ_BASE_URL", server.url)
    assert base_url_of(Model(id="groq/m", label="m")) == PROVIDERS["groq"].base_url


def test_proxy_variables_are_honoured(server, monkeypatch):
    proxy = Server()
    monkeypatch.setenv("HTTP_PROXY", proxy.url[:-3])
    ask(server, model(server))
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
    ask(server, model(server))
    proxy.stop()
    assert [request.path for request in proxy.requests] == [f"{server.url}/chat/completions"]
    assert proxy.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert proxy.requests[0].headers["content-type"] == "application/json"
    assert len(server.requests) == 1


@pytest.fixture
def tunnels(server, monkeypatch):
    """Makes the server a proxy that refuses every tunnel; holds the headers that it was sent."""
    seen = []

    def refuse(handler):
        seen.append(str(handler.headers))
        handler.send_error(407)

    monkeypatch.setattr(server.RequestHandlerClass, "do_CONNECT", refuse, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", server.url[:-3].replace("//", "//me:pw@"))
    server.url = server.url.replace("http", "https")
    return seen


def test_a_proxy_gets_its_own_credentials_and_never_the_providers(server, tunnels):
    ask(server, model(server, params={"extra_headers": {"X-Api-Key": KEY}}))
    assert "Proxy-Authorization: Basic bWU6cHc=" in tunnels[0]
    assert KEY not in "".join(tunnels)


def test_a_proxy_that_cannot_be_used_stops_the_model(server, tunnels, monkeypatch):
    assert "the proxy refused to connect: HTTP 407" in ask(server, model(server)).stopped
    monkeypatch.setenv("HTTPS_PROXY", server.url.replace("https", "socks5"))
    assert "only HTTP proxies" in ask(server, model(server)).stopped
    assert len(tunnels) == 1


def test_a_long_header_does_not_lose_the_reply(server):
    server.answer = lambda request: Response(completion("x").body, 200, {"Link": "a" * 20_000})
    assert ask(server, model(server)).error_count == 0


@pytest.mark.parametrize(
    "params", [{"extra_body": {"since": date(2020, 1, 1)}}, {"extra_headers": {"a\nb": "c"}}]
)
def test_settings_that_cannot_be_sent_stop_the_model(server, params):
    assert "cannot use" in ask(server, model(server, params=params)).stopped


def test_certificates_are_checked_against_the_named_authority(server, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), None)
    server.url = server.url.replace("http", "https")
    assert ask(server, model(server)).error_code == "certificate_refused"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert ask(server, model(server)).passed


def test_prices_are_litellms():
    from pytest_paperlab.inference.through_litellm import _litellm

    for model_id in ("openai/gpt-4o-mini", "gemini/gemini-2.5-flash", "anthropic/claude-haiku-4-5"):
        expected = _litellm().cost_per_token(model_id, prompt_tokens=100, completion_tokens=10)
        price = price_of(Model(id=model_id, label="m"))
        assert price.of_tokens(100, 10) == pytest.approx(sum(expected))
    assert price_of(Model(id="hosted_vllm/gpt-4o-mini", label="m")) is None


@pytest.mark.parametrize("force_litellm", [False, True], ids=["direct", "litellm"])
def test_a_reply_without_usage_has_an_unknown_cost(server, force_litellm):
    server.answer = lambda request: completion("x", usage=None)
    changes = {
        "models": [model(server, "gpt-4o-mini")],
        "gates": [{"metric": "cost_usd", "max": 9}],
    }
    result = run(config(server, **changes), data=rows(1), force_litellm=force_litellm)
    assert result.models["gpt-4o-mini"].cost_usd is None
    assert not result.passed


@pytest.mark.parametrize(
    ("usage", "output_tokens", "cost"),
    [
        ({"prompt_tokens": 0, "completion_tokens": 0}, None, None),
        ({"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 66}, 61, None),
        ({"cost": 2, "cost_details": {"upstream_inference_cost": 2}}, None, 2),
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 20}}, None, 21),
        ({"cost": 0, "is_byok": True}, None, None),
    ],
)
def test_usage_counts_all_that_is_billed(usage, output_tokens, cost):
    reply = reply_from(completion("x", usage=usage).body)
    assert (reply.output_tokens, reply.cost_usd) == (output_tokens, cost)


def test_no_reply_is_timed_while_another_backend_starts(server):
    class SlowToStart(Backend):
        async def start(self):
            await asyncio.sleep(0.2)
            sent_meanwhile.extend(server.requests)

        async def complete(self, request):
            return Reply("x")

    sent_meanwhile = []
    result = run(
        config(server, models=[model(server, "a"), model(server, "b")]),
        data=rows(2),
        backend=lambda model: SlowToStart() if model.label == "b" else None,
    )
    assert (sent_meanwhile, len(server.requests), result.passed) == ([], 2, True)


@pytest.fixture
def app(tmp_path, server, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])

    def run_app(source, folder="suite", module="my_app", **arguments):
        models = [{"id": f"python/{module}:answer", "label": "m"}]
        path = write_suite(tmp_path / folder, server, rows(2), models=models)
        if source is not None:
            file = path.parent / f"{module.replace('.', '/')}.py"
            file.parent.mkdir(exist_ok=True)
            file.write_text(source)
        return run(path, **arguments).models["m"]

    return run_app


def test_each_suite_runs_its_own_application_and_always_runs_it(app, tmp_path):
    for folder, word in (("a", "word0"), ("b", "none")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "my_words.py").write_text(f"WORD = {word!r}")
    source = "import my_words\n{}def answer(messages): return my_words.WORD"
    assert app(source.format(""), "a").scores["exact_match"].value == 0.5
    replayed = app(source.format("async "), "b", cache="replay")
    assert (replayed.scores["exact_match"].value, replayed.requests_sent) == (0, 2)


@pytest.mark.parametrize("module", ["my_app", "my_package.app"])
def test_an_earlier_suites_application_never_stands_in(app, module):
    for folder in "ab":
        result = app(f"def answer(messages): return {folder!r}", folder, module)
        assert result.outcomes[0].output == folder
    assert "No module named 'my_" in app(None, "c", module).stopped


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def answer(m): return next(iter([]))", "StopIteration: (my_app.py:1)"),
        ("import asyncio\nasync def answer(m): raise asyncio.CancelledError", "raised Cancelled"),
        ("def answer(m): return 1 / 0", "raised ZeroDivisionError: division by zero (my_app.py:1)"),
        ("async def answer(m): raise SystemExit(3)", "raised SystemExit"),
        ("def answer(m): pass", "returned NoneType, not str"),
        ("def anwser(m): pass", "cannot load my_app:answer: AttributeError"),
    ],
)
def test_a_broken_application_is_an_error_not_a_wrong_answer(app, source, said):
    result = app(source)
    assert said in result.outcomes[0].error
    assert not result.passed


@pytest.mark.parametrize(
    "variable", ["SEARCH_TOKEN", "AZURE_OPENAI_KEY", "AWS_BEARER_TOKEN_BEDROCK"]
)
def test_a_key_that_an_application_loads_and_quotes_is_masked(app, monkeypatch, variable):
    monkeypatch.setenv(variable, "")
    secret = f"value-of-{variable}"
    source = f"import os\nos.environ[{variable!r}] = {secret + chr(10)!r}\n"
    result = app(source + f"def answer(m): raise ValueError({secret!r})")
    assert "ValueError: <redacted>" in result.outcomes[0].error


def test_credentials_are_masked_in_odd_places():
    assert redact_settings("http://me:p@ss@host/a@b") == "http://<redacted>@host/a@b"
    names = ("oci_key", "aws_web_identity_token", "watsonx_token")
    assert set(redact_settings(dict.fromkeys(names, "x")).values()) == {"<redacted>"}
    remember_secrets_in({"fallbacks": [{"api_key": "key-in-a-list"}]})
    assert redact("bad key-in-a-list") == "bad <redacted>"
