"""Telling models apart, and what each policy does about it."""

from dataclasses import replace

import pytest

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.config import load_eval_config
from pytest_paperlab.toolcalls.contamination import plan_tasks
from pytest_paperlab.toolcalls.identity import Claim, compare
from pytest_paperlab.toolcalls.source import verify_source

from support.benchmarks import candidate, crate_task, edit_json, publication, write_config

A, B = "a" * 64, "b" * 64
MANIFEST = "bfcl-weight-manifest-v1"


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ({"provider": "x", "revision": A}, {"model": "wren", "revision": A}, "unknown"),
        ({"weights_digest": f"sha256:{A}"}, {"weights_digest": f"{MANIFEST}:{A.upper()}"}, "match"),
        (
            {"weights_digest": f"sha256:{A}", "label": "same"},
            {"weights_digest": B, "label": "same"},
            "different",
        ),
        ({"weights_digest": f"{MANIFEST}:{A}"}, {"weights_digest": f"{MANIFEST}:{B}"}, "unknown"),
        ({"weights_digest": f"sha256:{A}"}, {"weights_digest": f"blake3:{B}"}, "unknown"),
        ({"weights_digest": f"sha256:{A}"}, {"weights_digest": "sha256:bb"}, "unknown"),
        ({"label": " Wren ", "model": "x"}, {"label": "wren", "model": "y"}, "match"),
        (
            {"served_model": "wren", "provider": "x", "revision": A},
            {"served_model": "Wren", "revision": B},
            "match",
        ),
        (
            {"served_model": "wren", "provider": "x"},
            {"served_model": "wren", "provider": "y"},
            "unknown",
        ),
        (
            {"model": "wren", "source": "x", "revision": A},
            {"model": "wren", "source": "y", "revision": B},
            "unknown",
        ),
        ({"model": "Example/Wren_8B", "revision": A}, {"model": "wren-8b", "revision": A}, "match"),
        ({"model": "wren", "revision": A}, {"model": "wren", "revision": B}, "different"),
        ({"model": "wren", "revision": A}, {"model": "wren"}, "unknown"),
        ({"model": "wren"}, {"served_model": "heron"}, "different"),
        ({"model": "wren"}, {"label": "heron"}, "unknown"),
        ({"model": "通义"}, {"model": "文心"}, "unknown"),
    ],
)
def test_identity_verdicts(a, b, verdict):
    assert compare(Claim.of(**a), Claim.of(**b)) == compare(Claim.of(**b), Claim.of(**a)) == verdict


def role(name, provider="vllm"):
    return {"provider": provider, "canonical_id": name, "model_identity": {"model": name}}


@pytest.fixture
def folder(tmp_path):
    """Wren paraphrased t1, heron's profile shaped t2, and owl judged all three."""
    first, second = crate_task(1), crate_task(2)
    tasks = [
        replace(first, paraphrase_model_canonical="Wren"),
        replace(second, metadata=second.metadata | {"profile_hash": "p"}),
        crate_task(3),
    ]
    roles = {"paraphrase": role("wren"), "profile": role("heron"), "surface_judge": role("owl")}
    publication(tmp_path, tasks, models=roles)
    return tmp_path


#: The same name at another provider, with no revision to compare.
LOOKS_LIKE_WREN = candidate("wren", provider="acme")


def plan(folder, *candidates, requested=False, **policy):
    entries = [candidate(each) if isinstance(each, str) else each for each in candidates]
    changes = {"contamination": policy, "publication": {"requested": requested}}
    config = load_eval_config(write_config(folder, candidates=entries, **changes))
    return plan_tasks(config, verify_source(config))


def refused(code, match=None):
    return pytest.raises(
        PaperlabError, match=match, check=lambda error: error.code == f"eval_contamination_{code}"
    )


def test_a_stranger_answers_everything(folder):
    clean = plan(folder, "lark", requested=True)
    assert clean.task_ids == {"lark": ["t1", "t2", "t3"]}
    assert (clean.reasons, clean.violations, clean.report()["collisions"]) == ([], 0, [])


def test_fail_run_refuses_an_exposed_candidate_even_in_a_debug_run(folder):
    with refused("candidate_exposed", r"heron is the profile model \(heron\) of 1 row"):
        plan(folder, "lark", "heron")
    with refused("candidate_exposed"):
        plan(folder, LOOKS_LIKE_WREN, "heron", requested=True)


def test_unresolved_evidence_blocks_only_publication(folder):
    for policy in ({}, {"on_violation": "exclude_row"}, {"enforce": False}):
        debug = plan(folder, LOOKS_LIKE_WREN, **policy)
        assert (debug.reasons, debug.violations) == (["contamination.unresolved:wren"], 0)
        assert len(debug.task_ids["wren"]) == 3
    with refused("unresolved", "wren cannot be told from the paraphrase model"):
        plan(folder, LOOKS_LIKE_WREN, requested=True)


def test_an_unenforced_gate_still_reports(folder):
    loose = plan(folder, "wren", "owl", enforce=False, on_violation="exclude_row")
    assert loose.reasons == ["contamination.exposed:owl", "contamination.exposed:wren"]
    assert (loose.violations, len(loose.task_ids["owl"])) == (4, 3)


def test_excluded_rows_leave_everybodys_set_or_only_the_candidates(folder):
    names, policy = ("wren", "lark", "heron"), {"on_violation": "exclude_row"}
    common = plan(folder, *names, **policy)
    own = plan(folder, *names, **policy, comparison_set="per_candidate")
    assert list(common.task_ids.items()) == [(name, ["t3"]) for name in sorted(names)]
    assert own.task_ids == {"heron": ["t1", "t3"], "lark": ["t1", "t2", "t3"], "wren": ["t2", "t3"]}
    for each in (common, own):
        assert each.reasons == [f"contamination.excluded_rows:{name}" for name in ("heron", "wren")]
        assert each.violations == 0
    assert common.identity != own.identity


@pytest.mark.parametrize("comparison_set", ["common_intersection", "per_candidate"])
def test_nothing_left_to_answer(folder, comparison_set):
    with refused("empty_task_set"):
        plan(folder, "owl", "lark", on_violation="exclude_row", comparison_set=comparison_set)


def test_a_role_that_touched_no_row_is_no_exposure(folder):
    manifest = folder / "benchmark/run_manifest.json"
    edit_json(manifest, surface_quality_validation={"enabled": 0})
    with refused("candidate_exposed"):
        plan(folder, "owl")
    edit_json(manifest, surface_quality_validation={"enabled": False})
    assert plan(folder, "owl").reasons == []
    publication(folder, models={"paraphrase": role("wren")})
    assert plan(folder, "wren").reasons == []
