"""What a valid scoring config measures: its hash, its candidates, and whether it may publish."""

import pytest

from pytest_paperlab.config.violations import ConfigError
from pytest_paperlab.toolcalls.config import load_eval_config

from support.benchmarks import (
    REVISION,
    candidate,
    edit_json,
    merged,
    scoring_config,
    write_yaml,
)
from support.eval_configs import (
    EXECUTABLE,
    HELD_OUT,
    MANIFEST_DIGEST,
    ORACLE,
    POLICY,
    UNPINNED,
    found,
    gold_suite,
    load,
    nested,
    one,
    shown,
)


@pytest.fixture
def folder(tmp_path):
    return gold_suite(tmp_path)


LOCKED = {
    "scoring.argument_matching": "canonical_only",
    "scoring.respect_call_order": False,
    "scoring.respect_call_group": False,
    "scoring.allow_llm_repair": True,
    "scoring.task_success": "assertions_only",
    "scoring.intermediate_text_matching": "verbatim",
    "candidate.model_identity": UNPINNED,
    "contamination.enforce": False,
    "contamination.on_violation": "exclude_row",
    "contamination.comparison_set": "per_candidate",
    "outputs.write_task_results": False,
    "outputs.write_eval_manifest": False,
    "outputs.cache_candidate_responses": False,
    "outputs.cache_tool_results": False,
}
REQUESTED = {"publication": {"requested": True}}


def reason(field):
    return field.replace("candidate.", "candidates[wren].")


@pytest.mark.parametrize("field", LOCKED)
def test_a_weakened_setting_is_a_reason_or_else_a_refusal(folder, field):
    changes = EXECUTABLE | nested(field, LOCKED[field])
    reasons = load(folder, **changes).non_publication_reasons
    assert reasons == [reason(field), "publication.requested"]
    assert found(folder, **changes, **REQUESTED) == [(shown(field), POLICY)]


def test_reasons_keep_their_order(folder):
    edit_json(folder / "benchmark/run_manifest.json", gold_eligible=False)
    changes = EXECUTABLE
    for field in reversed(LOCKED):
        changes = merged(changes, nested(field, LOCKED[field]))
    expected = [*map(reason, LOCKED), "source.gold_eligible", "publication.requested"]
    assert load(folder, **changes).non_publication_reasons == expected


def test_only_an_executable_claim_needs_a_gold_source(folder):
    assert load(folder, **EXECUTABLE, **REQUESTED).non_publication_reasons == []
    edit_json(folder / "benchmark/run_manifest.json", gold_eligible=False)
    unlocked = {"scoring": {"insert_declared_defaults": False}}
    assert load(folder, **REQUESTED, **unlocked).non_publication_reasons == []
    assert found(folder, **EXECUTABLE, **REQUESTED) == [("source_run_manifest", POLICY)]


def test_the_hashes_of_the_contracts_example(folder):
    wren = candidate(
        model="wren-8b",
        api={"base_url": "http://127.0.0.1:8000/v1/", "api_key_env": "WREN_KEY"},
        model_identity={"model": "example/Wren-8B"},
        inference={"temperature": 0.2, "top_p": 0.9, "max_tokens": 1024, "seed": 7}
        | {"provider_extensions": {"vllm.v1": {"top_k": 20}}},
    )
    hosted = candidate(
        "hosted",
        model="heron-large",
        provider="acme",
        api={"base_url": "https://llm.example.com/v1", "api_key_env": "ACME_KEY"},
        model_identity={"source": "acme", "model": "heron-large", "revision": ...},
        inference={"max_tokens": 2048},
    )
    table = {"benchmark_parquet": {"content_hash": "sha256:" + "b" * 64}}
    edit_json(folder / "benchmark/run_manifest.json", run_id="depot-run-1", artifacts=table)
    limits = {"tool_timeout_s": 5, "candidate_timeout_s": 45, "episode_timeout_s": 240}
    config = load(folder, candidates=[wren, hosted], limits=limits | {"max_retries": 1})
    config.pins.hashes[config.source_run_manifest] = "sha256:" + "a" * 64
    config.pins.hashes[config.scoring.contract] = "sha256:" + "c" * 64

    reasons = ["candidates[hosted].model_identity", "publication.requested"]
    assert config.non_publication_reasons == reasons
    assert config.resolved()["candidates"][0]["inference_parameters_hash"] == (
        "sha256:e64a0830772fc2f3cee3d25a24b45c5fa8aace65a78c4bdad30f0a5f6ce78db2"
    )
    assert config.scoring_policy_hash == (
        "sha256:375ce30b9c5405013435bb30208c1ccc2b4920582c701fc3f6390253cc9e7fc1"
    )
    assert config.eval_config_hash == (
        "sha256:ea612c63daae364c35c11485d78820f7b9becc4469e8ca05637ba5d30ac6e0ee"
    )


