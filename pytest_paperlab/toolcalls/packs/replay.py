"""Makes rows of bound tasks by running their gold calls, twice, against the oracle."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.config.violations import Violation
from pytest_paperlab.text import one_line
from pytest_paperlab.toolcalls.benchmark.task import Json, Task, make_task
from pytest_paperlab.toolcalls.packs.binding import BoundTask
from pytest_paperlab.toolcalls.packs.conversation import BadTask, Draft, draft
from pytest_paperlab.toolcalls.packs.executable import (
    ExecutableTask,
    holder_of,
    result_status,
    scalar_at,
)
from pytest_paperlab.toolcalls.packs.failures import OracleFailure
from pytest_paperlab.toolcalls.packs.guards import check_wording
from pytest_paperlab.toolcalls.packs.oracle import Oracle
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.session import Session, State
from pytest_paperlab.toolcalls.packs.shapes import shape_violations
from pytest_paperlab.toolcalls.schema_check import schema_problem

_AT_ONCE = 8


@dataclass(frozen=True, kw_only=True, repr=False)
class Style:
    """What the rows of one benchmark or private slice share."""

    system_prompt: str
    language: str
    tier: str
    gold_eligible: bool
    expt_name: str
    #: Private tasks see the reserved rows and every tool, and their errors quote no value.
    private: bool


async def build_rows(oracle: Oracle, tasks: Sequence[BoundTask], style: Style) -> list[Task]:
    """Raises a ConfigError that points at the template of the first task that fails a check."""
    pack = oracle.pack
    for template in {task.template.template_id: task.template for task in tasks}.values():
        if violations := list(shape_violations(pack, template)):
            raise pack.template_error(template, *violations)
    rows: list[Task] = []
    # A second import shows up what a backend draws at random when it is imported.
    async with oracle.twin() as twin:
        for start in range(0, len(tasks), _AT_ONCE):
            batch = tasks[start : start + _AT_ONCE]
            building = (_build_row(oracle, twin, task, style) for task in batch)
            outcomes = await asyncio.gather(*building, return_exceptions=True)
            for task, outcome in zip(batch, outcomes, strict=True):
                if isinstance(outcome, BadTask | OracleFailure):
                    violation = _violation(task, outcome, style.private)
                    raise pack.template_error(task.template, violation)
                if isinstance(outcome, BaseException):
                    raise outcome
                rows.append(outcome)
    return rows


def _violation(task: BoundTask, error: BadTask | OracleFailure, private: bool) -> Violation:
    at, values = (error.at, error.values) if isinstance(error, BadTask) else ((), "")
    if private:
        return Violation(f"in a private task of {task.template.template_id}: {error}", at=at)
    slots = f"the slots are {canonical_json(task.slots.initial)}" if task.slots.initial else ""
    shown = "; ".join(one_line(part, 300) for part in (values, slots) if part)
    return Violation(f"{error} ({shown})" if shown else str(error), at=at)


async def _build_row(oracle: Oracle, twin: Oracle, bound: BoundTask, style: Style) -> Task:
    row, state = await _replay(oracle, bound, style, recover_slots=False)
    # As an evaluation will: a published task's assertions see only what its row reveals.
    again, state_again = await _replay(twin, bound, style, recover_slots=not style.private)
    if (row.messages, state) != (again.messages, state_again):
        differing = "results" if row.messages != again.messages else "final states"
        remedy = "take time from ctx.clock and randomness from ctx.seed"
        raise BadTask(f"two replays gave different {differing}; {remedy}")
    return row


async def _replay(
    oracle: Oracle, bound: BoundTask, style: Style, *, recover_slots: bool
) -> tuple[Task, State]:
    pack, conversation = oracle.pack, draft(oracle.pack, bound, style.language)
    check_wording(pack, bound, conversation)
    async with oracle.session(bound.task_id, bound.seed, full_fixtures=style.private) as session:
        await session.reset()
        trace = await run_gold_calls(pack, session, bound, conversation)
        state = await session.state()
        row = _row(pack, bound, style, _messages(style.system_prompt, conversation, trace))
        slots_from = row if recover_slots else bound.slots
        task = ExecutableTask(pack, row, bound.template, slots_from).assertion_task
        for index, name in enumerate(row.success_assertions):
            verdict = await session.assertion(name, trace, task)
            if verdict.status != "passed":
                problem = f"the gold calls must pass this, but {verdict.detail}"
                raise BadTask(problem, ("success_assertions", index))
        await session.close()
    return row, state


async def run_gold_calls(
    pack: Pack, session: Session, bound: BoundTask, conversation: Draft
) -> list[Json]:
    """The trace. Raises BadTask or OracleFailure."""
    template = bound.template
    trace: dict[tuple[int, int], Json] = {}
    for index, turn in enumerate(template.turns):
        for position, call in enumerate(turn.calls):
            arguments, at = conversation.turns[index].arguments[position], template.at(call)
            for each in template.dependencies:
                if each.consumer == (index, position):
                    produced = trace[each.producer]["result"]
                    try:
                        value = scalar_at(produced, each.path)
                    except LookupError:
                        problem = "the from_result path leads to no single value"
                        raise BadTask(problem, at, canonical_json(produced)) from None
                    holder_of(arguments, each.argument)[each.argument[-1]] = value
            if broken := schema_problem(arguments, pack.tools[call.tool].function.parameters):
                raise BadTask(f"the arguments break the schema of {call.tool}", at, broken)
            if pack.is_protected(call.tool, arguments) and not turn.confirmed:
                remedy = "put an ask_confirm and the user's reply before it"
                raise BadTask(f"claims a confirmation that was not given; {remedy}", at)
            result = await session.call(call.tool, arguments, index)
            if result_status(result)[1]:
                problem = f"{call.tool} should return an object, with a code in any error object"
                raise BadTask(problem, at, canonical_json(result))
            entry = {"tool": call.tool, "arguments": arguments, "result": result}
            trace[index, position] = entry | {"turn_index": index}
    return list(trace.values())


def _messages(system_prompt: str, conversation: Draft, trace: list[Json]) -> list[Json]:
    messages: list[Json] = [
        {"role": "system", "content": system_prompt},
        {"role": "user", "content": conversation.opening},
    ]
    for index, turn in enumerate(conversation.turns):
        made = {f"call_{n}": call for n, call in enumerate(trace) if call["turn_index"] == index}
        calls = [
            {"id": call_id, "function": {"name": call["tool"], "arguments": call["arguments"]}}
            for call_id, call in made.items()
        ]
        messages.append({"role": "assistant", "content": turn.text, "tool_calls": calls})
        messages += [
            {"role": "tool", "tool_call_id": call_id, "content": canonical_json(call["result"])}
            for call_id, call in made.items()
        ]
        if turn.reply:
            messages.append({"role": "user", "content": turn.reply})
    return messages


def _row(pack: Pack, bound: BoundTask, style: Style, messages: list[Json]) -> Task:
    template = bound.template
    shown = pack.tools if style.private else template.tools_present or pack.tools
    return make_task(
        messages,
        [pack.tools[name].model_facing for name in shown],
        task_id=bound.task_id,
        seed=bound.seed,
        template_id=template.template_id,
        pack_id=pack.pack_id,
        pack_version=pack.version,
        expt_name=style.expt_name,
        turn_policy=template.turn_policy,
        required_tools=template.required_tools,
        call_order=template.call_order,
        call_order_prefix=template.call_order_prefix,
        success_assertions=template.success_assertions,
        fixture_refs=bound.fixture_refs,
        intent=template.intent,
        category=template.category,
        difficulty=template.difficulty,
        language=style.language,
        tier=style.tier,
        gold_eligible=style.gold_eligible,
        replayed=True,
        held_out_hit=style.private or None,
    )
