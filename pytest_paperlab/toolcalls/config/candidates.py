"""One entry of ``candidates``: a serving route, the weights behind it, and how they decode."""

import json
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator

from pytest_paperlab.canonical import json_hash
from pytest_paperlab.config.violations import Violation, refuse_any
from pytest_paperlab.toolcalls.config import codes
from pytest_paperlab.toolcalls.config.fields import Pattern, Strict, Text, refuse

WEIGHT_MANIFEST_SCHEME = "bfcl-weight-manifest-v1"

_STANDARD_FIELDS = {
    *("model", "messages", "tools", "tool_choice"),
    *("temperature", "top_p", "max_tokens", "seed"),
}

Token = Annotated[
    str,
    Pattern(
        r"[a-z0-9][a-z0-9._-]{0,63}",
        "a lowercase name",
        "use up to 64 of a-z, 0-9, '.', '_' and '-', starting with a letter or digit",
    ),
]
Variable = Annotated[
    str,
    Pattern(
        r"[A-Z][A-Z0-9_]{0,63}",
        "an uppercase variable name",
        "name the environment variable that holds the key, such as OPENAI_API_KEY",
    ),
]
Revision = Annotated[
    Text,
    Pattern(
        r"[0-9a-fA-F]{40,64}",
        "an immutable revision (branches and tags can move)",
        "use the full commit hash, which `paperlab identity` prints",
        codes.REVISION_MUTABLE,
    ),
]
Digest = Annotated[
    str,
    Pattern(
        rf"(sha256|{WEIGHT_MANIFEST_SCHEME}):[0-9a-f]{{64}}",
        "a digest",
        f"write sha256: or {WEIGHT_MANIFEST_SCHEME}: and 64 lowercase hex digits",
    ),
]


class Api(Strict):
    base_url: str = Field(description="Requests go to <base_url>/chat/completions.")
    api_key_env: Variable = Field(description="The variable that holds the key.")

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        url = url.strip().rstrip("/")
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or " " in url or not url.isprintable():
            refuse("is not an http or https URL", "write it as in http://localhost:8000/v1")
        if "@" in parts.netloc:
            refuse("holds credentials", "put the key in the variable that api_key_env names")
        if "?" in url or "#" in url:
            refuse("has a query string or a fragment", "remove it")
        return url


class ModelIdentity(Strict):
    source: Token = Field(description="Where the weights come from, such as huggingface.")
    model: Text = Field(description="Their name at that source.")
    revision: Revision | None = None
    weights_digest: Digest | None = None

    @property
    def pinned(self) -> bool:
        return bool(self.revision or self.weights_digest)

    @property
    def assurance(self) -> str:
        return "weights_pinned" if self.pinned else "provider_managed"

    @property
    def canonical_id(self) -> str:
        return (
            f"{self.source}:{self.model}@{self.weights_digest or self.revision or self.assurance}"
        )


class Inference(Strict):
    temperature: float = Field(ge=0)
    top_p: float | None = Field(gt=0, le=1, description="Null, at temperature 0 only, omits it.")
    max_tokens: int = Field(gt=0)
    seed: int | None = None
    tool_choice: Literal["auto", "required", "none"]
    provider_extensions: dict[str, dict[str, Any]] = Field(
        {}, description="Further request fields, under <provider>.<provider_api_version>."
    )

    @field_validator("top_p")
    @classmethod
    def _stated_when_sampling(cls, top_p: float | None, info: ValidationInfo) -> float | None:
        if top_p is None and info.data.get("temperature"):
            refuse("may be null only at temperature 0", "state it; 1 cuts nothing off")
        return top_p

    @field_validator("provider_extensions")
    @classmethod
    def _only_adds(cls, extensions: dict[str, dict[str, Any]]) -> Any:
        problem, remedy = "is a standard request field", "an extension may only add fields"
        refuse_any(
            Violation(problem, remedy, (namespace, key), codes.EXTENSION_INVALID)
            for namespace, fields in extensions.items()
            for key in fields
            if key in _STANDARD_FIELDS
        )
        try:
            # Also turns the number keys of a logit_bias into the text that is sent.
            return json.loads(json.dumps(extensions, allow_nan=False))
        except (TypeError, ValueError):
            refuse("holds a value that JSON lacks", "remove .nan, .inf and tagged values")


class Candidate(Strict):
    alias: Token = Field(description="Its name in tests and artifacts.")
    model: Text = Field(description="The model that requests name.")
    provider: Token
    provider_api_version: Text
    api: Api
    model_identity: ModelIdentity
    inference: Inference

    @property
    def canonical_id(self) -> str:
        return self.model_identity.canonical_id

    @property
    def extension_namespace(self) -> str:
        return f"{self.provider}.{self.provider_api_version}".lower()

    @property
    def request_settings(self) -> dict[str, Any]:
        """Every field of a request but ``model``, ``messages`` and ``tools``."""
        settings = self.inference.model_dump(exclude={"provider_extensions"}, exclude_none=True)
        return settings | self.inference.provider_extensions.get(self.extension_namespace, {})

    def resolved(self) -> dict[str, Any]:
        entry = self.model_dump()
        entry["model_identity"]["canonical_id"] = self.canonical_id
        return entry | {"inference_parameters_hash": json_hash(entry["inference"])}
