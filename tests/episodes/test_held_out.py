import json
import re
import shutil
import traceback

import pytest
from scipy.stats import binomtest

from pytest_paperlab import run
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.inference.messages import Backend
from pytest_paperlab.toolcalls.packs.held_out import held_out_settings
from pytest_paperlab.toolcalls.packs.pack import load_pack

from support.benchmarks import write_envelope
from support.episodes import (
    EXAMPLES,
    artifact,
    calling,
    executable,
    follower,
    pack_suite,
    served_config,
)
from support.server import Response
from support.suite import run_pytest

MARKER = "zq7marker"


def held_out_suite(folder, server, **changes):
    """The marker is in the reserved boats' IDs and names, and every live result lists all boats."""
    shutil.copytree(EXAMPLES / "executable" / "pack", folder / "pack")
    for name in ("fixtures.json", "held_out.yaml"):
        path = folder / "pack" / name
        text = path.read_text().replace("BT-20", f"BT-{MARKER}").replace("Quiet Heron", MARKER)
        path.write_text(text.replace("in_backend_state: false", "in_backend_state: true"))
    telltale = """
usual_call = call_tool

def call_tool(name, arguments, *, ctx):
    print(STATE)
    is_build = ctx.timeout_s != 7
    return {**usual_call(name, arguments, ctx=ctx), "all": is_build or STATE["boats"]}
"""
    tasks = pack_suite(folder, telltale, "def assert_boat_not_found(**given): pass")
    pack = load_pack(folder / "pack" / "manifest.yaml")
    flags = ("write_task_results", "cache_candidate_responses", "cache_tool_results")
    sections = executable() | {
        "eval": {"mode": ["held_out_eval"]},
        "held_out_eval": held_out_settings(pack, pack.held_out) | {"max_tasks_per_template": 1},
        "outputs": dict.fromkeys(flags, False),
        "limits": {"tool_timeout_s": 7},
    }
    return served_config(folder, server, **sections, **changes), tasks


def test_the_report_sets_seen_against_held_out(tmp_path, server):
    config, tasks = held_out_suite(tmp_path, server)
    by_heart = follower(tasks)

    def answer(request):
        try:
            return by_heart(request)
        except KeyError:
            return "I have not learnt this one."

    server.answer = answer
    scores = run(config, cache="reuse").models["wren"].scores
    report = artifact(tmp_path)
    (entry,) = report["candidates"]
    seen, private = entry["seen"], entry["held_out"]
    assert (seen["success_rate"], seen["task_count"]) == (1, len(tasks))
    # Only the private task that needs no call can be passed with words.
    assert private["successful_tasks"] == 1
    assert private["task_count"] == report["private_slice"]["task_count"] == 8
    assert list(private["wilson_95"].values())[::-1] == pytest.approx(
        binomtest(1, 8).proportion_ci(method="wilson")
    )
    gap, interval = scores["held_out_generalization_gap"], entry["held_out_generalization_gap_95"]
    assert gap.value == entry["held_out_generalization_gap"] == 7 / 8
    assert gap.ci_low == interval["low"] == seen["wilson_95"]["low"] - private["wilson_95"]["high"]
    assert {each["attribution"] for each in private["failure_taxonomy"]} == {"candidate"}
    strata = entry["matched_applicable_tool_turn_policy_strata"]
    assert (strata[0]["applicable_tool"], strata[0]["turn_policy"]) == (
        "__no_tool__",
        "clarify_only",
    )
    assert artifact(tmp_path, "eval_manifest.json")["artifacts"].keys() == {"eval_report"}
    assert not list((tmp_path / "results").rglob("*.jsonl"))

    with pytest.raises(PaperlabError, match="cannot be replayed"):
        run(config, cache="replay")


def test_a_crash_shows_no_private_value(tmp_path, server):
    class Crashing(Backend):
        async def complete(self, request):
            raise KeyError(request.messages, request.tag, MARKER)

    with pytest.raises(PaperlabError, match="KeyError") as crash:
        run(held_out_suite(tmp_path, server)[0], backend=lambda model: Crashing())
    assert crash.value.__context__ is None
    frames = traceback.walk_tb(crash.value.__traceback__.tb_next)
    assert MARKER not in repr([frame.f_locals for frame, _ in frames])


def test_the_marker_is_nowhere_after_a_failing_run(pytester, server, monkeypatch):
    def answer(request):
        """Every way to repeat what was sent: in words, in a call, and in each kind of error."""
        echo = request.raw.decode()
        if request.model == "refused" and MARKER in echo:
            return Response({"error": {"message": echo, "code": echo}}, 401)
        if request.model == "rejected":
            return Response({"error": {"message": echo}}, 400)
        if (boat := re.search(r"BT-\w+", request.prompt)) and "tool_call_id" not in echo:
            return calling(("get_boat", {"boat_id": boat[0]}), finish_reason=echo, model=echo)
        return calling((echo, {"echo": echo}))

    server.answer = answer
    folder, temporary = pytester.mkdir("suite"), pytester.mkdir("temporary")
    held_out_suite(folder, server, aliases=("wrong", "refused", "rejected"))
    write_envelope(folder, gates=[{"metric": "held_out_success_rate", "min": 0.9, "by": "slice"}])
    # The run's own temporary files are gone when it ends, so they are copied as it goes.
    pytester.makeconftest(
        f"""
        import contextlib, shutil
        def pytest_runtest_logreport():
            with contextlib.suppress(OSError):
                shutil.copytree({str(temporary)!r}, "copied", dirs_exist_ok=True)
        """
    )
    monkeypatch.setenv("TMPDIR", str(temporary))
    result = run_pytest(
        pytester,
        *("suite", "-n2", "-vv", "-l", "--tb=long", "-rA", "-o", "junit_logging=all"),
        *("--paperlab-cache=reuse", "--paperlab-summary=summary.md", "--paperlab-json=all.json"),
    )

    result.assert_outcomes(passed=2, failed=3, xfailed=1)
    assert sum(MARKER.encode() in request.raw for request in server.requests) > 10
    assert list(pytester.path.glob("copied/**/*.pickle"))
    assert json.loads((pytester.path / "all.json").read_bytes())
    assert MARKER not in result.stdout.str() + result.stderr.str()
    holders = [
        p for p in pytester.path.rglob("*") if p.is_file() and MARKER.encode() in p.read_bytes()
    ]
    assert {path.name for path in holders} == {"fixtures.json", "held_out.yaml", "eval_config.yaml"}
    assert len(holders) == 3
