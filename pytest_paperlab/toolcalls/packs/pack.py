"""Reading an oracle pack. None of its code runs here, and no error quotes a fixture value."""

import ast
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pytest_paperlab.config.document import Document, read_document
from pytest_paperlab.config.validation import validate, violations_of
from pytest_paperlab.config.violations import ConfigError, Location, Violation
from pytest_paperlab.errors import PaperlabError, suggest
from pytest_paperlab.toolcalls.packs.endpoint_config import EndpointConfig
from pytest_paperlab.toolcalls.packs.filters import UNPARSABLE
from pytest_paperlab.toolcalls.packs.fingerprint import Fingerprint
from pytest_paperlab.toolcalls.packs.manifest import (
    Capabilities,
    Capability,
    HeldOutPolicy,
    Manifest,
    Tool,
    Tools,
    fixture_ref,
)
from pytest_paperlab.toolcalls.packs.sources import Fixtures, Source, Sources
from pytest_paperlab.toolcalls.packs.templates import Draw, Template, Templates

_MAX_YAML_BYTES = 16 << 20


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Pack:
    root: Path
    manifest: Manifest
    #: The files that the manifest selects, by role: its ``paths`` keys, ``manifest``,
    #: ``system_prompt``, ``endpoint_ca_bundle`` and ``held_out``.
    paths: Mapping[str, Path]
    fingerprint: Fingerprint
    #: None for a Python backend. Its ``identity`` is what the endpoint is pinned to.
    endpoint: EndpointConfig | None
    #: By name. Each has ``mutates``, ``requires_confirmation`` and ``model_facing``.
    tools: Mapping[str, Tool]
    #: Every row, the reserved ones too.
    fixtures: Fixtures | None
    sources: Sources
    templates: Mapping[str, Template]
    #: Each template as written, by id.
    written_templates: Mapping[str, dict[str, Any]]
    templates_document: Document
    #: Only the assertions that declare any.
    capabilities: Mapping[str, Capability]
    held_out: HeldOutPolicy | None

    @property
    def pack_id(self) -> str:
        return self.manifest.pack_id

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def content_hash(self) -> str:
        return self.fingerprint.content_hash

    @property
    def files(self) -> dict[str, str]:
        """The hash of each file, by logical name."""
        return self.fingerprint.files

    @property
    def backend_path(self) -> Path | None:
        return self.paths.get("backend")

    @property
    def endpoint_path(self) -> Path | None:
        return self.paths.get("endpoint")

    def check_unchanged(self) -> None:
        """Raise PaperlabError if a file changed since loading. Cheap enough for every task."""
        self.fingerprint.check_unchanged()

    def is_protected(self, name: str, arguments: Mapping[str, Any]) -> bool:
        """Whether a call claims a confirmation, and so may run only on a confirmed turn."""
        claimed = arguments.get(self.manifest.confirmation.parameter) is True
        return claimed and name in self.tools and self.tools[name].requires_confirmation

    @cached_property
    def hidden_refs(self) -> frozenset[str]:
        """The reserved rows, if the policy keeps them from the backend in public tasks."""
        if self.held_out is None or self.held_out.policy.fixtures_in_backend_state:
            return frozenset()
        return self.held_out.fixture_refs

    @cached_property
    def public_fixtures(self) -> Fixtures | None:
        """What the backend starts a public task with."""
        if not (self.held_out and self.fixtures and self.hidden_refs):
            return self.fixtures
        reduced = dict(self.fixtures)
        for name in self.held_out.fixtures:
            rows = zip(self.fixtures[name], self.sources.refs(name), strict=True)
            reduced[name] = [row for row, ref in rows if ref not in self.hidden_refs]
        return reduced

    def source(self, draw: Draw) -> Source:
        return self.sources.resolve(draw.source, draw.filter)

    def template_error(self, template: Template, *violations: Violation) -> ConfigError:
        """Violations within one template, with their file and line."""
        index = list(self.templates).index(template.template_id)
        return self.templates_document.error(
            replace(each, at=(index, *each.at)) for each in violations
        )

    def check_self_contained(self) -> None:
        for path in self.paths.values():
            if not path.is_relative_to(self.root):
                message = f"{path} is outside the pack {self.root}; move it in to run the pack"
                raise PaperlabError(message, "eval_source_oracle_resource_mismatch")


