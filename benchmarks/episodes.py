"""Times each eval mode through pytest, at a small and a large size, beside two baselines.

Run it with this package installed. The candidate is a rule-based agent on an instant server.
"""

import argparse
import asyncio
import json
import operator
import os
import platform
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml
from environments import CHECKOUT, Environments
from harness import HERE, USAGE_HEADINGS, Bench, Job, Usage, print_table
from server import Connection

from pytest_paperlab.toolcalls.benchmark.publish import publish
from pytest_paperlab.toolcalls.benchmark.task import make_task
from pytest_paperlab.toolcalls.benchmark.template import OracleFiles, write_eval_template
from pytest_paperlab.toolcalls.config.sections import HeldOutEval
from pytest_paperlab.toolcalls.packs.build import build_from_pack
from pytest_paperlab.toolcalls.packs.held_out import held_out_settings, private_tasks
from pytest_paperlab.toolcalls.packs.oracle import open_oracle
from pytest_paperlab.toolcalls.packs.pack import load_pack

sys.path.append(str(CHECKOUT / "example_suites"))

from rule_based.endpoint import completion
from rule_based.marina import answer

PACK = CHECKOUT / "example_suites" / "executable" / "pack"
NO_FORKING = """
from pytest_paperlab.toolcalls.packs import workers

workers.CAN_FORK = False
"""


class Agent(Connection):
    def data_received(self, data):
        self.request = self.received + data
        super().data_received(data)

    def send(self, body):
        if self.request.startswith(b"POST"):
            request = json.loads(self.request.partition(b"\r\n\r\n")[2])
            body = json.dumps(completion(request, answer)).encode()
        super().send(body)


class ThisEnvironment(Environments):
    def program(self, environment: str, name: str = "python") -> Path:
        return Path(sys.executable).with_name(name)


def configure(bench: Bench, manifest: Path, at_once: int, **sections: object) -> None:
    folder = manifest.parents[1]
    pack = folder / "pack"
    oracle = OracleFiles(pack / "manifest.yaml", pack / "backend.py") if pack.exists() else None
    route = {"model": "agent", "base_url": bench.url(), "api_key_env": "OPENAI_API_KEY"}
    write_eval_template(manifest, folder, oracle=oracle, **route)
    config = yaml.safe_load((folder / "eval_config.yaml").read_bytes())
    for name, keys in {"limits": {"max_parallel_tasks": at_once}, **sections}.items():
        config[name] = config.get(name, {}) | keys
    (folder / "eval_config.yaml").write_text(yaml.safe_dump(config))


