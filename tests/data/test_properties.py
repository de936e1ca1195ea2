"""Any bytes give a table or one of our own errors; any table survives being saved."""

import csv
import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab.errors import PaperlabError

from support.data import load, saved, workbook

PIECES = [*',;\t|"\n\r{}[]: 1é\0\ufeff', "text", "label", '"text"', '"label"', "sep=", "null"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "label", ""]), inner),
    max_leaves=8,
)
EDITS = st.lists(st.tuples(st.integers(0, 1 << 16), st.binary(max_size=2)), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    workbook(folder / "good.xlsx", data=[["text", "label"], ["a", 1.5], ["b", True]])
    pq.write_table(pa.table({"text": ["a", "b"], "label": [1, 2]}), folder / "good.parquet")
    for sample in Path(__file__).with_name("samples").iterdir():
        saved(folder, sample.read_bytes(), f"good{sample.suffix}")
    return folder


def loads_or_refuses(path):
    with suppress(PaperlabError):
        dataset = load(path)
        assert {len(cells) for cells in dataset.columns.values()} == {len(dataset)} != {0}


def damaged(data, edits):
    for position, replacement in edits:
        position %= len(data)
        data = data[:position] + replacement + data[position + max(1, len(replacement)) :]
    return data


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "xlsx", "parquet"])
@given(content=st.binary() | TEXTS | TEXTS.map("text,label\n".__add__))
def test_any_bytes(folder, suffix, content):
    loads_or_refuses(saved(folder, content, f"data.{suffix}"))


@given(values=st.lists(JSON_VALUES, max_size=2))
def test_any_json(folder, values):
    loads_or_refuses(saved(folder, "\n".join(map(json.dumps, values)), "data.json"))


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods", "parquet"])
@given(edits=EDITS)
def test_damaged_files(folder, suffix, edits):
    good = (folder / f"good.{suffix}").read_bytes()
    loads_or_refuses(saved(folder, damaged(good, edits), f"data.{suffix}"))


@pytest.mark.parametrize("part", ["xl/worksheets/sheet1.xml", "xl/workbook.xml"])
@given(edits=EDITS)
def test_damaged_parts_of_a_workbook(folder, part, edits):
    path = folder / "data.xlsx"
    with zipfile.ZipFile(folder / "good.xlsx") as good, zipfile.ZipFile(path, "w") as copy:
        for name in good.namelist():
            copy.writestr(name, damaged(good.read(name), edits if name == part else ()))
    loads_or_refuses(path)


CELLS = (TEXTS | st.text(max_size=20)).map(lambda text: f"x{text}x".replace("\r", ""))


@given(rows=st.lists(st.tuples(CELLS, CELLS), min_size=1), delimiter=st.sampled_from(",;\t|"))
def test_utf8_csv_comes_back_as_written(folder, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("text", "label"), *rows])
    columns = load(saved(folder, text.getvalue())).columns
    assert list(zip(columns["text"], columns["label"], strict=True)) == [
        tuple(normalize("NFC", cell) for cell in row) for row in rows
    ]