def load_pack(manifest_path: Path, context: str | None = None) -> Pack:
    """Raises PaperlabError: a ConfigError with no code, unless the fingerprint is refused."""
    try:
        return _load(manifest_path.parent.resolve() / manifest_path.name, context)
    except OSError as error:
        raise PaperlabError(f"cannot read {error.filename}: {error.strerror}") from None


def _load(manifest_path: Path, context: str | None) -> Pack:
    document = read_document(manifest_path)
    manifest = validate(Manifest, document, context=context)
    paths = _paths(manifest, document)
    endpoint = _endpoint(paths) if "endpoint" in paths else None
    fingerprint = Fingerprint(manifest_path.parent, paths)
    tools = _tools(paths["tools"], context)
    fixtures = _fixtures(paths["fixtures"]) if "fixtures" in paths else None
    sources = Sources(manifest, tools, fixtures or {})

    templates_document = read_document(paths["templates"], max_bytes=_MAX_YAML_BYTES)
    listed = validate(Templates, templates_document, context=context).root
    written = templates_document.data()
    if violations := [*_not_json(written), *_unknown_names(listed, tools, sources)]:
        raise templates_document.error(violations)
    templates = {template.template_id: template for template in listed}

    held_out = None
    if "held_out" in paths:
        policy_document = read_document(paths["held_out"], max_bytes=_MAX_YAML_BYTES)
        held_out = validate(HeldOutPolicy, policy_document)
        if violations := list(_bad_reservations(held_out, manifest, sources, templates)):
            raise policy_document.error(violations)
    return Pack(
        root=manifest_path.parent,
        manifest=manifest,
        paths=paths,
        fingerprint=fingerprint,
        endpoint=endpoint,
        tools=tools,
        fixtures=fixtures,
        sources=sources,
        templates=templates,
        written_templates=dict(zip(templates, written, strict=True)),
        templates_document=templates_document,
        capabilities=_capabilities(paths["assertions"]),
        held_out=held_out,
    )


def _paths(manifest: Manifest, document: Document) -> dict[str, Path]:
    root, declared = document.path.parent, manifest.paths.model_fields_set
    names: dict[str, tuple[str | None, Location]] = {
        role: (name, ("paths", role)) for role, name in manifest.paths
    }
    names["system_prompt"] = (manifest.system_prompt_path, ("system_prompt_path",))
    names["held_out"] = (manifest.held_out, ("held_out",))
    paths = {role: (root / name).resolve() for role, (name, _) in names.items() if name}
    kinds = {"backend", "endpoint"}
    chosen = kinds & declared or {kind for kind in kinds if paths[kind].exists()}
    if len(chosen) != 1:
        problem = "a pack needs exactly one of a Python backend and an endpoint config"
        remedy = "keep backend.py or endpoint_config.yaml, or name one under paths"
        raise document.error([Violation(problem, remedy, ("paths",))])
    del paths[(kinds - chosen).pop()]
    if "fixtures" not in declared and not paths["fixtures"].exists():
        del paths["fixtures"]
    if missing := [role for role, path in paths.items() if not path.is_file()]:
        raise document.error(
            Violation(f"there is no file {paths[role]}", "add it", names[role][1])
            for role in missing
        )
    return paths | {"manifest": document.path}


def _endpoint(paths: dict[str, Path]) -> EndpointConfig:
    """Read the endpoint's config, and add its CA bundle to ``paths``."""
    document = read_document(paths["endpoint"])
    config = validate(EndpointConfig, document)
    if name := config.tls.ca_bundle_path:
        bundle = paths["endpoint_ca_bundle"] = (document.path.parent / name).resolve()
        if not bundle.is_file():
            at = ("tls", "ca_bundle_path")
            raise document.error([Violation(f"there is no file {bundle}", "add it", at)])
    return config


def _json(path: Path) -> Any:
    try:
        value = json.loads(path.read_bytes())
        json.dumps(value, allow_nan=False)
    except json.JSONDecodeError as error:
        violation = Violation(f"is not valid JSON: {error.msg}", line=error.lineno)
    except (ValueError, RecursionError):
        violation = Violation("is not valid JSON", "use UTF-8, finite numbers and less nesting")
    else:
        return value
    raise ConfigError(path, [violation])


