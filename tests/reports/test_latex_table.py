import pytest

from pytest_paperlab.inference.messages import Failure, RequestFailed
from pytest_paperlab.reports.latex import escape, write_latex

from support.scripted_results import right_below, scripted_result


def table_of(result, folder):
    write_latex(folder / "table.tex", result)
    return (folder / "table.tex").read_text(encoding="utf-8")


def test_best_ties_and_differences_from_the_baseline(tmp_path):
    models = {
        "base": right_below(5),
        "a": right_below(19),
        "b": right_below(19),
        "c": right_below(6),
    }
    table = table_of(scripted_result(models, statistics={"baseline": "base"}), tmp_path)
    assert table.split("\\toprule\n")[1].splitlines()[:6] == [
        r"Model & EM \\",
        r"\midrule",
        r"base & 25.0 \\",
        r"a & \textbf{95.0}$^\dagger$ \\",
        r"b & \textbf{95.0}$^\dagger$ \\",
        r"c & 30.0 \\",
    ]
    assert r"\label{tab:results}" in table


def test_one_model_is_not_the_best(tmp_path):
    assert "textbf" not in table_of(scripted_result({"a": right_below(5)}), tmp_path)


def test_errors_few_rows_and_partial_runs_are_marked(tmp_path):
    models = {
        "flaky": lambda text: "yes" if text == "0" else RequestFailed("bad request"),
        "locked": lambda _: RequestFailed("key refused", Failure.FATAL),
        "a": right_below(10),
        "b": right_below(5),
    }
    metrics = [{"name": "exact_match", "count_failed": False}]
    table = table_of(scripted_result(models, metrics=metrics), tmp_path)
    assert r"flaky\textsuperscript{1} & 100.0 {\scriptsize ($n=1$)} \\" in table
    assert r"a & \textbf{50.0} \\" in table
    assert r"locked\textsuperscript{2} & -- \\" in table
    assert r"\textsuperscript{1}Errors in 19 rows. \textsuperscript{2}Stopped" in table
    partial = table_of(scripted_result({"a": right_below(5)}, arguments={"limit": 4}), tmp_path)
    assert "Partial results" in partial
    assert "A sample of 4 of 20 rows" in partial


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("a_b & 5%", r"a\_b \& 5\%"),
        ("[x] <y>", r"{[}x] \textless{}y\textgreater{}"),
        ("a--é", r"a-\kern0pt-é"),
        ("通义", r"{\ifdefined\Umathcode 通义\else (U+901A U+4E49)\fi}"),
    ],
)
def test_escapes(text, escaped):
    assert escape(text) == escaped
