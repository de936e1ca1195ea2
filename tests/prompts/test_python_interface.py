"""`run`, `arun`, judges, repeats and the files that a run writes."""

import asyncio
import json
import multiprocessing
import subprocess
import sys

import pandas as pd
import pytest
import yaml

from pytest_paperlab import Backend, PaperlabError, RunConfig, arun, metric, run

from support.server import Response
from support.suite import KEY, config, model, rows, write_suite


def test_a_frame_in_and_frames_out(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(RunConfig(**config(server)), data=pd.DataFrame(rows(4, wrong=1)))
    assert result.to_pandas().loc["m", "exact_match"] == 0.75
    assert result.to_pandas("row")["score.exact_match"].tolist() == [0, 1, 1, 1]
    assert list(tmp_path.iterdir()) == []


def test_both_calls_work_inside_a_running_loop(server):
    @metric
    def is_short(sample):
        return len(sample.output) < 9

    async def notebook_cell():
        arguments = {"data": rows(2), "metrics": [is_short]}
        settings = RunConfig(**config(server, metrics=["is_short"]))
        return run(settings, **arguments), await arun(settings, **arguments)

    values = [each.models["m"].scores["is_short"].value for each in asyncio.run(notebook_cell())]
    assert values == [1, 1]


def test_a_csv_run_imports_nothing_that_it_does_not_need(server, tmp_path):
    path = write_suite(tmp_path, server, models=[model(server, "gpt-4o-mini")])
    script = (
        "import sys, pytest_paperlab\n"
        "assert pytest_paperlab.run(sys.argv[1]).models['gpt-4o-mini'].cost_usd > 0\n"
        "print({'litellm', 'pandas', 'pyarrow', 'pytest'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-W", "error", "-c", script, path], capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"set()", b"")


def test_repeats_average_within_rows_and_list_those_that_vary(server):
    server.answer = lambda r: "no" if r.prompt == "word1" and r.attempt == 1 else r.prompt
    result = run(config(server, repeats=4), data=rows(2)).models["m"]
    score = result.scores["exact_match"]
    assert (score.value, score.n_scored, score.varying_rows) == (0.875, 2, [1])
    assert (result.row_count, result.requests_sent) == (2, 8)


def judged(server, tmp_path, verdict, data=None, judge=None, **arguments):
    server.answer = lambda r: verdict(r) if r.model == "judge" else r.prompt
    metrics = [{"name": "llm_judge", "model": judge or model(server, "judge")}]
    return run(write_suite(tmp_path, server, data, metrics=metrics), **arguments).models["m"]


def test_a_judge_is_retried_and_saved_like_any_model(server, tmp_path):
    def verdict(request):
        return "<think>Score: 1</think>Score: 4" if request.attempt > 1 else Response(status=503)

    assert judged(server, tmp_path, verdict).scores["llm_judge"].value == 0.75
    assert len(server.requests) == 6 + 12
    # A changed answer needs a new verdict, but no new reply.
    result = judged(server, tmp_path, lambda r: "Score: 1", rows(6, wrong=1), cache="reuse")
    assert (result.requests_sent, result.scores["llm_judge"].value) == (1, 0.625)


@pytest.mark.parametrize("verdict", ["Fine.", "Score: 90", Response(status=400)], ids=str)
def test_no_verdict_is_an_error_and_not_a_score(server, tmp_path, verdict):
    result = judged(server, tmp_path, lambda r: verdict if "word0" in r.prompt else "Score: 5")
    score = result.scores["llm_judge"]
    assert (score.value, score.n_scored, result.error_count, result.passed) == (1, 5, 1, False)


def test_a_judge_without_a_key_is_found_before_any_request(server, tmp_path):
    keyless = {"id": "openai/judge", "params": {"api_base": server.url}}
    assert "OPENAI_API_KEY" in judged(server, tmp_path, str, judge=keyless).stopped
    assert server.requests == []


