"""Imports a pack's modules from source, and tells whether forks could share the result."""

import _thread
import importlib.util
import os
import sys
from importlib import machinery
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# Made at import, each of these would be one thing that all forks use, or that none has.
_SHARED_BY_FORKS = {"os.mkdir", "tempfile.mkstemp", "mmap.__new__", "subprocess.Popen", "os.fork"}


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
    events: list[str] = []
    sys.addaudithook(lambda event, _: events.append(event) if event in _SHARED_BY_FORKS else None)
    before = _resources()
    modules = [_import(root, file) for file in files]
    return modules, not events and _resources() == before


def _resources() -> tuple[int, int]:
    """How many threads and open files there are."""
    open_files = os.listdir("/dev/fd") if Path("/dev/fd").is_dir() else ()  # noqa: PTH208
    return _thread._count(), len(open_files)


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
