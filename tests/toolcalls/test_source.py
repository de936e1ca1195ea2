"""Source verification, step by step, and the writer whose output it accepts."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pytest_paperlab.canonical import canonical_json, file_hash, json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.benchmark.table import SCHEMA
from pytest_paperlab.toolcalls.benchmark.task import task_identity
from pytest_paperlab.toolcalls.config import load_eval_config
from pytest_paperlab.toolcalls.packs.pack import load_pack
from pytest_paperlab.toolcalls.source import verify_source

from support.benchmarks import (
    HOLD_CRATE,
    crate_task,
    edit_json,
    merged,
    publication,
    write_config,
    write_yaml,
)


@pytest.fixture
def manifest(tmp_path):
    return publication(tmp_path)


def verify(manifest, probe_oracle=True, **changes):
    config = load_eval_config(write_config(manifest.parent.parent, **changes))
    return verify_source(config, probe_oracle=probe_oracle)


def refused(code, match=None):
    return pytest.raises(
        PaperlabError, match=match, check=lambda error: error.code == f"eval_source_{code}"
    )


def rows(*numbers):
    return [crate_task(number).to_row() for number in numbers]


def republish(manifest, published, raw=None, schema=SCHEMA):
    """Replace the tables, and make the manifest's hashes and counts agree with them."""
    for key, name, table in (("published", "benchmark", published), ("raw", "benchmark_raw", raw)):
        path, table = manifest.with_name(f"{name}.parquet"), table or published
        pq.write_table(pa.Table.from_pylist(table, schema), path)
        entry = {"content_hash": file_hash(path)}
        claims = {key: entry | {"rows": len(table)}}
        edit_json(manifest, artifacts={f"{name}_parquet": entry}, publication=claims)


def test_the_published_digests():
    assert json_hash(["t1", "t2"]) == (
        "sha256:362b2e5d9f84a403fa0fae999328e922b7bdb57772eda54b48bb5ff77fbd3e58"
    )
    fields = [[field.name, str(field.type)] for field in SCHEMA]
    assert json_hash({"benchmark_schema_version": "1.1", "fields": fields}) == (
        "sha256:9bebf137a8b1430673c575e842eceb38ec1f8c749f3b2bfd9663a8d05b9d7c74"
    )
    bound = {"fixture_refs": ['["ports","P1"]'], "slot_bindings": {"port": "P1"}, "global_seed": 7}
    assert task_identity("p", "1", "t", **bound) == ("p__t__09422d9e43ca6e9b", 9538584851402973503)


def test_what_is_published_is_what_is_read_wherever_it_lies(tmp_path):
    tasks = [crate_task(1, seed=2**64 - 1, category="é"), crate_task(2, task_id="задача")]
    here, there = (verify(publication(tmp_path / name, tasks)) for name in "ab")
    assert here.tasks == tasks
    assert here.report() == there.report()
    assert here.identity != verify(publication(tmp_path / "a", tasks[::-1])).identity


@pytest.mark.parametrize("name", ["run_manifest.json", "benchmark.parquet"])
def test_publishing_replaces_only_our_own_work(tmp_path, name):
    (tmp_path / "benchmark").mkdir()
    (tmp_path / "benchmark" / name).write_text("{}")
    with pytest.raises(PaperlabError, match="is not from `paperlab build`"):
        publication(tmp_path)
    assert [path.read_text() for path in (tmp_path / "benchmark").iterdir()] == ["{}"]


@pytest.mark.parametrize(
    "tasks",
    [
        [],
        [crate_task(), crate_task()],
        [crate_task(task_id="a b")],
        [crate_task(intent="\ud800")],
        [crate_task(required_tools=["other"])],
    ],
)
def test_a_failed_publication_leaves_the_last_one(manifest, tasks):
    with pytest.raises(PaperlabError):
        publication(manifest.parent.parent, tasks)
    assert len(verify(manifest).tasks) == len(list(manifest.parent.iterdir())) == 3


def published(**claims):
    return {"publication": {"published": claims}}


