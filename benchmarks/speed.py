"""Measures this package beside its peers and its targets, and prints Markdown tables."""

import argparse
import json
import os
import platform
import subprocess
from dataclasses import replace
from pathlib import Path

from environments import OURS, Environments
from harness import (
    HERE,
    SCORE,
    USAGE_HEADINGS,
    Bench,
    Job,
    Usage,
    median_usage,
    open_bench,
    print_table,
)

PEERS = ("pydantic-evals", "lm-eval", "paperlab-space", "inspect")
LATENCY_MS = 200


def report(title: str, usages: dict[str, Usage], *findings: tuple[str, str, bool]) -> None:
    """A finding is a figure, its target, and whether that was met."""
    first = next(iter(usages.values()))
    rows = [
        [name, *usage.cells(), f"{usage.wall / first.wall:.2f}x"] for name, usage in usages.items()
    ]
    print_table(title, ["", *USAGE_HEADINGS, "wall, against the first"], rows)
    for figure, target, met in findings:
        print(f"- {figure} (target: {target}): {'met' if met else '**missed**'}")
    print(flush=True)


def measured(bench: Bench, jobs: dict[str, Job], runs: int) -> dict[str, Usage]:
    return dict(zip(jobs, bench.measure(list(jobs.values()), runs), strict=True))


def paperlab_space(bench: Bench, rows: int) -> Job:
    folder = bench.suite(rows)

    def is_right(_: str) -> bool:
        scores = json.loads((folder / "results-run" / "results.json").read_text())["scores"]
        return scores["model-0"]["exact_match"]["value"] == SCORE

    program = bench.environments.program("paperlab-space", "paperlab-space")
    return Job([program, "run", "run.yaml", "--yes"], folder, rows, is_right)


def beside_peers(bench: Bench, rows: int, target: float, slow_runs: int) -> None:
    quick = {
        OURS: bench.ours(rows),
        "bare aiohttp loop": bench.script(OURS, "bare_aiohttp.py", rows),
        "pydantic-evals": bench.script("pydantic-evals", "with_pydantic_evals.py", rows),
        "lm-eval": bench.script("lm-eval", "with_lm_eval.py", rows),
    }
    slow = {
        "paperlab-space": paperlab_space(bench, rows),
        "inspect": bench.script("inspect", "with_inspect.py", rows),
    }
    usages = measured(bench, quick, 7) | measured(bench, slow, slow_runs)
    fastest = min(PEERS, key=lambda peer: usages[peer].wall)
    ratio = usages[fastest].wall / usages[OURS].wall
    finding = f"{ratio:.2f}x as fast as {fastest}, the fastest peer", f"{target}x", ratio >= target
    report(f"{rows:,} rows, instant replies, concurrency 64", usages, finding)


def small(bench: Bench) -> None:
    beside_peers(bench, 20, target=2, slow_runs=3)


def large(bench: Bench) -> None:
    beside_peers(bench, bench.rows(5000), target=5, slow_runs=1)


def latency(bench: Bench) -> None:
    rows = bench.rows(10_000)
    usages = measured(bench, {"start-up (4 instant rows)": bench.ours(4)}, 5)
    usages |= measured(bench, {f"{rows:,} rows": bench.ours(rows, latency_ms=LATENCY_MS)}, 1)
    start_up, run = usages.values()
    ideal = rows * LATENCY_MS / 1000 / 64
    ratio = (run.wall - start_up.wall) / ideal
    figure = (
        f"the whole process less start-up takes {ratio:.3f}x the ideal {ideal:.2f} s, "
        f"and the requests alone {run.asking / ideal:.3f}x"
    )
    report("200 ms replies, concurrency 64", usages, (figure, "1.05x", ratio <= 1.05))


