"""What a candidate said in one turn, read strictly from the chat completion."""

import json
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pytest_paperlab.config.document import MAX_DEPTH
from pytest_paperlab.inference.messages import Reply
from pytest_paperlab.text import one_line
from pytest_paperlab.toolcalls.benchmark.task import Json

ArgumentsStatus = Literal[
    "valid_object", "invalid_json", "json_not_object", "missing", "wrong_type"
]

_TEXT_KEYS = frozenset({"content", "output_text", "parts", "text", "value"})


class Malformed(Exception):
    """The reply is no chat completion that can be scored."""


class Call(NamedTuple):
    id: str | None
    type: str | None
    name: str
    raw_arguments: Any
    status: ArgumentsStatus
    #: None unless the status is ``valid_object``; ``parse_error`` then says why.
    arguments: Json | None = None
    parse_error: str | None = None


class Answer(NamedTuple):
    content: Any = None
    calls: Sequence[Call] = ()
    finish_reason: str | None = None
    cut_short: bool = False
    usage: Json | None = None

    @property
    def has_usable_ids(self) -> bool:
        return len({call.id for call in self.calls if call.id}) == len(self.calls)

    def echo(self) -> Json:
        """The turn as it goes back to the candidate, with its own IDs and argument text."""
        message: Json = {"role": "assistant"}
        if self.content is not None:
            message["content"] = self.content
        if self.calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": call.type,
                    "function": {"name": call.name, "arguments": call.raw_arguments},
                }
                for call in self.calls
            ]
        return message


def answer_in(reply: Reply) -> Answer:
    """Raises Malformed. A reply from a backend that gives only text is a turn with no calls."""
    if reply.raw is None:
        return Answer(reply.text, (), reply.finish_reason, reply.cut_short)
    try:
        reply.raw.encode()
        completion = strict_json(reply.raw)
    except UnicodeEncodeError:
        raise Malformed("the reply is not UTF-8") from None
    except ValueError as error:
        raise Malformed(f"the reply is not JSON ({error}): {one_line(reply.raw, 120)}") from None
    choices = _shaped(completion, dict, "the reply is not a JSON object").get("choices")
    if not isinstance(choices, list) or len(choices) != 1:
        raise Malformed("choices is not a list of exactly one")
    choice = _shaped(choices[0], dict, "the choice is not an object")
    message = _shaped(choice.get("message"), dict, "message is not an object")
    calls = _shaped(message.get("tool_calls"), list | None, "tool_calls is not a list")
    finish_reason = _text_or_none(choice.get("finish_reason"))
    return Answer(
        message.get("content"),
        [_call(call) for call in calls or ()],
        finish_reason,
        Reply(None, finish_reason).cut_short,
        _shaped(completion.get("usage"), dict | None, "usage is not an object"),
    )


def words_in(content: Any) -> str:
    """The text of a message, whether it is a string or content parts."""
    if isinstance(content, dict):
        content = [part for key, part in content.items() if key.strip().lower() in _TEXT_KEYS]
    if isinstance(content, list):
        return "".join(map(words_in, content))
    return content if isinstance(content, str) else ""


def strict_json(text: str) -> Any:
    """Raises ValueError for what cannot be written back: NaN, ``1e999``, endless nesting."""
    try:
        value = _DECODER.decode(text)
        too_deep = text.count("{") + text.count("[") > MAX_DEPTH and _is_too_deep(value)
    except RecursionError:
        too_deep = True
    if too_deep:
        raise ValueError(f"nested deeper than the limit of {MAX_DEPTH}")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def _is_too_deep(value: Any, depth: int = 1) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth > MAX_DEPTH or any(_is_too_deep(child, depth + 1) for child in children)


def _call(call: Any) -> Call:
    function = _shaped(call, dict, "a tool call is not an object").get("function")
    name = _shaped(function, dict, "a tool call's function is not an object").get("name")
    if not isinstance(name, str) or not name.strip():
        raise Malformed("a tool call has no function name")
    raw = function.get("arguments")
    return Call(
        _text_or_none(call.get("id")), _text_or_none(call.get("type")), name, raw, *_parsed(raw)
    )


def _parsed(raw: Any) -> tuple[ArgumentsStatus, Json | None, str | None]:
    if raw is None:
        return "missing", None, "the server's wire format: function.arguments is missing"
    if not isinstance(raw, str):
        problem = "the server's wire format: function.arguments must be a string that holds JSON"
        return "wrong_type", None, problem
    try:
        arguments = strict_json(raw)
    except ValueError as error:
        return "invalid_json", None, f"the arguments are not JSON: {error}"
    if not isinstance(arguments, dict):
        return "json_not_object", None, "the arguments are not a JSON object"
    return "valid_object", arguments, None


def _shaped(value: Any, kind: Any, problem: str) -> Any:
    if not isinstance(value, kind):
        raise Malformed(problem)
    return value


def _text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) else None
