"""Time scoring beside paperlab-space, compare the numbers, and time each metric alone.

    python benchmarks/scoring.py --peer-python PATH    # side by side, with default statistics
    python benchmarks/scoring.py --alone               # each of our metrics, at several sizes

Times are CPU seconds from finished replies to scores, intervals and paired tests. Each side runs
in a process of its own, after a small run that pays for the imports. No request is sent.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import accumulate
from typing import Any

MODELS = ("a", "b", "c")
LABELS = ["positive", "negative", "neutral", "mixed"]
SCHEMA = {"type": "object", "required": ["name"], "properties": {"count": {"type": "integer"}}}

#: Each metric's options, and the kind of reply that it is timed on.
SHARED = {
    "exact_match": ({}, "answer"),
    "accuracy": ({"labels": LABELS}, "label"),
    "f1": ({"labels": LABELS}, "label"),
    "token_f1": ({}, "text"),
    "rouge1": ({}, "text"),
    "rouge2": ({}, "text"),
    "rougeL": ({}, "text"),
    "bleu": ({}, "text"),
    "chrf": ({}, "text"),
    "llm_judge": ({"model": "openai/judge"}, "verdict"),
}
OURS_ONLY = {
    "numeric": ({}, "number"),
    "contains": ({}, "label"),
    "regex": ({"pattern": r"\d+\.$"}, "number"),
    "json_match": ({}, "json"),
    "json_schema": ({"schema": SCHEMA}, "json"),
}
METRICS: dict[str, tuple[dict[str, Any], str]] = {**SHARED, **OURS_ONLY}

Data = tuple[list[str], dict[str, list[str]]]
Figures = list[float]


def make_data(kind: str, rows: int, words: int) -> Data:
    """Answers, and three models' replies of about ``words`` words; the same in any process."""
    draw = random.Random(rows + words)
    vocabulary = ["".join(draw.choices("bcdefghiklmprstuy", k=2 + n % 7)) for n in range(5000)]
    frequency = list(accumulate(1 / rank for rank in range(1, 5001)))

    def prose(length: int = words) -> str:
        return " ".join(draw.choices(vocabulary, cum_weights=frequency, k=length))

    def answer() -> str:
        if kind == "label":
            return draw.choice(LABELS)
        if kind == "number":
            return str(draw.randrange(10**5))
        if kind == "json":
            return json.dumps({"name": prose(2), "count": draw.randrange(9), "note": prose()})
        return f"{prose(words // 2).capitalize()}, {prose(words // 2)}." if long else prose(2)

    def reply(right: str, skill: float) -> str:
        if kind == "verdict":
            return f"{prose()}\nScore: {draw.randint(1, 5)}"
        if long:
            return " ".join(word if draw.random() < skill else prose(1) for word in right.split())
        said = right if draw.random() < skill else answer()
        if kind == "json":
            return f"Here it is:\n```json\n{said}\n```"
        if kind == "answer":
            return f"{said.title()}." if said == right else prose()
        return f"{prose().capitalize()}, so {said}."

    long = kind == "text"
    answers = [answer() for _ in range(rows)]
    skills = dict(zip(MODELS, (0.70, 0.705, 0.72), strict=True))
    return answers, {name: [reply(each, skills[name]) for each in answers] for name in MODELS}


def ours(name: str, data: Data, statistics: bool = True) -> Callable[[], Figures]:
    from pytest_paperlab.prompts.metrics import Sample, available_metrics, strip_reasoning
    from pytest_paperlab.results.result import ModelResult, Outcome
    from pytest_paperlab.results.statistics import add_intervals, compare_models
    from pytest_paperlab.results.statistics_config import StatisticsConfig

    answers, replies = data
    key = [(answer,) for answer in answers]
    outcomes = [Outcome(row, "") for row in range(len(answers))]
    metric, config = available_metrics([])[name](**METRICS[name][0]), StatisticsConfig()

    def work() -> Figures:
        models, figures = [], []
        for label, texts in replies.items():
            samples = [
                Sample(row=row, output=text, verdict=text, expected=key[row], answer_key=key)
                for row, text in enumerate(map(strip_reasoning, texts))
            ]
            score = metric.score(samples, len(key))
            if not statistics:
                break
            add_intervals([score], config)
            figures += [score.value, score.ci_low, score.ci_high]
            scores = {name: score}
            models.append(ModelResult(label=label, model_id="", outcomes=outcomes, scores=scores))
        return figures + [each.p_adjusted for each in compare_models(models, config)]

    return work