def _json_error(path: Path, violations: list[Violation]) -> ConfigError:
    """JSON is nearly always YAML too, whose parser knows the lines."""
    try:
        return read_document(path).error(violations)
    except ConfigError:
        return ConfigError(path, violations)


def _tools(path: Path, context: str | None) -> dict[str, Tool]:
    try:
        listed = Tools.model_validate(_json(path), context=context).root
    except ValidationError as error:
        raise _json_error(path, list(violations_of(error, Tools))) from None
    tools: dict[str, Tool] = {}
    for index, tool in enumerate(listed):
        if tools.setdefault(tool.function.name, tool) is not tool:
            at = (index, "function", "name")
            raise _json_error(path, [Violation("repeats a tool's name", "rename it", at)])
    return tools


def _fixtures(path: Path) -> Fixtures:
    fixtures = _json(path)
    if not isinstance(fixtures, dict):
        raise ConfigError(path, [Violation("should be an object of collections", line=1)])
    for name, rows in fixtures.items():
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise _json_error(path, [Violation("should be a list of objects", at=(name,))])
    return fixtures


def _capabilities(path: Path) -> dict[str, Capability]:
    try:
        statements = ast.parse(path.read_bytes()).body
    except UNPARSABLE as error:
        violation = Violation("is not valid Python", line=getattr(error, "lineno", None))
        raise ConfigError(path, [violation]) from None
    for statement in reversed(statements):
        match statement:
            case ast.Assign([ast.Name("ASSERTION_CAPABILITIES" as name)], value) | ast.AnnAssign(
                ast.Name("ASSERTION_CAPABILITIES" as name), _, ast.expr() as value
            ):
                try:
                    return Capabilities.model_validate(ast.literal_eval(value)).root
                except ValidationError as error:
                    found = list(violations_of(error, Capability, (name,)))
                except UNPARSABLE:
                    found = [Violation("should be a literal", "it is read, not run", (name,))]
                raise ConfigError(path, [replace(each, line=value.lineno) for each in found])
    return {}


def _not_json(templates: list[Any]) -> Iterator[Violation]:
    for index, template in enumerate(templates):
        try:
            json.dumps(template, allow_nan=False)
        except (TypeError, ValueError):
            yield Violation("holds a value that is not JSON", "quote it", (index,))


def _unknown_names(
    templates: list[Template], tools: Mapping[str, Tool], sources: Sources
) -> Iterator[Violation]:
    seen = set()
    for index, template in enumerate(templates):
        if template.template_id in seen:
            yield Violation("repeats an id", "rename it", (index, "template_id"))
        seen.add(template.template_id)
        named: list[tuple[Location, str]] = [
            *((("required_tools",), name) for name in template.required_tools),
            *((("tools_present",), name) for name in template.tools_present or ()),
            *((template.at(call), call.tool) for turn in template.turns for call in turn.calls),
        ]
        for at, name in named:
            if name not in tools:
                yield Violation(f"there is no tool {name!r}", suggest(name, tools), (index, *at))
        for at, draw in template.draws():
            try:
                sources.resolve(draw.source, draw.filter)
            except ValueError as error:
                yield Violation(str(error), at=(index, *at))


def _bad_reservations(
    policy: HeldOutPolicy, manifest: Manifest, sources: Sources, templates: Mapping[str, Template]
) -> Iterator[Violation]:
    for name, ids in policy.fixtures.items():
        try:
            free = set(sources.refs(name))
        except ValueError as error:
            yield Violation(str(error), at=("fixtures", name))
            continue
        free -= {fixture_ref(name, absent) for absent in manifest.absent_ids.get(name, ())}
        for index, ref in enumerate(fixture_ref(name, each) for each in ids):
            if ref not in free:
                problem = "is repeated, an absent id, or the id of no row"
                yield Violation(problem, "list existing rows, each once", ("fixtures", name, index))
            free.discard(ref)
    for index, name in enumerate(policy.templates):
        if name not in templates or name in policy.templates[:index]:
            problem = "is repeated, or the id of no template"
            yield Violation(problem, "list existing templates, each once", ("templates", index))
