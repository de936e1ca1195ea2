"""The tasks of one evaluation, checked and numbered as the rows of its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.results.result import Rows
from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.contamination import Plan
from pytest_paperlab.toolcalls.episodes.script import script_of
from pytest_paperlab.toolcalls.episodes.transcript import gold_text
from pytest_paperlab.toolcalls.names import LABELS, column_names
from pytest_paperlab.toolcalls.source import VerifiedSource

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.packs.executable import ExecutableTask


@dataclass(frozen=True, repr=False)
class Benchmark:
    """A verified source whose every task can be asked."""

    source: VerifiedSource
    #: By task ID, the private ones too; empty in trace mode.
    executables: "dict[str, ExecutableTask]"
    private: Sequence[Task] = ()
    private_hash: str = ""


def checked_benchmark(config: EvalConfig, source: VerifiedSource) -> Benchmark:
    for task in source.tasks:
        script_of(task)
    if source.pack is None or config.eval.measurement == "trace":
        return Benchmark(source, {})
    from pytest_paperlab.toolcalls.packs.executable import executable_task
    from pytest_paperlab.toolcalls.packs.oracle import parse_clock

    parse_clock(source.manifest.oracle_clock)
    pairs = zip(source.tasks, source.original_tasks, strict=True)
    executables = {task.task_id: executable_task(source.pack, task, row) for task, row in pairs}
    benchmark = Benchmark(source, executables)
    if config.held_out_eval:
        from pytest_paperlab.toolcalls.held_out import with_private_tasks

        benchmark = with_private_tasks(benchmark, config)
    if config.scoring.task_success == "assertions_only":
        _require_assertions(benchmark)
    return benchmark


def _require_assertions(benchmark: Benchmark) -> None:
    lacking = [f"task {t.task_id}" for t in benchmark.source.tasks if not t.success_assertions]
    lacking += ["a private task" for task in benchmark.private if not task.success_assertions]
    if lacking:
        raise PaperlabError(
            f"scoring.task_success is assertions_only, but {lacking[0]} has no assertion; "
            "add one to its template, or use all_applicable_gates",
            "eval_executable_scoring_policy_unsupported",
        )


class Workload:
    def __init__(self, benchmark: Benchmark, plan: Plan) -> None:
        self.benchmark = benchmark
        self.plan = plan
        self.config = plan.config
        self.source = benchmark.source
        planned = set().union(*plan.task_ids.values())
        seen = [task for task in self.source.tasks if task.task_id in planned]
        #: One for each row: the published tasks that anybody answers, then the private ones.
        self.tasks = [*seen, *benchmark.private]
        self.seen_count = len(seen)

    def rows_of(self, alias: str) -> list[int]:
        allowed = set(self.plan.task_ids[alias])
        tasks = enumerate(self.tasks)
        return [row for row, task in tasks if row >= self.seen_count or task.task_id in allowed]

    @cached_property
    def rows(self) -> Rows:
        seen, private = self.tasks[: self.seen_count], self.benchmark.private
        # A private task's own ID is a hash of its values, which could be guessed.
        slice_id = self.benchmark.private_hash.removeprefix("sha256:")[:8]
        opaque = [f"held-out-{slice_id}-{number + 1}" for number in range(len(private))]
        blank = [""] * len(private)
        slices = ["seen"] * len(seen) + ["held_out"] * len(private)
        columns = {
            name: slices if name == "slice" else list(map(LABELS[name], self.tasks))
            for name in column_names(self.config)
        }
        return Rows(
            ids=[task.task_id for task in seen] + opaque,
            inputs=[_user_text(task) for task in seen] + blank,
            expected=[gold_text(task.expected_tool_calls) or "no call" for task in seen] + blank,
            columns=columns,
            warnings=[str(collision) for collision in self.plan.collisions],
        )


def _user_text(task: Task) -> str:
    return "\n".join(each["content"] for each in task.messages if each["role"] == "user")
