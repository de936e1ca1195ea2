"""The slot values that assertions see: known when a task is made, or recovered from its row."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_paperlab.toolcalls.benchmark.task import Task
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.sources import distinct
from pytest_paperlab.toolcalls.packs.templates import PLACEHOLDER, Draw, Template, fill

_MAX_COMBINATIONS = 10_000


@dataclass(frozen=True, repr=False)
class SlotValues:
    """A value that is not known is left out."""

    initial: Mapping[str, Any]
    final: Mapping[str, Any]
    #: By the reply's index in ``user_simulator_turns``, and the slot.
    corrections: Mapping[tuple[int, str], Any] = field(default_factory=dict)

    def bound(self, template: Template) -> dict[str, Any]:
        """``slots``, ``slots_initial`` and ``slot_updates``, as assertions read them."""
        updates = []
        for turn in template.turns:
            if turn.updates:
                values = {
                    name: self.corrections[turn.reply_index, name]
                    for name in turn.updates
                    if (turn.reply_index, name) in self.corrections
                }
                aliases = {turn.updates[name].bind_as: value for name, value in values.items()}
                aliases.pop(None, None)
                updates.append(
                    {"entry_index": turn.reply_index, "values": values, "aliases": aliases}
                )
        return {"slots": self.final, "slots_initial": self.initial, "slot_updates": updates}

    def unresolved(self, template: Template) -> dict[str, Any]:
        updates = []
        for turn in template.turns:
            index = turn.reply_index
            if names := [name for name in turn.updates if (index, name) not in self.corrections]:
                aliases = [alias for name in names if (alias := turn.updates[name].bind_as)]
                updates.append({"entry_index": index, "values": names, "aliases": aliases})
        return {
            "unresolved_slots": sorted(template.slots.keys() - self.final.keys()),
            "unresolved_slots_initial": sorted(template.slots.keys() - self.initial.keys()),
            "unresolved_slot_updates": updates,
        }


def recover_slots(pack: Pack, template: Template, row: Task) -> SlotValues:
    """What an untranslated row, whose calls are the template's, shows of its slots."""
    cited = [ref for ref in row.fixture_refs if ref not in pack.hidden_refs]

    def possible(draw: Draw) -> list[Any]:
        return pack.source(draw).possible(cited)

    options = {name: possible(slot) for name, slot in template.slots.items()}
    initial = {name: values[0] for name, values in options.items() if len(values) == 1}
    initial |= _surface_values(template, row, options)
    final, corrections = {}, {}
    for name in template.slots:
        correcting = [i for i, turn in enumerate(template.turns) if name in turn.updates]
        # A call made before the last correction holds a value that was then replaced.
        since = correcting[-1] + 1 if correcting else 0
        if len(committed := distinct(_committed(template, row, name, since))) == 1:
            final[name] = committed[0]
        for turn in (template.turns[index] for index in correcting):
            if len(values := possible(turn.updates[name])) == 1:
                corrections[turn.reply_index, name] = values[0]
        if correcting:
            last = (template.turns[correcting[-1]].reply_index, name)
            if name in final:
                corrections.setdefault(last, final[name])
            elif last in corrections:
                final[name] = corrections[last]
        elif name in final:
            initial.setdefault(name, final[name])
        elif name in initial:
            final[name] = initial[name]
    return SlotValues(initial, final, corrections)


def _surface_values(
    template: Template, row: Task, options: Mapping[str, list[Any]]
) -> dict[str, Any]:
    """The slots on which all combinations that reproduce the opening message agree."""
    wording = template.user_turn_templates.get(row.metadata["language"])
    if wording is None or row.metadata["surface_source"] != "template":
        return {}
    names = sorted(set(PLACEHOLDER.findall(wording)))
    if not 0 < math.prod(len(options.get(name, ())) for name in names) <= _MAX_COMBINATIONS:
        return {}
    opening = next(message["content"] for message in row.messages if message["role"] == "user")
    stated = ([value for value in options[name] if str(value) in opening] for name in names)
    combinations = (dict(zip(names, each, strict=True)) for each in itertools.product(*stated))
    fitting = [values for values in combinations if fill(wording, values) == opening]
    agreed = {name: distinct(values[name] for values in fitting) for name in names}
    return {name: values[0] for name, values in agreed.items() if len(values) == 1}


def _committed(template: Template, row: Task, slot: str, since: int) -> Iterator[Any]:
    """The gold arguments, from a turn on, that are this slot and nothing else."""
    alias = template.turns[since - 1].updates[slot].bind_as if since else None
    placeholders = [f"{{{name}}}" for name in (slot, alias) if name]
    for call in row.expected_tool_calls:
        if call.turn_index >= since:
            written = template.turns[call.turn_index].calls[call.position_in_group].args
            for name, value in call.arguments.items():
                if written[name] in placeholders if name in written else name == slot:
                    yield value
