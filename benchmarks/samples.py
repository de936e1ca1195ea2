"""Seeded rows, and a timer, for the benchmarks that run inside one process."""

import random
import time

_WORDS = [
    "the",
    "parcel",
    "came",
    "late",
    "but",
    "it",
    "works",
    "well",
    "naïve",
    "café",
    "服务",
    "很好",
    "price,",
    '"really"',
    "42",
]


def sample_rows(count, words=25):
    choose = random.Random(count).choices
    return [
        {
            "id": f"r{row}",
            "text": " ".join(choose(_WORDS, k=words)),
            "label": choose(["positive", "negative"])[0],
            "language": choose(["en", "fr", "zh"])[0],
        }
        for row in range(count)
    ]


def cpu_seconds(work, *arguments, **options):
    """The least of up to five calls, stopping once a second has gone; and the last result."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = time.process_time()
        result = work(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times), result
