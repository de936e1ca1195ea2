"""A benchmark row joined to its template: what an executable episode needs beyond the row."""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import getitem
from typing import Any, Literal

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.config.violations import Location
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.task import COLUMNS, GoldCall, Json, Task
from pytest_paperlab.toolcalls.packs.manifest import Capability, Category
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.slots import SlotValues, recover_slots
from pytest_paperlab.toolcalls.packs.templates import Dependency, Template
from pytest_paperlab.toolcalls.schema_check import schema_problem

DependencyStatus = Literal[
    "resolved",
    "producer_missing",
    "producer_ambiguous",
    "result_unavailable",
    "result_path_missing",
    "result_type_mismatch",
    "consumer_schema_invalid",
]
_NOT_FOR_ASSERTIONS = {
    *("messages", "required_tools_fingerprint", "validated_by", "held_out_hit"),
    *("paraphrase_model", "paraphrase_model_canonical"),
}


@dataclass(frozen=True, slots=True)
class Resolution:
    dependency: Dependency
    status: DependencyStatus


@dataclass(frozen=True, repr=False)
class ExecutableTask:
    pack: Pack
    #: The row that is scored; for a translation, the translated one.
    task: Task
    template: Template
    #: The untranslated row to recover the slots from or, for a private task, the slots.
    slots_from: Task | SlotValues

    @cached_property
    def confirmed_turns(self) -> frozenset[int]:
        """The turns on which a call that ``pack.is_protected`` may run, if the turn matches."""
        return frozenset(i for i, turn in enumerate(self.template.turns) if turn.confirmed)

    @cached_property
    def assertion_categories(self) -> dict[str, Category]:
        """For each of the row's assertions, in its order."""
        declared, default = self.pack.capabilities, Capability()
        return {name: declared.get(name, default).category for name in self.task.success_assertions}

    @property
    def assertion_task(self) -> Json:
        """The ``task`` of ``Session.assertion``. It is made on each use, so as not to be kept."""
        template, task, slots = self.template, self.task, self.slots_from
        if isinstance(slots, Task):
            slots = recover_slots(self.pack, template, slots)
        calls = [
            {name: getattr(call, name) for name in GoldCall.__slots__}
            for call in task.expected_tool_calls
        ]
        return {
            "edge_signatures": [],
            "mutates": False,
            **self.pack.written_templates[template.template_id],
            **{name: getattr(task, name) for name in COLUMNS if name not in _NOT_FOR_ASSERTIONS},
            **slots.bound(template),
            **slots.unresolved(template),
            "expected_tool_calls": calls,
            "assertion_task_schema_version": "1.0",
        }

    def resolve(
        self, turn_index: int, results: Iterable[tuple[GoldCall, Json | None]]
    ) -> tuple[list[GoldCall], list[Resolution]]:
        """A turn's gold calls with their ``from_result`` arguments taken from live results.

        ``results``: for each model call so far that was paired, its gold call, and its result if
        the execution was ``completed``, else None. There is a Resolution for each dependency of
        this turn; the calls can be used only if all of them are ``resolved``.
        """
        calls = [call for call in self.task.expected_tool_calls if call.turn_index == turn_index]
        needed = [each for each in self.template.dependencies if each.consumer[0] == turn_index]
        results = list(results) if needed else ()
        statuses: list[DependencyStatus] = []
        for dependency in needed:
            position = dependency.consumer[1]
            produced = [
                result
                for call, result in results
                if (call.turn_index, call.position_in_group) == dependency.producer
            ]
            arguments = copy.deepcopy(calls[position].arguments)
            statuses.append(_substitute(arguments, dependency, produced))
            calls[position] = replace(calls[position], arguments=arguments)
        for index, dependency in enumerate(needed):
            call = calls[dependency.consumer[1]]
            schema = self.pack.tools[call.function_name].function.parameters
            if statuses[index] == "resolved" and schema_problem(call.arguments, schema):
                statuses[index] = "consumer_schema_invalid"
        return calls, list(map(Resolution, needed, statuses))


def executable_task(pack: Pack, task: Task, original: Task | None = None) -> ExecutableTask:
    """``original`` is the untranslated row. Raises PaperlabError if the pack did not make it."""
    original = original or task
    if problem := _mismatch(pack, original):
        raise PaperlabError(
            f"task {task.task_id} does not fit the pack {pack.root}: {problem}",
            "eval_executable_projection_invalid",
        )
    return ExecutableTask(pack, task, pack.templates[task.template_id], original)


def scalar_at(result: Any, path: str) -> Any:
    """The value at a ``from_result`` path. Raises LookupError unless it ends on a scalar."""
    for step in path.split("."):
        if isinstance(result, list) and re.fullmatch(r"-?[0-9]{1,18}", step):
            result = result[int(step)]
        elif isinstance(result, dict):
            result = result[step]
        else:
            raise LookupError
    if isinstance(result, dict | list):
        raise LookupError
    return result


def holder_of(arguments: Any, at: Location) -> Any:
    """The object or array that holds the argument at a location."""
    return reduce(getitem, at[:-1], arguments)


def result_status(result: Any) -> tuple[str, str | None]:
    """The execution status of what a tool returned and, unless it is well formed, why not."""
    match result:
        case {"error": {"code": str(code)}} if code.strip():
            return "business_rejection", None
        case {"error": dict()}:
            return "tool_error", "returned an error that has no code"
        case dict():
            return "completed", None
    return "malformed_result", "returned JSON that is not an object"


def _substitute(
    arguments: Json, dependency: Dependency, produced: list[Json | None]
) -> DependencyStatus:
    if len(produced) != 1:
        return "producer_ambiguous" if produced else "producer_missing"
    if produced[0] is None:
        return "result_unavailable"
    try:
        value = scalar_at(produced[0], dependency.path)
    except LookupError:
        return "result_path_missing"
    holder, key = holder_of(arguments, dependency.argument), dependency.argument[-1]
    types = type(holder[key]), type(value)
    if types[0] is not types[1] and types != (float, int):
        return "result_type_mismatch"
    holder[key] = value
    return "resolved"


def _mismatch(pack: Pack, row: Task) -> str | None:
    rebuild = "build the benchmark again from this pack"
    if (row.pack_id, row.pack_version) != (pack.pack_id, pack.version):
        return f"it is from {row.pack_id} {row.pack_version}; {rebuild}"
    if (template := pack.templates.get(row.template_id)) is None:
        return f"there is no template {row.template_id}; {rebuild}"
    for tool in row.tools:
        own = pack.tools.get(name := tool["function"]["name"])
        if own is None or canonical_json(tool) != own.canonical:
            return f"its tool {name} is not the pack's; {rebuild}"
    calls = {(call.turn_index, call.position_in_group): call for call in row.expected_tool_calls}
    planned = {
        (turn_index, position): call.tool
        for turn_index, turn in enumerate(template.turns)
        for position, call in enumerate(turn.calls)
    }
    if planned != {place: call.function_name for place, call in calls.items()}:
        return f"its calls are not those of the template {row.template_id}; {rebuild}"
    for dependency in template.dependencies:
        try:
            at = dependency.argument
            holder_of(calls[dependency.consumer].arguments, at)[at[-1]]
        except (LookupError, TypeError):
            return f"it lacks an argument that the template takes from_result; {rebuild}"
    for name in row.success_assertions:
        if name in pack.capabilities and not pack.capabilities[name].executable:
            return f"its assertion {name} is declared as not executable; use trace mode"
    return None
