import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab import PaperlabError, RunConfig
from pytest_paperlab.config.document import read_yaml
from pytest_paperlab.config.secrets import redact, redact_settings
from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.formats import load_evaluation, recognise
from pytest_paperlab.prompts.template import Template

SHORT = """\
dataset: {path: data.xlsx, sheet: test}
mapping: {input: text, context: [language], expected: label, id: id}
prompt: {system: Be careful., user: "Is this {language} text glad? {text}"}
models: [openrouter/org/big:free]
metrics:
- {name: accuracy, labels: [positive, negative]}
seed: 42
"""
LONG = """\
dataset: {path: data.xlsx, sheet: test}
mapping: {input: [text], context: [language], expected: label, id: id, answer_delimiter: null}
prompt: {user: "Is this {language} text glad? {text}", system: Be careful.}
models:
- {id: "openrouter/org/big:free", label: null, temperature: 0.0, max_tokens: null, top_p: null,
   seed: null, requests_per_minute: null, concurrency: null, params: {}}
metrics:
- {name: accuracy, label: null, params: {labels: [positive, negative]}}
seed: 42
concurrency: 4
retry: {max_attempts: 5, base_delay: 2.0, max_delay: 60.0, timeout: 120.0}
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "run.yaml"

    def load(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_evaluation(*recognise(path), RunOptions())

    return load


def refusal(load, text):
    with pytest.raises(PaperlabError) as error:
        load(text)
    return [line.partition("run.yaml")[2] for line in str(error.value).splitlines()]


def test_short_forms_resolve_to_the_long_form(load):
    resolved = load(SHORT).resolved_config
    assert resolved == load(LONG).resolved_config
    for added in ("statistics", "repeats", "cache", "gates"):
        del resolved[added]
    del resolved["dataset"]["encoding"], resolved["models"][0]["price"]
    assert resolved == yaml.safe_load(LONG)


def test_every_mistake_is_reported_in_one_pass_in_file_order(load):
    text = """\
mapping: {input: text, expected: label}
prompt: "{txet}"
models:
- id: openai/a
  temprature: 1
- other/a
metrics:
- acuracy
- name: f1
  avrage: macro
gates:
- {metric: f2, min: 1}
- {metric: f1, treshold: 0.8, models: [b]}
concurrency: 0
concurrency: -1
"""
    assert refusal(load, text) == [
        ":2: prompt.user: {txet} is not an input or context column; did you mean 'text'?",
        ":5: models[0].temprature: unknown key; did you mean 'temperature'?",
        ":6: models[1]: is called 'a', as models[0] is; give one of them a label of its own",
        ":8: metrics[0].name: no metric is called 'acuracy'; did you mean 'accuracy'?",
        ":10: metrics[1].avrage: unknown key; did you mean 'average'?",
        ":12: gates[0].metric: no metric is called 'f2'; choose from: acuracy, f1, error_rate, "
        "truncated_rate, latency_p50_s, latency_p95_s, cost_usd",
        ":13: gates[1].treshold: unknown key; choose from: metric, min, max, bound, by, max_drop, "
        "no_regression, models",
        ":13: gates[1].models[0]: no model is called 'b'; choose from: a",
        ":15: concurrency: repeats the key on line 14; keep one of them",
        ":15: concurrency: should be greater than 0",
    ]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"models": []}, "models: list should have at least 1 item"),
        ({"models": ["gpt-4o"]}, "has no provider"),
        ({"models": ["python/app"]}, "names no function"),
        ({"models": [{"id": "a/b", "label": "x::y"}]}, "cannot name a test"),
        ({"models": [{"id": "a/b", "params": {"stream": True}}]}, "is set by the evaluation"),
        ({"metrics": ["f1", "f1"]}, "is called 'f1', as metrics[0] is"),
        ({"metrics": [{"name": "f1", "label": "a\x07"}]}, "cannot name a column"),
        ({"metrics": [{"name": "f1", "label": "error_rate"}]}, "every run has"),
        ({"metrics": [{"name": "f1", "nfkc": True, "params": {"a": 1}}]}, "both beside name"),
        ({"metrics": [{"name": "f1", "ignore_case": "false"}]}, "valid boolean"),
        ({"mapping": {"input": ["text", "language"]}}, "expected"),
        ({"prompt": "{label} {text}"}, "would show the model the answer"),
        ({"prompt": "no placeholder"}, "has no placeholder"),
        ({"prompt": 'Say {"a": 1} {text}'}, "write literal braces as {{ and }}"),
        ({"statistics": {"baseline": "nobody"}}, "no model is called 'nobody'"),
        ({"gates": [{"metric": "accuracy"}]}, "sets no limit"),
        ({"gates": [{"metric": "accuracy", "min": float("nan")}]}, "finite"),
        ({"gates": [{"metric": "accuracy", "min": False}]}, "number"),
        ({"gates": [{"metric": "accuracy", "max_drop": 2}]}, "write 0.02 for 2%"),
        ({"gates": [{"metric": "error_rate", "max": 5}]}, "write 0.05 for 5%"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(load, changes, said):
    assert said in refusal(load, yaml.safe_dump(yaml.safe_load(SHORT) | changes))[0]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("dataset:\n  path:\xa0data.csv", "has a no-break space"),
        ("dataset:\n\xa0\xa0path: data.csv", "has a no-break space"),
        ("seed:\xa04", "has a no-break space"),
        ("dataset: data.csv", "such as 'path: ...'"),
        ('dataset: {path: "C:\\Users\\data.csv"}', "single quotes"),
        ("models: openai/a", "put its entries in [ ]"),
        ("prompt: {text}", "put it in quotes"),
        ("prompt:\n  user: {text}", "put it in quotes"),
        ("prompt: '{{ text }}'", "single braces"),
        ("gates: [{metric: accuracy, min: 90%}]", "0.9 for 90%"),
        ("gates: [{metric: accuracy, min: 0,9}]", "decimals with a point"),
    ],
)
def test_a_slip_in_yaml_gets_its_remedy(load, line, said):
    kept = yaml.safe_load(SHORT)
    kept.pop(line.partition(":")[0], None)
    assert said in "\n".join(refusal(load, f"{line}\n{yaml.safe_dump(kept)}"))


def test_names_and_labels_stay_as_written(load):
    evaluation = load("""\
