import shutil

import pytest

from pytest_paperlab import run
from pytest_paperlab.errors import PaperlabError

from support.benchmarks import KEY_VARIABLE
from support.episodes import (
    EXAMPLES,
    artifact,
    calling,
    executable,
    follower,
    keep_only,
    pack_suite,
    served_config,
    task_results,
)
from support.oracle_endpoint import OracleEndpoint

PACK = EXAMPLES / "executable" / "pack"
# The pack misbehaves only in an evaluation, which is told from a build by its timeout.
TIMEOUT_S = 7
MISBEHAVING = f"""
usual_call, usual_reset, usual_state, FAULT = call_tool, reset, get_state, []

def reset(*, ctx, fixtures=None):
    template = ctx.task_id.partition("__")[2].partition("__")[0]
    FAULT[:] = [FAULTS.get(template) if ctx.timeout_s == {TIMEOUT_S} else None]
    assert FAULT != ["reset"]
    usual_reset(ctx=ctx, fixtures=fixtures)
    if FAULT == ["other berths"]:
        STATE["berths"].append(dict(berth_id="Z-9", max_length_m=99, nightly_rate=1, status="free"))

def call_tool(name, arguments, *, ctx):
    assert FAULT != ["raise"]
    return usual_call(name, arguments, ctx=ctx) if isinstance(FAULT[0], str | None) else FAULT[0]

def get_state():
    assert FAULT != ["state"]
    return usual_state()

def close():
    assert FAULT != ["close"]
"""


def verdicts(folder):
    """By template, for the tasks that failed: the status, and each gate's code with its blame."""
    return {
        row["task_id"].split("__")[1]: (
            row["episode_status"],
            {each["code"]: each["attribution"][0] for each in row["failure_records"][1:]},
        )
        for row in task_results(folder)
        if not row["task_success"]
    }


def test_both_oracle_kinds_agree_and_replay_with_everything_stopped(tmp_path, server, monkeypatch):
    local, remote = tmp_path / "local", tmp_path / "remote"
    server.answer = follower(pack_suite(local))
    model = run(served_config(local, server, **executable())).models["wren"]
    assert {score.value for score in model.scores.values()} == {1}
    assert len(model.scores) == 14

    with OracleEndpoint(PACK) as endpoint:
        endpoint.write_pack(remote / "pack")
        pack_suite(remote)
        config = served_config(remote, server, **executable("endpoint"))
        run(config)
        assert endpoint.sessions == {}
    assert task_results(remote) == task_results(local)
    assert artifact(remote)["candidates"] == artifact(local)["candidates"]

    server.stop()
    monkeypatch.delenv(KEY_VARIABLE)
    report, manifest = artifact(remote), artifact(remote, "eval_manifest.json")
    keep_only(remote / "results", "eval_report.json", "tool_trace_cache.jsonl")
    replayed = run(config).models["wren"]
    assert (replayed.requests_sent, replayed.replies_reused) == (0, model.requests_sent)
    assert (artifact(remote), artifact(remote, "eval_manifest.json")) == (report, manifest)

    shutil.rmtree(remote / "results")
    assert "no saved episode" in run(config, cache="replay").models["wren"].violations[0]


def test_each_seeded_mistake_fails_its_gate_as_the_candidates(tmp_path, server):
    def mistake(task, turn, calls, request):
        gold = task.expected_tool_calls
        match task.template_id, turn:
            case "boat_lookup", 0:
                return calling(("get_boat", {"boat_id": "BT-0"}))
            case "unknown_boat", 0:
                return calling(("get_boat", {"boat_id": 404}))
            case "cancel", 0:
                return calling((gold[0].function_name, gold[0].arguments))

    # The live result names another berth than the published one, which the candidate repeats.
    tasks = pack_suite(tmp_path, "FAULTS = {'book_cheapest_berth': 'other berths'}" + MISBEHAVING)
    server.answer = follower(tasks, mistake)
    config = served_config(tmp_path, server, **executable(), limits={"tool_timeout_s": TIMEOUT_S})
    model = run(config).models["wren"]

    always = ["trace_completion.mismatch", "executable.episode_incomplete"]
    wrong = ["arguments.mismatch", "executable.assertion_failed", *always]
    refused = [*wrong, "executable.call_not_executed"]

    def blamed(*codes):
        return dict.fromkeys(codes, "c")

    assert verdicts(tmp_path) == {
        "boat_lookup": ("candidate_mismatch", blamed(*wrong)),
        "unknown_boat": ("candidate_mismatch", blamed(*refused, "schema_valid.mismatch")),
        "cancel": (
            "confirmation_not_earned",
            blamed(*refused, "tool_selection.mismatch", "text_turn.mismatch"),
        ),
        "book_cheapest_berth": ("confirmation_not_earned", blamed(*refused)),
    }
    reasons = [outcome.reason for outcome in model.outcomes]
    assert any('berth_id: expected "Z-9" (string), got' in (each or "") for each in reasons)
    assert [each.reason for each in run(config, cache="replay").models["wren"].outcomes] == reasons
    assert model.error_count == 0


