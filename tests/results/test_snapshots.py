import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.results.gate_config import Gate
from pytest_paperlab.results.result import Rows
from pytest_paperlab.results.snapshots import read_snapshot, update_snapshot

from support.verdicts import judge, model_from_text, model_of, right, rows_of

NO_DROP = {"max_drop": 0}
NO_REGRESSION = {"no_regression": True}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.snapshot.json"


@pytest.fixture
def against(path):
    """Snapshot one model, then hold another to a gate."""

    def against(then, now, gate, rows_then=None, rows=None, **statistics):
        update_snapshot(path, then, rows_then or rows or rows_of(then.row_count), ["m"])
        return judge(now, gate, rows=rows, snapshot=path, **statistics)

    return against


def questions(texts, ids=None):
    ids = ids or [str(position + 1) for position in range(len(texts))]
    return Rows(list(ids), list(texts), ["answer"] * len(texts))


def test_a_drop_lists_the_rows_that_flipped(against):
    then, now = model_of(right(8, 10)), model_of([1, 0, 1, 0, 0, 1, 1, 1, 1, 0])
    model = against(then, now, {"max_drop": 0.1})
    assert model.violations == [
        "accuracy drop 0.200 > max_drop 0.1 (0.800 in the snapshot, 0.600 now; "
        "3 worse and 1 better of 10 paired rows; worse: r1, r3, r4)"
    ]
    assert (model.gates[0].rows, model.gates[0].flipped) == ([1, 3, 4], True)
    assert against(then, now, {"max_drop": 0.2}).passed


@pytest.mark.parametrize("gate", [NO_DROP, NO_REGRESSION, NO_DROP | {"bound": "upper"}])
def test_where_lower_is_better_a_rise_is_the_drop(against, gate):
    low, high = (model_of(right(count, 40), higher_is_better=False) for count in (5, 25))
    assert against(low, high, gate).gates[0].rows == list(range(5, 25))
    assert against(high, low, gate).passed


def test_a_bound_holds_the_interval_of_the_change(against):
    then, now = model_of(right(20, 40)), model_of(right(20, 40)[4:] + [1] * 4)
    assert against(then, now, {"max_drop": 0.05}).passed
    [violation] = against(then, now, {"max_drop": 0.05, "bound": "lower"}).violations
    assert violation.startswith("accuracy drop at the lower bound 0.1")


@pytest.mark.parametrize(("lost", "passed"), [(0, True), (3, True), (6, False)])
def test_no_regression_is_a_one_sided_paired_test(against, lost, passed):
    model = against(model_of(right(30, 40)), model_of(right(30 - lost, 40)), NO_REGRESSION)
    assert model.passed is passed


def test_noise_rarely_fails_and_a_real_drop_usually_does(against):
    generator = np.random.default_rng(0)

    def failures(before, after, size, runs):
        draws = generator.random((runs, 2, size))
        pairs = ((model_of(a < before), model_of(b < after)) for a, b in draws)
        options = {"intervals": False, "resamples": 200}
        return np.mean([not against(*pair, NO_REGRESSION, **options).passed for pair in pairs])

    assert failures(0.8, 0.8, 60, 200) <= 0.06
    assert failures(0.9, 0.85, 1000, 20) >= 0.8


def test_one_bad_slice_among_many_is_caught_despite_the_correction(against):
    rows = rows_of(2000, topic=[f"t{row // 20}" for row in range(2000)])
    now = model_of([0] * 20 + [1] * 1974 + [0] * 6)
    model = against(model_of([1] * 2000), now, NO_REGRESSION | {"by": "topic"}, rows=rows)
    [violation] = model.violations
    assert violation.startswith("accuracy regressed significantly for topic=t0 ")


