"""Times writing each report, for two scripted models. Takes two sizes."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path

from harness import print_table
from samples import cpu_seconds, sample_rows

from pytest_paperlab.api import evaluate
from pytest_paperlab.engine.model_run import ModelRun
from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.inference.messages import Backend, Reply
from pytest_paperlab.inference.shared import SharedState
from pytest_paperlab.prompts.evaluation import prompt_evaluation
from pytest_paperlab.reports.html import write_html
from pytest_paperlab.reports.latex import write_latex
from pytest_paperlab.reports.markdown import markdown_section
from pytest_paperlab.reports.workbook import write_workbook

CONFIG = {
    "mapping": {"input": "text", "expected": "label", "id": "id"},
    "prompt": "{text}",
    "models": ["scripted/a", "scripted/b"],
    "metrics": [{"name": "accuracy", "labels": ["positive", "negative"]}],
    "gates": [{"metric": "accuracy", "min": 0.9, "by": "language"}],
}


class Scripted(Backend):
    def __init__(self, model, words):
        self.label = "positive" if model.name == "a" else "negative"
        self.words = words

    async def complete(self, request):
        return Reply(f"{request.messages[-1]['content'] * (self.words // 25)} {self.label}")


def timings(rows, words):
    options = RunOptions(backend=lambda model: Scripted(model, words))
    evaluation = prompt_evaluation(CONFIG, options, sample_rows(rows))
    runs = [ModelRun(evaluation, label, SharedState()) for label in evaluation.labels]
    result = asyncio.run(evaluate(runs))
    assert [model.scores["accuracy"].n_scored for model in result.models.values()] == [rows] * 2
    saving = replace(evaluation, output_dir=Path.cwd())
    saving.prepare()
    writers = {
        "results.json and run.yaml": (saving.write, result),
        "results.xlsx": (write_workbook, Path("results.xlsx"), result, saving.resolved_config),
        "report.html": (write_html, Path("report.html"), result),
        "table.tex": (write_latex, Path("table.tex"), result),
        "Markdown summary": (markdown_section, result),
    }
    return {name: cpu_seconds(*call)[0] for name, call in writers.items()}


def main(small, large):
    cases = {
        f"{small:,} rows": timings(small, 0),
        f"{large:,} rows": timings(large, 0),
        f"{small:,} replies of 2,000 words": timings(small, 2000),
    }
    few, many, _ = cases.values()
    table = [
        [
            name,
            *(f"{case[name]:.3f} s" for case in cases.values()),
            f"{many[name] / few[name]:.0f}x",
        ]
        for name in few
    ]
    headings = ["", *cases, f"time for {large // small}x the rows"]
    print_table("Writing reports for two models: CPU time", headings, table)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
