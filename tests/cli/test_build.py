"""From exported conversations to a benchmark, and on to a first result."""

import json

import pytest

from pytest_paperlab.cli.main import app
from pytest_paperlab.toolcalls.benchmark.table import read_tasks
from pytest_paperlab.toolcalls.config import load_eval_config

from support.benchmarks import HOLD_CRATE, call_turn, crate_task, merged, say, write_yaml
from support.server import completion

ARGUMENTS = {"crate_id": "K-1", "days": 3}
TEXT = json.dumps(ARGUMENTS)
SYSTEM, USER, CALL, RESULT, ANSWER = GOLD = crate_task().messages
FUNCTION = HOLD_CRATE["function"]


def chat(*messages, **keys):
    return {"messages": list(messages or GOLD), "tools": [HOLD_CRATE], **keys}


@pytest.fixture
def build(pytester, capsys):
    """Runs the command on a file, or on some conversations; returns its status and output."""

    def run(source, *options):
        if isinstance(source, list):
            text = "".join(json.dumps(each) + "\n" for each in source)
            (source := pytester.path / "chats.jsonl").write_text(text, "utf-8-sig")
        with pytest.raises(SystemExit) as stopped:
            app(["build", source.name, "--out", "evals", *options])
        return stopped.value.code, "".join(capsys.readouterr())

    run.tasks = lambda: read_tasks(pytester.path / "evals/benchmark/benchmark.parquet")
    return run


def test_from_conversations_to_a_first_result(build, pytester, server, monkeypatch):
    chats = [chat(*crate_task(number).messages) for number in range(1, 6)]
    status, said = build(chats, "--model", "acme/Wren 8B", "--base-url", server.url)
    assert status == 0
    assert "Published 5 tasks" in said
    assert "Set CANDIDATE_API_KEY" in said

    def answer(request):
        messages = request.body["messages"]
        number = messages[1]["content"].split()[2].removeprefix("K-")
        return completion(crate_task(number).messages[len(messages)])

    server.answer = answer
    monkeypatch.setenv("CANDIDATE_API_KEY", "none")
    result = pytester.runpytest_subprocess("evals", "-v")
    result.assert_outcomes(passed=3, xfailed=1)
    result.stdout.fnmatch_lines(["*test_candidate[[]wren-8b[]] PASSED*"])
    assert len(server.requests) == 10


def test_the_template_loads_once_filled_in_and_survives_a_rebuild(build, pytester):
    assert "Fill in" in build([chat()])[1]
    path = pytester.path / "evals/eval_config.yaml"
    text = path.read_text().replace("status: template", "status: resolved")
    text = text.replace("REPLACE_ME_MODEL", "m").replace("REPLACE_ME_BASE_URL", "http://localhost")
    path.write_text(text)
    first = load_eval_config(path).eval_config_hash

    assert "unchanged" in build([chat()], "--model", "other")[1]
    assert load_eval_config(path).eval_config_hash == first
    build([chat(SYSTEM, USER, CALL)])
    assert load_eval_config(path).eval_config_hash != first


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def wire(**changes):
    return {"role": "assistant", "tool_calls": [merged(CALL["tool_calls"][0], changes)]}


@pytest.mark.parametrize(
    "conversation",
    [
        chat(say("developer", parts(SYSTEM["content"])), USER, CALL, RESULT, ANSWER),
        chat(USER, CALL, RESULT, ANSWER, system=SYSTEM["content"]),
        chat(SYSTEM, USER, wire(function={"arguments": ARGUMENTS}), RESULT, ANSWER),
        chat(SYSTEM, USER, wire(id=..., type=...), say("tool", {"held": True}), ANSWER),
        chat(SYSTEM, USER, wire(id="x"), RESULT | {"tool_call_id": "x"}, ANSWER),
        chat(SYSTEM, USER, CALL | {"content": "One moment."}, RESULT, ANSWER),
        chat(SYSTEM, USER, say("assistant", "One moment."), CALL, RESULT, ANSWER),
        chat(SYSTEM, say("assistant", "Hello!"), *GOLD[1:], say("user", "Thanks")),
        chat(*GOLD, say("assistant", None) | {"tool_calls": []}),
        chat(tools=json.dumps([HOLD_CRATE])),
        chat(tools=[{"type": "function", **FUNCTION}]),
        {
            "functions": [FUNCTION],
            "messages": [
                *(SYSTEM, USER),
                {"role": "assistant", "function_call": {"name": "hold_crate", "arguments": TEXT}},
                {"role": "function", "name": "hold_crate", "content": RESULT["content"]},
                ANSWER,
            ],
        },
        {
            "tools": json.dumps([FUNCTION]),
            "system": SYSTEM["content"],
            "conversations": [
                {"from": "human", "value": USER["content"]},
                {"from": "function_call", "value": f'{{"name":"hold_crate","arguments":{TEXT}}}'},
                {"from": "observation", "value": RESULT["content"]},
                {"from": "gpt", "value": ANSWER["content"]},
            ],
        },
    ],
)
def test_export_shapes_give_the_same_task(build, conversation):
    status, said = build([chat(), conversation])
    assert (status, [(task.messages, task.tools) for task in build.tasks()]) == (
        0,
        [(GOLD, [HOLD_CRATE])],
    )
    assert "an exact repeat" in said


