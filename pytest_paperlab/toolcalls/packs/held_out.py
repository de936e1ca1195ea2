"""The private tasks of a held-out run. They exist in memory only, and no error quotes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_paperlab.canonical import digest, json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.task import Json, Task
from pytest_paperlab.toolcalls.config.sections import HeldOutEval
from pytest_paperlab.toolcalls.packs.binding import BoundTask, bind, unreserved
from pytest_paperlab.toolcalls.packs.conversation import pack_language
from pytest_paperlab.toolcalls.packs.executable import ExecutableTask
from pytest_paperlab.toolcalls.packs.manifest import HeldOutPolicy
from pytest_paperlab.toolcalls.packs.oracle import Oracle
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.replay import Style, build_rows
from pytest_paperlab.toolcalls.packs.sources import Source, Value

_SLICE_INVALID = "eval_runner_invalid"
_FROM_TEMPLATE = {
    *("template_id", "intent", "category", "difficulty", "turn_policy", "mutates"),
    *("call_order", "call_order_prefix", "required_tools", "success_assertions", "edge_signatures"),
}


@dataclass(frozen=True, repr=False)
class PrivateSlice:
    #: Each has its row as ``task``, and the true slots. Run them with ``full_fixtures``.
    tasks: list[ExecutableTask]
    content_hash: str


def held_out_settings(pack: Pack, policy: HeldOutPolicy) -> Json:
    """What a config's ``held_out_eval`` must say, apart from ``max_tasks_per_template``."""
    return {
        "policy_hash": policy.policy_hash,
        "fixture_refs": sorted(policy.fixture_refs),
        "template_ids": sorted(policy.templates),
        "seed": policy.policy.seed,
        "pack_version": pack.version,
    }


def check_policy(pack: Pack, config: HeldOutEval) -> HeldOutPolicy:
    """The pack's policy. Raises PaperlabError unless the config restates it exactly."""
    if pack.held_out is None:
        message = (
            f"{pack.paths['manifest']} names no held_out policy, so there are no private tasks"
        )
        raise PaperlabError(message, "eval_config_invalid")
    stated = config.model_dump() | {
        "fixture_refs": sorted(config.fixture_refs),
        "template_ids": sorted(config.template_ids),
    }
    settings = held_out_settings(pack, pack.held_out)
    if differing := [key for key, value in settings.items() if stated[key] != value]:
        raise PaperlabError(
            f"held_out_eval differs from the policy {pack.paths['held_out']} in "
            f"{', '.join(differing)}; copy the block that `paperlab build` writes",
            "eval_config_invalid",
        )
    return pack.held_out


async def private_tasks(
    pack: Pack, config: HeldOutEval, oracle: Oracle, *, published: Task
) -> PrivateSlice:
    """Bind, build and replay the private tasks; the same ones every time.

    ``published`` is any row of the public benchmark: its system prompt and tier are used.
    Raises PaperlabError, with no private value in it and no exception chained to it.
    """
    bound = _bind_privately(pack, check_policy(pack, config), config.max_tasks_per_template)
    if not bound:
        remedy = "reserve a template, or rows that some template's slot draws"
        raise PaperlabError(f"{pack.paths['held_out']} gives no task; {remedy}", _SLICE_INVALID)
    style = Style(
        system_prompt=published.messages[0]["content"],
        language=pack_language(pack),
        tier=published.tier,
        gold_eligible=published.gold_eligible,
        expt_name=published.metadata["expt_name"],
        private=True,
    )
    try:
        rows = await build_rows(oracle, bound, style)
    except PaperlabError as error:
        refusal = PaperlabError(str(error), error.code or _SLICE_INVALID)
    else:
        pairs = zip(rows, bound, strict=True)
        tasks = [ExecutableTask(pack, row, each.template, each.slots) for row, each in pairs]
        return PrivateSlice(tasks, json_hash([row.to_row() for row in rows]))
    # Raised out here, so that it leads to no frame that holds a private row.
    raise refusal


def _bind_privately(pack: Pack, policy: HeldOutPolicy, cap: int) -> list[BoundTask]:
    reserved, seed = policy.fixture_refs, policy.policy.seed

    def reserved_rows(source: Source) -> Sequence[Value]:
        if source.collection is None or not policy.fixtures.get(source.collection):
            return source.values
        return [value for value in source.values if value.ref in reserved]

    tasks = []
    for template in pack.templates.values():
        if reserved:
            drawn = bind(pack, template, cap, seed, reserved_rows)
            tasks += [task for task in drawn if not reserved.isdisjoint(task.fixture_refs)]
        if template.template_id in policy.templates:
            tasks += bind(pack, template, cap, seed, unreserved(pack))
    by_hash = {digest(_described(pack, task)): task for task in tasks}
    return [_renamed(pack, policy, by_hash[key]) for key in sorted(by_hash)]


def _described(pack: Pack, task: BoundTask) -> Json:
    template = task.template
    return {
        **template.model_dump(include=_FROM_TEMPLATE),
        **task.slots.bound(template),
        "tools_present": template.tools_present or [],
        "task_id": task.task_id,
        "variant_index": 0,
        "seed": task.seed,
        "fixture_refs": task.fixture_refs,
        "pack_id": pack.pack_id,
        "pack_version": pack.version,
    }


def _renamed(pack: Pack, policy: HeldOutPolicy, task: BoundTask) -> BoundTask:
    described = _described(pack, task)
    kept = ("pack_version", "template_id", "fixture_refs", "slots_initial", "slot_updates")
    key = {name: described[name] for name in kept}
    key |= {"contract_version": "1.0", "policy_hash": policy.policy_hash, "variant_index": 0}
    return replace(task, task_id=f"private-heldout-{digest(key).hex()}")
