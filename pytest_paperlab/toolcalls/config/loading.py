"""From a file to an EvalConfig."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_paperlab.config.document import Document, read_document, read_yaml
from pytest_paperlab.config.validation import validate
from pytest_paperlab.config.violations import ConfigError, Location, Violation
from pytest_paperlab.toolcalls.config import codes
from pytest_paperlab.toolcalls.config.eval_config import EvalConfig
from pytest_paperlab.toolcalls.config.screening import screen


def load_eval_config(path: Path | str, *, root: Path | str | None = None) -> EvalConfig:
    """Load a scoring config. Raises ConfigError, which lists every violation in file order.

    ``path`` may also be a file that points at one with ``eval_config_path``, or a generation
    config that holds one as its ``eval`` block. A generation config's paths start from ``root``.
    """
    document = _read(Path(path))
    keys = document.top_level_keys
    if "source_run_manifest" in keys or not keys & {"eval", "eval_config_path"}:
        return eval_config_from(document)
    data = read_yaml(document.path, codes.SCHEMA_INVALID)
    block, pointer = data.get("eval"), data.get("eval_config_path")
    if pointer is not None:
        if block is not None or not isinstance(pointer, str):
            problem, remedy = "should be a path, with no eval block beside it", "keep one of them"
            raise document.error([Violation(problem, remedy, ("eval_config_path",))])
        return eval_config_from(_read(Path(root or document.path.parent, pointer.strip())))
    if not isinstance(block, dict) or not block.keys() & {"source_run_manifest", "eval"}:
        return eval_config_from(document)
    if root is None:
        problem = "is a scoring config inside a generation config"
        remedy = "pass the folder that its paths start from as `root`"
        raise document.error([Violation(problem, remedy, ("eval",), codes.PATH_INVALID)])
    return eval_config_from(document, root=Path(root), under=("eval",))


def eval_config_from(
    document: Document, *, root: Path | None = None, under: Location = ()
) -> EvalConfig:
    """The scoring config that a document is, or that it holds ``under`` some keys."""
    document = replace(document, code=codes.SCHEMA_INVALID)
    config, violations = None, []
    try:
        config = validate(EvalConfig, document, under=under, context=root or document.path.parent)
    except ConfigError as error:
        violations = error.violations
    screened = list(_screened(document, under))
    # What is said of a placeholder or a credential is enough; that it is also no URL is noise.
    others = [
        violation
        for violation in violations
        if not any(violation.at[: len(each.at)] == each.at != () for each in screened)
    ]
    if config is None or screened:
        raise document.error([*screened, *others])
    return config


def _screened(document: Document, under: Location) -> Iterator[Violation]:
    data = document.data()
    for key in under:
        data = data[key]
    if isinstance(data, dict) and data.get("config_status") == "template":
        remedy = "fill in every REPLACE_ME_ value, then set it to resolved"
        yield Violation("marks a template, which cannot run", remedy, (*under, "config_status"))
    yield from screen(data, under)


def _read(path: Path) -> Document:
    try:
        return read_document(path, codes.SCHEMA_INVALID if path.is_file() else codes.PATH_INVALID)
    except (OSError, ValueError):
        raise ConfigError(path, [Violation("is no path", code=codes.PATH_INVALID)]) from None
