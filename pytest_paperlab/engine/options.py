"""How to run, as opposed to what to measure: the same in pytest, Python and the command."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.inference.messages import Backend, Model

if TYPE_CHECKING:
    from pytest_paperlab.inference.retry import RetryPolicy

#: Returns the backend for a model, or None to leave it to the usual route.
BackendFactory = Callable[[Model], Backend | None]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    #: Overrides what the config says about saved replies.
    cache: Literal["refresh", "reuse", "replay"] | None = None
    force_litellm: bool = False
    #: Where the results folders of run.yaml files go, instead of beside them.
    out: Path | None = None
    #: Visit a seeded sample of this many rows.
    limit: int | None = None
    #: Visit share I of N, counting from 1, and give no verdict.
    shard: tuple[int, int] | None = None
    early_stop: bool = False
    max_cost: float | None = None
    dry_run: bool = False
    snapshot_update: bool = False
    #: The fields set here replace the config's.
    retry: "RetryPolicy | None" = None
    backend: BackendFactory | None = None
    #: Modules or objects that implement ``pytest_paperlab_*`` hooks.
    plugins: Sequence[object] = ()

    def __post_init__(self) -> None:
        """Python arguments and fixtures come here unchecked."""
        limit, cost = self.limit, self.max_cost
        rules = {
            "cache": (self.cache in ("refresh", "reuse", "replay"), "refresh, reuse or replay"),
            "limit": (isinstance(limit, int) and limit > 0, "a whole number above 0"),
            "max_cost": (
                isinstance(cost, int | float) and 0 <= cost < math.inf,
                "an amount of dollars",
            ),
            "backend": (callable(self.backend), "a function, such as lambda model: MyBackend()"),
        }
        for name, (is_valid, wanted) in rules.items():
            if not is_valid and getattr(self, name) is not None:
                raise PaperlabError(f"{name} should be {wanted}")
        if self.retry is not None:
            from pytest_paperlab.inference.retry import RetryPolicy

            if not isinstance(self.retry, RetryPolicy):
                raise PaperlabError("retry should be a RetryPolicy")
        if self.snapshot_update and limit:
            raise PaperlabError("a snapshot update needs every row, so it excludes a limit")
