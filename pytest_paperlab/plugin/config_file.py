"""A config file as a pytest module, so that its tests have fixtures, marks and IDs as any do."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_paperlab.config.document import Document
from pytest_paperlab.config.violations import ConfigError
from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.formats import Format, is_template, load_evaluation
from pytest_paperlab.plugin import items
from pytest_paperlab.plugin.envelopes import Envelopes
from pytest_paperlab.plugin.options import run_options
from pytest_paperlab.text import printable

if TYPE_CHECKING:
    from pytest_paperlab.plugin.file_run import FileRun

#: In processor cycles, as a power of two.
_BLAS_SPIN = "OPENBLAS_THREAD_TIMEOUT"


class ConfigFile(pytest.Module):
    def __init__(
        self, *, kind: Format | None, document: Document | ConfigError, named: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._kind = kind
        self._document = document
        self._named = named
        self._unused: Evaluation | None = None
        self._tests: list[pytest.Item] = []

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        document = self._document
        if isinstance(document, Document) and is_template(document) and not self._named:
            reason = f"{self.path.name} is a template: fill it in and set config_status: resolved"
            pytest.skip(reason, allow_module_level=True)
        try:
            evaluation = self._unused = self.take_evaluation()
        except PaperlabError as error:
            raise self.CollectError(printable(str(error))) from None
        if self._kind is Format.EVAL:
            Envelopes.of(self.config).note(self, items.as_eval_config(evaluation).scoring_path)
        self.add_marker("paperlab")
        self.obj = _module(items.tests_of(self._kind, len(evaluation.labels)), evaluation)
        tests = list(super().collect())
        for test in tests:
            assert isinstance(test, pytest.Function)
            # Otherwise reports would point into our source.
            test.location = (self.nodeid or str(self.path), 0, test.name)
            self._tests.append(test)
        return tests

    def funcnamefilter(self, name: str) -> bool:
        """A project's own `python_functions` must not silently drop its evaluations."""
        return name.startswith("test_")

    def take_evaluation(self) -> Evaluation:
        """An evaluation of this file that nobody else has."""
        evaluation, self._unused = self._unused, None
        return evaluation or load_evaluation(
            self._kind, self._document, run_options(self, self.path.parent)
        )

    @cached_property
    def run(self) -> "FileRun":
        with pytest.MonkeyPatch.context() as patch:
            # This loads NumPy, whose idle threads would each spin for 0.1 s before they slept.
            patch.setenv(_BLAS_SPIN, os.environ.get(_BLAS_SPIN, "16"))
            from pytest_paperlab.plugin.file_run import FileRun

        # pytest 8 collects a file anew for each argument that names it; they share one run.
        parents = dict.fromkeys(item.parent for item in self.session.items)
        files = [
            each for each in parents if isinstance(each, ConfigFile) and each.path == self.path
        ]
        if files[0] is not self:
            return files[0].run
        return FileRun(self, [test for each in files for test in each._tests], self.take_evaluation)


def _module(tests: Iterable[Callable[..., None]], evaluation: Evaluation) -> ModuleType:
    labels = evaluation.labels

    def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
        if items.LABEL in metafunc.fixturenames:
            metafunc.parametrize(items.LABEL, labels)

    module = ModuleType(evaluation.name)
    vars(module).update({each.__name__: each for each in (*tests, pytest_generate_tests)})
    return module
