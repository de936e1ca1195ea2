"""The files that only a run.yaml has: results.json and the reproducibility file."""

import json
import math
import platform
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_paperlab import __version__
from pytest_paperlab.canonical import json_bytes
from pytest_paperlab.files import replacing
from pytest_paperlab.prompts.dataset import Dataset
from pytest_paperlab.prompts.reproducibility import write_reproducibility
from pytest_paperlab.results.result import ModelResult, Outcome, Result, Score
from pytest_paperlab.results.summary import model_summary

FORMAT = 1

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def write_outputs(
    folder: Path, result: Result, config: dict[str, Any], dataset: Dataset, source: Path
) -> None:
    environment = {
        "pytest_paperlab": __version__,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }
    data = {"sheet": dataset.sheet, "sha256": dataset.sha256, "rows": len(dataset)}
    models = result.models
    judge_keys = {key: None for model in models.values() for key in model.judgments}
    results = {
        "format": FORMAT,
        "environment": environment,
        "started_at": result.started_at.isoformat(),
        "finished_at": result.finished_at.isoformat(),
        "partial": result.partial,
        "config": config,
        "dataset": {"source": dataset.source, "columns": list(dataset.columns), **data},
        "models": {label: model_summary(model) for label, model in models.items()},
        "scores": {
            label: {key: _score(score, dataset) for key, score in model.scores.items()}
            for label, model in models.items()
        },
        "comparisons": [asdict(comparison) for comparison in result.comparisons],
        "runs": {label: _records(model.outcomes, dataset) for label, model in models.items()},
        "judgments": {
            key: {label: _records(m.judgments.get(key, ()), dataset) for label, m in models.items()}
            for key in judge_keys
        },
    }
    with replacing(folder / "results.json") as draft, draft.open("wb") as file:
        file.writelines(map(json_bytes, _pieces(results)))
        file.write(b"\n")
    record = {
        "created": result.finished_at.isoformat(timespec="seconds"),
        "environment": environment,
        "partial": result.partial,
        "data": {"file": dataset.source, **data},
        "model_versions": {label: _versions(model) for label, model in models.items()},
        "config": config,
    }
    write_reproducibility(folder, source, record)


def _pieces(value: Any) -> Iterator[str]:
    """JSON in pieces, so that the rows never exist in memory twice. An iterator is a list."""
    if isinstance(value, Iterator):
        separator = "["
        while chunk := list(islice(value, 2000)):
            yield separator + _encode(chunk)[1:-1]
            separator = ",\n"
        yield "[]" if separator == "[" else "]"
    elif isinstance(value, dict) and value:
        for index, (key, item) in enumerate(value.items()):
            yield f"{',' if index else '{'}\n{_encode(str(key))}: "
            yield from _pieces(item)
        yield "}"
    else:
        yield _encode(value)


def _score(score: Score, dataset: Dataset) -> dict[str, Any]:
    return {
        "name": score.name,
        "value": score.value,
        "ci_low": score.ci_low,
        "ci_high": score.ci_high,
        "n_scored": score.n_scored,
        "higher_is_better": score.higher_is_better,
        "extra": score.extra,
        "info": score.info,
        "warnings": score.warnings,
        "varying_rows": [dataset.ids[row] for row in score.varying_rows],
        "per_row": [None if math.isnan(value) else value for value in score.per_row.tolist()],
    }


def _records(outcomes: Iterable[Outcome], dataset: Dataset) -> Iterator[dict[str, Any]]:
    for outcome in outcomes:
        reply = outcome.replies[0] if outcome.replies else None
        yield {
            "record_id": dataset.ids[outcome.row],
            "repeat": outcome.repeat,
            "output": outcome.output,
            "error": outcome.error,
            "attempts": outcome.attempts,
            "latency_s": reply and reply.latency_s,
            "input_tokens": reply and reply.input_tokens,
            "output_tokens": reply and reply.output_tokens,
            "cost_usd": reply and reply.cost_usd,
            "model_version": reply and reply.model_version,
            "finish_reason": reply and reply.finish_reason,
            "reused": reply is not None and reply.reused,
        }


def _versions(model: ModelResult) -> list[str]:
    return sorted({reply.model_version for reply in model.replies() if reply.model_version})
