"""table.tex compiles. Needs Debian's texlive-latex-recommended and poppler-utils."""

import subprocess

import pytest

from pytest_paperlab.inference.messages import RequestFailed
from pytest_paperlab.reports.latex import escape, write_latex

from support.scripted_results import right_below, scripted_result

pytestmark = pytest.mark.opt_in

LABELS = ["[base] 50%", "*a&b#c$d", r"\input{x}", "<a|b>", "~^_`--", "naïve Łódź", "通义 👍 ąþ"]


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_awkward_labels(tmp_path, engine):
    models = {label: right_below(3 * at) for at, label in enumerate(LABELS)}
    models["flaky"] = lambda text: "yes" if text == "0" else RequestFailed("bad request")
    metrics = ["chrf", {"name": "exact_match", "label": "[strict]_%", "count_failed": False}]
    result = scripted_result(models, metrics=metrics, statistics={"baseline": LABELS[0]})
    write_latex(tmp_path / "table.tex", result)
    every_character = "\n".join(escape(chr(code)) for code in range(0x2100))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\clearpage "
        + every_character
        + r"\end{document}",
        encoding="utf-8",
    )
    command = [engine, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert compiled.returncode == 0, compiled.stdout[-2000:]
    text = subprocess.check_output(["pdftotext", "-l", "1", "paper.pdf", "-"], cwd=tmp_path)
    for shown in ("[base] 50%", "*a&b#c$d", r"\input{x}", "<a|b>", "Errors in 19 rows"):
        assert shown in " ".join(text.decode().split())
