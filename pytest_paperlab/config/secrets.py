"""Keeps credentials out of messages, reports and logs."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

REDACTED = "<redacted>"

# A shorter value is a placeholder ("none", "EMPTY"); masking it would garble ordinary words.
_SHORTEST_SECRET = 6
_CREDENTIAL_NAME = re.compile(
    r"(?:^|_)(?:api_?key|access_key(?:_id)?|private_key|secret_key|subscription_key|oci_key|secret"
    r"|password|passwd|credentials?|authorization|cookie|auth)$"
    r"|(?:^|(?:access|auth|api|bearer|session|refresh|security|identity|ad|hf|hub|github"
    r"|watsonx)_)token$"
)
# Variables are named more loosely than settings, so a short value is taken for something else.
_VARIABLE_NAME = re.compile(r"KEY$|(?:^|_)TOKEN(?:_|$)", re.IGNORECASE)
_SHORTEST_IN_VARIABLE = 16
_HEADER_NAME = re.compile(r"key|token|auth|secret|cookie|signature", re.IGNORECASE)
_IN_TEXT = re.compile(
    r"(?<=://)[^/\s]+(?=@)"
    r"|(?P<name>[?&][\w-]*(?:key|token|secret|password|sig|signature|code)=|\bbearer (?=\S{12}))"
    r"[^\s&\"'<>]+",
    re.IGNORECASE,
)

_known: set[str] = set()


def names_credential(key: str) -> bool:
    """Whether a key's value is a credential; look-alikes such as ``eos_token`` are not."""
    return _CREDENTIAL_NAME.search(key.lower().replace("-", "_")) is not None


def remember_secret(value: str) -> None:
    """Have ``redact`` mask this value from now on."""
    if len(value) >= _SHORTEST_SECRET:
        _known.add(value)


def remember_secrets_in(settings: object) -> None:
    """Remember the credentials in some settings, a URL or the environment."""
    for value in map(str.strip, _credentials(settings)):
        remember_secret(value)
        remember_secret(value.rpartition(" ")[2])
    if settings is os.environ:
        for name, value in os.environ.items():
            if _VARIABLE_NAME.search(name) and len(value) >= _SHORTEST_IN_VARIABLE:
                remember_secret(value.strip())


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return _mask_patterns(text)


def redact_settings(value: Any, in_headers: bool = False) -> Any:
    """A copy of provider settings with each credential replaced, whatever the environment holds."""
    if isinstance(value, Mapping):
        return {
            key: REDACTED
            if _is_credential(key, item, in_headers)
            else redact_settings(item, str(key).endswith("headers"))
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_settings(item) for item in value]
    return _mask_patterns(value) if isinstance(value, str) else value


def without_redacted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings less each entry whose value was redacted, at any depth."""
    return {
        key: without_redacted(value) if isinstance(value, Mapping) else value
        for key, value in settings.items()
        if value != REDACTED
    }


def _mask_patterns(text: str) -> str:
    return _IN_TEXT.sub(lambda match: (match["name"] or "") + REDACTED, text)


def _is_credential(key: object, value: object, in_headers: bool) -> bool:
    # A mapping under such a name is a schema's property, unless it is a service account.
    if not isinstance(value, str | int) and not str(key).endswith("_credentials"):
        return False
    return names_credential(str(key)) or (in_headers and bool(_HEADER_NAME.search(str(key))))


def _credentials(value: object, in_headers: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            if _is_credential(key, item, in_headers):
                yield str(item)
            else:
                yield from _credentials(item, str(key).endswith("headers"))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _credentials(item)
    elif isinstance(value, str):
        for match in _IN_TEXT.finditer(value):
            yield match[0].removeprefix(match["name"] or "").rpartition(":")[2]
