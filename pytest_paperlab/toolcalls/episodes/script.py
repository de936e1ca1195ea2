"""A gold conversation cut into the turns that a candidate is asked for."""

from dataclasses import dataclass
from typing import NamedTuple

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.task import GoldCall, Json, Task


@dataclass(slots=True)
class Turn:
    """One assistant message: calls with their recorded results, or else text."""

    index: int
    calls: list[GoldCall]
    results: list[str]
    text: str | None
    #: What the user says after it.
    user: str | None = None
    terminal: bool = False


class Script(NamedTuple):
    task: Task
    #: All that the candidate sees at first: the system messages and the opening request.
    seed: list[Json]
    turns: list[Turn]
    #: Each tool's ``parameters``, by name.
    schemas: dict[str, Json]


def script_of(task: Task) -> Script:
    """Raises PaperlabError for a task that cannot be put to a candidate."""
    messages = task.messages
    opening = next((i for i, each in enumerate(messages) if each["role"] != "system"), 0)
    if messages[opening]["role"] != "user":
        raise _unusable(task, "its first message after the system's is not the user's")
    turns: list[Turn] = []
    gold = iter(task.expected_tool_calls)
    position = opening + 1
    while position < len(messages):
        message = messages[position]
        position += 1
        if message["role"] == "user" and turns and turns[-1].user is None:
            turns[-1].user = message["content"]
            continue
        if message["role"] != "assistant":
            raise _unusable(task, f"message {position - 1} ({message['role']}) is out of place")
        ids = [call["id"] for call in message.get("tool_calls") or ()]
        results = messages[position : position + len(ids)]
        if [each.get("tool_call_id") for each in results] != ids:
            problem = f"the calls of message {position - 1} are not followed by their results"
            raise _unusable(task, problem)
        position += len(ids)
        calls = [next(gold) for _ in ids]
        contents = [each["content"] for each in results]
        turns.append(Turn(len(turns), calls, contents, message["content"]))
    if not turns or turns[-1].user is not None:
        raise _unusable(task, "it ends with the user's message")
    turns[-1].terminal = True
    return Script(task, messages[: opening + 1], turns, _schemas(task))


def _schemas(task: Task) -> dict[str, Json]:
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") for tool in task.tools}
    if not schemas:
        problem = "it offers no tool"
    elif not all("type" in tool for tool in task.tools):
        problem = "one of its tools has no type"
    elif not all(isinstance(schema, dict) for schema in schemas.values()):
        problem = "one of its tools has no object for parameters"
    else:
        return schemas
    raise _unusable(task, problem, "eval_candidate_request_invalid")


def _unusable(
    task: Task, problem: str, code: str = "eval_conversation_script_invalid"
) -> PaperlabError:
    message = f"task {task.task_id} cannot be asked: {problem}; correct it and publish again"
    return PaperlabError(message, code)
