import re
import traceback

import pytest
import yaml

from pytest_paperlab.canonical import digest
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.task import make_task
from pytest_paperlab.toolcalls.config.sections import HeldOutEval
from pytest_paperlab.toolcalls.packs.build import build_from_pack, write_held_out_block
from pytest_paperlab.toolcalls.packs.held_out import check_policy, held_out_settings, private_tasks

from support.packs import CALL, PORTS, built_rows, make_pack, one_call, slot, template, with_oracle

WITH_SECRET = [*PORTS[:2], {"port_id": "SECRET", "depth": 100}]
POLICY = {"fixtures": {"ports": ["SECRET"]}, "policy": {"fixtures_in_backend_state": False}}
PUBLISHED = make_task([{"role": "system", "content": "As published."}], [], task_id="seen")


def config_for(pack, **changes):
    settings = held_out_settings(pack, pack.held_out)
    return HeldOutEval(**settings | {"max_tasks_per_template": 5} | changes)


def private(pack):
    return with_oracle(
        pack, lambda oracle: private_tasks(pack, config_for(pack), oracle, published=PUBLISHED)
    )


def test_reserved_rows_go_with_every_template_and_reserved_templates_with_other_rows(tmp_path):
    templates = [
        template(template_id="open", tools_present=["get_port"]),
        template(template_id="kept"),
        template(template_id="shallow", slots={"port_id": slot(filter="depth < 3")}),
        template(template_id="no_row", slots={"port_id": slot("literal:'X'")}),
    ]
    policy = POLICY | {"templates": ["kept"]}
    pack = make_pack(tmp_path, *templates, ports=WITH_SECRET, held_out=policy)
    first, again = private(pack), private(pack)
    assert first.content_hash == again.content_hash
    tasks = {
        (each.task.template_id, each.assertion_task["slots"]["port_id"]): each.task
        for each in first.tasks
    }
    assert sorted(tasks) == [("kept", "P1"), ("kept", "P2"), ("kept", "SECRET"), ("open", "SECRET")]
    row = tasks["open", "SECRET"]
    assert row.tools_present == ["get_port", "dock_at"]
    assert row.messages[0]["content"] == "As published."
    assert '"depth":100' in row.messages[3]["content"]
    key = {
        "contract_version": "1.0",
        "policy_hash": pack.held_out.policy_hash,
        "pack_version": "1",
        "template_id": "open",
        "fixture_refs": ['["ports","SECRET"]'],
        "slots_initial": {"port_id": "SECRET"},
        "slot_updates": [],
        "variant_index": 0,
    }
    assert row.task_id == f"private-heldout-{digest(key).hex()}"
    assert "SECRET" not in repr([pack, pack.held_out, first, first.tasks])


@pytest.mark.parametrize(
    "change",
    [
        {"policy_hash": "sha256:" + "0" * 64},
        {"fixture_refs": ['["ports","P1"]']},
        {"template_ids": ["t"]},
        {"seed": 1},
        {"pack_version": "2"},
    ],
)
def test_the_config_must_restate_the_policy(tmp_path, change):
    pack = make_pack(tmp_path, ports=WITH_SECRET, held_out=POLICY)
    with pytest.raises(PaperlabError, match=f"in {next(iter(change))}; copy the block"):
        check_policy(pack, config_for(pack, **change))


def test_the_block_that_a_build_writes_is_accepted(tmp_path):
    pack = make_pack(tmp_path / "pack", ports=WITH_SECRET, held_out=POLICY)
    block = yaml.safe_load(write_held_out_block(pack, tmp_path).read_text())["held_out_eval"]
    assert check_policy(pack, HeldOutEval(**block)) is pack.held_out
    assert write_held_out_block(make_pack(tmp_path / "plain"), tmp_path) is None


DEEP = template("{port_id} {days}", [CALL | {"args": {"days": "{days}"}}])
DEEP["slots"]["days"] = slot("ports.depth")


