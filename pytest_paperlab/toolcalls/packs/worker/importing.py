"""Imports a pack's modules from source, and tells whether forks could share the result."""

import _thread
import importlib.util
import os
import sys
from importlib import machinery
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any


class _SourceLoader(machinery.SourceFileLoader):
    """Bytecode is not in the fingerprint, so it must not decide what runs."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _finder_within(root: Path) -> Any:
    def finder(folder: str) -> machinery.FileFinder:
        if not Path(folder).is_relative_to(root):
            raise ImportError
        extensions = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        return machinery.FileFinder(folder, extensions, (_SourceLoader, [".py"]))

    return finder


def import_pack(root: Path, files: list[Path]) -> tuple[list[ModuleType], bool]:
    """The modules, and whether a fork of this process is as good as importing them again."""
    sys.path_hooks.insert(0, _finder_within(root))
    sys.path_importer_cache.clear()
    before = _resources()
    modules = [_import(root, file) for file in files]
    return modules, _resources() == before


def _resources() -> tuple[object, ...]:
    """What forks would share or lack: threads, open files, temporary files and children."""
    if not hasattr(os, "fork"):
        return ()
    try:
        os.waitpid(-1, os.WNOHANG)
        has_children = True
    except ChildProcessError:
        has_children = False
    # Set when the first temporary file or folder is made.
    temporary = getattr(sys.modules.get("tempfile"), "tempdir", None)
    return _thread._count(), len(list(Path("/dev/fd").glob("*"))), temporary, has_children


def _import(root: Path, file: Path) -> ModuleType:
    sys.path[:0] = dict.fromkeys((str(file.parent), str(root)))
    # Under its own name, so that `import backend` in the assertions finds the live module.
    name = file.stem
    if (loaded := sys.modules.get(name)) is not None:
        if getattr(loaded, "__file__", None) == str(file):
            return loaded
        name = f"pack_{name}"
    loader = _SourceLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
