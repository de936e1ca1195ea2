"""The run.yaml among the results: the resolved config, and where and on what it ran."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pytest_paperlab import __version__
from pytest_paperlab.config.document import Document
from pytest_paperlab.config.violations import Violation
from pytest_paperlab.files import write_text

FORMAT = 1


@dataclass(frozen=True)
class Origin:
    """The run that a reproducibility file records."""

    #: The config that ran; relative paths start at its folder.
    source: Path
    data_sha256: str | None


def read_origin(document: Document) -> Origin:
    record = document.data()
    if isinstance(version := record.get("format"), int) and version > FORMAT:
        raise document.error([Violation("is newer than we can read", "upgrade", ("format",))])
    data = record.get("data")
    # paperlab-space names no source, and writes its results one folder below the config.
    source = document.path.parent / str(record.get("source") or "../run.yaml")
    return Origin(source.resolve(), data.get("sha256") if isinstance(data, dict) else None)


def path_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:
        # On another Windows drive.
        return path.resolve().as_posix()


def write_reproducibility(folder: Path, source: Path, record: dict[str, Any]) -> None:
    head = {"pytest_paperlab": __version__, "format": FORMAT, "source": path_from(folder, source)}
    text = yaml.safe_dump(head | record, sort_keys=False, allow_unicode=True)
    write_text(folder / "run.yaml", text)
