"""Which rows a run visits, and in what order."""

import random
from collections.abc import Sequence

from pytest_paperlab.engine.options import RunOptions


def chosen_rows(
    rows: Sequence[int], options: RunOptions, seed: int, shuffled: bool = False
) -> tuple[Sequence[int], str | None]:
    """The rows to visit, the same for every model; and why they are not all, if they are not."""
    total, reasons = len(rows), []
    if shuffled or options.limit is not None:
        rows = random.Random(seed).sample(rows, total)
    if options.limit is not None and options.limit < total:
        rows = rows[: options.limit]
        reasons.append(f"a sample of {len(rows):,} of {total:,} rows")
    if options.shard is not None:
        index, count = options.shard
        rows = rows[index - 1 :: count]
        reasons.append(f"shard {index}/{count}, {len(rows):,} of {total:,} rows")
    return rows, "; ".join(reasons) or None
