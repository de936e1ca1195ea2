"""The same numbers as the reference libraries, on seeded random text."""

import random

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF
from sklearn.metrics import f1_score, precision_recall_fscore_support

from support.scoring import score

WORDS = "The the cat sat on a mat, well-known dogs ran 3.5 miles. It's 50% (very) far!".split()  # noqa: SIM905


def texts(seed, rows=40, longest=14):
    draw = random.Random(seed)

    def text(shortest):
        return " ".join(draw.choices(WORDS, k=draw.randint(shortest, longest)))

    return [(text(0), [text(1) for _ in range(draw.randint(1, 3))]) for _ in range(rows)]


def streams(rows):
    return [[each[n] if n < len(each) else None for _, each in rows] for n in range(3)]


@pytest.mark.parametrize("labels", [None, ["p", "q", "r", "unused"]])
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
@pytest.mark.parametrize("seed", range(3))
def test_f1_as_scikit_learn(seed, average, labels):
    draw = random.Random(seed)
    gold = draw.choices("pqrs", weights=[9, 5, 2, 1], k=40)
    said = [
        each if draw.random() < 0.5 else draw.choice(["p", "q", "s", "z", None]) for each in gold
    ]
    ours = score("f1", list(zip(said, gold, strict=True)), labels=labels, average=average)
    said = [each or "failed" for each in said]
    settings = {"labels": labels or sorted(set(gold)), "zero_division": 0}

    expected = precision_recall_fscore_support(gold, said, average=average, **settings)[:3]
    assert (ours.extra["precision"], ours.extra["recall"], ours.value) == pytest.approx(expected)
    by_class = [ours.extra[f"f1[{name}]"] for name in settings["labels"]]
    assert by_class == pytest.approx(f1_score(gold, said, average=None, **settings))

    draws = [draw.choices(range(40), k=8) for _ in range(3)]
    weights = np.array([np.bincount(rows, minlength=40) for rows in draws], dtype=float)
    for rows, drawn in zip(draws, ours.tally.values(ours.tally.totals(weights)), strict=True):
        gold_drawn, said_drawn = ([side[row] for row in rows] for side in (gold, said))
        settings["labels"] = labels or sorted(set(gold_drawn))
        assert drawn == pytest.approx(f1_score(gold_drawn, said_drawn, average=average, **settings))


@pytest.mark.parametrize("name", ["rouge1", "rouge2", "rougeL"])
@pytest.mark.parametrize(("rows", "longest"), [(150, 14), (6, 200)])
def test_rouge_as_rouge_score(name, rows, longest):
    rows = texts(name, rows, longest)
    theirs = [RougeScorer([name]).score_multi(answers, reply)[name] for reply, answers in rows]
    assert score(name, rows).per_row == pytest.approx([each.fmeasure for each in theirs])

    # With one answer, since either of two that tie in F may be the best.
    ours = score(name, [(reply, answers[0]) for reply, answers in rows])
    theirs = [RougeScorer([name]).score(answers[0], reply)[name] for reply, answers in rows]
    assert (ours.extra["precision"], ours.extra["recall"], ours.value) == pytest.approx(
        np.mean(theirs, axis=0)
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lowercase": True, "tokenize": "intl"},
        {"smooth_method": "floor", "tokenize": "none"},
        {"smooth_method": "add-k", "tokenize": "zh"},
        {"smooth_method": "none", "tokenize": "char"},
    ],
    ids=str,
)
def test_bleu_as_sacrebleu(options):
    rows = texts(str(options))
    ours, bleu = score("bleu", rows, **options), BLEU(**options)
    corpus = bleu.corpus_score([reply for reply, _ in rows], streams(rows))
    assert ours.value == pytest.approx(corpus.score / 100, abs=1e-12)
    assert ours.info["signature"] == str(bleu.get_signature())
    assert [ours.extra[f"precision_{n}"] * 100 for n in (1, 2, 3, 4)] == pytest.approx(
        corpus.precisions
    )
    assert ours.extra["brevity_penalty"] == pytest.approx(corpus.bp)
    sentence = BLEU(**options, effective_order=True).sentence_score
    assert ours.per_row == pytest.approx([sentence(*row).score / 100 for row in rows])


@pytest.mark.parametrize(
    "options", [{}, {"word_order": 2}, {"char_order": 3, "beta": 1, "lowercase": True}], ids=str
)
def test_chrf_as_sacrebleu(options):
    rows = texts(str(options))
    ours, chrf = score("chrf", rows, **options), CHRF(**options)
    corpus = chrf.corpus_score([reply for reply, _ in rows], streams(rows))
    assert ours.value == pytest.approx(corpus.score / 100, abs=1e-12)
    assert ours.info["signature"] == str(chrf.get_signature())
    assert ours.per_row == pytest.approx([chrf.sentence_score(*row).score / 100 for row in rows])


@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_a_draw_scores_as_the_drawn_corpus(name):
    rows = texts(name)
    drawn = random.Random(0).choices(range(40), k=40)
    weights = np.bincount(drawn, minlength=40).astype(float)
    again = score(name, [rows[row] for row in drawn])
    assert score(name, rows).value_over(weights) == pytest.approx(again.value)
