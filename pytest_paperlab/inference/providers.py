"""The OpenAI-compatible providers, and the requests that may skip LiteLLM on the way to them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_paperlab.inference.direct import DirectBackend
from pytest_paperlab.inference.messages import Model
from pytest_paperlab.inference.prices import table_entry

_CONNECTION = frozenset({"api_base", "base_url", "api_key", "extra_headers", "extra_body"})
# What LiteLLM passes on unchanged. A test holds the two clients to the same requests.
_BASIC = frozenset({"temperature", "max_tokens", "top_p", "seed", "stop"})
_FULL = _BASIC | {
    *("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "response_format"),
    *("top_k", "min_p", "repetition_penalty", "chat_template_kwargs"),
}
# LiteLLM renames or drops the settings of these OpenAI models, or sends them to another API.
_REWRITTEN = re.compile(r"(?:^|[/:])o\d|gpt-(?:[5-9]|\d\d(?!-turbo))|latest|responses/|^gpt-4$|16k")


@dataclass(frozen=True)
class Provider:
    #: The variables are named ``<prefix>_API_KEY`` and ``<prefix>_API_BASE``.
    prefix: str
    base_url: str | None = None
    key_required: bool = True
    settings: frozenset[str] = _BASIC
    body: Mapping[str, Any] = field(default_factory=dict)


PROVIDERS = {
    "openai": Provider("OPENAI", "https://api.openai.com/v1", settings=_FULL),
    "openrouter": Provider(
        "OPENROUTER",
        "https://openrouter.ai/api/v1",
        settings=_FULL | {"provider"},
        body={"usage": {"include": True}},
    ),
    "hosted_vllm": Provider("HOSTED_VLLM", key_required=False, settings=_FULL),
    "lm_studio": Provider("LM_STUDIO", key_required=False),
    "groq": Provider("GROQ", "https://api.groq.com/openai/v1"),
    "cerebras": Provider("CEREBRAS", "https://api.cerebras.ai/v1"),
}
# As LiteLLM reads them. Groq's SDK, for one, has a GROQ_BASE_URL that means something else.
_BASE_VARIABLES = {
    "openai": ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    "anthropic": ["ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"],
}


def base_url_of(model: Model) -> str | None:
    """Where the model's requests go, as far as the config and the environment say."""
    provider = PROVIDERS.get(model.provider)
    prefix = provider.prefix if provider else model.provider.upper().removesuffix("_CHAT")
    variables = _BASE_VARIABLES.get(model.provider, [f"{prefix}_API_BASE"])
    candidates = (
        model.settings.get("base_url"),
        model.settings.get("api_base"),
        *map(os.environ.get, variables),
        provider and provider.base_url,
    )
    return next((str(url).strip() for url in candidates if url), None)


def direct_backend(model: Model) -> DirectBackend | None:
    """None if the request is one that LiteLLM must shape."""
    provider, base_url = PROVIDERS.get(model.provider), base_url_of(model)
    settings = model.settings
    if provider is None or base_url is None or set(settings) - _CONNECTION - provider.settings:
        return None
    extra_body, headers = settings.get("extra_body", {}), settings.get("extra_headers", {})
    if not isinstance(extra_body, Mapping) or not isinstance(headers, Mapping):
        return None
    if model.provider == "openai":
        entry = table_entry(model)
        plain = entry.get("mode", "chat") == "chat" and not entry.get("supports_reasoning")
        if not plain or _REWRITTEN.search(model.name):
            return None
        headers = {**_openai_account_headers(), **headers}
    sent = {name: value for name, value in settings.items() if name not in _CONNECTION}
    return DirectBackend(
        base_url,
        {"model": model.name, **sent, **provider.body, **extra_body},
        key_variable=f"{provider.prefix}_API_KEY",
        key=str(settings.get("api_key", "")),
        key_required=provider.key_required,
        headers=headers,
    )


def _openai_account_headers() -> dict[str, str]:
    """These decide which of a customer's accounts is billed."""
    organization = os.environ.get("OPENAI_ORGANIZATION") or os.environ.get("OPENAI_ORG_ID")
    project = os.environ.get("OPENAI_PROJECT_ID")
    headers = {"openai-organization": organization, "openai-project": project}
    return {name: value for name, value in headers.items() if value}