def apart(make: Callable, *arguments: object) -> Any:
    """In a process of its own, since a child's peak memory starts from this one's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(make, *arguments).result()


def scored_in_full(folder: Path, output: str) -> bool:
    found = ElementTree.parse(folder / "junit.xml").iterfind(".//property")
    scores = [p.get("value") for p in found if p.get("name") == "metric.task_success_rate"]
    # So that every round starts as the first did.
    if not (folder / "keep").exists():
        shutil.rmtree(folder / "results")
    return scores == ["1.0"]


def through_pytest(bench: Bench, folder: Path, requests: int, cache: str = "refresh") -> Job:
    command = [bench.pytest(), "eval.yaml", "--junitxml=junit.xml", f"--paperlab-cache={cache}"]
    return Job(command, folder, requests, partial(scored_in_full, folder))


def turns(tasks: list) -> int:
    return sum(message["role"] == "assistant" for task in tasks for message in task.messages)


def trace_jobs(bench: Bench, count: int) -> tuple[Job, Job]:
    """Ours and the bare loop, on two-turn tasks that offer five tools."""
    folder, pack = bench.folder(), load_pack(PACK / "manifest.yaml")
    tools = [tool.model_facing for tool in pack.tools.values()]
    system = {"role": "system", "content": pack.manifest.system_prompt}
    boats, result = [f"BT-{number}" for number in range(count)], '{"length_m":7,"name":"Tern"}'

    def task(boat: str) -> object:
        call = {"id": "c", "function": {"name": "get_boat", "arguments": {"boat_id": boat}}}
        messages = [
            system,
            {"role": "user", "content": f"Look up boat {boat}."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": result},
            {"role": "assistant", "content": "It is the Tern."},
        ]
        return make_task(messages, tools, task_id=boat)

    configure(bench, publish(list(map(task, boats)), folder / "benchmark"), 64)
    settings = {"tool_choice": "auto", "temperature": 0.0, "max_tokens": 1024}
    body = {"model": "agent", "tools": tools, **settings}
    shape = {"body": body, "system": system, "boats": boats, "result": result}
    (folder / "requests.json").write_text(json.dumps(shape))
    command = [sys.executable, HERE / "peers" / "bare_episodes.py", bench.url()]
    bare = Job(command, folder, 2 * count, partial(operator.eq, "1.0\n"))
    return through_pytest(bench, folder, 2 * count), bare


def pack_tasks(bench: Bench, per_category: int | None, reserving: bool) -> tuple[Path, list]:
    from pytest_paperlab.toolcalls.benchmark.table import read_tasks

    folder = bench.folder()
    manifest = shutil.copytree(PACK, folder / "pack") / "manifest.yaml"
    if not reserving:
        manifest.write_text(manifest.read_text().replace("held_out: held_out.yaml", ""))
    built = build_from_pack(manifest.parent, folder / "benchmark", tasks_per_category=per_category)
    return built, read_tasks(built.with_name("benchmark.parquet"))


def executable_job(bench: Bench, per_category: int) -> tuple[Job, int]:
    manifest, tasks = pack_tasks(bench, per_category, reserving=False)
    configure(bench, manifest, 16)
    return through_pytest(bench, manifest.parents[1], turns(tasks)), len(tasks)


def held_out_job(bench: Bench, per_template: int) -> tuple[Job, int]:
    manifest, tasks = pack_tasks(bench, None, reserving=True)
    pack = load_pack(manifest.parents[1] / "pack" / "manifest.yaml")
    section = held_out_settings(pack, pack.held_out) | {"max_tasks_per_template": per_template}

    async def private() -> list:
        async with open_oracle(pack, clock=pack.manifest.clock, tool_timeout_s=60) as oracle:
            made = await private_tasks(pack, HeldOutEval(**section), oracle, published=tasks[0])
        return [each.task for each in made.tasks]

    tasks += asyncio.run(private())
    flags = ("write_task_results", "cache_candidate_responses", "cache_tool_results")
    sections = {"eval": {"mode": ["held_out_eval"]}, "outputs": dict.fromkeys(flags, False)}
    configure(bench, manifest, 16, held_out_eval=section, **sections)
    return through_pytest(bench, manifest.parents[1], turns(tasks)), len(tasks)


def replayed(bench: Bench, job: Job, runs: int) -> Usage:
    (job.folder / "keep").touch()
    bench.run(job)
    return bench.measure([through_pytest(bench, job.folder, 0, "replay")], runs)[0]


def ratios(a: Usage, b: Usage) -> list[str]:
    return [f"{a.wall / b.wall:.1f}x", f"{a.cpu / b.cpu:.1f}x", ""]


def trace(bench: Bench, runs: int) -> list[list[str]]:
    small, large = 20, bench.rows(5000)
    job, bare = apart(trace_jobs, bench, large)
    tiny, ours, floor = bench.measure([apart(trace_jobs, bench, small)[0], job, bare], runs)
    return [
        [f"{small} tasks", *tiny.cells()],
        [f"{large:,} tasks", *ours.cells()],
        ["the same requests in a bare aiohttp loop", *floor.cells()],
        ["ours over the bare loop (target: at most 2.5x)", *ratios(ours, floor)],
        [f"{large:,} tasks, replayed", *replayed(bench, job, runs).cells()],
    ]


def scale(bench: Bench, runs: int) -> list[list[str]]:
    count = bench.rows(50_000)
    usage = bench.run(apart(trace_jobs, bench, count)[0])
    return [[f"{count:,} tasks in trace mode (target: under 1,000 MB)", *usage.cells()]]


def executable(bench: Bench, runs: int) -> list[list[str]]:
    (small_job, small), (job, large) = (
        apart(executable_job, bench, n) for n in (7, bench.rows(456))
    )
    slow_folder = shutil.copytree(job.folder, bench.folder(), dirs_exist_ok=True)
    (slow_folder / "conftest.py").write_text(NO_FORKING)
    slow_job = through_pytest(bench, slow_folder, job.requests)
    tiny, ours, slow = bench.measure([small_job, job, slow_job], runs)
    return [
        [f"{small} tasks", *tiny.cells()],
        [f"{large:,} tasks", *ours.cells()],
        ["the same, starting one interpreter a task", *slow.cells()],
        ["that over ours (target: at least 5x)", *ratios(slow, ours)],
        [f"{large:,} tasks, replayed", *replayed(bench, job, runs).cells()],
    ]


def held_out(bench: Bench, runs: int) -> list[list[str]]:
    jobs, counts = zip(*(apart(held_out_job, bench, n) for n in (1, bench.rows(300))), strict=True)
    usages = zip(counts, bench.measure(jobs, runs), strict=True)
    return [[f"{count:,} seen and private tasks", *usage.cells()] for count, usage in usages]


BENCHMARKS = {each.__name__: each for each in (trace, scale, executable, held_out)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {' '.join(BENCHMARKS)}")
    parser.add_argument("--runs", type=int, default=3, help="take the median of so many")
    parser.add_argument("--shrink", type=int, default=1, help="divide the large sizes, for a trial")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(Agent, "127.0.0.1", 0, backlog=4096))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    print(f"{platform.platform()}, {os.cpu_count()} CPUs, Python {platform.python_version()}\n")
    with tempfile.TemporaryDirectory(prefix="paperlab-bench-") as scratch:
        port = server.sockets[0].getsockname()[1]
        bench = Bench(ThisEnvironment(Path(scratch)), Path(scratch), port, options.shrink)
        for name in options.names or BENCHMARKS:
            print_table(name, ["", *USAGE_HEADINGS], BENCHMARKS[name](bench, options.runs))


if __name__ == "__main__":
    main()
