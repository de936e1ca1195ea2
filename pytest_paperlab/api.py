"""Running an evaluation from Python."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from pytest_paperlab.engine import runner
from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.jobs import Job
from pytest_paperlab.engine.model_run import ModelRun
from pytest_paperlab.engine.options import BackendFactory, RunOptions
from pytest_paperlab.errors import PaperlabError, suggest
from pytest_paperlab.extensions import discover_plugins
from pytest_paperlab.formats import load_evaluation, recognise
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.inference.shared import SharedState
from pytest_paperlab.prompts.config import RunConfig
from pytest_paperlab.prompts.evaluation import prompt_evaluation
from pytest_paperlab.prompts.metrics import Metric
from pytest_paperlab.reports.publish import save
from pytest_paperlab.results.result import Result
from pytest_paperlab.threads import in_thread

if TYPE_CHECKING:
    import pandas as pd

ConfigSource = RunConfig | Mapping[str, Any] | str | os.PathLike[str]


class RunArguments(TypedDict, total=False):
    #: Replaces the config's dataset.
    data: "pd.DataFrame | Sequence[Mapping[str, Any]] | str | os.PathLike[str]"
    #: Custom metrics, made with ``@metric``, that the config may name.
    metrics: Sequence[type[Metric]]
    #: The folder to put the results folder in. By default that of the config file; a config
    #: made in Python writes nothing without it.
    out: str | os.PathLike[str]
    cache: Literal["refresh", "reuse", "replay"]
    limit: int
    early_stop: bool
    max_cost: float
    snapshot_update: bool
    force_litellm: bool
    retry: RetryPolicy
    backend: BackendFactory


def run(config: ConfigSource, **arguments: Unpack[RunArguments]) -> Result:
    """Run a config, or a file of either format. A violated gate shows in ``Result.passed``.

    Raises PaperlabError for what is refused before the first request.
    """
    return _start(config, arguments).result()


async def arun(config: ConfigSource, **arguments: Unpack[RunArguments]) -> Result:
    """``run``, for async code."""
    job = await in_thread(_start, config, arguments)
    try:
        return await asyncio.wrap_future(job.future)
    finally:
        job.cancel()


def _start(config: ConfigSource, arguments: RunArguments) -> Job[Result]:
    folder = Path(config).parent if isinstance(config, str | os.PathLike) else None
    evaluation = evaluation_for(config, RunOptions(plugins=discover_plugins(folder)), arguments)
    shared = SharedState(max_cost=evaluation.options.max_cost)
    return Job(evaluate([ModelRun(evaluation, label, shared) for label in evaluation.labels]))


def evaluation_for(
    config: ConfigSource, base: RunOptions, arguments: RunArguments, path: Path | None = None
) -> Evaluation:
    """``path`` is where a config made in Python is taken to be."""
    changes: dict[str, Any] = dict(arguments)
    for name in changes.keys() - (known := RunArguments.__annotations__):
        raise PaperlabError(f"there is no argument {name!r}; {suggest(name, known)}")
    data, metrics = changes.pop("data", None), changes.pop("metrics", ())
    if changes.get("out") is not None:
        changes["out"] = Path(changes["out"]).resolve()
    plugins = [*base.plugins, SimpleNamespace(pytest_paperlab_metrics=lambda: metrics)]
    options = replace(base, plugins=plugins, **changes)
    if isinstance(data, str | os.PathLike):
        data = Path(data)
    if isinstance(config, str | os.PathLike):
        return load_evaluation(*recognise(Path(config).absolute()), options, data)
    return prompt_evaluation(config, options, data, path=path)


async def evaluate(runs: Sequence[ModelRun]) -> Result:
    """Measure an evaluation's models side by side, compare them, and write the files."""
    evaluation, started_at = runs[0].evaluation, datetime.now(UTC)
    await in_thread(evaluation.prepare)
    if reason := await in_thread(evaluation.skip_reason):
        raise PaperlabError(f"nothing was run: {reason}")
    await in_thread(runner.begin, evaluation)
    measured = await asyncio.gather(*map(runner.measure, runs), return_exceptions=True)
    models = {}
    for model in measured:
        if isinstance(model, BaseException):
            raise model
        models[model.label] = model
    comparisons = await in_thread(runner.compare, evaluation, models)
    result = await in_thread(runner.assemble, evaluation, models, comparisons, started_at)
    await save(evaluation, result)
    return result
