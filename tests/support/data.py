"""Writing small datasets, and loading them."""

import pytest
import xlsxwriter

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.prompts.dataset import load_dataset
from pytest_paperlab.prompts.dataset_config import ColumnMapping, DatasetConfig


def load(source, *, sheet=None, encoding=None, also=(), **mapping):
    config = DatasetConfig(path="unused", sheet=sheet, encoding=encoding)
    roles = {"input": "text", "expected": "label", **mapping}
    return load_dataset(source, config, ColumnMapping(**roles), also)


def refusal(source, **options):
    with pytest.raises(PaperlabError) as raised:
        load(source, **options)
    return raised.value


def saved(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, cells in enumerate(rows):
                sheet.write_row(number, 0, cells)
    return path