OTHER_HASH = {"content_hash": "sha256:" + "0" * 64}
JUDGE = {"enabled": True, "model_identity": {"model": "heron"}}


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        *(
            ({key: ...}, "manifest_invalid")
            for key in (
                *("created_at", "generation_config_hash", "resolved_config_hash", "tier"),
                *("oracle_clock", "oracle", "pack", "publication", "held_out", "models"),
            )
        ),
        ({"tier": " "}, "manifest_invalid"),
        ({"oracle": {"kind": "mcp"}}, "manifest_invalid"),
        (published(rows="3"), "manifest_invalid"),
        ({"publication": {"raw": {"file": "../benchmark_raw.parquet"}}}, "manifest_invalid"),
        ({"publication": {"schema_version": "2.0"}}, "publication_invalid"),
        ({"publication": {"verified": False}}, "publication_invalid"),
        ({"publication": {"restated_fields": ["tier"]}}, "publication_invalid"),
        (published(**OTHER_HASH), "benchmark_hash_mismatch"),
        ({"artifacts": {"benchmark_raw_parquet": OTHER_HASH}}, "benchmark_hash_mismatch"),
        ({"publication": {"raw": {"file": "gone.parquet"}}}, "benchmark_hash_mismatch"),
        ({"publication": {"raw": {"file": "benchmark.parquet"}}}, "publication_invalid"),
        ({"held_out": {"evaluated": True}}, "publication_invalid"),
        (
            {"held_out": {"evaluated": True}, **published(held_out_evaluated=True)},
            "publication_invalid",
        ),
        (published(rows=0), "publication_invalid"),
        (published(rows=2), "publication_invalid"),
        (published(surface_gate="none"), "publication_invalid"),
        (published(ordering="selection_rank"), "publication_invalid"),
        ({"models": {"profile": ...}}, "model_exposure_invalid"),
        ({"models": {"critic": JUDGE}}, "model_exposure_invalid"),
        ({"models": {"surface_judge": {"enabled": True}}}, "model_exposure_invalid"),
        ({"profile_influenced_surface": True}, "model_exposure_invalid"),
    ],
)
def test_a_faulty_manifest(manifest, changes, code):
    edit_json(manifest, **changes)
    with refused(code):
        verify(manifest)


def test_the_manifest_keeps_its_name_and_its_bytes(manifest):
    config = load_eval_config(write_config(manifest.parent.parent))
    edit_json(manifest, run_id="another-run")
    with refused("manifest_drift"):
        verify_source(config)
    renamed = manifest.rename(manifest.with_name("copy.json"))
    with refused("manifest_invalid"):
        verify(renamed, source_run_manifest=str(renamed))


@pytest.mark.parametrize("name", ["benchmark.parquet", "benchmark_raw.parquet"])
def test_a_changed_byte_or_a_link(manifest, name):
    source, table = verify(manifest), manifest.with_name(name)
    original = table.read_bytes()
    source.check_unchanged()
    table.write_bytes(original[:99] + bytes([original[99] ^ 1]) + original[100:])
    with refused("changed_during_eval", name):
        source.check_unchanged()
    with refused("benchmark_hash_mismatch", "build the benchmark again"):
        verify(manifest)
    table.unlink()
    manifest.with_name("real").write_bytes(original)
    table.symlink_to("real")
    with refused("benchmark_hash_mismatch", "a link"):
        verify(manifest)


@pytest.mark.parametrize(
    "schema",
    [
        SCHEMA.set(2, pa.field("variant_index", pa.int64())),
        SCHEMA.set(0, pa.field("task_id", pa.string(), nullable=False)),
        SCHEMA.set(4, pa.field("tools", pa.large_string())),
        SCHEMA.remove(8),
        SCHEMA.append(pa.field("notes", pa.string())),
    ],
)
def test_another_schema(manifest, schema):
    republish(manifest, rows(1), schema=schema)
    with refused("benchmark_schema_mismatch", "column"):
        verify(manifest)


ROW = crate_task().to_row()
SYSTEM, USER, CALL, RESULT, ANSWER = ROW["messages"]
(GOLD,), (WIRE,) = ROW["expected_tool_calls"], CALL["tool_calls"]


def message(index, **changes):
    messages = list(ROW["messages"])
    messages[index] = messages[index] | changes
    return {"messages": messages}


def wire(**changes):
    return message(2, tool_calls=[merged(WIRE, changes)])


def gold(**changes):
    return {"expected_tool_calls": [GOLD | changes]}


