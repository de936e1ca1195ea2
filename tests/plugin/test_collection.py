import json

import pytest

from pytest_paperlab.formats import Format, recognise

from support.suite import model, rows, run_pytest, write_suite

HEAVY = ("pydantic", "aiohttp", "numpy", "pandas", "pyarrow", "litellm")


def test_unused_it_imports_prints_and_writes_nothing(pytester, workers, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pytester.makefile(".yaml", run="steps: [build, test]\n")
    pytester.makeconftest(f"""
        import os, sys
        def pytest_unconfigure():
            assert not set({HEAVY}) & set(sys.modules)
            assert not [name for name in os.listdir({str(tmp_path)!r}) if "paperlab" in name]
    """)
    pytester.makepyfile(
        f"import sys\ndef test_it(): assert not set({HEAVY}) & set(sys.modules)",
    )
    result = pytester.runpytest_subprocess("-v", *workers)
    result.assert_outcomes(passed=1)
    assert result.ret == 0
    ours = [line for line in result.outlines if "paperlab" in line.replace(str(pytester.path), "")]
    assert [line for line in ours if not line.startswith(("plugins:", "platform", "cached"))] == []
    if workers:
        result.stdout.fnmatch_lines(["scheduling tests via LoadScheduling"])


def test_names_folders_and_a_second_run(pytester, server):
    pytester.makeini("[pytest]\npython_functions = check_*")
    for name in ("run.yaml", "a.run.yml", "run.b.yaml", "other.yaml"):
        write_suite(pytester.path, server, name=name, models=[model(server, "org/x-1.5:free")])
    pytester.makefile(".yaml", eval="prompts: [a]\nproviders: [b]\ntests: []")
    (pytester.path / "eval.helm.yaml").write_text("image: {{ .Values.image }}: x")
    (pytester.path / "eval.default.yaml").write_text("config_status: template\ncandidates: []")

    run_pytest(pytester).assert_outcomes(passed=6, skipped=1)
    (pytester.path / "data.csv").unlink()
    listed = pytester.runpytest_subprocess("--collect-only", "-q", "-m", "paperlab")

    assert [line for line in listed.outlines if "::" in line] == [
        f"{name}::{test}"
        for name in ("a.run.yml", "run.b.yaml", "run.yaml")
        for test in ("test_data", "test_model[org/x-1.5:free]")
    ]


def test_named_files_and_the_ini_list(pytester, server):
    write_suite(pytester.path, server, name="anything.yaml")
    write_suite(pytester.path, server)
    pytester.makefile(".yaml", foreign="steps: []")
    assert "run.yaml" not in run_pytest(pytester, "-o", "paperlab_files=any*.yaml").stdout.str()
    named = run_pytest(pytester, "anything.yaml", "foreign.yaml", "--continue-on-collection-errors")
    named.assert_outcomes(passed=2, errors=1)
    named.stdout.fnmatch_lines(["*foreign.yaml:1: is neither a run.yaml nor an eval config*"])


def test_a_malformed_config_is_a_collection_error_without_a_traceback(pytester, server):
    path = write_suite(pytester.path, server)
    path.write_text(path.read_text().replace("mapping:", "maping:") + "seed: 1\nseed: 2\n")
    result = run_pytest(pytester)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(
        ["*run.yaml:3: maping: unknown key; did you mean 'mapping'?", "*: seed: repeats the key*"]
    )
    result.stdout.no_fnmatch_line("*.py:*")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("mapping: {}\nprompt: x\nmodels: []\nextra: 1\nmore: 2\nyet: 3", Format.RUN),
        ("Mapping: {}\npromt: x\nmodel: []", Format.RUN),
        ("dataset: {}\nmapping: {}", Format.RUN),
        ("dataset: {}\nprompt: x\nmodels: []", Format.RUN),
        ("mapping:\n\tinput: x\nprompt: {text}: y\nmodels: [", Format.RUN),
        ("paperlab_space: 1.0.0\nconfig: {}", Format.RECORD),
        ("eval_config_path: x", Format.EVAL),
        ("source_run_manifset: x\nscoring: {}", Format.EVAL),
        ("version: 2\napis: []\nproviders: {}\nmodels: []\ndatasets: []\nserver: {}", None),
        ("prompts: []\nproviders: []\ntests: []", None),
        ("config_path: x\nmodel: y\nseed: 1", None),
        ("- a list", None),
        ("", None),
        ("kind: Job\n---\nkind: Service", None),
    ],
)
def test_ours_with_a_typo_is_told_from_another_tools(tmp_path, text, kind):
    (tmp_path / "run.yaml").write_text(text)
    assert recognise(tmp_path / "run.yaml")[0] is kind


def test_a_deselected_or_skipped_model_costs_nothing(pytester, server):
    write_suite(pytester.path, server, models=[model(server, name) for name in ("aa", "bb", "cc")])
    pytester.makeconftest("""
        import pytest
        def pytest_collection_modifyitems(items):
            for item in items:
                if "[cc]" in item.name:
                    item.add_marker(pytest.mark.skipif(True, reason="too dear"))
    """)
    result = run_pytest(pytester, "-k", "not bb")
    result.assert_outcomes(passed=2, skipped=2)
    assert {request.model for request in server.requests} == {"aa"}
    assert "partial: bb: not run" in result.summary


def test_with_every_model_skipped_only_the_data_is_checked(pytester, server):
    data = [*rows(2), {"id": "blank", "text": "x", "answer": ""}]
    write_suite(pytester.path, server, data, models=[model(server, name) for name in "ab"])
    pytester.makeconftest("""
        def pytest_itemcollected(item):
            if "test_model" in item.name:
                item.add_marker("skip")
    """)
    result = run_pytest(pytester)
    result.assert_outcomes(passed=1, skipped=3)
    assert server.requests == []
    assert result.summary.startswith("data: ")


def test_the_comparison_alone_asks_every_model_once(pytester, server):
    write_suite(pytester.path, server, models=[model(server, name) for name in "ab"])
    result = run_pytest(pytester, "run.yaml", "run.yaml", "--keep-duplicates", "-k", "comparison")
    assert result.stdout.str().count("paperlab: run.yaml") == 1
    assert result.cases["test_comparison"].json("comparison.exact_match.a vs b.difference") == 0
    assert len(server.requests) == 12


def test_last_failed_asks_only_the_model_that_failed(pytester, server):
    server.answer = lambda request: request.prompt if request.model == "a" else "no"
    gates = [{"metric": "exact_match", "min": 1}]
    write_suite(pytester.path, server, models=[model(server, name) for name in "ab"], gates=gates)
    run_pytest(pytester)
    server.requests.clear()
    run_pytest(pytester, "--lf").assert_outcomes(failed=1)
    assert {request.model for request in server.requests} == {"b"}
    assert (pytester.path / "results-run/replies/a.jsonl").read_text().count("\n") == 6


def test_results_of_two_folders_move_apart_wherever_the_rootdir_is(pytester, server, tmp_path):
    for folder in "ab":
        write_suite(pytester.path / folder, server)
    # pytest takes an option's value for a test path when it looks for the rootdir.
    result = run_pytest(pytester, "a", "b", "--paperlab-out", tmp_path, "--paperlab-json=run.json")
    result.assert_outcomes(passed=4)
    found = sorted(tmp_path.rglob("results.json"))
    assert found == [tmp_path / folder / "results-run/results.json" for folder in "ab"]
    summary = json.loads((pytester.path / "run.json").read_text())
    assert list(summary["evaluations"]) == ["a/run.yaml", "b/run.yaml"]
