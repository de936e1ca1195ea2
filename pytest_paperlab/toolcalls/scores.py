"""Graded episodes as the scores that both kinds of evaluation share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_paperlab.results.result import Score
from pytest_paperlab.results.tally import Counts, Floats, ratio
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.episodes.episode import Exchange
from pytest_paperlab.toolcalls.episodes.gates import Grade
from pytest_paperlab.toolcalls.episodes.metrics import Count
from pytest_paperlab.toolcalls.names import REPAIR, contract_metrics


class TaskRecord(NamedTuple):
    """What is kept of an episode. In a held-out run it holds codes and counts only."""

    row: int
    status: str
    #: One object for all the records whose status, gates and counts are equal, and for no others.
    grade: Grade
    counts: tuple[Count, ...]
    repairs: int
    #: For ``candidate_io_cache.jsonl``, if that is written.
    exchanges: Sequence[Exchange] = ()
    #: For ``tool_trace_cache.jsonl``, if that is written: the episode as JSON.
    trace: str | None = None


def scores_of(
    records: Sequence[TaskRecord], row_count: int, config: EvalConfig
) -> dict[str, Score]:
    rows = [record.row for record in records]

    def score(name: str, pairs: Sequence[tuple[int, int]]) -> Score:
        counts = np.zeros((row_count, 2))
        counts[rows] = np.array(pairs, dtype=np.float64).reshape(-1, 2)
        return share_score(name, counts)

    scores = {
        name: score(name, [record.counts[index][:2] for record in records])
        for index, name in enumerate(contract_metrics(config))
    }
    if config.scoring.allow_llm_repair:
        scores[REPAIR] = score(REPAIR, [(record.repairs > 0, 1) for record in records])
        scores[REPAIR].higher_is_better = False
    for each in scores.values():
        each.options = config.scoring.model_dump(exclude={"contract"})
    return scores


def share_score(name: str, counts: Floats) -> Score:
    """``counts`` holds each row's numerator and denominator."""
    scored = int(np.count_nonzero(counts[:, 1]))
    return Score(name=name, tally=Counts(counts), per_row=ratio(counts), n_scored=scored)
