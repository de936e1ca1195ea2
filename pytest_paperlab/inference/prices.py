"""What tokens cost, from the config or from the table that ships with LiteLLM."""

import importlib.util
import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pytest_paperlab.inference.messages import Model, Reply

_LONGEST_ENTRY = 1 << 18


@dataclass(frozen=True)
class Price:
    """US dollars a token."""

    input: float
    output: float
    cached_input: float

    def of_tokens(self, input_tokens: float, output_tokens: float) -> float:
        return input_tokens * self.input + output_tokens * self.output

    def of_reply(self, reply: Reply) -> float | None:
        if reply.input_tokens is None or reply.output_tokens is None:
            return None
        cached = min(reply.cached_tokens or 0, reply.input_tokens)
        fresh = self.of_tokens(reply.input_tokens - cached, reply.output_tokens)
        return fresh + cached * self.cached_input


def price_of(model: Model) -> Price | None:
    """None if the price is not known."""
    if model.price is not None:
        return Price(model.price[0] / 1e6, model.price[1] / 1e6, model.price[0] / 1e6)
    if model.provider == "local" or model.is_free_on_openrouter:
        return Price(0, 0, 0)
    if model.provider == "python":
        return None
    entry = table_entry(model)
    per_input, per_output = entry.get("input_cost_per_token"), entry.get("output_cost_per_token")
    if per_input is None or per_output is None:
        return None
    return Price(per_input, per_output, entry.get("cache_read_input_token_cost") or per_input)


def table_entry(model: Model) -> dict[str, Any]:
    """What LiteLLM's table says about a model; empty if it is not listed."""
    if entry := _listed(model.id):
        return entry
    # A bare name is listed under its maker; another host of that name has its own price.
    entry = _listed(model.name)
    return entry if entry.get("litellm_provider", "").startswith(model.provider) else {}


@cache
def _listed(name: str) -> dict[str, Any]:
    # Decoding and parsing the whole table would take a tenth of a small run.
    found = re.search(re.escape(json.dumps(name).encode()) + rb"\s*:\s*(?={)", _table())
    if not found:
        return {}
    text = _table()[found.end() : found.end() + _LONGEST_ENTRY].decode(errors="ignore")
    return dict(json.JSONDecoder().raw_decode(text)[0])


@cache
def _table() -> bytes:
    # Importing LiteLLM takes seconds; finding its folder takes none.
    spec = importlib.util.find_spec("litellm")
    if spec is None or spec.origin is None:
        return b""
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return path.read_bytes()