@pytest.mark.parametrize("metric", ["f1", "bleu", "chrf", "token_f1"])
def test_every_kind_of_score_is_compared_and_no_text_is_stored(against, path, metric):
    gold = ["the secret cat sat on the mat", "a secret dog ran to the park"] * 10
    then = model_from_text(metric, gold, gold)
    now = model_from_text(metric, gold[:10] + gold[:9:-1], gold)
    assert against(then, then, NO_DROP | NO_REGRESSION | {"metric": metric}).passed
    against(then, now, NO_DROP | NO_REGRESSION | {"metric": metric})
    assert f"drop {1 - now.scores[metric].value:.3f} >" in now.violations[0]
    assert sorted(now.gates[1].rows) == list(range(10, 20))
    assert "secret" not in path.read_text()
    assert "question" not in path.read_text()


def test_f1_is_compared_after_a_class_has_left_the_dataset(against):
    then, now = model_from_text("f1", "abbc", "abbc"), model_from_text("f1", "abb", "abb")
    assert against(then, now, NO_DROP | {"metric": "f1"}).passed


def test_changed_rows_are_left_out_and_counted(against):
    then, now = questions("abcdef", "ABCDEF"), questions("dcbXgha", "DCBEGHA")
    model = against(
        model_of([1, 1, 1, 0, 1, 1]), model_of([0, 1, 1, 0, 0, 0, 1]), NO_DROP, then, now
    )
    assert model.passed
    assert "4 paired rows; left out: 2 added, 1 edited, 1 removed" in model.gates[0].message


def test_without_ids_an_inserted_row_does_not_unpair_the_rest(against):
    then, now = questions("abcaa"), questions("Xabcaa")
    model = against(model_of([1, 0, 1, 1, 1]), model_of([0, 1, 0, 0, 1, 1]), NO_DROP, then, now)
    assert model.gates[0].rows == [3]
    assert "of 5 paired rows; worse: 4; left out: 1 added)" in model.violations[0]


@pytest.mark.parametrize("now", ["ab", "abVWXYZ", "abcdefSTUVWXYZ"])
def test_too_little_overlap_fails(against, now):
    rows = questions("abcdef"), questions(now)
    [violation] = against(model_of([1] * 6), model_of([1] * len(now)), NO_DROP, *rows).violations
    assert "rows pair with the snapshot" in violation


@pytest.mark.parametrize(("scored", "passed"), [(4, False), (5, True)])
def test_rows_that_lost_their_score_cannot_hide_a_drop(against, scored, passed):
    now = model_of([1] * scored + [None] * (10 - scored))
    assert against(model_of([1] * 10), now, NO_DROP).passed is passed
    assert passed or "only 4 of the 10 rows with a score" in now.violations[0]


def test_a_sample_is_compared_on_its_rows(against):
    sample = model_of(right(10, 20), visited=[12, 15])
    sample.partial = "a sample of 2 of 20 rows"
    assert against(model_of(right(10, 20)), sample, NO_DROP).passed
    assert "of 2 paired rows; a sample" in sample.gates[0].message


def test_a_new_slice_has_nothing_to_be_compared_with(against):
    rows = rows_of(4, language=["en", "en", "en", "de"])
    gate = NO_DROP | {"by": "language"}
    [violation] = against(model_of([1] * 3), model_of([1] * 4), gate, rows=rows).violations
    assert violation.startswith("accuracy cannot be compared for language=de")


def test_a_metric_with_other_options_is_not_compared(against):
    then, now = (model_from_text("accuracy", "aB", "ab", ignore_case=x) for x in (False, True))
    assert "options have changed" in against(then, now, NO_DROP).violations[0]


def test_what_is_missing_fails_and_gives_the_command(path, against):
    def violation(model, gate):
        [violation] = judge(model, gate, snapshot=path).violations
        assert "pytest --paperlab-snapshot-update" in violation
        return violation

    assert "run.snapshot.json does not exist" in violation(model_of([1]), NO_DROP)
    update_snapshot(path, model_of([1]), rows_of(1), ["m"])
    assert "no entry for 'new'" in violation(model_of([1], "new"), NO_DROP)
    assert "not in the snapshot" in violation(
        model_from_text("f1", "a", "a"), NO_DROP | {"metric": "f1"}
    )
    assert not judge(model_of([1]), NO_DROP, snapshot=None, updating=True).passed


