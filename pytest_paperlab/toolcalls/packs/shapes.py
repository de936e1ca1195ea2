"""What a template must be like, whatever its slots are bound to, for tasks to be made of it."""

from collections.abc import Iterator

from pytest_paperlab.config.violations import Violation
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.templates import Template


def shape_violations(pack: Pack, template: Template) -> Iterator[Violation]:
    fits, needs = _policy(template)
    if not fits:
        yield Violation(f"{template.turn_policy} needs {needs}", at=("turn_policy",))
    if template.dependencies and template.turn_policy != "dependent_call":
        yield Violation("should be dependent_call, since from_result is used", at=("turn_policy",))
    for turn in template.turns[:-1]:
        if turn.type.startswith("ask_") and not turn.reply:
            at = template.at(turn.milestones[0])
            yield Violation("gets no answer", "add one to user_simulator_turns", at)
    for at, draw in template.draws():
        slot = template.slots[str(at[-1])]
        if draw is slot:
            continue
        if template.turn_policy != "correction":
            yield Violation("is allowed only with turn_policy: correction", at=at)
        elif not slot.visible_in_first_turn or pack.source(slot).kind != pack.source(draw).kind:
            yield Violation("should correct a visible slot, from the same kind of source", at=at)
    yield from _call_violations(template)
    for index, name in enumerate(template.success_assertions):
        if name in pack.capabilities and not pack.capabilities[name].executable:
            yield Violation("is declared as not executable", at=("success_assertions", index))


def _policy(template: Template) -> tuple[bool, str]:
    """Whether the milestones have the shape that the turn policy claims, and what that is."""
    turns = template.turns
    calls = sum(len(turn.calls) for turn in turns)
    before_calls = next((turns[:index] for index, turn in enumerate(turns) if turn.calls), [])
    asked = {
        template.asked_slot(turn.milestones[0])
        for turn in before_calls
        if turn.type == "ask_for_slot" and turn.reply
    }
    hidden = set(template.hidden_slots)
    return {
        "single_turn": (calls > 0 and not template.user_simulator_turns, "a call and no reply"),
        "multi_tool": (calls > 1, "two calls or more"),
        "missing_slot": (
            bool(hidden) and hidden <= asked,
            "hidden slots, each asked for (name it with slot:) and answered before the first call",
        ),
        "confirmation": (
            any(turn.confirmed for turn in turns),
            "an ask_confirm, the user's reply to it, and then a call",
        ),
        "correction": (any(turn.updates for turn in turns), "a reply with slot_updates"),
        "dependent_call": (
            bool(template.dependencies) and template.call_order == "strict",
            "a from_result argument and call_order: strict",
        ),
        "negative_path": (
            calls > 0 and bool(template.success_assertions),
            "a call and an assertion",
        ),
        "clarify_only": (
            calls == 0 and turns[-1].type == "ask_for_slot",
            "no call, and ask_for_slot last",
        ),
        "irrelevant": (calls == 0 and turns[-1].type == "decline", "no call, and decline last"),
    }[template.turn_policy]


def _call_violations(template: Template) -> Iterator[Violation]:
    required, prefix = template.required_tools, template.call_order_prefix
    called = list(dict.fromkeys(call.tool for turn in template.turns for call in turn.calls))
    if template.call_order == "prefix":
        valid = prefix is not None and 1 <= prefix <= len(required)
    else:
        valid = prefix is None
    if not valid:
        problem = "goes with call_order: prefix, and is from 1 to the number of required_tools"
        yield Violation(problem, at=("call_order_prefix",))
    in_order = [name for name in called if name in required]
    if missing := [name for name in required if name not in called]:
        yield Violation(f"no milestone calls {', '.join(missing)}", at=("required_tools",))
    elif template.call_order != "any" and in_order[:prefix] != [*dict.fromkeys(required)][:prefix]:
        yield Violation("should be in the order of their first calls", at=("required_tools",))
    if (shown := template.tools_present) is not None and (
        not shown or len(set(shown)) < len(shown) or not set(called) <= set(shown)
    ):
        problem = "should list tools, each once, among them all that are called"
        yield Violation(problem, at=("tools_present",))
