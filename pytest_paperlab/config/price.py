"""A price, as both config formats state it."""

from pydantic import Field

from pytest_paperlab.config.validation import Closed


class PriceConfig(Closed):
    input: float = Field(ge=0, description="US dollars for a million input tokens.")
    output: float = Field(ge=0, description="US dollars for a million output tokens.")
