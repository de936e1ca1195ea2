import openpyxl
import pytest

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.inference.messages import Failure, Reply, RequestFailed
from pytest_paperlab.reports import workbook
from pytest_paperlab.reports.workbook import write_workbook

from support.scripted_results import numbered_rows, right_below, scripted_config, scripted_result


def sheets_of(result, folder):
    """Each sheet as a list of dicts, read by another library than wrote it."""
    write_workbook(folder / "results.xlsx", result, scripted_config(result.models))
    sheets = {}
    for sheet in openpyxl.load_workbook(folder / "results.xlsx"):
        assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
        header, *rows = sheet.values
        sheets[sheet.title] = [dict(zip(header, row, strict=True)) for row in rows]
    return sheets


def test_scores_replies_tests_and_config(tmp_path):
    sheets = sheets_of(scripted_result({"a": right_below(15), "b": right_below(9)}), tmp_path)
    assert list(sheets) == ["Summary", "Outputs", "Significance", "Config"]
    a, b = sheets["Summary"]
    assert (a["exact_match"], b["exact_match"], a["Rows"], a["Caveats"]) == (0.75, 0.45, 20, None)
    assert a["exact_match 95% CI low"] < 0.75 < a["exact_match 95% CI high"]
    assert (a["Input tokens"], a["Cost (USD)"]) == (200, pytest.approx(0.24))
    assert sheets["Outputs"][10] == {
        "ID": "r10",
        "text": "10",
        "Expected": "yes",
        "a: reply": "yes",
        "a: exact_match": 1,
        "a: error": None,
        "b: reply": "no",
        "b: exact_match": 0,
        "b: error": None,
    }
    assert sheets["Significance"][0]["Difference (A - B)"] == pytest.approx(0.3)
    assert {"Setting": "models[1].label", "Value": "b"} in sheets["Config"]


def test_text_stays_text(tmp_path):
    kept = ["=1+1", "{=A1}", "https://example.com", "007", "<r>&</r>", "<r><t>x</t></r>", "a\nb"]
    changed = {"\x1b[31m\0\ud800": r"\x1b[31m\x00\ud800", "👍" * 20_000: "👍" * 16_383 + "…"}
    replies = [*kept, *changed]
    result = scripted_result({"=A1": lambda text: replies[int(text)]}, numbered_rows(len(replies)))
    written = [row["=A1: reply"] for row in sheets_of(result, tmp_path)["Outputs"]]
    assert written == [*kept, *changed.values()]


def test_what_weakens_a_score_is_marked(tmp_path):
    models = {
        "stopped": lambda _: RequestFailed("key refused", Failure.FATAL),
        "cut": lambda _: Reply("ye", "length"),
    }
    sheets = sheets_of(scripted_result(models, arguments={"limit": 5}), tmp_path)
    stopped, cut = sheets["Summary"]
    assert stopped["Verdict"] == "failed"
    assert (
        stopped["Caveats"] == "stopped before the end; a sample of 5 of 20 rows; errors in 5 rows"
    )
    assert (cut["Cost (USD)"], cut["Output tokens"]) == ("unknown", "unknown")
    assert [row["cut: note"] for row in sheets["Outputs"]] == ["cut short (length)"] * 5
    assert all("key refused" in row["stopped: error"] for row in sheets["Outputs"])


def test_reused_replies_and_repeats(tmp_path):
    for cache in ("refresh", "replay"):
        arguments = {"out": tmp_path, "cache": cache}
        result = scripted_result({"a": right_below(1)}, numbered_rows(2), arguments, repeats=2)
    sheets = sheets_of(result, tmp_path)
    assert sheets["Summary"][0]["Replies reused"] == 4
    lines = [(row["ID"], row["Repeat"], row["a: note"]) for row in sheets["Outputs"]]
    assert lines == [(row, repeat, "reused") for row in ("r0", "r1") for repeat in (1, 2)]


def test_rows_past_the_last_of_a_sheet_are_owned_up_to(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 18)
    *rows, note = sheets_of(scripted_result({"a": right_below(1)}), tmp_path)["Outputs"]
    assert (len(rows), "results.json has them all" in note["ID"]) == (18, True)


def test_a_file_that_cannot_be_replaced(tmp_path):
    (tmp_path / "results.xlsx").mkdir()
    with pytest.raises(PaperlabError, match=r"cannot write .*results\.xlsx"):
        sheets_of(scripted_result({"a": right_below(1)}), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["results.xlsx"]


def test_a_small_p_that_errors_may_explain_is_not_a_bare_no(tmp_path):
    models = {"a": right_below(20), "b": lambda n: "yes" if int(n) < 5 else RequestFailed("down")}
    (test,) = sheets_of(scripted_result(models), tmp_path)["Significance"]
    assert (test["p"] < 0.05, test["Significant"]) == (True, "may come from errors")
