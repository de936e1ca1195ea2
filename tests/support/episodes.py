"""Scripted candidates for the loopback server, and suites on the example pack."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq

from pytest_paperlab.api import evaluate
from pytest_paperlab.config.document import read_document
from pytest_paperlab.engine.jobs import Job
from pytest_paperlab.engine.model_run import ModelRun
from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.inference.shared import SharedState
from pytest_paperlab.toolcalls.benchmark.table import read_tasks
from pytest_paperlab.toolcalls.evaluation import tool_evaluation
from pytest_paperlab.toolcalls.packs.build import build_from_pack

from support.benchmarks import candidate, crate_task, publication, write_config
from support.server import completion

EXAMPLES = Path(__file__).parents[2] / "example_suites"


def calling(*calls, **fields):
    """A completion with these (name, arguments); text is sent as it is."""
    wire = [
        {
            "id": f"own_{index}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
            },
        }
        for index, (name, arguments) in enumerate(calls)
    ]
    return completion({"role": "assistant", "content": None, "tool_calls": wire}, **fields)


def follower(tasks, mistake=lambda task, turn, calls, request: None):
    """Answers with each task's gold turns, unless ``mistake`` returns another answer."""
    by_conversation = {}
    for task in tasks:
        for index, message in enumerate(task.messages):
            if message["role"] == "assistant":
                by_conversation[_key(task.messages[:index])] = task, message

    def answer(request):
        messages = request.body["messages"]
        task, gold = by_conversation[_key(messages)]
        turn = _key(messages)[0]
        calls = [
            (call.function_name, call.arguments)
            for call in task.expected_tool_calls
            if call.turn_index == turn
        ]
        usual = calling(*calls) if calls else gold["content"]
        return mistake(task, turn, calls, request) or usual

    return answer


def _key(messages):
    turn = sum(message["role"] == "assistant" for message in messages)
    return turn, *(message["content"] for message in messages if message["role"] == "user")


def published(folder):
    return read_tasks(folder / "benchmark" / "benchmark.parquet")


def served_config(folder, server, aliases=("wren",), **changes):
    candidates = [candidate(alias, server.url) for alias in aliases]
    return write_config(folder, **{"candidates": candidates, **changes})


def crates(folder, server, answers=(), count=3, **changes):
    """A config of crate tasks; ``answers`` replace the first turn of t1, t2 and so on."""
    tasks = [crate_task(number + 1) for number in range(count)]
    publication(folder, tasks)
    planned = {f"t{number + 1}": answer for number, answer in enumerate(answers)}
    server.answer = follower(tasks, lambda task, turn, *_: not turn and planned.get(task.task_id))
    return served_config(folder, server, **changes)


def pack_suite(folder, backend="", assertions="", tasks_per_category=4):
    """Publish a copy of the example pack, with some code added to its modules."""
    pack = folder / "pack"
    if not pack.exists():
        shutil.copytree(EXAMPLES / "executable" / "pack", pack)
    for name, code in (("backend.py", backend), ("assertions.py", assertions)):
        if code:
            (pack / name).write_text(f"{(pack / name).read_text()}\n{code}")
    build_from_pack(pack, folder / "benchmark", tasks_per_category=tasks_per_category)
    return published(folder)


def executable(kind="python"):
    """What makes a scoring config an executable one, for a ``pack_suite``."""
    resource = "pack/backend.py" if kind == "python" else "pack/endpoint_config.yaml"
    oracle = {"kind": kind, "pack_manifest": "pack/manifest.yaml", "resource": resource}
    return {"source_oracle": oracle, "eval": {"mode": ["executable"]}}


def artifact(folder, name="eval_report.json"):
    return json.loads((folder / "results" / name).read_bytes())


def task_results(folder):
    return pq.read_table(folder / "results" / "eval_task_results.parquet").to_pylist()


def run_some(config, *labels, **options):
    """As pytest does for the candidates that are selected, with any of the run's options."""
    evaluation = tool_evaluation(read_document(config), RunOptions(**options))
    shared = SharedState()
    return Job(evaluate([ModelRun(evaluation, label, shared) for label in labels])).result()


def keep_only(folder, *names):
    for path in folder.iterdir():
        if path.name not in names:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
