"""One table, saved in every way that people save it, always loads the same."""

import csv
import datetime as dt
import hashlib
import io
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from pytest_paperlab.prompts.dataset import load_dataset
from pytest_paperlab.prompts.dataset_config import ColumnMapping

from support.data import load, refusal, saved, workbook

SAMPLES = Path(__file__).with_name("samples")
HEADER = ["id", "text", "label"]
ROWS = [
    ["007", "Un café, s'il vous plaît", "NA"],
    ["2", 'She said "no"; twice', "no"],
    ["3", "Line one\nline two", "1.5"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def assert_is_the_table(source, warns=None):
    dataset = load(source, id="id")
    assert dataset.ids == ["007", "2", "3"]
    assert dataset.columns["text"] == [text for _, text, _ in ROWS]
    assert dataset.answers == [("NA",), ("no",), ("1.5",)]
    assert [warns in warning for warning in dataset.warnings] == [True] * bool(warns)


CSV = delimited()
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
FILES = {
    "plain.csv": CSV,
    "UPPER.CSV": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.txt": delimited(delimiter="\t").encode("utf-16"),
    "utf16-no-bom.csv": CSV.encode("utf-16-le"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "decomposed.csv": CSV.replace("é", "e\u0301"),
    "semicolons.csv": delimited(delimiter=";"),
    "pipes.txt": delimited(delimiter="|"),
    "tabs.tsv": delimited(delimiter="\t"),
    "commas.tsv": CSV,
    "hint.csv": "sep=;\n" + delimited(delimiter=";"),
    "odd-hint.csv": '\ufeff"sep=^"\r\n' + delimited(delimiter="^"),
    "all-quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "spaced.csv": CSV.replace(',"', ', "'),
    "title.csv": "Reviews, final\n\n" + delimited(delimiter=";"),
    "padded-title.csv": "Reviews,,\n,,\n" + CSV,
    "blank-rows.csv": delimited([[], HEADER, ["", " ", ""], ROWS[0], [], *ROWS[1:], []]),
    "header-case.csv": delimited([[" ID", "Text\xa0", "LABEL "], *ROWS]),
    "trailing-commas.csv": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "spare-columns.csv": delimited([["", *row, "", ""] for row in (HEADER, *ROWS)]),
    "lines.jsonl": JSONL,
    "bom.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "lines.json": JSONL,
    "array.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": json.dumps(RECORDS),
    "indented.jsonl": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped.json": json.dumps({"version": 1, "tags": ["a"], "data": RECORDS}),
    "columns.json": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
    "named.json": json.dumps({"name": "x", "tags": [], **pd.DataFrame(RECORDS).to_dict("list")}),
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "keyed.json": pd.DataFrame(RECORDS).to_json(orient="index"),
}


@pytest.mark.parametrize("name", FILES)
def test_text_files(tmp_path, name):
    assert_is_the_table(saved(tmp_path, FILES[name], name))


@pytest.mark.parametrize("name", ["data.xlsx", "data.xlsm", "misnamed.xls"])
def test_workbooks(tmp_path, name):
    rows = [["Reviews"], [], [None, " ID", "Text", "label"], *([None, *row] for row in ROWS)]
    assert_is_the_table(workbook(tmp_path / name, data=rows))


@pytest.mark.parametrize("name", ["reviews.xls", "reviews.ods"])
def test_other_spreadsheets(name):
    assert_is_the_table(SAMPLES / name)


def test_parquet_frames_and_dicts(tmp_path):
    frame = pd.DataFrame(RECORDS)
    frame.to_parquet(tmp_path / "data.parquet")
    for source in (tmp_path / "data.parquet", frame, frame.set_index("id"), [{}, *RECORDS]):
        assert_is_the_table(source)


@pytest.mark.parametrize("second", [HEADER, ["\ufeffid", "text", "label"], ["ID", "Text", "Label"]])
def test_joined_files_do_not_score_their_second_header(tmp_path, second):
    path = saved(tmp_path, delimited([HEADER, ROWS[0], second, *ROWS[1:]]))
    assert_is_the_table(path, warns="repeat of the header on line 3")


def test_joined_files_with_their_columns_in_another_order(tmp_path):
    (warning,) = load(saved(tmp_path, "text,label\nq,a\nlabel,text\nb,r\n")).warnings
    assert "line 3: the header in another order" in warning


def test_full_rows_above_the_header_are_not_dropped_in_silence(tmp_path):
    assert_is_the_table(saved(tmp_path, "a,b,c\n" + CSV), warns="line 1 above it went unread")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Le café était “très” bon"),
        ("cp1251", "Очень хороший товар, всем рекомендую"),
        ("gbk", "这个产品非常好用，我很满意"),
        ("shift_jis", "この商品はとても良いです"),
    ],
)
def test_legacy_encodings_are_read_and_named(tmp_path, encoding, text):
    path = saved(tmp_path, delimited([HEADER, ["1", text, "x"]]).encode(encoding))
    guessed = load(path)
    assert guessed.columns["text"] == [text]
    assert "dataset.encoding" in guessed.warnings[0]
    assert load(path, encoding=encoding).warnings == []


def test_a_wrong_encoding_names_the_line(tmp_path):
    path = saved(tmp_path, CSV.encode("cp1252"))
    assert "line 2: not utf-8 text" in str(refusal(path, encoding="utf-8"))


@pytest.mark.parametrize(
    "text",
    ["é", "~{<:Ky2;S{#NpJ)l6HK!#~}", "\x1b$B$3$s\x1b(B", "<meta charset=latin-1> é", "\x01\x02é"],
)
@pytest.mark.parametrize("before", [0, 30_000])
def test_valid_utf8_is_always_utf8(tmp_path, text, before):
    path = saved(tmp_path, "text,label\n" + "plain words,x\n" * before + f"{text},x\n")
    assert load(path).columns["text"][-1] == text


def test_one_column_needs_no_quotes(tmp_path):
    path = saved(tmp_path, 'text\nHello, world; bye\n"Two\nlines"\n', "prompts.txt")
    assert load(path, expected=None).columns == {"text": ["Hello, world; bye", "Two\nlines"]}


def test_tab_separated_text_may_have_no_quoting(tmp_path):
    path = saved(tmp_path, 'text\tlabel\n"Hi" she said\ta\n"Unclosed\tb\n', "data.tsv")
    assert load(path).columns["text"] == ['"Hi" she said', '"Unclosed']


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path):
    path = saved(tmp_path, 'text\tlabel\n"Open\ta\nmiddle\tb\nabout 5"\tc\n', "data.tsv")
    assert load(path).columns["text"] == ['"Open', "middle", 'about 5"']
    path = saved(tmp_path, 'label\ttext\nc\t"if a:\n\tb"\n', "code.tsv")
    assert load(path).columns["text"] == ["if a:\n\tb"]


