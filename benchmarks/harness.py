"""Runs whole processes against the stand-in server, checks them, and measures them."""

import csv
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

from environments import OURS, Environments

HERE = Path(__file__).resolve().parent
#: The server repeats the prompt's last word, which is the answer in three rows of four.
SCORE = 0.75
_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024
# Nothing else is inherited: no key, proxy or PYTHONPATH, and nothing may call home.
_VARIABLES = {
    "PATH": os.defpath,
    "LANG": "C.UTF-8",
    "OPENAI_API_KEY": "none",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "DO_NOT_TRACK": "1",
}


@dataclass(frozen=True)
class Usage:
    wall: float
    #: User and system time, with that of the processes that it started.
    cpu: float
    #: The peak resident megabytes of its largest process.
    memory: float
    #: From its first request to the last reply, as the server saw it.
    asking: float

    def cells(self) -> list[str]:
        return [f"{self.wall:.2f} s", f"{self.cpu:.2f} s", f"{self.memory:.0f} MB"]


USAGE_HEADINGS = ["wall", "CPU", "peak memory"]


def median_usage(usages: Sequence[Usage]) -> Usage:
    return Usage(*(median(getattr(each, name) for each in usages) for name in vars(usages[0])))


@dataclass(frozen=True)
class Job:
    command: Sequence[object]
    folder: Path
    requests: int
    #: Given the process's output, says whether it did the work and got the right result.
    is_right: Callable[[str], bool]


@dataclass
class Bench:
    environments: Environments
    scratch: Path
    port: int
    #: Divides the large sizes, to try the benchmarks out.
    shrink: int

    def rows(self, full: int) -> int:
        return max(20, full // self.shrink // 4 * 4)

    def url(self, latency_ms: int = 0) -> str:
        return f"http://127.0.0.1:{self.port}/{latency_ms}/v1"

    def folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "pytest.ini").touch()
        return folder

    def suite(self, rows: int, models: int = 1, latency_ms: int = 0, concurrency: int = 64) -> Path:
        """A folder with data.csv and a run.yaml that paperlab-space can run too."""
        folder = self.folder()
        with (folder / "data.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "text", "label"])
            for row in range(rows):
                word = ("positive", "negative", "neutral")[row % 3]
                text = f"Review {row}: it came late, but worked as promised. Repeat this: {word}"
                writer.writerow([f"r{row}", text, word if row % 4 else "mixed"])
        params = {"api_base": self.url(latency_ms)}
        config = {
            "dataset": {"path": "data.csv"},
            "mapping": {"input": "text", "expected": "label", "id": "id"},
            "prompt": "{text}",
            "models": [{"id": f"openai/model-{n}", "params": params} for n in range(models)],
            "metrics": ["exact_match"],
            "concurrency": concurrency,
        }
        (folder / "run.yaml").write_text(json.dumps(config, indent=2))
        return folder

    def ours(self, rows: int, *options: str, models: int = 1, **suite: int) -> Job:
        folder = self.suite(rows, models, **suite)

        def is_right(_: str) -> bool:
            found = ElementTree.parse(folder / "junit.xml").iterfind(".//property")
            scores = [p.get("value") for p in found if p.get("name") == "metric.exact_match"]
            return scores == [str(SCORE)] * models

        command = [self.pytest(), "run.yaml", "--junitxml=junit.xml", *options]
        return Job(command, folder, rows * models, is_right)

    def script(self, environment: str, name: str, rows: int) -> Job:
        """A script of peers/, which is given the base URL and prints its score last."""
        command = [self.environments.program(environment), HERE / "peers" / name, self.url()]
        return Job(command, self.suite(rows), rows, lambda out: out.split()[-1] == str(SCORE))

    def pytest(self) -> Path:
        return self.environments.program(OURS, "pytest")

    def measure(self, jobs: Sequence[Job], runs: int) -> list[Usage]:
        """Medians. The jobs take turns, so that a busy spell falls on all of them alike."""
        rounds = [[self.run(job) for job in jobs] for _ in range(runs)]
        return [median_usage(usages) for usages in zip(*rounds, strict=True)]

    def run(self, job: Job) -> Usage:
        command = list(map(str, job.command))
        variables = _VARIABLES | {"HOME": str(self.scratch)}
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            start = time.perf_counter()
            process = subprocess.Popen(
                command,
                cwd=job.folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            output, errors = out.read(), err.read()
        requests, asking = self._take_count()
        if process.returncode or requests != job.requests or not job.is_right(output):
            raise SystemExit(
                f"{output[-3000:]}{errors[-3000:]}\n{' '.join(command)} went wrong: exit status "
                f"{process.returncode}, {requests} of {job.requests} requests, or a wrong result"
            )
        return Usage(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _MEGABYTE, asking)

    def _take_count(self) -> tuple[int, float]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", "/count")
        count, span = connection.getresponse().read().split()
        connection.close()
        return int(count), float(span)


@contextmanager
def open_bench(environments: Environments, shrink: int) -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory(prefix="paperlab-bench-") as scratch,
        subprocess.Popen([sys.executable, HERE / "server.py"], stdout=subprocess.PIPE) as server,
    ):
        try:
            yield Bench(environments, Path(scratch), int(server.stdout.readline()), shrink)
        finally:
            server.terminate()


def print_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"### {title}\n")
    for cells in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
