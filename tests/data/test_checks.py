"""What is refused, and what is warned of, before any request."""

import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from pydantic import ValidationError

from pytest_paperlab.prompts.dataset_config import ColumnMapping, DatasetConfig
from pytest_paperlab.prompts.tables import table

from support.data import load, refusal, saved, workbook


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"input": []}, "input: names no column"),
        ({"input": ["a", "a"]}, r"input\[1\]: repeats the column 'a'"),
        ({"input": "a", "context": "a"}, r"context\[0\]: repeats"),
        ({"input": "a", "expected": "a"}, "would show the answer"),
        ({"input": "a", "answer_delimiter": ""}, "answer_delimiter: is empty"),
        ({"input": "a", "expect": "b"}, "Extra inputs"),
    ],
)
def test_mapping_errors(mapping, message):
    with pytest.raises(ValidationError, match=message):
        ColumnMapping(**mapping)


@pytest.mark.parametrize(
    "option", [{"sheet": -1}, {"sheet": True}, {"encoding": "utf-9"}, {"encoding": "base64"}]
)
def test_dataset_option_errors(option):
    with pytest.raises(ValidationError, match=next(iter(option))):
        DatasetConfig(path="data.csv", **option)


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("", "empty_dataset", "has no rows"),
        ("id,text,label\n,,\n", "empty_dataset", "has no rows"),
        ("Title\nid,txet,label\n1,a,b\n", "missing_column", "did you mean 'txet'"),
        ("id,Text,TEXT,label\n1,a,b,c\n", "missing_column", "could be 'Text' or 'TEXT'"),
        ("id,text,label\n1,a,b\n\n,c,d\n", "empty_id", "row 2 (line 4)"),
        ("id,text,label\n1,a,b\n2,a,b\n1,c,d\n", "duplicate_id", "rows 1, 3 (lines 2, 4)"),
        ("id,text,label\n1,,b\n2, ,b\n", "empty_input", "in every row"),
        ("id,text,label\n1,a,\n", "empty_expected", "in every row"),
        ('id,text,label\n1,a,b\n2,"open,b\n3,c,d\n', "malformed_dataset", "line 3: a quoted cell"),
        ('id,text,label\n1,"open,b\n2,"c, d",e\n', "malformed_dataset", "line 2: a quoted cell"),
        ('id,text,label\n1,"a\nb",c\n2,so, so,d\n', "malformed_dataset", "line 4: more cells"),
        ("id,text,label,note\n1,a,b,\n2,so, so,d,\n", "malformed_dataset", "line 3: more cells"),
        ("id,text,label\n1,a,b\n2,broken\nline,c\n", "malformed_dataset", "lines 3, 4: fewer"),
        ("version https://git-lfs.github.com/spec/v1\n", "malformed_dataset", "git lfs pull"),
    ],
)
def test_csv_errors(tmp_path, text, code, message):
    error = refusal(saved(tmp_path, text), id="id")
    assert (error.code, message in str(error)) == (code, True), str(error)
    assert "data.csv: " in str(error)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"text": "a"}\n{"text": "cut\n{"text": "b"}\n{text}\n', ["line 2: not", "line 4: not"]),
        ('{"text": "a"\n{"text": "b"}\n', ["line 1: not valid JSON"]),
        ('[\n{"text": "a"},\n{"text": b}\n]', ["line 3: not valid JSON"]),
        ('{"data": [\n{"text": "a"},\n{"text": b}\n]}', ["line 3: not valid JSON"]),
        ('{"text": "a"}\n\n"text"\n', ["line 3: not an object"]),
        ('{"text": "a"}\n{"text": "a", "text": "b"}', ["line 2: not valid JSON: an object has"]),
        (
            '{"text": ["a", "b"], "label": ["c"]}',
            ["differ in length ('text' has 2, 'label' has 1)"],
        ),
        ('{"train": [{"text": "a"}], "test": [{"text": "b"}]}', ["several lists of rows"]),
    ],
)
def test_json_errors(tmp_path, text, lines):
    found = str(refusal(saved(tmp_path, text, "data.json"))).splitlines()
    assert all(part in line for part, line in zip(lines, found, strict=True)), found


def test_unreadable_sources(tmp_path):
    saved(tmp_path, "text\n", "reviews.csv")
    (tmp_path / "folder.csv").mkdir()
    assert "did you mean 'reviews.csv'" in str(refusal(tmp_path / "review.csv"))
    assert "cannot be read" in str(refusal(tmp_path / "folder.csv"))
    assert ".parquet" in str(refusal(tmp_path / "data.docx"))
    assert "not a readable workbook" in str(refusal(saved(tmp_path, "text\n", "a.xlsx")))
    assert "not a readable Parquet" in str(refusal(saved(tmp_path, "text\n", "a.parquet")))
    assert "a list of dicts" in str(refusal({"text": ["a"]}))


