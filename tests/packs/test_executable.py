from dataclasses import replace

import pytest

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.packs.build import public_tasks
from pytest_paperlab.toolcalls.packs.executable import executable_task
from pytest_paperlab.toolcalls.packs.pack import load_pack
from pytest_paperlab.toolcalls.packs.templates import Template

from support.packs import CALL, DOCK, FINAL, built_rows, reply, slot, template, write_pack

DAYS = {"source": "literal:[1, 2, 3]"}
TEMPLATES = [
    template(
        "From {origin} to {port_id}.",
        template_id="two_rows",
        slots={"origin": slot("ports.name"), "port_id": slot()},
        note="kept as written",
    ),
    template(
        "Show a port.",
        [{"type": "ask_for_slot", "slot": "where"}, CALL | {"args": {"port_id": "{where}"}}],
        [reply("ask_for_slot", "{where}")],
        template_id="hidden",
        turn_policy="negative_path",
        slots={"where": slot("literal:['X', 'Y']", False), "mood": slot("literal:[1, 2]", False)},
    ),
    template(
        "{port_id} for {days}.",
        [
            CALL | {"args": {"days": "{days}"}},
            {"type": "ask_confirm", "id": "first"},
            {"type": "ask_confirm", "id": "second"},
            DOCK | {"args": {"days": "{last}"}},
        ],
        [
            reply("second", "{last}", days=DAYS | {"bind_as": "last"}),
            reply("first", "{days}", days=DAYS),
        ],
        template_id="corrected",
        turn_policy="correction",
        slots={"port_id": slot(), "days": slot(**DAYS)},
    ),
    template(
        milestones=[
            CALL | {"id": "look"},
            DOCK | {"args": {"days": {"from_result": {"call": "look", "path": "ports.0.depth"}}}},
        ],
        template_id="dependent",
        turn_policy="dependent_call",
        success_assertions=["fine", "other"],
    ),
]
ASSERTIONS = """
other = fine
ASSERTION_CAPABILITIES: dict = {"other": {"category": "path"}}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = write_pack(tmp_path_factory.mktemp("pack"), *TEMPLATES, assertions=ASSERTIONS)
    rows = built_rows(folder, tmp_path_factory.mktemp("out"), tasks_per_category=4)
    pack = load_pack(folder / "manifest.yaml")
    truths = [task.slots for task in public_tasks(pack, 0, 4)]

    def of(template_id):
        pairs = zip(rows, truths, strict=True)
        found = [(row, truth) for row, truth in pairs if row.template_id == template_id]
        assert len(found) == 4
        return found

    return pack, of


def test_slots_are_read_from_the_opening_message(built):
    pack, of = built
    for row, truth in of("two_rows"):
        task = executable_task(pack, row).assertion_task
        assert task["slots"] == task["slots_initial"] == truth.initial
        assert (task["unresolved_slots"], task["note"]) == ([], "kept as written")
        assert task["expected_tool_calls"][0]["arguments"] == {"port_id": truth.final["port_id"]}
        assert "messages" not in task


def test_a_translation_takes_its_slots_from_the_original(built):
    pack, of = built
    row, truth = next(pair for pair in of("two_rows") if len(pair[0].fixture_refs) == 2)
    translated = replace(row, messages=[{"role": "user", "content": "Bonjour"}], intent="traduit")
    task = executable_task(pack, translated, row).assertion_task
    assert (task["slots"], task["intent"]) == (truth.final, "traduit")
    paraphrased = replace(row, metadata=row.metadata | {"surface_source": "model"})
    assert executable_task(pack, paraphrased).assertion_task["unresolved_slots"] == ["origin"]


def test_a_hidden_slot_is_known_only_from_a_call(built):
    pack, of = built
    for row, truth in of("hidden"):
        task = executable_task(pack, row).assertion_task
        assert task["slots"] == task["slots_initial"] == {"where": truth.final["where"]}
        assert task["unresolved_slots"] == task["unresolved_slots_initial"] == ["mood"]


def test_only_the_last_correction_is_committed(built):
    pack, of = built
    for row, truth in of("corrected"):
        task, last = executable_task(pack, row).assertion_task, truth.final["days"]
        assert (task["slots_initial"], task["slots"]) == (truth.initial, truth.final)
        assert task["slot_updates"] == [
            {"entry_index": 1, "values": {}, "aliases": {}},
            {"entry_index": 0, "values": {"days": last}, "aliases": {"last": last}},
        ]
        gap = {"entry_index": 1, "values": ["days"], "aliases": []}
        assert task["unresolved_slot_updates"] == [gap]


@pytest.mark.parametrize(
    ("produced", "status"),
    [
        ([{"ports": [{"depth": 42}]}], "resolved"),
        ([], "producer_missing"),
        ([{}, {}], "producer_ambiguous"),
        ([None], "result_unavailable"),
        ([{"ports": []}], "result_path_missing"),
        ([{"ports": "text"}], "result_path_missing"),
        ([{"ports": [{"depth": [1]}]}], "result_path_missing"),
        ([{"ports": [{"depth": 1.0}]}], "result_type_mismatch"),
        ([{"ports": [{"depth": True}]}], "result_type_mismatch"),
        ([{"ports": [{"depth": 100}]}], "consumer_schema_invalid"),
    ],
)
def test_a_dependent_argument_follows_the_live_result(built, produced, status):
    pack, of = built
    row, _ = of("dependent")[0]
    task, (producer, consumer) = executable_task(pack, row), row.expected_tool_calls
    assert task.resolve(0, []) == ([producer], [])
    (call,), (resolution,) = task.resolve(1, [(producer, result) for result in produced])
    assert resolution.status == status
    assert (call.arguments["days"] == 42) == (status == "resolved")
    assert consumer.arguments["days"] <= 6
    assert task.assertion_categories == {"fine": "unclassified", "other": "path"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pack_version": "2"}, "it is from p 2"),
        ({"template_id": "gone"}, "no template gone"),
        ({"template_id": "hidden"}, "its calls are not those"),
        ({"tools": [{"type": "function", "function": {"name": "get_port"}}]}, "not the pack's"),
    ],
)
def test_a_row_that_the_pack_did_not_make_is_refused(built, change, message):
    pack, of = built
    with pytest.raises(PaperlabError, match=message) as caught:
        executable_task(pack, replace(of("two_rows")[0][0], **change))
    assert caught.value.code == "eval_executable_projection_invalid"


@pytest.mark.parametrize(
    ("script", "confirmed"),
    [
        ("confirm call call", [1]),
        ("confirm text call", [2]),
        ("confirm ask call", []),
        ("correct call", []),
        ("confirm correct call", []),
        ("correct confirm call confirm call", [2, 4]),
    ],
)
def test_confirmed_turns(script, confirmed):
    kinds = {"call": CALL, "text": FINAL, "ask": {"type": "ask_for_slot"}}
    steps = list(enumerate(script.split()))
    milestones = [kinds.get(step, {"type": "ask_confirm"}) | {"id": i} for i, step in steps]
    replies = [
        reply(i, "text", **({"port_id": slot()} if step == "correct" else {}))
        for i, step in steps
        if step in ("confirm", "ask", "correct")
    ]
    turns = Template(**template(milestones=milestones, replies=replies)).turns
    assert [index for index, turn in enumerate(turns) if turn.confirmed] == confirmed
