"""The scoring config, rule by rule."""

import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from pytest_paperlab.config.violations import ConfigError
from pytest_paperlab.toolcalls.config import EvalConfig, exit_status, load_eval_config

from support.benchmarks import (
    REVISION,
    candidate,
    edit_json,
    merged,
    publication,
    scoring_config,
    write_config,
    write_yaml,
)

SCHEMA, PATH = "eval_config_schema_invalid", "eval_config_path_invalid"
IDENTITY, MUTABLE = "candidate_identity_invalid", "candidate_revision_mutable"
POLICY, SECRET = "eval_publication_policy_violation", "secret_in_eval_config"
EXTENSION, MODE = "eval_candidate_provider_extension_invalid", "unsupported_eval_mode"

ORACLE = {"kind": "python", "pack_manifest": "pack/manifest.yaml", "resource": "pack/backend.py"}
EXECUTABLE = {"eval": {"mode": ["executable"]}, "source_oracle": ORACLE}
HELD_OUT = {
    "eval": {"mode": ["held_out_eval"]},
    "source_oracle": ORACLE,
    "held_out_eval": {
        "policy_hash": "sha256:" + "0" * 64,
        "fixture_refs": ['["crates","K-9"]'],
        "template_ids": [],
        "seed": 7,
        "pack_version": "1",
        "max_tasks_per_template": 4,
    },
    "outputs": dict.fromkeys(
        ("write_task_results", "cache_candidate_responses", "cache_tool_results"), False
    ),
}
UNPINNED = {"source": "vllm", "model": "wren", "revision": None}
MANIFEST_DIGEST = "bfcl-weight-manifest-v1:" + "a" * 64


@pytest.fixture
def folder(tmp_path):
    publication(tmp_path, gold_eligible=True)
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack/manifest.yaml").write_text("pack_id: conversations\nversion: 1\n")
    (tmp_path / "pack/backend.py").touch()
    (tmp_path / "pack/endpoint.yaml").touch()
    return tmp_path


def load(folder, **changes):
    return load_eval_config(write_config(folder, **changes))


def refusal(folder, **changes):
    with pytest.raises(ConfigError) as caught:
        load(folder, **changes)
    return caught.value


def found(folder, **changes):
    return [(each.field, each.code) for each in refusal(folder, **changes).violations]


def nested(field, value):
    """The changes that set one dotted field; ``candidate`` is the only candidate."""
    for key in reversed(field.split(".")):
        value = {key: value}
    return {"candidates": [candidate(**value["candidate"])]} if "candidate" in value else value


def fields_of(section, prefix=""):
    for key, value in section.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from fields_of(value, f"{prefix}{key}.")


def shown(field):
    return field.replace("candidate.", "candidates[0].")


OPTIONAL = {
    f"candidate.{key}"
    for key in ("model_identity.revision", "model_identity.weights_digest", "inference.seed")
}
STATED = [*fields_of(scoring_config()), *fields_of(candidate(), "candidate.")]


@pytest.mark.parametrize("field", [field for field in STATED if field not in OPTIONAL])
def test_no_key_has_a_default(folder, field):
    if field == "candidate.alias":
        changes = {"candidates": [merged(candidate(), {"alias": ...})]}
    else:
        changes = nested(field, ...)
    assert found(folder, **changes) == [(shown(field), SCHEMA)]


@pytest.mark.parametrize(
    "section",
    [
        *("", "eval.", "scoring.", "limits.", "contamination.", "publication.", "outputs."),
        *("candidate.", "candidate.api.", "candidate.model_identity.", "candidate.inference."),
    ],
)
def test_every_section_is_closed(folder, section):
    assert found(folder, **nested(f"{section}extra", 1)) == [(shown(f"{section}extra"), SCHEMA)]


