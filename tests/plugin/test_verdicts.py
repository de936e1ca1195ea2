"""What a run shows: failure text, junit properties and the summary."""

import json

import pytest

from support.server import Response, completion
from support.suite import KEY, model, rows, run_pytest, write_suite


def test_a_missed_gate_reads_the_same_with_and_without_workers(pytester, server):
    server.answer = lambda request: request.prompt if request.model == "good" else "word19"
    models = [model(server, "good", price={"input": 1, "output": 5}), model(server, "bad")]
    gates = [{"metric": "exact_match", "min": 0.9}]
    write_suite(pytester.path / "evals", server, rows(20, wrong=2), models=models, gates=gates)

    plain = run_pytest(pytester, "evals")
    spread = run_pytest(pytester, "evals", "-n", "3")

    plain.assert_outcomes(passed=3, failed=1)
    assert len(server.requests) == 2 * 40
    assert plain.cases == spread.cases
    assert plain.summary == spread.summary
    assert "exact_match: good - bad = +0.850" in plain.summary
    good, bad = plain.cases["test_model[good]"], plain.cases["test_model[bad]"]
    first_line = bad.message.splitlines()[0]
    assert first_line.startswith("bad: exact_match 0.05")
    assert "< min 0.9 (95% CI" in first_line
    assert first_line.endswith("20/20 rows scored)")
    assert "  reply:    word19" in bad.message
    assert bad.json("gate_violations") == [first_line]
    assert (pytester.path / bad.message.rpartition("Full report: ")[2]).is_file()
    assert bad.json("cost_usd") is None
    assert round(good.json("cost_usd"), 9) == 20 * (10 * 1 + 2 * 5) / 1e6
    assert good.json("metric.exact_match.ci_low") < 0.9 <= good.json("metric.exact_match.ci_high")
    counts = ("metric.exact_match", "rows", "errors", "requests_sent", "replies_reused")
    assert [good.json(name) for name in counts] == [0.9, 20, 0, 20, 0]
    assert good.properties["model"] == "openai/good"


def test_errors_fail_by_default_and_the_hint_resumes(pytester, server):
    refused = Response({"error": {"message": "too long"}}, 400)
    server.answer = lambda request: refused if request.prompt == "word3" else request.prompt
    write_suite(pytester.path, server, metrics=[{"name": "exact_match", "count_failed": False}])

    failed = run_pytest(pytester, "--tb=line")
    failed.stdout.fnmatch_lines(["*run.yaml:1: m: error_rate 0.167 > max 0 (*)"])
    assert failed.cases["test_model[m]"].message.startswith("m: error_rate 0.167 > max 0")
    assert "5/6" in failed.summary
    failed.stdout.fnmatch_lines(["*HTTP 400: too long*", "*--paperlab-cache=reuse"])

    server.answer = lambda request: request.prompt
    resumed = run_pytest(pytester, "--paperlab-cache=reuse")
    resumed.assert_outcomes(passed=2)
    assert len(server.requests) == 7
    assert resumed.cases["test_model[m]"].json("replies_reused") == 5


def test_bad_data_costs_no_request(pytester, server, workers):
    models = [model(server, "a"), model(server, "b")]
    write_suite(pytester.path, server, [{"id": "1", "txet": "x", "answer": "y"}], models=models)
    result = run_pytest(pytester, *workers)
    result.assert_outcomes(failed=4)
    assert "'txet'" in result.cases["test_data"].message
    assert server.requests == []
    result.stdout.no_fnmatch_line("*.py:*")


def test_a_missing_key_stops_its_model_only(pytester, server):
    keyless = {"id": "openai/keyless", "params": {"api_base": server.url}}
    write_suite(pytester.path, server, models=[keyless, model(server)])
    result = run_pytest(pytester)
    case = result.cases["test_model[keyless]"]
    assert "set the environment variable OPENAI_API_KEY" in case.message.splitlines()[0]
    assert case.properties["error_code"] == "key_missing"
    assert result.cases["test_model[m]"].outcome == "passed"
    assert result.cases["test_comparison"].message == "no comparison: keyless could not be measured"
    assert {request.model for request in server.requests} == {"m"}


def test_no_credential_reaches_any_output(pytester, server, monkeypatch):
    secrets = [KEY, "env-secret-0123456789", "header-secret-42", "query-secret-42"]
    monkeypatch.setenv("HOSTED_VLLM_API_KEY", secrets[1])

    def leak(request):
        everything = f"{request.path} {request.headers}"
        if request.prompt == "word0":
            return request.headers["authorization"]
        return Response({"error": {"message": everything}}, 400)

    server.answer = leak
    params = {"api_base": f"{server.url}?key={secrets[3]}", "extra_headers": {"X-Key": secrets[2]}}
    judge = {"name": "llm_judge", "model": model(server, "judge")}
    models = [model(server), {"id": "hosted_vllm/v", "params": params}]
    config = write_suite(pytester.path, server, models=models, metrics=["exact_match", judge])

    result = run_pytest(
        pytester, "-vv", "-l", "--paperlab-json=run.json", "--paperlab-summary=run.md"
    )

    assert result.ret == 1
    assert secrets[3] in next(each.path for each in server.requests if each.model == "v")
    written = [path for path in pytester.path.rglob("*") if path.is_file() and path != config]
    assert {"results.json", "report.html", "m.jsonl", "run.md"} <= {path.name for path in written}
    for path in written:
        content = path.read_bytes()
        if path.suffix == ".xlsx":
            from zipfile import ZipFile

            with ZipFile(path) as book:
                content = b"".join(map(book.read, book.namelist()))
        assert [secret for secret in secrets if secret.encode() in content] == [], path


