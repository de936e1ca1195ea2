"""A small run.yaml suite against the loopback server, run through pytest or from Python."""

import csv
import json
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from xml.etree import ElementTree

import yaml

KEY = "sk-test-0123456789abcdefghij"


def rows(count, wrong=0):
    """Rows that the echoing server gets right, but for the first ``wrong``."""
    return [
        {"id": f"r{n}", "text": f"word{n}", "answer": "other" if n < wrong else f"word{n}"}
        for n in range(count)
    ]


def model(server, name="m", **fields):
    params = {"api_base": server.url, "api_key": KEY, **fields.pop("params", {})}
    return {"id": f"openai/{name}", "params": params, **fields}


def config(server, **changes):
    return {
        "dataset": {"path": "data.csv"},
        "mapping": {"input": "text", "expected": "answer", "id": "id"},
        "prompt": "{text}",
        "models": [model(server)],
        "metrics": ["exact_match"],
        "retry": {"base_delay": 0.01},
        **changes,
    }


def write_suite(folder, server, data=None, name="run.yaml", **changes):
    folder.mkdir(parents=True, exist_ok=True)
    data = rows(6) if data is None else data
    with (folder / "data.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(data[0]) if data else ["id", "text", "answer"])
        writer.writeheader()
        writer.writerows(data)
    (folder / name).write_text(yaml.safe_dump(config(server, **changes), sort_keys=False))
    return folder / name


@dataclass
class TestCase:
    __test__ = False
    outcome: str
    message: str
    properties: dict

    def json(self, name):
        return json.loads(self.properties[name])


def run_pytest(pytester, *args):
    """pytest's result, with ``cases`` from its junit XML and our ``summary`` from its output."""
    result = pytester.runpytest_subprocess("--junitxml=junit.xml", *args, timeout=120)
    result.cases = {}
    for case in ElementTree.parse(pytester.path / "junit.xml").iter("testcase"):
        verdict = next((each for each in case if each.tag in ("failure", "error", "skipped")), None)
        result.cases[case.get("name")] = TestCase(
            "passed" if verdict is None else verdict.tag,
            "" if verdict is None else verdict.get("message"),
            {each.get("name"): each.get("value") for each in case.iter("property")},
        )
    after = result.stdout.str().partition("-- paperlab: ")[2].splitlines()[1:]
    result.summary = "\n".join(after).partition("\n==")[0].partition("\n-")[0]
    return result


def start_pytest(folder, *args):
    """pytest in a process group of its own, with Ctrl-C working as on a terminal."""
    # With the default, `-n` would delete earlier runs' temporary folders before it exits.
    temporary = f"--basetemp={folder / '.basetemp'}"
    return subprocess.Popen(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", temporary, *args],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
