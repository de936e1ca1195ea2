import itertools
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab.toolcalls.packs.binding import bind, permutation
from pytest_paperlab.toolcalls.packs.filters import parse_filter
from pytest_paperlab.toolcalls.packs.manifest import Manifest, Tool
from pytest_paperlab.toolcalls.packs.sources import Sources
from pytest_paperlab.toolcalls.packs.templates import Template

from support.packs import CALL, FINAL, PORTS, TOOLS, reply, slot, template

ASK = {"type": "ask_confirm"}


def sources(fixtures=None, **manifest):
    manifest = Manifest(pack_id="p", version=1, absent_ids={"ports": "P0"}, **manifest)
    return Sources(manifest, {"get_port": Tool(**TOOLS[0])}, fixtures or {"ports": PORTS})


def bound(written, cap, seed=7):
    resolver = sources()
    pack = SimpleNamespace(
        pack_id="p", version="1", source=lambda draw: resolver.resolve(draw.source, draw.filter)
    )
    return bind(pack, Template(**written), cap, seed, lambda source: source.values)


def test_published_example_of_a_permutation():
    seed = {"template_id": "t", "seed": 7, "position": 0}
    order = permutation(6, {"seed": seed, "kind": "candidates", "combination": 0})
    assert list(map(order, range(6))) == [3, 2, 1, 0, 5, 4]
    drawn = [task.slots.initial["port_id"] for task in bound(template(), cap=5)]
    assert drawn == ["P4", "P3", "P2", "P1", "P6"]


def test_published_example_of_an_identity():
    task = bound(template(slots={"port": slot()}), cap=6)[0]
    assert task.fixture_refs == ['["ports","P1"]']
    assert (task.task_id, task.seed) == ("p__t__09422d9e43ca6e9b", 9538584851402973503)


@given(st.integers(0, 60), st.integers())
def test_a_permutation_has_every_item_once(count, key):
    assert sorted(map(permutation(count, key), range(count))) == list(range(count))


@given(st.lists(st.integers(1, 5), max_size=4), st.integers(1, 40), st.integers(0, 9))
def test_binding_fills_the_cap_with_distinct_combinations(sizes, cap, seed):
    slots = {f"s{i}": slot(f"literal:{list(range(size))}") for i, size in enumerate(sizes)}
    everything = list(itertools.product(*map(range, sizes)))
    tasks = bound(template(slots=dict(reversed(slots.items()))), cap, seed)
    drawn = [tuple(task.slots.initial[name] for name in slots) for task in tasks]
    if len(everything) <= cap:
        assert drawn == everything
    assert len(set(drawn)) == len({task.task_id for task in tasks}) == min(cap, len(everything))
    assert set(drawn) <= set(everything)


def corrected(first, second):
    return template(
        slots={"days": slot(f"literal:{first}")},
        milestones=[ASK, CALL, FINAL],
        replies=[reply("ask_confirm", "{days}", days={"source": f"literal:{second}"})],
    )


values = st.lists(st.integers(0, 3), min_size=1, max_size=5)


@given(values, values, st.integers(1, 30))
def test_a_correction_always_changes_the_value(first, second, cap):
    tasks = bound(corrected(first, second), cap)
    pairs = [(task.slots.initial["days"], task.slots.final["days"]) for task in tasks]
    changing = [(old, new) for old in first for new in second if old != new]
    if cap >= len(first) * len(second):
        assert pairs == changing
    assert set(pairs) <= set(changing)


@pytest.mark.parametrize(
    ("source", "row_filter", "expected"),
    [
        ("fixture:ports.depth", "depth > 2 and port_id not in ('P4', 'P6')", [3, 5]),
        ("ports.port_id", "'x' == 'x'", "joined by 'and'"),
        ("ports.port_id", "1 < depth < 3", "joined by 'and'"),
        ("ports.port_id", "depth == print(1)", "joined by 'and'"),
        ("ports.port_id", "absent != 1", "passes the filter"),
        ("ports.port_id", "name < 3", "passes the filter"),
        ("ports.dept", None, "did you mean 'depth'"),
        ("ports", None, "<collection>.<field>"),
        ("literal:[1, 'a', None, [2.5]]", None, [1, "a", None, [2.5]]),
        ("literal:5", None, [5]),
        ("literal:10:30 sharp", None, ["10:30 sharp"]),
        ("literal:[a, b]", None, "quote its text"),
        ("literal:[]", None, "no values"),
        ("literal:5", "a == 1", "only a fixture source"),
        ("enum:get_port.tide", None, ["low", "high"]),
        ("enum:get_port.days", None, "with an enum"),
        ("range:{'min': 1, 'max': 9, 'step': 4}", None, [1, 5, 9]),
        ("range:{'min': 3, 'max': 1, 'step': -1}", None, [3, 2, 1]),
        ("range:{'min': 1, 'max': 2.5}", None, "should be like"),
        ("range:{'min': 1, 'max': 2, 'step': 0}", None, "should be like"),
        (f"range:{{'min': 1, 'max': {10**30}}}", None, "more than 1,000,000"),
        ("absent:ports", None, ["P0"]),
        ("absent:ships", None, "no absent_ids.ships"),
        ("table:ports", None, "should start with"),
    ],
)
def test_sources(source, row_filter, expected):
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            sources().resolve(source, row_filter)
    else:
        assert [each.value for each in sources().resolve(source, row_filter).values] == expected


@pytest.mark.parametrize(
    ("row", "manifest", "primary_id"),
    [
        ({"port_id": 1, "id": 2, "ship_id": 3}, {}, "1"),
        ({"id": 2, "ship_id": 3}, {}, "2"),
        ({"ship_id": 3}, {}, "3"),
        ({"port_id": 1, "code": "é"}, {"primary_keys": {"ports": "code"}}, "é"),
    ],
)
def test_primary_keys(row, manifest, primary_id):
    assert sources({"ports": [row]}, **manifest).refs("ports") == [f'["ports","{primary_id}"]']


clauses = st.tuples(
    st.sampled_from("abc"), st.sampled_from(["==", "!=", "<", "<=", ">", ">="]), st.integers(-2, 2)
) | st.tuples(st.sampled_from("abc"), st.sampled_from(["in", "not in"]), values)


@given(st.lists(clauses, min_size=1), st.dictionaries(st.sampled_from("abc"), st.integers(-2, 2)))
def test_a_filter_means_what_python_means_but_a_missing_field_fails(parts, row):
    text = " and ".join(f"{field} {operator} {value}" for field, operator, value in parts)
    complete = all(field in row for field, _, _ in parts)
    assert parse_filter(text)(row) == (complete and eval(text, {}, row))


scraps = st.lists(
    st.sampled_from([*"[](){}:,.'-1 \0", "min", "max", "depth", "ports", "==", " in ", "1e999"])
).map("".join)


@given(st.sampled_from(["", "fixture:", "literal:", "range:", "enum:", "absent:"]), scraps)
def test_any_text_gives_values_or_a_refusal(kind, text):
    for arguments in [(kind + text,), ("ports.depth", text)]:
        with suppress(ValueError):
            assert sources().resolve(*arguments).values
