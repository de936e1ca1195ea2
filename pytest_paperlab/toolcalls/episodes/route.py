"""How a candidate is reached: its model, its wire format and its retries."""

import json
import math
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from pytest_paperlab.canonical import constant_json
from pytest_paperlab.inference.completions import raise_inner_error, reply_from
from pytest_paperlab.inference.direct import DirectBackend
from pytest_paperlab.inference.messages import (
    Failure,
    Message,
    Model,
    Reply,
    Request,
    RequestFailed,
)
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.config import Candidate
from pytest_paperlab.toolcalls.config.sections import Limits
from pytest_paperlab.toolcalls.json_form import blanks, encoded, form

_RETRIED = frozenset({408, 429, 500, 502, 503, 504})


def model_of(candidate: Candidate, price: tuple[float, float] | None = None) -> Model:
    # The weights are among the settings so that new ones never get the old ones' saved replies.
    identity = {
        "api_base": candidate.api.base_url,
        "provider_api_version": candidate.provider_api_version,
        "model_identity": candidate.canonical_id,
    }
    return Model(
        id=f"{candidate.provider}/{candidate.model}",
        label=candidate.alias,
        settings=candidate.request_settings | identity,
        # An eval config cannot lift the pace that a provider's name would imply.
        requests_per_minute=math.inf,
        price=price,
    )


def request_tag(task_id: str, turn: int, is_repair: bool = False) -> str:
    """Equal tasks are asked apart, as each is a trial of its own."""
    return f"{task_id}:{turn}:repair" if is_repair else f"{task_id}:{turn}"


class TimedRequest(Request):
    """Its time runs from the first attempt, which is when the client first reads ``deadline``.

    Waiting for room under a spending limit is no fault of the candidate's.
    """

    def __init__(
        self, messages: Sequence[Message], tools: Sequence[Json], tag: str, allowed_s: float
    ) -> None:
        self.messages, self.tools, self.tag = messages, tools, tag
        self._allowed_s = allowed_s
        self._started_at: float | None = None

    @property
    def deadline(self) -> float:  # type: ignore[override]
        if self._started_at is None:
            self._started_at = time.monotonic()
        return self._started_at + self._allowed_s

    def seconds_used(self) -> float:
        return 0.0 if self._started_at is None else time.monotonic() - self._started_at


class CandidateRetry(RetryPolicy):
    def delay(self, attempt: int, retry_after: float | None) -> float:
        backoff = self.base_delay * 2.0 ** min(attempt - 1, 64) * random.uniform(0.75, 1.25)
        return min(self.max_delay, max(retry_after or 0, backoff))


def retry_policy(limits: Limits, override: RetryPolicy | None) -> RetryPolicy:
    """Attempts and timeouts are hashed with the config, so an override changes only delays."""
    delays = {"base_delay": 0.25, "max_delay": limits.candidate_timeout_s}
    if override is not None:
        delays |= override.model_dump(include=set(delays), exclude_unset=True)
    return CandidateRetry(
        max_attempts=1 + limits.max_retries, timeout=limits.candidate_timeout_s, **delays
    )


class CandidateBackend(DirectBackend):
    """A malformed 200 is scored against the candidate, so it is a reply, and saved like any."""

    def __init__(self, candidate: Candidate) -> None:
        body = {"model": candidate.model, **candidate.request_settings}
        super().__init__(candidate.api.base_url, body, key_variable=candidate.api.api_key_env)
        # The same settings and mostly the same tools go out every time, so they are encoded once.
        self._form = form(body | blanks("messages", "tools"))

    def encode(self, request: Request) -> bytes:
        """Canonical JSON."""
        messages, tools = encoded(request.messages), constant_json(request.tools)
        return self._form % {b"messages": messages, b"tools": tools}

    async def complete(self, request: Request) -> Reply:
        try:
            reply = await super().complete(request)
        except RequestFailed as failure:
            if failure.kind is not Failure.MALFORMED:
                raise
            reply = Reply(None, raw=f"<{failure}>")
        reply.observed_at = datetime.now(UTC).isoformat()
        return reply

    def read(self, body: bytes) -> Reply:
        try:
            return reply_holding(body.decode(errors="surrogateescape"))
        except RequestFailed as failure:
            # Every provider's transient error is retried here, whatever status it claims.
            raise failure if failure.kind is Failure.TRANSIENT else _classified(failure) from None

    def refusal(self, status: int, body: bytes, headers: Mapping[str, str]) -> RequestFailed:
        return _classified(super().refusal(status, body, headers))


def reply_holding(raw: str) -> Reply:
    """Raises RequestFailed for an error inside the 200, which is the infrastructure's."""
    reply = Reply(None)
    with suppress(ValueError, RecursionError):
        completion = json.loads(raw)
        try:
            reply = reply_from(completion)
        except RequestFailed:
            # Whatever else is wrong with it is the candidate's, and is scored.
            raise_inner_error(completion)
    reply.text, reply.raw = None, raw
    return reply


def _classified(failure: RequestFailed) -> RequestFailed:
    """The scoring contract's reading of a status, which is narrower than that of a run.yaml."""
    if failure.status in (401, 403):
        failure.kind, failure.code = Failure.FATAL, "key_refused"
    elif failure.code != "quota_spent":
        failure.kind = Failure.TRANSIENT if failure.status in _RETRIED else Failure.REJECTED
    return failure
