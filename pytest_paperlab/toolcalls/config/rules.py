"""The rules that relate one part of a scoring config to another.

They also run on what is valid of a faulty config, so that one pass reports everything. There a
faulty value is a missing attribute, and reading it ends the rule that needed it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.config.document import read_document
from pytest_paperlab.config.violations import Violation
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.manifest import read_json
from pytest_paperlab.toolcalls.config import codes
from pytest_paperlab.toolcalls.config.claims import read_claims
from pytest_paperlab.toolcalls.config.publication import weakened_settings

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.config.eval_config import EvalConfig

M = TypeVar("M", bound=BaseModel)
Violations = Iterator[Violation]

_NOT_PUBLISHING = "or set publication.requested to false"


def valid_part(model: type[M], data: object, context: object) -> M:
    """An instance that has only the sections, and the parts of each candidate, that are valid."""
    part, values = model.model_construct(), data if isinstance(data, dict) else {}
    for name in model.model_fields.keys() & values.keys():
        vars(part).pop(name, None)
        kind, value = model.model_fields[name].rebuild_annotation(), values[name]
        if get_origin(kind) is list and isinstance(value, list):
            vars(part)[name] = [valid_part(get_args(kind)[0], item, context) for item in value]
            continue
        with suppress(ValidationError):
            vars(part)[name] = _adapter(model, name).validate_python(value, context=context)
    return part


@cache
def _adapter(model: type[BaseModel], name: str) -> TypeAdapter[Any]:
    return TypeAdapter(model.model_fields[name].rebuild_annotation())


def cross_violations(config: "EvalConfig") -> Violations:
    for rule in _CONFIG_RULES:
        with suppress(AttributeError):
            yield from rule(config)
    for index in range(len(getattr(config, "candidates", ()))):
        for candidate_rule in _CANDIDATE_RULES:
            with suppress(AttributeError):
                for violation in candidate_rule(config, index):
                    yield replace(violation, at=("candidates", index, *violation.at))


def _oracle_is_the_sources(config: "EvalConfig") -> Violations:
    if (oracle := config.source_oracle) is None:
        return
    claims, _ = read_claims(config.source_run_manifest)
    if oracle.kind != claims.oracle_kind:
        remedy = f"the run manifest's oracle is of kind {claims.oracle_kind}"
        yield Violation(
            "is not the source's", remedy, ("source_oracle", "kind"), codes.PATH_INVALID
        )
    if (claims.pack_id, claims.pack_version) not in _pack_names(oracle.pack_manifest):
        remedy = f"name the manifest.yaml of {claims.pack_id}, version {claims.pack_version}"
        at = ("source_oracle", "pack_manifest")
        yield Violation("is not the pack that the source used", remedy, at, codes.PATH_INVALID)


def _pack_names(manifest: Path) -> list[tuple[str | None, str | None]]:
    """The id and version, both as written and as YAML reads them: 1.10 is also 1.1."""
    try:
        document = read_document(manifest)
        written = document.scalar("pack_id"), document.scalar("version")
        if None in written or manifest.name != "manifest.yaml":
            return []
        data = document.data()
    except PaperlabError:
        return []
    return [written, (str(data["pack_id"]), str(data["version"]))]


def _translation_is_of_the_source(config: "EvalConfig") -> Violations:
    if config.translation_manifest is None:
        return
    remedy, at = "name a translation of this source run", ("translation_manifest",)
    try:
        translation, _ = read_json(config.translation_manifest)
    except PaperlabError as error:
        yield Violation(str(error), remedy, at, codes.PATH_INVALID)
        return
    claims, manifest_hash = read_claims(config.source_run_manifest)
    source = {"source_run_id": claims.run_id, "source_run_manifest_content_hash": manifest_hash}
    declared = [key for key in source if translation.get(key) is not None]
    if not declared or any(translation[key] != source[key] for key in declared):
        yield Violation("does not declare this source run", remedy, at, codes.PATH_INVALID)


def _execution_has_an_oracle(config: "EvalConfig") -> Violations:
    if config.eval.measurement != "trace" and config.source_oracle is None:
        problem = f"is null, but the mode {config.eval.measurement} runs an oracle"
        yield Violation(problem, "give kind, pack_manifest and resource", ("source_oracle",))


def _assertions_have_an_oracle(config: "EvalConfig") -> Violations:
    if config.scoring.task_success == "assertions_only" and config.eval.measurement == "trace":
        problem, remedy = "needs assertions, which trace mode does not run", "add executable mode"
        yield Violation(problem, remedy, ("scoring", "task_success"), codes.TRACE_POLICY)


def _held_out_section_and_mode(config: "EvalConfig") -> Violations:
    wanted, given = "held_out_eval" in config.eval.mode, config.held_out_eval is not None
    if wanted and not given:
        yield Violation("lists held_out_eval", "add a held_out_eval section", ("eval", "mode"))
    elif given and not wanted:
        yield Violation("is unused", "add held_out_eval to eval.mode", ("held_out_eval",))


def _held_out_stays_private(config: "EvalConfig") -> Violations:
    if "held_out_eval" not in config.eval.mode:
        return
    needed: dict[tuple[str, ...], str | bool | None] = {
        ("translation_manifest",): None,
        ("contamination", "comparison_set"): "common_intersection",
        ("outputs", "write_task_results"): False,
        ("outputs", "cache_candidate_responses"): False,
        ("outputs", "cache_tool_results"): False,
    }
    for at, value in needed.items():
        with suppress(AttributeError):
            if attrgetter(".".join(at))(config) != value:
                remedy = f"set it to {canonical_json(value)}"
                yield Violation("is not allowed with the mode held_out_eval", remedy, at)


def _outputs_stand_apart(config: "EvalConfig") -> Violations:
    folder, at = config.outputs.output_dir, ("outputs", "output_dir")
    source = config.source_run_manifest.parent
    if folder.is_relative_to(source) or source.is_relative_to(folder):
        problem = f"overlaps the publication in {source}"
        yield Violation(problem, "choose a folder beside it", at, codes.PATH_INVALID)
    elif config.source_oracle and folder.is_relative_to(config.source_oracle.pack_manifest.parent):
        problem = "lies in the oracle pack, whose fingerprint it would change"
        yield Violation(problem, "choose a folder beside it", at, codes.PATH_INVALID)


def _publication_is_possible(config: "EvalConfig") -> Violations:
    if not config.publication.requested:
        return
    for name, at, remedy in weakened_settings(config):
        problem = "rules out publication" + (f" ({name})" if at[0] == "candidates" else "")
        yield Violation(problem, f"{remedy}, {_NOT_PUBLISHING}", at, codes.PUBLICATION_POLICY)
    if config.eval.measurement == "trace":
        return
    if not read_claims(config.source_run_manifest)[0].gold_eligible:
        problem = "rules out publishing executable results (source.gold_eligible)"
        remedy = f"use a gold-eligible source, {_NOT_PUBLISHING}"
        yield Violation(problem, remedy, ("source_run_manifest",), codes.PUBLICATION_POLICY)


def _unique_alias(config: "EvalConfig", index: int) -> Violations:
    alias = config.candidates[index].alias
    if any(getattr(other, "alias", None) == alias for other in config.candidates[:index]):
        yield Violation(
            "is taken", "give each candidate its own", ("alias",), codes.IDENTITY_INVALID
        )


def _unique_identity(config: "EvalConfig", index: int) -> Violations:
    earlier = [getattr(other, "canonical_id", None) for other in config.candidates[:index]]
    if (identity := config.candidates[index].canonical_id) in earlier:
        problem = f"is the same as that of candidates[{earlier.index(identity)}]"
        remedy = "to score one model under two settings, use two configs"
        yield Violation(problem, remedy, ("model_identity",), codes.IDENTITY_INVALID)


def _unpinned_restates_its_route(config: "EvalConfig", index: int) -> Violations:
    candidate = config.candidates[index]
    identity = candidate.model_identity
    if identity.pinned or (identity.source, identity.model) == (
        candidate.provider,
        candidate.model,
    ):
        return
    problem = "is unpinned, so the route is its only evidence"
    remedy = "repeat the candidate's provider as source and its model as model, or pin the weights"
    yield Violation(problem, remedy, ("model_identity",), codes.IDENTITY_INVALID)


def _identity_fits_schema_1_1(config: "EvalConfig", index: int) -> Violations:
    if config.schema_version != "1.1":
        return
    identity = config.candidates[index].model_identity
    remedy, code = 'declare schema_version "1.2"', codes.IDENTITY_INVALID
    if not identity.pinned:
        yield Violation("is unpinned, which 1.1 does not allow", remedy, ("model_identity",), code)
    elif identity.weights_digest and not identity.weights_digest.startswith("sha256:"):
        at = ("model_identity", "weights_digest")
        yield Violation("has a scheme that 1.1 does not know", remedy, at, code)


def _extensions_are_the_providers(config: "EvalConfig", index: int) -> Violations:
    candidate = config.candidates[index]
    for namespace in candidate.inference.provider_extensions:
        at = ("inference", "provider_extensions", namespace)
        if not re.fullmatch(r"[a-z0-9][a-z0-9_]*\.v[0-9]+", namespace):
            yield Violation("is not a versioned namespace", "write it as in vllm.v1", at)
        elif namespace != candidate.extension_namespace:
            remedy = f"this candidate's <provider>.<version> is {candidate.extension_namespace}"
            yield Violation("belongs to another provider", remedy, at, codes.EXTENSION_INVALID)


_CONFIG_RULES = (
    _oracle_is_the_sources,
    _translation_is_of_the_source,
    _execution_has_an_oracle,
    _held_out_section_and_mode,
    _held_out_stays_private,
    _outputs_stand_apart,
    _publication_is_possible,
    _assertions_have_an_oracle,
)
_CANDIDATE_RULES = (
    _unique_alias,
    _unique_identity,
    _unpinned_restates_its_route,
    _identity_fits_schema_1_1,
    _extensions_are_the_providers,
)