@pytest.mark.parametrize(
    ("field", "value", "code"),
    [
        ("schema_version", 1.2, SCHEMA),
        ("schema_version", "1.0", SCHEMA),
        ("config_status", "template", SCHEMA),
        ("config_status", "draft", SCHEMA),
        ("source_run_manifest", "benchmark/benchmark.parquet", PATH),
        ("source_run_manifest", "nowhere/run_manifest.json", PATH),
        ("source_run_manifest", "contract.md", PATH),
        ("source_run_manifest", "a\0b", PATH),
        ("source_run_manifest", 3, SCHEMA),
        ("translation_manifest", "missing.json", PATH),
        ("translation_manifest", "benchmark/run_manifest.json", PATH),
        ("held_out_eval", None, SCHEMA),
        ("eval.mode", "trace", SCHEMA),
        ("eval.mode", [], MODE),
        ("eval.mode", ["trace", "trace"], MODE),
        ("eval.mode", ["tracing"], MODE),
        ("scoring.contract", "missing.md", PATH),
        ("scoring.argument_matching", "fuzzy", SCHEMA),
        ("scoring.respect_call_order", "true", SCHEMA),
        ("scoring.allow_llm_repair", 0, SCHEMA),
        ("scoring.task_success", "assertions_only", "eval_trace_scoring_policy_unsupported"),
        ("scoring.intermediate_text_matching", "semantic", SCHEMA),
        ("limits.max_turns", 0, SCHEMA),
        ("limits.max_turns", "8", SCHEMA),
        ("limits.max_turns", 8.0, SCHEMA),
        ("limits.max_turns", True, SCHEMA),
        ("limits.tool_timeout_s", 0, SCHEMA),
        ("limits.tool_timeout_s", True, SCHEMA),
        ("limits.candidate_timeout_s", float("inf"), SCHEMA),
        ("limits.episode_timeout_s", 29, SCHEMA),
        ("limits.max_parallel_tasks", 0, SCHEMA),
        ("limits.max_retries", -1, SCHEMA),
        ("candidates", [], IDENTITY),
        ("candidate.alias", "Wren", SCHEMA),
        ("candidate.alias", "w" * 65, SCHEMA),
        ("candidate.alias", "../wren", SCHEMA),
        ("candidate.model", " ", SCHEMA),
        ("candidate.model", "acme/REPLACE_ME_MODEL", SCHEMA),
        ("candidate.provider", "Open AI", SCHEMA),
        ("candidate.api.base_url", "REPLACE_ME_URL", SCHEMA),
        ("candidate.api.base_url", "ftp://localhost", SCHEMA),
        ("candidate.api.base_url", "http://localhost:port", SCHEMA),
        ("candidate.api.base_url", "http://user:pw@localhost", SCHEMA),
        ("candidate.api.base_url", "http://localhost/v1?x=1", SCHEMA),
        ("candidate.api.base_url", "http://localhost/v1#x", SCHEMA),
        ("candidate.api.api_key_env", "my_key", SCHEMA),
        ("candidate.model_identity.source", "Hugging Face", SCHEMA),
        ("candidate.model_identity.revision", "main", MUTABLE),
        ("candidate.model_identity.revision", "refs/heads/x", MUTABLE),
        ("candidate.model_identity.revision", "ab12ab1", MUTABLE),
        ("candidate.model_identity.weights_digest", "a" * 64, SCHEMA),
        ("candidate.model_identity.weights_digest", "sha256:" + "A" * 64, SCHEMA),
        ("candidate.inference.temperature", -0.1, SCHEMA),
        ("candidate.inference.top_p", 0, SCHEMA),
        ("candidate.inference.top_p", 1.1, SCHEMA),
        ("candidate.inference.max_tokens", 0, SCHEMA),
        ("candidate.inference.seed", 1.5, SCHEMA),
        ("candidate.inference.tool_choice", "any", SCHEMA),
        ("candidate.inference.provider_extensions", None, SCHEMA),
        ("candidate.inference.provider_extensions", {"vllm.v1": {"x": float("nan")}}, SCHEMA),
        ("contamination.on_violation", "warn", SCHEMA),
        ("contamination.comparison_set", "union", SCHEMA),
        ("publication.require_same_task_ids", False, POLICY),
        ("outputs.output_dir", "benchmark", PATH),
        ("outputs.output_dir", "benchmark/results", PATH),
        ("outputs.output_dir", ".", PATH),
        ("outputs.output_dir", "contract.md", PATH),
        ("outputs.output_dir", "contract.md/results", PATH),
    ],
)
def test_a_wrong_value_is_refused_with_its_code(folder, field, value, code):
    error = refusal(folder, **nested(field, value))
    assert [(each.field, each.code) for each in error.violations] == [(shown(field), code)]
    assert error.code == code


def one(**changes):
    return {"candidates": [candidate(**changes)]}


def extensions(given):
    return one(inference={"provider_extensions": given})


AT_IDENTITY = "candidates[0].model_identity"
AT_EXTENSIONS = "candidates[0].inference.provider_extensions"


