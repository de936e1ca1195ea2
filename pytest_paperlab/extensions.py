"""Calls our hooks on plugins and built-ins alike, with or without pytest."""

import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import entry_points
from pathlib import Path

import pluggy

from pytest_paperlab import hookspecs
from pytest_paperlab.errors import PaperlabError

HOOK_PREFIX = "pytest_paperlab_"


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        # As in pytest, the name is enough; the plugin's other hooks are none of our business.
        if not name.startswith(HOOK_PREFIX):
            return None
        return super().parse_hookimpl_opts(plugin, name) or {}  # type: ignore[return-value]


def hooks(built_in: object, plugins: Iterable[object]) -> pluggy.HookRelay:
    """Our hooks over these plugins. A later plugin is called first, and the built-in one last."""
    manager = _Manager("pytest")
    manager.add_hookspecs(hookspecs)
    for index, plugin in enumerate((built_in, *plugins)):
        if not manager.is_registered(plugin):
            manager.register(plugin, name=str(index))
    return manager.hook


def discover_plugins(folder: Path | None) -> list[object]:
    """Outside pytest: the installed plugins that build on us, and the conftest files that do."""
    plugins: list[object] = [
        entry.load()
        for entry in entry_points(group="pytest11")
        if entry.dist and any("paperlab" in needed for needed in entry.dist.requires or ())
    ]
    if folder is not None:
        plugins += [_load(path) for path in reversed(list(_conftests(folder.resolve())))]
    return plugins


def _conftests(folder: Path) -> Iterator[Path]:
    """Upwards to the project's root; with no root, a folder above may be anybody's."""
    folders = [folder, *folder.parents]
    markers = (".git", "pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
    roots = (i for i, each in enumerate(folders) if any((each / name).exists() for name in markers))
    for each in folders[: next(roots, 0) + 1]:
        path = each / "conftest.py"
        if path.is_file() and HOOK_PREFIX.encode() in path.read_bytes():
            yield path


def _load(path: Path) -> object:
    spec = importlib.util.spec_from_file_location(f"paperlab conftest {path}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise PaperlabError(f"cannot import {path}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
    return module
