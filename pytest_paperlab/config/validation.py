"""Closed pydantic models, and their errors put in the terms of the file."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from pytest_paperlab.config.document import Document
from pytest_paperlab.config.violations import Invalid, Location, Violation
from pytest_paperlab.errors import suggest

M = TypeVar("M", bound=BaseModel)

#: By pydantic's type of error.
_REMEDIES = {
    "bool_type": "write true or false, without quotes",
    "int_type": "write a whole number, without quotes",
    "float_type": "write a number, without quotes or an exponent",
    "list_type": "put its entries in [ ], or each on a line that starts with '- '",
    "string_type": "put it in quotes",
    "float_parsing": "write a bare number, such as 0.9 for 90%",
    "invalid_key": "within { } a comma ends a value, so write decimals with a point",
}


class Closed(BaseModel):
    """Base of every config section: an unknown key is an error, and no error shows a value."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        # A run pays only for the schemas of the formats that it meets.
        defer_build=True,
    )


def validate(
    model: type[M],
    document: Document,
    *,
    under: Location = (),
    as_text: Collection[Location] = (),
    context: Any = None,
) -> M:
    """Validate a document, or the part ``under`` some keys. Raises one ConfigError for all."""
    violations = document.repeated_keys()
    data = document.data([(*under, *location) for location in as_text])
    for key in under:
        data = data[key]
    try:
        config = model.model_validate(data, context=context)
    except ValidationError as error:
        raise document.error([*violations, *violations_of(error, model, under)]) from None
    if violations:
        raise document.error(violations)
    return config


def violations_of(
    error: ValidationError, model: type[BaseModel], under: Location = ()
) -> Iterator[Violation]:
    for detail in error.errors(include_url=False, include_input=False):
        at = (*under, *detail["loc"])
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Invalid):
            yield from (replace(each, at=(*at, *each.at)) for each in cause.violations)
        elif detail["type"] == "extra_forbidden":
            *section, key = detail["loc"]
            yield Violation("unknown key", suggest(str(key), _keys_at(model, section)), at)
        elif detail["type"] == "missing":
            yield Violation("required key is missing", "add it", at)
        elif detail["type"] in ("model_type", "dict_type"):
            keys = _keys_at(model, detail["loc"])
            remedy = "write it as 'key: value' lines" + (
                f", such as '{keys[0]}: ...'" if keys else ""
            )
            yield Violation("should be a mapping", remedy, at)
        else:
            message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
            # YAML reads an unquoted 1.2 as a number.
            is_version = detail["type"] == "literal_error" and re.search(r"'\d", message)
            remedy = "put it in quotes" if is_version else _REMEDIES.get(detail["type"], "")
            yield Violation(message[:1].lower() + message[1:], remedy, at)


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, part in enumerate(location):
        if isinstance(part, str) and part in fields:
            inner = next(_models_in(fields[part].annotation), None)
            return _keys_at(inner, location[index + 1 :]) if inner else []
    return list(fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
