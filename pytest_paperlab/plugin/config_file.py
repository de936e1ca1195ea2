"""A config file as a pytest module, so that its tests have fixtures, marks and IDs as any do."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import Any

import pytest

from pytest_paperlab.config.document import Document
from pytest_paperlab.config.violations import ConfigError
from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.options import BackendFactory
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import file_stem
from pytest_paperlab.formats import Format, is_template, load_evaluation
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.plugin import items
from pytest_paperlab.plugin.board import Board
from pytest_paperlab.plugin.case import Case, refusals_as_failures
from pytest_paperlab.plugin.options import run_options
from pytest_paperlab.plugin.worker import Worker
from pytest_paperlab.text import printable

LABEL = "paperlab_model"


class ConfigFile(pytest.Module):
    def __init__(
        self, *, kind: Format | None, document: Document | ConfigError, named: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._kind = kind
        self._document = document
        self._named = named
        #: By variant: a parametrized fixture makes an evaluation of its own for each value.
        self._boards: dict[str, Board] = {}
        self._spare: Evaluation | None = None
        self._last_run: pytest.Item | None = None

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        document = self._document
        if isinstance(document, Document) and is_template(document) and not self._named:
            reason = f"{self.path.name} is a template: fill it in and set config_status: resolved"
            pytest.skip(reason, allow_module_level=True)
        try:
            evaluation = self._spare = self._load()
        except PaperlabError as error:
            raise self.CollectError(printable(str(error))) from None
        worker = Worker.of(self.config)
        if self._kind is Format.EVAL:
            worker.scoring_configs[self] = items.as_eval_config(evaluation).scoring_path.resolve()
        self.add_marker("paperlab")
        self.obj = _module(items.tests_of(self._kind, len(evaluation.labels)), evaluation)
        tests = list(super().collect())
        for test in tests:
            assert isinstance(test, pytest.Function)
            # Otherwise reports would point into our source.
            test.location = (self.nodeid or str(self.path), 0, test.name)
        return tests

    def funcnamefilter(self, name: str) -> bool:
        """A project's own `python_functions` must not silently drop its evaluations."""
        return name.startswith("test_")

    def case(
        self, item: pytest.Function, retry: RetryPolicy | None, backend: BackendFactory | None
    ) -> Case:
        variant, self._last_run = _variant(item), item
        worker = Worker.of(self.config)
        with refusals_as_failures(item):
            if variant not in self._boards:
                evaluation, self._spare = self._spare or self._load(), None
                evaluation.options = replace(evaluation.options, retry=retry, backend=backend)
                if variant and evaluation.output_dir:
                    evaluation.output_dir /= file_stem(variant)
                title = (self.nodeid or self.path.name) + (variant and f"[{variant}]")
                order = worker.position(self._items[0])
                self._boards[variant] = Board(worker, evaluation, title, order, variant)
        alike = [each for each in self._items if _variant(each) == variant and _will_run(each)]
        labels = {each: label for each in alike if (label := _label(each)) is not None}
        ahead = []
        for later in () if worker.is_one_of_many else worker.items_after(item):
            # Stop at another file's test: leaving this file cancels what is still running.
            if later.parent is not self or _variant(later) != variant:
                break
            if later in labels and not later.get_closest_marker("xfail"):
                ahead.append(labels[later])
        return Case(item, self._boards[variant], list(labels.values()), ahead)

    def settle(self) -> None:
        """On leaving the file: cancel what nobody waits for, and write the results."""
        worker = Worker.of(self.config)
        with refusals_as_failures(None):
            for board in self._boards.values():
                board.settle()
        # A run over many files must not keep all their rows in memory.
        is_over = worker.is_one_of_many or self._last_run is self._items[-1]
        if is_over and self._last_run and next(worker.items_after(self._last_run), None):
            self._boards.clear()
            worker.store.spill()

    @cached_property
    def _items(self) -> list[pytest.Item]:
        """The selected tests of this file."""
        return [item for item in self.session.items if item.parent is self]

    def _load(self) -> Evaluation:
        return load_evaluation(self._kind, self._document, run_options(self))


def _module(tests: Iterable[Callable[..., None]], evaluation: Evaluation) -> ModuleType:
    labels = evaluation.labels

    def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
        if LABEL in metafunc.fixturenames:
            metafunc.parametrize(LABEL, labels)

    module = ModuleType(evaluation.name)
    vars(module).update({each.__name__: each for each in (*tests, pytest_generate_tests)})
    return module


def _label(item: pytest.Item) -> str | None:
    callspec = getattr(item, "callspec", None)
    label: str | None = callspec.params.get(LABEL) if callspec else None
    return label


def _variant(item: pytest.Item) -> str:
    callspec = getattr(item, "callspec", None)
    indices = callspec.indices if callspec else {}
    return ",".join(f"{name}-{indices[name]}" for name in sorted(indices) if name != LABEL)


def _will_run(item: pytest.Item) -> bool:
    """False when in doubt: a model is then asked only by its own test."""
    conditions = (mark.args or (True,) for mark in item.iter_markers("skipif"))
    return not item.get_closest_marker("skip") and not any(map(any, conditions))
