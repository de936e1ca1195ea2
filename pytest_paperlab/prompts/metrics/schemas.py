"""JSON Schema validation that never leaves the process."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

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
        check = validator_for(schema, Draft202012Validator).check_schema
        check(schema)
        for part in _referenced(schema):
            check(part)
    except SchemaError as error:
        return Violation(f"is not valid JSON Schema: {one_line(error.message)}", at=(*error.path,))
    except Unresolvable as error:
        remedy = "nothing is fetched, so put it under $defs"
        return Violation(f"refers to {error.ref!r}, which it does not hold", remedy)
    return None


def _referenced(schema: dict[str, Any]) -> Iterator[Any]:
    """Each part that a reference leads to; under an unknown keyword, nothing else visits it."""
    draft = specification_with(schema.get("$schema", ""), DRAFT202012)
    root = draft.create_resource(schema)
    waiting, seen = [(root, Registry().resolver_with_root(root))], {id(root.contents)}
    while waiting:
        resource, resolver = waiting.pop()
        waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(resource.contents, dict) and keyword in resource.contents:
                target = resolver.lookup(str(resource.contents[keyword]))
                if id(target.contents) not in seen:
                    seen.add(id(target.contents))
                    yield target.contents
                    waiting.append((draft.create_resource(target.contents), target.resolver))
