"""Tells our config formats apart, from each other and from other tools' YAML."""

import re
from collections.abc import Collection
from dataclasses import replace
from difflib import get_close_matches
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_paperlab.config.document import MAX_BYTES, Document, read_document
from pytest_paperlab.config.violations import ConfigError, Violation

if TYPE_CHECKING:
    from pytest_paperlab.engine.evaluation import Evaluation
    from pytest_paperlab.engine.options import RunOptions

_CONFIG_NAMES = tuple(
    f"{stem}.{suffix}"
    for stem in ("run", "*.run", "run.*", "eval", "*.eval", "eval.*", "eval_config")
    for suffix in ("yaml", "yml")
)

_RUN_CORE = {"mapping", "prompt", "models"}
_RUN_KEYS = _RUN_CORE | {
    *("dataset", "metrics", "seed", "concurrency", "retry"),
    *("statistics", "repeats", "cache", "gates"),
}
_SCORING_SECTIONS = {"candidates", "scoring", "contamination", "publication", "limits"}


class Format(Enum):
    RUN = "run"
    #: The reproducibility file that a run wrote.
    RECORD = "record"
    #: An eval config: a scoring config, or an envelope around one.
    EVAL = "eval"


def has_config_name(path: Path, patterns: Collection[str] = ()) -> bool:
    """Whether a file is looked at while walking folders. ``patterns`` replace the usual ones."""
    return any(path.match(pattern) for pattern in patterns or _CONFIG_NAMES)


def is_own_output(kind: Format | None, path: Path) -> bool:
    """By content, since uploading results as a CI artifact drops any hidden marker file."""
    # A variant's results are one folder further down.
    return kind is Format.RECORD and any(part.startswith("results-") for part in path.parts[-3:-1])


def recognise(path: Path) -> tuple[Format | None, Document | ConfigError]:
    """A file's format (None: another tool's), and the document or why it does not parse."""
    try:
        document = read_document(path)
    except ConfigError as error:
        try:
            with path.open("rb") as file:
                text = file.read(MAX_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
        except OSError:
            # What cannot be read cannot be shown to be somebody else's.
            return Format.RUN, error
        keys = set(re.findall(r"^[\"']?(\w+)[\"']?[ \t]*(?::|\r?$)", text, re.MULTILINE))
        kind = _format_of(keys)
        return kind, _with_code(error, keys) if kind is Format.EVAL else error
    return _format_of(document.top_level_keys), document


def _with_code(error: ConfigError, keys: Collection[str]) -> ConfigError:
    from pytest_paperlab.toolcalls.config.codes import ENVELOPE_INVALID, SCHEMA_INVALID

    code = ENVELOPE_INVALID if "eval_config_path" in keys else SCHEMA_INVALID
    return ConfigError(error.path, (replace(each, code=code) for each in error.violations))


def _format_of(keys: Collection[str]) -> Format | None:
    if "config" in keys and ("pytest_paperlab" in keys or "paperlab_space" in keys):
        return Format.RECORD
    run_keys = _meant(keys, _RUN_KEYS, 0.8)
    core, mostly_ours = run_keys & _RUN_CORE, 3 * len(run_keys) > 2 * len(keys)
    if core == _RUN_CORE or (mostly_ours and len(core) + ("mapping" in core) >= 2):
        return Format.RUN
    telling = {"source_run_manifest", "config_status", "eval_config_path"}
    is_envelope = {"family", "execution_backend"} <= set(keys)
    if is_envelope or _meant(keys, telling, 0.87) or len(_meant(keys, _SCORING_SECTIONS, 0.8)) > 2:
        return Format.EVAL
    return None


def _meant(keys: Collection[str], known: set[str], likeness: float) -> set[str]:
    """The known keys that are there, misspelt or not."""
    others = (key.lower() for key in keys if key not in known)
    misspelt = {match for key in others for match in get_close_matches(key, known, 1, likeness)}
    return known.intersection(keys) | misspelt


def is_template(document: Document) -> bool:
    return document.scalar("config_status") == "template"


def load_evaluation(
    kind: Format | None, document: Document | ConfigError, options: "RunOptions", data: Any = None
) -> "Evaluation":
    """From what ``recognise`` returned. Raises ConfigError."""
    if isinstance(document, ConfigError):
        raise document
    if kind is None:
        problem = "is neither a run.yaml nor an eval config"
        remedy = "a run.yaml has mapping, prompt and models; `paperlab init` writes one"
        raise document.error([Violation(problem, remedy)])
    if kind is Format.EVAL:
        from pytest_paperlab.toolcalls.evaluation import tool_evaluation

        if data is not None:
            raise document.error([Violation("takes its tasks from a benchmark, not from `data`")])
        return tool_evaluation(document, options)
    from pytest_paperlab.prompts.evaluation import prompt_evaluation

    path = document.path
    twin = path.with_suffix(".yml" if path.suffix.lower() == ".yaml" else ".yaml")
    if twin.is_file() and recognise(twin)[0] is Format.RUN and not twin.samefile(path):
        problem = f"would share its results folder and snapshot with {twin.name}"
        raise document.error([Violation(problem, "rename one of them")])

    return prompt_evaluation(document, options, data, recorded=kind is Format.RECORD)