def test_all_errors_come_at_once_and_stay_short():
    rows = [{"id": row % 2 or None, "label": "x"} for row in range(5000)]
    missing, empty, repeated = str(refusal(rows, id="id")).splitlines()
    assert "no column 'text'" in missing
    assert "rows 1, 3, 5, 7, 9, 11, 13, 15, 17, 19 and 2,490 more" in empty
    assert "repeats values, such as '1'" in repeated


def test_another_spelling_cannot_put_the_answer_in_the_prompt():
    assert "would show the answer" in str(refusal([{"label": "a"}], input="Label"))


def test_blank_cells_warn_and_their_rows_stay():
    rows = [{"text": "a", "label": " x | |y"}, {"text": " ", "label": "|"}]
    dataset = load(rows, answer_delimiter="|")
    assert (dataset.ids, dataset.answers) == (["1", "2"], [("x", "y"), ()])
    assert dataset.warnings == [
        "list: the input column 'text' is empty in row 2",
        "list: the answer column 'label' is empty in row 2",
    ]


@pytest.mark.parametrize("text", ["café", "it’s", "привет", "你好", "👍"])
def test_garbled_text_warns(text):
    garbled = text.encode().decode("cp1252", "replace")
    assert "row 1: garbled" in load([{"text": garbled, "label": "x"}]).warnings[0]


@pytest.mark.parametrize("text", ["NÃO", "Âge", "São João", "«été»…", "“café”…", "привет 你好"])
def test_sound_text_does_not_warn(text):
    assert load([{"text": text, "label": "x"}]).warnings == []


def test_invisible_characters_warn_in_mapped_columns_only():
    (warning,) = load([{"text": "a", "label": "x\u200b", "note": "\u200b"}]).warnings
    assert "column 'label', row 1: invisible" in warning


def test_further_columns_are_matched_but_not_required():
    dataset = load([{"Text": "a", "label": "b", "Lang ": "en"}], also=["lang", "absent", "TEXT"])
    assert dataset.columns == {"text": ["a"], "TEXT": ["a"], "label": ["b"], "lang": ["en"]}


def assert_too_large(source, message):
    error = refusal(source)
    assert (error.code, message in str(error)) == ("dataset_too_large", True), str(error)


def test_a_stray_cell_far_from_the_data(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        stray, formatted = book.add_worksheet(), book.add_worksheet()
        for sheet in (stray, formatted):
            sheet.write_row(0, 0, ["text", "label"])
            sheet.write_row(1, 0, ["a", "b"])
        stray.write("XFD1048576", "x")
        formatted.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert_too_large(tmp_path / "a.xlsx", "reaches row 1,048,576 and column 16,384")
    assert len(load(tmp_path / "a.xlsx", sheet=1)) == 1


def test_a_stray_cell_in_an_opendocument_sheet(tmp_path):
    # The sample ends, as such files do, in a million empty rows.
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    gap = '<table:table-cell table:number-columns-repeated="80"/>'
    end = f"<table:table-row>{gap}{cell}</table:table-row></table:table>".encode()
    with (
        zipfile.ZipFile(Path(__file__).with_name("samples") / "reviews.ods") as sample,
        zipfile.ZipFile(tmp_path / "a.ods", "w") as copy,
    ):
        for name in sample.namelist():
            copy.writestr(name, sample.read(name).replace(b"</table:table>", end))
    assert_too_large(tmp_path / "a.ods", "reaches row 1,048,576 and column 81")


def test_size_is_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", 100_000)
    book = workbook(tmp_path / "a.xlsx", data=[["text", "label"], ["a", "b"]])
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 200_000)
    pq.write_table(pa.table({"text": ["x" * 1000] * 1000}), tmp_path / "a.parquet")
    categories = pa.array(["x" * 1000] * 200).dictionary_encode()
    pq.write_table(pa.table({"text": categories}), tmp_path / "b.parquet")
    for path in (book, tmp_path / "a.parquet", tmp_path / "b.parquet"):
        assert path.stat().st_size < 10_000
        assert_too_large(path, "GiB")
    assert_too_large(saved(tmp_path, "x" * 100_001), "GiB")


def test_too_many_rows(tmp_path):
    count = table.MAX_ROWS + 1
    pq.write_table(pa.table({"text": pa.nulls(count)}), tmp_path / "a.parquet")
    for source in (
        tmp_path / "a.parquet",
        [{}] * count,
        saved(tmp_path, "{}\n" * count, "a.jsonl"),
    ):
        assert_too_large(source, "5,000,000 rows")


def test_a_huge_cell(tmp_path):
    cell = "x" * (table.MAX_CELL_LENGTH + 1)
    assert_too_large([{"text": "a"}, {"text": cell}], "row 2: a cell is longer")
    assert_too_large(saved(tmp_path, f"text,label\n{cell},a\n"), "line 2")


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_json(tmp_path, depth):
    path = saved(tmp_path, f'{{"text": "a", "label": {"[" * depth}{"]" * depth}}}', "a.jsonl")
    assert_too_large(path, "nested deeper than the limit of 100")
