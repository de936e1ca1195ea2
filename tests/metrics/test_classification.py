import pickle

import numpy as np
import pytest

from pytest_paperlab import Sample, run

from support.scoring import METRICS, Scripted, score

TONES = ["positive", "negative"]
OPTIONS = ["A", "B", "C"]
STARS = ["-1", "1", "3"]


@pytest.mark.parametrize(
    ("labels", "reply", "label"),
    [
        (TONES, "It is NOT really positive", None),
        (TONES, "not **positive**", None),
        (TONES, "It isn’t a positive one", None),
        (TONES, "neither positive nor negative", None),
        (TONES, "Not positive at first, but positive overall", "positive"),
        (TONES, "Believe it or not, positive", "positive"),
        (TONES, "a knot positive", "positive"),
        (TONES, "Answer: positive? No. Final **answer**: negative", "negative"),
        (TONES, "Answer: positive or negative", None),
        (TONES, "positive or negative? Answer: neither", None),
        (OPTIONS, "a hard one", None),
        (OPTIONS, "a", "A"),
        (OPTIONS, "Straße: it is a hard one, but (a).", "A"),
        (OPTIONS, "a 50% chance of a **good** one", None),
        (OPTIONS, "N/A", None),
        (OPTIONS, "C'est B, à 5 °C", "B"),
        (OPTIONS, "B's right", "B"),
        ([*"DEIT"], "I’d rather not, i.e. I don't know", None),
        ([*"DEIT"], "I think that I is right", "I"),
        (TONES, "It cannot be considered positive", None),
        (TONES, "not at all positive", None),
        (TONES, "It couldn't be more positive", "positive"),
        (["positif", "négatif"], "Ce n'est pas positif", None),
        (["正面", "负面"], "不是正面的", None),
        (["正面", "负面"], "非常正面", "正面"),
        (STARS, "I give it 3.", "3"),
        (STARS, "Score is −1", "-1"),
        (STARS, "about .3", None),
        (STARS, "1,000 of them", None),
        (STARS, "class-1", "1"),
        (["хорош", "плох"], "Фильм хороший", "хорош"),
        (["满意", "不满意"], "我很不满意", "不满意"),
        (["new york", "york city"], "in New York City", None),
    ],
)
def test_the_label_that_a_reply_gives(labels, reply, label):
    result = score("accuracy", [(reply, labels[0])], labels=labels)
    assert result.confusion == {(labels[0], label): 1}
    assert result.extra["no_label"] == (label is None)


def test_negation_and_final_answer_survive_ignored_punctuation():
    rows = [("It isn't positive", "positive"), ("positive? Answer: negative", "negative")]
    result = score("accuracy", rows, labels=TONES, ignore_punctuation=True)
    assert result.per_row.tolist() == [0, 1]


def test_warnings_about_labels():
    rows = [("Good", "Good"), ("hmm", "Good"), ("so-so", "mixed"), (None, "Good")]
    result = score("f1", rows, labels=["Good", "Bad"])
    assert result.warnings == [
        "2 replies gave no single label",
        "the answer is not among the labels in 1 row (3): 'mixed'",
        "no scored row has the answer 'Bad'",
    ]
    assert result.confusion == {("Good", "Good"): 1, ("Good", None): 2, ("mixed", None): 1}
    assert score("f1", rows[:1], labels=["Good"]).warnings == []


def test_a_number_in_another_form_is_wrong_with_a_warning():
    result = score("exact_match", [("3.0", "3"), ("4", "3"), ("1,000", "1000"), ("3", "3")])
    assert result.value == 0.25
    assert "counts as wrong in 2 rows (1, 3)" in result.warnings[0]


def test_f1_over_very_many_classes_stays_small():
    size = 50_000
    result = score("f1", [(f"c{n - n % 2}", f"c{n}") for n in range(size)])
    assert result.value == pytest.approx(1 / 3)
    assert (result.confusion, len(result.extra)) == ({}, 6)
    assert len(pickle.dumps(result)) < 200 * size


def test_models_that_visited_different_rows_share_their_columns():
    key = [("cat",), ("dog",), ("fox",)]

    def tally(rows):
        visited = [Sample(row=n, output="dog", expected=key[n], answer_key=key) for n in rows]
        return METRICS["f1"]().score(visited, 3).tally

    ones = np.ones((1, 3))
    together = tally([0]).totals(ones) + tally([1, 2]).totals(ones)
    assert together.tolist() == tally([0, 1, 2]).totals(ones).tolist()


def test_f1_is_compared_between_models_when_one_failed_a_class():
    config = {
        "mapping": {"input": "q", "expected": "a"},
        "prompt": "{q}",
        "models": ["x/whole", "x/flaky"],
        "metrics": [{"name": "f1", "count_failed": False}],
    }
    data = [{"q": each, "a": each} for each in ["ant", "bee", "cat"] * 4]
    replies = {"whole": str, "flaky": {"bee": "bee", "cat": "bee"}.get}
    result = run(config, data=data, backend=lambda model: Scripted(replies[model.name]))
    assert result.comparisons[0].difference == pytest.approx(1 - 1 / 3)


def test_a_snapshot_of_other_classes_is_refused():
    tally = score("f1", [("cat", "cat")]).tally
    with pytest.raises(ValueError, match="classes have changed"):
        tally.with_rows([["dog", "dog"]])
