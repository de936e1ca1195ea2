"""`paperlab check`: everything that can be known without a request."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import counted, printable

if TYPE_CHECKING:
    from pytest_paperlab.engine.evaluation import Evaluation


def check(
    paths: Annotated[list[Path], typer.Argument(help="Config files, or folders to search.")],
) -> None:
    """Validate configs and their data, and estimate a run. Sends and writes nothing."""
    from pytest_paperlab.config.secrets import redact
    from pytest_paperlab.engine.options import RunOptions
    from pytest_paperlab.extensions import discover_plugins
    from pytest_paperlab.formats import Format, load_evaluation, recognise
    from pytest_paperlab.toolcalls.config import exit_status

    statuses = []
    for path in (found for given in paths for found in _configs(given)):
        kind, document = recognise(path.absolute())
        try:
            options = RunOptions(dry_run=True, plugins=discover_plugins(path.parent))
            lines = list(_report(path, load_evaluation(kind, document, options)))
        except PaperlabError as error:
            print(printable(redact(f"{path}: refused\n{error.with_code}\n")), file=sys.stderr)
            statuses.append(exit_status(error.code) if kind is Format.EVAL and error.code else 2)
        else:
            print(printable("\n".join(lines)), end="\n\n")
    if statuses:
        raise typer.Exit(statuses[0])


def _configs(path: Path) -> list[Path]:
    from pytest_paperlab.config.document import Document
    from pytest_paperlab.formats import has_config_name, is_own_output, is_template, recognise

    if not path.is_dir():
        return [path]
    configs = []
    for found in sorted(path.rglob("*.y*ml")):
        hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
        if has_config_name(found) and not hidden:
            kind, document = recognise(found)
            if isinstance(document, Document) and is_template(document):
                print(printable(f"{found}: skipped, as it is a template\n"))
            elif kind is not None and not is_own_output(kind, found):
                configs.append(found)
    if not configs:
        raise PaperlabError(f"{path} holds no run.yaml or eval config")
    return configs


def _report(path: Path, evaluation: "Evaluation") -> Iterator[str]:
    from pytest_paperlab.engine.runner import preflight
    from pytest_paperlab.reports.grid import grid_lines
    from pytest_paperlab.reports.terminal import estimates_table

    preflight(evaluation)
    rows = evaluation.prepare()
    yield f"{path}: valid, {counted(len(rows), 'row')}"
    yield from (f"warning: {warning}" for warning in rows.warnings)
    yield from (f"{name}: {value}" for name, value in evaluation.facts().items())
    if reasons := evaluation.non_publication_reasons():
        yield f"not publishable: {', '.join(reasons)}"
    estimates = [each for label in evaluation.labels for each in evaluation.estimate(label)]
    yield "A run would take about:"
    yield from grid_lines(estimates_table(estimates), shutil.get_terminal_size((120, 0)).columns)
