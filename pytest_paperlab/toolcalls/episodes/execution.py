"""The oracle's side of an executable episode."""

from dataclasses import replace
from typing import Protocol

from pytest_paperlab.toolcalls.episodes.episode import Episode, Execution, Stop
from pytest_paperlab.toolcalls.packs.executable import ExecutableTask, result_status
from pytest_paperlab.toolcalls.packs.failures import NotJson, OracleFailure, OracleTimeout
from pytest_paperlab.toolcalls.packs.session import Session, State

_EPISODE_STATUS = {
    "malformed_result": "oracle_result_malformed",
    "tool_error": "oracle_call_failed",
    "timeout": "oracle_timeout",
}
# After these the state proves nothing about the candidate.
_NO_ASSERTIONS = {*_EPISODE_STATUS.values(), "unknown_commit_state", "dependency_resolution_failed"}


class Executor(Protocol):
    """A live session, or the record of one."""

    task: ExecutableTask

    async def reset(self, deadline: float) -> None:
        """Raises Stop."""

    async def execute(self, execution: Execution, turn: int, deadline: float) -> None:
        """Fill in the execution. Raises Stop if the episode cannot go on."""

    async def finish(self, episode: Episode, deadline: float) -> None:
        """Fill in the final state and the assertions; a failure changes the episode's status."""


class LiveExecutor:
    def __init__(self, task: ExecutableTask, session: Session) -> None:
        self.task = task
        self._session = session

    async def reset(self, deadline: float) -> None:
        self._session.deadline = deadline
        try:
            await self._session.reset()
        except OracleFailure as failure:
            raise Stop("oracle_reset_failed", str(failure)) from None

    async def execute(self, execution: Execution, turn: int, deadline: float) -> None:
        self._session.deadline = deadline
        call, problems = execution.call, list[str]()
        execution.commit = "unknown" if execution.mutates else "not_applicable"
        before = await self._state(problems) if execution.mutates else None
        try:
            execution.result = await self._session.call(call.name, call.arguments or {}, turn)
            execution.status, problem = result_status(execution.result)
            problems += [f"{call.name} {problem}"] if problem else []
        except OracleFailure as failure:
            problems.append(str(failure))
            execution.status = "timeout" if isinstance(failure, OracleTimeout) else "tool_error"
            if execution.mutates and not isinstance(failure, NotJson):
                execution.status, before = "unknown_commit_state", None
        if before is not None and (after := await self._state(problems)) is not None:
            execution.commit = "not_committed" if after == before else "committed"
        if execution.commit == "unknown":
            raise Stop("unknown_commit_state", problems[0])
        if execution.status in _EPISODE_STATUS:
            raise Stop(_EPISODE_STATUS[execution.status], problems[0])

    async def finish(self, episode: Episode, deadline: float) -> None:
        self._session.deadline = deadline
        try:
            episode.final_state_hash = (await self._session.state()).hash
            if episode.status not in _NO_ASSERTIONS:
                await self._run_assertions(episode)
        except OracleFailure as failure:
            _spoil(episode, "oracle_state_failed", failure)
        try:
            await self._session.close()
        except OracleFailure as failure:
            _spoil(episode, "oracle_session_failed", failure)

    async def _state(self, problems: list[str]) -> State | None:
        try:
            return await self._session.state()
        except OracleFailure as failure:
            problems.append(str(failure))
            return None

    async def _run_assertions(self, episode: Episode) -> None:
        if not episode.assertions:
            return
        task = self.task.assertion_task
        trace = [
            {
                "tool": each.call.name,
                "arguments": each.call.arguments,
                "result": each.result,
                "turn_index": asked.turn.index,
            }
            for asked in episode.asked
            for each in asked.executions
            if each.status != "not_executed"
        ]
        for index, assertion in enumerate(episode.assertions):
            verdict = await self._session.assertion(assertion.name, trace, task)
            episode.assertions[index] = replace(
                assertion, status=verdict.status, detail=verdict.detail
            )
            if verdict.status == "infrastructure_error":
                episode.status, episode.detail = "assertion_infrastructure_failed", verdict.detail
                return


def _spoil(episode: Episode, status: str, failure: OracleFailure) -> None:
    episode.detail = episode.detail or str(failure)
    if episode.status == "completed":
        episode.status = status
