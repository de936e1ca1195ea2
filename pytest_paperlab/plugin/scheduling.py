"""Spreads models over xdist's workers. Its own scheduler deals neighbours to the same one."""

import re
from collections.abc import Sequence
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling

_MODEL = re.compile(r"(?:^|\.ya?ml)::test_(?:model|candidate)\[", re.IGNORECASE)
_COMPARISON = re.compile(r"(?:^|\.ya?ml)::test_comparison\b", re.IGNORECASE)


def give_each_model_a_worker(config: pytest.Config, ids: Sequence[str]) -> None:
    """Replace the default scheduler, if there are models. Call it before any test is dealt.

    xdist asks for a scheduler before anything is collected, too early to know whether to.
    """
    session: Any = config.pluginmanager.get_plugin("dsession")
    if type(session.sched) is LoadScheduling and any(map(_MODEL.search, ids)):
        scheduler = ModelScheduling(config, session.log)
        for node in session.sched.nodes:
            scheduler.add_node(node)
        session.sched = scheduler


class ModelScheduling(LoadScheduling):  # type: ignore[misc]
    """Deals models first, one to a worker; once they are out, the rest goes as usual.

    A worker starts a test only when it holds the next one too, or has been told that none
    follows. So a worker with a model gets exactly one more test: a quick one if there is any.
    """

    collection: list[str] | None
    maxschedchunk: int | None

    def schedule(self) -> None:
        if self.collection is not None:
            super().schedule()
            return
        if not self._check_nodes_have_same_collection():
            return
        ids = self.collection = next(iter(self.node2collection.values()))
        self.maxschedchunk = self.maxschedchunk or len(ids)
        self._models = {index for index, test in enumerate(ids) if _MODEL.search(test)}
        comparisons = {index for index, test in enumerate(ids) if _COMPARISON.search(test)}
        self._slow = self._models | comparisons
        # Comparisons go last: one that came first would ask all its models on its own worker.
        self.pending[:] = sorted(
            range(len(ids)), key=lambda index: (index not in self._models, index in comparisons)
        )
        for node in self.nodes:
            if self.pending and self.pending[0] in self._models:
                self._deal(node, 0)
        for node in self.nodes:
            self.check_schedule(node)
        if not self.pending:
            for node in self.nodes:
                node.shutdown()

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        if node.shutting_down or node not in self.node2collection:
            return
        held = self.node2pending[node]
        while len(held) < 2 and self.pending:
            position = self._next_for(held)
            if position is None:
                break
            self._deal(node, position)
        if not self.pending or self._slow.isdisjoint((*held, self.pending[0])):
            super().check_schedule(node, duration)

    def _next_for(self, held: list[int]) -> int | None:
        """Where in ``pending`` this worker's next test is; None leaves it to xdist."""
        if self._slow.isdisjoint(held):
            return 0 if self.pending[0] in self._slow else None
        # With no quick test left, the first pending one: a model before any comparison.
        return next((i for i, test in enumerate(self.pending) if test not in self._slow), 0)

    def _deal(self, node: Any, position: int) -> None:
        test = self.pending.pop(position)
        self.node2pending[node].append(test)
        node.send_runtest_some([test])
