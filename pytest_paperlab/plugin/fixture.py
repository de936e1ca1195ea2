"""The ``paperlab`` fixture: an evaluation inside a hand-written test."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pytest

from pytest_paperlab.api import ConfigSource, RunArguments, evaluation_for
from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.options import BackendFactory
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import file_stem
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.plugin.board import Board
from pytest_paperlab.plugin.case import Case, refusals_as_failures
from pytest_paperlab.plugin.junit import add_properties, model_properties
from pytest_paperlab.plugin.options import run_options
from pytest_paperlab.plugin.worker import Worker
from pytest_paperlab.results.result import Result

_PATHS = ("data", "out")
_COMMAND_LINE_WINS = ("cache", "limit", "out")


class Paperlab:
    def __init__(
        self, item: pytest.Item, retry: RetryPolicy | None, backend: BackendFactory | None
    ) -> None:
        self._item = item
        self._retry = retry
        self._backend = backend
        self._calls = 0

    def __call__(
        self, config: ConfigSource, *, check: bool = True, **arguments: Unpack[RunArguments]
    ) -> Result:
        """Run a config as ``run`` does. Relative paths start at the test's folder.

        A violated gate fails the test, unless ``check`` is false.
        """
        item, worker = self._item, Worker.of(self._item.config)
        self._calls += 1
        suffix = f" {self._calls}" if self._calls > 1 else ""
        with refusals_as_failures(item):
            evaluation = self._evaluation(config, arguments, suffix)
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

    def _evaluation(self, config: ConfigSource, arguments: RunArguments, suffix: str) -> Evaluation:
        item, here = self._item, self._item.path.parent
        if "max_cost" in arguments:
            raise PaperlabError("under pytest the limit is the whole run's: --paperlab-max-cost")
        test = item.nodeid.partition("::")[2].replace("::", ".") + suffix
        name = f"{item.path.stem}.{file_stem(test)}"
        # A config made in Python is taken to be a file, which names its results and snapshot.
        path = here / f"{name}.yaml"
        if is_file := isinstance(config, str | os.PathLike):
            config = path = Path(os.path.normpath(here / config))
        options = replace(run_options(item, path.parent), retry=self._retry, backend=self._backend)
        given: Any = {
            key: here / value if key in _PATHS and isinstance(value, str | os.PathLike) else value
            for key, value in arguments.items()
            if key not in _COMMAND_LINE_WINS or not getattr(options, key)
        }
        evaluation = evaluation_for(config, options, given, path)
        if is_file and ("data" in arguments or hasattr(item, "callspec") or suffix):
            evaluation.set_variant(name)
        return evaluation