def metadata(**changes):
    return {"metadata": canonical_json(merged(json.loads(ROW["metadata"]), changes))}


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"task_id": None}, "no task_id"),
        ({"turn_policy": None}, "turn_policy is null"),
        ({"fixture_refs": [None]}, "fixture_refs holds a null"),
        ({"tools": json.dumps([HOLD_CRATE])}, "tools is not canonical"),
        ({"tools": canonical_json([HOLD_CRATE] * 2)}, "two tools are called"),
        ({"tools": '[{"type":"retrieval"}]'}, "not a function tool"),
        ({"tools": "[]", "required_tools": []}, "not one of its tools"),
        ({"tools": "[" * 100_000}, "recursion"),
        (metadata(extra=1), "exactly the keys"),
        (metadata(language=""), "language"),
        (metadata(expt_name="other"), "not the first row's"),
        ({"tier": "gold"}, "not the first row's"),
        (message(0, role="narrator"), "has the role"),
        (message(1, content=None), "no content"),
        (message(1, role="system"), "before the first user message"),
        (message(2, content=""), "null content"),
        (message(3, tool_call_id=None), "tool_call_id"),
        ({"messages": [SYSTEM, ANSWER], "expected_tool_calls": None}, "no user message"),
        (wire(id=" "), "call id is blank"),
        (wire(type="custom"), "not a function call"),
        (wire(function={"arguments": '{"days": 3}'}), "not canonical"),
        (wire(function={"arguments": '{"days":NaN}'}), "not canonical"),
        (wire(function={"arguments": "[]"}), "not an object"),
        ({"expected_tool_calls": []}, "different numbers of calls"),
        (gold(turn_index=1), "differs from its call"),
        (gold(position_in_group=1), "differs from its call"),
        (gold(call_group=None), "no call_group"),
        (gold(arguments=[("crate_id", '"K-1"'), ("days", "3.0")]), "differs from its call"),
        (gold(arguments=[*GOLD["arguments"], ("days", "3")]), "differs from its call"),
        ({"is_multi_turn": True}, "is_multi_turn"),
        ({"num_tool_calls": 2}, "num_tool_calls"),
        ({"required_tools_fingerprint": "[]"}, "fingerprint"),
        ({"call_order": "loose"}, "call_order is not"),
        ({"call_order_prefix": 1}, "call_order_prefix"),
        ({"call_order": "prefix", "call_order_prefix": 2}, "call_order_prefix"),
        ({"validated_by": ["review"]}, "validated_by"),
        ({"src": "elsewhere"}, "src is not"),
    ],
)
def test_a_row_that_breaks_a_rule(manifest, changes, problem):
    republish(manifest, [*rows(2), ROW | changes])
    with refused("benchmark_schema_mismatch", problem):
        verify(manifest)


@pytest.mark.parametrize("task_id", ["", "a b", "a/b", "-a", ".a", "a\u200b", "a" * 201])
def test_an_unsafe_task_id(manifest, task_id):
    republish(manifest, [ROW | {"task_id": task_id}])
    with refused("task_index_invalid"):
        verify(manifest)


def test_published_rows_are_a_selection_of_raw_ones(manifest):
    never_decoded = ROW | {"task_id": "junk", "tools": "?"}
    reordered_map = ROW | gold(arguments=GOLD["arguments"][::-1])
    republish(manifest, rows(1, 3), [reordered_map, never_decoded, *rows(2, 3)])
    assert verify(manifest).tasks == [crate_task(1), crate_task(3)]

    republish(manifest, rows(3, 1), rows(1, 2, 3))
    with refused("publication_invalid", "order"):
        verify(manifest)
    edit_json(manifest, **published(ordering="selection_rank", dedup_balancing_applied=True))
    assert [task.task_id for task in verify(manifest).tasks] == ["t3", "t1"]


@pytest.mark.parametrize(
    ("table", "raw", "problem"),
    [
        (rows(4), rows(1, 2), "not in the raw table"),
        (rows(1), rows(1, 2, 2), "'t2' is repeated"),
        ([ROW | message(1, content="Easier.")], rows(1), "messages differs"),
        (rows(1), [ROW | gold(arguments=[])], "expected_tool_calls differs"),
        (rows(2), [ROW | {"held_out_hit": False}, *rows(2)], "no scan was run"),
    ],
)
def test_tables_that_disagree(manifest, table, raw, problem):
    republish(manifest, table, raw)
    with refused("publication_invalid", problem):
        verify(manifest)


def test_held_out_material_stays_unpublished(tmp_path):
    manifest = publication(tmp_path, held_out={"evaluated": True})
    hit, clean = ROW | {"held_out_hit": True}, crate_task(2, held_out_hit=False).to_row()
    republish(manifest, [clean], [hit, clean])
    assert len(verify(manifest).tasks) == 1
    republish(manifest, [hit, clean])
    with refused("publication_invalid", "held-out material"):
        verify(manifest)


