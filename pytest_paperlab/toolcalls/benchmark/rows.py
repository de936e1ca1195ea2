"""The rules that a stored row must meet to become a Task."""

import json
import re
import unicodedata
from operator import itemgetter
from sys import intern
from typing import Any, get_args

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.toolcalls.benchmark.task import COLUMNS, CallOrder, GoldCall, Json, Task

_NULLABLE = {
    "expected_tool_calls",
    "intent",
    "category",
    "difficulty",
    "call_order_prefix",
    "paraphrase_model",
    "paraphrase_model_canonical",
    "held_out_hit",
}
_REQUIRED = [name for name in COLUMNS if name not in _NULLABLE]
_LISTS = ("success_assertions", "fixture_refs", "required_tools", "tools_present", "validated_by")
# Few distinct values, so rows share them.
_LABELS = (
    *("template_id", "required_tools_fingerprint", "turn_policy", "call_order"),
    *("system_prompt_id", "tier", "pack_id", "pack_version", "src"),
)
_CALL_ORDERS = get_args(CallOrder)
_CHECKS = {"schema", "replay", "assertions"}
_METADATA_KEYS = {"language", "expt_name", "base_task_id", "surface_source", "profile_hash"}
_METADATA_ORDER = sorted(_METADATA_KEYS)
_ID = re.compile(r'(?![-.])[^\s/\\:*?"<>|]{1,200}')

ID_RULE = "1 to 200 characters with no space or /\\:*?\"<>|, the first not '-' or '.'"

_required_values = itemgetter(*_REQUIRED)
_single_values = itemgetter("pack_id", "pack_version", "tier")


def is_task_id(text: str) -> bool:
    """Whether the text can name a file on any system."""
    if _ID.fullmatch(text) is None:
        return False
    return text.isprintable() or not any(unicodedata.category(char)[0] == "C" for char in text)


def tool_names(tools: object) -> set[str]:
    """Raises ValueError unless these are function tools with distinct names."""
    if not isinstance(tools, list):
        raise ValueError("tools is not a list")
    names: set[str] = set()
    for index, tool in enumerate(tools):
        function = tool.get("function") if isinstance(tool, dict) else None
        if not isinstance(function, dict) or tool.get("type", "function") != "function":
            raise ValueError(f"tools[{index}] is not a function tool")
        name = function.get("name")
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"tools[{index}] has no name")
        if name in names:
            raise ValueError(f"two tools are called {name!r}")
        names.add(name)
    return names


class RowDecoder:
    """Decodes the rows of one table. ``decode`` raises ValueError for a rule that is broken."""

    def __init__(self) -> None:
        # Most rows repeat a few tool lists, which are the bulk of a table.
        self._tools: dict[str, tuple[list[Json], set[str]]] = {}
        self._first: tuple[str, ...] | None = None

    def decode(self, row: Json) -> Task:
        if None in _required_values(row):
            raise ValueError(f"{next(name for name in _REQUIRED if row[name] is None)} is null")
        for name in _LISTS:
            if None in row[name]:
                raise ValueError(f"{name} holds a null")
            row[name] = list(map(intern, row[name]))
        for name in _LABELS:
            row[name] = intern(row[name])
        if (known := self._tools.get(row["tools"])) is None:
            tools = _parse_canonical(row["tools"], "tools")
            known = self._tools[row["tools"]] = tools, tool_names(tools)
        row["tools"], offered = known
        row["metadata"] = _metadata(row["metadata"])
        row["messages"] = [_message(message) for message in row["messages"]]
        row["expected_tool_calls"] = _gold_calls(row["expected_tool_calls"] or [], row["messages"])
        single = (*_single_values(row), row["metadata"]["expt_name"])
        self._first = self._first or single
        if single != self._first:
            raise ValueError("its pack, pack version, tier or expt_name is not the first row's")
        task = Task(**row)
        _check_derived(task, offered)
        return task


def _parse_canonical(text: str | None, what: str) -> Any:
    try:
        value = json.loads(text or "")
        if canonical_json(value) == text:
            return value
    except ValueError:
        pass
    raise ValueError(f"{what} is not canonical JSON")


def _metadata(text: str) -> Json:
    metadata = _parse_canonical(text, "metadata")
    if not isinstance(metadata, dict) or metadata.keys() != _METADATA_KEYS:
        raise ValueError(f"metadata must have exactly the keys {', '.join(_METADATA_ORDER)}")
    if not isinstance(metadata["language"], str) or not metadata["language"].strip():
        raise ValueError("metadata.language is not a language tag")
    return {key: metadata[key] for key in _METADATA_ORDER}


