"""Task templates, and the turns that a template's milestones make."""

# pydantic copies a mutable default.
# ruff: noqa: RUF012

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    ConfigDict,
    Field,
    JsonValue,
    RootModel,
    StrictBool,
    StrictInt,
    model_validator,
)

from pytest_paperlab.config.violations import Invalid, Location, Violation, refuse_any
from pytest_paperlab.toolcalls.benchmark.task import CallOrder
from pytest_paperlab.toolcalls.packs.manifest import Name, Open, TextType, Wording

PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")

TurnPolicy = Literal[
    "single_turn",
    "multi_tool",
    "missing_slot",
    "confirmation",
    "correction",
    "dependent_call",
    "negative_path",
    "clarify_only",
    "irrelevant",
]


def fill(text: str, values: Mapping[str, Any]) -> str:
    """Replace placeholders in one pass. Raises KeyError for a name that has no value."""
    return PLACEHOLDER.sub(lambda match: str(values[match[1]]), text)


class Draw(Open):
    source: str
    filter: str | None = None


class Slot(Draw):
    visible_in_first_turn: StrictBool
    label: Wording = {}


class SlotUpdate(Draw):
    bind_as: str | None = None


class UserReply(Open):
    after: Name
    content_template: Wording
    slot_updates: dict[str, SlotUpdate] = {}


class Milestone(Open):
    type: Literal[TextType, "tool_call"]
    id: Name | None = None
    tool: str = ""
    args: dict[str, JsonValue] = {}
    call_group: Name | None = None
    slot: str | None = None
    content_template: Wording = {}


class Paraphrase(Open):
    must_preserve: list[str] = []
    must_omit: list[str] = []
    must_not_mention: list[str] = []


@dataclass
class Turn:
    """One assistant message, and the user's reply to it."""

    #: One text milestone, or one or more calls.
    milestones: list[Milestone]
    reply: UserReply | None = None
    #: The reply's place in ``user_simulator_turns``.
    reply_index: int = 0
    confirmed: bool = False

    @property
    def calls(self) -> list[Milestone]:
        return self.milestones if self.type == "tool_call" else []

    @property
    def type(self) -> str:
        return self.milestones[0].type

    @property
    def updates(self) -> dict[str, SlotUpdate]:
        return dict(sorted(self.reply.slot_updates.items())) if self.reply else {}


@dataclass(frozen=True)
class Dependency:
    """An argument that an earlier call's result supplies. Calls are (turn index, position)."""

    consumer: tuple[int, int]
    #: Where the value goes in the consumer's arguments.
    argument: Location
    producer: tuple[int, int]
    #: Where it is in the producer's result, split on dots.
    path: str


class Template(Open):
    template_id: Name
    turn_policy: TurnPolicy
    intent: Name | None = None
    category: Name | None = None
    difficulty: Name | None = None
    mutates: StrictBool = False
    edge_signatures: list[JsonValue] = []
    required_tools: list[str] = []
    tools_present: list[str] | None = None
    call_order: CallOrder = "strict"
    call_order_prefix: StrictInt | None = None
    slots: dict[str, Slot] = {}
    user_turn_templates: Wording = Field(
        min_length=1, validation_alias=AliasChoices("user_turn_templates", "first_turn_templates")
    )
    assistant_milestones: list[Milestone] = Field(min_length=1)
    user_simulator_turns: list[UserReply] = []
    success_assertions: list[str] = []
    assistant_turn_templates: dict[str, Wording] = {}
    paraphrase: Paraphrase = Field(default_factory=Paraphrase)

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        refuse_any(self._loose_ends())
        self.dependencies  # noqa: B018
        return self

    @cached_property
    def turns(self) -> list[Turn]:
        turns: list[Turn] = []
        for milestone in self.assistant_milestones:
            group = milestone.call_group if milestone.type == "tool_call" else None
            if group and turns and turns[-1].calls and turns[-1].calls[0].call_group == group:
                turns[-1].milestones.append(milestone)
            else:
                turns.append(Turn([milestone]))
        for index, reply in enumerate(self.user_simulator_turns):
            named = [t for t in turns for each in t.milestones if each.id == reply.after]
            found = named or [t for t in turns for each in t.milestones if each.type == reply.after]
            if len(found) != 1 or found[0].reply or found[0] is turns[-1]:
                problem = "should name one milestone that is not the last and has no other reply"
                remedy = "use its id, or a type that occurs once"
                raise Invalid(Violation(problem, remedy, ("user_simulator_turns", index, "after")))
            found[0].reply, found[0].reply_index = reply, index
        approved = False
        for turn in turns:
            turn.confirmed = approved and bool(turn.calls)
            if turn.calls or turn.updates or turn.type == "ask_for_slot":
                approved = False
            elif turn.type == "ask_confirm" and turn.reply:
                approved = True
        return turns

    @cached_property
    def dependencies(self) -> list[Dependency]:
        found = []
        earlier: dict[str | None, tuple[int, int]] = {}
        for turn_index, turn in enumerate(self.turns):
            for position, call in enumerate(turn.calls):
                for argument, marker in _markers(call.args, ()):
                    match marker:
                        case {"call": str(name), "path": str(path)} if name in earlier and path:
                            consumer = (turn_index, position)
                            found.append(Dependency(consumer, argument, earlier[name], path))
                        case _:
                            problem = (
                                "from_result needs a path and the id of an earlier turn's call"
                            )
                            raise Invalid(
                                Violation(problem, at=(*self.at(call), "args", *argument))
                            )
            earlier |= {call.id: (turn_index, place) for place, call in enumerate(turn.calls)}
        return found

    @property
    def hidden_slots(self) -> list[str]:
        return [name for name, slot in self.slots.items() if not slot.visible_in_first_turn]

    def asked_slot(self, milestone: Milestone) -> str | None:
        hidden = self.hidden_slots
        return milestone.slot or (hidden[0] if len(hidden) == 1 else None)

    def at(self, milestone: Milestone) -> Location:
        places = (i for i, each in enumerate(self.assistant_milestones) if each is milestone)
        return "assistant_milestones", next(places)

    def draws(self) -> Iterator[tuple[Location, Draw]]:
        """Every slot and correction."""
        for name, slot in self.slots.items():
            yield ("slots", name), slot
        for index, reply in enumerate(self.user_simulator_turns):
            for name, update in reply.slot_updates.items():
                yield ("user_simulator_turns", index, "slot_updates", name), update

    def _loose_ends(self) -> Iterator[Violation]:
        ids = [milestone.id for milestone in self.assistant_milestones]
        for index, milestone in enumerate(self.assistant_milestones):
            if milestone.id and milestone.id in ids[:index]:
                yield Violation("repeats an id", "rename it", (*self.at(milestone), "id"))
            if milestone.type == "tool_call" and not milestone.tool:
                yield Violation("required key is missing", "add it", (*self.at(milestone), "tool"))
            if milestone.slot and milestone.slot not in self.slots:
                yield Violation("names no slot", "declare it", (*self.at(milestone), "slot"))
        for at, _ in self.draws():
            if at[-1] not in self.slots:
                yield Violation("corrects no slot", "declare it under slots", at)


class Templates(RootModel[Annotated[list[Template], Field(min_length=1)]]):
    model_config = ConfigDict(defer_build=True)


def _markers(value: Any, at: Location) -> Iterator[tuple[Location, Any]]:
    if isinstance(value, dict) and at and value.keys() == {"from_result"}:
        yield at, value["from_result"]
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _markers(item, (*at, key))