def peer(name: str, data: Data) -> Callable[[], Figures]:
    import paperlab_space as space

    answers, replies = data
    config = space.RunConfig(
        mapping=space.ColumnMapping(input="q", expected="answer"),
        prompt="{q}",
        models=[f"openai/{label}" for label in MODELS],
        metrics=[{"name": name, **METRICS[name][0]}],
    )
    table = space.Dataset.from_records([{"q": "q", "answer": answer} for answer in answers])
    outputs = {
        label: [space.RowOutput(str(row), text) for row, text in enumerate(texts, 1)]
        for label, texts in replies.items()
    }
    runs = {
        label: space.ModelRun(model, outputs[label])
        for label, model in zip(MODELS, config.models, strict=True)
    }
    results = space.RunResults(config, table.map(config.mapping), runs, judgments={name: outputs})

    def work() -> Figures:
        results.scores = space.score(results)
        scores = [results.scores[label][name] for label in MODELS]
        figures = [x for score in scores for x in (score.value, score.ci_low, score.ci_high)]
        return figures + [each.p_adjusted for each in space.stats.compare(results)]

    return work


def timed(work: Callable[[], Figures]) -> tuple[float, Figures]:
    start = time.process_time()
    figures = work()
    return time.process_time() - start, figures


def in_process(python: str, side: str, name: str, options: argparse.Namespace) -> Any:
    sizes = ["--rows", str(options.rows), "--words", str(options.words)]
    command = [python, __file__, "--side", side, *sizes, name]
    environment = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return json.loads(subprocess.check_output(command, env=environment))


def side_by_side(options: argparse.Namespace) -> None:
    print(f"{options.rows:,} rows x {len(MODELS)} models, about {options.words} words a reply\n")
    print("| metric | ours, s | paperlab-space, s | ratio | largest difference in any figure |")
    print("|---|---|---|---|---|")
    for name in options.metrics or SHARED:
        mine, figures = in_process(sys.executable, "ours", name, options)
        theirs, others = in_process(options.peer_python, "peer", name, options)
        gap = max(abs(a - b) for a, b in zip(figures, others, strict=True))
        print(f"| {name} | {mine:.2f} | {theirs:.2f} | {theirs / mine:.1f}x | {gap:.0e} |")


def alone(options: argparse.Namespace) -> None:
    rows, words = options.rows, options.words
    sizes = [(rows // 10, words), (rows * 10, words), (rows // 50, words * 100)]
    print("Microseconds a reply, without statistics\n")
    print("| metric |", " | ".join(f"{n:,} rows of {w:,} words" for n, w in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    data: dict[str, list[Data]] = {}
    for name in options.metrics or METRICS:
        kind = METRICS[name][1]
        if kind not in data:
            data = {kind: [make_data(kind, *size) for size in sizes]}
        ours(name, make_data(kind, 20, 4))()
        times = [timed(ours(name, each, False))[0] / len(each[0]) for each in data[kind]]
        print(f"| {name} |", " | ".join(f"{each * 1e6:,.0f}" for each in times), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--peer-python", help="an interpreter that has paperlab-space 1.0.0")
    mode.add_argument("--alone", action="store_true")
    mode.add_argument("--side", choices=["ours", "peer"], help=argparse.SUPPRESS)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--words", type=int, default=20)
    parser.add_argument("metrics", nargs="*", help="by default, all")
    options = parser.parse_args()
    if options.side:
        (name,) = options.metrics
        side, kind = ours if options.side == "ours" else peer, METRICS[name][1]
        side(name, make_data(kind, 20, 4))()
        print(json.dumps(timed(side(name, make_data(kind, options.rows, options.words)))))
    elif options.alone:
        alone(options)
    else:
        side_by_side(options)


if __name__ == "__main__":
    main()
