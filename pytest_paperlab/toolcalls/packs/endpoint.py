"""The client of an oracle that is served over HTTPS."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from pytest_paperlab.canonical import canonical_json, json_bytes, json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.inference.http import BodyTooLarge, open_session, read_body
from pytest_paperlab.toolcalls.packs.background import Background
from pytest_paperlab.toolcalls.packs.endpoint_config import REFUSED, credential_headers
from pytest_paperlab.toolcalls.packs.failures import NotJson, OracleFailure, time_limit
from pytest_paperlab.toolcalls.packs.pack import Pack


class Endpoint:
    """Making one reads the credentials, and raises PaperlabError if it may not."""

    def __init__(self, pack: Pack, timeout_s: float) -> None:
        assert pack.endpoint is not None
        self.config = pack.endpoint
        self.timeout_s = timeout_s
        self.background = Background()
        self._pack = pack
        self._fixtures: dict[bool, bytes] = {}
        headers = {"Accept": "application/json"} | credential_headers(self.config)
        bundle = pack.paths.get("endpoint_ca_bundle")
        try:
            self._base_url = str(URL(self.config.base_url))
            self._http = open_session(self.config.base_url, headers, bundle)
        except (OSError, ValueError) as error:
            message = f"cannot use the base_url or CA bundle of {pack.endpoint_path}: {error}"
            raise PaperlabError(message, REFUSED) from None

    async def close(self, seconds: float) -> None:
        """``seconds``: how long to wait for sessions that are still being deleted."""
        try:
            await self.background.finish(seconds)
        finally:
            await self._http.close()

    async def verified_tools(self) -> Any:
        """The names of the tools, once the identity and any attestation are the pinned ones."""
        self.check_identity(await self.request("GET", "/v1/metadata"))
        if attestation := self.config.attestation:
            found = json_hash(await self.request("GET", "/v1/conformance"))
            if found != attestation.expected_digest:
                raise OracleFailure(f"the attestation has digest {found}, not the expected_digest")
        listed = await self.request("GET", "/v1/tools")
        return listed.get("tools") if isinstance(listed, dict) else None

    def check_identity(self, identity: Any) -> None:
        pinned, found = self.config.identity, identity if isinstance(identity, dict) else {}
        if found != pinned:
            fields = [key for key in pinned if pinned[key] != found.get(key)] or ["extra fields"]
            differing = ", ".join(fields)
            raise OracleFailure(f"the endpoint's identity is not the pinned one ({differing})")

    def fixtures(self, full: bool) -> bytes:
        if full not in self._fixtures:
            rows = self._pack.fixtures if full else self._pack.public_fixtures
            self._fixtures[full] = _encoded(rows)
        return self._fixtures[full]

    async def request(self, method: str, path: str, body: bytes | None = None) -> Any:
        # Without the session's id, so that equal failures read the same.
        what = f"{method} {re.sub(r'(?<=/sessions/)[^/]+', '{id}', path)}"
        if body and len(body) > self.config.max_request_bytes:
            raise OracleFailure(f"the body of {what} is larger than max_request_bytes")
        url = URL(self._base_url.rstrip("/") + path, encoded=True)
        headers = {"Content-Type": "application/json"} if body else None
        try:
            async with self._http.request(
                method, url, data=body, headers=headers, allow_redirects=False
            ) as response:
                answer = await read_body(response, self.config.max_response_bytes)
        except BodyTooLarge:
            raise OracleFailure(f"the reply to {what} is larger than max_response_bytes") from None
        except aiohttp.ClientConnectorCertificateError as error:
            remedy = "name its authority in tls.ca_bundle_path"
            happened = f"the endpoint's certificate was refused; {remedy}"
            raise OracleFailure(happened, str(error.certificate_error)) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise OracleFailure(f"{what} failed with {type(error).__name__}", str(error)) from None
        if not 200 <= response.status < 300:
            words = answer[:2000].decode(errors="replace")
            raise OracleFailure(f"{what} gave HTTP {response.status}", words)
        if method == "DELETE" and not answer.strip():
            return None
        with suppress(ValueError, RecursionError):
            value = json.loads(answer)
            # Python reads NaN and 1e999, which no result or hash can hold.
            canonical_json(value)
            return value
        raise NotJson(f"the reply to {what} is not JSON")


class EndpointSession:
    """The remote half of a Session. Answers are canonical JSON."""

    def __init__(self, endpoint: Endpoint, full_fixtures: bool) -> None:
        self._endpoint = endpoint
        self._full_fixtures = full_fixtures
        self._creating: asyncio.Task[None] | None = None
        #: Set while the endpoint holds a session for us.
        self._path = ""

    async def reset(self, context: Mapping[str, Any]) -> None:
        fixtures = self._endpoint.fixtures(self._full_fixtures)
        body = b'{"context":%b,"fixtures":%b}' % (_encoded(context), fixtures)
        # Shielded, for a session that is made after we gave up must still be deleted.
        self._creating = self._endpoint.background.start(self._create(body))
        await asyncio.shield(self._creating)

    async def call(self, call: Mapping[str, Any]) -> bytes:
        result = await self._endpoint.request("POST", f"{self._path}/calls", _encoded(call))
        return json_bytes(canonical_json(result))

    async def state(self) -> bytes:
        state = await self._endpoint.request("GET", f"{self._path}/state")
        return json_bytes(canonical_json(state))

    async def close(self) -> None:
        if self._path:
            # Shielded, so that it is sent once and in full whatever happens to the episode.
            path, self._path = self._path, ""
            await asyncio.shield(self._endpoint.background.start(self._delete(path)))

    def abandon(self) -> None:
        """Have the session closed in the background, unless it is closed."""
        if self._path or (self._creating and not self._creating.done()):
            self._endpoint.background.start(self._close_once_created())

    async def _create(self, body: bytes) -> None:
        match await self._endpoint.request("POST", "/v1/sessions", body):
            case {"session_id": str(session_id)} as created if session_id.strip():
                self._path = "/v1/sessions/" + quote(json_bytes(session_id), safe="")
                self._endpoint.check_identity(created.get("oracle"))
            case _:
                raise OracleFailure("the reply to POST /v1/sessions has no session_id")

    async def _delete(self, path: str) -> None:
        async with time_limit("deleting the session", self._endpoint.timeout_s):
            await self._endpoint.request("DELETE", path)

    async def _close_once_created(self) -> None:
        assert self._creating is not None
        await asyncio.wait([self._creating])
        await self.close()


def _encoded(value: Any) -> bytes:
    return json_bytes(json.dumps(value, separators=(",", ":"), ensure_ascii=False))
