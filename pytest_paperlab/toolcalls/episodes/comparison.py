"""One answer held against one gold turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_paperlab.toolcalls.benchmark.task import GoldCall
from pytest_paperlab.toolcalls.config.sections import Scoring
from pytest_paperlab.toolcalls.episodes.answers import Answer, Call, words_in
from pytest_paperlab.toolcalls.episodes.script import Script, Turn
from pytest_paperlab.toolcalls.schema_check import (
    Difference,
    first_difference,
    schema_problem,
    with_defaults,
)


@dataclass(slots=True)
class CallVerdict:
    call: Call
    #: Why the call is not valid for the tool that it names, whatever was expected.
    invalid: str | None
    #: The position of its gold call in the turn; None if it is unpaired.
    gold: int | None = None
    full: bool = False


class Verdict(NamedTuple):
    calls: list[CallVerdict]
    order_problem: str | None
    text_problem: str | None
    matches: bool


def compare_turn(
    script: Script, turn: Turn, answer: Answer, called_before: Sequence[str], scoring: Scoring
) -> Verdict:
    """``called_before``: the names that the candidate called in earlier turns."""
    calls = [CallVerdict(call, _invalid(call, script)) for call in answer.calls]
    if not turn.calls:
        problem = _text_problem(turn, answer, scoring)
        return Verdict(calls, None, problem, not problem and not answer.cut_short)
    _pair(calls, turn.calls, script, scoring)
    group_matches = len(calls) == len(turn.calls) and all(each.full for each in calls)
    order_problem = None
    if scoring.respect_call_order:
        order_problem = _order_problem(script, calls, group_matches, called_before)
    matches = group_matches and not order_problem and not answer.cut_short
    return Verdict(calls, order_problem, None, matches)


def argument_difference(
    call: Call, gold: GoldCall, script: Script, scoring: Scoring
) -> Difference | None:
    difference = first_difference(gold.arguments, call.arguments)
    if difference and checks_schema(scoring) and scoring.insert_declared_defaults:
        schema = script.schemas[gold.function_name]
        filled = (with_defaults(side, schema) for side in (gold.arguments, call.arguments))
        return first_difference(next(filled), next(filled))
    return difference


def checks_schema(scoring: Scoring) -> bool:
    return scoring.argument_matching == "schema_then_canonical"


def _invalid(call: Call, script: Script) -> str | None:
    if call.name not in script.schemas:
        return "no such tool was offered"
    return call.parse_error or schema_problem(call.arguments, script.schemas[call.name])


def _pair(calls: list[CallVerdict], gold: list[GoldCall], script: Script, scoring: Scoring) -> None:
    """Full matches are paired first, so that a wrong call never takes a right one's place."""
    free = dict(enumerate(gold))
    for full in (True, False):
        for each in calls:
            if each.gold is not None or each.call.type != "function":
                continue
            if full and each.invalid and checks_schema(scoring):
                continue
            for position, wanted in free.items():
                if wanted.function_name == each.call.name and not (
                    full and argument_difference(each.call, wanted, script, scoring)
                ):
                    each.gold, each.full = position, full
                    del free[position]
                    break


def _order_problem(
    script: Script, calls: list[CallVerdict], group_matches: bool, called_before: Sequence[str]
) -> str | None:
    task = script.task
    if task.call_order == "strict" and group_matches:
        if any(each.gold != position for position, each in enumerate(calls)):
            return "the right calls were made in the wrong order"
    elif task.call_order == "prefix":
        called = dict.fromkeys([*called_before, *(each.call.name for each in calls)])
        first = [name for name in called if name in task.required_tools][: task.call_order_prefix]
        if first != (wanted := task.required_tools[: len(first)]):
            return f"the first tools must be {', '.join(wanted)}, not {', '.join(first)}"
    return None


def _text_problem(turn: Turn, answer: Answer, scoring: Scoring) -> str | None:
    if answer.calls:
        return "words were due, not a call"
    if not words_in(answer.content).strip():
        return "the reply holds no words"
    verbatim = scoring.intermediate_text_matching == "verbatim" and not turn.terminal
    if verbatim and answer.content != turn.text:
        return "the words must be exactly the expected ones (intermediate_text_matching: verbatim)"
    return None
