"""From a conversation as it happened to one that a candidate can be taken through."""

from collections.abc import Iterator
from itertools import count
from typing import NoReturn

from pytest_paperlab.config.violations import Invalid, Violation
from pytest_paperlab.errors import suggest
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.conversations.shapes import Call, Conversation, Message
from pytest_paperlab.toolcalls.conversations.tools import Toolset
from pytest_paperlab.toolcalls.schema_check import schema_problem

_NO_RESULT = "{}"


class Transcript:
    """``messages`` is the gold conversation, and ``notes`` says what was changed to get it.

    Making one raises Invalid if the conversation cannot be a task.
    """

    def __init__(self, conversation: Conversation, tools: Toolset) -> None:
        self.messages: list[Json] = []
        self.notes: set[str] = set()
        self._tools = tools
        self._call_ids: Iterator[str] = (f"call_{number}" for number in count())
        #: The calls of the latest turn that have no result yet, each with its tool message.
        self._waiting: list[tuple[Call, Json]] = []
        self._asked = False
        self._index = 0
        if conversation.system:
            self._add(Message(role="system", content=conversation.system))
        for message in conversation.messages:
            self._add(message)
            self._index += 1
        if self._last_role == "user":
            self.messages.pop()
            self.notes.add("a last user message that had no answer was left out")
        if not any(message["role"] == "assistant" for message in self.messages):
            problem, remedy = "has no answer to a user", "add the assistant's call or reply"
            raise Invalid(Violation(problem, remedy, ("messages",)))

    @property
    def _last_role(self) -> str | None:
        return self.messages[-1]["role"] if self.messages else None

    def _add(self, message: Message) -> None:
        role, text = message.role, message.content or ""
        if role == "tool":
            self._answer(message)
        elif role == "system" and self._asked:
            self._refuse("is a system message after the first user message", "move it to the top")
        elif message.tool_calls and role == "assistant":
            self._call(message.tool_calls, text)
        elif role == "assistant" and not self._asked:
            self.notes.add("a greeting before the first user message was left out")
        elif not text.strip():
            self.notes.add("an empty message was left out")
        elif role == self._last_role != "system":
            self.messages[-1]["content"] += f"\n\n{text}"
            self.notes.add("messages in a row from one speaker were joined")
        else:
            self._move_on()
            self._asked |= role == "user"
            self.messages.append({"role": role, "content": text})

    def _call(self, calls: list[Call], text: str) -> None:
        if not self._asked:
            self._refuse("calls a tool before any user message", "start with the user's request")
        # Models announce a call in the turn that makes it, so this is no turn of its own.
        announcement = self.messages.pop() if self._last_role == "assistant" else None
        if announcement or text.strip():
            self.notes.add("text that went with a call was left out, since it is not scored")
        self._move_on()
        wire = [{"id": next(self._call_ids), "function": self._function(call)} for call in calls]
        results = [{"role": "tool", "tool_call_id": w["id"], "content": _NO_RESULT} for w in wire]
        self._waiting = list(zip(calls, results, strict=True))
        self.messages += [{"role": "assistant", "content": None, "tool_calls": wire}, *results]

    def _function(self, call: Call) -> Json:
        function = self._tools.functions.get(call.name)
        if function is None:
            problem = f"calls {call.name!r}, which is not one of its tools"
            self._refuse(problem, suggest(call.name, self._tools.functions))
        if problem_in_call := schema_problem(call.arguments, function["parameters"]):
            problem = f"its call of {call.name!r} breaks that tool's schema ({problem_in_call})"
            self._refuse(problem, "no candidate could pass, so correct the call or the schema")
        if "" in call.arguments:
            self._refuse(f"its call of {call.name!r} has a nameless argument", "name it")
        return {"name": function["name"], "arguments": call.arguments}

    def _answer(self, result: Message) -> None:
        for position, (call, message) in enumerate(self._waiting):
            if call.id and result.tool_call_id:
                answers = call.id == result.tool_call_id
            else:
                answers = result.name in (None, call.name)
            if answers:
                message["content"] = _NO_RESULT if result.content is None else result.content
                del self._waiting[position]
                return
        self._refuse("is the result of no call just before it", "check its tool_call_id")

    def _move_on(self) -> None:
        if self._waiting:
            self.notes.add(f"a call had no recorded result, so candidates get {_NO_RESULT}")
        self._waiting = []

    def _refuse(self, problem: str, remedy: str) -> NoReturn:
        raise Invalid(Violation(problem, remedy, ("messages", self._index)))
