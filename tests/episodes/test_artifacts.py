import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_paperlab import run
from pytest_paperlab.canonical import canonical_json, file_hash, json_hash
from pytest_paperlab.config.document import read_document
from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.artifacts.report import run_id
from pytest_paperlab.toolcalls.evaluation import tool_evaluation

from support.benchmarks import KEY_VARIABLE, candidate, write_envelope
from support.episodes import (
    artifact,
    calling,
    crates,
    keep_only,
    run_some,
    served_config,
    task_results,
)
from support.server import Response

IO_CACHE = "candidate_io_cache.jsonl"
WRONG = calling(("hold_crate", {"crate_id": "K-1", "days": "3"}))
PUBLISHED = {"aliases": ("wren", "heron"), "publication": {"requested": True}}


def records(folder):
    return [json.loads(line) for line in (folder / "results" / IO_CACHE).read_bytes().splitlines()]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.json*")}


def test_the_artifacts_are_one_set_in_the_published_format(tmp_path, server):
    config = crates(tmp_path, server, [WRONG], **PUBLISHED)
    result = run(write_envelope(tmp_path, output_format="json"))
    report, manifest = artifact(tmp_path), artifact(tmp_path, "eval_manifest.json")

    assert re.fullmatch(r"bfcl-eval-\d{8}T\d{12}Z-[0-9a-f]{32}", report["eval_run_id"])
    assert (report["publication_allowed"], report["non_publication_reasons"]) == (True, [])
    assert report["eval_config_hash"] == result.facts["eval_config_hash"]
    assert [each["alias"] for each in report["candidates"]] == ["heron", "wren"]
    metrics = report["candidates"][0]["metrics"]
    assert list(metrics["task_success_rate"].values()) == [3, None, 2, 2 / 3]
    assert list(metrics["call_ordering_pass_rate"].values()) == [
        *(0, "metric.no_applicable_task", 0, None)
    ]
    assert all(
        manifest[key] == report[key] for key in report.keys() & manifest.keys() - {"candidates"}
    )
    assert manifest["artifacts"].keys() == {"eval_report", "eval_task_results", IO_CACHE[:-6]}
    for entry in manifest["artifacts"].values():
        assert file_hash(tmp_path / "results" / entry["file"]) == entry["content_hash"]

    first = task_results(tmp_path)[0]
    assert list(first.values())[2:17] == [
        *("t1", "trace", False, True, False, True, None, True, None, None, None, None),
        *("candidate_mismatch", False, False),
    ]
    assert first["failure_codes"] == [
        *("arguments.mismatch", "schema_valid.mismatch", "trace_completion.mismatch")
    ]
    assert first["failure_records"][0]["code"] == "episode.candidate_mismatch"

    lines = records(tmp_path)
    assert [each["record_type"] for each in lines] == ["request", "attempt", "completion"] * 10
    assert all(each.pop("record_hash") == json_hash(each) for each in lines)
    request = lines[0]["payload"]["request"]
    assert request.pop("request_body_hash") == json_hash(request["body"])
    assert request.pop("request_hash") == json_hash(request) == lines[0]["request_hash"]
    assert request["request_id"] == "heron:t1:0"
    assert canonical_json(request["body"]).encode() in [each.raw for each in server.requests]

    evaluation = tool_evaluation(read_document(config.with_name("eval.yaml")), RunOptions())
    assert json.loads(evaluation.status_text(result))["eval_run_id"] == report["eval_run_id"]


def test_the_artifacts_alone_replay_with_no_server_and_no_key(tmp_path, server, monkeypatch):
    config, results = crates(tmp_path, server, [WRONG], **PUBLISHED), tmp_path / "results"
    run(config)
    before = contents(results)
    server.stop()
    monkeypatch.delenv(KEY_VARIABLE)
    for _ in ("from the logs", "from the artifacts"):
        assert [model.replies_reused for model in run(config).models.values()] == [5, 5]
        assert contents(results) == before
        shutil.rmtree(results / "replies")
    assert not (results / "previous").exists()


