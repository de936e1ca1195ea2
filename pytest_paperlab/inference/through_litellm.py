"""Every other provider, through LiteLLM."""

import copy
import logging
import os
import re
from functools import cache
from typing import Any

from pytest_paperlab.inference.completions import reply_from
from pytest_paperlab.inference.direct import endpoint_of
from pytest_paperlab.inference.failures import http_failure, missing_key
from pytest_paperlab.inference.messages import (
    Backend,
    Failure,
    Model,
    Reply,
    Request,
    RequestFailed,
)
from pytest_paperlab.inference.providers import base_url_of
from pytest_paperlab.threads import in_thread

# These can also sign in with a role or a token, so a missing key variable proves nothing.
_OTHER_SIGN_INS = ("azure", "bedrock", "vertex", "sagemaker", "hosted_vllm", "lm_studio")
# LiteLLM uses these, but its check of the environment does not know them.
_OTHER_VARIABLES = {
    "huggingface": ["HF_TOKEN"],
    "gemini": ["PALM_API_KEY"],
    "openrouter": ["OR_API_KEY"],
}
# It reports these as a 500, though nothing was sent. CI sets a secret that it withholds to "".
_NO_KEY = re.compile(r"Missing (?:\w+ API key|credentials)", re.IGNORECASE)
# Retries and the deadline are the client's.
_SINGLE_ATTEMPT = {"num_retries": 0, "max_retries": 0, "timeout": 86_400}


@cache
def _litellm() -> Any:
    # Unless told otherwise, importing it downloads a price table and loads any `.env` nearby.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    if "LITELLM_LOG" not in os.environ:
        # Its log quotes URLs and headers, and pytest copies logs into reports.
        for name in ("LiteLLM", "httpx"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    return litellm


class LiteLLMBackend(Backend):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._key_source = "params.api_key" if "api_key" in model.settings else "the API key"
        self._objection = ""
        self.endpoint = endpoint_of(base_url_of(model) or "")

    async def start(self) -> None:
        try:
            await in_thread(self._check)
        except RequestFailed:
            raise
        except Exception as error:
            message = f"LiteLLM cannot use {self._model.id}: {type(error).__name__}: {error}"
            raise RequestFailed(message, Failure.FATAL) from None

    def _check(self) -> None:
        litellm, model = _litellm(), self._model
        try:
            name, provider, key, _ = litellm.get_llm_provider(model.id)
        except litellm.BadRequestError:
            message = f"LiteLLM knows no provider called {model.provider!r}"
            raise RequestFailed(message, Failure.FATAL, code="provider_unknown") from None
        if "api_key" not in model.settings and not provider.startswith(_OTHER_SIGN_INS):
            missing = litellm.validate_environment(model.id)["missing_keys"]
            variables = [variable for variable in missing if variable.endswith("_KEY")]
            usual = f"{provider.upper()}_API_KEY"
            others = (usual, f"{provider.upper()}_AUTH_TOKEN", *_OTHER_VARIABLES.get(provider, ()))
            if variables and not (key or any(map(os.environ.get, others))):
                raise missing_key(" or ".join(variables))
            if os.environ.get(usual):
                self._key_source = f"the key in {usual}"
        self.notes = self._changed_settings(name, provider)

    def _changed_settings(self, name: str, provider: str) -> list[str]:
        def mapped(settings: dict[str, Any]) -> Any:
            return _litellm().get_optional_params(
                model=name, custom_llm_provider=provider, drop_params=True, **settings
            )

        standard = _litellm().OPENAI_CHAT_COMPLETION_PARAMS
        settings = {
            key: value
            for key, value in self._model.settings.items()
            if key in standard and not key.startswith(("api_", "base_", "extra_"))
        }
        try:
            sent = mapped(copy.deepcopy(settings))
            unsent = [
                key
                for key in settings
                if key not in sent
                and sent == mapped({k: copy.deepcopy(v) for k, v in settings.items() if k != key})
            ]
        except Exception as error:
            # Only a request can tell whether this matters.
            self._objection = str(error)
            return []
        notes = [f"{key} was not sent: the model does not take it" for key in unsent]
        if "max_tokens" in settings and "max_completion_tokens" in sent:
            notes.append("max_tokens was sent as max_completion_tokens")
        return notes

    async def complete(self, request: Request) -> Reply:
        # LiteLLM edits what it is given.
        settings, messages = copy.deepcopy((dict(self._model.settings), list(request.messages)))
        arguments = {"drop_params": True, **settings, **_SINGLE_ATTEMPT}
        try:
            response = await _litellm().acompletion(self._model.id, messages, **arguments)
        except Exception as error:
            raise self._failure(error) from None
        return reply_from(response.model_dump(warnings=False))

    def _failure(self, error: Exception) -> RequestFailed:
        detail = str(error).partition("\nTraceback (most recent call last)")[0]
        status = getattr(error, "status_code", None)
        if not isinstance(status, int):
            return RequestFailed(f"{type(error).__name__}: {detail}")
        if status == 500 and _NO_KEY.search(detail):
            return RequestFailed(detail, Failure.FATAL, code="key_missing")
        objected = self._objection and self._objection in detail
        if objected or isinstance(error.__context__, ImportError):
            return RequestFailed(detail, Failure.FATAL)
        if status == 200:
            return RequestFailed(detail, Failure.TRANSIENT)
        headers = getattr(error, "litellm_response_headers", None) or {}
        lowered = {name.lower(): value for name, value in headers.items()}
        failure = http_failure(status, detail, lowered, self._key_source)
        if "Cannot connect to host" in detail or "Connection error." in detail:
            return RequestFailed(detail, Failure.TRANSIENT, code="unreachable")
        return failure
