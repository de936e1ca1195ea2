"""The process that talks to the user: the only one in a plain run, the controller under xdist."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_paperlab.plugin.options import path_option

if TYPE_CHECKING:
    from pytest_paperlab.plugin.noticeboard import Noticeboard
    from pytest_paperlab.plugin.summary import RunSummary

#: Where pytest's cache keeps the tests for `--lf`.
_LAST_FAILED = "cache/lastfailed"


class Controller:
    """Until an evaluation turns up it imports, prints and writes nothing."""

    NAME = "paperlab-controller"

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._shared_dir = path_option(config, "paperlab_shared_dir")
        self._has_remote_workers = False
        self._has_seen_tests = False
        self._shows_progress = False
        #: Outcome and first line of the failure, by test ID.
        self._tests: dict[str, dict[str, str | None]] = {}
        self._summary: RunSummary | None = None
        self._failed_before: dict[str, bool] = {}

    @cached_property
    def folder(self) -> Path:
        """The run's folder. Whoever first needs it creates it."""
        parent = self._shared_dir or Path(tempfile.gettempdir())
        return parent / f"paperlab-{os.urandom(8).hex()}"

    @property
    def _notices(self) -> "Noticeboard | None":
        if "folder" not in vars(self) or not self.folder.exists():
            return None
        from pytest_paperlab.plugin.noticeboard import Noticeboard

        return Noticeboard(self.folder)

    def pytest_sessionstart(self) -> None:
        config = self._config
        gives_no_verdict = config.option.paperlab_dry_run or config.option.paperlab_shard
        if gives_no_verdict and hasattr(config, "cache"):
            self._failed_before = config.cache.get(_LAST_FAILED, {})

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._has_remote_workers = any(not spec.popen or spec.via for spec in specs)
        if self._shared_dir is not None:
            try:
                self.folder.mkdir(mode=0o770, parents=True)
            except OSError as error:
                raise pytest.UsageError(f"--paperlab-shared-dir: {error}") from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        usable = self._shared_dir is not None or not self._has_remote_workers
        node.workerinput["paperlab_folder"] = str(self.folder) if usable else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        first, self._has_seen_tests = not self._has_seen_tests, True
        if first and any("::test_model[" in each or "::test_candidate[" in each for each in ids):
            from pytest_paperlab.plugin.scheduling import give_each_model_a_worker

            give_each_model_a_worker(self._config, ids)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed and report.nodeid.lower().endswith((".yaml", ".yml")):
            self._record(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_ours = "paperlab" in report.keywords
        if is_ours and not self._shows_progress:
            from pytest_paperlab.plugin.progress import show_progress

            self._shows_progress = True
            show_progress(self._config, self.folder)
        # A crashed worker's report comes from xdist, in the phase "???".
        if (is_ours or str(report.when) == "???") and (report.when == "call" or not report.passed):
            self._record(report)

    def _record(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        outcome = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
        message = report.longreprtext.strip().partition("\n")[0] if report.failed else None
        # The first failure stands: a teardown follows, and tests outside the rootdir share IDs.
        if self._tests.get(report.nodeid, {}).get("outcome") != "failed":
            self._tests[report.nodeid] = {"outcome": outcome, "message": message}

    def pytest_keyboard_interrupt(self) -> None:
        # A CI runner signals this process alone, and xdist gives its workers ten seconds.
        if notices := self._notices:
            notices.post("interrupt", "all", True)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._keep_last_failed()
        option = self._config.option
        if (notices := self._notices) or option.paperlab_summary or option.paperlab_json:
            from pytest_paperlab.plugin.summary import RunSummary

            self._summary = RunSummary(notices, self._tests)
            self._summary.write_files(session)

    def _keep_last_failed(self) -> None:
        """pytest forgets a failure once its test is skipped, and `--lf` would then buy it all."""
        skipped = (test for test, each in self._tests.items() if each["outcome"] == "skipped")
        if kept := {test: True for test in skipped if test in self._failed_before}:
            cache = self._config.cache
            cache.set(_LAST_FAILED, cache.get(_LAST_FAILED, {}) | kept)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary is not None:
            self._summary.show(terminalreporter)

    def pytest_unconfigure(self) -> None:
        if "folder" in vars(self):
            shutil.rmtree(self.folder, ignore_errors=True)