def test_the_hash_is_of_the_measurement_alone(folder):
    def hash_of(**changes):
        return load(folder, source_oracle=ORACLE, **changes).eval_config_hash

    usual = hash_of()
    assert usual == hash_of(outputs={"output_dir": "elsewhere"})
    assert usual == hash_of(limits={"tool_timeout_s": 10.0})
    assert usual == hash_of(scoring={"intermediate_text_matching": "structural"})
    both = ["trace", "executable"]
    assert hash_of(eval={"mode": both}) == hash_of(eval={"mode": both[::-1]})
    pair = [candidate("a"), candidate("b")]
    assert hash_of(candidates=pair) == hash_of(candidates=pair[::-1])

    (folder / "other.md").write_text("Another contract.")
    others = [
        hash_of(schema_version="1.1"),
        hash_of(limits={"max_turns": 9}),
        hash_of(outputs={"write_task_results": False}),
        hash_of(scoring={"contract": "other.md"}),
        hash_of(**one(inference={"seed": -1})),
    ]
    (folder / "pack/backend.py").write_text("changed = True")
    assert len({usual, *others, hash_of()}) == 7


def test_identities_and_requests(folder):
    digest = {"weights_digest": MANIFEST_DIGEST}
    bias = {"provider_extensions": {"vllm.v1": {"logit_bias": {5: -1, "6": 1}}}}
    config = load(
        folder,
        candidates=[
            candidate("a", inference={"top_p": 1, "seed": 0, **bias}),
            candidate("b", model_identity=digest),
            candidate("wren", model_identity=UNPINNED),
        ],
    )
    assert [each.canonical_id for each in config.candidates] == [
        f"huggingface:example/a@{REVISION}",
        f"huggingface:example/b@{MANIFEST_DIGEST}",
        "vllm:wren@provider_managed",
    ]
    least = {"temperature": 0, "max_tokens": 256, "tool_choice": "auto"}
    more = {"top_p": 1, "seed": 0, "logit_bias": {"5": -1, "6": 1}}
    assert [each.request_settings for each in config.candidates[:2]] == [least | more, least]


def test_a_held_out_config_loads(folder):
    config = load(folder, **merged(HELD_OUT, {"eval": {"mode": ["held_out_eval", "trace"]}}))
    assert (config.eval.measurement, config.scope) == ("held_out_eval", "trace_and_executable")
    assert config.resolved()["held_out_eval"]["selection_mode"] == "fixture_only"


def test_a_generation_config_holds_or_names_the_same_measurement(folder, monkeypatch):
    expected = load(folder).eval_config_hash
    (folder / "configs").mkdir()
    monkeypatch.chdir(folder / "configs")
    generation = {"schema_version": "9", "expt_name": "depot"}
    inline = write_yaml(folder / "configs/a.yaml", generation | {"eval": scoring_config()})
    pointer = {"eval_config_path": "eval_config.yaml"}
    naming = write_yaml(folder / "configs/b.yaml", generation | pointer)
    both = write_yaml(folder / "configs/c.yaml", {"eval": scoring_config()} | pointer)
    faulty = write_yaml(folder / "configs/d.yaml", {"eval": scoring_config(limits=...)})

    assert load_eval_config(inline, root=folder).eval_config_hash == expected
    assert load_eval_config(naming, root=folder).eval_config_hash == expected
    with pytest.raises(ConfigError, match="`root`"):
        load_eval_config(inline)
    with pytest.raises(ConfigError, match="keep one"):
        load_eval_config(both, root=folder)
    with pytest.raises(ConfigError, match=r"eval\.limits: required key"):
        load_eval_config(faulty, root=folder)
