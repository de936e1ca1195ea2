"""What goes to a model and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from pytest_paperlab.config.secrets import redact
from pytest_paperlab.text import one_line

#: A chat message in OpenAI's format.
Message = Mapping[str, Any]

_CUT_SHORT = frozenset(
    {"length", "model_length", "content_filter", "max_tokens", "max_output_tokens"}
)


@dataclass(frozen=True, kw_only=True)
class Model:
    """A model and the settings of every request to it."""

    #: ``provider/name``.
    id: str
    label: str
    #: Sampling settings and provider parameters. They may hold credentials.
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    requests_per_minute: float | None = None
    #: US dollars per million input and output tokens; None looks the price up.
    price: tuple[float, float] | None = None
    #: Where ``python/`` modules and ``local/`` folders are looked for.
    folder: Path = Path()

    @property
    def provider(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    @property
    def is_free_on_openrouter(self) -> bool:
        return self.provider == "openrouter" and self.id.endswith(":free")


@dataclass(slots=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[Mapping[str, Any]] | None = None
    #: Tells apart requests that are otherwise equal, such as repeats. It is not sent.
    tag: str = ""
    #: The ``time.monotonic()`` by which all attempts together must have ended.
    deadline: float | None = None


@dataclass(slots=True)
class Reply:
    """A backend fills in what it knows, down to ``observed_at``; the client adds the rest."""

    text: str | None
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    #: How many of the input tokens the provider served from its prompt cache, at a lower price.
    cached_tokens: int | None = None
    model_version: str | None = None
    cost_usd: float | None = None
    #: The whole chat completion as received. Function-calling candidates are scored on it.
    raw: str | None = None
    #: When ``raw`` arrived, in ISO 8601, for the artifacts that record it.
    observed_at: str | None = None
    #: Seconds that the successful attempt took; a saved reply keeps its own.
    latency_s: float = 0.0
    attempts: int = 1
    reused: bool = False

    @property
    def cut_short(self) -> bool:
        """Whether a token limit or a content filter ended the reply."""
        reason = (self.finish_reason or "").strip().lower()
        return reason.replace("-", "_").replace(" ", "_") in _CUT_SHORT


class Failure(Enum):
    #: Worth another attempt: a timeout, a lost connection, 429, 5xx.
    TRANSIENT = "transient"
    #: This request will not work; others may.
    REJECTED = "rejected"
    #: The server answered 200 with something that is no reply. Not retried.
    MALFORMED = "malformed"
    #: No request to this model will work: a refused key, spent quota or budget.
    FATAL = "fatal"


class RequestFailed(Exception):
    """Raised by backends, which classify the failure; the client decides what follows."""

    def __init__(
        self,
        message: str,
        kind: Failure = Failure.REJECTED,
        *,
        status: int | None = None,
        retry_after: float | None = None,
        code: str | None = None,
    ) -> None:
        super().__init__(one_line(redact(message[:10_000]), 500))
        self.kind = kind
        self.status = status
        self.retry_after = retry_after
        self.code = code
        #: How many attempts were sent; the client sets it.
        self.attempts = 0


class Backend:
    """One way to reach a model. It makes single attempts: no retries, pacing or saving."""

    #: Where requests go. Part of each saved reply's key, so it holds no credential.
    endpoint: str = ""
    #: Whether replies are saved and reused. Code under test must run every time.
    saved: bool = True
    #: Whether requests count against a spending limit.
    billed: bool = True
    #: Whether it queues requests and sets ``latency_s`` itself. No timeout applies then.
    times_itself: bool = False
    #: Settings that were not sent as written, for the report.
    notes: Sequence[str] = ()

    async def start(self) -> None:
        """Get ready, outside any timeout. Called once, and only if a request will be sent."""

    async def complete(self, request: Request) -> Reply:
        """Make one attempt. Raise RequestFailed if it gives no reply."""
        raise NotImplementedError

    async def close(self) -> None:
        """Release what ``start`` acquired."""
