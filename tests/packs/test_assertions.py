import pytest

from pytest_paperlab.toolcalls.packs.worker.unresolved import watch

from support.packs import make_pack, with_session

ASSERTIONS = """
import backend

def sees_all(*, state, trace, task, ctx):
    assert state["docked"] == backend.STATE["docked"] == [{"days": 2}]
    assert (trace, task["slots"], ctx.turn_index) == ([{"tool": "dock_at"}], {"a": 1}, 4)

def fails(**given): assert False, "SECRET"
def returns_true(**given): return True
def raises(**given): raise KeyError("SECRET")
def skips(**given): return {"status": "not_applicable", "detail": "SECRET"}
def skips_silently(**given): return {"status": "not_applicable", "detail": " "}
def takes_too_little(*, state): pass
def reads_unknown(*, task, **given): assert task["slots_initial"].get("b") == 1

ASSERTIONS = {"fine": fails}
"""
TASK = {"slots": {"a": 1}, "slots_initial": {"a": 1}, "unresolved_slots_initial": ["b"]}
EXPECTED = {
    "sees_all": "passed",
    "fails": "failed",
    "fine": "failed",
    "skips": "not_applicable",
    **dict.fromkeys(
        ("returns_true", "raises", "skips_silently", "takes_too_little", "reads_unknown", "absent"),
        "infrastructure_error",
    ),
}


@pytest.mark.parametrize("private", [False, True])
def test_verdicts(tmp_path, private):
    async def use(session):
        await session.call("dock_at", {"days": 2}, 4)
        return {
            name: await session.assertion(name, [{"tool": "dock_at"}], TASK) for name in EXPECTED
        }

    verdicts = with_session(make_pack(tmp_path, assertions=ASSERTIONS), use, full_fixtures=private)
    assert {name: verdict.status for name, verdict in verdicts.items()} == EXPECTED
    assert verdicts["fails"].detail.startswith("fails failed at assertions.py:")
    quoting = [name for name, verdict in verdicts.items() if "SECRET" in verdict.detail]
    assert quoting == ([] if private else ["fails", "fine", "skips", "raises"])


@pytest.mark.parametrize(
    ("expression", "read"),
    [
        ("task['slots']['a'], task['slots'].get('other'), 'a' in task['slots']", ""),
        ("bool(task['slots']), isinstance(task['slots'], dict)", ""),
        ("task['slots'].get('b')", "b"),
        ("'b' in task['slots']", "b"),
        ("list(task['slots'])", "b"),
        ("len(task['slots'])", "b"),
        ("dict(task['slots'])", "b"),
        ("{**task['slots']}", "b"),
        ("{'a': 1} == task['slots']", "b"),
        ("__import__('json').dumps(task['slots'])", "b"),
        ("__import__('copy').deepcopy(task['slots'])", "b"),
        ("task.get('slots_initial')", "ab"),
        ("dict(task)['slots_initial'] or {}", "ab"),
        ("task['slot_updates'][0]['entry_index']", ""),
        ("task['slot_updates'][0]['values']", "b"),
        ("task['slot_updates'][0]['aliases']", "c"),
    ],
)
def test_what_counts_as_reading_an_unresolved_slot(expression, read):
    task = {
        "slots": {"a": 1},
        "unresolved_slots": ["b"],
        "slots_initial": {},
        "unresolved_slots_initial": ["a", "b"],
        "slot_updates": [{"entry_index": 3, "values": {}, "aliases": {}}],
        "unresolved_slot_updates": [{"entry_index": 3, "values": ["b"], "aliases": ["c"]}],
    }
    noted = set()
    eval(expression, {"task": watch(task, noted)})
    assert noted == set(read)
