"""Lets our modules load from the bytecode that was compiled when they were installed.

pytest rewrites the asserts of every module of a plugin's package, which means compiling each
again. A fresh CI job has no cache of that, and would spend longer on it than on a small run.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest


class _PlainFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_paperlab.") else None


def skip_assertion_rewriting(config: pytest.Config) -> None:
    finder = _PlainFinder()
    sys.meta_path.insert(0, finder)
    config.add_cleanup(lambda: sys.meta_path.remove(finder))
