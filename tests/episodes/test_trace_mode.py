import asyncio
import json
import time

import pytest

from pytest_paperlab import run
from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.inference.messages import Backend, Reply
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.toolcalls.benchmark.task import make_task

from support.benchmarks import (
    HOLD_CRATE,
    KEY_VARIABLE,
    call_turn,
    candidate,
    crate_task,
    publication,
    say,
    write_envelope,
)
from support.episodes import (
    artifact,
    calling,
    crates,
    follower,
    keep_only,
    served_config,
    task_results,
)
from support.server import Response
from support.suite import KEY

QUICK = RetryPolicy(base_delay=0.001)


def test_the_candidate_sees_its_own_turns_and_no_gold_one(tmp_path, server):
    first, second = ({"crate_id": name, "days": 3} for name in ("K-1", "K-2"))
    messages = [
        say("user", "Hold both."),
        *call_turn(("hold_crate", first, "one"), ("hold_crate", second, "two")),
        say("assistant", "Gold words."),
    ]
    publication(tmp_path, [make_task(messages, [HOLD_CRATE], task_id="t", call_order="any")])
    swapped = calling(("hold_crate", second), ("hold_crate", first))
    server.answer = lambda request: "Done." if request.body["messages"][1:] else swapped
    inference = {"seed": 7, "provider_extensions": {"vllm.v1": {"top_k": 20}}}
    candidates = [candidate(url=server.url, inference=inference)]

    assert run(served_config(tmp_path, server, candidates=candidates)).passed
    request = server.requests[1]
    assert request.raw.decode() == canonical_json(request.body)
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.body == {
        "model": "wren",
        "tools": [HOLD_CRATE],
        "tool_choice": "auto",
        "temperature": 0,
        "max_tokens": 256,
        "seed": 7,
        "top_k": 20,
        "messages": [
            say("user", "Hold both."),
            {
                "role": "assistant",
                "tool_calls": swapped.body["choices"][0]["message"]["tool_calls"],
            },
            {"role": "tool", "tool_call_id": "own_0", "content": '"two"'},
            {"role": "tool", "tool_call_id": "own_1", "content": '"one"'},
        ],
    }


def test_a_bad_reply_fails_its_task_alone_and_replays_the_same(tmp_path, server, monkeypatch):
    monkeypatch.setattr("pytest_paperlab.inference.direct.MAX_REPLY_BYTES", 100_000)
    malformed = [b"\xff\xfe", b"<html>", b"[]", b'{"choices": []}', b"[" * 50_000, b" " * 100_001]
    arguments = [
        '{"days": 1e999}',
        '{"days": NaN}',
        '{"a":' * 500 + "1" + "}" * 500,
        '{"\ud800": 1}',
    ]
    answers = [*map(Response, malformed), *(calling(("hold_crate", text)) for text in arguments)]
    config = crates(tmp_path, server, answers, count=11, limits={"max_retries": 2})

    model = run(config).models["wren"]
    statuses = [row["episode_status"] for row in task_results(tmp_path)]
    assert statuses == ["malformed_response"] * 6 + ["candidate_mismatch"] * 4 + ["completed"]
    assert (model.error_count, model.requests_sent) == (0, 12)

    report = artifact(tmp_path)
    keep_only(tmp_path / "results", "eval_report.json", "candidate_io_cache.jsonl")
    replayed = run(config, cache="replay").models["wren"]
    assert [each.reason for each in replayed.outcomes] == [each.reason for each in model.outcomes]
    assert artifact(tmp_path) == report


def test_infrastructure_failures_are_retried_by_status_and_never_saved(tmp_path, server):
    inside = Response({"error": {"code": 502, "message": "upstream is down"}})
    answers = [*(Response(status=status) for status in (429, 503, 400, 404, 501, 302)), inside]
    config = crates(tmp_path, server, answers, count=8, limits={"max_retries": 2})

    model = run(config, retry=RetryPolicy(base_delay=0.001, max_attempts=9)).models["wren"]
    assert [each.attempts for each in model.outcomes] == [3, 3, 1, 1, 1, 1, 3, 2]
    assert "upstream is down" in model.outcomes[6].error
    assert model.scores["task_success_rate"].value == 1 / 8
    assert model.violations[0].startswith("error_rate 0.875")
    blames = {
        each["attribution"] for row in task_results(tmp_path) for each in row["failure_records"]
    }
    assert blames == {"infrastructure"}

    server.answer = follower([crate_task(number + 1) for number in range(8)])
    again = run(config).models["wren"]
    assert (again.passed, again.requests_sent, again.replies_reused) == (True, 14, 2)


