"""The evidence of one episode. Gates, metrics and transcripts are all read from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pytest_paperlab.inference.messages import Reply
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.episodes.answers import Answer, Call
from pytest_paperlab.toolcalls.episodes.comparison import CallVerdict, Verdict
from pytest_paperlab.toolcalls.episodes.script import Script, Turn

Blame = Literal["candidate", "infrastructure"]
Commit = Literal["committed", "not_committed", "unknown", "not_applicable", "not_started"]

#: Every other status is the infrastructure's.
CANDIDATE_STATUSES = frozenset(
    {
        "completed",
        "candidate_mismatch",
        "confirmation_not_earned",
        "malformed_response",
        "unusable_tool_call_ids",
    }
)
#: A refusal that the backend means, such as "no such booking", is a call that worked.
EXECUTION_SUCCESSES = frozenset({"completed", "business_rejection"})


class Stop(Exception):
    """Ends an episode before its last turn is through."""

    def __init__(self, status: str, detail: str = "") -> None:
        super().__init__(status)
        self.status = status
        self.detail = detail


class Exchange(NamedTuple):
    """One request that was answered."""

    turn: int
    is_repair: bool
    messages: Sequence[Json]
    reply: Reply
    #: None if the reply is malformed.
    answer: Answer | None


@dataclass(slots=True)
class Execution:
    call: Call
    mutates: bool
    status: str = "not_executed"
    commit: Commit = "not_started"
    result: Any = None


@dataclass(slots=True)
class AskedTurn:
    #: With its gold calls as they stand after live results have been filled in.
    turn: Turn
    answer: Answer
    #: False if the request failed or the reply was malformed; the answer is then empty.
    answered: bool
    verdict: Verdict
    #: One for each call, in executable mode.
    executions: list[Execution] = field(default_factory=list)
    #: Whether it matched and the conversation got past it.
    advanced: bool = False


@dataclass(frozen=True, slots=True)
class Assertion:
    name: str
    category: str
    #: ``passed``, ``failed``, ``not_applicable``, ``infrastructure_error`` or ``not_run``.
    status: str = "not_run"
    detail: str = ""


@dataclass(slots=True)
class Episode:
    script: Script
    executable: bool
    status: str = "completed"
    #: What stopped it, where the turns do not show that.
    detail: str = ""
    asked: list[AskedTurn] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    #: Attempts that were sent for requests that got no reply.
    failed_attempts: int = 0
    #: The turn and status of each resolution of ``from_result`` arguments that was reached.
    dependencies: list[tuple[int, str]] = field(default_factory=list)
    final_state_hash: str | None = None
    #: One for each that the task declares, in executable mode.
    assertions: list[Assertion] = field(default_factory=list)

    @property
    def blame(self) -> Blame:
        return "candidate" if self.status in CANDIDATE_STATUSES else "infrastructure"

    @property
    def repairs(self) -> int:
        return sum(exchange.is_repair for exchange in self.exchanges)

    def calls(self) -> Iterator[CallVerdict]:
        return (call for asked in self.asked for call in asked.verdict.calls)

    def executions(self) -> Iterator[Execution]:
        return (execution for asked in self.asked for execution in asked.executions)
