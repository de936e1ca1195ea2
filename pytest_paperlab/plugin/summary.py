"""What is said at the end of a run: on the terminal, in Markdown and in JSON."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import pytest

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import write_json
from pytest_paperlab.plugin.noticeboard import Noticeboard
from pytest_paperlab.plugin.options import path_option
from pytest_paperlab.reports.grid import grid_lines
from pytest_paperlab.text import printable

JSON_FORMAT = 1

_VERDICT = re.compile(r"(?<=  )(?:passed|FAILED)\b")
_ENDINGS: Mapping[int, str] = {
    pytest.ExitCode.INTERRUPTED: "the run was interrupted, so evaluations may be missing here",
    pytest.ExitCode.NO_TESTS_COLLECTED: "no test was selected",
}


class RunSummary:
    """Built from the workers' notices alone, so it is the same with and without xdist."""

    def __init__(self, notices: Noticeboard | None, tests: Mapping[str, Any]) -> None:
        posted = notices.read("summary") if notices else []
        self._evaluations = sorted(posted, key=lambda notice: notice["order"])
        self._unfinished = notices.read("progress") if notices else []
        self._tests = dict(sorted(tests.items()))
        self._error: str | None = None

    def write_files(self, session: pytest.Session) -> None:
        try:
            if path := path_option(session.config, "paperlab_summary"):
                from pytest_paperlab.reports.markdown import append_summary

                append_summary(path, self._markdown(session.exitstatus))
            if path := path_option(session.config, "paperlab_json"):
                write_json(path, self._json(session.exitstatus))
        except PaperlabError as error:
            self._error = str(error)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _markdown(self, exit_status: int) -> list[str]:
        from pytest_paperlab.reports.markdown import refusal_section

        sections = [each["markdown"] for each in self._evaluations if "markdown" in each]
        told = {
            violation[:100]
            for each in self._evaluations
            for model in each["json"].get("models", {}).values()
            for violation in model["gate_violations"]
        }
        # A red run must never have a summary that is all green.
        refusals = [
            refusal_section(test, each["message"])
            for test, each in self._tests.items()
            if each["message"] and each["message"][:100] not in told
        ]
        if exit_status and not any(each["message"] for each in self._tests.values()):
            why = _ENDINGS.get(exit_status, "see the test log")
            refusals.append(refusal_section("pytest", f"exit status {exit_status:d}: {why}"))
        return [*refusals, *sections]

    def _json(self, exit_status: int) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            "passed": exit_status == 0,
            "tests": self._tests,
            "evaluations": {each["title"]: each["json"] for each in self._evaluations},
        }

    def show(self, terminal: pytest.TerminalReporter) -> None:
        writer = terminal.config.get_terminal_writer()

        def coloured(verdict: re.Match[str]) -> str:
            return writer.markup(verdict[0], **{"green" if verdict[0] == "passed" else "red": True})

        for evaluation in self._evaluations:
            terminal.section(f"paperlab: {printable(evaluation['title'])}", sep="-")
            lines = grid_lines(evaluation["table"], writer.fullwidth)
            for before, line in pairwise(["", *lines, ""] if lines else ()):
                terminal.line(_VERDICT.sub(coloured, line) if before else line, bold=not before)
            for text, colour in evaluation["notes"]:
                terminal.line(printable(text), **({colour: True} if colour else {}))
        if any(each.get("resumable") for each in (*self._evaluations, *self._unfinished)):
            hint = "paperlab: to keep the saved replies and ask only for the rest, run again with"
            terminal.line(f"{hint} --paperlab-cache=reuse", yellow=True)
        if self._error:
            terminal.line(f"paperlab: {printable(self._error)}", red=True)
