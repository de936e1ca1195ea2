"""``paperlab init``: from a data file to a run.yaml that works."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import counted, printable

if TYPE_CHECKING:
    from pytest_paperlab.prompts.starter import Starter
    from pytest_paperlab.prompts.tables.table import Table

#: A small, cheap model for each provider's key.
MODEL_BY_KEY = {
    "OPENAI_API_KEY": "openai/gpt-5.4-mini",
    "ANTHROPIC_API_KEY": "anthropic/claude-haiku-4-5",
    "GEMINI_API_KEY": "gemini/gemini-3.5-flash-lite",
    "OPENROUTER_API_KEY": "openrouter/nvidia/nemotron-3-super-120b-a12b:free",
    "MISTRAL_API_KEY": "mistral/mistral-small-latest",
    "GROQ_API_KEY": "groq/openai/gpt-oss-20b",
}
_TRIAL_ROWS = 20


def init(
    data: Annotated[Path, typer.Argument(help="A spreadsheet, CSV, JSON or Parquet file.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model ID; repeatable. By default, one that your API key can reach."),
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", help="A column for the prompt; repeatable.")
    ] = None,
    expected: Annotated[str | None, typer.Option(help="The column of right answers.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
    output: Annotated[Path, typer.Option(help="The file to write.")] = Path("run.yaml"),
) -> None:
    """Write a run.yaml for a data file, guessing each column's role and the metrics."""
    from pydantic import ValidationError

    from pytest_paperlab.config.validation import violations_of
    from pytest_paperlab.config.violations import ConfigError
    from pytest_paperlab.files import write_text
    from pytest_paperlab.prompts.config import RunConfig
    from pytest_paperlab.prompts.dataset import load_dataset
    from pytest_paperlab.prompts.dataset_config import DatasetConfig
    from pytest_paperlab.prompts.starter import Starter
    from pytest_paperlab.prompts.tables.roles import guess_answers
    from pytest_paperlab.prompts.tables.sources import read_table

    if os.path.lexists(output):
        raise PaperlabError(f"{output} exists, and was left alone; name another with --output")
    if output.suffix not in (".yaml", ".yml"):
        raise PaperlabError(f"pytest would not collect {output}; use a name such as qa.run.yaml")
    key = next((name for name in MODEL_BY_KEY if os.environ.get(name, "").strip()), None)
    models = model or [MODEL_BY_KEY[key or "OPENAI_API_KEY"]]
    table = read_table(data, [*(inputs or ()), *filter(None, [expected])], sheet)
    source = DatasetConfig(path=_relative(data, output.parent), sheet=table.sheet)
    roles = _roles(data, table, inputs, expected)
    prompt = "".join(f"{{{name}}}" for name in roles["input"] or ())
    try:
        config = RunConfig.model_validate({"mapping": roles, "prompt": prompt, "models": models})
    except ValidationError as error:
        raise ConfigError(None, violations_of(error, RunConfig)) from None
    mapping = config.mapping
    dataset = load_dataset(data, source, mapping)
    answers = None
    if mapping.expected is not None:
        answers = guess_answers(mapping.expected, dataset.columns[mapping.expected])
        mapping = mapping.model_copy(update={"answer_delimiter": answers.delimiter})
    others = [name for name in dataset.columns if name not in mapping.columns]
    starter = Starter(
        dataset=source, mapping=mapping, answers=answers, models=models, other_columns=others
    )
    write_text(output, starter.text())
    lines = [
        f"Wrote {output} for {counted(len(dataset), 'row')} of {data}.",
        *_guesses(starter),
        *(f"warning: {warning}" for warning in dataset.warnings),
        "",
        *([] if model or key else _without_key(output)),
        *_next_steps(output, len(dataset)),
    ]
    print(printable("\n".join(lines)))


def _roles(
    data: Path, table: "Table", inputs: Sequence[str] | None, expected: str | None
) -> dict[str, Sequence[str] | None]:
    from pytest_paperlab.prompts.tables.roles import guess_expected, guess_id, guess_inputs
    from pytest_paperlab.prompts.tables.table import folded

    def free(*taken: str | None) -> dict[str, list[str | None]]:
        names = {folded(name) for name in (*(inputs or ()), *taken) if name}
        return {name: cells for name, cells in table.columns.items() if folded(name) not in names}

    if not len(table):
        raise PaperlabError(f"{data}: has no rows of data", "empty_dataset")
    row_id = guess_id(table.columns)
    expected = expected or guess_expected(free(row_id), has_input=bool(inputs))
    inputs = inputs or guess_inputs(free(row_id, expected))
    if not inputs:
        raise PaperlabError(f"{data}: no column is left for the prompt; name one with --input")
    return {"input": inputs, "expected": expected, "id": row_id}


def _relative(data: Path, folder: Path) -> str:
    # On Windows there is no relative path to another drive.
    with suppress(ValueError):
        return Path(os.path.relpath(data.parent.resolve() / data.name, folder.resolve())).as_posix()
    return data.resolve().as_posix()


def _guesses(starter: "Starter") -> Iterator[str]:
    mapping = starter.mapping
    guesses = {
        "input": ", ".join(mapping.input),
        "expected": mapping.expected or "none found, so nothing is scored",
        "split at": mapping.answer_delimiter,
        "id": mapping.id,
        "labels": ", ".join(starter.answers.labels if starter.answers else ()),
        "metrics": ", ".join(starter.metrics),
        "models": ", ".join(starter.models),
    }
    return (f"  {name:9} {value}" for name, value in guesses.items() if value)


def _without_key(output: Path) -> Iterator[str]:
    setting = '$env:OPENAI_API_KEY = "..."' if os.name == "nt" else "export OPENAI_API_KEY=..."
    yield "No provider's API key is set. Either set OpenAI's:"
    yield f"  {setting}"
    yield f"or put one of these under `models` in {output}:"
    for name, model in list(MODEL_BY_KEY.items())[1:3]:
        yield f"  {model:31} with {name} set"
    yield f"  {'ollama_chat/<model>':31} no key; a model that Ollama serves"
    yield f"  {'local/google/flan-t5-base':31} no key; needs this package's `local` extra"
    yield ""


def _next_steps(output: Path, rows: int) -> Iterator[str]:
    command = f"pytest {shlex.quote(output.as_posix())}"
    yield f"Read the prompt in {output}, then run:"
    if rows > 5 * _TRIAL_ROWS:
        yield f"  {command} --paperlab-limit={_TRIAL_ROWS}   # try a sample first"
    yield f"  {command}"
