import shutil
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab import Backend, Model, PaperlabError, Reply, Request, run
from pytest_paperlab.inference.reply_log import ReplyLog, key_maker

from support.server import Response
from support.suite import model, rows, write_suite


@pytest.fixture
def suite(tmp_path, server):
    def run_suite(cache=None, data=None, **changes):
        before = len(server.requests)
        result = run(write_suite(tmp_path, server, data, **changes), cache=cache)
        (measured,) = result.models.values()
        return measured, len(server.requests) - before

    return run_suite


@pytest.fixture
def log(tmp_path):
    return tmp_path / "results-run/replies/m.jsonl"


def test_by_default_the_model_is_asked_again_and_the_log_does_not_grow(suite, server, log):
    suite()
    server.answer = lambda request: "worse"
    result, sent = suite()
    assert (sent, result.scores["exact_match"].value) == (6, 0)
    assert log.read_text().count("\n") == 6
    assert suite("replay")[0].scores["exact_match"].value == 0


def test_replay_needs_no_key_writes_nothing_and_keeps_latency(suite, server, log):
    first, _ = suite()
    before = log.read_bytes()
    keyless = {"id": "openai/m", "params": {"api_base": server.url}}
    result, sent = suite("replay", models=[keyless])
    assert (sent, result.replies_reused, result.passed) == (0, 6, True)
    assert [r.latency_s for r in result.replies()] == [r.latency_s for r in first.replies()]
    missed, sent = suite("replay", data=rows(7))
    assert sent == 0
    assert "r6" in missed.violations[0]
    assert "no saved reply" in missed.violations[0]
    assert log.read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "asked_again"),
    [
        ({"prompt": "{text} "}, 6),
        ({"seed": 1}, 6),
        ({"repeats": 3}, 12),
        ({"data": [{"id": "new", "text": "new", "answer": "new"}, *rows(6)]}, 1),
        ({"concurrency": 1, "metrics": ["token_f1"]}, 0),
        ({"model": {"temperature": 0.1}}, 6),
        ({"model": {"id": "openai/other", "label": "m"}}, 6),
        ({"model": {"label": "renamed", "requests_per_minute": 1}}, 0),
        ({"model": {"params": {"api_key": "new", "extra_headers": {"X-Api-Key": "new"}}}}, 0),
    ],
    ids=str,
)
def test_a_reply_is_reused_only_for_the_same_request(suite, server, changes, asked_again):
    suite()
    changes = dict(changes)
    changes["models"] = [model(server, **changes.pop("model", {}))]
    assert suite("reuse", **changes)[1] == asked_again


def test_another_endpoint_or_a_mock_never_shares_replies(suite, server, tmp_path):
    class Mock(Backend):
        async def complete(self, request):
            return Reply("mocked")

    run(write_suite(tmp_path, server), backend=lambda model: Mock())
    assert suite("reuse")[1] == 6
    server.url += "/other"
    assert suite("reuse")[1] == 6


def test_replies_to_an_earlier_prompt_are_kept(suite):
    suite()
    suite(prompt="{text}!")
    suite(prompt="{text}!")
    assert suite("reuse")[1] == 0


def test_equal_rows_are_bought_once(suite, server):
    data = [{"id": n, "text": "same", "answer": "same"} for n in range(9)]
    result, sent = suite(data=data, models=[model(server, price={"input": 1e6, "output": 0})])
    assert (sent, result.row_count, result.cost_usd) == (1, 9, 10)


def test_errors_are_not_saved(suite, server):
    server.answer = lambda request: Response({"error": {"code": 400}})
    suite()
    server.answer = lambda request: request.prompt
    assert suite("reuse")[1] == 6


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-20],
        lambda text: text.replace(b"word3", b"word9"),
        lambda text: text[:30] + b"\0\xff" + text[32:],
        lambda text: text[:40] + text.partition(b"\n")[2],
    ],
    ids=["cut", "altered", "garbled", "cut and joined"],
)
def test_a_damaged_line_costs_one_reply(suite, log, damage):
    suite()
    log.write_bytes(damage(log.read_bytes()))
    result, sent = suite("reuse")
    assert (sent, result.scores["exact_match"].value) == (1, 1)
    assert "1 damaged line" in result.warnings[0]
    assert suite("replay")[0].warnings == []


def test_logs_survive_windows_line_ends_and_may_lie_side_by_side(suite, log):
    suite()
    lines = log.read_bytes().replace(b"\n", b"\r\n").splitlines(keepends=True)
    shutil.rmtree(log.parent)
    log.parent.mkdir()
    log.with_name("shard-1.jsonl").write_bytes(b"".join(lines[:2]))
    log.with_name("shard-2.jsonl").write_bytes(b"".join(lines[2:]))
    assert suite("replay")[0].passed


def test_a_neighbouring_log_may_hold_several_models(suite, server, log):
    suite(models=[model(server, "other", label="m")])
    lines = log.read_bytes()
    log.unlink()
    suite()
    log.with_name("all.jsonl").write_bytes(lines + log.read_bytes())
    log.unlink()
    assert suite("reuse")[1] == 0


def test_a_file_that_is_no_log_is_left_alone(server, tmp_path):
    (tmp_path / "m.jsonl").write_text(mine := '{"question": "mine"}')
    with pytest.raises(PaperlabError, match="not a log of replies"):
        run(write_suite(tmp_path, server, cache={"path": "."}))
    assert (tmp_path / "m.jsonl").read_text() == mine


def test_a_newer_format_is_refused_and_left_alone(suite, log):
    suite()
    body = b'{"format":2,"key":"ab","run":"x"'
    log.write_bytes(newer := body + b',"crc":"%08x"}\n' % zlib.crc32(body))
    with pytest.raises(PaperlabError, match="upgrade"):
        suite()
    assert log.read_bytes() == newer


def test_keys_stay_what_stored_logs_have():
    model = Model(id="openai/m", label="m", settings={"temperature": 0.0, "api_key": "k"})
    request = Request([{"role": "user", "content": "é"}], tag="1")
    assert key_maker(model, "http://host/v1")(request) == "1cd5a033975959b4fe586da845fb69ef"


@given(st.text(st.characters()) | st.just('{"format":1,"key":"a","run":""}\n\u2028\ud800'))
def test_any_reply_comes_back_as_it_was(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("log") / "m.jsonl"
    written = ReplyLog(path, "m", "refresh", "run")
    with path.open("wb", buffering=0) as written._file:
        written.put("key", Reply(text, raw=text))
    read = ReplyLog(path, "m", "replay", "")
    read.read()
    assert (read.get("key").text, read.get("key").raw) == (text, text)
