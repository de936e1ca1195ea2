"""What holds for every built-in metric."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab import PaperlabError, RunConfig, run

from support.scoring import METRICS, Scripted, evaluate, samples, score

OPTIONS = {"llm_judge": {"model": "scripted/judge"}, "regex": {"pattern": r"\d"}}
ROWS = [
    ('{"a": 1, "b": "x y z"}', '{"a": 1, "b": "x y z"}'),
    ("no idea", '{"a": 2}'),
    (None, '{"a": 3}'),
    ('{"a": 1, "b": "x"}', '{"a": 4, "b": "x"}'),
]
every_metric = pytest.mark.parametrize("name", METRICS)


def build(name, **options):
    return METRICS[name](**OPTIONS.get(name, {}), **options)


def judged(rows):
    return [
        replace(each, verdict="5" if each.output in each.expected else "1")
        for each in samples(rows)
    ]


@every_metric
def test_it_describes_itself_and_its_options(name):
    assert METRICS[name].__doc__
    assert all(field.description for field in METRICS[name].model_fields.values())


@every_metric
def test_a_score_survives_pickling_and_its_tally_a_snapshot(name):
    result = pickle.loads(pickle.dumps(build(name).score(judged(ROWS), 6)))
    rows = json.loads(json.dumps(result.tally.to_rows()))
    assert [row is None for row in rows] == [False] * 4 + [True] * 2
    tally = result.tally.with_rows(rows[::-1])
    assert 0 < result.value < 1
    assert tally.values(tally.totals(np.ones((1, 6)))) == pytest.approx([result.value])
    assert json.loads(json.dumps(result.extra, allow_nan=False))["failed"] == 1
    with pytest.raises(ValueError):  # noqa: PT011
        result.tally.with_rows([[1, 2, 3]])


@every_metric
def test_nothing_scored_is_no_value(name):
    for visited in ([], judged(ROWS)[2:3]):
        result = build(name, count_failed=False).score(visited, 4)
        assert (result.value, result.n_scored) == (None, 0)


@every_metric
def test_a_failed_request_lowers_the_score_unless_it_is_left_out(name):
    counted, left_out = (build(name, count_failed=x).score(judged(ROWS), 4) for x in (True, False))
    assert (counted.n_scored, left_out.n_scored) == (4, 3)
    assert (
        counted.value < left_out.value == build(name).score(judged([*ROWS[:2], ROWS[3]]), 3).value
    )


@every_metric
def test_rows_weigh_alike_however_often_they_were_asked(name):
    once = judged(ROWS)
    repeated = build(name).score([once[0]] * 3 + once[1:], 4)
    assert repeated.value == pytest.approx(build(name).score(once, 4).value)
    assert (repeated.n_scored, repeated.varying_rows) == (4, [])

    wavering = [*once, replace(once[0], output="no idea", verdict="1")]
    assert build(name).score(wavering, 4).varying_rows == [0]
    assert build(name).score(wavering, 4).value < repeated.value


@pytest.mark.parametrize("name", [name for name in METRICS if build(name).row_mean])
def test_early_stopping_sees_the_scores_that_are_reported(name):
    metric, visited = build(name), judged(ROWS)
    assert [metric.row_score(each) for each in visited] == metric.score(visited, 4).per_row.tolist()


AWKWARD = st.lists(
    st.sampled_from([*'a1.,-−e/{}[]":\\\n\t ั中👍\ud800\x00٣²', "```", "score:", "not ", "9" * 5000])
    | st.characters(),
    max_size=12,
).map("".join)


@given(AWKWARD, AWKWARD.filter(str.strip))
def test_any_text_scores_from_0_to_1(output, answer):
    (sample,) = samples([(output, answer)])
    sample.verdict = output
    for metric in (*map(build, METRICS), build("f1", labels=["a", "1", "中"])):
        result = metric.score([sample], 1).value
        assert result is None or 0 <= result <= 1


@pytest.mark.parametrize(
    "reply",
    [
        *('{"a":' * depth + "1" + "}" * depth for depth in (101, 900, 20_000)),
        *("[" * depth + "]" * depth for depth in (101, 900)),
        # A pattern that tried each start again would take minutes on one of these.
        *(f"a b score: 4{run * 40_000}x" for run in ("1", " ", "*", ",000", "-1", "{ ", "```")),
    ],
    ids=lambda reply: reply[:16],
)
def test_deep_or_repetitive_replies_are_just_wrong(reply):
    (sample,) = samples([(reply, '{"a": 2}')])
    sample.verdict = reply + " Score: 1"
    for metric in (
        build("accuracy", labels=["a", "b"], ignore_punctuation=True),
        build("json_match", allow_extra=False),
        build("json_schema", schema={"items": {"$ref": "#"}, "required": ["b"], "minItems": 1}),
        *map(build, ["numeric", "llm_judge"]),
    ):
        assert metric.score([sample], 1).value == 0


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"name": "f1", "labels": "yes, no"}, "labels: should be a valid list"),
        ({"name": "f1", "labels": ["A", "A*"]}, r"labels\[0\]: reads the same as 'A\*'"),
        ({"name": "f1", "labels": ["A", " "]}, r"labels\[1\]: is blank"),
        ({"name": "f1", "avrage": "macro"}, "did you mean 'average'"),
        ({"name": "exact_match", "ignore_case": "false"}, "ignore_case: should be a valid boolean"),
        ({"name": "bleu", "tokenize": "moses"}, "tokenize: should be 'auto'"),
        ({"name": "bleu", "tokenize": "ko-mecab"}, r"pip install 'sacrebleu\[ko\]'"),
        ({"name": "chrf", "char_order": 0}, "char_order: should be greater"),
        ({"name": "contains", "values": []}, "values: is empty"),
        ({"name": "regex", "pattern": "("}, "pattern: is not a regular expression"),
        ({"name": "regex", "pattern": "(a)", "group": 2}, "group: is not in the pattern"),
        ({"name": "json_schema", "schema": {"type": "text"}}, "schema.type: is not valid"),
        ({"name": "json_schema", "schema": {"$ref": "#/$defs/x"}}, "which it does not hold"),
        ({"name": "json_schema", "schema": {"pattern": "("}}, "schema.pattern: is not valid"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_options_are_refused_before_any_request(entry, complaint, monkeypatch):
    monkeypatch.setitem(sys.modules, "mecab_ko", None)
    config = {"mapping": {"input": "q", "expected": "a"}, "prompt": "{q}", "models": ["x/y"]}
    asked = []
    with pytest.raises(PaperlabError, match=complaint):
        run(
            config | {"metrics": [entry]},
            data=[{"q": "q", "a": "a"}],
            backend=lambda model: Scripted(asked.append),
        )
    assert not asked


def test_a_tokenizers_model_must_be_there_already(tmp_path, monkeypatch):
    pytest.importorskip("sentencepiece")
    from sacrebleu import utils
    from sacrebleu.tokenizers import tokenizer_spm

    for module in (tokenizer_spm, utils):
        monkeypatch.setattr(module, "SACREBLEU_DIR", str(tmp_path))
    monkeypatch.setattr(tokenizer_spm, "download_file", lambda *_: pytest.fail("downloaded"))
    with pytest.raises(ValueError, match="has not been downloaded; run python -c"):
        build("bleu", tokenize="flores200")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/flores200sacrebleuspm").write_text("<html>")
    with pytest.raises(ValueError, match=r"cannot be loaded .* delete "):
        build("bleu", tokenize="flores200")


def test_only_metrics_that_compare_need_an_answer_column():
    mapping = {"input": "n"}
    for entry in (
        {"name": "contains", "values": "1"},
        {"name": "regex", "pattern": "1"},
        {"name": "json_schema"},
    ):
        model = evaluate(entry, [("[1]", None), ("x", None)], mapping=mapping)
        assert model.scores[entry["name"]].value == 0.5
    with pytest.raises(ValueError, match=r"set mapping\.expected"):
        RunConfig(mapping=mapping, prompt="{n}", models=["x/y"], metrics=["contains"])


def test_yaml_scalars_stay_as_written(tmp_path):
    (tmp_path / "run.yaml").write_text(
        """
        mapping: {input: q, expected: a}
        prompt: "{q}"
        models: [x/y]
        metrics:
          - {name: f1, labels: [yes, no, 007]}
          - {name: contains, values: 007}
          - {name: regex, pattern: no}
        """
    )
    data = [{"q": f"I say {each}.", "a": each} for each in ("yes", "no", "007")]
    result = run(tmp_path / "run.yaml", data=data, backend=lambda model: Scripted(str))
    scores = result.models["y"].scores
    assert scores["f1"].value == 1
    assert scores["contains"].per_row.tolist() == [0, 0, 1]
    assert scores["regex"].per_row.tolist() == [0, 1, 0]


def test_bleu_says_why_short_replies_score_0():
    assert "no reply has four tokens" in score("bleu", [("good day", "good day")]).warnings[0]
    perfect = score("bleu", [("have a good day", "have a good day")])
    assert (perfect.value, perfect.warnings) == (1, [])


def test_reading_a_config_loads_no_heavy_library():
    code = "import sys, pytest_paperlab.prompts.metrics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "sacrebleu", "jsonschema"} & set(loaded)
