"""Our own client for OpenAI-compatible endpoints."""

import json
import os
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pytest_paperlab import __version__
from pytest_paperlab.config.secrets import REDACTED, redact_settings, remember_secret
from pytest_paperlab.inference.completions import error_detail, reply_from
from pytest_paperlab.inference.failures import http_failure, missing_key
from pytest_paperlab.inference.messages import Backend, Failure, Reply, Request, RequestFailed
from pytest_paperlab.threads import in_thread

if TYPE_CHECKING:
    import aiohttp

MAX_REPLY_BYTES = 16 << 20
# A shorter key is a placeholder for a local server, and may be a word that a model really says.
_SHORTEST_REAL_KEY = 16


def endpoint_of(base_url: str) -> str:
    """A base URL as saved replies know it: without credentials."""
    return str(redact_settings(base_url)).replace(f"{REDACTED}@", "").rstrip("/")


class DirectBackend(Backend):
    """Subclasses may change how a request is encoded, and how a reply or refusal is read."""

    def __init__(
        self,
        base_url: str,
        body: Mapping[str, Any],
        *,
        key_variable: str,
        key: str | None = None,
        key_required: bool = True,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """``body`` is a request less its messages and tools. ``key`` outranks the variable."""
        self.endpoint = endpoint_of(base_url)
        self.body = body
        self._base_url = base_url
        self._key_variable = key_variable
        self._key_source = "params.api_key" if key else f"the key in {key_variable}"
        self._key = key or ""
        self._key_required = key_required
        self._headers = headers or {}
        self._session: aiohttp.ClientSession | None = None

    async def start(self) -> None:
        self._key = (self._key or os.environ.get(self._key_variable, "")).strip()
        if not self._key and self._key_required:
            raise missing_key(self._key_variable)
        remember_secret(self._key)
        await in_thread(import_module, "pytest_paperlab.inference.http")
        from yarl import URL

        from pytest_paperlab.inference.http import open_session

        headers = {"content-type": "application/json", "user-agent": f"paperlab/{__version__}"}
        if self._key:
            headers["authorization"] = f"Bearer {self._key}"
        headers |= {str(name).lower(): str(value) for name, value in self._headers.items()}
        try:
            parts = urlsplit(self._base_url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("the base URL must start with http:// or https://")
            if not all((name + value).isprintable() for name, value in headers.items()):
                raise ValueError(f"{self._key_source}, or a header, holds a control character")
            # YAML can hold what JSON cannot, such as a date.
            json.dumps(self.body)
            path = parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
            self._url = URL(parts._replace(path=path).geturl())
            if self._url.user:
                # The URL's own credentials become the header, and a request has only one.
                headers.pop("authorization", None)
            self._session = open_session(self._base_url, headers)
        except (OSError, ValueError, TypeError) as error:
            raise RequestFailed(f"cannot use {self.endpoint}: {error}", Failure.FATAL) from None

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def complete(self, request: Request) -> Reply:
        import aiohttp

        from pytest_paperlab.inference.http import BodyTooLarge, read_body

        assert self._session is not None
        data = self.encode(request)
        try:
            async with self._session.post(self._url, data=data, allow_redirects=False) as response:
                body = await read_body(response, MAX_REPLY_BYTES)
        except BodyTooLarge:
            message = f"the reply is larger than the limit of {MAX_REPLY_BYTES >> 20} MiB"
            raise RequestFailed(message, Failure.MALFORMED) from None
        except aiohttp.ClientConnectorCertificateError as error:
            message = f"{error}; name your authority's certificates in SSL_CERT_FILE"
            raise RequestFailed(message, Failure.FATAL, code="certificate_refused") from None
        except aiohttp.ClientHttpProxyError as error:
            message = f"the proxy refused to connect: HTTP {error.status} {error.message}"
            kind = Failure.FATAL if error.status in (403, 407) else Failure.TRANSIENT
            raise RequestFailed(message, kind, code="unreachable") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise RequestFailed(str(error), Failure.TRANSIENT, code="unreachable") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, ConnectionError) as error:
            message = f"the connection failed: {type(error).__name__}: {error}"
            raise RequestFailed(message, Failure.TRANSIENT) from None
        if len(self._key) >= _SHORTEST_REAL_KEY:
            body = body.replace(self._key.encode(), REDACTED.encode())
        if response.status != 200:
            raise self.refusal(response.status, body, response.headers)
        return self.read(body)

    def encode(self, request: Request) -> bytes:
        tools = {"tools": request.tools} if request.tools else {}
        return json.dumps({"messages": request.messages, **tools, **self.body}).encode()

    def read(self, body: bytes) -> Reply:
        """Read the body of a 200."""
        try:
            completion = json.loads(body)
        except (ValueError, RecursionError):
            message = f"HTTP 200 with a body that is not JSON: {_excerpt(body)}"
            raise RequestFailed(message, Failure.TRANSIENT) from None
        return reply_from(completion)

    def refusal(self, status: int, body: bytes, headers: Mapping[str, str]) -> RequestFailed:
        try:
            detail = error_detail(json.loads(body))
        except (ValueError, RecursionError):
            detail = _excerpt(body)
        return http_failure(status, detail, headers, self._key_source)


def _excerpt(body: bytes) -> str:
    return body[:2000].decode(errors="replace")
