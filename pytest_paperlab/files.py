"""Writing files so that a reader never sees half of one."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_paperlab.canonical import json_bytes
from pytest_paperlab.errors import PaperlabError

#: Held in an output folder by whoever changes its set of files.
LOCK = ".lock"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a missing permission into a message that names the path."""
    try:
        yield
    except OSError as error:
        raise PaperlabError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces ``path`` once the block has succeeded."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(json_bytes(text))


def write_json(path: Path, value: object) -> None:
    """Indented, with sorted keys and a final newline: for files that people read and diff."""
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False, allow_nan=False)
    write_text(path, text + "\n")


def make_output_folder(folder: Path) -> None:
    """Create a folder for outputs and prove it writable, before anything is paid for."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # A folder that holds the user's own files must stay visible to git.
        if not any(folder.iterdir()):
            (folder / ".gitignore").write_text("*\n")
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\n")


def typed_path(folder: Path, text: str) -> Path:
    """A path as a user gave it: relative to the folder, and with ``~`` for a home."""
    # Path.expanduser raises for a name that only starts with a tilde.
    return folder / os.path.expanduser(text)  # noqa: PTH111


def file_stem(name: str) -> str:
    """A file name for any label; labels that differ get names that differ, on any file system."""
    plain = re.sub(r"[^a-z0-9._-]+", "-", name.lower()).strip(".-")[:80]
    if plain == name:
        return plain
    return f"{plain or 'model'}-{hashlib.sha256(json_bytes(name)).hexdigest()[:8]}"