def _message(stored: Json | None) -> Json:
    if stored is None:
        raise ValueError("messages holds a null")
    role, content, calls, answered = stored.values()
    if role not in ("system", "user", "assistant", "tool"):
        raise ValueError(f"a message has the role {role!r}")
    if (role == "tool") != (answered is not None):
        raise ValueError("tool messages, and no others, need a tool_call_id")
    if calls:
        if role != "assistant" or content is not None:
            raise ValueError("only an assistant message with null content may hold calls")
        return {"role": "assistant", "content": None, "tool_calls": _wire_calls(calls)}
    if content is None:
        raise ValueError(f"a {role} message has no content")
    if answered is None:
        return {"role": intern(role), "content": intern(content) if role == "system" else content}
    return {"role": "tool", "content": content, "tool_call_id": intern(answered)}


def _wire_calls(calls: list[Json | None]) -> list[Json]:
    by_id: dict[str, Json] = {}
    for call in calls:
        if call is None or call["type"] != "function" or call["function"] is None:
            raise ValueError("a call in messages is not a function call")
        if not (call["id"] or "").strip() or call["id"] in by_id:
            raise ValueError("a call id is blank, or repeated within its message")
        by_id[call["id"]] = call | {"id": intern(call["id"]), "type": "function"}
    return list(by_id.values())


def _gold_calls(stored: list[Json], messages: list[Json]) -> list[GoldCall]:
    """The calls are stored twice, and both copies must say the same."""
    turns = (
        message.get("tool_calls", ()) for message in messages if message["role"] == "assistant"
    )
    spoken = [
        (turn, position, call["function"])
        for turn, calls in enumerate(turns)
        for position, call in enumerate(calls)
    ]
    if len(spoken) != len(stored) or None in stored:
        raise ValueError("expected_tool_calls and messages hold different numbers of calls")
    calls: list[GoldCall] = []
    for (turn, position, function), call in zip(spoken, stored, strict=True):
        arguments = _parse_canonical(function["arguments"], "the arguments of a call")
        if not isinstance(arguments, dict) or "" in arguments:
            raise ValueError("the arguments of a call are not an object with named entries")
        group = calls[-1].call_group if position else call["call_group"]
        pairs = [(name, canonical_json(value)) for name, value in arguments.items()]
        call["arguments"] = sorted(call["arguments"] or (), key=itemgetter(0))
        if group is None or group < 0:
            raise ValueError(f"expected_tool_calls[{len(calls)}] has no call_group")
        if tuple(call.values()) != (turn, group, position, function["name"], pairs):
            raise ValueError(f"expected_tool_calls[{len(calls)}] differs from its call in messages")
        calls.append(GoldCall(turn, group, position, function["name"], arguments))
    return calls


def _check_derived(task: Task, offered: set[str]) -> None:
    users = 0
    for message in task.messages:
        users += message["role"] == "user"
        if not users and "tool_calls" in message:
            raise ValueError("a call comes before the first user message")
    if not users:
        raise ValueError("there is no user message")
    if task.is_multi_turn != (users > 1):
        raise ValueError("is_multi_turn disagrees with the number of user messages")
    if task.num_tool_calls != len(task.expected_tool_calls):
        raise ValueError("num_tool_calls disagrees with expected_tool_calls")
    for name in (*task.required_tools, *(call.function_name for call in task.expected_tool_calls)):
        if name not in offered:
            raise ValueError(f"{name!r} is not one of its tools")
    if task.required_tools_fingerprint != canonical_json(sorted(task.required_tools)):
        raise ValueError("required_tools_fingerprint disagrees with required_tools")
    if task.call_order not in _CALL_ORDERS:
        raise ValueError(f"call_order is not one of {', '.join(_CALL_ORDERS)}")
    prefixes = range(1, len(task.required_tools) + 1) if task.call_order == "prefix" else (None,)
    if task.call_order_prefix not in prefixes:
        raise ValueError("call_order_prefix counts required tools, with call_order: prefix only")
    if not _CHECKS.issuperset(task.validated_by):
        raise ValueError("validated_by names an unknown check")
    if task.variant_index < 0:
        raise ValueError("variant_index is negative")
    if task.src != f"{task.pack_id}:{task.template_id}":
        raise ValueError("src is not <pack_id>:<template_id>")
