"""What one episode adds to each metric. Numerators and denominators are summed over tasks."""

from collections.abc import Iterable
from typing import NamedTuple

from pytest_paperlab.toolcalls.episodes.episode import EXECUTION_SUCCESSES, Assertion, Episode
from pytest_paperlab.toolcalls.episodes.gates import TRACE_GATES, Grade

TRACE_METRICS = ("task_success_rate", *(f"{gate}_pass_rate" for gate in TRACE_GATES))
EXECUTABLE_METRICS = (
    "task_success_rate",
    "schema_valid_rate",
    "tool_name_accuracy",
    "argument_accuracy",
    "call_group_accuracy",
    "call_order_accuracy",
    "required_call_subset_accuracy",
    "milestone_accuracy",
    "turn_success_rate",
    "tool_execution_success_rate",
    "assertion_success_rate",
    "state_match_rate",
    "path_success_rate",
    "final_answer_success_rate",
)


class Count(NamedTuple):
    numerator: int
    denominator: int
    #: Why the denominator is 0, if it is.
    reason: str | None = None


def counts_of(episode: Episode, grade: Grade) -> tuple[Count, ...]:
    """One count for each of ``TRACE_METRICS`` or ``EXECUTABLE_METRICS``, in their order."""
    success = _one(grade.success)
    if not episode.executable:
        return success, *(_one(grade.passed(gate), "no_applicable_task") for gate in TRACE_GATES)
    calls, asked, assertions = list(episode.calls()), episode.asked, episode.assertions
    gold_count = len(episode.script.task.expected_tool_calls)
    text_turns = sum(not turn.calls for turn in episode.script.turns)
    texts_passed = sum(not each.turn.calls and not each.verdict.text_problem for each in asked)
    attempted = [each.status for each in episode.executions() if each.status != "not_executed"]
    succeeded = sum(status in EXECUTION_SUCCESSES for status in attempted)
    return (
        success,
        _one(grade.passed("schema_valid")),
        _share(sum(call.gold is not None for call in calls), gold_count, "no_expected_call"),
        _share(sum(call.full for call in calls), gold_count, "no_expected_call"),
        _one(grade.passed("call_grouping")),
        _one(grade.passed("call_ordering")),
        _one(grade.passed("tool_selection")),
        _share(texts_passed, text_turns, "no_text_milestone"),
        _share(sum(each.advanced for each in asked), len(asked), "no_evaluated_turn"),
        _share(succeeded, len(attempted), "no_attempted_call"),
        _passing([each.status for each in assertions], "no_declared_assertion"),
        _passing(_statuses(assertions, "state"), "no_state_assertion"),
        _path(grade, _statuses(assertions, "path")),
        _passing(_statuses(assertions, "final_answer"), "no_final_answer_assertion"),
    )


def total(counts: Iterable[Count]) -> Count:
    numerators, denominators, reasons = zip(Count(0, 0), *counts, strict=True)
    shared = set(reasons[1:])
    reason = shared.pop() if len(shared) == 1 else "no_applicable_task"
    return _share(sum(numerators), sum(denominators), reason)


def _share(numerator: int, denominator: int, reason: str) -> Count:
    return Count(numerator, denominator) if denominator else Count(0, 0, reason)


def _one(passed: bool | None, reason: str = "gate_not_applicable") -> Count:
    return Count(0, 0, reason) if passed is None else Count(int(passed), 1)


def _statuses(assertions: list[Assertion], category: str) -> list[str]:
    return [each.status for each in assertions if each.category == category]


def _passing(statuses: list[str], none_declared: str) -> Count:
    if "not_run" in statuses or "infrastructure_error" in statuses:
        return Count(0, 0, "assertion_evidence_incomplete")
    passed = statuses.count("passed")
    reason = "all_assertions_not_applicable" if statuses else none_declared
    return _share(passed, passed + statuses.count("failed"), reason)


def _path(grade: Grade, statuses: list[str]) -> Count:
    blames = [
        failure.attribution
        for failure in grade.failures
        if failure.subject not in ("episode", "commit_state_known", "assertions")
    ]
    if "infrastructure" in blames or "not_run" in statuses:
        return Count(0, 0, "path_evidence_incomplete")
    return _one(not blames and all(each in ("passed", "not_applicable") for each in statuses))
