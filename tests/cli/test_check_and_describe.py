import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from pytest_paperlab.cli.main import app
from pytest_paperlab.formats import has_config_name

from support.suite import config, model, rows, run_pytest, write_suite

EXAMPLES = Path(__file__).parents[2] / "example_suites"


def paperlab(*args):
    return CliRunner().invoke(app, [str(arg) for arg in args])


def test_check_estimates_and_neither_sends_nor_writes(tmp_path, server):
    write_suite(tmp_path, server, rows(8), models=[model(server, "gpt-4o-mini")])
    result = paperlab("check", tmp_path)
    assert result.exit_code == 0
    assert "run.yaml: valid, 8 rows" in result.stdout
    assert result.stdout.strip().splitlines()[-1].split()[:2] == ["gpt-4o-mini", "8"]
    assert server.requests == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "run.yaml"]


def test_check_reports_every_file_and_knows_custom_metrics(tmp_path, server):
    write_suite(tmp_path / "a", server, [])
    write_suite(tmp_path / "b", server, metrics=["mine"])
    (tmp_path / "b/conftest.py").write_text(
        "from pytest_paperlab import metric\n"
        "def pytest_paperlab_metrics(): return [metric(name='mine')(lambda sample: 1)]"
    )
    result = paperlab("check", tmp_path)
    assert result.exit_code == 2
    assert "run.yaml: refused" in result.stderr
    assert "run.yaml: valid" in result.stdout


def test_the_installed_command_refuses_without_a_traceback(tmp_path):
    command = Path(sys.executable).with_name("paperlab")
    done = subprocess.run([command, "check", tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, f"{tmp_path} holds no run.yaml or eval config\n")


def test_metrics_lists_names_and_options():
    assert "rougeL" in paperlab("metrics").stdout
    assert '"macro"' in paperlab("metrics", "f1").stdout


def validator(kind):
    schema = json.loads(paperlab("schema", kind).stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_schemas_accept_every_example():
    validators = {kind: validator(kind) for kind in ("run", "eval", "envelope")}
    seen = set()
    for path in filter(has_config_name, EXAMPLES.rglob("*.yaml")):
        if not path.parent.name.startswith("results-"):
            data = yaml.safe_load(path.read_bytes())
            kind = "run" if "mapping" in data else "eval" if "scoring" in data else "envelope"
            validators[kind].validate(data)
            seen.add(kind)
    assert seen == set(validators)


@pytest.mark.parametrize(
    ("metric", "valid"),
    [
        ({"name": "f1", "labels": [0, 1], "average": "micro"}, True),
        ({"name": "llm_judge", "params": {"model": "a/b"}}, True),
        ({"name": "f1", "average": "median"}, False),
        ({"name": "bleu", "labels": ["a"]}, False),
        ("acuracy", False),
    ],
    ids=str,
)
def test_the_schema_knows_each_metrics_options(server, metric, valid):
    assert validator("run").is_valid(config(server, metrics=[metric])) is valid


def test_check_and_a_dry_run_refuse_a_damaged_snapshot(pytester, server):
    write_suite(pytester.path, server, gates=[{"metric": "exact_match", "max_drop": 0}])
    (pytester.path / "run.snapshot.json").write_text("<<<<<<< HEAD")
    result = paperlab("check", pytester.path)
    assert result.exit_code == 2
    assert "run.snapshot.json is damaged" in result.stderr
    case = run_pytest(pytester, "--paperlab-dry-run").cases["test_model[m]"]
    assert case.properties["error_code"] == "snapshot_damaged"