mapping: {input: 2020, expected: no}
prompt: "{2020}"
models: [{id: a/b, label: 3.10}]
metrics: [{name: f1, labels: [yes, no, 007, 1.50]}]
gates: [{metric: f1, min: 0, max: 1e0, models: [3.10]}]
retry:
""")
    assert evaluation.labels == ["3.10"]
    assert evaluation.config.metrics[0].params == {"labels": ["yes", "no", "007", "1.50"]}
    assert (evaluation.gates[0].min, evaluation.gates[0].max) == (0, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_editors_load(load, encoding):
    assert load(SHORT.replace("\n", "\r\n").encode(encoding)).config == load(SHORT).config


def test_a_fine_tuned_models_id_can_name_a_test(load):
    text = SHORT.replace("openrouter/org/big:free", "'openai/ft:gpt-4o-mini:team::9xY'")
    assert load(text).labels == ["ft:gpt-4o-mini:team:9xY"]


def test_merge_keys_are_not_repeats(load):
    models = "models:\n- &a {id: x/a, max_tokens: 5}\n- {<<: *a, id: x/b}\n"
    evaluation = load(SHORT.replace("models: [openrouter/org/big:free]\n", models))
    assert [(m.name, m.max_tokens) for m in evaluation.config.models] == [("a", 5), ("b", 5)]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (BOMB, "once its aliases are expanded"),
        ("a: &a [*a]", "once its aliases are expanded"),
        (CHAIN, "nested deeper"),
        ("a: " + "[" * 200_000, "nested deeper"),
        ("a: " + "x" * (1 << 20), "larger than the limit of 1 MiB"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: !!int x", "not valid YAML"),
        ('api_key: "sk-0123456789\nb: [', "not valid YAML"),
    ],
    ids=["bomb", "cycle", "chain", "deep", "large", "code", "tag", "quote"],
)
def test_input_past_a_limit_is_refused(tmp_path, text, said):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(PaperlabError, match=said) as error:
        read_yaml(tmp_path / "run.yaml")
    assert "sk-0" not in str(error.value)


def test_python_configs_are_checked_too_and_never_show_a_key():
    fields = yaml.safe_load(SHORT) | {"models": [{"id": "a/b", "params": {"api_key": "hunter2"}}]}
    config = RunConfig(**fields)
    assert "hunter2" not in repr(config) + config.model_dump_json()
    with pytest.raises(ValueError, match="did you mean 'seed'") as error:
        RunConfig(**fields, sede=1)
    assert "hunter2" not in str(error.value)


def test_credentials_are_masked_and_look_alikes_are_not():
    assert redact("https://me:pw@host/v1?api-key=abc&v=2") == (
        "https://<redacted>@host/v1?api-key=<redacted>&v=2"
    )
    kept = {"eos_token": "</s>", "max_tokens": 5, "schema": {"password": {"type": "string"}}}
    assert redact_settings(kept) == kept
    secret = {"aws_secret_access_key": "a", "azure_ad_token": "b", "vertex_credentials": {"k": "c"}}
    assert set(redact_settings(secret).values()) == {"<redacted>"}


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "f1", "a/b"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from([0, None, "id", "name", "label", "params", "metric", "models", "min"]),
            inner,
            max_size=3,
        )
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(list(RunConfig.model_fields)), values, max_size=3))
def test_any_values_give_a_config_or_our_error(load, changes):
    with contextlib.suppress(PaperlabError):
        assert load(yaml.safe_dump(yaml.safe_load(SHORT) | changes, sort_keys=False)).labels


@given(
    st.integers(0, len(SHORT)), st.integers(0, 5), st.text("\n :-[]{}&*!|>'\"#?\t%é", max_size=4)
)
def test_any_slip_of_the_hand_gives_a_config_or_our_error(load, at, removed, typed):
    with contextlib.suppress(PaperlabError):
        assert load(SHORT[:at] + typed + SHORT[at + removed :]).labels


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("{a} { b c }", "{b c} {{ x }}"),
        ("{{{a}}} {{a}}", "{{b c}} {a}"),
        ("{} { } {empty}|{", "{} { } |{"),
        ("} {a", "} {a"),
    ],
)
def test_cells_go_in_once_as_they_are(template, filled):
    assert (
        Template(template).fill({"a": ["{b c}"], "b c": ["{{ x }}"], "empty": [None]}, 0) == filled
    )


@given(st.text("{} a"), st.text("{} a"))
def test_doubling_braces_makes_any_text_literal(text, cell):
    escaped = text.replace("{", "{{").replace("}", "}}")
    assert Template(f"{escaped}{{a}}{escaped}").fill({"a": [cell]}, 0) == text + cell + text


def test_two_files_of_one_stem_may_not_overwrite_each_others_results(tmp_path):
    (path := tmp_path / "run.yaml").write_text(SHORT)
    (tmp_path / "run.yml").write_text("steps: []")
    load_evaluation(*recognise(path), RunOptions())
    (tmp_path / "run.yml").write_text(SHORT)
    with pytest.raises(PaperlabError, match=r"share its results .* with run\.yml"):
        load_evaluation(*recognise(path), RunOptions())
