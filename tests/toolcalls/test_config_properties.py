"""Whatever a file holds, loading it gives a config or one of our own errors."""

# Either outcome is right, so `pytest.raises` does not apply.
# ruff: noqa: PT017

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_paperlab.config.document import read_document
from pytest_paperlab.config.violations import ConfigError
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.publish import publish
from pytest_paperlab.toolcalls.config import envelope_from, load_eval_config
from pytest_paperlab.toolcalls.conversations.tasks import convert
from pytest_paperlab.toolcalls.episodes.script import script_of
from pytest_paperlab.toolcalls.source import verify_source

from support.benchmarks import (
    candidate,
    crate_task,
    scoring_config,
    write_config,
    write_yaml,
)

WORDS = ("", " ", ".", "/", "~nobody/x", "x" * 300, "a\0", "trace", "user", "http://[", "sk-a")
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers() | st.just(10**400),
    st.floats(),
    st.sampled_from(WORDS),
    st.text(max_size=6),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=2),
    max_leaves=4,
)


@st.composite
def damaged(draw, original):
    """The value with up to three of its parts replaced or removed."""
    whole = copy.deepcopy(original)
    for _ in range(draw(st.integers(1, 3))):
        parent, key = draw(st.sampled_from(list(places(whole)) or [([None], 0)]))
        if draw(st.integers(0, 4)):
            parent[key] = draw(VALUES)
        else:
            del parent[key]
    return whole


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("suite")).parent


CONFIG = scoring_config(
    publication={"requested": True},
    candidates=[
        candidate(inference={"provider_extensions": {"vllm.v1": {"a": 1}}}),
        candidate("b"),
    ],
)


@settings(max_examples=200)
@given(damaged(CONFIG))
def test_a_damaged_scoring_config(folder, value):
    try:
        config = load_eval_config(write_yaml(folder / "damaged.yaml", value))
    except ConfigError as error:
        lines = [each.line for each in error.violations]
        assert lines == sorted(lines)
        assert all(each.code for each in error.violations)
    else:
        assert json.loads(json.dumps(config.resolved()))["eval_config_hash"].startswith("sha256:")


@given(st.data())
def test_damaged_bytes(folder, data):
    source = (folder / "eval_config.yaml").read_bytes()
    cut = data.draw(st.integers(0, len(source)))
    noise = st.sampled_from([b"&a ", b"*a", b"!!set ", b"\t", b"<<: ", b"? "]) | st.binary(
        max_size=3
    )
    (folder / "bytes.yaml").write_bytes(source[:cut] + data.draw(noise) + source[cut:])
    try:
        assert load_eval_config(folder / "bytes.yaml").candidates
    except ConfigError as error:
        assert error.code


ENVELOPE = {
    "eval_config_path": "eval_config.yaml",
    "execution_backend": "direct",
    "launcher": None,
    "gates": [{"metric": "task_success_rate", "min": 0.5, "models": ["wren"]}],
    "prices": {"wren": {"input": 1, "output": 2}},
}


@given(damaged(ENVELOPE))
def test_a_damaged_envelope(folder, value):
    try:
        envelope = envelope_from(read_document(write_yaml(folder / "envelope.yaml", value)))
    except ConfigError as error:
        assert error.code
    else:
        assert envelope.eval_config_path.is_file()


@given(st.data())
def test_a_damaged_run_manifest(folder, data):
    path = folder / "benchmark/run_manifest.json"
    original = path.read_bytes()
    path.write_text(json.dumps(data.draw(damaged(json.loads(original)))))
    try:
        assert len(verify_source(load_eval_config(folder / "eval_config.yaml")).tasks) == 3
    except PaperlabError as error:
        assert error.code
    finally:
        path.write_bytes(original)


@settings(max_examples=150)
@given(damaged({"id": "a", "messages": crate_task().messages, "tools": crate_task().tools}))
def test_a_damaged_conversation(folder, value):
    (folder / "chats.jsonl").write_text(json.dumps(value))
    try:
        tasks = convert(folder / "chats.jsonl", fix_tools=True).tasks
    except PaperlabError as error:
        assert "chats.jsonl:1: " in str(error)
    else:
        assert script_of(tasks[0]).turns
        assert publish(tasks, folder / "chats").is_file()