def test_the_newer_of_log_and_artifact_counts(tmp_path, server):
    config, results = crates(tmp_path, server, count=1), tmp_path / "results"
    files = results / IO_CACHE, results / "replies" / "wren.jsonl"
    run(config)
    older = [path.read_bytes() for path in files]
    server.answer = lambda request: WRONG
    run(config, cache="refresh")
    for path, content in zip(files, older, strict=True):
        path.write_bytes(content)
        shutil.rmtree(results / "replies" / ".locks")
        assert run(config, cache="replay").models["wren"].scores["task_success_rate"].value == 0


def test_new_weights_are_asked_but_new_scoring_is_not(tmp_path, server):
    config, results = crates(tmp_path, server), tmp_path / "results"
    run(config)
    before = contents(results)
    shutil.rmtree(results / "replies")
    (results / "notes.json").write_text("mine")

    run(served_config(tmp_path, server, scoring={"respect_call_order": False}))
    assert len(server.requests) == 6
    (earlier,) = (results / "previous").iterdir()
    assert (contents(earlier), (earlier / "report.html").exists()) == (before, True)
    assert (results / "notes.json").read_text() == "mine"
    assert artifact(tmp_path)["eval_run_id"].encode() not in before["eval_report.json"]

    retrained = candidate(url=server.url, model_identity={"revision": "cd34" * 10})
    run(served_config(tmp_path, server, candidates=[retrained]))
    assert (len(server.requests), len(list((results / "previous").iterdir()))) == (12, 2)


def test_a_cache_that_came_alone_is_kept_if_its_replies_do_not_fit(tmp_path, server):
    results = tmp_path / "results"
    run(crates(tmp_path, server))
    handed_over = (results / IO_CACHE).read_bytes()
    shutil.rmtree(results)
    results.mkdir()
    (results / IO_CACHE).write_bytes(handed_over)

    longer = candidate(url=server.url, inference={"max_tokens": 4321})
    run(served_config(tmp_path, server, candidates=[longer]))
    assert [path.read_bytes() for path in results.glob("previous/*/*")] == [handed_over]


def test_somebody_elses_report_is_not_overwritten(tmp_path, server):
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / "report.html").write_text("mine")
    with pytest.raises(PaperlabError, match="would be overwritten"):
        run(crates(tmp_path, server))
    assert server.requests == []


def test_a_run_of_one_candidate_keeps_the_others_replies_and_report(tmp_path, server):
    config = crates(tmp_path, server, **PUBLISHED)
    run(config)
    full = artifact(tmp_path)
    run_some(config, "wren", cache="refresh")
    assert artifact(tmp_path)["non_publication_reasons"] == ["run.partial"]
    (kept,) = (tmp_path / "results" / "previous").glob("*/eval_report.json")
    assert json.loads(kept.read_bytes()) == full

    keep_only(tmp_path / "results", IO_CACHE)
    assert run(config, cache="replay").passed
    assert len(server.requests) == 18


def test_shards_put_together_give_the_full_run(tmp_path, server):
    config, results = crates(tmp_path, server, [WRONG], count=7), tmp_path / "results"
    whole = run(config).models["wren"]
    candidates, logs = artifact(tmp_path)["candidates"], b""
    for index in (1, 2):
        shutil.rmtree(results)
        run_some(config, "wren", shard=(index, 2))
        logs += (results / "replies" / "wren.jsonl").read_bytes()
    (results / "replies" / "wren.jsonl").write_bytes(logs)
    run(config, cache="replay")
    assert artifact(tmp_path)["candidates"] == candidates
    assert len(server.requests) == 2 * whole.requests_sent


def test_a_replay_that_lacks_replies_is_not_publishable(tmp_path, server):
    config = crates(tmp_path, server, publication={"requested": True})
    run_some(config, "wren", shard=(1, 2))
    assert run(config, cache="replay").partial == ["wren: no saved reply for 1 task"]
    report = artifact(tmp_path)
    assert (report["publication_allowed"], report["non_publication_reasons"]) == (
        False,
        ["run.partial"],
    )


