"""Reads a provider's refusal: try again, give up on the request, or stop the model."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from pytest_paperlab.inference.messages import Failure, RequestFailed

_SPENT = re.compile(
    r"insufficient_quota|limit: 0(?![.,]?\d)|per[ _-]?day|daily (?:\w+ )?(?:quota|limit)"
    r"|credit balance is too low",
    re.IGNORECASE,
)
# OpenRouter answers 403 when its moderation refuses one input; other rows are unaffected.
_MODERATED = re.compile(r"moderation|flagged", re.IGNORECASE)


def http_failure(
    status: int, detail: str, headers: Mapping[str, str], key_source: str = "the API key"
) -> RequestFailed:
    """``headers`` are looked up in lower case."""
    detail = detail[:10_000]
    kind, advice, code = Failure.REJECTED, "", None
    if status == 402 or (status in (400, 429) and _SPENT.search(detail)):
        kind, advice, code = Failure.FATAL, "the quota or credit is spent", "quota_spent"
    elif status == 401 or (status == 403 and not _MODERATED.search(detail)):
        kind, advice, code = Failure.FATAL, f"{key_source} was refused", "key_refused"
    elif status == 404:
        kind, advice, code = Failure.FATAL, "check the model ID and base URL", "model_not_found"
    elif status in (408, 429) or status >= 500:
        kind = Failure.TRANSIENT
    elif 300 <= status < 400:
        advice = f"a redirect to {headers.get('location')} is not followed; correct the base URL"
    message = f"HTTP {status}" + (f" ({advice})" if advice else "") + (detail and f": {detail}")
    return RequestFailed(message, kind, status=status, retry_after=_retry_after(headers), code=code)


def missing_key(variable: str) -> RequestFailed:
    message = f"no API key: set the environment variable {variable}"
    return RequestFailed(message, Failure.FATAL, code="key_missing")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, moment.timestamp() - time.time())
    return None
