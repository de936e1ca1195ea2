import json
from collections import Counter
from typing import get_args

import pytest

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.table import read_tasks
from pytest_paperlab.toolcalls.packs.build import build_from_pack, public_tasks
from pytest_paperlab.toolcalls.packs.guards import states
from pytest_paperlab.toolcalls.packs.pack import load_pack
from pytest_paperlab.toolcalls.packs.templates import TurnPolicy

from support.packs import (
    CALL,
    DOCK,
    FINAL,
    MARINA,
    TOOLS,
    built_rows,
    make_pack,
    reply,
    slot,
    template,
    write_pack,
)

ASK, CONFIRM = {"type": "ask_for_slot"}, {"type": "ask_confirm"}
CONFIRMED = DOCK | {"args": {"confirm": True}}
YES = reply("ask_confirm", "Yes.")
OTHER_PORT = reply("ask_confirm", "No, {port_id}.", port_id={"source": "ports.port_id"})


def test_the_example_pack_builds_the_same_bytes_for_a_seed(tmp_path):
    manifests = [build_from_pack(MARINA, tmp_path / name, tasks_per_category=4) for name in "ab"]
    for name in ("run_manifest.json", "benchmark.parquet"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    rows = read_tasks(tmp_path / "a/benchmark.parquet")
    assert {row.turn_policy for row in rows} == set(get_args(TurnPolicy))
    assert all(row.gold_eligible and row.held_out_hit is False for row in rows)
    assert "BT-20" not in repr(rows) + manifests[0].read_text()
    pack, manifest = load_pack(MARINA / "manifest.yaml"), json.loads(manifests[0].read_text())
    assert manifest["pack"]["content_hash"] == pack.content_hash
    assert manifest["held_out"]["policy"]["policy_hash"] == pack.held_out.policy_hash
    assert manifest["oracle_clock"] == "2026-05-04T09:00:00+00:00"
    assert {task.task_id for task in public_tasks(pack, 1, 4)} != {row.task_id for row in rows}


def test_a_row_in_full(tmp_path):
    produced = {"from_result": {"call": "look", "path": "ports.-1.depth"}}
    written = template(
        "Dock at {port_id}, {{port_id}}.",
        [
            ASK,
            CALL | {"id": "look", "call_group": 5},
            CALL | {"call_group": 5, "args": {"port_id": "{port_id}!", "days": "{days}"}},
            CONFIRM | {"content_template": {"en": "{days} days?"}},
            DOCK | {"args": {"confirm": True, "notes": [{"depth": produced}]}},
        ],
        [reply("ask_for_slot", "{days}"), YES],
        turn_policy="dependent_call",
        slots={
            "port_id": slot(filter="depth == 2"),
            "days": slot("literal:7", False, label={"en": "length of stay"}),
        },
        tools_present=["dock_at", "get_port"],
    )
    folder = write_pack(tmp_path / "pack", written, system_prompt=" Be brief. ")
    (row,) = built_rows(folder, tmp_path / "out")

    def shown(message):
        calls = message.get("tool_calls", ())
        made = [f"{c['id']} {c['function']['name']} {c['function']['arguments']}" for c in calls]
        return message["role"], made or message["content"]

    assert list(map(shown, row.messages)) == [
        ("system", "Be brief."),
        ("user", "Dock at P2, {P2}."),
        ("assistant", "length of stay?"),
        ("user", "7"),
        (
            "assistant",
            ['call_0 get_port {"port_id":"P2"}', 'call_1 get_port {"days":7,"port_id":"P2!"}'],
        ),
        ("tool", '{"ports":[{"depth":2,"name":"Port number 2","port_id":"P2"}]}'),
        ("tool", '{"error":{"code":"not_found"}}'),
        ("assistant", "7 days?"),
        ("user", "Yes."),
        ("assistant", ['call_2 dock_at {"confirm":true,"notes":[{"depth":2}],"port_id":"P2"}']),
        ("tool", '{"docked":1}'),
    ]
    assert [call.call_group for call in row.expected_tool_calls] == [0, 0, 1]
    assert (row.tools_present, row.fixture_refs) == (["dock_at", "get_port"], ['["ports","P2"]'])
    assert row.validated_by == ["schema", "replay", "assertions"]


def test_a_category_takes_its_templates_in_rotation(tmp_path):
    few = template(template_id="few", category="c", slots={"port_id": slot(filter="depth == 1")})
    many = template(template_id="many", category="c")
    pack = make_pack(tmp_path, many, template(template_id="own"), few)

    def drawn(budget):
        return [task.template.template_id for task in public_tasks(pack, 0, budget)]

    assert drawn(3) == ["many", "few", "many", "own", "own", "own"]
    assert Counter(drawn(None)) == Counter(drawn(50)) == {"many": 6, "few": 1, "own": 6}
    with pytest.raises(PaperlabError, match="raise --tasks-per-category to 2"):
        drawn(1)


def test_a_shortfall_that_reservations_cause_is_refused(tmp_path):
    pack = make_pack(tmp_path, held_out={"fixtures": {"ports": ["P1"]}})
    assert [task.slots.initial["port_id"] for task in public_tasks(pack, 0, None)] == [
        f"P{n}" for n in range(2, 7)
    ]
    with pytest.raises(PaperlabError, match="has only 5 tasks"):
        public_tasks(pack, 0, 6)


def test_a_template_with_no_assertion_is_not_gold(tmp_path):
    folder = write_pack(tmp_path / "pack", template(success_assertions=[]))
    (row,) = built_rows(folder, tmp_path / "out", tasks_per_category=1)
    assert (row.tier, row.gold_eligible) == ("silver", False)


def correction(milestones=(CONFIRM, CALL), replies=(OTHER_PORT,), **keys):
    return template("{port_id}", milestones, replies, **{"turn_policy": "correction", **keys})


ONLY_P1 = {"port_id": slot(filter="depth == 1")}
BAD_TEMPLATES = [
    (template(turn_policy="multi_tool"), ":2: [0].turn_policy: multi_tool needs two calls"),
    (template(turn_policy="missing_slot"), "needs hidden slots"),
    (template(turn_policy="confirmation"), "needs an ask_confirm"),
    (template(turn_policy="correction"), "needs a reply with slot_updates"),
    (template(turn_policy="dependent_call"), "needs a from_result"),
    (template(turn_policy="negative_path", success_assertions=[]), "an assertion"),
    (template(turn_policy="clarify_only"), "needs no call"),
    (template(turn_policy="irrelevant", milestones=[FINAL]), "decline last"),
    (template(milestones=[CONFIRM, CALL], replies=[YES]), "a call and no reply"),
    (template(milestones=[ASK, CALL]), "[0]: gets no answer"),
    (template(required_tools=["dock_at"]), "no milestone calls dock_at"),
    (template(milestones=[CALL, DOCK], required_tools=["dock_at", "get_port"]), "in the order"),
    (template(call_order="prefix"), "call_order_prefix: goes with"),
    (template(call_order_prefix=1, required_tools=["get_port"]), "call_order_prefix: goes with"),
    (template(tools_present=["dock_at"]), "all that are called"),
    (correction(turn_policy="negative_path"), "allowed only with turn_policy: correction"),
    (correction(slots={"port_id": slot("literal:'P9'")}), "the same kind of source"),
    (
        correction(
            replies=[reply("ask_confirm", "{port_id}", port_id=ONLY_P1["port_id"])], slots=ONLY_P1
        ),
        "no correction changes a value",
    ),
    (correction(replies=[OTHER_PORT | {"content_template": {"en": "No."}}]), "never states"),
    (
        correction([CONFIRM, CALL | {"args": {"port_id": "P1"}}], slots=ONLY_P1),
        "that the user corrected",
    ),
    (correction([CONFIRM, CONFIRMED]), "claims a confirmation that was not given"),
    (template(slots={"port_id": slot("literal:['a', 'a']")}), "gives the same task twice"),
    (template("Show {port}."), "no slot fills {port}"),
    (template("Show X{port_id}."), "slots.port_id: is visible, but"),
    (template(slots={"port_id": slot(visible=False)}), "slots.port_id: is hidden, but"),
    (template("GET_PORT {port_id}"), "the user names the tool get_port"),
    (template(paraphrase={"must_not_mention": ["SHOW"]}), "must_not_mention[0]"),
    (template(milestones=[CALL, FINAL | {"content_template": {"fr": "Fini"}}]), "language 'en'"),
    (template(milestones=[CALL | {"args": {"days": 100}}]), "above maximum 99"),
    (template(success_assertions=["absent"]), "absent is not defined"),
    (
        template(
            turn_policy="dependent_call",
            milestones=[
                CALL | {"id": "a"},
                CALL | {"args": {"days": {"from_result": {"call": "a", "path": "ports.0"}}}},
            ],
        ),
        "leads to no single value",
    ),
]
UNREVEALED = template(slots={"port_id": slot(), "mood": slot("literal:['calm', 'cross']", False)})
BAD_CODE = [
    ({"backend": "def list_tools(): return ['get_port']"}, "they differ in dock_at"),
    ({"backend": "def get_port(ctx, port_id): return []"}, "should return an object"),
    ({"backend": "def get_port(ctx, port_id): return {'error': {}}"}, "with a code"),
    ({"backend": "def get_port(ctx, port_id): 1 / 0"}, "ZeroDivisionError at backend.py"),
    ({"backend": "def get_port(ctx, port_id): return {'a': time.time()}"}, "different results"),
    ({"backend": "STATE['drawn'] = random.random()"}, "different final states"),
    ({"assertions": "def fine(**given): assert 0, 'no'"}, 'no (the slots are {"port_id":"P'),
    ({"assertions": "ASSERTION_CAPABILITIES = {'fine': {'executable': False}}"}, "not executable"),
    ({"clock": "noon"}, "clock: the oracle's clock should be"),
]


@pytest.mark.parametrize(
    ("written", "options", "message"),
    [
        *((written, {}, message) for written, message in BAD_TEMPLATES),
        *((template(), options, message) for options, message in BAD_CODE),
        (
            UNREVEALED,
            {"assertions": "def fine(*, task, **given): task['slots']['mood']"},
            "read mood, which the row does not reveal",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_task_that_breaks_a_rule_stops_the_build(tmp_path, written, options, message):
    folder = write_pack(tmp_path / "pack", written, **options)
    with pytest.raises(PaperlabError) as caught:
        build_from_pack(folder, tmp_path / "out", tasks_per_category=2)
    assert message in str(caught.value)
    assert not (tmp_path / "out").exists()


INSIDE = [{"function": TOOLS[0]["function"] | {"x-mutates": True}}, TOOLS[1]]


@pytest.mark.parametrize(
    ("written", "options", "message"),
    [
        (template(), {"held-out": "a.yaml"}, "held-out: unknown key; did you mean 'held_out'"),
        (template(milestones=[CALL | {"arg": {}}]), {}, r"\[0\].arg: unknown key; did you mean"),
        (template(), {"files": {"tools.json": json.dumps(INSIDE)}}, "x-mutates: has no effect"),
    ],
)
def test_only_a_build_refuses_a_key_that_is_nearly_ours(tmp_path, written, options, message):
    pack = make_pack(tmp_path / "pack", written | {"notes": "ours"}, domain="ports", **options)
    with pytest.raises(PaperlabError, match=message) as caught:
        build_from_pack(pack.root, tmp_path / "out")
    assert len(caught.value.violations) == 1


@pytest.mark.parametrize(
    ("text", "value", "stated"),
    [
        ("pay 400000", "4", False),
        ("pay 400 or 4kg", "4", True),
        ("the status", "us", False),
        ("déjà", "j", False),
        ("K-7", "K-7", True),
        ("查询K-7的状态", "K-7", True),
        ("我要去北京玩", "北京", True),
        ("anything", "", False),
    ],
)
def test_whole_tokens(text, value, stated):
    assert states(text, value) is stated
