"""The metrics and columns that a config's gates may name, known without reading its benchmark."""

from collections.abc import Callable

from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.config import EvalConfig
from pytest_paperlab.toolcalls.episodes.metrics import EXECUTABLE_METRICS, TRACE_METRICS

SUCCESS = "task_success_rate"
#: The share of tasks that needed a repair, under ``allow_llm_repair``.
REPAIR = "repair_rate"
HELD_OUT_METRICS = ("seen_success_rate", "held_out_success_rate", "held_out_generalization_gap")

LABELS: dict[str, Callable[[Task], str | None]] = {
    "category": lambda task: task.category,
    "turn_policy": lambda task: task.turn_policy,
    "difficulty": lambda task: task.difficulty,
    "intent": lambda task: task.intent,
    "template_id": lambda task: task.template_id,
    "language": lambda task: task.metadata["language"],
    "call_order": lambda task: task.call_order,
    "is_multi_turn": lambda task: str(task.is_multi_turn).lower(),
    "num_tool_calls": lambda task: str(task.num_tool_calls),
}


def contract_metrics(config: EvalConfig) -> tuple[str, ...]:
    """The names of an episode's counts, as far as they are reported."""
    by_mode = {"trace": TRACE_METRICS, "executable": EXECUTABLE_METRICS}
    return by_mode.get(config.eval.measurement, (SUCCESS,))


def metric_names(config: EvalConfig) -> list[str]:
    names = [*contract_metrics(config), *(HELD_OUT_METRICS if config.held_out_eval else ())]
    return [*names, REPAIR] if config.scoring.allow_llm_repair else names


def column_names(config: EvalConfig) -> tuple[str, ...]:
    """A private task's other labels are private too."""
    return ("slice", "turn_policy") if config.held_out_eval else tuple(LABELS)
