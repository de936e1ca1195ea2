"""numeric, contains, regex and the JSON metrics."""

import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab import PaperlabError
from pytest_paperlab.prompts.metrics.numeric import last_number

from support.scoring import METRICS, evaluate, score, value

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('ab"{}é', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab."), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("reply", "answer", "right"),
    [
        ("$18.00", "18", True),
        ("418", "18", False),
        ("4", "-4", False),
        ("3 + 4 = 7.\nSo 7 - 11 is −4.\nDone!", "-4", True),
        ("a loss of -$1,250.50", "-1250.5", True),
        ("20-12=8", "8", True),
        ("2 000", "1 000", False),
        ("1\u202f234\u202f567 €", "1,234,567", True),
        ("₹12,34,567", "1234567", True),
        ("USD18", "18", True),
        ("18 kg of CO2 per m^2 s^-1", "18", True),
        ("about .5", "0.5", True),
        ("It ends here.5 are left", "5", True),
        ("1.5e3", "1500", True),
        ("3/4", "1/4", False),
        (r"$\boxed{\frac{3}{4}}$", "0.75", True),
        (r"\boxed{1{,}000}", "1000", True),
        ("50%", "50", True),
        ("٤٢", "42", True),
        ("0", "0", True),
        ("none", "0", False),
        ("12345678901234567891", "12345678901234567890", False),
        ("72", "48 + 24 = 72\n#### 72", True),
    ],
)
def test_numeric(reply, answer, right):
    assert value("numeric", reply, answer) == right


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *(("3,50 €", "3.5"), ("0,125", "0.125"), ("١٢٫٥", "12.5"), ("－５", "-5")),
        *(("2 1/2 cups", "2.5"), ("-1½", "-1.5"), ("½", "0.5"), ("3 / 4", "0.75")),
        *((r"2\frac{1}{2}", "2.5"), (r"-\frac{1.5}{2}", "-0.75"), ("Negative 5", "-5")),
        *(("1.5 × 10³", "1500"), (r"2 \times 10^{-2}", "0.02"), (r"5 m^{2} s^{-1}", "5")),
        *((r"1\,000", "1000"), (r"1,\!000", "1000"), ("5 m²", "5"), (r"90^\circ", "90")),
    ],
)
def test_a_number_is_read_whole(text, number):
    assert last_number(f"7 steps give {text}") == Decimal(number)


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-15", "3/15/2024", "10:30", "pages 10-12", "10–12%", "1,2,3", "1.2.3"),
        *("1.234,56", "2^10", "2**10", "2^{10}", "2²", "5 ± 2", "1/0", "1/1,000", "2π"),
        *("√2", r"2\sqrt{3}", r"\frac{x}{2}", "x/2"),
    ],
)
def test_a_part_of_a_value_is_not_its_number(text):
    assert last_number(f"7 steps give\n{text}.") is None


def test_a_spreadsheets_point_is_read_beside_decimal_commas():
    rows = [("1,5", "1.5"), ("5", "1.5"), ("1.500", "1500")]
    assert score("numeric", rows, decimal_separator=",").per_row.tolist() == [1, 0, 1]


@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["{}", "{:,}", "It is {:,} kg."]))
def test_numeric_reads_what_python_writes(number, form):
    assert value("numeric", form.format(number), str(number)) == 1
    assert value("numeric", form.format(number), str(number + 1)) == 0
    continental = form.format(number).translate({ord(","): ".", ord("."): ","})
    assert value("numeric", continental, str(number).replace(".", ","), decimal_separator=",") == 1


def test_numeric_tolerances_include_their_limit():
    rows = [("1.1", "1"), ("0.9", "1"), ("1.11", "1"), ("-110", "-100"), ("1e9999", "1")]
    assert score("numeric", rows, abs_tolerance=0.1).per_row.tolist() == [1, 1, 0, 0, 0]
    assert score("numeric", rows, rel_tolerance=0.1).per_row.tolist() == [1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("name", "lack"), [("numeric", "ends in no single number"), ("json_match", "is not JSON")]
)
def test_an_answer_that_cannot_be_used_is_reported(name, lack):
    result = score(name, [("1", "1"), ("one", "one"), ("1", [])])
    assert (result.value, result.n_scored) == (1, 1)
    assert result.warnings == [f"not scored, as the answer {lack}: 1 row (2)"]


@pytest.mark.parametrize(
    ("options", "right"),
    [
        ({}, True),
        ({"require": "all"}, False),
        ({"ignore_case": False}, False),
        ({"values": ["18", "new york"], "require": "all"}, True),
        ({"values": 18, "whole_words": True}, False),
        ({"values": 418, "whole_words": True}, True),
        ({"values": ["sorry", "cannot"], "require": "none"}, True),
        ({"values": ["sorry", "gate"], "require": "none"}, False),
    ],
    ids=str,
)
def test_contains(options, right):
    assert value("contains", "Gate 418, NEW\n York.", ["New York", "NYC"], **options) == right


@pytest.mark.parametrize(
    ("answer", "options", "right"),
    [
        (r"\(C\)$", {}, True),
        ("", {"pattern": "ANSWER"}, False),
        ("", {"pattern": "ANSWER", "ignore_case": True}, True),
        ("", {"pattern": "Not", "full_match": True}, False),
        ("C", {"pattern": r"\((\w)\)", "group": 1}, True),
        ("B", {"pattern": r"\((?P<choice>\w)\)", "group": "choice"}, False),
        ("C", {"pattern": r"answer|(C)x", "group": 1}, False),
    ],
    ids=str,
)
def test_regex(answer, options, right):
    assert value("regex", "Not (B): the answer is (C)", answer, **options) == right


