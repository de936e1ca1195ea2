"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys
from typing import Any

import typer

from pytest_paperlab.cli.build import build
from pytest_paperlab.cli.check import check
from pytest_paperlab.cli.describe import metrics, schema
from pytest_paperlab.cli.identity import identity
from pytest_paperlab.cli.init import init
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import printable


class _App(typer.Typer):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except PaperlabError as error:
            print(printable(str(error)), file=sys.stderr)
            raise SystemExit(2) from None


app = _App(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def paperlab() -> None:
    """Set up and check evaluations. `pytest` runs them."""


app.command()(init)
app.command()(check)
app.command()(metrics)
app.command()(schema)
app.command()(build)
app.command()(identity)