@pytest.mark.parametrize(
    ("changes", "field", "code"),
    [
        ({"eval": {"mode": ["trace", "executable"]}}, "source_oracle", SCHEMA),
        (
            merged(EXECUTABLE, nested("source_oracle.resource", ...)),
            "source_oracle.resource",
            SCHEMA,
        ),
        (merged(EXECUTABLE, nested("source_oracle.extra", 1)), "source_oracle.extra", SCHEMA),
        (
            {"source_oracle": {**ORACLE, "resource": "pack/endpoint.yaml"}},
            "source_oracle.resource",
            PATH,
        ),
        (
            {"source_oracle": {**ORACLE, "kind": "endpoint", "resource": "pack/endpoint.yaml"}},
            "source_oracle.kind",
            PATH,
        ),
        (
            {"source_oracle": {**ORACLE, "pack_manifest": "pack/endpoint.yaml"}},
            "source_oracle.pack_manifest",
            PATH,
        ),
        ({**EXECUTABLE, "outputs": {"output_dir": "pack/out"}}, "outputs.output_dir", PATH),
        (merged(HELD_OUT, {"held_out_eval": ...}), "eval.mode", SCHEMA),
        ({**HELD_OUT, "eval": {"mode": ["executable"]}}, "held_out_eval", SCHEMA),
        *(
            (merged(HELD_OUT, nested(field, value)), field, SCHEMA)
            for field, value in {
                "source_oracle": None,
                "contamination.comparison_set": "per_candidate",
                "outputs.write_task_results": True,
                "outputs.cache_candidate_responses": True,
                "outputs.cache_tool_results": True,
                "held_out_eval.contract_version": "2.0",
                "held_out_eval.policy_hash": "abc",
                "held_out_eval.fixture_refs": ["crates:K-9"],
                "held_out_eval.template_ids": ["a", "a"],
                "held_out_eval.max_tasks_per_template": 0,
                "held_out_eval.seed": ...,
            }.items()
        ),
        (merged(HELD_OUT, nested("held_out_eval.fixture_refs", [])), "held_out_eval", SCHEMA),
        ({"limits": {"tool_timeout_s": 61}}, "limits.episode_timeout_s", SCHEMA),
        (one(inference={"temperature": 0.2}), "candidates[0].inference.top_p", SCHEMA),
        (one(model_identity={"revision": None}), AT_IDENTITY, IDENTITY),
        (
            one(model_identity={"revision": "v2.1", "weights_digest": MANIFEST_DIGEST}),
            f"{AT_IDENTITY}.revision",
            MUTABLE,
        ),
        ({"schema_version": "1.1", **one(model_identity=UNPINNED)}, AT_IDENTITY, IDENTITY),
        (
            {"schema_version": "1.1", **one(model_identity={"weights_digest": MANIFEST_DIGEST})},
            f"{AT_IDENTITY}.weights_digest",
            IDENTITY,
        ),
        (
            {"candidates": [candidate(), candidate(model_identity={"model": "other"})]},
            "candidates[1].alias",
            IDENTITY,
        ),
        (
            {"candidates": [candidate(n, model="wren", model_identity=UNPINNED) for n in "ab"]},
            "candidates[1].model_identity",
            IDENTITY,
        ),
        (extensions({"vllm": {}}), f"{AT_EXTENSIONS}.vllm", SCHEMA),
        (extensions({"nvidia.v1": {}}), f"{AT_EXTENSIONS}.nvidia.v1", EXTENSION),
        (extensions({"vllm.v1": {"seed": 1}}), f"{AT_EXTENSIONS}.vllm.v1.seed", EXTENSION),
    ],
)
def test_parts_must_agree(folder, changes, field, code):
    assert found(folder, **changes) == [(field, code)]


def test_a_pack_of_another_version_is_refused(folder):
    (folder / "pack/manifest.yaml").write_text("pack_id: conversations\nversion: 2\n")
    assert found(folder, **EXECUTABLE) == [("source_oracle.pack_manifest", PATH)]


def test_a_translation_must_be_of_this_run_and_cannot_be_held_out(folder):
    run_id = load(folder).pins.claims.run_id
    translation = {"translation_manifest": "translation.json"}
    (folder / "translation.json").write_text(json.dumps({"source_run_id": run_id}))
    assert load(folder, **translation).translation_manifest == folder / "translation.json"
    assert found(folder, **HELD_OUT, **translation) == [("translation_manifest", SCHEMA)]
    edit_json(folder / "translation.json", source_run_manifest_content_hash="sha256:other")
    assert found(folder, **translation) == [("translation_manifest", PATH)]


@pytest.mark.parametrize(
    "changes",
    [
        {"schema_version": "1.0"},
        {"run_id": ...},
        {"gold_eligible": "yes"},
        {"artifacts": {"benchmark_parquet": ...}},
        {"publication": {"published": {"file": "gone.parquet"}}},
        {"publication": {"published": {"file": "../contract.md"}}},
    ],
)
def test_an_unusable_run_manifest_is_refused(folder, changes):
    edit_json(folder / "benchmark/run_manifest.json", **changes)
    assert found(folder) == [("source_run_manifest", PATH)]


