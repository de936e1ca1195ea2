"""Decides which YAML files become tests. Another tool's file costs no heavy import."""

from pathlib import Path

import pytest

from pytest_paperlab.formats import has_config_name, is_own_output, recognise
from pytest_paperlab.plugin.garbage import RareCollections
from pytest_paperlab.plugin.options import FILES


def collector_for(path: Path, parent: pytest.Collector, claimed: bool) -> pytest.Collector | None:
    """``claimed``: another plugin collects the file."""
    named = parent.session.isinitpath(path)
    if not named and not has_config_name(path, parent.config.getini(FILES)):
        return None
    kind, document = recognise(path)
    if (kind is None and (claimed or not named)) or (is_own_output(kind, path) and not named):
        return None
    RareCollections.start(parent.config)
    from pytest_paperlab.plugin.config_file import ConfigFile

    return ConfigFile.from_parent(parent, path=path, kind=kind, document=document, named=named)
