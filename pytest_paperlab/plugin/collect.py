"""Decides which YAML files become tests. Another tool's file costs no heavy import."""

from pathlib import Path

import pytest

from pytest_paperlab.formats import Format, recognise


def collector_for(
    path: Path, parent: pytest.Collector, *, named: bool, claimed: bool
) -> pytest.Collector | None:
    """``named``: on the command line. ``claimed``: another plugin collects the file."""
    kind, document = recognise(path)
    if kind is None and (claimed or not named):
        return None
    if kind is Format.RECORD and not named and path.parent.name.startswith("results-"):
        return None
    from pytest_paperlab.plugin.config_file import ConfigFile

    return ConfigFile.from_parent(parent, path=path, kind=kind, document=document, named=named)
