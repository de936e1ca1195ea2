import json
import os

import pytest

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.packs.fingerprint import Fingerprint

from support.packs import CALL, FINAL, PARAMETERS, TOOLS, make_pack, reply, slot, template

ENDPOINT = f"""\
protocol_version: bfcl-oracle-http-v1
expected: {{oracle_id: o, oracle_version: "1", content_digest: "sha256:{"a" * 64}"}}
"""
HTTPS = ENDPOINT + "base_url: https://127.0.0.1/o/\n"


def test_published_example_of_a_fingerprint(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.py").touch()
    (tmp_path / "manifest.yaml").write_bytes(b"pack_id: p\n")
    expected = "sha256:e6a85b51030f3922fb04764a31151273df7c2313c76d08fe7f85e41537987086"
    assert Fingerprint(tmp_path).content_hash == expected


def test_published_example_of_a_policy_hash(tmp_path):
    pack = make_pack(tmp_path, held_out={"fixtures": {"ports": ["P2"]}, "policy": {"seed": 7}})
    expected = "sha256:cb4307a0037111a58b44354c22a4ae3e8be21a1f7a459aa6df7821dc1fea8c8b"
    assert pack.held_out.policy_hash == expected


def test_every_file_counts_but_those_of_git_notebooks_and_bytecode_caches(tmp_path):
    plain = make_pack(tmp_path / "a").content_hash
    ignored = {".git/HEAD": "", "x/.ipynb_checkpoints/a": "", "__pycache__/backend.pyc": ""}
    assert make_pack(tmp_path / "b", files=ignored).content_hash == plain
    assert make_pack(tmp_path / "c", files={".hidden": ""}).content_hash != plain


def test_a_file_outside_is_hashed_by_role_and_keeps_the_pack_from_running(tmp_path):
    (tmp_path / "prompt.txt").write_text("Hello")
    pack = make_pack(tmp_path / "pack", system_prompt_path="../prompt.txt")
    assert "declared/system_prompt" in pack.files
    with pytest.raises(PaperlabError, match="outside the pack"):
        pack.check_self_contained()


@pytest.mark.parametrize("kind", ["symlink", "bytecode"])
def test_what_a_pack_may_not_hold(tmp_path, kind):
    if kind == "symlink":
        (tmp_path / "link").symlink_to("backend.py")
    else:
        (tmp_path / "helper.pyc").touch()
    with pytest.raises(PaperlabError, match=kind) as caught:
        make_pack(tmp_path)
    assert caught.value.code == "eval_source_oracle_pack_drift"


def rewrite_keeping_size_and_time(folder):
    path = folder / "lib/a.txt"
    before = path.stat()
    path.write_text("b")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        rewrite_keeping_size_and_time,
        lambda folder: (folder / "lib/a.txt").unlink(),
        lambda folder: (folder / "lib/a.txt.new").touch(),
    ],
)
def test_drift_is_noticed_and_named(tmp_path, change):
    pack = make_pack(tmp_path, files={"lib/a.txt": "a"})
    (tmp_path / "lib/a.txt").touch()
    (tmp_path / "__pycache__").mkdir()
    pack.check_unchanged()
    change(tmp_path)
    with pytest.raises(PaperlabError, match=r"tree/lib/a\.txt"):
        pack.check_unchanged()


def test_tools_as_the_model_sees_them(tmp_path):
    strict = {"function": {"name": "s", "parameters": {}, "strict": False}}
    pack = make_pack(tmp_path, files={"tools.json": json.dumps([*TOOLS, strict])})
    function = {"name": "get_port", "description": None, "parameters": PARAMETERS}
    assert pack.tools["get_port"].model_facing == {"type": "function", "function": function}
    assert pack.tools["s"].model_facing["function"]["strict"] is False
    assert [tool.mutates for tool in pack.tools.values()] == [False, True, False]


def test_only_an_exact_true_on_a_guarded_tool_is_protected(tmp_path):
    pack = make_pack(tmp_path, confirmation={"parameter": "sure"})
    assert pack.is_protected("dock_at", {"sure": True})
    for name, arguments in [("dock_at", {"sure": 1}), ("dock_at", {"confirm": True})]:
        assert not pack.is_protected(name, arguments)
    assert not pack.is_protected("get_port", {"sure": True})


def test_endpoint_identity(tmp_path):
    pack = make_pack(tmp_path, files={"backend.py": None, "endpoint_config.yaml": HTTPS})
    assert (pack.backend_path, pack.endpoint.base_url) == (None, "https://127.0.0.1/o")
    assert pack.endpoint.identity == {
        "protocol_version": "bfcl-oracle-http-v1",
        "oracle_id": "o",
        "oracle_version": "1",
        "content_digest": "sha256:" + "a" * 64,
    }


