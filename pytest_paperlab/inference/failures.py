"""Reads a provider's refusal: try again, give up on the request, or stop the model."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from pytest_paperlab.inference.messages import Failure, RequestFailed

_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance is too low|reached your specified (?:\w+ )?API usage limit"
    r"|(?:budget|key) limit exceeded",
    re.IGNORECASE,
)
# Google lists every limit that was passed, by an ID such as GenerateRequestsPerDayPerProject.
_GOOGLE_SPENT = re.compile(r"limit: 0(?![.,]?\d)|PerDay")
_PERIOD = re.compile(
    r"(?<![a-z])(?:per[ _-]?(?:min|sec)|(?P<day>per[ _-]?day|daily (?:\w+ )?(?:quota|limit)))",
    re.IGNORECASE,
)
# Google and xAI answer 400 to a wrong key.
_WRONG_KEY = re.compile(
    r"API_KEY_INVALID|API key (?:not valid|expired)|(?:valid|Incorrect) API key"
)
# OpenRouter answers 403 when moderation or a guardrail refuses one input; others are unaffected.
_MODERATED = re.compile(r"moderation|flagged|Request blocked: ", re.IGNORECASE)
# Google sends no Retry-After header.
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d{1,9}(?:\.\d+)?)s")


def http_failure(
    status: int, detail: str, headers: Mapping[str, str], key_source: str = "the API key"
) -> RequestFailed:
    """``headers`` are looked up in lower case."""
    detail = detail[:10_000]
    kind, advice, code = Failure.REJECTED, "", None
    retry_after = _retry_after(headers, detail)
    if status == 402 and retry_after is not None:
        # OpenRouter, while requests in flight have the credit set aside.
        kind = Failure.TRANSIENT
    elif _is_spent(status, detail):
        kind, advice, code = Failure.FATAL, "the quota or credit is spent", "quota_spent"
    elif (
        status == 401
        or (status == 400 and _WRONG_KEY.search(detail))
        or (status == 403 and not _MODERATED.search(detail))
    ):
        kind, advice, code = Failure.FATAL, f"{key_source} was refused", "key_refused"
    elif status == 404:
        kind, advice, code = Failure.FATAL, "check the model ID and base URL", "model_not_found"
    elif status in (408, 429, 498) or status >= 500:  # 498: Groq has no capacity just now
        kind = Failure.TRANSIENT
    elif 300 <= status < 400:
        advice = f"a redirect to {headers.get('location')} is not followed; correct the base URL"
    message = f"HTTP {status}" + (f" ({advice})" if advice else "") + (detail and f": {detail}")
    return RequestFailed(message, kind, status=status, retry_after=retry_after, code=code)


def _is_spent(status: int, detail: str) -> bool:
    if status == 402 or (status in (400, 403, 429) and _NO_CREDIT.search(detail)):
        return True
    # A 400 may quote a prompt about wages per day.
    if status != 429:
        return False
    # The limit that was hit is named first; an offer of more requests a day may follow.
    period = _PERIOD.search(detail)
    return bool(_GOOGLE_SPENT.search(detail) or (period and period["day"]))


def missing_key(variable: str) -> RequestFailed:
    message = f"no API key: set the environment variable {variable}"
    return RequestFailed(message, Failure.FATAL, code="key_missing")


def _retry_after(headers: Mapping[str, str], detail: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, moment.timestamp() - time.time())
    delay = _RETRY_DELAY.search(detail)
    return float(delay[1]) if delay else None