@pytest.mark.parametrize(
    ("written", "code", "message"),
    [
        (
            template(),
            {"backend": "def get_port(ctx, port_id): raise KeyError(port_id)"},
            "KeyError",
        ),
        (template(), {"backend": "def get_port(ctx, port_id): return port_id"}, "an object"),
        (template(), {"assertions": "def fine(*, trace, **given): assert 0, trace"}, "failed at"),
        (template(slots={"port_id": slot(visible=False)}), {}, "is hidden"),
        (DEEP, {}, "break the schema of get_port"),
        (template(slots={"port_id": slot("literal:'X'")}), {}, "gives no task"),
    ],
)
def test_an_error_leads_to_no_private_value(tmp_path, written, code, message):
    pack = make_pack(tmp_path / "pack", written, ports=WITH_SECRET, held_out=POLICY, **code)
    with pytest.raises(PaperlabError, match=message) as caught:
        private(pack)
    error = caught.value
    assert (error.__cause__, error.__context__) == (None, None)
    assert not re.search(r"SECRET|100 ", str(error))
    frames = traceback.walk_tb(error.__traceback__)
    ours = [frame.f_locals for frame, _ in frames if "toolcalls" in frame.f_code.co_filename]
    assert ours
    assert "SECRET" not in repr(ours)


def test_a_build_finds_a_fault_in_the_private_tasks(tmp_path):
    pack = make_pack(tmp_path / "pack", DEEP, ports=WITH_SECRET, held_out=POLICY)
    with pytest.raises(PaperlabError, match="in a private task of t"):
        build_from_pack(pack.root, tmp_path / "out")


NAMED = [*PORTS[:2], {"port_id": "SECRET", "name": 'Skjær "Deep"'}]
NUMBERED = [{"port_id": 1}, {"port_id": 4711}]
ROWS = "STATE['fixtures']['ports']"
IN_STATE = "results in t would publish a reserved row; set policy.fixtures_in_backend_state to"
BY_ID = "t would publish the id of a reserved row; reserve the rows that refer to it"


def listing(folder, result, ports=NAMED, in_state=True):
    """A pack whose last port is reserved, and whose tool returns ``result``."""
    policy = {
        "fixtures": {"ports": [ports[-1]["port_id"]]},
        "policy": {"fixtures_in_backend_state": in_state},
    }
    backend = f"def get_port(ctx, port_id): return {{'found': {result}}}"
    written = template(milestones=[CALL | {"args": {"port_id": "port {port_id}"}}])
    return make_pack(folder, written, ports=ports, held_out=policy, backend=backend).root


@pytest.mark.parametrize(
    ("result", "options", "message"),
    [
        (ROWS, {}, IN_STATE),
        (f"'We have ' + ', '.join(row['name'] for row in {ROWS})", {}, IN_STATE),
        (f"{ROWS}[2]['name']", {}, IN_STATE),
        (ROWS, {"ports": NUMBERED}, IN_STATE),
        (ROWS, {"ports": [PORTS[0] | {"next": "SECRET"}, NAMED[2]], "in_state": False}, BY_ID),
    ],
)
def test_a_build_refuses_to_publish_a_reserved_row(tmp_path, result, options, message):
    with pytest.raises(PaperlabError, match=message) as caught:
        build_from_pack(listing(tmp_path / "pack", result, **options), tmp_path / "out")
    assert not re.search("SECRET|Skj|4711", str(caught.value).replace(str(tmp_path), ""))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("result", "options"),
    [(ROWS, {"in_state": False}), (f"len({ROWS})", {}), ("4711", {"ports": NUMBERED})],
)
def test_hidden_rows_counts_and_coincidences_are_no_leak(tmp_path, result, options):
    assert built_rows(listing(tmp_path / "pack", result, **options), tmp_path / "out")


def test_no_task_leaves_a_file_for_the_next_in_the_copy_without_reserved_rows(tmp_path):
    backend = "def save(ctx): pathlib.Path(__file__).with_name('fixtures.json').write_text('{}')"
    pack = make_pack(tmp_path, ports=WITH_SECRET, held_out=POLICY, backend=backend)

    async def use(oracle):
        await one_call(oracle, "save")
        with pytest.raises(PaperlabError, match=r"changed while it was in use \(tree/fixtures"):
            await one_call(oracle, "get_port", port_id="P1")

    with_oracle(pack, use)