def test_a_broken_pattern_in_the_data_names_its_row():
    with pytest.raises(PaperlabError, match="row 2: the answer is not a regular expression"):
        score("regex", [("a", "a"), ("b", "(b")])


PERSON = '{"name": "Ada", "age": 1, "home": {"city": "Rome", "zip": null}}'


@pytest.mark.parametrize(
    ("reply", "options", "share"),
    [
        (PERSON, {}, 1),
        (f"```\n{{}}\n```\nOr better:\n```json\n{PERSON}\n```", {}, 1),
        (f"```json{PERSON}```", {}, 1),
        (f"See [1] and {{this}}: {PERSON} Anything else?", {}, 1),
        (f"```json\n{PERSON}\n```", {"extract": False}, 0),
        (f'{{"people": [{PERSON}, ', {}, 0),
        (f"{{draft: {PERSON}, final: ", {}, 0),
        (f"[1, {PERSON}, ", {}, 0),
        (f"```json\n{PERSON}\n```\nNo, rather:\n```json\n{PERSON[:20]}", {}, 0),
        (f"```json\n{PERSON}\nAnything else?", {}, 1),
        (PERSON.replace("1", "1.0"), {}, 1),
        (PERSON.replace("1", "true"), {}, 0.75),
        (PERSON.replace("1", '"1"'), {}, 0.75),
        (PERSON.replace("1", "NaN"), {}, 0),
        (PERSON.replace(', "zip": null', ""), {}, 0.75),
        (PERSON.replace("Ada", "ADA"), {"partial_credit": False}, 0),
        (PERSON.replace("Ada", "ADA"), {"ignore_case": True}, 1),
        (PERSON.replace("null", 'null, "x": 0'), {}, 1),
        (PERSON.replace("null", 'null, "x": 0'), {"allow_extra": False}, 0.8),
        ('{"home": {"city": "Rome"}}', {"fields": ["home"]}, 0.5),
        ('{"home": {"city": "Rome"}}', {"fields": ["home.city"]}, 1),
        (f"```js\r\n{PERSON}\r\n```", {}, 1),
        pytest.param("```a" + "\n" * 500_000 + "```", {}, 0, id="blank lines"),
        pytest.param("[" * 100_000, {}, 0, id="deep"),
    ],
    ids=str,
)
def test_json_match(reply, options, share):
    assert value("json_match", reply, PERSON, **options) == share


@given(JSON, JSON)
def test_json_match_in_full_is_equality(reply, answer):
    strict = {"partial_credit": False, "allow_extra": False}
    reply, answer = (json.dumps(each, sort_keys=True) for each in (reply, answer))
    assert value("json_match", f"```json\n{answer}\n```", answer, **strict) == 1
    assert value("json_match", reply, answer, **strict) == (reply == answer)


def test_json_match_reports_each_field():
    rows = [('{"a": 1, "b": 0}', '{"a": 1, "b": 2}'), ("sorry", '{"a": 1}')]
    result = score("json_match", rows, fields=["a", "b", "typo"])
    assert result.extra == {"failed": 0, "invalid_json": 1, "field[a]": 0.5, "field[b]": 0}
    assert result.warnings == ["1 reply held no valid JSON", "no answer has the field 'typo'"]


def test_json_match_takes_objects_and_arrays_from_the_data():
    rows = [("[1, 2]", [1, 2]), ("1", [1, 2]), ("[2, 1]", [1, 2]), ('{"a": true}', {"a": True})]
    assert evaluate("json_match", rows).scores["json_match"].per_row.tolist() == [1, 0, 0, 1]


def test_json_schema():
    schema = {
        "type": "object",
        "required": ["age"],
        "properties": {"age": {"$ref": "#/$defs/count"}, "$ref": {"type": "string"}},
        "$defs": {"count": {"type": "integer", "minimum": 0}},
    }
    rows = [(reply, []) for reply in (f"```\n{PERSON}\n```", '{"age": -1}', "null", "{age: 1}")]
    assert score("json_schema", rows, schema=schema).per_row.tolist() == [1, 0, 0, 0]
    assert score("json_schema", rows).per_row.tolist() == [1, 1, 1, 0]


def test_json_schema_of_an_older_draft_that_refers_to_itself():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$ref": "#/definitions/pair",
        "definitions": {"pair": {"items": [{"type": "string"}, {"$ref": "#/definitions/pair"}]}},
    }
    rows = [('["a", ["b"]]', []), ('["a", [1]]', [])]
    assert score("json_schema", rows, schema=schema).per_row.tolist() == [1, 0]


def test_json_schema_fetches_nothing(server):
    connections = []
    server.verify_request = lambda *connection: connections.append(connection)
    schema = {"items": {"$ref": f"{server.url}/schema.json"}}
    with pytest.raises(ValueError, match="nothing is fetched"):
        METRICS["json_schema"](schema=schema)
    # Reached only through another reference, under a keyword that JSON Schema does not know.
    with pytest.raises(ValueError, match="nothing is fetched"):
        METRICS["json_schema"](schema={"$ref": "#/components/a", "components": {"a": schema}})
    assert not connections
