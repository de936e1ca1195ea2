"""One row of a benchmark, with its JSON columns decoded."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from pytest_paperlab.canonical import bytes_hash, canonical_json, digest, json_bytes

CallOrder = Literal["strict", "any", "prefix"]
Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class GoldCall:
    #: Counts every assistant message, text ones too.
    turn_index: int
    #: Counts the assistant messages that hold calls.
    call_group: int
    position_in_group: int
    function_name: str
    arguments: Json


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    """The columns, in table order. Tasks may share equal values, so never change one in place."""

    task_id: str
    template_id: str
    variant_index: int
    #: The whole gold conversation in OpenAI's format. Each message has ``role`` and ``content``
    #: (None beside calls); ``tool_calls`` and ``tool_call_id`` are there only where they apply.
    messages: list[Json]
    tools: list[Json]
    expected_tool_calls: list[GoldCall]
    success_assertions: list[str]
    fixture_refs: list[str]
    intent: str | None
    category: str | None
    difficulty: str | None
    required_tools: list[str]
    required_tools_fingerprint: str
    tools_present: list[str]
    turn_policy: str
    is_multi_turn: bool
    num_tool_calls: int
    call_order: CallOrder
    call_order_prefix: int | None
    system_prompt_id: str
    tier: str
    gold_eligible: bool
    validated_by: list[str]
    pack_id: str
    pack_version: str
    seed: int
    paraphrase_model: str | None
    paraphrase_model_canonical: str | None
    held_out_hit: bool | None
    src: str
    metadata: Json

    def to_row(self) -> Json:
        """The row as a table stores it."""
        calls = [
            {
                "turn_index": call.turn_index,
                "call_group": call.call_group,
                "position_in_group": call.position_in_group,
                "function_name": call.function_name,
                "arguments": [
                    (name, canonical_json(call.arguments[name])) for name in sorted(call.arguments)
                ],
            }
            for call in self.expected_tool_calls
        ]
        return {name: getattr(self, name) for name in COLUMNS} | {
            "tools": canonical_json(self.tools),
            "expected_tool_calls": calls,
            "metadata": canonical_json(self.metadata),
        }


COLUMNS = tuple(field.name for field in fields(Task))


def task_identity(
    pack_id: str,
    pack_version: str,
    template_id: str,
    *,
    fixture_refs: Iterable[str] = (),
    slot_bindings: Mapping[str, Any],
    variant_index: int = 0,
    global_seed: int = 0,
) -> tuple[str, int]:
    """The ``task_id`` and ``seed`` of a template bound to some values."""
    key = {
        "pack_id": pack_id,
        "pack_version": pack_version,
        "template_id": template_id,
        "fixture_refs": sorted(set(fixture_refs)),
        "slot_bindings": dict(slot_bindings),
        "variant_index": variant_index,
    }
    seed = int.from_bytes(digest(key | {"global_seed": global_seed})[:8])
    return f"{pack_id}__{template_id}__{digest(key)[:8].hex()}", seed


def make_task(
    messages: Sequence[Mapping[str, Any]],
    tools: Sequence[Json],
    *,
    task_id: str,
    seed: int = 0,
    template_id: str = "conversation",
    pack_id: str = "conversations",
    pack_version: str = "1",
    expt_name: str | None = None,
    turn_policy: str | None = None,
    required_tools: Sequence[str] | None = None,
    call_order: CallOrder = "strict",
    call_order_prefix: int | None = None,
    success_assertions: Sequence[str] = (),
    fixture_refs: Sequence[str] = (),
    intent: str | None = None,
    category: str | None = None,
    difficulty: str | None = None,
    language: str = "en",
    tier: str = "prototype",
    gold_eligible: bool = False,
    replayed: bool = False,
    held_out_hit: bool | None = None,
) -> Task:
    """A task from its gold conversation; every column that follows from it is derived.

    A call's ``arguments`` are an object or JSON text. ``replayed``: an oracle ran the calls.
    """
    stored = [_stored_message(message) for message in messages]
    calls = gold_calls(stored)
    if required_tools is None:
        required_tools = list(dict.fromkeys(call.function_name for call in calls))
    roles = [message["role"] for message in stored]
    prompt = stored[0]["content"].strip() if roles[:1] == ["system"] else ""
    checks = {"schema": True, "replay": replayed, "assertions": bool(success_assertions)}
    return Task(
        task_id=task_id,
        template_id=template_id,
        variant_index=0,
        messages=stored,
        tools=list(tools),
        expected_tool_calls=calls,
        success_assertions=list(success_assertions),
        fixture_refs=list(fixture_refs),
        intent=intent,
        category=category,
        difficulty=difficulty,
        required_tools=list(required_tools),
        required_tools_fingerprint=canonical_json(sorted(required_tools)),
        tools_present=[tool["function"]["name"] for tool in tools],
        turn_policy=turn_policy or _turn_policy(roles, calls),
        is_multi_turn=roles.count("user") > 1,
        num_tool_calls=len(calls),
        call_order=call_order,
        call_order_prefix=call_order_prefix,
        system_prompt_id=bytes_hash(json_bytes(prompt))[: len("sha256:") + 16],
        tier=tier,
        gold_eligible=gold_eligible,
        validated_by=[check for check, done in checks.items() if done],
        pack_id=pack_id,
        pack_version=pack_version,
        seed=seed,
        paraphrase_model=None,
        paraphrase_model_canonical=None,
        held_out_hit=held_out_hit,
        src=f"{pack_id}:{template_id}",
        metadata={
            "language": language,
            "expt_name": expt_name or pack_id,
            "base_task_id": task_id,
            "surface_source": "template",
            "profile_hash": None,
        },
    )


def gold_calls(messages: Iterable[Json]) -> list[GoldCall]:
    """The calls that a conversation's assistant makes, numbered."""
    turns = (message.get("tool_calls") for message in messages if message["role"] == "assistant")
    groups = [(turn, calls) for turn, calls in enumerate(turns) if calls]
    return [
        GoldCall(turn, group, position, function["name"], json.loads(function["arguments"]))
        for group, (turn, calls) in enumerate(groups)
        for position, function in enumerate(call["function"] for call in calls)
    ]


def _stored_message(message: Mapping[str, Any]) -> Json:
    if calls := message.get("tool_calls"):
        return {"role": "assistant", "content": None, "tool_calls": list(map(_stored_call, calls))}
    stored = {"role": message["role"], "content": message["content"]}
    if message["role"] == "tool":
        stored["tool_call_id"] = message["tool_call_id"]
    return stored


def _stored_call(call: Mapping[str, Any]) -> Json:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    text = canonical_json(json.loads(arguments) if isinstance(arguments, str) else arguments)
    return {"id": call["id"], "type": "function", "function": {"name": name, "arguments": text}}


def _turn_policy(roles: list[str], calls: list[GoldCall]) -> str:
    """What the shape alone shows; confirmations and corrections need a label."""
    if not calls:
        return "irrelevant"
    if len(calls) > 1:
        return "multi_tool"
    asked_first = calls[0].turn_index > 0 and roles.count("user") > 1
    return "missing_slot" if asked_first else "single_turn"
