"""What runs inside NeMo Evaluator: the evaluation itself, with its scores in NeMo's form."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pytest_paperlab.config.document import read_document
from pytest_paperlab.config.validation import Closed, validate
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.files import write_json
from pytest_paperlab.text import printable
from pytest_paperlab.toolcalls.config import exit_status, load_eval_config
from pytest_paperlab.toolcalls.launcher.framework import TASK

if TYPE_CHECKING:
    from pytest_paperlab.results.result import ModelResult, Result

SCORES_NAME = "paperlab_scores.json"
ADAPTER_INVALID = "eval_nemo_adapter_invalid"

#: ``pytest_paperlab.run``, which lies in a layer above this one.
Run = Callable[[Path], "Result"]


class AdapterConfig(Closed):
    schema_version: Literal["1.0"] = "1.0"
    #: The ``eval_config_hash`` that was handed over.
    expected_hash: str
    #: A direct envelope, with absolute paths.
    envelope: dict[str, Any]


def main(run: Run) -> None:
    parser = ArgumentParser(description="Run a function-calling evaluation for NeMo Evaluator.")
    parser.add_argument("adapter_config", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("model")
    arguments = parser.parse_args()
    try:
        evaluate(arguments.adapter_config, arguments.output_dir, arguments.model, run)
    except PaperlabError as error:
        print(printable(str(error)), file=sys.stderr)
        raise SystemExit(exit_status(error.code)) from None


def evaluate(adapter_config: Path, output_dir: Path, model: str, run: Run) -> None:
    """A violated gate is a score of 0 and no error: NeMo keeps no scores of a job that fails."""
    adapter = validate(AdapterConfig, read_document(adapter_config, ADAPTER_INVALID))
    envelope = output_dir / "paperlab_envelope.json"
    write_json(envelope, adapter.envelope)
    (output_dir / SCORES_NAME).unlink(missing_ok=True)
    config = load_eval_config(envelope)
    if config.eval_config_hash != adapter.expected_hash:
        problem = "the scoring config or its source changed after the hand-over"
        raise PaperlabError(f"{problem}; run the Launcher envelope again", ADAPTER_INVALID)
    candidate = config.candidates[0]
    if model != candidate.model:
        problem = f"the job is labelled {model!r}, but the candidate is {candidate.model!r}"
        raise PaperlabError(f"{problem}; set the model in the scoring config", ADAPTER_INVALID)
    measured = run(envelope).models[candidate.alias]
    if measured.stopped:
        raise PaperlabError(measured.stopped, measured.error_code or "eval_cli_runtime_failed")
    for violation in measured.violations:
        print(printable(violation), file=sys.stderr)
    write_json(output_dir / SCORES_NAME, {"tasks": {TASK: {"metrics": _metrics(measured)}}})


def _metrics(measured: "ModelResult") -> dict[str, Any]:
    values = {key: (score.value, score.n_scored) for key, score in measured.scores.items()}
    values["gates_passed"] = (float(measured.passed), len(measured.gates))
    return {
        key: {"scores": {key: {"value": value, "stats": {"count": count}}}}
        for key, (value, count) in values.items()
        if value is not None
    }
