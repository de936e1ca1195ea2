"""`paperlab metrics` and `paperlab schema`: what configs may say."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from pytest_paperlab.errors import PaperlabError, suggest


class SchemaOf(StrEnum):
    RUN = "run"
    EVAL = "eval"
    ENVELOPE = "envelope"


def metrics(
    name: Annotated[str | None, typer.Argument(help="Show this metric's options.")] = None,
) -> None:
    """List the metrics, with those of the conftest.py here; or show one's options."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from pytest_paperlab.extensions import discover_plugins
    from pytest_paperlab.prompts.metrics import available_metrics

    available = available_metrics(discover_plugins(Path.cwd()))
    lines = []
    if name is None:
        table = Table("metric", "what it measures", "options", box=None, pad_edge=False)
        for key, kind in available.items():
            options = ", ".join(field.alias or each for each, field in kind.model_fields.items())
            lines.append((key, (kind.__doc__ or "").strip().partition("\n")[0], options))
    elif name in available:
        table = Table("option", "default", "meaning", box=None, pad_edge=False)
        for option, field in available[name].model_fields.items():
            default = field.get_default(call_default_factory=True)
            shown = "required" if field.is_required() else json.dumps(default, default=str)
            lines.append((field.alias or option, shown, field.description or ""))
    else:
        raise PaperlabError(f"no metric is called {name!r}; {suggest(name, available)}")
    for line in lines:
        table.add_row(*map(Text, line))
    Console().print(table)


def schema(
    of: Annotated[SchemaOf, typer.Argument(help="run.yaml, an eval config or its envelope.")],
) -> None:
    """Print a format's JSON Schema, for editors."""
    described: dict[str, Any]
    if of is SchemaOf.RUN:
        from pytest_paperlab.extensions import discover_plugins
        from pytest_paperlab.prompts.json_schema import run_yaml_schema
        from pytest_paperlab.prompts.metrics import available_metrics

        described = run_yaml_schema(available_metrics(discover_plugins(Path.cwd())))
    else:
        from pytest_paperlab.toolcalls.config import Envelope, EvalConfig

        described = (EvalConfig if of is SchemaOf.EVAL else Envelope).model_json_schema()
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | described, indent=2))
