import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab.inference.messages import Reply
from pytest_paperlab.toolcalls.episodes.answers import Malformed, answer_in
from pytest_paperlab.toolcalls.schema_check import (
    first_difference,
    same_json,
    schema_problem,
    with_defaults,
)

from support.episodes import calling

NAMES = st.sampled_from("ab")
SCALARS = st.sampled_from([None, True, False, 0, 1, 1.0, 0.5, "1", "a", ""])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner), max_leaves=4
)
KEYWORDS = st.sampled_from(
    ["type", "enum", "const", "minimum", "maxLength", "pattern", "required", "default", "$ref"]
)
ODD = VALUES | st.sampled_from(
    ["#", "#/properties/a", "#/allOf/0", "(", "object", "integer", ["a"]]
)
SCHEMAS = st.recursive(
    st.dictionaries(KEYWORDS, ODD, max_size=3),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(NAMES, inner),
            "items": inner,
            "allOf": st.lists(inner, max_size=2),
        },
    ),
    max_leaves=4,
)


@given(VALUES, VALUES)
def test_values_are_the_same_when_their_json_is(a, b):
    assert same_json(a, b) == (json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True))
    assert same_json(a, b) == (first_difference(a, b) is None) == same_json(b, a)
    assert same_json(a, json.loads(json.dumps(a, sort_keys=True)))


@given(VALUES, SCHEMAS)
def test_any_schema_gives_an_answer_and_changes_nothing(value, schema):
    before = copy.deepcopy([value, schema])
    assert isinstance(schema_problem(value, schema), str | None)
    filled = with_defaults(value, schema)
    assert same_json([value, schema], before)
    assert not isinstance(value, dict) or value.keys() <= filled.keys()


@given(st.text() | VALUES.map(json.dumps))
def test_any_argument_text_is_parsed_or_explained(text):
    (call,) = answer_in(Reply(None, raw=json.dumps(calling(("f", text)).body))).calls
    assert (call.arguments is None) == (call.parse_error is not None)


@given(VALUES)
def test_any_message_is_an_answer_or_malformed(value):
    raw = json.dumps({"choices": [{"message": {"tool_calls": value}}]})
    if value in (None, []):
        assert answer_in(Reply(None, raw=raw)).calls == []
    else:
        with pytest.raises(Malformed):
            answer_in(Reply(None, raw=raw))


@pytest.mark.parametrize(
    ("expected", "actual", "text"),
    [
        ({"days": 3}, {"days": "3"}, 'days: expected 3 (integer), got "3" (string)'),
        ({"a": [{"b": 1}]}, {"a": [{"b": 1.0}]}, "a[0].b: expected 1 (integer), got 1.0 (float)"),
        ({"a": None}, {}, "a: expected null, got nothing"),
        ({}, {"a": " x"}, 'a: expected nothing, got " x" (string)'),
        ({"a": [1]}, {"a": []}, "a: expected [1] (array), got [] (array)"),
    ],
)
def test_a_difference_is_named_by_its_path(expected, actual, text):
    assert str(first_difference(expected, actual)) == text


@pytest.mark.parametrize(
    ("schema", "fits", "breaks"),
    [
        ({"type": ["integer", "null"]}, None, 2.0),
        ({"type": "number"}, 2, True),
        ({"enum": [1]}, 1.0, True),
        ({"const": True}, True, 1),
        ({"minLength": 2, "maxLength": 2}, "é😀", "é"),
        ({"minimum": 1, "maximum": 2}, 2, 2.5),
        ({"minItems": 1, "items": {"type": "string"}}, ["a"], ["a", 1]),
        ({"allOf": [{"minimum": 1}, {"maximum": 2}]}, 1, 3),
        ({"$defs": {"a/b": {"minimum": 1}}, "$ref": "#/$defs/a~1b", "maximum": 2}, 1, 0),
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [[1]]),
    ],
)
def test_the_schema_subset(schema, fits, breaks):
    assert schema_problem(fits, schema) is None
    assert schema_problem(breaks, schema)


@pytest.mark.parametrize("reference", ["#", "#/nowhere", "https://example.com/schema"])
def test_a_reference_that_leads_nowhere_fails(reference):
    assert "$ref" in schema_problem({}, {"$ref": reference})


def test_a_recursive_default_is_filled_once():
    schema = {"properties": {"next": {"$ref": "#", "default": {}}}}
    assert with_defaults({}, schema) == {"next": {}}
