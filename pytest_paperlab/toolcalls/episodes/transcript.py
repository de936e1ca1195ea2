"""An episode as people read it: step by step, and why it failed."""

import json
from collections.abc import Iterable, Iterator

from pytest_paperlab.results.result import Step
from pytest_paperlab.text import counted, printable
from pytest_paperlab.toolcalls.benchmark.task import GoldCall
from pytest_paperlab.toolcalls.config.sections import Scoring
from pytest_paperlab.toolcalls.episodes.answers import Answer, Call, words_in
from pytest_paperlab.toolcalls.episodes.comparison import CallVerdict, argument_difference
from pytest_paperlab.toolcalls.episodes.episode import AskedTurn, Episode
from pytest_paperlab.toolcalls.episodes.script import Script, Turn

_encode = json.JSONEncoder(ensure_ascii=False).encode


def gold_text(calls: Iterable[GoldCall]) -> str:
    return "; ".join(f"{call.function_name}({_encode(call.arguments)})" for call in calls)


def output_of(episode: Episode) -> str | None:
    """The candidate's calls, or with none its last words."""
    if calls := [_call_text(each.call) for each in episode.calls()]:
        return "; ".join(calls)
    answers = [each.answer for each in episode.asked if each.answered]
    return words_in(answers[-1].content) if answers else None


def reason_of(episode: Episode, scoring: Scoring) -> str:
    """Why a task failed: the turn, what is wrong, then what was expected and what came."""
    lines = []
    last = episode.asked[-1] if episode.asked else None
    if last is not None and last.answered and not last.verdict.matches:
        lines += [
            f"turn {last.turn.index}: {next(_problems(last, episode.script, scoring))}",
            f"expected {gold_text(last.turn.calls) or _words(last.turn.text or '')}",
            f"got {_answer_text(last.answer)}",
        ]
    lines += filter(None, [episode.detail])
    lines += [f"assertion {each.detail}" for each in episode.assertions if each.status == "failed"]
    reason = "\n".join(line.replace("\n", "\\n") for line in lines)
    return printable(reason) or "no assertion applied, and task_success needs one to pass"


def steps_of(episode: Episode, scoring: Scoring) -> list[Step]:
    script = episode.script
    steps = [Step(message["role"], message["content"]) for message in script.seed]
    for asked in episode.asked:
        if asked.answered:
            steps += _turn_steps(asked, episode, scoring)
        if asked.advanced and asked.turn.user is not None:
            steps.append(Step("user", asked.turn.user))
    if episode.detail:
        due = script.turns[min(sum(each.advanced for each in episode.asked), len(script.turns) - 1)]
        steps.append(Step("expected", _due(due), episode.detail))
    steps += [
        Step("expected", f"assertion {each.name}", each.detail or "failed")
        for each in episode.assertions
        if each.status == "failed"
    ]
    return steps


def _turn_steps(asked: AskedTurn, episode: Episode, scoring: Scoring) -> Iterator[Step]:
    turn, verdict = asked.turn, asked.verdict
    words = words_in(asked.answer.content)
    if words or not verdict.calls:
        yield Step("assistant", words)
    for each in verdict.calls:
        problem, mark = _call_problem(each, turn, episode.script, scoring)
        yield Step("call", _call_text(each.call), problem, mark)
    for execution in asked.executions:
        if execution.result is not None:
            yield Step("tool", _encode(execution.result))
    if not verdict.matches:
        yield Step("expected", _due(turn), next(_problems(asked, episode.script, scoring)))
    elif asked.advanced and not episode.executable:
        yield from (Step("tool", turn.results[each.gold or 0]) for each in verdict.calls)


def _problems(asked: AskedTurn, script: Script, scoring: Scoring) -> Iterator[str]:
    """At least one for a turn that does not match, the most telling first."""
    turn, verdict = asked.turn, asked.verdict
    if asked.answer.cut_short:
        yield f"the reply was cut short ({asked.answer.finish_reason}); see inference.max_tokens"
    if verdict.text_problem:
        yield verdict.text_problem
    for each in verdict.calls:
        if problem := _call_problem(each, turn, script, scoring)[0]:
            yield f"{_clipped(each.call.name, 80)}: {problem}"
    if len(verdict.calls) != len(turn.calls):
        yield f"made {counted(len(verdict.calls), 'call')} in this turn, not {len(turn.calls)}"
    if verdict.order_problem:
        yield verdict.order_problem


def _call_problem(
    verdict: CallVerdict, turn: Turn, script: Script, scoring: Scoring
) -> tuple[str | None, str | None]:
    """What is wrong with a call, and the part of its text that shows it."""
    call = verdict.call
    if verdict.full:
        return None, None
    if call.type != "function":
        return "the server's wire format: the call's type must be \"function\"", None
    if verdict.gold is None:
        return (
            "was not due in this turn" if call.name in script.schemas else verdict.invalid,
            call.name,
        )
    if call.arguments is None:
        return call.parse_error, None
    difference = argument_difference(call, turn.calls[verdict.gold], script, scoring)
    if difference is None:
        return verdict.invalid, None
    name = difference.at[0]
    mark = _encode({name: call.arguments[name]})[1:-1] if name in call.arguments else None
    return str(difference), mark


def _call_text(call: Call) -> str:
    arguments = call.raw_arguments if call.arguments is None else call.arguments
    return f"{call.name}({arguments if isinstance(arguments, str) else _encode(arguments)})"


def _answer_text(answer: Answer) -> str:
    calls = "; ".join(map(_call_text, answer.calls))
    return _clipped(calls, 500) or _words(words_in(answer.content))


def _due(turn: Turn) -> str:
    return gold_text(turn.calls) or turn.text or ""


def _words(text: str) -> str:
    return f"words ({_encode(_clipped(text, 120))})" if text else "nothing"


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