@pytest.mark.parametrize(("failing", "reasons"), [("Hold", ["run.partial"]), ("K-1", [])])
def test_a_candidate_that_no_task_reached_is_not_publishable(tmp_path, server, failing, reasons):
    config = crates(tmp_path, server, publication={"requested": True})
    answer = server.answer
    server.answer = lambda request: (
        Response(status=404) if failing in request.prompt else answer(request)
    )
    assert not run(config).passed
    report = artifact(tmp_path)
    assert (report["publication_allowed"], report["non_publication_reasons"]) == (
        not reasons,
        reasons,
    )


def test_reuse_is_warned_of_where_the_model_may_have_changed(tmp_path, server):
    identity = {"source": "vllm", "model": "hosted", "revision": None}
    hosted = candidate("hosted", server.url, model="hosted", model_identity=identity)
    config = crates(tmp_path, server, candidates=[candidate(url=server.url), hosted])

    def warned(result):
        return [
            alias for alias, model in result.models.items() if "not pinned" in str(model.warnings)
        ]

    assert [warned(run(config, cache=mode)) for mode in (None, None, "replay")] == [
        [],
        ["hosted"],
        [],
    ]


def test_two_configs_at_once_in_one_folder_each_leave_a_whole_set(tmp_path, server):
    run(crates(tmp_path, server))
    configs = [
        served_config(tmp_path, server, limits={"max_turns": turns}).rename(
            tmp_path / f"{turns}.yaml"
        )
        for turns in (3, 4)
    ]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run, configs))
    folder = tmp_path / "results"
    reports = [json.loads(path.read_bytes()) for path in folder.rglob("eval_report.json")]
    assert len({each["eval_config_hash"] for each in reports}) == len(reports) == 3
    for path in folder.rglob("eval_manifest.json"):
        for entry in json.loads(path.read_bytes())["artifacts"].values():
            assert file_hash(path.with_name(entry["file"])) == entry["content_hash"]
    ids = {run_id(folder, each) for each in results}
    assert len(ids) == 2
    assert artifact(tmp_path)["eval_run_id"] in ids


def test_the_flags_decide_what_is_saved_unless_the_command_line_does(tmp_path, server):
    flags = ("cache_candidate_responses", "write_task_results", "write_eval_manifest")
    config = crates(tmp_path, server, count=1, outputs=dict.fromkeys(flags, False))
    sent = [run(config, cache=mode).models["wren"].requests_sent for mode in (None, None)]
    assert {path.name for path in (tmp_path / "results").glob("[!.]*")} == {
        *("eval_report.json", "resolved_eval_config.json", "report.html"),
        *("source_verification_report.json", "contamination_report.json"),
    }
    sent += [run(config, cache="reuse").models["wren"].requests_sent for _ in range(2)]
    assert sent == [2, 2, 2, 0]
    assert not (tmp_path / "results" / IO_CACHE).exists()


def test_a_damaged_cache_is_refused_before_any_request(tmp_path, server):
    config, path = crates(tmp_path, server, count=1), tmp_path / "results" / IO_CACHE
    run(config)
    first = path.read_bytes()
    run(config, cache="refresh")
    damages = {
        "cut, or was changed": first.replace(b"K-1", b"K-9"),
        "line 6 is cut": first[:-20],
        "has no completion": b"".join(first.splitlines(True)[:-1]),
        "in two ways": first + path.read_bytes(),
    }
    for words, damaged in damages.items():
        path.write_bytes(damaged)
        with pytest.raises(PaperlabError, match=words) as refusal:
            run(config)
        assert refusal.value.code.startswith("eval_candidate_cache_")
    path.unlink()
    assert (run(config).passed, len(server.requests)) == (True, 4)


def test_an_estimate_counts_the_turns_that_are_not_saved(tmp_path, server):
    config = crates(tmp_path, server, [WRONG])

    def foreseen(**options):
        (each,) = tool_evaluation(read_document(config), RunOptions(**options)).estimate("wren")
        return each.requests, each.saved

    assert (foreseen(), foreseen(limit=1)) == ((6, 0), (2, 0))
    assert not (tmp_path / "results").exists()
    run(config)
    assert (foreseen(), foreseen(cache="refresh")) == ((0, 5), (6, 0))
