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
    candidate,
    edit_json,
    merged,
    scoring_config,
    write_config,
    write_yaml,
)
from support.eval_configs import (
    EXECUTABLE,
    EXTENSION,
    HELD_OUT,
    IDENTITY,
    MANIFEST_DIGEST,
    MODE,
    MUTABLE,
    ORACLE,
    PATH,
    POLICY,
    SCHEMA,
    SECRET,
    UNPINNED,
    found,
    gold_suite,
    load,
    nested,
    one,
    refusal,
    shown,
)


@pytest.fixture
def folder(tmp_path):
    return gold_suite(tmp_path)


def fields_of(section, prefix=""):
    for key, value in section.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from fields_of(value, f"{prefix}{key}.")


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
    ("change", "remedy"),
    [
        ({"schema_version": 1.2}, "put it in quotes"),
        ({"publication": {"requested": "false"}}, "write true or false, without quotes"),
        ({"limits": {"max_turns": "8"}}, "write a whole number, without quotes"),
        ({"limits": {"tool_timeout_s": "1e3"}}, "write a number, without quotes or an exponent"),
    ],
)
def test_a_wrong_type_is_told_what_to_do_about_quotes(folder, change, remedy):
    with pytest.raises(ConfigError) as caught:
        load_eval_config(write_config(folder, **change))
    assert [each.remedy for each in caught.value.violations] == [remedy]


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
