"""What a run would take, worked out without sending anything."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pytest_paperlab.inference.messages import Backend, Model, Request
from pytest_paperlab.inference.pacing import requests_per_minute
from pytest_paperlab.inference.prices import price_of
from pytest_paperlab.inference.reply_log import CacheMode, ReplyLog, key_maker

BYTES_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 4
# Assumed until a saved reply shows better.
USUAL_OUTPUT_TOKENS = 256
USUAL_LATENCY_S = 2.0


@dataclass(frozen=True, kw_only=True)
class Estimate:
    label: str
    requests: int
    #: Further requests that saved replies would answer.
    saved: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    seconds: float


def count_tokens(request: Request) -> int:
    """A rough count, the same for every model."""
    texts = [
        json.dumps(message) if message.get("tool_calls") else str(message.get("content") or "")
        for message in request.messages
    ]
    texts.append(json.dumps(request.tools) if request.tools else "")
    size = len("".join(texts).encode(errors="replace"))
    return -(-size // BYTES_PER_TOKEN) + TOKENS_PER_MESSAGE * len(request.messages)


def output_limit(model: Model) -> int | None:
    limit = model.settings.get("max_completion_tokens") or model.settings.get("max_tokens")
    return limit if isinstance(limit, int) else None


def read_log(model: Model, backend: Backend, log: Path | None) -> ReplyLog:
    """Every saved reply, whether or not the run would use it."""
    reply_log = ReplyLog(log if backend.saved else None, model.id, "replay", run_id="")
    reply_log.read()
    return reply_log


def estimate_requests(
    model: Model,
    backend: Backend,
    requests: Iterable[Request],
    concurrency: int,
    log: Path | None,
    mode: CacheMode,
) -> Estimate:
    key_of = key_maker(model, backend.endpoint)
    reply_log = read_log(model, backend, log)
    tokens_by_key = {
        key_of(request) if backend.saved else str(index): count_tokens(request)
        for index, request in enumerate(requests)
    }
    earlier = {key: reply for key in tokens_by_key if (reply := reply_log.get(key))}
    to_send = [
        tokens
        for key, tokens in tokens_by_key.items()
        if not backend.saved or mode == "refresh" or (mode == "reuse" and key not in earlier)
    ]
    lengths = [reply.output_tokens for reply in earlier.values() if reply.output_tokens is not None]
    length = fmean(lengths) if lengths else output_limit(model) or USUAL_OUTPUT_TOKENS
    latency = fmean(reply.latency_s for reply in earlier.values()) if earlier else USUAL_LATENCY_S
    rate, price = requests_per_minute(model), price_of(model)
    input_tokens, output_tokens = sum(to_send), round(length * len(to_send))
    cost = price.of_tokens(input_tokens, output_tokens) if price else None
    return Estimate(
        label=model.label,
        requests=len(to_send),
        saved=0 if mode == "refresh" else len(earlier),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost_usd=cost if to_send else 0.0,
        seconds=len(to_send) * max(latency / concurrency, 60 / rate if rate else 0),
    )
