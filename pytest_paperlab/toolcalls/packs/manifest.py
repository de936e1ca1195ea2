"""The small files of a pack: manifest, tools, assertion capabilities and held-out policy."""

# pydantic copies a mutable default.
# ruff: noqa: RUF012

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    RootModel,
    StrictBool,
    StrictInt,
    ValidationInfo,
    model_validator,
)

from pytest_paperlab.canonical import canonical_json, json_hash
from pytest_paperlab.config.validation import Closed
from pytest_paperlab.config.violations import Violation, refuse_any

#: The validation context of a build. An evaluation takes a pack as its benchmark was built of it.
BUILDING = "building"

#: An id or version, which a pack may write as a number.
Name = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
FileName = Annotated[str, Field(pattern=r"^[^\x00]+$")]
#: Text by language.
Wording = dict[str, str]
TextType = Literal["ask_for_slot", "ask_confirm", "decline", "final_answer"]
Category = Literal["state", "path", "result", "final_answer", "unclassified"]
Ids = Annotated[list[JsonValue], BeforeValidator(lambda ids: ids if type(ids) is list else [ids])]


class Open(Closed):
    """A section in which other tools keep keys of their own; a key left empty is absent."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        if info.context == BUILDING:
            refuse_any(cls._slips(data))
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def _slips(cls, data: dict[Any, Any]) -> Iterator[Violation]:
        """Ignoring a misspelt ``held_out`` or ``success_assertions`` would drop a safeguard."""
        known = {field.alias or name for name, field in cls.model_fields.items()}
        for key in [key for key in data if key not in known]:
            if meant := get_close_matches(str(key).lower(), known - data.keys(), 1, cutoff=0.85):
                yield Violation("unknown key", f"did you mean {meant[0]!r}?", (str(key),))


class Paths(Open):
    tools: FileName = "tools.json"
    backend: FileName = "backend.py"
    endpoint: FileName = "endpoint_config.yaml"
    fixtures: FileName = "fixtures.json"
    templates: FileName = "task_templates.yaml"
    assertions: FileName = "assertions.py"
    validation_cases: FileName = "validation_cases.yaml"


class Confirmation(Closed):
    parameter: Name = "confirm"
    status_field: Name = "status"
    pending_status: Name = "awaiting_confirmation"


class SurfaceGuards(Open):
    tool_names_exempt: list[str] = []


class Manifest(Open):
    pack_id: Name
    version: Name
    paths: Paths = Field(default_factory=Paths)
    primary_keys: dict[str, str] = {}
    absent_ids: dict[str, Ids] = {}
    confirmation: Confirmation = Field(default_factory=Confirmation)
    held_out: FileName | None = None
    default_language: str | None = None
    languages: list[str] = []
    system_prompt: str = ""
    system_prompt_path: FileName | None = None
    assistant_turn_templates: dict[str, Wording] = {}
    surface_guards: SurfaceGuards = Field(default_factory=SurfaceGuards)
    #: Read by a build only. An evaluation takes the clock that its benchmark was built with.
    clock: JsonValue = "2026-01-01T00:00:00+00:00"


class Function(Open):
    name: Name
    description: str | None = None
    parameters: dict[str, JsonValue]
    strict: StrictBool | None = None

    @classmethod
    def _slips(cls, data: dict[Any, Any]) -> Iterator[Violation]:
        yield from super()._slips(data)
        for key in sorted(data.keys() & {"x-mutates", "x-requires-confirmation"}):
            yield Violation("has no effect here", "move it out, beside 'function'", (key,))


class Tool(Open):
    type: Literal["function"] = "function"
    function: Function
    mutates: StrictBool = Field(False, alias="x-mutates")
    requires_confirmation: StrictBool = Field(False, alias="x-requires-confirmation")

    @cached_property
    def model_facing(self) -> dict[str, Any]:
        """The tool as a benchmark row holds it."""
        hidden = {"strict"} if self.function.strict is None else set()
        return {"type": self.type, "function": self.function.model_dump(exclude=hidden)}

    @cached_property
    def canonical(self) -> str:
        return canonical_json(self.model_facing)


class Tools(RootModel[Annotated[list[Tool], Field(min_length=1)]]):
    model_config = ConfigDict(defer_build=True)


class Capability(Closed):
    trace: StrictBool = False
    executable: StrictBool = True
    category: Category = "unclassified"


class Capabilities(RootModel[dict[str, Capability]]):
    model_config = ConfigDict(defer_build=True)


class HeldOutSettings(Closed):
    fixtures_in_backend_state: StrictBool = True
    seed: StrictInt = 0


class HeldOutPolicy(Closed):
    version: Name
    fixtures: dict[str, list[Name]] = Field(default={}, repr=False)
    templates: list[Name] = []
    policy: HeldOutSettings = Field(default_factory=HeldOutSettings)

    @cached_property
    def fixture_refs(self) -> frozenset[str]:
        reserved = self.fixtures.items()
        return frozenset(fixture_ref(name, each) for name, ids in reserved for each in ids)

    @cached_property
    def policy_hash(self) -> str:
        lists = {"fixture_refs": sorted(self.fixture_refs), "template_ids": sorted(self.templates)}
        return json_hash(self._stated() | lists)

    def summary(self, source: str | None) -> dict[str, Any]:
        """The ``policy`` of a run manifest or held-out report; ``source`` is the file's name."""
        return self._stated() | {
            "source": source,
            "policy_hash": self.policy_hash,
            "fixture_ref_count": len(self.fixture_refs),
            "template_count": len(self.templates),
        }

    def _stated(self) -> dict[str, Any]:
        return {"contract_version": "1.0", "version": self.version, **self.policy.model_dump()}


def fixture_ref(collection: str, primary_id: object) -> str:
    return canonical_json([collection, str(primary_id)])