@pytest.mark.parametrize(
    ("changes", "models"),
    [
        ({"paraphrase_model_canonical": "heron"}, {}),
        ({"paraphrase_model_canonical": "heron"}, {"paraphrase": {"canonical_id": "wren"}}),
        ({"metadata": crate_task().metadata | {"profile_hash": "x"}}, {}),
    ],
)
def test_every_model_written_row_has_an_author(tmp_path, changes, models):
    with refused("model_exposure_invalid"):
        verify(publication(tmp_path, [replace(crate_task(), **changes)], models=models))


BACKEND = """
def list_tools(): return ["hold_crate"]
def reset(*, ctx, fixtures=None): pass
def call_tool(name, arguments, *, ctx): return {}
def get_state(): return {}
"""
ENDPOINT = {
    "protocol_version": "bfcl-oracle-http-v1",
    "base_url": "https://127.0.0.1:9",
    "expected": {"oracle_id": "d", "oracle_version": "1", "content_digest": "sha256:" + "0" * 64},
}
TEMPLATE = {
    "template_id": "conversation",
    "turn_policy": "irrelevant",
    "user_turn_templates": {"en": "Sing."},
    "assistant_milestones": [{"type": "decline", "content_template": {"en": "No."}}],
}


def publication_with_pack(folder, resource="backend.py", text=BACKEND):
    """The run manifest, and the changes to a config that run it against its pack."""
    (root := folder / "pack").mkdir()
    write_yaml(root / "manifest.yaml", {"pack_id": "conversations", "version": 1})
    write_yaml(root / "task_templates.yaml", [TEMPLATE])
    files = {"tools.json": json.dumps([HOLD_CRATE]), "validation_cases.yaml": "[]", resource: text}
    for name, content in (files | {"assertions.py": ""}).items():
        (root / name).write_text(content)
    pack = load_pack(root / "manifest.yaml")
    kind = "endpoint" if pack.endpoint else "python"
    record = {"pack_id": pack.pack_id, "version": "1", "content_hash": pack.content_hash}
    oracle = {"kind": kind, "endpoint_metadata": pack.endpoint and pack.endpoint.identity}
    manifest = publication(folder, pack=record | {"files": pack.files}, oracle=oracle)
    named = {"kind": kind, "pack_manifest": "pack/manifest.yaml", "resource": f"pack/{resource}"}
    return manifest, {"eval": {"mode": ["executable"]}, "source_oracle": named}


def test_the_pack_is_the_one_that_was_built_from(tmp_path):
    manifest, changes = publication_with_pack(tmp_path)
    source = verify(manifest, **changes)
    assert source.report()["oracle"]["pack_content_hash"] == source.pack.content_hash
    with refused("oracle_resource_mismatch", "probe_oracle"):
        verify(manifest, probe_oracle=False, **changes)
    with refused("oracle_resource_mismatch", "does not select"):
        verify(manifest, **merged(changes, {"source_oracle": {"resource": "pack/assertions.py"}}))

    (tmp_path / "pack/README.md").touch()
    with refused("oracle_pack_drift", r"\(README.md\)"):
        verify(manifest, source_oracle=changes["source_oracle"])
    with refused("changed_during_eval", "README.md"):
        source.check_unchanged()
    config = load_eval_config(write_config(tmp_path, **changes))
    (tmp_path / "pack/backend.py").write_text(BACKEND + "\n")
    with refused("oracle_pack_drift", "after the config was loaded"):
        verify_source(config)


def test_the_probe_finds_what_a_backend_lacks(tmp_path):
    manifest, changes = publication_with_pack(tmp_path, text=BACKEND.replace("get_state", "state"))
    with refused("oracle_resource_mismatch", "get_state"):
        verify(manifest, **changes)


def test_an_endpoint_is_checked_without_being_contacted(tmp_path):
    manifest, changes = publication_with_pack(
        tmp_path, "endpoint_config.yaml", json.dumps(ENDPOINT)
    )
    assert verify(manifest, **changes).pack.endpoint
    edit_json(manifest, oracle={"endpoint_metadata": {"oracle_version": "2"}})
    with refused("oracle_resource_mismatch", "another endpoint"):
        verify(manifest, **changes)
