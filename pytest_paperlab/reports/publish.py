"""Writes all of a result's files."""

from pathlib import Path

from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.files import LOCK
from pytest_paperlab.inference.shared import locked
from pytest_paperlab.results.result import Result
from pytest_paperlab.threads import in_thread

REPORT = "report.html"


async def save(evaluation: Evaluation, result: Result) -> None:
    if (folder := evaluation.output_dir) is not None:
        # Two runs at once must not leave some files of each.
        async with locked(folder / LOCK):
            await in_thread(_write_files, folder, evaluation, result)


def _write_files(folder: Path, evaluation: Evaluation, result: Result) -> None:
    from pytest_paperlab.reports.html import write_html

    evaluation.write(result)
    write_html(folder / REPORT, result)
    if evaluation.resolved_config is not None:
        from pytest_paperlab.reports.latex import write_latex
        from pytest_paperlab.reports.workbook import write_workbook

        write_latex(folder / "table.tex", result)
        write_workbook(folder / "results.xlsx", result, evaluation.resolved_config)
