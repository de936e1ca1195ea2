"""An endpoint oracle's config, and the operator's policy on which credentials it may be sent."""

# pydantic copies a mutable default.
# ruff: noqa: RUF012

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StrictInt, model_validator

from pytest_paperlab.config.document import read_document
from pytest_paperlab.config.secrets import remember_secret
from pytest_paperlab.config.validation import Closed, validate
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.manifest import Hash
from pytest_paperlab.toolcalls.packs.manifest import FileName

POLICY_VARIABLE = "BFCL_ENDPOINT_CREDENTIAL_POLICY"
REFUSED = "eval_oracle_session_failed"


def _https(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme != "https" or not parts.hostname or parts.port == 0:
        raise ValueError("should be an https:// URL")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ValueError("may hold no user, query or fragment; name credentials under auth")
    return url.rstrip("/")


def _custom_header(name: str) -> str:
    if name.lower() in ("authorization", "host", "content-length"):
        raise ValueError("cannot be set; for a bearer token use bearer_token_env")
    return name


BaseUrl = Annotated[str, AfterValidator(_https)]
Header = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$"), AfterValidator(_custom_header)]


class Reference(Closed):
    """Where a credential is kept. A bare name is an environment variable."""

    resolver: Literal["environment", "secret_manager"]
    name: str
    provider: str | None = None
    version: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"resolver": "environment", "name": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _names_a_variable(self) -> Self:
        if self.resolver == "environment" and not (
            self.name.isidentifier() and self.name.isupper()
        ):
            raise ValueError("should name an environment variable in upper case, not its value")
        return self


class Expected(Closed):
    oracle_id: str = Field(min_length=1)
    oracle_version: str = Field(min_length=1)
    content_digest: Hash
    principal_digest: Hash | None = None
    permission_digest: Hash | None = None
    authorization_context_digest: Hash | None = None


class Auth(Closed):
    bearer_token_env: Reference | None = None
    bearer_token_ref: Reference | None = None
    headers: dict[Header, Reference] = {}

    @model_validator(mode="after")
    def _one_token(self) -> Self:
        if self.bearer_token_env and self.bearer_token_ref:
            raise ValueError("has both bearer_token_env and bearer_token_ref; keep one")
        return self


class Attestation(Closed):
    kind: Literal["bfcl-endpoint-conformance-v1"]
    expected_digest: Hash


class Tls(Closed):
    ca_bundle_path: FileName | None = None


class EndpointConfig(Closed):
    protocol_version: Literal["bfcl-oracle-http-v1"]
    base_url: BaseUrl
    expected: Expected
    auth: Auth = Field(default_factory=Auth)
    attestation: Attestation | None = None
    tls: Tls = Field(default_factory=Tls)
    max_request_bytes: StrictInt = Field(10 << 20, gt=0)
    max_response_bytes: StrictInt = Field(10 << 20, gt=0)

    @property
    def identity(self) -> dict[str, str]:
        """What the endpoint must say it is, and a run manifest's ``oracle.endpoint_metadata``."""
        pinned = self.expected.model_dump(exclude_none=True)
        return {"protocol_version": self.protocol_version, **pinned}


class Grant(Closed):
    base_url: BaseUrl
    credential_references: list[Reference]


class CredentialPolicy(Closed):
    schema_version: Literal["bfcl-endpoint-credential-policy-v1"]
    grants: list[Grant]


def credential_headers(config: EndpointConfig) -> dict[str, str]:
    """A pack chooses both a variable and a URL, so the operator must have allowed the pair."""
    references = dict(config.auth.headers)
    if bearer := config.auth.bearer_token_env or config.auth.bearer_token_ref:
        references["Authorization"] = bearer
    if not references:
        return {}
    granted = _granted_to(config.base_url)
    if names := [each.name for each in references.values() if each not in granted]:
        raise PaperlabError(
            f"the pack asks to send {', '.join(names)} to {config.base_url}; to allow it, grant "
            f"that in a credential policy file and name the file in {POLICY_VARIABLE}",
            REFUSED,
        )
    headers = {header: _secret(reference) for header, reference in references.items()}
    if bearer:
        headers["Authorization"] = f"Bearer {headers['Authorization']}"
    return headers


def _granted_to(base_url: str) -> list[Reference]:
    if not (path := os.environ.get(POLICY_VARIABLE)):
        return []
    policy = validate(CredentialPolicy, read_document(Path(path), REFUSED))
    grants = (grant for grant in policy.grants if grant.base_url == base_url)
    return [reference for grant in grants for reference in grant.credential_references]


def _secret(reference: Reference) -> str:
    if reference.resolver != "environment":
        raise PaperlabError(
            f"the oracle's credential {reference.name} is in a secret manager, which paperlab "
            "does not read; export it as an environment variable and name that in the pack",
            REFUSED,
        )
    secret = os.environ.get(reference.name, "").strip()
    if not secret or not secret.isprintable():
        message = f"set {reference.name} to the oracle's credential, on one line"
        raise PaperlabError(message, REFUSED)
    remember_secret(secret)
    return secret
