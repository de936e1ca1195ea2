"""Keeps Python's cycle collector from taking a third of a small run.

Imports and rows make many objects and next to no garbage. A session that has tests of the user's
own gets the collector back as it was, since they may depend on it.
"""

import gc

import pytest

_NEW_OBJECTS_PER_PASS = 100_000


class RareCollections:
    NAME = "paperlab-garbage"

    def __init__(self, config: pytest.Config) -> None:
        self._thresholds = gc.get_threshold()
        self._only_evaluations = False
        gc.set_threshold(_NEW_OBJECTS_PER_PASS)
        config.add_cleanup(self._restore)

    @classmethod
    def start(cls, config: pytest.Config) -> None:
        if not config.pluginmanager.has_plugin(cls.NAME):
            config.pluginmanager.register(cls(config), cls.NAME)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._only_evaluations = all(item.path.suffix != ".py" for item in session.items)
        if not self._only_evaluations:
            self._restore()

    def pytest_unconfigure(self) -> None:
        if self._only_evaluations:
            # pytest and then Python would each walk every object, only to exit.
            gc.freeze()

    def _restore(self) -> None:
        gc.set_threshold(*self._thresholds)