def models(bench: Bench) -> None:
    rows = bench.rows(1000)

    def job(count: int, *options: str) -> Job:
        return bench.ours(rows, *options, models=count, latency_ms=LATENCY_MS, concurrency=16)

    jobs = {"1 model": job(1), "8 models": job(8), "8 models, -n 8": job(8, "-n", "8")}
    usages = measured(bench, jobs, 1)
    one, plain, spread = usages.values()
    ratios = {
        "plain, whole process": plain.wall / one.wall,
        "-n 8, from the first request to the last reply": spread.asking / one.asking,
    }
    findings = ((f"{how}: {x:.2f}x one model", "1.25x", x <= 1.25) for how, x in ratios.items())
    report(f"{rows:,} rows a model, 200 ms replies, concurrency 16", usages, *findings)


def litellm(bench: Bench) -> None:
    for rows, runs in ((20, 3), (bench.rows(5000), 1)):
        jobs = {
            "bare LiteLLM loop": bench.script(OURS, "bare_litellm.py", rows),
            "--paperlab-backend=litellm": bench.ours(rows, "--paperlab-backend=litellm"),
        }
        usages = measured(bench, jobs, runs)
        bare, ours = usages.values()
        ratio = ours.wall / bare.wall
        finding = f"{ratio:.2f}x the bare loop", "1.1x", ratio <= 1.1
        report(f"The LiteLLM route, {rows:,} rows", usages, finding)


def replay(bench: Bench) -> None:
    rows = bench.rows(100_000)
    live = bench.ours(rows)
    saved = replace(live, command=[*live.command, "--paperlab-cache=replay"], requests=0)
    usages = measured(bench, {"asked": live}, 1) | measured(bench, {"replayed": saved}, 3)
    rate = rows / usages["replayed"].wall
    figure = f"{rate:,.0f} rows/s over the whole process, with statistics and all outputs"
    report(f"Replay of {rows:,} replies", usages, (figure, "10,000", rate >= 10_000))


def scale(bench: Bench) -> None:
    sizes = (bench.rows(10_000), bench.rows(100_000))
    jobs = {f"{rows:,} rows": bench.ours(rows, models=2) for rows in sizes}
    usages = measured(bench, jobs, 1)
    tenth, whole = usages.values()
    time, memory = whole.wall / tenth.wall, whole.memory / tenth.memory
    report(
        "Two models at ten times the size",
        usages,
        (f"{whole.memory:.0f} MB", "under 500 MB", whole.memory < 500),
        (f"{time:.1f}x the time", "11x", time <= 11),
        (f"{memory:.1f}x the memory", "11x", memory <= 11),
    )


def collection(bench: Bench) -> None:
    config = (
        "dataset:\n  path: data.csv\nmapping:\n  input: text\n  expected: label\n  id: id\n"
        "prompt: 'Review {n}: {{text}}'\nmodels:\n  - openai/model-{n}\nmetrics:\n"
        "  - name: accuracy\n    labels: [positive, negative]\n"
        "gates:\n  - {{metric: accuracy, min: 0.8}}\n"
    )
    test = "def test_it():\n    assert {n} >= 0\n"

    def job(name: str, text: str, tests: int) -> Job:
        folder = bench.folder()
        for n in range(200):
            (folder / name.format(n=n)).write_text(text.format(n=n))
        command = [bench.pytest(), "--collect-only", "-q"]
        return Job(command, folder, 0, lambda out: f"{tests} tests collected" in out)

    jobs = {
        "200 one-test Python files": job("test_{n}.py", test, 200),
        "200 configs": job("{n}.run.yaml", config, 400),
    }
    usages = measured(bench, jobs, 7)
    python, configs = usages.values()
    ratio = configs.wall / python.wall
    report("Collection", usages, (f"{ratio:.2f}x the Python files", "2x", ratio <= 2))


