"""The selected tests of one config file, and which models may start ahead of their tests."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pytest

from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.options import BackendFactory
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.plugin.board import Board
from pytest_paperlab.plugin.case import Case, refusals_as_failures
from pytest_paperlab.plugin.items import LABEL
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
        self._items = [item for item in file.session.items if item.parent is file]
        self._latest = self._items[0]
        #: By variant: each value of a parametrized fixture is an evaluation of its own.
        self._boards: dict[str, Board] = {}

    def case(
        self, item: pytest.Item, retry: RetryPolicy | None, backend: BackendFactory | None
    ) -> Case:
        variant, self._latest = self._variants[item], item
        if variant not in self._boards:
            with refusals_as_failures(item):
                self._boards[variant] = self._board(variant, retry, backend)
        alike = [each for each in self._items if self._variants[each] == variant]
        labels = {each: label for each in alike if (label := _label(each)) and _will_run(each)}
        ahead = [labels[each] for each in self._next_in_line(item) if each in labels]
        board, selected = self._boards[variant], list(labels.values())
        names = {getattr(each, "originalname", "") for each in alike if _will_run(each)}
        if "test_comparison" in names and not any(map(_label, alike)):
            selected = list(board.evaluation.labels)
        return Case(item, board, selected, ahead)

    def settle(self) -> None:
        """On leaving the file: cancel what nobody waits for, and write the results."""
        worker = self._worker
        with refusals_as_failures(None):
            for board in self._boards.values():
                board.settle()
            # A run over many files must not keep all their rows in memory.
            is_over = worker.is_one_of_many or self._latest is self._items[-1]
            if self._boards and is_over and next(worker.items_after(self._latest), None):
                self._boards.clear()
                worker.store.spill()

    def _board(
        self, variant: str, retry: RetryPolicy | None, backend: BackendFactory | None
    ) -> Board:
        evaluation = self._take_evaluation()
        evaluation.options = replace(evaluation.options, retry=retry, backend=backend)
        if variant:
            evaluation.set_variant(variant)
        title = (self._file.nodeid or self._file.name) + (variant and f"[{variant}]")
        order = self._worker.position(self._items[0])
        return Board(self._worker, evaluation, title, order, variant)

    def _next_in_line(self, item: pytest.Item) -> Iterator[pytest.Item]:
        """Up to another file's test, since leaving this file cancels what is still running."""
        for later in () if self._worker.is_one_of_many else self._worker.items_after(item):
            if self._variants.get(later) != self._variants[item]:
                return
            yield later


def _params(item: pytest.Item) -> dict[str, Any]:
    callspec = getattr(item, "callspec", None)
    return callspec.params if callspec else {}


def _label(item: pytest.Item) -> str | None:
    return _params(item).get(LABEL)


def _variants(tests: Sequence[pytest.Item]) -> dict[pytest.Item, str]:
    """Each test's parameters other than its model, as ``name-position``.

    pytest's own indices will not do: for a direct parameter they count the models too.
    """
    seen: defaultdict[tuple[str, str], dict[int, int]] = defaultdict(dict)

    def parts(test: pytest.Item) -> Iterator[str]:
        for name, value in sorted(_params(test).items()):
            if name != LABEL:
                positions = seen[test.name.partition("[")[0], name]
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