def endpoint(text):
    return {"files": {"backend.py": None, "endpoint_config.yaml": text}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pack_id": None}, "manifest.yaml:1: pack_id: required key"),
        ({"paths": {"tools": ""}}, "paths.tools: "),
        ({"paths": {"tools": "a" * 5000}}, "aaaa"),
        ({"confirmation": {"paramter": "x"}}, "did you mean 'parameter'"),
        ({"files": {"endpoint_config.yaml": HTTPS}}, "exactly one"),
        ({"files": {"backend.py": None}}, "exactly one"),
        ({"files": {"validation_cases.yaml": None}}, "there is no file"),
        ({"files": {"tools.json": '[\n{"function":\n{"name": "a"}}]'}}, "tools.json:2: [0].func"),
        ({"files": {"tools.json": json.dumps(TOOLS * 2)}}, "repeats a tool's name"),
        ({"files": {"fixtures.json": '{\n"ports": [SECRET]}'}}, "fixtures.json:2: is not valid"),
        ({"files": {"fixtures.json": '{"ports": [{"a": NaN}]}'}}, "finite numbers"),
        ({"files": {"fixtures.json": '{\n"ports": ["SECRET"]}'}}, ":2: ports: should be a list"),
        ({"ports": [{"a_id": "SECRET", "b_id": 1}]}, "set primary_keys.ports"),
        ({"ports": [{"port_id": "SECRET"}, {}]}, "lacks its id field"),
        ({"assertions": "def ("}, "assertions.py:4: is not valid Python"),
        ({"assertions": "ASSERTION_CAPABILITIES = dict()"}, "should be a literal"),
        ({"assertions": "ASSERTION_CAPABILITIES = {'a': {'kind': 1}}"}, "a.kind: unknown key"),
        ({"held_out": {"fixtures": {"ports": ["SECRET"]}}}, "held_out.yaml:4: fixtures.ports[0]"),
        ({"held_out": {"fixtures": {"ports": ["P1", "P1"]}}}, "ports[1]: is repeated"),
        ({"held_out": {"fixtures": {"ports": ["P1"]}}, "absent_ids": {"ports": "P1"}}, "absent"),
        ({"held_out": {"fixtures": {"port": []}}}, "did you mean 'ports'"),
        ({"held_out": {"templates": ["nope"]}}, "the id of no template"),
        (endpoint(ENDPOINT + "base_url: http://127.0.0.1"), ":3: base_url: should be an https"),
        (endpoint(ENDPOINT + "base_url: https://a:SECRET@127.0.0.1"), "no user, query"),
        (endpoint(ENDPOINT + "base_url: https://127.0.0.1?SECRET"), "no user, query"),
        (endpoint(HTTPS + "auth: {headers: {HOST: A}}"), "cannot be set"),
        (endpoint(HTTPS + "auth: {bearer_token_env: sk-SECRET}"), "not its value"),
        (endpoint(HTTPS + "auth: {bearer_token_env: A, bearer_token_ref: B}"), "keep one"),
        (endpoint(HTTPS + "tls: {ca_bundle_path: none.pem}"), "there is no file"),
    ],
)
def test_a_bad_file_is_named_without_quoting_a_value(tmp_path, options, message):
    with pytest.raises(PaperlabError) as caught:
        make_pack(tmp_path, **options)
    assert message in str(caught.value)
    assert "SECRET" not in str(caught.value)


def from_result(call):
    return CALL | {"args": {"port_id": {"from_result": {"call": call, "path": "x"}}}}


@pytest.mark.parametrize(
    ("templates", "message"),
    [
        ([template(), template()], "[1].template_id: repeats an id"),
        ([template(note=float("nan"))], "[0]: holds a value that is not JSON"),
        ([template(turn_policy="chat")], "task_templates.yaml:2: [0].turn_policy"),
        ([template(slots={"a": {"source": "literal:1"}})], "visible_in_first_turn: required"),
        ([template(milestones=[CALL | {"tool": "getport"}])], "did you mean 'get_port'"),
        ([template(milestones=[{"type": "tool_call"}])], "[0].tool: required key"),
        ([template(milestones=[CALL | {"id": "a"}] * 2)], "[1].id: repeats an id"),
        ([template(replies=[reply("ask_confirm", "Yes")])], "after: should name one"),
        ([template(replies=[reply("final_answer", "Yes")])], "after: should name one"),
        ([template(replies=[reply("tool_call", "x", days=slot())])], "corrects no slot"),
        ([template(milestones=[from_result("a"), FINAL | {"id": "a"}])], "an earlier turn's call"),
        ([template(slots={"a": slot(filter="name == 'SECRET'")})], "passes the filter"),
        ([template(slots={"a": slot(filter="name == 'SECRET' or 1")})], "joined by 'and'"),
    ],
)
def test_a_bad_template_is_named(tmp_path, templates, message):
    with pytest.raises(PaperlabError) as caught:
        make_pack(tmp_path, *templates)
    assert message in str(caught.value)
    assert "SECRET" not in str(caught.value)
