"""HTTP with the limits that every request of ours has."""

import asyncio
import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import aiohttp
from yarl import URL

from pytest_paperlab.config.secrets import remember_secrets_in

# A firewall that drops packets must not cost every attempt the time allowed for a reply.
CONNECT_TIMEOUT_S = 20


class BodyTooLarge(Exception):
    pass


class _Connector(aiohttp.TCPConnector):
    """Also ends the connections that aiohttp has dropped.

    A dropped TLS connection waits for the server's goodbye, so one that hangs would leave a
    socket open after the session, and a ResourceWarning.
    """

    def __init__(self, tls: ssl.SSLContext | bool) -> None:
        super().__init__(limit=0, ssl=tls)
        self._opened: WeakSet[asyncio.Transport] = WeakSet()

    async def connect(self, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **kwargs)
        if connection.transport and connection.transport.get_extra_info("sslcontext"):
            self._opened.add(connection.transport)
        return connection

    async def close(self, **kwargs: Any) -> None:
        for transport in self._opened:
            transport.abort()
        await super().close(**kwargs)


def open_session(
    url: str, headers: Mapping[str, str], ca_bundle: Path | None = None
) -> aiohttp.ClientSession:
    """A session for one server, with no limit on connections or on the time for a reply."""
    parts = urlsplit(url)
    # aiohttp's `trust_env` looks the proxy up on a thread for every request.
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        proxy = None
    elif "://" not in proxy:
        proxy = f"http://{proxy}"
    remember_secrets_in(proxy)
    if proxy and not proxy.lower().startswith(("http://", "https://")):
        raise OSError("only HTTP proxies work; name one, or list this host in NO_PROXY")
    tls = _tls_context(ca_bundle) if parts.scheme == "https" else True
    server = URL(url)

    async def add_headers(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # Not after a redirect to elsewhere.
        if (request.url.host, request.url.port) == (server.host, server.port):
            request.headers.update(headers)
        return await send(request)

    return aiohttp.ClientSession(
        # aiohttp repeats a session's own headers, keys included, to the proxy in clear text.
        headers=None if proxy else headers,
        middlewares=(add_headers,) if proxy else (),
        proxy=proxy,
        connector=_Connector(tls),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT_S),
        # Gateways' cookies and policies outgrow the usual 8 KiB, which would lose the reply.
        max_line_size=1 << 16,
        max_field_size=1 << 16,
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def read_body(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    """The whole body, decompressed. Raises BodyTooLarge as soon as it passes the limit."""
    chunks, size = [], 0
    while chunk := await response.content.readany():
        size += len(chunk)
        if size > max_bytes:
            response.close()
            raise BodyTooLarge
        chunks.append(chunk)
    return b"".join(chunks)


def _tls_context(ca_bundle: Path | None) -> ssl.SSLContext:
    variables = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    if bundle := ca_bundle or next(filter(None, map(os.environ.get, variables)), None):
        return ssl.create_default_context(cafile=bundle)
    import certifi

    # The system's store has a company's own authorities, but on some Pythons it is empty.
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