def test_while_updating_only_the_snapshot_gates_are_waived(path):
    model = judge(model_of([0]), NO_DROP | {"min": 1}, snapshot=path, updating=True)
    assert [gate.passed for gate in model.gates] == [False, True, True]
    assert "being updated" in model.gates[1].message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('{"format', '<<<<<<< HEAD\n{"format'),
        ("}}", ""),
        ('"format": 1', '"format": 2'),
        ('"format": 1, ', ""),
        ("[[1,1]]", "[]"),
        ("[[1,1]]", "[[1,1,1]]"),
        ("[[1,1]]", '[["x",1]]'),
        ("[[1,1]]", "[{}]"),
        ("[[1,1]]", "[[NaN,1]]"),
        ("[[1,1]]", "[" * 5000),
    ],
    ids=lambda text: text[:12],
)
def test_a_damaged_snapshot_is_named(path, old, new):
    update_snapshot(path, model_of([1, 0]), rows_of(2), ["m"])
    path.write_text(path.read_text().replace(old, new))
    assert str(path) in judge(model_of([1, 0]), NO_DROP, snapshot=path).violations[0]


def test_a_damaged_snapshot_is_not_overwritten(path):
    path.write_bytes(b"\xff{")
    with pytest.raises(PaperlabError, match=r"run\.snapshot\.json is damaged"):
        update_snapshot(path, model_of([1]), rows_of(1), ["m"])
    assert path.read_bytes() == b"\xff{"


def test_a_flawed_run_never_becomes_a_snapshot(path):
    whole = model_of([1, 1])
    flawed = [
        model_of([1, 0], errors={1: "timed out"}),
        replace(whole, partial="stopped early"),
        replace(whole, stopped="out of budget"),
    ]
    for model in flawed:
        with pytest.raises(PaperlabError, match="was not updated"):
            update_snapshot(path, model, rows_of(2), ["m"])
    assert not path.exists()


def test_updates_at_once_give_the_same_file_and_leave_nothing_behind(path):
    labels = list("abcdefgh")

    def update(label):
        update_snapshot(path, model_of(right(2, 3), label), rows_of(3), labels)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(update, labels))
    at_once = path.read_text()
    assert list(json.loads(at_once)["models"]) == labels
    assert list(path.parent.iterdir()) == [path]
    update("c")
    assert path.read_text() == at_once
    update_snapshot(path, model_of(right(1, 3), "c"), rows_of(3), labels)
    lines = zip(at_once.splitlines(), path.read_text().splitlines(), strict=True)
    assert sum(before != after for before, after in lines) == 1


def test_a_model_that_left_the_config_leaves_the_snapshot(path):
    update_snapshot(path, model_of([1], "old"), rows_of(1), ["old"])
    update_snapshot(path, model_of([1], "new"), rows_of(1), ["new"])
    assert list(read_snapshot(path)) == ["new"]


def test_awkward_ids_survive(against):
    rows = questions(["\ud800", "a\r\nb", "c"], ['"\n', "\udfff", "é"])
    model = against(model_of([1] * 3), model_of([1] * 3), NO_DROP, rows=rows)
    assert model.gates[0].message.endswith("of 3 paired rows)")


def test_a_run_measure_cannot_have_a_snapshot_gate():
    with pytest.raises(ValidationError, match="not kept in snapshots"):
        Gate(metric="latency_p95_s", no_regression=True)


@pytest.mark.parametrize("gate", [NO_DROP, NO_REGRESSION])
def test_each_slice_must_keep_half_its_scores(against, gate):
    rows, gate = rows_of(30, language=["de"] * 10 + ["en"] * 20), gate | {"by": "language"}
    then = model_of([1] * 30)
    assert against(then, model_of([None] * 5 + [1] * 25), gate, rows=rows).passed
    (violation,) = against(then, model_of([None] * 6 + [1] * 24), gate, rows=rows).violations
    assert "only 4 of the 10 rows with a score in the snapshot have one now" in violation
    assert "language" in violation
