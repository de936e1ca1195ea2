"""Reads OpenAI's chat completion format, which LiteLLM also answers in."""

import json
from typing import Any

from pytest_paperlab.inference.failures import http_failure
from pytest_paperlab.inference.messages import Failure, Reply, RequestFailed

# The server gave up part of the way: the text is not the model's whole answer.
_BROKEN_OFF = {
    "error",
    "ERROR",
    "abort",
    "aborted",
    "network_error",
    "insufficient_system_resource",
}


def reply_from(completion: Any) -> Reply:
    """Raises RequestFailed for an error inside a 200, or for anything that is no completion."""
    raise_inner_error(completion)
    choices = _field(completion, "choices", list)
    message = _field(choices[0], "message", dict) if choices else None
    if message is None:
        raise RequestFailed("HTTP 200 with no choices in the reply", Failure.TRANSIENT)
    usage = _field(completion, "usage", dict)
    # LiteLLM and some servers report absent usage as zeros, which would pass for a free reply.
    input_tokens = _count(usage, "prompt_tokens") or None
    return Reply(
        text=_text(message.get("content")) or _field(message, "refusal", str) or "",
        finish_reason=_field(choices[0], "finish_reason", str),
        input_tokens=input_tokens,
        output_tokens=input_tokens and _output_tokens(usage, input_tokens),
        cached_tokens=_count(_field(usage, "prompt_tokens_details", dict), "cached_tokens"),
        model_version=_field(completion, "model", str),
        cost_usd=_cost(usage),
    )


def raise_inner_error(completion: Any) -> None:
    """A gateway that has already sent its 200 reports a later failure in the body."""
    choices = _field(completion, "choices", list)
    choice = choices[0] if choices else None
    error = _field(completion, "error", dict | str) or _field(choice, "error", dict | str)
    # LiteLLM turns each of these reasons into "stop", and keeps the provider's own aside.
    native = _field(_field(choice, "provider_specific_fields", dict), "native_finish_reason", str)
    if error or {native, _field(choice, "finish_reason", str)} & _BROKEN_OFF:
        code = str(_field(error, "code", int | str))
        status = int(code) if code.isdecimal() and len(code) == 3 and code >= "400" else 502
        detail = error_detail({"error": error or "the reply ended in an error"})
        # OpenAI's errors name their cause in words, with no status.
        raise http_failure(429 if "insufficient_quota" in detail else status, detail, {})


def error_detail(body: Any) -> str:
    """The provider's own words from an error body, with the code that classifies them."""
    # Google wraps the error in a list.
    first = body[0] if isinstance(body, list) and body else body
    error = _field(first, "error", dict | str) or first
    message = error if isinstance(error, str) else _field(error, "message", str)
    if message is None:
        return json.dumps(body, ensure_ascii=False)
    # OpenRouter's own message is generic; the upstream provider's is in `metadata.raw`.
    upstream = _field(_field(error, "metadata", dict), "raw", str)
    details = _field(error, "details", list)
    codes = (_field(error, "code", str), _field(error, "type", str))
    notes = (*codes, upstream, details and json.dumps(details, ensure_ascii=False))
    extra = ", ".join(dict.fromkeys(note for note in notes if note))
    return f"{message} [{extra}]" if extra else message


def _field(value: Any, name: str, kind: Any) -> Any:
    found = value.get(name) if isinstance(value, dict) else None
    return found if isinstance(found, kind) else None


def _count(usage: Any, name: str) -> int | None:
    count: int | None = _field(usage, name, int)
    return count if count is not None and 0 <= count < 2**53 else None


def _output_tokens(usage: Any, input_tokens: int) -> int | None:
    count, total = _count(usage, "completion_tokens"), _count(usage, "total_tokens") or 0
    # Google and xAI bill reasoning as output, but count it in the total only.
    return None if count is None else max(count, total - input_tokens)


def _cost(usage: Any) -> float | None:
    parts = [_field(usage, "cost", int | float)]
    if _field(usage, "is_byok", bool):
        # With the customer's own provider key, OpenRouter's `cost` is only its fee.
        details = _field(usage, "cost_details", dict)
        parts.append(_field(details, "upstream_inference_cost", int | float))
    return sum(parts) if all(part is not None and 0 <= part < 2**53 for part in parts) else None


def _text(content: Any) -> str | None:
    if isinstance(content, list):
        parts = (part for part in content if _field(part, "type", str) in ("text", "output_text"))
        return "".join(_field(part, "text", str) or "" for part in parts)
    if content is None or isinstance(content, str):
        return content
    raise RequestFailed("the reply's content is not text", Failure.MALFORMED)
