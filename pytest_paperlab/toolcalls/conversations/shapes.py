"""The shapes in which conversations are exported, each read into OpenAI's current one."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from pytest_paperlab.toolcalls.benchmark.task import Json

_ROLES = {
    "developer": "system",
    "human": "user",
    "gpt": "assistant",
    "function": "tool",
    "observation": "tool",
}
_TEXT_PARTS = ("text", "input_text", "output_text")
# What other formats call things. To pass over one would give a task with the wrong gold answer.
_ARGUMENTS_KEY = re.compile("args|argument|param|input|^schema", re.IGNORECASE)
_CALLS_KEY = re.compile("(tool|function)_?(call|invocation|use)s?", re.IGNORECASE)
_CALL_MARKUP = re.compile(r"<tool_call>|<function_?call>|<function=\w+>|\[TOOL_CALLS]")
_AS_TOOL_CALLS = "write calls as tool_calls, and their results as tool messages"


def misnamed(entry: Json, wanted: str) -> str | None:
    """The problem, if an entry has its arguments or their schema under another key."""
    if entry.get(wanted) is not None:
        return None
    key = _filled_key(entry, _ARGUMENTS_KEY.search)
    return key and f"has {key!r} and no {wanted!r}; rename it"


def _filled_key(entry: Json, fits: Callable[[str], object]) -> str | None:
    filled = (str(key) for key, value in entry.items() if value and value != "[]")
    return next(filter(fits, filled), None)


def _decoded(value: Any) -> Any:
    """Data sets keep nested values as JSON text."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError("is not valid JSON") from None


def _text_of(content: Any, role: object) -> Any:
    parts = content if isinstance(content, list) else []
    if parts and all(
        isinstance(part, dict) and part.get("type") in _TEXT_PARTS and "text" in part
        for part in parts
    ):
        return "\n".join(str(part["text"]) for part in parts)
    if role == "tool" and not isinstance(content, str | None):
        return json.dumps(content, ensure_ascii=False, default=str)
    if parts:
        raise ValueError(f"has a content part that is not text; leave out media, {_AS_TOOL_CALLS}")
    return None if content == [] else content


def _label(name: str) -> Any:
    return Field(None, validation_alias=AliasChoices(name, AliasPath("metadata", name)))


class _Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class Call(_Shape):
    id: str | None = None
    name: str = Field(validation_alias=AliasChoices(AliasPath("function", "name"), "name"))
    arguments: Annotated[Json, BeforeValidator(lambda value: _decoded(value or {}))] = Field(
        {}, validation_alias=AliasChoices(AliasPath("function", "arguments"), "arguments")
    )

    @model_validator(mode="before")
    @classmethod
    def _loses_no_arguments(cls, given: Any) -> Any:
        if isinstance(given, dict):
            inner = given["function"] if isinstance(given.get("function"), dict) else {}
            if problem := misnamed(given | inner, "arguments"):
                raise ValueError(problem)
        return given


class Message(_Shape):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: Annotated[list[Call] | None, BeforeValidator(_decoded)] = None
    tool_call_id: str | None = None
    #: On a result: the tool that gave it.
    name: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_older_shapes(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        role = given.get("role", given.get("from"))
        content = given.get("content", given.get("value"))
        calls = given.get("tool_calls") or given.get("function_call")
        if role == "function_call":
            role, content, calls = "assistant", None, _decoded(content)
        role = _ROLES.get(str(role), role)
        calls = [calls] if isinstance(calls, dict) else calls
        content = _text_of(content, role)
        if role == "assistant" and given.get("weight") == 0:
            raise ValueError(
                "has weight 0, which marks a turn not to imitate; if it is right, drop the weight"
            )
        if role == "assistant" and not calls:
            if key := _filled_key(given, _CALLS_KEY.fullmatch):
                raise ValueError(f"has calls under {key!r}; {_AS_TOOL_CALLS}")
            if markup := _CALL_MARKUP.search(str(content)):
                raise ValueError(f"has a call in its text ({markup[0]}); {_AS_TOOL_CALLS}")
        return given | {"role": role, "content": content, "tool_calls": calls}


class Conversation(_Shape):
    messages: Annotated[list[Message], BeforeValidator(_decoded)] = Field(
        validation_alias=AliasChoices("messages", "conversations")
    )
    tools: Annotated[list[Any] | None, BeforeValidator(_decoded)] = Field(
        None, validation_alias=AliasChoices("tools", "functions")
    )
    system: str | None = None
    id: str | None = Field(None, validation_alias=AliasChoices("task_id", "id"))
    category: str | None = _label("category")
    difficulty: str | None = _label("difficulty")
    intent: str | None = _label("intent")
    language: str | None = _label("language")
    turn_policy: str | None = _label("turn_policy")
    call_order: Literal["strict", "any"] | None = _label("call_order")

    @model_validator(mode="before")
    @classmethod
    def _from_bare_messages(cls, given: Any) -> Any:
        return {"messages": given} if isinstance(given, list) else given
