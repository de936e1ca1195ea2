"""Command-line options and ini keys."""

import math
import re
from argparse import ArgumentTypeError
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_paperlab.files import typed_path

if TYPE_CHECKING:
    from pytest_paperlab.engine.options import RunOptions

FILES = "paperlab_files"
JUNIT_PROPERTIES = "paperlab_junit_properties"


def add_to(parser: pytest.Parser) -> None:
    add = parser.getgroup("paperlab", "LLM evaluations (paperlab)").addoption
    add(
        "--paperlab-cache",
        choices=("refresh", "reuse", "replay"),
        help="refresh: ask the models; reuse: ask only for replies that are not saved (resume); "
        "replay: use saved replies only",
    )
    add("--paperlab-out", metavar="DIR", help="put the results folders of run.yaml files here")
    add(
        "--paperlab-backend",
        choices=("auto", "litellm"),
        default="auto",
        help="litellm: send OpenAI-compatible models of a run.yaml through LiteLLM too",
    )
    add("--paperlab-dry-run", action="store_true", help="estimate requests, cost and time only")
    add("--paperlab-max-cost", metavar="USD", type=_dollars, help="the most that the run may spend")
    add("--paperlab-limit", metavar="N", type=_count, help="run a seeded sample of N rows")
    add("--paperlab-early-stop", action="store_true", help="stop once a model's gates are decided")
    add(
        "--paperlab-shard",
        metavar="I/N",
        type=_shard,
        help="ask for share I of N of the rows, and give no verdict",
    )
    add("--paperlab-snapshot-update", action="store_true", help="record scores as the snapshot")
    add(
        "--paperlab-require-publishable",
        action="store_true",
        help="fail an eval config that has non_publication_reasons",
    )
    add("--paperlab-summary", metavar="FILE", help="append a Markdown summary to this file")
    add("--paperlab-json", metavar="FILE", help="write a JSON summary of the run to this file")
    add("--paperlab-shared-dir", metavar="DIR", help="a folder that all remote workers see")
    parser.addini(FILES, "file name patterns of evaluation configs", type="args", default=[])
    parser.addini(JUNIT_PROPERTIES, "put metrics in the junit XML", type="bool", default=True)


def refuse_contradictions(config: pytest.Config) -> None:
    option = config.option
    if option.paperlab_snapshot_update:
        for name in ("limit", "shard", "dry_run"):
            if getattr(option, f"paperlab_{name}"):
                other = f"--paperlab-{name.replace('_', '-')}"
                message = f"--paperlab-snapshot-update needs every row, so it excludes {other}"
                raise pytest.UsageError(message)


def refuse_unfit_files(config: pytest.Config) -> None:
    """An option that is taken for a flag swallows the next argument: the tests to run."""
    for name in ("summary", "json"):
        if path := path_option(config, f"paperlab_{name}"):
            unfit = path.suffix.lower() in (".yaml", ".yml", ".py")
            with suppress(OSError):
                # The JSON takes the place of what is there, which must not be a device or a pipe.
                unfit |= path.is_dir() or (name == "json" and path.exists() and not path.is_file())
            if unfit:
                example = f"--paperlab-{name}=run.{'json' if name == 'json' else 'md'}"
                raise pytest.UsageError(
                    f"--paperlab-{name} will not write to {path}; name a file for it: {example}"
                )


def path_option(config: pytest.Config, name: str) -> Path | None:
    value: str | None = config.getoption(name)
    return typed_path(config.invocation_params.dir, value) if value else None


def project_path(config: pytest.Config, path: Path) -> Path:
    """The path from the project's root, if it lies there."""
    # With no ini file the rootdir moves with the arguments, even with an option's existing folder.
    is_fixed = config.inipath or config.option.rootdir
    root = config.rootpath if is_fixed else config.invocation_params.dir
    return path.relative_to(root) if path.is_relative_to(root) else path


def run_options(node: pytest.Item | pytest.Collector, folder: Path) -> "RunOptions":
    """The options for a config in this folder, run by this file's tests or hand-written test."""
    from pytest_paperlab.engine.options import RunOptions

    config, option = node.config, node.config.option
    out = path_option(config, "paperlab_out")
    if out is None and option.paperlab_shared_dir and hasattr(config, "workerinput"):
        # A remote worker's own disk is no place for replies that a later run should find.
        out = Path(config.workerinput["paperlab_folder"]).parent
    if out is not None:
        # Two folders may each hold a run.yaml.
        folder = project_path(config, folder)
        out /= folder.relative_to(folder.anchor)
    hooks = (node.ihook.pytest_paperlab_metrics, node.ihook.pytest_paperlab_backend)
    return RunOptions(
        cache=option.paperlab_cache,
        force_litellm=option.paperlab_backend == "litellm",
        out=out,
        limit=option.paperlab_limit,
        shard=option.paperlab_shard,
        early_stop=option.paperlab_early_stop,
        max_cost=option.paperlab_max_cost,
        dry_run=option.paperlab_dry_run,
        snapshot_update=option.paperlab_snapshot_update,
        plugins=[each.plugin for hook in hooks for each in hook.get_hookimpls()],
    )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _dollars(text: str) -> float:
    try:
        if 0 <= (amount := float(text.removeprefix("$"))) < math.inf:
            return amount
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not an amount of US dollars, such as 2.50")


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])