def test_json_yaml_and_shared_tools(build, pytester):
    folder = pytester.path
    (folder / "one.json").write_text(json.dumps(chat(), indent=2))
    (folder / "list.json").write_text(json.dumps([chat()]))
    write_yaml(folder / "all.yaml", {"tools": [HOLD_CRATE], "conversations": [{"messages": GOLD}]})
    (folder / "bare.jsonl").write_text(json.dumps(GOLD))
    (folder / "tools.json").write_text(json.dumps([HOLD_CRATE]))
    for name in ("one.json", "list.json", "all.yaml", "bare.jsonl"):
        assert build(folder / name, *["--tools=tools.json"] * (name == "bare.jsonl"))[0] == 0
        assert [task.messages for task in build.tasks()] == [GOLD]


def test_a_result_whose_rows_look_like_text_parts_stays_whole(build):
    rows = [{"type": "alert", "text": "Storm", "id": 7}]
    build([chat(USER, CALL, RESULT | {"content": rows}, ANSWER)])
    assert json.loads(build.tasks()[0].messages[2]["content"]) == rows


@pytest.mark.parametrize("form", ["{}", "[{}]", "conversations: [{}]"])
def test_yaml_keeps_ids_and_what_was_said_as_written(build, pytester, form):
    said = ["01234", "10:30", "3.10", "Yes"]
    messages = ", ".join(
        f"{{role: {role}, content: {text}}}" for text in said for role in ("user", "assistant")
    )
    conversation = f"{{id: 007, tools: [{{name: f}}], messages: [{messages}]}}"
    (path := pytester.path / "chats.yaml").write_text(form.format(conversation))
    assert build(path)[0] == 0
    (task,) = build.tasks()
    assert (task.task_id, [each["content"] for each in task.messages[::2]]) == ("007", said)


def test_results_are_matched_to_calls_and_gaps_are_reported(build):
    turn, first, second = call_turn(*(("hold_crate", ARGUMENTS | {"days": n}, n) for n in (1, 2)))
    _, said = build(
        [
            chat(USER, USER, turn, second, first, id="a b", metadata={"category": 7}),
            chat(USER, CALL, id=2, turn_policy="confirmation"),
            chat(USER, turn, second, ANSWER, call_order="strict"),
        ]
    )
    swapped, open_ended, gap = build.tasks()
    assert [each["content"] for each in swapped.messages[2:]] == ["1", "2"]
    assert swapped.messages[0]["content"].count("Hold") == 2
    assert (swapped.category, swapped.call_order, swapped.task_id[:4]) == ("7", "any", "a-b-")
    assert (open_ended.task_id, open_ended.turn_policy) == ("2", "confirmation")
    assert ([each["content"] for each in gap.messages[2:4]], gap.call_order) == (
        ["{}", "2"],
        "strict",
    )
    assert "In 1 conversation, a call had no recorded result" in said


