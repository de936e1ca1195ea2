"""``paperlab build``: from conversations or an oracle pack to a benchmark that pytest runs."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import counted, printable
from pytest_paperlab.toolcalls.benchmark.template import (
    CONFIG_NAME,
    KEY_VARIABLE,
    OracleFiles,
    write_eval_template,
)

if TYPE_CHECKING:
    from pytest_paperlab.toolcalls.conversations.tasks import Converted

_CANDIDATE, _CONVERSATIONS, _PACKS = "The first candidate", "Conversations", "Oracle packs"
_LEAST_MAX_TURNS = 16


def build(
    source: Annotated[
        Path, typer.Argument(help="Conversations in JSONL, JSON or YAML, or a pack's folder.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the benchmark and its configs.")],
    model: Annotated[
        str | None, typer.Option(help="Its name at the endpoint.", rich_help_panel=_CANDIDATE)
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="An OpenAI-compatible API.", rich_help_panel=_CANDIDATE)
    ] = None,
    api_key_env: Annotated[
        str, typer.Option(help="The variable that holds its key.", rich_help_panel=_CANDIDATE)
    ] = KEY_VARIABLE,
    tools: Annotated[
        Path | None,
        typer.Option(help="Tools for those that list none.", rich_help_panel=_CONVERSATIONS),
    ] = None,
    fix_tools: Annotated[
        bool,
        typer.Option(
            "--fix-tools",
            help="Rewrite tool names and types that endpoints refuse.",
            rich_help_panel=_CONVERSATIONS,
        ),
    ] = False,
    skip_invalid: Annotated[
        bool,
        typer.Option(
            "--skip-invalid",
            help="Leave out those that cannot be tasks.",
            rich_help_panel=_CONVERSATIONS,
        ),
    ] = False,
    seed: Annotated[
        int | None, typer.Option(help="Decides the slot values drawn.", rich_help_panel=_PACKS)
    ] = None,
    tasks_per_category: Annotated[
        int | None, typer.Option(min=1, help="How many to draw.", rich_help_panel=_PACKS)
    ] = None,
) -> None:
    """Publish a function-calling benchmark, with an eval config for it."""
    from pytest_paperlab.toolcalls.benchmark.publish import publish
    from pytest_paperlab.toolcalls.conversations.tasks import convert

    _check_candidate(model, base_url, api_key_env)
    oracle, publication = None, out / "benchmark"
    if source.is_dir():
        from pytest_paperlab.toolcalls.benchmark.table import read_tasks
        from pytest_paperlab.toolcalls.packs.build import (
            build_from_pack,
            pack_to_build,
            write_held_out_block,
        )

        if tools or fix_tools or skip_invalid:
            raise PaperlabError("--tools, --fix-tools and --skip-invalid are for conversations")
        if out.resolve().is_relative_to(source.resolve()):
            raise PaperlabError(f"{out} is inside the pack, which it would change; build beside it")
        pack = pack_to_build(source)
        oracle = OracleFiles(pack.paths["manifest"], pack.backend_path or pack.paths["endpoint"])
        manifest = build_from_pack(
            pack, publication, seed=seed or 0, tasks_per_category=tasks_per_category
        )
        tasks = read_tasks(manifest.with_name("benchmark.parquet"))
        if block := write_held_out_block(pack, out):
            _say(f"The settings for a held-out run are in {block}.")
    else:
        if seed is not None or tasks_per_category is not None:
            raise PaperlabError("--seed and --tasks-per-category are for a pack's folder")
        converted = convert(source, tools=tools, fix_tools=fix_tools, skip_invalid=skip_invalid)
        tasks = converted.tasks
        manifest = publish(tasks, publication)
        _tell_changes(converted)
    longest = max(sum(each["role"] == "assistant" for each in task.messages) for task in tasks)
    written = write_eval_template(
        manifest,
        out,
        oracle=oracle,
        max_turns=max(longest, _LEAST_MAX_TURNS),
        model=model,
        base_url=base_url,
        api_key_env=api_key_env,
    )
    _say(f"Published {counted(len(tasks), 'task')} in {publication}.")
    config, command = out / CONFIG_NAME, f"pytest {shlex.quote(str(out))}"
    key = f"Set {api_key_env} to the API key (any text, if the server needs none)"
    if config not in written:
        _say(f"{config} was there already, and is unchanged. Run: {command}")
    elif model and base_url:
        _say(f"{key}, then run: {command}")
    else:
        _say(f"Fill in the REPLACE_ME_ values of {config} and set its config_status to resolved.")
        _say(f"{key}, then run: {command}")


def _check_candidate(model: str | None, base_url: str | None, api_key_env: str) -> None:
    """Before anything is written, since a key given by mistake must not reach a file."""
    from pydantic import ValidationError

    from pytest_paperlab.config.validation import violations_of
    from pytest_paperlab.toolcalls.config.candidates import Api
    from pytest_paperlab.toolcalls.config.screening import screen

    for violation in screen(model):
        raise PaperlabError(f"--model {violation.problem}; {violation.remedy}")
    try:
        Api(base_url=base_url or "http://localhost", api_key_env=api_key_env)
    except ValidationError as error:
        first = next(violations_of(error, Api))
        option = first.field.replace("_", "-")
        raise PaperlabError(f"--{option} {first.problem}; {first.remedy}") from None


def _tell_changes(converted: "Converted") -> None:
    if converted.skipped:
        _say(converted.skipped)
    for note, count in converted.notes.items():
        _say(f"In {counted(count, 'conversation')}, {note}.")
    if names := sorted(converted.unsafe_names):
        shown = ", ".join(names[:10]) + (f" and {len(names) - 10} more" if names[10:] else "")
        _say(
            f"Warning: OpenAI's and Anthropic's APIs refuse these tool names: {shown}. They "
            "allow up to 64 letters, digits, '_' and '-'; --fix-tools renames the tools."
        )


def _say(text: str) -> None:
    print(printable(text))
