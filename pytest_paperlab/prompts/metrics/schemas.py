"""JSON Schema validation that never leaves the process."""

from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from pytest_paperlab.config.violations import Violation
from pytest_paperlab.text import one_line


def offline_validator(schema: dict[str, Any]) -> Validator:
    # The default registry downloads whatever a $ref names; an empty one cannot.
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry())


def schema_problem(schema: dict[str, Any]) -> Violation | None:
    """Why replies could not be checked against this schema, located within it."""
    if not isinstance(schema.get("$schema", ""), str):
        return Violation("should be the address of a draft", at=("$schema",))
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
        root = Resource.from_contents(schema, DRAFT202012)
        _resolve_references(root, Registry().resolver_with_root(root))
    except SchemaError as error:
        return Violation(f"is not valid JSON Schema: {one_line(error.message)}", at=(*error.path,))
    except Unresolvable as error:
        remedy = "nothing is fetched, so put it under $defs"
        return Violation(f"refers to {error.ref!r}, which it does not hold", remedy)
    return None


def _resolve_references(resource: Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict):
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(reference := resource.contents.get(keyword), str):
                resolver.lookup(reference)
    for inner in resource.subresources():
        _resolve_references(inner, resolver.in_subresource(inner))