@pytest.mark.parametrize(
    ("conversation", "problem"),
    [
        ("text", "should be a mapping"),
        ({"prompt": "Hi"}, "messages: required key is missing"),
        (chat(tools=None), "offers no tools; add a tools list"),
        (chat(tools=[HOLD_CRATE] * 2), "two tools are called 'hold_crate'"),
        (chat(tools=[{"type": "web_search"}]), "is not a function tool"),
        (chat(SYSTEM, USER), "has no answer"),
        (chat(CALL, USER), "messages[0]: calls a tool before any user message"),
        (chat(USER, SYSTEM, ANSWER), "messages[1]: is a system message after"),
        (chat(USER, RESULT), "messages[1]: is the result of no call"),
        (chat(say("user", [{"type": "image_url"}]), ANSWER), "not text"),
        (chat(say("user", "\ud83d"), ANSWER), "surrogate"),
        (chat(USER, wire(function={"name": "hold_crat"})), "did you mean 'hold_crate'?"),
        (chat(USER, wire(function={"arguments": "{"})), "arguments: is not valid JSON"),
        (chat(USER, wire(function={"arguments": TEXT[:-1] + ',"x":1e999}'})), "infinity"),
        (
            chat(USER, wire(function={"arguments": ARGUMENTS | {"days": "3"}})),
            """'hold_crate' breaks that tool's schema (days: "3" (string) is not of type""",
        ),
        (chat(USER, ANSWER, id="first"), "id: is taken"),
        (chat(USER, ANSWER | {"weight": 0}), "has weight 0"),
        (chat(USER, say("assistant", [{"type": "tool_use"}])), "write calls as tool_calls"),
        (chat(USER, ANSWER | {"toolCalls": CALL["tool_calls"]}), "has calls under 'toolCalls'"),
        (
            chat(USER, say("assistant", f"<tool_call>{TEXT}")),
            "has a call in its text (<tool_call>)",
        ),
        (
            chat(USER, say("assistant", None) | {"tool_calls": [{"name": "f", "args": ARGUMENTS}]}),
            "tool_calls[0]: has 'args' and no 'arguments'; rename it",
        ),
        (
            chat(USER, wire(function={"arguments": ..., "parameters": TEXT})),
            "has 'parameters' and no 'arguments'",
        ),
        (
            chat(tools=[{"name": "hold_crate", "inputSchema": FUNCTION["parameters"]}]),
            "tools: 'hold_crate' has 'inputSchema' and no 'parameters'; rename it",
        ),
    ],
)
def test_a_faulty_conversation_is_named_by_line(build, pytester, conversation, problem):
    conversations = [chat(id="first"), conversation]
    status, said = build(conversations)
    assert (status, said[:15]) == (2, "chats.jsonl:2: ")
    assert problem in said
    assert not (pytester.path / "evals").exists()
    status, said = build(conversations, "--skip-invalid")
    assert (status, len(build.tasks())) == (0, 1)
    assert "1 conversation skipped" in said


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.jsonl", b"\n\n", "holds no conversation"),
        ("a.jsonl", b'\n{"messages": [\n{}\n{}', "a.jsonl:2: is not valid JSON"),
        ("a.jsonl", b'{"mess', "a.jsonl:1: is not valid JSON: Unterminated string\n"),
        ("a.jsonl", b"\xff\xfe{\0", "not UTF-8"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.json", b'[\n{"messages": [\n{"role": "bot"}]}]', "a.json:3: [0].messages[0].role"),
        ("a.yaml", b"- messages:\n  - role: user\n  - role: bot\n", "a.yaml:3: "),
    ],
)
def test_a_faulty_file(build, pytester, name, content, problem):
    (pytester.path / name).write_bytes(content)
    status, said = build(pytester.path / name)
    assert status == 2
    assert problem in said


def test_tools_that_endpoints_refuse(build):
    def geo(kind, *inner):
        types = {"sides": {"type": inner[0], "items": {"type": inner[1]}}, "type": inner[2]}
        tool = {"name": "geo.area", "parameters": {"type": kind, "properties": types}}
        return chat(USER, *call_turn(("geo.area", {"sides": [1.5]}, 1)), tools=[tool])

    python, proper = (
        geo("dict", "tuple", "float", {"type": "any"}),
        geo("object", "array", "number", {}),
    )
    status, said = build([python])
    assert status == 2
    assert "'geo.area' uses types that JSON Schema lacks" in said
    assert "(any, dict, float, tuple); --fix-tools" in said
    assert "refuse these tool names: geo.area" in build([proper])[1]

    assert "refuse" not in build([python], "--fix-tools")[1]
    (task,) = build.tasks()
    assert task.tools[0]["function"]["parameters"] == proper["tools"][0]["parameters"]
    assert task.tools_present == task.required_tools == ["geo_area"]


@pytest.mark.parametrize(
    "option",
    ["--api-key-env=sk-hunter22", "--base-url=http://u:hunter22@h", "--model=nvapi-hunter22"],
)
def test_a_key_given_by_mistake_reaches_no_file(build, pytester, option):
    status, said = build([chat()], option)
    assert (status, "hunter22" in said) == (2, False)
    assert not (pytester.path / "evals").exists()
