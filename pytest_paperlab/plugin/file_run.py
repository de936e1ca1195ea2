"""The selected tests of one config file, and which models may start ahead of their tests."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pytest

from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.options import BackendFactory
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.plugin.board import Board
from pytest_paperlab.plugin.case import Case, refusals_as_failures
from pytest_paperlab.plugin.items import LABEL
from pytest_paperlab.plugin.options import project_path
from pytest_paperlab.plugin.worker import Worker


class FileRun:
    def __init__(
        self,
        file: pytest.Collector,
        tests: Sequence[pytest.Item],
        take_evaluation: Callable[[], Evaluation],
    ) -> None:
        """``tests`` are all of the file's, selected or not."""
        self._variants = _variants(tests)
        self._file = file
        self._take_evaluation = take_evaluation
        self._worker = Worker.of(file.config)
        self._items = [item for item in file.session.items if item in self._variants]
        self._latest = self._items[0]
        #: By variant: each value of a parametrized fixture is an evaluation of its own.
        self._boards: dict[str, Board] = {}
        self._fixtures: dict[str, tuple[RetryPolicy | None, BackendFactory | None]] = {}

    def case(
        self, item: pytest.Item, retry: RetryPolicy | None, backend: BackendFactory | None
    ) -> Case:
        variant, self._latest = self._variants[item], item
        self._fixtures.setdefault(variant, (retry, backend))
        with refusals_as_failures(item):
            board = self._board(variant)
        ahead = [label for each in self._next_in_line(item) if (label := _model_asked(each))]
        return Case(item, board, self._selected(variant), ahead)

    def settle(self) -> None:
        """On leaving the file: cancel what nobody waits for, and write the results."""
        worker = self._worker
        with refusals_as_failures(None):
            for variant in [name for name, board in self._boards.items() if board.cancel()]:
                if self._boards[variant].has_measured(self._selected(variant)):
                    self._boards[variant].write()
                else:
                    # Whoever measures the last model writes; but its turn may never come.
                    self._file.session.addfinalizer(partial(self._write_at_last, variant))
            # A run over many files must not keep all their rows in memory.
            is_over = worker.is_one_of_many or self._latest is self._items[-1]
            if self._boards and is_over and next(worker.items_after(self._latest), None):
                self._boards.clear()
                worker.store.spill()

    def _write_at_last(self, variant: str) -> None:
        with refusals_as_failures(None):
            self._board(variant).write()
        del self._boards[variant]

    def _board(self, variant: str) -> Board:
        if variant not in self._boards:
            evaluation, (retry, backend) = self._take_evaluation(), self._fixtures[variant]
            evaluation.options = replace(evaluation.options, retry=retry, backend=backend)
            if variant:
                evaluation.set_variant(variant)
            # Not the node ID: files outside the rootdir can share one.
            path = project_path(self._file.config, self._file.path)
            title = path.as_posix() + (variant and f"[{variant}]")
            order = self._worker.position(self._items[0])
            self._boards[variant] = Board(self._worker, evaluation, title, order, variant)
        return self._boards[variant]

    def _selected(self, variant: str) -> Sequence[str]:
        """The models whose tests will run; or all, for a comparison that is selected alone."""
        alike = [each for each in self._items if self._variants[each] == variant]
        if any(LABEL in _params(each) for each in alike):
            return list(dict.fromkeys(filter(None, map(_model_asked, alike))))
        compares = any(
            each.name.startswith("test_comparison") and _will_run(each) for each in alike
        )
        return self._boards[variant].evaluation.labels if compares else ()

    def _next_in_line(self, item: pytest.Item) -> Iterator[pytest.Item]:
        """Up to another file's test, since leaving this file cancels what is still running."""
        for later in () if self._worker.is_one_of_many else self._worker.items_after(item):
            if self._variants.get(later) != self._variants[item]:
                return
            yield later


def _params(item: pytest.Item) -> dict[str, Any]:
    callspec = getattr(item, "callspec", None)
    return callspec.params if callspec else {}


def _model_asked(item: pytest.Item) -> str | None:
    return _params(item).get(LABEL) if _will_run(item) else None


def _variants(tests: Sequence[pytest.Item]) -> dict[pytest.Item, str]:
    """Each test's parameters other than its model, as ``name-position``.

    pytest's own indices will not do: for a direct parameter they count the models too.
    """
    seen: defaultdict[object, dict[int, int]] = defaultdict(dict)

    def parts(test: pytest.Item) -> Iterator[str]:
        for name, value in sorted(_params(test).items()):
            if name != LABEL:
                positions = seen[test.parent, test.name.partition("[")[0], name]
                yield f"{name}-{positions.setdefault(id(value), len(positions))}"

    return {test: ".".join(parts(test)) for test in tests}


def _will_run(item: pytest.Item) -> bool:
    """False when in doubt: a model is then asked only by its own test."""
    return not any(
        mark.name == "skip"
        or (mark.name == "skipif" and any(mark.args or (mark.kwargs.get("condition", True),)))
        or (mark.name == "xfail" and not mark.kwargs.get("run", True))
        for mark in item.iter_markers()
    )
