"""A run.yaml as an Evaluation."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from pytest_paperlab.config.document import Document
from pytest_paperlab.config.secrets import remember_secrets_in
from pytest_paperlab.config.validation import validate, violations_of
from pytest_paperlab.config.violations import ConfigError, Violation
from pytest_paperlab.engine.evaluation import Evaluation
from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.engine.sampling import chosen_rows
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import file_stem, typed_path
from pytest_paperlab.inference.estimates import Estimate, estimate_requests, read_log
from pytest_paperlab.inference.local import BATCH_SIZE
from pytest_paperlab.inference.messages import Model, Request
from pytest_paperlab.inference.reply_log import CacheMode, key_maker
from pytest_paperlab.prompts.config import AS_TEXT, RunConfig
from pytest_paperlab.prompts.dataset import Dataset, load_dataset
from pytest_paperlab.prompts.metrics import (
    LlmJudge,
    Metric,
    Sample,
    available_metrics,
    strip_reasoning,
)
from pytest_paperlab.prompts.model_config import ModelConfig
from pytest_paperlab.prompts.reproducibility import Origin, path_from, read_origin
from pytest_paperlab.results.gate_config import column_violations
from pytest_paperlab.threads import in_thread

# Collecting a config must not load NumPy, which these do.
if TYPE_CHECKING:
    from pytest_paperlab.engine.model_run import ModelRun
    from pytest_paperlab.results.result import ModelResult, Result, Rows


@dataclass(frozen=True)
class _Seat:
    """What it takes to ask one model or judge."""

    model: Model
    concurrency: int
    log: Path | None


@dataclass(kw_only=True)
class PromptEvaluation(Evaluation):
    config: RunConfig
    metrics: dict[str, Metric]
    #: A path, DataFrame or list of rows that replaces the config's dataset.
    data: Any = None
    document: Document | None = None
    origin: Origin | None = None

    @property
    def source(self) -> Path:
        return self.origin.source if self.origin else super().source

    @cached_property
    def resolved_config(self) -> dict[str, Any]:
        """With every default written out, and no credential."""
        resolved = self.config.model_dump(mode="json", fallback=repr)
        if isinstance(self.data, Path):
            path = path_from(self.source.parent, self.data)
            resolved["dataset"] = (resolved["dataset"] or {}) | {"path": path}
        elif self.data is not None:
            resolved["dataset"] = None
        return resolved

    def prepare(self) -> "Rows":
        return self._rows

    def row_means(self) -> Collection[str]:
        return [key for key, metric in self.metrics.items() if metric.row_mean]

    async def measure(self, label: str, run: "ModelRun") -> "ModelResult":
        from pytest_paperlab.prompts.asking import Asking, Respondent

        seat, judge_seats = self._seats(label)
        retry = self.config.retry.overridden_by(self.options.retry)
        async with AsyncExitStack() as clients:

            async def respondent(seat: _Seat) -> Respondent:
                opening = run.client(seat.model, retry, seat.log, self._cache_mode)
                client = await clients.enter_async_context(opening)
                return Respondent(client, asyncio.Semaphore(seat.concurrency))

            asking = Asking(
                prompt=self.config.prompt,
                dataset=self._dataset,
                answer_key=self._answer_key,
                metrics=self.metrics,
                repeats=self.config.repeats,
                model=await respondent(seat),
            )
            for key, judge in self._judges.items():
                asking.judges[key] = (judge, await respondent(judge_seats[key]))
            asking.stop_with_judges()
            in_flight = sum(each.concurrency for each in (seat, *judge_seats.values()))
            rows = range(len(self._dataset))
            visited = await run.visit(rows, asking.ask_row, in_flight, asking.row_scores)
        answers, surplus = ([each for row in part for each in row] for part in visited)
        return await in_thread(asking.result, answers, surplus)

    def estimate(self, label: str) -> list[Estimate]:
        from pytest_paperlab.prompts.asking import request_for

        seat, judge_seats = self._seats(label)
        dataset = self._dataset
        rows, _ = chosen_rows(range(len(dataset)), self.options, self.statistics.seed or 0)

        def asked() -> Iterator[tuple[int, int, Request]]:
            for row in rows:
                messages = self.config.prompt.messages(dataset.columns, row)
                yield from ((row, n, request_for(messages, n)) for n in range(self.config.repeats))

        def to_judge(judge: LlmJudge) -> Iterator[Request]:
            backend = self.backend_for(seat.model)
            log = read_log(seat.model, backend, seat.log)
            key_of = key_maker(seat.model, backend.endpoint)
            for row, repeat, request in asked():
                saved = log.get(key := key_of(request))
                # The expected answer stands in for a reply that does not exist yet.
                sample = Sample(
                    row=row,
                    output=strip_reasoning(saved.text or "") if saved else self._rows.expected[row],
                    expected=dataset.answers[row],
                    input=request.messages[-1]["content"],
                    columns=dataset.columns,
                    answer_key=self._answer_key,
                )
                if messages := judge.messages(sample):
                    # Stand-ins may be alike where the replies will not be.
                    yield request_for(messages, repeat) if saved else Request(messages, tag=key)

        def estimate(seat: _Seat, requests: Iterable[Request]) -> Estimate:
            backend, mode = self.backend_for(seat.model), self._cache_mode
            return estimate_requests(
                seat.model, backend, requests, seat.concurrency, seat.log, mode
            )

        judged = (estimate(judge_seats[key], to_judge(each)) for key, each in self._judges.items())
        return [estimate(seat, (request for *_, request in asked())), *judged]

    def write(self, result: "Result") -> None:
        from pytest_paperlab.prompts.outputs import write_outputs

        assert self.output_dir is not None
        write_outputs(self.output_dir, result, self.resolved_config, self._dataset, self.source)

    @property
    def _cache_mode(self) -> CacheMode:
        return self.options.cache or self.config.cache.mode

    @property
    def _answer_key(self) -> list[tuple[str, ...]]:
        return [] if self.config.mapping.expected is None else self._dataset.answers

    @cached_property
    def _judges(self) -> dict[str, LlmJudge]:
        return {key: each for key, each in self.metrics.items() if isinstance(each, LlmJudge)}

    def _seats(self, label: str) -> tuple[_Seat, dict[str, _Seat]]:
        config, folder = self.config, self.source.parent
        if config.cache.path is not None:
            logs: Path | None = typed_path(folder, config.cache.path)
        elif self.origin and self.path and self._cache_mode != "refresh":
            logs = self.path.parent / "replies"
        else:
            logs = self.output_dir and self.output_dir / "replies"

        def seat(entry: ModelConfig, name: str) -> _Seat:
            model = replace(entry.to_model(config.seed, folder), label=name)
            if model.requests_per_minute is None:
                # A limit belongs to the model, under whatever label or role it is asked.
                rates = (each.requests_per_minute for each in config.models if each.id == model.id)
                model = replace(model, requests_per_minute=min(filter(None, rates), default=None))
            usual = max(config.concurrency, BATCH_SIZE if model.provider == "local" else 1)
            return _Seat(
                model, entry.concurrency or usual, logs and logs / f"{file_stem(name)}.jsonl"
            )

        entry = next(model for model in config.models if model.name == label)
        judges = {key: seat(j.model, f"{label}.judge-{key}") for key, j in self._judges.items()}
        return seat(entry, label), judges

    @cached_property
    def _dataset(self) -> Dataset:
        config = self.config
        source = self._dataset_path() if self.data is None else self.data
        sliced_by = [gate.by for gate in config.gates if gate.by]
        as_json = any(metric.json_answers for metric in self.metrics.values())
        dataset = load_dataset(
            source, config.dataset, config.mapping, sliced_by, json_answers=as_json
        )
        found = column_violations(config.gates, dataset.columns)
        if violations := [replace(each, at=("gates", *each.at)) for each in found]:
            raise self._error(violations)
        return dataset

    def _dataset_path(self) -> Path:
        if self.config.dataset is None:
            remedy = "add `dataset: {path: ...}`, or pass `data` from Python"
            raise self._error([Violation("required key is missing", remedy, ("dataset",))])
        path = typed_path(self.source.parent, self.config.dataset.path)
        # Results that were archived or sent on, with the data put beside them.
        if self.origin and self.path and (beside := self.path.with_name(path.name)).exists():
            return beside
        return path

    def _error(self, violations: list[Violation]) -> PaperlabError:
        return self.document.error(violations) if self.document else ConfigError(None, violations)

    @cached_property
    def _rows(self) -> "Rows":
        from pytest_paperlab.results.result import Rows

        dataset, names = self._dataset, self.config.mapping.input
        warnings = list(dataset.warnings)
        if self.origin and self.origin.data_sha256 not in (None, dataset.sha256):
            warnings.append(f"{dataset.source} has changed since this file recorded its hash")
        if len(names) == 1:
            inputs = [cell or "" for cell in dataset.columns[names[0]]]
        else:
            inputs = [
                "\n".join(f"{name}: {cell or ''}" for name, cell in zip(names, cells, strict=True))
                for cells in zip(*(dataset.columns[name] for name in names), strict=True)
            ]
        expected = [" | ".join(answers) for answers in dataset.answers]
        return Rows(dataset.ids, inputs, expected, dataset.columns, warnings)


def prompt_evaluation(
    source: Document | RunConfig | Mapping[str, Any],
    options: RunOptions,
    data: Any = None,
    *,
    recorded: bool = False,
    path: Path | None = None,
) -> PromptEvaluation:
    """``recorded``: the document is a reproducibility file, with the config under ``config``."""
    available = available_metrics(options.plugins)
    document = source if isinstance(source, Document) else None
    path = document.path if document else path
    if document:
        under = ("config",) if recorded else ()
        config = validate(RunConfig, document, under=under, as_text=AS_TEXT, context=available)
    else:
        try:
            config = RunConfig.model_validate(source, context=available)
        except ValidationError as error:
            raise ConfigError(None, violations_of(error, RunConfig)) from None
    for params in [m.params for m in config.models] + [m.params for m in config.metrics]:
        remember_secrets_in(params)
    parent = options.out or (path and path.parent)
    seed = config.seed or 0 if config.statistics.seed is None else config.statistics.seed
    has_expected = config.mapping.expected is not None
    return PromptEvaluation(
        path=path,
        options=options,
        labels=[model.name for model in config.models],
        gates=config.gates,
        statistics=config.statistics.model_copy(update={"seed": seed}),
        output_dir=parent and parent / f"results-{path.stem if path else 'config'}",
        config=config,
        metrics={entry.key: entry.build(available, has_expected) for entry in config.metrics},
        data=data,
        document=document,
        origin=read_origin(document) if document and recorded else None,
    )