def test_a_long_cell(tmp_path):
    assert load(saved(tmp_path, f"text,label\n{'x' * 200_000},a\n")).columns["text"] == [
        "x" * 200_000
    ]


def test_header_names(tmp_path):
    dataset = load(saved(tmp_path, "text,label,q,q,,a  b,q_2,\n1,2,3,4,5,6,7,\n"))
    assert list(dataset.columns) == ["text", "label", "q", "q_3", "column_5", "a b", "q_2"]


def test_excel_values(tmp_path):
    values = {
        3.0: "3",
        1e-07: "1e-07",
        12345678901234: "12345678901234",
        True: "TRUE",
        dt.datetime(2024, 3, 1): "2024-03-01",
        dt.datetime(2024, 3, 1, 9, 30): "2024-03-01T09:30:00",
        dt.time(9, 30): "09:30:00",
    }
    path = workbook(tmp_path / "a.xlsx", data=[["text", "label"], *(["q", v] for v in values)])
    assert load(path).columns["label"] == list(values.values())


def test_formulas_give_their_saved_results_and_errors_warn(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "a", "b", "c", "d"])
        sheet.write(0, 1, "label")
        sheet.write_formula(1, 1, "=1+1", value=2)
        sheet.write_formula(2, 1, "=NA()", value="#N/A")
        sheet.write_formula(3, 1, "=1.1*3", value=1.1 * 3)
        sheet.write_formula(4, 1, "=1/3", value=1 / 3)
    dataset = load(tmp_path / "a.xlsx")
    assert dataset.columns["label"] == ["2", "#N/A", "3.3", str(1 / 3)]
    assert "row 2 (sheet row 3): a formula's error" in dataset.warnings[0]


