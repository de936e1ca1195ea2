"""A process that runs evaluations: the only one in a plain run, or one of xdist's workers."""

from collections.abc import Generator, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import pytest

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import writing
from pytest_paperlab.inference.shared import SharedState
from pytest_paperlab.plugin.controller import Controller
from pytest_paperlab.plugin.noticeboard import Noticeboard
from pytest_paperlab.plugin.store import Store

_OUR_FIXTURES = ("paperlab_model", "paperlab_case")
_HERE = Path(__file__).parent


class Verdict(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """A failure whose text is the whole report, so that its first line is what dashboards show."""

    def __init__(self, text: str) -> None:
        super().__init__(text, pytrace=False)


class Worker:
    NAME = "paperlab-worker"

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.is_one_of_many = hasattr(config, "workerinput")
        self.interrupted = False
        #: Whether the current test has fixtures that will be torn down when it ends.
        self.has_test_fixtures = False
        self._positions: dict[pytest.Item, int] = {}

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        worker = config.pluginmanager.get_plugin(cls.NAME)
        if not isinstance(worker, cls):
            worker = cls(config)
            config.pluginmanager.register(worker, cls.NAME)
        return worker

    @cached_property
    def folder(self) -> Path:
        if self.is_one_of_many:
            named = self.config.workerinput["paperlab_folder"]  # type: ignore[attr-defined]
            if named is None or (
                self.config.option.paperlab_shared_dir and not Path(named).exists()
            ):
                raise PaperlabError(
                    "remote workers need a folder that they and the controller all see under the "
                    "same path, or a model would be asked twice; name it with --paperlab-shared-dir"
                )
            folder = Path(named)
        else:
            controller = self.config.pluginmanager.get_plugin(Controller.NAME)
            assert isinstance(controller, Controller)
            folder = controller.folder
        with writing(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    @cached_property
    def notices(self) -> Noticeboard:
        return Noticeboard(self.folder)

    @cached_property
    def store(self) -> Store:
        return Store(self.folder, shared=self.is_one_of_many)

    @cached_property
    def shared(self) -> SharedState:
        max_cost, run_id = self.config.option.paperlab_max_cost, self.folder.name[-12:]
        return SharedState(self.folder if self.is_one_of_many else None, max_cost, run_id)

    def position(self, item: pytest.Item) -> int:
        if not self._positions:
            self._positions = {each: index for index, each in enumerate(item.session.items)}
        return self._positions[item]

    def items_after(self, item: pytest.Item) -> Iterator[pytest.Item]:
        return islice(item.session.items, self.position(item) + 1, None)

    def pytest_runtest_logstart(self) -> None:
        self.has_test_fixtures = False

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function" and fixturedef.argname not in _OUR_FIXTURES:
            self.has_test_fixtures = True
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo and call.excinfo.value
        # The place to show is the user's test, not our source.
        path, line = str(item.path), (item.location[1] or 0) + 1
        if isinstance(error, Verdict) and (crash := getattr(report.longrepr, "reprcrash", None)):
            crash.path, crash.lineno, crash.message = path, line, error.msg
        elif isinstance(report.longrepr, tuple) and Path(report.longrepr[0]).parent == _HERE:
            report.longrepr = (path, line, report.longrepr[2])
        return report

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest's own way of stopping at `--sw` or `-x` is a subclass.
        self.interrupted = excinfo.type is KeyboardInterrupt
