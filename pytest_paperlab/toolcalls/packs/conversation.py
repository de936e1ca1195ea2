"""A bound template as a conversation, before any tool has answered."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pytest_paperlab.config.violations import ConfigError, Location, Violation
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.packs.binding import BoundTask
from pytest_paperlab.toolcalls.packs.manifest import Wording
from pytest_paperlab.toolcalls.packs.pack import Pack
from pytest_paperlab.toolcalls.packs.templates import PLACEHOLDER, Milestone, Template, fill
from pytest_paperlab.toolcalls.schema_check import same_json

DEFAULT_SYSTEM_PROMPT = (
    "Help the user, using the tools on offer. Ask for any detail that is missing instead of "
    "guessing it, and ask before a step that needs confirmation. If no tool fits, say so."
)


class BadTask(Exception):
    """Why a task cannot be made. Only ``values`` may quote a prompt, argument or result."""

    def __init__(self, problem: str, at: Location = (), values: str = "") -> None:
        super().__init__(problem)
        self.at = at
        self.values = values


@dataclass(frozen=True, repr=False)
class DraftTurn:
    #: None for a turn of calls.
    text: str | None
    #: The arguments of each call, with ``from_result`` markers still in them.
    arguments: list[Json]
    reply: str | None


@dataclass(frozen=True, repr=False)
class Draft:
    opening: str
    turns: list[DraftTurn]


def pack_language(pack: Pack) -> str:
    manifest = pack.manifest
    offered = {name for each in pack.templates.values() for name in each.user_turn_templates}
    listed = [name for name in manifest.languages if name in offered]
    if language := manifest.default_language or next(iter(listed), None):
        return language
    if len(offered) == 1:
        return offered.pop()
    problem = Violation("the templates are in several languages", "set default_language")
    raise ConfigError(pack.paths["manifest"], [problem])


def system_prompt(pack: Pack) -> str:
    prompt, path = pack.manifest.system_prompt.strip(), pack.paths.get("system_prompt")
    if not prompt and path:
        try:
            prompt = path.read_text("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise ConfigError(path, [Violation("is not UTF-8 text", "save it so")]) from None
    return prompt or DEFAULT_SYSTEM_PROMPT


def draft(pack: Pack, bound: BoundTask, language: str) -> Draft:
    """Raises BadTask."""
    template, values = bound.template, dict(bound.slots.initial)
    opening = _say(template.user_turn_templates, language, values, ("user_turn_templates",))
    superseded: list[tuple[str, Any]] = []
    turns = []
    for turn in template.turns:
        text = None if turn.calls else _text(pack, template, turn.milestones[0], language, values)
        arguments = [_arguments(pack, template, call, values, superseded) for call in turn.calls]
        for name, update in turn.updates.items():
            superseded.append((name, values[name]))
            values[name] = bound.slots.corrections[turn.reply_index, name]
            values[update.bind_as or name] = values[name]
        at = ("user_simulator_turns", turn.reply_index, "content_template")
        reply = _say(turn.reply.content_template, language, values, at) if turn.reply else None
        turns.append(DraftTurn(text, arguments, reply))
    return Draft(opening, turns)


def _text(
    pack: Pack, template: Template, milestone: Milestone, language: str, values: Mapping[str, Any]
) -> str:
    shared = pack.manifest.assistant_turn_templates | template.assistant_turn_templates
    wording = milestone.content_template or shared.get(milestone.type)
    if not wording:
        remedy = f"give it a content_template, or add assistant_turn_templates.{milestone.type}"
        raise BadTask(f"has no wording; {remedy}", template.at(milestone))
    if asked := template.asked_slot(milestone):
        values = {**values, "slot_name": template.slots[asked].label.get(language, asked)}
    return _say(wording, language, values, template.at(milestone))


def _say(wording: Wording, language: str, values: Mapping[str, Any], at: Location) -> str:
    if not wording.get(language, "").strip():
        raise BadTask(f"has no wording in the language {language!r}; add it", at)
    return str(_filled(wording[language], values, at, keep_type=False))


def _filled(value: Any, values: Mapping[str, Any], at: Location, keep_type: bool = True) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, values, at) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values, at) for item in value]
    if not isinstance(value, str):
        return value
    try:
        whole = keep_type and PLACEHOLDER.fullmatch(value)
        return values[whole[1]] if whole else fill(value, values)
    except KeyError as error:
        raise BadTask(f"no slot fills {{{error.args[0]}}} here; declare it", at) from None


def _arguments(
    pack: Pack,
    template: Template,
    call: Milestone,
    values: Mapping[str, Any],
    superseded: list[tuple[str, Any]],
) -> Json:
    arguments: Json = _filled(call.args, values, template.at(call))
    required = pack.tools[call.tool].function.parameters.get("required")
    for name in template.slots:
        if isinstance(required, list) and name in required:
            arguments.setdefault(name, values[name])
    for name, old in superseded:
        if (
            name in arguments
            and same_json(arguments[name], old)
            and not same_json(old, values[name])
        ):
            problem = f"uses the value of {name} that the user corrected; write {{{name}}}"
            raise BadTask(problem, template.at(call), json.dumps(old, ensure_ascii=False))
    return arguments
