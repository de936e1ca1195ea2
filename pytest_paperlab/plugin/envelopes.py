"""A scoring config that a collected envelope points at runs once, through the envelope."""

from pathlib import Path
from typing import Self

import pytest

from pytest_paperlab.text import counted


class Envelopes:
    NAME = "paperlab-envelopes"

    def __init__(self) -> None:
        #: The scoring config that each collected file runs: its own path, if it is one.
        self._targets: dict[pytest.Collector, Path] = {}
        self._doubles: set[pytest.Collector] = set()

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        plugin = config.pluginmanager.get_plugin(cls.NAME)
        if not isinstance(plugin, cls):
            plugin = cls()
            config.pluginmanager.register(plugin, cls.NAME)
        return plugin

    def note(self, file: pytest.Collector, scoring_path: Path) -> None:
        self._targets[file] = scoring_path.resolve()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        collected = {item.parent for item in items}
        files = {file: path for file, path in self._targets.items() if file in collected}
        enveloped = {path for file, path in files.items() if path != file.path.resolve()}
        self._doubles = {file for file in files if file.path.resolve() in enveloped}
        if self._doubles:
            config.hook.pytest_deselected(items=[i for i in items if i.parent in self._doubles])
            items[:] = [item for item in items if item.parent not in self._doubles]

    def pytest_report_collectionfinish(self) -> list[str]:
        configs = counted(len(self._doubles), "scoring config")
        return [f"paperlab: deselected {configs} that an envelope runs"] if self._doubles else []
