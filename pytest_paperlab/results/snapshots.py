"""The snapshot file: each model's statistics for each row, to be committed and compared with."""

import json
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from pydantic import ValidationError, model_validator

from pytest_paperlab.canonical import canonical_json, digest
from pytest_paperlab.config.validation import Closed
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import write_text, writing
from pytest_paperlab.results.result import ModelResult, Rows, Score
from pytest_paperlab.text import counted, one_line

FORMAT = 1
UPDATE = "pytest --paperlab-snapshot-update"


class Entry(Closed):
    """One model's part of the file."""

    #: Each metric's key and a digest of its definition, in the order of the rows' statistics.
    metrics: list[tuple[str, str]]
    #: By row ID: a digest of the row's content, and ``Tally.to_rows`` for each metric.
    rows: dict[str, tuple[str, list[Any]]]

    @model_validator(mode="after")
    def _rows_cover_the_metrics(self) -> Self:
        if any(len(statistics) != len(self.metrics) for _, statistics in self.rows.values()):
            raise ValueError("a row does not have one entry for each metric")
        return self


class _File(Closed):
    format: int
    models: dict[str, Entry]


def row_digest(rows: Rows, row: int) -> str:
    # Git may check the same data out with either line ending.
    texts = [text.replace("\r\n", "\n") for text in (rows.inputs[row], rows.expected[row])]
    return digest(texts)[:5].hex()


def metric_digest(score: Score) -> str:
    return digest([score.name, score.options])[:5].hex()


def damaged(path: Path, problem: str) -> PaperlabError:
    return PaperlabError(
        f"the snapshot {path} is damaged ({one_line(problem)}); "
        f"restore it from version control, or delete it and run {UPDATE}",
        code="snapshot_damaged",
    )


def read_snapshot(path: Path) -> dict[str, Entry]:
    """The entries by label; none if there is no file. Raises PaperlabError."""
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and isinstance(found := data.get("format"), int):
            _refuse_other_format(path, found)
        return _File.model_validate(data).models
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise PaperlabError(f"cannot read the snapshot {path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, first['loc']))} {first['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise damaged(path, str(error)) from error


def _refuse_other_format(path: Path, found: int) -> None:
    if found != FORMAT:
        raise PaperlabError(
            f"the snapshot {path} has format {found}, and this version reads format {FORMAT}; "
            "upgrade pytest-paperlab",
            code="snapshot_format",
        )


def update_snapshot(path: Path, model: ModelResult, rows: Rows, labels: Collection[str]) -> None:
    """Replace this model's entry. Those of the config's other ``labels`` stay as they are."""
    if obstacle := _obstacle(model):
        raise PaperlabError(f"{path.name} was not updated: {obstacle}", code="snapshot_refused")
    keys = sorted(model.scores)
    statistics = [model.scores[key].tally.to_rows() for key in keys]
    entry = Entry.model_construct(
        metrics=[(key, metric_digest(model.scores[key])) for key in keys],
        rows={
            rows.ids[row]: (row_digest(rows, row), [each[row] for each in statistics])
            for row in sorted({outcome.row for outcome in model.outcomes})
        },
    )
    # Elsewhere than beside the config, where it would be left behind; and one for each user.
    name = digest([str(path.resolve()), str(Path.home())])[:12].hex()
    with writing(path), FileLock(Path(tempfile.gettempdir(), f"paperlab-snapshot-{name}.lock")):
        kept = {label: each for label, each in read_snapshot(path).items() if label in labels}
        write_text(path, _text(kept | {model.label: entry}))


def _obstacle(model: ModelResult) -> str | None:
    if model.stopped or model.partial:
        return f"a snapshot needs a whole run ({model.stopped or model.partial})"
    if model.error_count:
        return (
            f"{counted(model.error_count, 'row')} had an error; "
            "add --paperlab-cache=reuse to ask again for what failed only"
        )
    return None if model.outcomes else "no row was run"


def _text(entries: Mapping[str, Entry]) -> str:
    """JSON with one line a row, so that a diff shows the rows that changed."""

    def model(label: str) -> str:
        entry = entries[label]
        rows = (f"{canonical_json(key)}: {canonical_json(row)}" for key, row in entry.rows.items())
        head = f'{canonical_json(label)}: {{"metrics": {canonical_json(entry.metrics)}, "rows": {{'
        return f"  {head}\n    " + ",\n    ".join(rows) + "\n  }}"

    models = ",\n".join(map(model, sorted(entries)))
    return f'{{"format": {FORMAT}, "models": {{\n{models}\n}}}}\n'