def test_results_json_has_every_reply_and_score(server, tmp_path):
    models = [model(server, "a"), model(server, "b")]
    run(write_suite(tmp_path, server, rows(2500, wrong=500), models=models, concurrency=8))
    folder = tmp_path / "results-run"
    results = json.loads((folder / "results.json").read_text())
    assert (results["format"], results["dataset"]["rows"]) == (1, 2500)
    assert [each["output"] for each in results["runs"]["b"]] == [f"word{n}" for n in range(2500)]
    assert results["runs"]["a"][0]["input_tokens"] == 10
    assert results["scores"]["a"]["exact_match"]["per_row"] == [0] * 500 + [1] * 2000
    assert results["comparisons"][0]["p_value"] == 1
    assert (folder / ".gitignore").read_text() == "*\n"
    assert {"results.xlsx", "table.tex", "report.html"} < {path.name for path in folder.iterdir()}


def test_the_reproducibility_file_runs_where_it_was_written(server, tmp_path, monkeypatch):
    first = run(write_suite(tmp_path / "evals", server, rows(5, wrong=1)), out=tmp_path / "out")
    record = first.output_dir / "run.yaml"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    replayed, again = run(record, cache="replay"), run(record)

    assert replayed.models["m"].scores["exact_match"].value == 0.8
    assert (again.passed, again.rows.warnings, len(server.requests)) == (True, [], 10)
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    write_suite(tmp_path / "evals", server, rows(4))
    assert "has changed" in run(record).rows.warnings[0]


def test_paperlab_spaces_reproducibility_file_loads(server, tmp_path):
    write_suite(tmp_path, server)
    record = {"paperlab_space": "1.0.0", "created": "2026-01-01", "config": config(server)}
    (tmp_path / "results-run").mkdir()
    (tmp_path / "results-run/run.yaml").write_text(yaml.safe_dump(record))
    assert run(tmp_path / "results-run/run.yaml").models["m"].scores["exact_match"].value == 1


@pytest.mark.parametrize("updating", [True, False])
def test_a_damaged_snapshot_is_found_before_any_request(server, tmp_path, updating):
    gates = [] if updating else [{"metric": "exact_match", "max_drop": 0}]
    (tmp_path / "run.snapshot.json").write_text("<<<<<<< HEAD")
    with pytest.raises(PaperlabError, match=r"run\.snapshot\.json is damaged"):
        run(write_suite(tmp_path, server, gates=gates), snapshot_update=updating)
    assert server.requests == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"cache": "foo"}, "refresh, reuse or replay"),
        ({"limit": 0}, "above 0"),
        ({"max_cost": float("nan")}, "dollars"),
        ({"retry": {"max_attempts": 1}}, "RetryPolicy"),
        ({"backend": Backend()}, "lambda model"),
        ({"dry_run": True}, "no argument 'dry_run'"),
        ({"snapshot_update": True}, "pass the path"),
        ({"snapshot_update": True, "limit": 1}, "every row"),
    ],
)
def test_a_bad_argument_costs_no_request(server, arguments, said):
    with pytest.raises(PaperlabError, match=said):
        run(config(server), data=rows(2), **arguments)
    assert server.requests == []


def test_a_metric_that_exits_does_not_hang_the_run(server):
    @metric
    def gives_up(sample):
        sys.exit(3)

    with pytest.raises(SystemExit):
        run(config(server, metrics=["gives_up"]), data=rows(1), metrics=[gives_up])
    assert run(config(server), data=rows(1)).passed


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_process_can_run_too(server):
    run(config(server), data=rows(1))
    arguments = {"config": config(server), "data": rows(1)}
    child = multiprocessing.get_context("fork").Process(target=run, kwargs=arguments, daemon=True)
    child.start()
    child.join(30)
    assert (child.exitcode, len(server.requests)) == (0, 2)


def test_the_reproducibility_file_names_the_data_that_was_passed(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    other = write_suite(tmp_path / "other", server, rows(2)).with_name("data.csv")
    first = run(write_suite(tmp_path / "evals", server), data=other)
    assert len(run(first.output_dir / "run.yaml").rows) == 2


def test_a_judge_keeps_to_the_rate_that_its_model_has(server):
    server.answer = lambda request: "Score: 5"
    changes = {
        "models": [model(server, requests_per_minute=600)],
        "metrics": [{"name": "llm_judge", "model": model(server)}],
    }
    assert run(config(server, **changes), data=rows(4)).passed
    # Eight starts a tenth of a second apart; the model's four alone would span 0.3 s.
    assert server.requests[-1].at - server.requests[0].at > 0.55
