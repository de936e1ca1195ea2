"""The ``paperlab`` fixture: an evaluation inside a hand-written test."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pytest

from pytest_paperlab.api import ConfigSource, RunArguments, evaluation_for
from pytest_paperlab.engine.options import BackendFactory
from pytest_paperlab.files import file_stem
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.plugin.board import Board
from pytest_paperlab.plugin.case import Case, refusals_as_failures
from pytest_paperlab.plugin.junit import add_properties, model_properties
from pytest_paperlab.plugin.options import run_options
from pytest_paperlab.plugin.worker import Worker
from pytest_paperlab.results.result import Result


class Paperlab:
    def __init__(
        self, item: pytest.Item, retry: RetryPolicy | None, backend: BackendFactory | None
    ) -> None:
        self._item = item
        with refusals_as_failures(item):
            self._options = replace(run_options(item), retry=retry, backend=backend)
        self._calls = 0

    def __call__(
        self, config: ConfigSource, *, check: bool = True, **arguments: Unpack[RunArguments]
    ) -> Result:
        """Run a config as ``run`` does. Relative paths start at the test's folder.

        A violated gate fails the test, unless ``check`` is false.
        """
        item, worker = self._item, Worker.of(self._item.config)
        if "max_cost" in arguments:
            raise TypeError("under pytest the limit is the whole run's: use --paperlab-max-cost")
        self._calls += 1
        suffix = f" {self._calls}" if self._calls > 1 else ""
        if isinstance(config, str | os.PathLike):
            config = item.path.parent / config
        if isinstance(data := arguments.get("data"), str | os.PathLike):
            arguments["data"] = item.path.parent / data
        with refusals_as_failures(item):
            evaluation = evaluation_for(config, self._options, arguments, self._stand_in(suffix))
            variant = os.urandom(4).hex()
            board = Board(worker, evaluation, item.nodeid + suffix, worker.position(item), variant)
            case = Case(item, board, evaluation.labels)
            case.add_facts()
            case.skip_if_not_asking(evaluation.labels)
            try:
                models = [board.measure(label, evaluation.labels) for label in evaluation.labels]
            except KeyboardInterrupt:
                worker.interrupted = True
                raise
            finally:
                board.cancel()
                result = board.write()
        assert result is not None
        for model in models:
            prefix = f"{model.label}{suffix}." if len(models) > 1 or suffix else ""
            add_properties(item, {prefix + k: v for k, v in model_properties(model).items()})
        case.give_verdict(models if check else ())
        return result

    def _stand_in(self, suffix: str) -> Path:
        """The file that a config made in Python is taken to be; it names results and snapshot."""
        item = self._item
        name = item.nodeid.partition("::")[2].replace("::", ".") + suffix
        return item.path.with_name(f"{item.path.stem}.{file_stem(name)}.yaml")