def test_each_fault_of_the_oracle_is_the_infrastructures_and_is_not_saved(tmp_path, server):
    faults = {
        "boat_lookup": "raise",
        "boat_lookup_without_id": [1],
        "unknown_boat": {"error": {"message": "no code"}},
        "boat_and_quote": "close",
        "cancel": "raise",
        "book_named_berth": "reset",
        "book_cheapest_berth": {"berths": []},
        "vague_request": "state",
    }
    broken_assertion = f"""
def assert_no_call(*, state, trace, task, ctx):
    return True if ctx.timeout_s == {TIMEOUT_S} else None
"""
    tasks = pack_suite(tmp_path, f"FAULTS = {faults}" + MISBEHAVING, broken_assertion)
    server.answer = follower(tasks)
    config = served_config(tmp_path, server, **executable(), limits={"tool_timeout_s": TIMEOUT_S})
    model = run(config).models["wren"]

    expected = {
        "boat_lookup": ("oracle_call_failed", "oracle_tool_error"),
        "boat_lookup_without_id": ("oracle_result_malformed", "oracle_malformed_result"),
        "unknown_boat": ("oracle_call_failed", "oracle_tool_error"),
        "boat_and_quote": ("oracle_session_failed", "episode_incomplete"),
        "cancel": ("unknown_commit_state", "commit_state_unknown"),
        "book_named_berth": ("oracle_reset_failed", "assertion_state_unavailable"),
        "book_cheapest_berth": ("dependency_resolution_failed", "dependency.result_path_missing"),
        "vague_request": ("oracle_state_failed", "assertion_state_unavailable"),
        "other_service": ("assertion_infrastructure_failed", "assertion_infrastructure_error"),
    }
    found = verdicts(tmp_path)
    assert found.keys() == expected.keys()
    for template, (status, code) in expected.items():
        assert (found[template][0], f"executable.{code}" in found[template][1]) == (status, True)
        assert set(found[template][1].values()) == {"i"}
    assert model.error_count == len(tasks) - 1
    assert (tmp_path / "results" / "tool_trace_cache.jsonl").read_bytes().count(b"\n") == 2
    metrics = artifact(tmp_path)["candidates"][0]["metrics"]
    assert metrics["path_success_rate"]["denominator"] == 1
    assert metrics["task_success_rate"]["denominator"] == len(tasks)


def test_global_state_gives_the_same_scores_at_any_concurrency(tmp_path, server):
    never_reset = """
CALLS, usual_call = [], call_tool

def call_tool(name, arguments, *, ctx):
    CALLS.append(ctx.task_id)
    assert len(set(CALLS)) == 1
    return usual_call(name, arguments, ctx=ctx)
"""
    server.answer = follower(pack_suite(tmp_path, never_reset, tasks_per_category=6))
    tables = []
    for at_once in (1, 16):
        limits = {"max_parallel_tasks": at_once}
        run(served_config(tmp_path, server, **executable(), limits=limits))
        tables.append(task_results(tmp_path))
    assert tables[0] == tables[1]
    assert all(row["task_success"] for row in tables[0])


def test_assertions_only_forgives_a_mismatch_after_the_work_is_done(tmp_path, server):
    tasks = pack_suite(tmp_path)
    server.answer = follower(tasks, lambda task, turn, calls, _: turn > 0 and not calls and " ")
    scoring = {"task_success": "assertions_only"}
    run(served_config(tmp_path, server, **executable(), scoring=scoring))
    rows = task_results(tmp_path)
    assert sum(row["episode_status"] == "candidate_mismatch" for row in rows) == 8
    assert verdicts(tmp_path).keys() == {"book_cheapest_berth", "book_with_corrected_nights"}


def test_assertions_only_is_refused_first_if_a_task_has_none(tmp_path, server):
    templates = shutil.copytree(PACK, tmp_path / "pack") / "task_templates.yaml"
    templates.write_text(templates.read_text().replace("[assert_cancelled]", "[]"))
    pack_suite(tmp_path)
    scoring = {"task_success": "assertions_only"}
    with pytest.raises(PaperlabError, match="marina__cancel__") as refusal:
        run(served_config(tmp_path, server, **executable(), scoring=scoring))
    assert refusal.value.code == "eval_executable_scoring_policy_unsupported"
    assert server.requests == []


def test_a_pack_that_changes_during_the_run_aborts_it(tmp_path, server):
    def edit_the_pack(*_):
        (tmp_path / "pack" / "notes.txt").write_text("new")

    server.answer = follower(pack_suite(tmp_path), edit_the_pack)
    limits = {"max_parallel_tasks": 1}
    model = run(served_config(tmp_path, server, **executable(), limits=limits)).models["wren"]
    assert model.error_code == "eval_source_oracle_pack_drift"
    assert model.scores["task_success_rate"].value is None
