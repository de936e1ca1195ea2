"""Pins for ``model_identity``: the digest of a weights folder, or the commit of a hub model."""

import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from pytest_paperlab.canonical import digest, file_digest
from pytest_paperlab.config.secrets import redact, remember_secret
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import one_line
from pytest_paperlab.toolcalls.config.candidates import WEIGHT_MANIFEST_SCHEME

_HUB_MODEL = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_HUB_TIMEOUT_S = 30
_MAX_ANSWER_BYTES = 16 << 20


def folder_digest(folder: Path) -> str:
    """Covers the path, size and bytes of every file, hidden ones too."""
    try:
        paths = sorted(_files(folder), key=lambda path: path.parts)
        # Hashing releases the interpreter lock, and weights come in several large shards.
        with ThreadPoolExecutor(4) as pool:
            files = [
                {
                    "path": path.relative_to(folder).as_posix(),
                    "size": path.stat().st_size,
                    "sha256": content.hex(),
                }
                for path, content in zip(paths, pool.map(file_digest, paths), strict=True)
            ]
    except OSError as error:
        raise PaperlabError(f"{error.filename} cannot be read: {error.strerror}") from None
    if not files:
        raise PaperlabError(f"{folder} holds no file; name the folder that the server loads")
    body = digest({"scheme": WEIGHT_MANIFEST_SCHEME, "files": files})
    return f"{WEIGHT_MANIFEST_SCHEME}:{body.hex()}"


def _files(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise PaperlabError(
                f"{path} is a link or a special file, which a digest cannot pin; copy the files "
                "themselves, or for a model in the Hugging Face cache give its hub name"
            )
        yield from _files(path) if path.is_dir() else [path]


async def hub_commit(model: str, revision: str) -> str:
    """The commit that a branch or tag of a Hugging Face model points at now."""
    import asyncio

    import aiohttp

    from pytest_paperlab.inference.http import BodyTooLarge, open_session, read_body

    if not _HUB_MODEL.fullmatch(model):
        raise PaperlabError(f"{model} is neither a folder nor a hub name such as owner/model")
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    token = os.environ.get("HF_TOKEN", "").strip()
    remember_secret(token)
    url = f"{hub}/api/models/{model}/revision/{quote(revision, safe='')}"
    try:
        async with (
            asyncio.timeout(_HUB_TIMEOUT_S),
            open_session(url, {"Authorization": f"Bearer {token}"} if token else {}) as session,
            session.get(url) as response,
        ):
            status, body = response.status, await read_body(response, _MAX_ANSWER_BYTES)
    except (aiohttp.ClientError, OSError, ValueError, BodyTooLarge) as error:
        problem = f"{hub} gave no answer ({str(error) or type(error).__name__})"
        raise PaperlabError(f"{one_line(redact(problem))}; check the network") from None
    if status in (401, 403, 404):
        raise PaperlabError(
            f"there is no folder {model}, and the hub shows no such model at {revision!r}; "
            "check the spelling, and set HF_TOKEN for a private model"
        )
    try:
        commit = json.loads(body)["sha"]
        if status == 200 and re.fullmatch("[0-9a-f]{40,64}", commit):
            return str(commit)
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise PaperlabError(redact(f"{hub} answered HTTP {status} with no commit; try again later"))
