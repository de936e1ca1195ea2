"""Every worked case of the scoring contract, through the real client and a loopback server."""

import asyncio
import json
from pathlib import Path

import pytest

from pytest_paperlab.inference.client import Client
from pytest_paperlab.inference.shared import SharedState
from pytest_paperlab.toolcalls.benchmark.task import make_task
from pytest_paperlab.toolcalls.config import Candidate
from pytest_paperlab.toolcalls.config.sections import Limits, Scoring
from pytest_paperlab.toolcalls.episodes.driver import Driver
from pytest_paperlab.toolcalls.episodes.gates import grade
from pytest_paperlab.toolcalls.episodes.route import CandidateBackend, model_of, retry_policy
from pytest_paperlab.toolcalls.episodes.script import script_of
from pytest_paperlab.toolcalls.episodes.transcript import reason_of, steps_of

from support.benchmarks import call_turn, candidate, say, scoring_config
from support.server import Response, completion

FILE = json.loads((Path(__file__).parents[1] / "cases" / "tool-scoring.json").read_bytes())
CASES = {case["id"]: case for case in FILE["cases"]}


def task_of(case):
    gold, messages = case["gold"], [say("user", "Hello")]
    texts = {text["turn_index"]: text for text in gold["texts"]}
    for turn in range(max(each["turn_index"] for each in gold["calls"] + gold["texts"]) + 1):
        if text := texts.get(turn):
            messages.append(say("assistant", text["content"]))
            messages += [say("user", text["user_reply"])] if text["user_reply"] else []
        else:
            calls = [call for call in gold["calls"] if call["turn_index"] == turn]
            messages += call_turn(*((c["function_name"], c["arguments"], {}) for c in calls))
    order = {key: gold[key] for key in ("call_order", "call_order_prefix", "required_tools")}
    return make_task(messages, case["tools"], task_id=case["id"], **order)


def play(case, server):
    def answer(request):
        message = dict(case["candidate"][len(server.requests) - 1])
        if status := message.pop("_http_status", None):
            return Response(status=status)
        usual = "tool_calls" if message.get("tool_calls") else "stop"
        return completion(message, message.pop("_finish_reason", usual))

    async def drive():
        who = Candidate(**candidate(url=server.url))
        parts = model_of(who), CandidateBackend(who), retry_policy(limits, None)
        async with Client(*parts, None, "refresh", SharedState()) as client:
            return await Driver(script_of(task_of(case)), client.ask, scoring, limits).run()

    server.answer = answer
    scoring = Scoring(contract=__file__, **case["settings"])
    limits = Limits(**scoring_config()["limits"] | case.get("limits", {"max_turns": 10}))
    return asyncio.run(drive()), scoring


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case(case, server):
    episode, scoring = play(case, server)
    verdict = grade(episode, scoring)
    assert list(verdict.gates) == FILE["_format"]["gate_order"]
    assert case["expect"] == {
        "task_success": verdict.success,
        "failed_gates": [gate for gate in verdict.gates if verdict.passed(gate) is False],
        "not_applicable_gates": [gate for gate in verdict.gates if verdict.passed(gate) is None],
        "episode_status": episode.status,
        "non_candidate_stop": verdict.non_candidate_stop,
    }
    assert any(step.problem for step in steps_of(episode, scoring)) != verdict.success
    assert verdict.success or "turn" in reason_of(episode, scoring) or verdict.non_candidate_stop


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("arguments-as-object", "wire format: function.arguments must be a string"),
        ("call-id-missing", "wire format: each call needs an id"),
        ("call-type-missing", "wire format: the call's type"),
        ("arguments-invalid-json", "the arguments are not JSON"),
        ("undeclared-tool", "no such tool was offered"),
        ("wrong-declared-tool", "was not due in this turn"),
        ("parallel-split", "made 1 call in this turn, not 2"),
        ("parallel-strict-swapped", "in the wrong order"),
        ("required-with-default", "is required but missing"),
        ("final-truncated", "cut short (length)"),
        ("final-blank", "holds no words"),
        ("empty-function-name", "malformed reply: a tool call has no function name"),
        ("max-turns-too-small", "limits.max_turns is 1"),
    ],
)
def test_a_failure_names_its_cause(name, words, server):
    assert words in reason_of(*play(CASES[name], server)).splitlines()[0]