def test_hostile_replies_stay_text(pytester, server, workers):
    hostile = "\x1b[2J\x00</testcase><script>|\ud800\u202e]]>"
    server.answer = lambda request: completion(hostile * 2000, model=hostile)
    gates = [{"metric": "exact_match", "min": 1}]
    write_suite(pytester.path, server, rows(30), gates=gates)

    result = run_pytest(pytester, "--paperlab-summary=run.md", "--paperlab-json=run.json", *workers)

    result.assert_outcomes(passed=1, failed=1)
    message = result.cases["test_model[m]"].message
    assert r"\x1b[2J\x00</testcase><script>|\ud800\u202e]]>" in message
    assert len(message) < 4000
    assert "\x1b" not in result.stdout.str()
    saved = json.loads((pytester.path / "results-run" / "results.json").read_bytes())
    assert saved["runs"]["m"][0]["output"] == hostile * 2000


def test_properties_and_other_plugins_can_be_left_out(pytester, server):
    bare = [f"-pno:{name}" for name in ("xdist", "cacheprovider", "capture", "logging")]
    write_suite(pytester.path, server)
    result = run_pytest(pytester, "-o", "paperlab_junit_properties=false", "-W", "error", *bare)
    result.assert_outcomes(passed=2)
    assert result.cases["test_model[m]"].properties == {}


def test_summary_files_tell_of_results_and_refusals(pytester, server, workers):
    write_suite(pytester.path / "good", server, gates=[{"metric": "exact_match", "min": 1}])
    write_suite(pytester.path / "empty", server, [])
    (pytester.path / "run.md").write_text("earlier step\n")

    run_pytest(pytester, "--paperlab-summary=run.md", "--paperlab-json=run.json", *workers)

    summary = json.loads((pytester.path / "run.json").read_text())
    assert (summary["format"], summary["passed"]) == (1, False)
    measured = summary["evaluations"]["good/run.yaml"]["models"]["m"]
    assert measured["metrics"]["exact_match"]["value"] == 1
    assert summary["tests"]["empty/run.yaml::test_data"]["outcome"] == "failed"
    markdown = (pytester.path / "run.md").read_text(encoding="utf-8")
    assert markdown.startswith("earlier step\n")
    assert "Passed: `good/run.yaml`" in markdown
    assert "Failed: `empty/run.yaml::test_data`" in markdown


def test_no_report_of_a_shard_says_that_it_passed(pytester, server):
    write_suite(
        pytester.path, server, rows(6, wrong=6), gates=[{"metric": "exact_match", "min": 1}]
    )
    arguments = ("--paperlab-shard=1/2", "--paperlab-summary=run.md", "--paperlab-json=run.json")

    def verdicts():
        summary = json.loads((pytester.path / "run.json").read_text())["evaluations"]["run.yaml"]
        return summary["passed"], summary["models"]["m"]["passed"]

    assert "no verdict, partial" in run_pytest(pytester, *arguments).summary
    assert verdicts() == (None, None)
    for name in ("run.md", "results-run/report.html"):
        text = (pytester.path / name).read_text(encoding="utf-8")
        assert "No verdict: " in text
        assert "Passed" not in text

    server.answer = lambda request: Response({}, 400)
    assert "FAILED, partial" in run_pytest(pytester, *arguments).summary
    assert verdicts() == (False, False)


@pytest.mark.parametrize("option", ["--paperlab-summary", "--paperlab-json"])
@pytest.mark.parametrize("swallowed", ["evals", "evals/run.yaml"])
def test_a_summary_option_without_its_file_harms_nothing(pytester, server, option, swallowed):
    config = write_suite(pytester.path / "evals", server)
    text = config.read_text()
    result = pytester.runpytest(option, swallowed)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert f"{option} will not write to" in result.stderr.str()
    assert (server.requests, config.read_text()) == ([], text)


def test_a_tilde_that_is_nobodys_home_is_part_of_a_name(pytester, server):
    write_suite(pytester.path, server, dataset={"path": "~$data.csv"}, cache={"path": "~$logs"})
    (pytester.path / "data.csv").rename("~$data.csv")
    run_pytest(pytester, "--paperlab-json=~$run.json").assert_outcomes(passed=2)
    assert (pytester.path / "~$logs/m.jsonl").exists()
    assert (pytester.path / "~$run.json").exists()


def test_the_summary_of_an_interrupted_run_is_not_all_green(pytester, server):
    for folder in "ac":
        write_suite(pytester.path / folder, server)
    pytester.makepyfile(**{"b/test_stop": "def test_stop(): raise KeyboardInterrupt"})
    run_pytest(pytester, "--paperlab-summary=run.md")
    markdown = (pytester.path / "run.md").read_text(encoding="utf-8")
    assert "Passed: `a/run.yaml`" in markdown
    assert "Failed: `pytest`\n\n- `exit status 2: the run was interrupted" in markdown
