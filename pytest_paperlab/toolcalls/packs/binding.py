"""Binding a template's slots to values: a seeded, capped sample of the combinations."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_paperlab.canonical import canonical_json, digest
from pytest_paperlab.toolcalls.benchmark.task import task_identity
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.slots import SlotValues
from pytest_paperlab.toolcalls.packs.sources import Source, Value
from pytest_paperlab.toolcalls.packs.templates import Template
from pytest_paperlab.toolcalls.schema_check import same_json

#: The values of a source that may be drawn.
Allowed = Callable[[Source], Sequence[Value]]


@dataclass(frozen=True, repr=False)
class BoundTask:
    template: Template
    slots: SlotValues
    fixture_refs: list[str]
    task_id: str
    seed: int


def permutation(count: int, key: object) -> Callable[[int], int]:
    """Item k of an order of ``range(count)`` that depends only on the key."""
    if count <= 1:
        return lambda k: k
    hashed = digest(key)
    start, step = int.from_bytes(hashed[:8]) % count, int.from_bytes(hashed[8:16]) % count
    while math.gcd(step, count) != 1:
        step = (step + 1) % count
    return lambda k: (start + k * step) % count


def bind(pack: Pack, template: Template, cap: int, seed: int, allowed: Allowed) -> list[BoundTask]:
    """At most ``cap`` tasks; none if a slot has no allowed value, or no correction changes one."""
    names = sorted(template.slots)
    updates = [(turn, name) for turn in template.turns for name in turn.updates]
    positions = [
        *((name, template.slots[name]) for name in names),
        *((name, turn.updates[name]) for turn, name in updates),
    ]
    combinations: list[tuple[Value, ...]] = [()]
    latest: dict[str, int] = {}
    replaced: list[tuple[int, int]] = []
    for position, (name, draw) in enumerate(positions):
        values = allowed(pack.source(draw))
        excluded: list[Sequence[int]] = [()] * len(combinations)
        if name in latest:
            replaced.append((latest[name], position))
            excluded = _places_of([each[latest[name]].value for each in combinations], values)
        latest[name] = position
        key = {"template_id": template.template_id, "seed": seed, "position": position}
        counts = [len(values) - len(places) for places in excluded]
        combinations = [
            (*combinations[index], values[_skipping(option, excluded[index])])
            for index, option in itertools.islice(_choices(counts, cap, key), cap)
        ]

    tasks = []
    for drawn in combinations:
        bound = [each.value for each in drawn]
        if replaced and all(same_json(bound[old], bound[new]) for old, new in replaced):
            continue
        initial = dict(zip(names, bound, strict=False))
        places = ((turn.reply_index, name) for turn, name in updates)
        corrections = dict(zip(places, bound[len(names) :], strict=True))
        refs = sorted({each.ref for each in drawn if each.ref})
        task_id, task_seed = task_identity(
            pack.pack_id,
            pack.version,
            template.template_id,
            fixture_refs=refs,
            slot_bindings=initial
            | {f"{name}@correction{index}": value for (index, name), value in corrections.items()},
            global_seed=seed,
        )
        slots = SlotValues(initial, {name: bound[latest[name]] for name in names}, corrections)
        tasks.append(BoundTask(template, slots, refs, task_id, task_seed))
    return tasks


def unreserved(pack: Pack) -> Allowed:
    reserved = pack.held_out.fixture_refs if pack.held_out else ()
    return lambda source: [value for value in source.values if value.ref not in reserved]


def _choices(counts: list[int], cap: int, key: object) -> Iterator[tuple[int, int]]:
    """(combination, option) pairs: all of them in order if they fit, else spread by the key."""
    if sum(counts) <= cap:
        return ((index, option) for index, count in enumerate(counts) for option in range(count))
    order = permutation(len(counts), {"seed": key, "kind": "combinations"})
    options = [
        permutation(count, {"seed": key, "kind": "candidates", "combination": index})
        for index, count in enumerate(counts)
    ]
    return (
        (index, options[index](rank))
        for rank in range(max(counts))
        for index in map(order, range(len(counts)))
        if rank < counts[index]
    )


def _places_of(current: list[Any], values: Sequence[Value]) -> list[Sequence[int]]:
    """For each current value, where it is among a correction's values, unless it is all of them."""
    places: dict[str, list[int]] = {}
    for index, each in enumerate(values):
        places.setdefault(canonical_json(each.value), []).append(index)
    return [places.get(canonical_json(value), ()) if len(places) > 1 else () for value in current]


def _skipping(option: int, excluded: Sequence[int]) -> int:
    for place in excluded:
        option += place <= option
    return option