@pytest.mark.parametrize(
    "name", ["run_manifest.json", "benchmark.parquet", "benchmark_raw.parquet"]
)
def test_results_never_go_where_a_publication_is(folder, name):
    (folder / "results").mkdir()
    (folder / "results" / name).touch()
    assert found(folder) == [("outputs.output_dir", PATH)]


def test_all_violations_come_in_file_order_and_the_first_sets_the_status(folder):
    config = scoring_config(
        publication={"requested": True},
        outputs={"cache_tool_results": False},
        limits={"max_turns": "8"},
        candidates=[candidate(modle="x"), candidate(model_identity={"revision": "main"})],
    )
    (folder / "contract.md").touch()
    with pytest.raises(ConfigError) as caught:
        load_eval_config(write_yaml(folder / "c.yaml", {"outputs": None} | config))
    assert [each.field for each in caught.value.violations] == [
        "outputs.cache_tool_results",
        "limits.max_turns",
        "candidates[0].modle",
        "candidates[1].alias",
        "candidates[1].model_identity.revision",
    ]
    assert exit_status(caught.value.code) == 7
    assert "c.yaml:6: eval_publication_policy_violation" in str(caught.value)
    assert "without quotes" in str(caught.value)
    assert "did you mean 'model'?" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "code"), [(None, PATH), ("", SCHEMA), ("[1]", SCHEMA), ("a: [", SCHEMA)]
)
def test_a_file_that_is_no_config(tmp_path, text, code):
    if text is not None:
        (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(ConfigError) as caught:
        load_eval_config(tmp_path / "c.yaml")
    assert caught.value.code == code


def test_a_repeated_key_is_refused(folder):
    path = write_config(folder)
    path.write_text(path.read_text() + "config_status: resolved\n")
    with pytest.raises(ConfigError, match="repeats the key on line 2"):
        load_eval_config(path)


KEY = "Zq7" + "x4Tb9" * 6


@pytest.mark.parametrize(
    "changes",
    [
        {"api_key": KEY},
        one(api={"api_key": KEY}),
        one(api={"api_key": None}),
        *(
            one(api={"api_key_env": prefix + KEY})
            for prefix in ("sk-", "sk-proj-", "nvapi-", "hf_", "ghp_", "AIza", "xoxb-", " Bearer ")
        ),
        {"scoring": {"contract": f"sk-{KEY}"}},
        extensions({"vllm.v1": {"headers": [{"Authorization": KEY}]}}),
        extensions({"vllm.v1": {"gateway-token": KEY}}),
        extensions({"vllm.v1": {f"sk-{KEY}": 1}}),
        {f"sk-{KEY}": 1},
    ],
)
def test_a_credential_is_refused_and_never_shown(folder, changes):
    error = refusal(folder, **changes)
    assert error.code == SECRET
    assert KEY not in str(error)
    assert error.__context__ is None


def test_look_alikes_of_credentials_load(folder):
    config = load(
        folder,
        outputs={"output_dir": "hf_runs/20260101T1200000000"},
        candidates=[
            candidate(
                "sk-small",
                api={"api_key_env": "HF_TOKEN"},
                inference={"provider_extensions": {"vllm.v1": {"eos_token": "</s>"}}},
            )
        ],
    )
    assert config.candidates[0].request_settings["eos_token"] == "</s>"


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


def test_the_json_schema_describes_the_file(folder):
    validator = jsonschema.Draft202012Validator(EvalConfig.model_json_schema())
    assert validator.is_valid(yaml.safe_load(write_config(folder, **HELD_OUT).read_text()))
    for changes in (one(alias="Wren"), {"limits": {"max_turns": ...}}, {"extra": 1}):
        assert not validator.is_valid(scoring_config(**changes))


def test_loading_imports_no_table_reader(folder):
    script = (
        "import sys; from pytest_paperlab.toolcalls.config import load_eval_config;"
        "load_eval_config(sys.argv[1]); assert not {'pyarrow', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, write_config(folder)], check=True)


@pytest.mark.parametrize(
    ("status", "codes"),
    [
        (2, [SCHEMA, PATH, MODE, IDENTITY, MUTABLE, SECRET, "eval_cli_invalid", None]),
        (
            3,
            ["eval_source_manifest_drift", "eval_cli_runtime_failed", "eval_trace_scoring_invalid"],
        ),
        (4, ["eval_contamination_unresolved", "eval_source_model_exposure_invalid"]),
        (5, [EXTENSION, "eval_candidate_credentials_missing"]),
        (6, ["eval_oracle_reset_failed", "eval_assertion_infrastructure_failed"]),
        (7, [POLICY, "eval_candidate_cache_conflict", "eval_cli_artifact_conflict"]),
    ],
)
def test_exit_statuses(status, codes):
    assert {exit_status(code) for code in codes} == {status}
