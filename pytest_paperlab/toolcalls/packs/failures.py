"""The ways in which an oracle fails to answer. Each is the infrastructure's fault."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pytest_paperlab.config.secrets import redact
from pytest_paperlab.text import one_line


class OracleFailure(Exception):
    """The backend raised or exited, or the endpoint was unreachable or gave an error status."""

    def __init__(self, happened: str, words: str = "") -> None:
        super().__init__(describe(happened, words))
        #: The message without the pack's own words, which may quote a fixture.
        self.happened = happened


class OracleTimeout(OracleFailure):
    """No answer within the tool timeout, or within what was left of the episode."""


class NotJson(OracleFailure):
    """An answer came, but it is not JSON. The session can go on."""


def describe(happened: str, words: str) -> str:
    return one_line(redact(f"{happened}: {words}" if words else happened), 400)


@asynccontextmanager
async def time_limit(what: str, seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise OracleTimeout(f"{what} gave no answer in {max(seconds, 0):.3g} s") from None