def test_all_attempts_share_the_candidate_timeout(tmp_path, server):
    limits = {"candidate_timeout_s": 0.2, "max_retries": 5}
    config = crates(tmp_path, server, [lambda _: server.stopping.wait()], count=1, limits=limits)
    (outcome,) = run(config, retry=QUICK).models["wren"].outcomes
    assert (outcome.attempts, "timed out" in outcome.error) == (1, True)


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_key_aborts_with_no_scores(tmp_path, server, status):
    refusal = Response({"error": {"message": f"bad key {KEY}"}}, status)
    config = crates(tmp_path, server, [None, refusal], count=9, limits={"max_parallel_tasks": 1})
    result = run(config)
    model = result.models["wren"]
    assert (model.error_code, len(server.requests)) == ("eval_candidate_authentication_failed", 3)
    assert KEY not in model.stopped
    assert model.scores["task_success_rate"].value is None
    assert (artifact(tmp_path)["candidates"], result.passed) == ([], False)
    assert "run.partial" in artifact(tmp_path)["non_publication_reasons"]


def test_a_missing_key_is_named(tmp_path, server, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    model = run(crates(tmp_path, server)).models["wren"]
    assert (model.error_code, server.requests) == ("eval_candidate_credentials_missing", [])
    assert KEY_VARIABLE in model.stopped


def test_waiting_for_the_spending_limit_is_not_the_candidates_time(tmp_path, server, monkeypatch):
    async def wait_for_room(self, amount):
        await asyncio.sleep(0.6)

    monkeypatch.setattr("pytest_paperlab.inference.budget.Budget._set_aside", wait_for_room)
    limits = dict.fromkeys(("tool_timeout_s", "candidate_timeout_s", "episode_timeout_s"), 0.5)
    crates(tmp_path, server, count=1, limits=limits)
    envelope = write_envelope(tmp_path, prices={"wren": {"input": 1, "output": 5}})
    model = run(envelope, max_cost=1).models["wren"]
    assert (model.passed, model.cost_usd) == (True, pytest.approx(40e-6))


def test_an_episode_out_of_time_is_the_infrastructures(tmp_path, server):
    class Blocking(Backend):
        async def complete(self, request):
            time.sleep(0.06)
            answer = calling(("hold_crate", {"crate_id": "K-1", "days": 3}))
            return Reply(None, raw=json.dumps(answer.body))

    limits = dict.fromkeys(("tool_timeout_s", "candidate_timeout_s", "episode_timeout_s"), 0.05)
    run(crates(tmp_path, server, count=1, limits=limits), backend=lambda model: Blocking())
    (row,) = task_results(tmp_path)
    assert (row["episode_status"], row["non_candidate_stop"]) == ("episode_timeout", True)


def test_unparsed_arguments_go_back_once_for_repair(tmp_path, server):
    def answer(request):
        messages = request.body["messages"]
        if messages[-1]["role"] == "tool":
            assert len(messages) == 4, "the repair is no part of the conversation"
            return "Done."
        is_mended = "K-1" in messages[1]["content"] and "are not JSON" in request.prompt
        return calling(("hold_crate", {"crate_id": "K-1", "days": 3} if is_mended else "{days: 3"))

    config = crates(tmp_path, server, count=2, scoring={"allow_llm_repair": True})
    server.answer = answer
    for cache in ("refresh", "replay"):
        model = run(config, cache=cache).models["wren"]
        assert model.scores["task_success_rate"].per_row.tolist() == [1, 0]
        assert (model.scores["repair_rate"].value, len(server.requests)) == (1, 5)
        assert artifact(tmp_path)["candidates"][0]["repairs"] == 2
        keep_only(tmp_path / "results", "candidate_io_cache.jsonl")


def test_a_stand_in_is_never_publishable_and_never_passes_for_the_model(tmp_path, server):
    class Talker(Backend):
        async def complete(self, request):
            return Reply("I would rather not.")

    config = crates(tmp_path, server, publication={"requested": True})
    result = run(config, backend=lambda model: Talker())
    assert result.non_publication_reasons == ["candidates[wren].backend_override"]
    assert result.models["wren"].outcomes[0].output == "I would rather not."
    assert not artifact(tmp_path)["publication_allowed"]
    real = run(config).models["wren"]
    assert (real.requests_sent, real.scores["task_success_rate"].value) == (6, 1)


def test_a_large_benchmark_stops_early_unless_it_is_to_be_published(tmp_path, server):
    crates(tmp_path, server, count=80)
    gates = [{"metric": "task_success_rate", "min": 0.5}, {"metric": "error_rate", "max": 0.5}]
    envelope = write_envelope(tmp_path, gates=gates)
    result = run(envelope, early_stop=True)
    assert (result.passed, "run.partial" in result.non_publication_reasons) == (True, True)
    assert len(task_results(tmp_path)) == result.models["wren"].row_count < 80
    served_config(tmp_path, server, publication={"requested": True})
    assert run(envelope, early_stop=True).models["wren"].row_count == 80


@pytest.mark.parametrize(
    ("name", "code"),
    [("eval.yaml", "eval_cli_invalid"), ("eval_config.yaml", "eval_config_schema_invalid")],
)
def test_broken_yaml_is_refused_with_its_files_code(tmp_path, server, name, code):
    crates(tmp_path, server)
    write_envelope(tmp_path)
    with (tmp_path / name).open("a") as file:
        file.write("more: [")
    with pytest.raises(PaperlabError, match="not valid YAML") as caught:
        run(tmp_path / name)
    assert caught.value.code == code


def test_an_envelope_that_names_what_the_config_lacks_is_refused(tmp_path, server):
    crates(tmp_path, server)
    gates = [{"metric": "state_match_rate", "min": 1, "by": "catgory", "models": ["wern"]}]
    envelope = write_envelope(
        tmp_path, gates=gates, prices={"x": {"input": 1, "output": 1}}, statistics={"baseline": "y"}
    )
    with pytest.raises(PaperlabError) as refusal:
        run(envelope)
    assert [(each.field, each.line) for each in refusal.value.violations] == [
        *(("gates[0].metric", 5), ("gates[0].by", 7), ("gates[0].models[0]", 9)),
        *(("prices.x", 11), ("statistics.baseline", 15)),
    ]
    assert refusal.value.code == "eval_cli_invalid"


@pytest.mark.parametrize(
    ("roles", "tools", "code"),
    [
        (["user", "user", "assistant"], [HOLD_CRATE], "eval_conversation_script_invalid"),
        (["user", "assistant", "user"], [HOLD_CRATE], "eval_conversation_script_invalid"),
        (["assistant", "user", "assistant"], [HOLD_CRATE], "eval_conversation_script_invalid"),
        (["user", "assistant"], [], "eval_candidate_request_invalid"),
    ],
)
def test_a_task_that_cannot_be_asked_is_refused_first(tmp_path, server, roles, tools, code):
    odd = make_task([say(role, "Hello") for role in roles], tools, task_id="odd")
    publication(tmp_path, [crate_task(), odd])
    with pytest.raises(PaperlabError, match="task odd") as refusal:
        run(served_config(tmp_path, server))
    assert (refusal.value.code, server.requests) == (code, [])
    assert artifact(tmp_path, "source_verification_failure.json")["code"] == code


def test_a_gate_written_as_a_percentage_is_refused(tmp_path, server):
    crates(tmp_path, server)
    with pytest.raises(PaperlabError, match=r"write 0\.05 for 5%"):
        run(write_envelope(tmp_path, gates=[{"metric": "task_success_rate", "max_drop": 5}]))
