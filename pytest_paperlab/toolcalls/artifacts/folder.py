"""Whose files are in an output folder, and setting earlier ones aside."""

import json
import shutil
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from pytest_paperlab.canonical import file_digest
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import writing
from pytest_paperlab.toolcalls.benchmark.task import Json

RESOLVED = "resolved_eval_config.json"
REPORT = "eval_report.json"
MANIFEST = "eval_manifest.json"
TASK_RESULTS = "eval_task_results.parquet"
IO_CACHE_NAME = "candidate_io_cache.jsonl"
TRACE_CACHE_NAME = "tool_trace_cache.jsonl"
HTML = "report.html"
#: Each leaves ``<name>_report.json``, or ``<name>_failure.json``.
CHECKS = ("source_verification", "contamination")

# Those that name their evaluation go last, so that a move that is cut short is finished next time.
_ARTIFACTS = (
    *(TASK_RESULTS, IO_CACHE_NAME, TRACE_CACHE_NAME, HTML),
    *(f"{check}_report.json" for check in CHECKS),
    *(MANIFEST, REPORT, RESOLVED),
)


def claim(folder: Path, eval_config_hash: str) -> None:
    """Move the artifacts of any other evaluation to ``previous/``. Nothing else is touched."""
    present = [name for name in (RESOLVED, REPORT, MANIFEST) if (folder / name).exists()]
    hashes = [read_artifact(folder / name).get("eval_config_hash") for name in present]
    if not present and (folder / HTML).is_file() and not _is_our_page(folder / HTML):
        problem = f"{folder / HTML} is not from an evaluation, and would be overwritten"
        raise PaperlabError(f"{problem}; move it, or change output_dir", "eval_artifact_invalid")
    if all(each == eval_config_hash for each in hashes):
        return
    source = REPORT if REPORT in present else present[0]
    names = (f"{_place(folder, source)}{f'-{n}' if n > 1 else ''}" for n in count(1))
    place = next(Path(name) for name in names if not Path(name).exists())
    with writing(place):
        place.mkdir(parents=True)
        for name in _ARTIFACTS:
            if (folder / name).exists():
                (folder / name).rename(place / name)


def keep_copy(folder: Path, for_sake_of: str) -> None:
    """Copy the artifacts to ``previous/``, unless this very file is there already."""
    place = _place(folder, for_sake_of)
    if not (place / for_sake_of).exists():
        with writing(place):
            place.mkdir(parents=True, exist_ok=True)
            for name in _ARTIFACTS:
                if (folder / name).exists():
                    shutil.copyfile(folder / name, place / name)


def read_artifact(path: Path) -> Json:
    """Empty if the file is missing or is not a JSON object."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _is_our_page(path: Path) -> bool:
    with writing(path):
        return b"pytest-paperlab" in path.read_bytes()


def _place(folder: Path, name: str) -> Path:
    """Named for when a file was written and for its content, so that the folders sort by age."""
    with writing(folder / name):
        written = datetime.fromtimestamp((folder / name).stat().st_mtime, UTC)
        return folder / "previous" / f"{written:%Y%m%d}-{file_digest(folder / name)[:4].hex()}"
