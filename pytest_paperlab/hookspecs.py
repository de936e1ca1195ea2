"""The hooks that a ``conftest.py`` or an installed plugin can implement."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from pytest_paperlab.inference.messages import Backend, Model
    from pytest_paperlab.prompts.metrics import Metric

hookspec = pluggy.HookspecMarker("pytest")


@hookspec
def pytest_paperlab_metrics() -> "Iterable[type[Metric]]":
    """Return metrics that a run.yaml may name."""
    raise NotImplementedError


@hookspec(firstresult=True)
def pytest_paperlab_backend(model: "Model") -> "Backend | None":
    """Return the backend that reaches this model, or None to leave it to others."""
