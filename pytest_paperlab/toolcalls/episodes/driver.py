"""Takes a candidate through a script, in trace mode or with an oracle that runs its calls."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.inference.messages import Failure, Reply, Request, RequestFailed
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.config.sections import Limits, Scoring
from pytest_paperlab.toolcalls.episodes.answers import Answer, Malformed, answer_in
from pytest_paperlab.toolcalls.episodes.comparison import compare_turn
from pytest_paperlab.toolcalls.episodes.episode import (
    AskedTurn,
    Assertion,
    Episode,
    Exchange,
    Execution,
    Stop,
)
from pytest_paperlab.toolcalls.episodes.route import TimedRequest, request_tag
from pytest_paperlab.toolcalls.episodes.script import Script, Turn

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.episodes.execution import Executor

Ask = Callable[[Request], Awaitable[Reply]]

_BAD_IDS = "the server's wire format: each call needs an id of its own, to answer it under"


class Driver:
    """One episode. The candidate gets no second try: the first turn that is wrong ends it."""

    def __init__(
        self,
        script: Script,
        ask: Ask,
        scoring: Scoring,
        limits: Limits,
        executor: "Executor | None" = None,
    ) -> None:
        self.episode = Episode(script, executable=executor is not None)
        self._script = script
        self._ask = ask
        self._scoring = scoring
        self._limits = limits
        self._executor = executor
        self._messages: Sequence[Json] = script.seed
        self._deadline = time.monotonic() + limits.episode_timeout_s

    async def run(self) -> Episode:
        """Raises RequestFailed if no request to this candidate can work, as with a refused key."""
        episode, executor, is_reset = self.episode, self._executor, False
        try:
            if executor:
                categories = executor.task.assertion_categories.items()
                episode.assertions = [Assertion(name, category) for name, category in categories]
                await executor.reset(self._deadline)
                is_reset = True
            for turn in self._script.turns:
                await self._take(turn)
            episode.asked[-1].advanced = True
        except Stop as stop:
            episode.status, episode.detail = stop.status, stop.detail
        if executor and is_reset:
            await executor.finish(episode, self._deadline)
        return episode

    async def _take(self, turn: Turn) -> None:
        limits, executor = self._limits, self._executor
        if turn.index >= limits.max_turns:
            needed = f"the task takes {len(self._script.turns)} turns"
            raise Stop(
                "max_turns_exceeded", f"{needed}, but limits.max_turns is {limits.max_turns}"
            )
        if time.monotonic() >= self._deadline:
            spent = f"limits.episode_timeout_s ({limits.episode_timeout_s:g} s) was spent"
            raise Stop("episode_timeout", f"{spent} before turn {turn.index}")
        if executor:
            turn = self._resolved(turn, executor)
        if self.episode.asked:
            self.episode.asked[-1].advanced = True
        try:
            answer = await self._answer(turn)
        except Stop:
            self._note(turn, Answer(), answered=False)
            raise
        asked = self._note(turn, answer, answered=True)
        results = await self._live_results(asked, executor) if executor else _recorded(asked)
        if not turn.terminal:
            released = (
                {"role": "tool", "tool_call_id": call.id, "content": result}
                for call, result in zip(answer.calls, results, strict=True)
            )
            user = [] if turn.user is None else [{"role": "user", "content": turn.user}]
            self._messages = [*self._messages, answer.echo(), *released, *user]

    def _note(self, turn: Turn, answer: Answer, answered: bool) -> AskedTurn:
        called = [each.call.name for each in self.episode.calls()]
        verdict = compare_turn(self._script, turn, answer, called, self._scoring)
        self.episode.asked.append(asked := AskedTurn(turn, answer, answered, verdict))
        return asked

    async def _answer(self, turn: Turn) -> Answer:
        answer = await self._request(turn, self._messages, is_repair=False)
        if self._scoring.allow_llm_repair and any(call.parse_error for call in answer.calls):
            return await self._request(turn, [*self._messages, *_repair(answer)], is_repair=True)
        return answer

    async def _request(self, turn: Turn, messages: Sequence[Json], is_repair: bool) -> Answer:
        task, asked_at = self._script.task, time.monotonic()
        allowed_s = min(self._limits.candidate_timeout_s, self._deadline - asked_at)
        tag = request_tag(task.task_id, turn.index, is_repair)
        request = TimedRequest(messages, task.tools, tag, allowed_s)
        try:
            reply = await self._ask(request)
        except RequestFailed as failure:
            self.episode.failed_attempts += failure.attempts
            if failure.kind is Failure.FATAL:
                raise
            raise Stop("candidate_call_failed", str(failure)) from None
        finally:
            self._deadline += time.monotonic() - asked_at - request.seconds_used()
        answer = None
        try:
            answer = answer_in(reply)
        except Malformed as error:
            problem = f"turn {turn.index}: malformed reply: {error}"
            raise Stop("malformed_response", problem) from None
        finally:
            self.episode.exchanges.append(Exchange(turn.index, is_repair, messages, reply, answer))
        return answer

    def _resolved(self, turn: Turn, executor: "Executor") -> Turn:
        """The turn with its ``from_result`` arguments taken from this episode's own results."""
        results = (
            (asked.turn.calls[verdict.gold], each.result if each.status == "completed" else None)
            for asked in self.episode.asked
            for verdict, each in zip(asked.verdict.calls, asked.executions, strict=True)
            if verdict.gold is not None
        )
        calls, resolutions = executor.task.resolve(turn.index, results)
        self.episode.dependencies += [(turn.index, each.status) for each in resolutions]
        for each in resolutions:
            if each.status != "resolved":
                problem = f"turn {turn.index} needs {each.dependency.path} of an earlier result"
                raise Stop("dependency_resolution_failed", f"{problem}: {each.status}")
        return replace(turn, calls=calls)

    async def _live_results(self, asked: AskedTurn, executor: "Executor") -> list[str]:
        """Even wrong calls are run, so that the assertions see what they did."""
        pack, index, verdict = executor.task.pack, asked.turn.index, asked.verdict
        asked.executions = [
            Execution(call, mutates=call.name in pack.tools and pack.tools[call.name].mutates)
            for call in asked.answer.calls
        ]
        if asked.answer.cut_short:
            raise Stop("candidate_mismatch")
        if not asked.answer.has_usable_ids:
            raise Stop("unusable_tool_call_ids", f"turn {index}: {_BAD_IDS}")
        is_earned = verdict.matches and index in executor.task.confirmed_turns
        for judged, execution in zip(verdict.calls, asked.executions, strict=True):
            call = execution.call
            if call.type != "function" or judged.invalid:
                continue
            if pack.is_protected(call.name, call.arguments or {}) and not is_earned:
                problem = f"{call.name} was not run: it claims a confirmation that was not given"
                raise Stop("confirmation_not_earned", problem)
            await executor.execute(execution, index, self._deadline)
        if not verdict.matches:
            raise Stop("candidate_mismatch")
        return [canonical_json(execution.result) for execution in asked.executions]


def _recorded(asked: AskedTurn) -> list[str]:
    if not asked.verdict.matches:
        raise Stop("candidate_mismatch")
    if not asked.answer.has_usable_ids:
        raise Stop("unusable_tool_call_ids", f"turn {asked.turn.index}: {_BAD_IDS}")
    return [asked.turn.results[each.gold or 0] for each in asked.verdict.calls]


def _repair(answer: Answer) -> list[Json]:
    """The calls go back as text, since servers refuse a history whose arguments do not parse."""
    attempt = "\n".join(f"{call.name}({call.raw_arguments})" for call in answer.calls)
    errors = "\n".join(
        f"{each.name}: {each.parse_error}" for each in answer.calls if each.parse_error
    )
    request = f"{errors}\nMake the same tool calls again, with a JSON object as their arguments."
    return [{"role": "assistant", "content": attempt}, {"role": "user", "content": request}]