def unused(bench: Bench) -> None:
    folder = bench.folder()
    (folder / "test_it.py").write_text("def test_it():\n    pass\n")

    def job(*options: str) -> Job:
        return Job([bench.pytest(), *options], folder, 0, lambda out: "1 passed" in out)

    usages = measured(bench, {"-p no:paperlab": job("-p", "no:paperlab"), "installed": job()}, 21)
    without, installed = usages.values()
    added = (installed.wall - without.wall) * 1000
    report("Installed but unused", usages, (f"{added:.0f} ms added", "under 30 ms", added < 30))


def interfaces(bench: Bench) -> None:
    python, paperlab = (bench.environments.program(OURS, name) for name in ("python", "paperlab"))
    script = (
        "from pytest_paperlab import run\n"
        "print(run('run.yaml').models['model-0'].scores['exact_match'].value)"
    )

    def command(folder: Path, shows: str, *arguments: str) -> Job:
        return Job([paperlab, *arguments], folder, 0, lambda out: shows in out)

    def jobs(rows: int) -> dict[str, Job]:
        folder = bench.suite(rows)
        write_conversations(folder / "chats.jsonl", rows)
        return {
            "pytest": bench.ours(rows),
            "pytest -n 2": bench.ours(rows, "-n", "2"),
            "run()": Job([python, "-c", script], folder, rows, lambda out: out == f"{SCORE}\n"),
            "paperlab check": command(folder, f"{rows:,} rows", "check", "run.yaml"),
            "paperlab init": command(folder, "new.yaml", "init", "data.csv", "--output=new.yaml"),
            "paperlab build": command(folder, f"{rows:,} tasks", "build", "chats.jsonl", "--out=b"),
        }

    for rows, runs in ((48, 3), (bench.rows(30_000), 1)):
        # New folders for each round, since init and build overwrite nothing.
        rounds = [measured(bench, jobs(rows), 1) for _ in range(runs)]
        usages = {name: median_usage([each[name] for each in rounds]) for name in rounds[0]}
        report(f"Each interface, {rows:,} rows", usages)


def write_conversations(path: Path, count: int) -> None:
    parameters = {"type": "object", "properties": {"order": {"type": "integer"}}}
    tools = [{"type": "function", "function": {"name": "track", "parameters": parameters}}]
    with path.open("w") as file:
        for order in range(count):
            function = {"name": "track", "arguments": json.dumps({"order": order})}
            messages = [
                {"role": "user", "content": f"Where is order {order}?"},
                {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]},
                {"role": "tool", "tool_call_id": "c", "content": "In transit."},
                {"role": "assistant", "content": "It is on its way."},
            ]
            print(json.dumps({"messages": messages, "tools": tools}), file=file)


def formats(bench: Bench) -> None:
    _in_our_environment(bench, "formats.py")


def reports(bench: Bench) -> None:
    _in_our_environment(bench, "reports.py")


def _in_our_environment(bench: Bench, script: str) -> None:
    sizes = (str(bench.rows(1000)), str(bench.rows(100_000)))
    command = [bench.environments.program(OURS), HERE / script, *sizes]
    subprocess.run(command, cwd=bench.folder(), check=True)


_TARGETS = (small, large, latency, models, litellm, replay, scale, collection, unused)
BENCHMARKS = {each.__name__: each for each in (*_TARGETS, interfaces, formats, reports)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {' '.join(BENCHMARKS)}")
    parser.add_argument(
        "--envs",
        type=Path,
        default=Path.home() / ".cache" / "paperlab-benchmarks",
        help="the folder of the virtual environments, which are made when first needed",
    )
    parser.add_argument("--reinstall", action="store_true", help="install the checkout again")
    parser.add_argument("--shrink", type=int, default=1, help="divide the large sizes, for a trial")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    environments = Environments(options.envs)
    if options.reinstall:
        environments.reinstall()
    print(f"{platform.platform()}, {os.cpu_count()} CPUs, Python {platform.python_version()}\n")
    with open_bench(environments, options.shrink) as bench:
        for name in options.names or BENCHMARKS:
            BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
