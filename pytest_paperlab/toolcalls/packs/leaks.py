"""Whether public tasks would publish what the held-out policy reserves. No error quotes it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.config.violations import Violation
from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.packs.binding import BoundTask
from pytest_paperlab.toolcalls.packs.conversation import BadTask, draft
from pytest_paperlab.toolcalls.packs.failures import OracleFailure
from pytest_paperlab.toolcalls.packs.guards import states
from pytest_paperlab.toolcalls.packs.manifest import HeldOutPolicy, HeldOutSettings
from pytest_paperlab.toolcalls.packs.oracle import Oracle, open_oracle
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.replay import run_gold_calls

_FROM_STATE = "set policy.fixtures_in_backend_state to false in the held-out policy"
_FROM_ELSEWHERE = (
    "reserve the rows that refer to it too, and keep it out of the templates and the backend's code"
)


async def refuse_leaks(oracle: Oracle, tasks: Sequence[BoundTask], rows: Sequence[Task]) -> None:
    """Raises a ConfigError that points at the template of a task that gives a reserved row away."""
    pack, policy = oracle.pack, oracle.pack.held_out
    if policy is None or not policy.fixture_refs:
        return
    if not pack.hidden_refs:
        await _check_results(oracle, policy, tasks, rows)
    # An id that is a number may equal any count or price.
    ids = {each for listed in policy.fixtures.values() for each in listed if not each.isdigit()}
    for task, row in zip(tasks, rows, strict=True):
        given = [task.slots.initial, *task.slots.corrections.values()]
        given += [call.arguments for call in row.expected_tool_calls]
        if not ids.isdisjoint(_texts([*given, *map(json.loads, _results(row))])):
            problem = f"{row.template_id} would publish the id of a reserved row"
            raise pack.template_error(task.template, Violation(problem, _FROM_ELSEWHERE))


async def _check_results(
    oracle: Oracle, policy: HeldOutPolicy, tasks: Sequence[BoundTask], rows: Sequence[Task]
) -> None:
    """A reserved value may be in a result by chance; then it is there without its row too."""
    pack, hiding = oracle.pack, HeldOutSettings(fixtures_in_backend_state=False)
    without = HeldOutPolicy(version=policy.version, fixtures=policy.fixtures, policy=hiding)
    reduced = replace(pack, held_out=without)
    telltales = _telltales(reduced, policy)
    async with open_oracle(
        reduced, clock=oracle.clock, tool_timeout_s=oracle.tool_timeout_s
    ) as blind:
        for task, row in zip(tasks, rows, strict=True):
            shown = _stated(telltales, _results(row))
            if shown and shown - _stated(shown, await _results_from(blind, task, row)):
                problem = f"the tools' results in {row.template_id} would publish a reserved row"
                raise pack.template_error(task.template, Violation(problem, _FROM_STATE))


def _telltales(reduced: Pack, policy: HeldOutPolicy) -> set[str]:
    """The reserved ids, and the texts that only reserved rows have, as JSON spells them."""
    texts = set(_texts(reduced.fixtures)) - set(_texts(reduced.public_fixtures))
    return {canonical_json(text)[1:-1] for text in texts.union(*policy.fixtures.values())}


async def _results_from(oracle: Oracle, task: BoundTask, row: Task) -> list[str]:
    conversation = draft(oracle.pack, task, row.metadata["language"])
    try:
        async with oracle.session(task.task_id, task.seed) as session:
            await session.reset()
            trace = await run_gold_calls(oracle.pack, session, task, conversation)
    except (BadTask, OracleFailure):
        return []
    return [canonical_json(call["result"]) for call in trace]


def _results(row: Task) -> list[str]:
    return [message["content"] for message in row.messages if message["role"] == "tool"]


def _stated(values: Iterable[str], results: list[str]) -> set[str]:
    text = "\n".join(results)
    return {value for value in values if value in text and states(text, value)}


def _texts(value: Any) -> Iterator[str]:
    """Every key and string."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