def test_choosing_a_sheet(tmp_path):
    sheets = {name: [["text", "label"], [name, "x"]] for name in ("train", "Test", "2024")}
    path = workbook(tmp_path / "a.xlsx", **sheets)
    for sheet, name in [(None, "train"), (1, "Test"), ("test", "Test"), (2024, "2024")]:
        dataset = load(path, sheet=sheet)
        assert (dataset.sheet, dataset.columns["text"]) == (name, [name])
    assert "did you mean 'train'" in str(refusal(path, sheet="trian"))
    assert refusal(path, sheet=3).code == "unknown_sheet"


def test_a_cover_sheet_is_passed_over_only_when_the_choice_is_clear(tmp_path):
    cover, data = [["Read me"], ["Exported today"]], [HEADER, *ROWS]
    assert_is_the_table(workbook(tmp_path / "a.xlsx", cover=cover, a=data), warns="'a' was read")
    two = workbook(tmp_path / "b.xlsx", cover=cover, a=data, b=data)
    assert "dataset.sheet can choose 'a', 'b'" in str(refusal(two))


def test_json_values_stay_as_written(tmp_path):
    written = ["1.50", "1e3", "0", "false", "9" * 5000, '{"a": [1.0, null, "é"]}']
    lines = "\n".join(f'{{"text": "q", "label": {value}}}' for value in written)
    assert load(saved(tmp_path, lines, "a.jsonl")).answers == [(value,) for value in written]


def test_a_list_of_answers_is_a_choice_unless_json_is_expected():
    rows = [{"text": "q", "label": ["a|b", 2, " "]}, {"text": "q", "label": [{"a": 1}]}]
    assert load(rows, answer_delimiter="|").answers == [("a|b", "2"), ('[{"a": 1}]',)]
    mapping = ColumnMapping(input="text", expected="label")
    assert load_dataset(rows, None, mapping, json_answers=True).answers[0] == ('["a|b", 2, " "]',)


def test_typed_columns(tmp_path):
    columns = {
        "text": pa.array(["a", "b"]).dictionary_encode(),
        "label": pa.array([0, None]),
        "single": pa.array([0.1, None], pa.float32()),
        "flag": pa.array([False, None]),
        "day": pa.array([dt.datetime(2024, 3, 1), None], pa.timestamp("ns")),
        "price": pa.array([Decimal("1.50"), None]),
        "options": pa.array([["x", "y"], None]),
        "image": pa.array([b"\xff\xd8", None]),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    first = ["a", "0", "0.1", "false", "2024-03-01", "1.50", '["x", "y"]', "<2 bytes>"]
    for source in (tmp_path / "a.parquet", pd.read_parquet(tmp_path / "a.parquet")):
        rows = list(zip(*load(source).columns.values(), strict=True))
        assert rows == [tuple(first), ("b", *[None] * 7)]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_missing_values_in_dicts(missing):
    rows = [{"text": "q", "label": np.int64(0)}, {"text": "q", "label": missing}]
    assert load(rows).answers == [("0",), ()]


def test_a_csv_file_is_identified_and_costs_no_heavy_import(tmp_path):
    path = saved(tmp_path, CSV)
    dataset = load(path)
    assert (dataset.source, dataset.sha256) == (
        "data.csv",
        hashlib.sha256(CSV.encode()).hexdigest(),
    )
    program = (
        "import sys, pathlib; from pytest_paperlab.prompts.dataset import *;"
        "load_dataset(pathlib.Path(sys.argv[1]), None, ColumnMapping(input='text'));"
        "print({'pandas', 'pyarrow', 'python_calamine'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path]).strip() == b"set()"
