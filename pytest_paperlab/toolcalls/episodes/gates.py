"""The gates of one episode: what passed, what failed, and whose fault that is."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from pytest_paperlab.toolcalls.config.sections import Scoring
from pytest_paperlab.toolcalls.episodes.comparison import checks_schema
from pytest_paperlab.toolcalls.episodes.episode import EXECUTION_SUCCESSES, Blame, Episode

TRACE_GATES = (
    "tool_selection",
    "arguments",
    "schema_valid",
    "call_grouping",
    "call_ordering",
    "text_turn",
    "trace_completion",
)


@dataclass(frozen=True, slots=True)
class Failure:
    layer: str
    code: str
    attribution: Blame
    subject: str


#: True: passed. None: not applicable.
Gate = Failure | bool | None


@dataclass(frozen=True, slots=True)
class Grade:
    #: In reporting order.
    gates: dict[str, Gate]
    #: The episode's own, unless it completed; then those of the gates.
    failures: tuple[Failure, ...]
    success: bool
    non_candidate_stop: bool

    def passed(self, gate: str) -> bool | None:
        verdict = self.gates.get(gate)
        return None if verdict is None else verdict is True


def grade(episode: Episode, scoring: Scoring) -> Grade:
    gates = _trace_gates(episode, scoring)
    if episode.executable:
        gates |= _executable_gates(episode)
    failures = [gate for gate in gates.values() if isinstance(gate, Failure)]
    not_its_fault = any(failure.attribution == "infrastructure" for failure in failures)
    if scoring.task_success == "assertions_only":
        success = gates["assertions"] is True and not not_its_fault
    else:
        success = not failures
    if episode.status != "completed":
        failures.insert(
            0, Failure("episode", f"episode.{episode.status}", episode.blame, "episode")
        )
    return Grade(gates, tuple(failures), success, not_its_fault)


def _trace_gates(episode: Episode, scoring: Scoring) -> dict[str, Gate]:
    task, turns, asked = episode.script.task, episode.script.turns, episode.asked
    unasked = [turn.index for turn in turns[len(asked) :] if turn.calls]
    offending: dict[str, list[int]] = {name: [] for name in TRACE_GATES}
    for each in asked:
        if each.verdict.matches:
            continue
        verdict, index, expected = each.verdict, each.turn.index, len(each.turn.calls)
        calls = verdict.calls
        paired = sum(call.gold is not None for call in calls)
        problems = (
            paired < max(expected, len(calls)),
            sum(call.full for call in calls) < expected,
            any(call.invalid for call in calls),
            expected and len(calls) != expected,
            verdict.order_problem,
            verdict.text_problem,
        )
        for name, problem in zip(TRACE_GATES, problems, strict=False):
            if problem:
                offending[name].append(index)
    offending["tool_selection"] += unasked
    offending["arguments"] += unasked
    gold_count = len(task.expected_tool_calls)
    applicable = (
        True,
        gold_count > 0,
        checks_schema(scoring) and any(each.verdict.calls for each in asked),
        scoring.respect_call_group and gold_count > 0,
        scoring.respect_call_order and task.call_order != "any" and gold_count > 1,
        any(not turn.calls for turn in turns),
    )
    gates: dict[str, Gate] = dict.fromkeys(TRACE_GATES)
    for name, applies in zip(TRACE_GATES, applicable, strict=False):
        if applies:
            blames = (_blame_for_turn(episode, index) for index in offending[name])
            gates[name] = _first(name, ((f"{name}.mismatch", blame) for blame in blames))
    gates["trace_completion"] = _completion(
        episode, "trace_completion", "trace_completion.mismatch"
    )
    return gates


def _executable_gates(episode: Episode) -> dict[str, Gate]:
    executions = list(episode.executions())
    unsuccessful: Iterable[tuple[str, Blame]] = (
        ("executable.call_not_executed", "candidate")
        if each.status == "not_executed"
        else (f"executable.oracle_{each.status}", "infrastructure")
        for each in executions
        if each.status not in EXECUTION_SUCCESSES
    )
    unresolved: Iterable[tuple[str, Blame]] = (
        (f"executable.dependency.{status}", "infrastructure")
        for _, status in episode.dependencies
        if status != "resolved"
    )
    unknown: Iterable[tuple[str, Blame]] = (
        ("executable.commit_state_unknown", "infrastructure")
        for each in executions
        if each.commit == "unknown"
    )
    mutating = any(each.mutates for each in executions)
    return {
        "oracle_execution": _first("oracle_execution", unsuccessful) if executions else None,
        "dependency_resolution": (
            _first("dependency_resolution", unresolved) if episode.dependencies else None
        ),
        "commit_state_known": _first("commit_state_known", unknown) if mutating else None,
        "assertions": _assertions(episode),
        "executable_completion": _completion(
            episode, "executable_completion", "executable.episode_incomplete"
        ),
    }


def _assertions(episode: Episode) -> Gate:
    statuses = [assertion.status for assertion in episode.assertions]
    if statuses and episode.final_state_hash is None:
        return _failure("assertions", "executable.assertion_state_unavailable", "infrastructure")
    for status in statuses:
        if status == "failed":
            return _failure("assertions", "executable.assertion_failed", "candidate")
        if status == "infrastructure_error":
            code = "executable.assertion_infrastructure_error"
            return _failure("assertions", code, "infrastructure")
    return "passed" in statuses or None


def _completion(episode: Episode, gate: str, code: str) -> Gate:
    return episode.status == "completed" or _failure(gate, code, episode.blame)


def _blame_for_turn(episode: Episode, index: int) -> Blame:
    answered = index < len(episode.asked) and episode.asked[index].answered
    return "candidate" if answered else episode.blame


def _first(gate: str, offences: Iterable[tuple[str, Blame]]) -> Gate:
    return next((_failure(gate, code, blame) for code, blame in offences), True)


@cache
def _failure(gate: str, code: str, blame: Blame) -> Failure:
    return Failure("gate", code, blame, gate)
