"""The hash of everything in a pack, and a cheap way to notice that it has changed."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_paperlab.canonical import file_digest
from pytest_paperlab.errors import PaperlabError

CONTRACT = "bfcl-pack-fingerprint-v2"
DRIFT = "eval_source_oracle_pack_drift"

# Workers never read a pack's bytecode, so a `__pycache__` cannot change what runs.
_SKIPPED = {".git", ".ipynb_checkpoints", "__pycache__"}


class Fingerprint:
    def __init__(self, root: Path, declared: Mapping[str, Path] | None = None) -> None:
        """``declared``: the files that the manifest names, by role."""
        self._root = root
        self._declared = declared or {}
        #: Each file by its logical name, such as ``tree/backend.py``.
        self.paths: dict[str, Path] = {}
        self._stamps: dict[str, tuple[int, ...]] = {}
        try:
            digests = self._read()
        except OSError as error:
            raise PaperlabError(f"cannot read {error.filename}: {error.strerror}", DRIFT) from None
        self.files = {name: f"sha256:{digest.hex()}" for name, digest in digests.items()}
        whole = hashlib.sha256(CONTRACT.encode() + b"\0")
        for name, digest in digests.items():
            encoded = name.encode("utf-8", "surrogateescape")
            whole.update(len(encoded).to_bytes(8) + encoded + digest)
        self.content_hash = f"sha256:{whole.hexdigest()}"

    def check_unchanged(self) -> None:
        """Raise PaperlabError on drift. Files are read again only if a time or size moved."""
        try:
            if all(_stamp(path) == stamp for path, stamp in self._stamps.items()):
                return
        except OSError:
            pass
        now = Fingerprint(self._root, self._declared)
        if changed := sorted({name for name, _ in now.files.items() ^ self.files.items()}):
            raise PaperlabError(
                f"the pack {self._root} changed while it was in use ({', '.join(changed[:5])}); "
                "neither you nor its backend may write there during a run",
                DRIFT,
            )
        self._stamps = now._stamps

    def _read(self) -> dict[str, bytes]:
        root = self._root
        for role, path in self._declared.items():
            if not path.is_relative_to(root):
                self.paths[f"declared/{role}"] = path
        inside = (path for path in self._declared.values() if path.is_relative_to(root))
        for path in (*self._walk(root), *inside):
            self.paths[f"tree/{path.relative_to(root).as_posix()}"] = path
        # Stamped before they are read, so that an edit in between is seen.
        self._stamps |= {str(path): _stamp(path) for path in self.paths.values()}
        return {name: file_digest(self.paths[name]) for name in sorted(self.paths)}

    def _walk(self, folder: Path) -> Iterator[Path]:
        # A folder's own time moves when a file is added to it.
        self._stamps[str(folder)] = _stamp(folder)
        for path in folder.iterdir():
            if path.name in _SKIPPED and path.is_dir():
                continue
            if path.is_symlink():
                raise PaperlabError(f"{path} is a symlink; a pack holds its files itself", DRIFT)
            if path.is_dir():
                yield from self._walk(path)
            elif path.suffix in (".pyc", ".pyo") or not path.is_file():
                raise PaperlabError(f"{path} is bytecode or a special file; remove it", DRIFT)
            else:
                yield path


def _stamp(path: Path | str) -> tuple[int, ...]:
    status = os.lstat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
