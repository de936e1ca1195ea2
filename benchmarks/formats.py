"""Times reading and checking each input format, beside pandas reading it. Takes two sizes."""

import sys
import zipfile
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import xlwt
from harness import print_table
from samples import cpu_seconds, sample_rows

from pytest_paperlab.prompts.dataset import load_dataset
from pytest_paperlab.prompts.dataset_config import ColumnMapping

MAPPING = ColumnMapping(input=["text"], expected="label", id="id")
XLS_ROWS = 65_535


def lines_of(frame):
    return [list(frame.columns), *frame.to_numpy().tolist()]


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate(lines_of(frame)):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


def write_ods(frame, path):
    """By hand, since odfpy takes minutes over a large sheet."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(cell.format(escape(text)) for text in cells)}</table:table-row>"
        for cells in lines_of(frame)
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<office:document-content><table:table table:name="data">'
            f"{rows}</table:table></office:document-content>",
        )


read_excel = partial(pd.read_excel, engine="calamine")
#: How to write each format, and how pandas reads it.
FORMATS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "tsv": (partial(pd.DataFrame.to_csv, index=False, sep="\t"), pd.read_table),
    "jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
    "json": (lambda frame, path: frame.to_json(path, orient="records"), pd.read_json),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "xlsx": (lambda frame, path: frame.to_excel(path, index=False), read_excel),
    "xls": (write_xls, read_excel),
    "ods": (write_ods, read_excel),
}


def timed_load(source, rows):
    seconds, dataset = cpu_seconds(load_dataset, source, None, MAPPING)
    assert dataset.columns["text"] == [row["text"] for row in rows]
    return seconds


def main(small, large):
    cases = {
        f"{small:,} rows": sample_rows(small),
        f"{large:,} rows": sample_rows(large),
        f"{small:,} rows of 4,000 words": sample_rows(small, words=4000),
    }
    table = []
    for suffix, (write, read) in FORMATS.items():
        cells = [f"xls (at most {XLS_ROWS:,} rows)" if suffix == "xls" else suffix]
        for rows in cases.values():
            rows = rows[:XLS_ROWS] if suffix == "xls" else rows
            path = Path(f"data.{suffix}")
            write(pd.DataFrame(rows), path)
            ours, theirs = timed_load(path, rows), cpu_seconds(read, path)[0]
            cells.append(f"{ours:.3f} s ({ours / theirs:.1f}x)")
        table.append(cells)
    for name, make in (("DataFrame", pd.DataFrame), ("list of dicts", list)):
        table.append([name, *(f"{timed_load(make(rows), rows):.3f} s" for rows in cases.values())])
    title = "Reading and checking data: CPU time (and as a multiple of pandas only reading it)"
    print_table(title, ["", *cases], table)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
