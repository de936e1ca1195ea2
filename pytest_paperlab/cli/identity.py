"""``paperlab identity``: the block that pins a candidate's weights."""

import os
from pathlib import Path
from typing import Annotated

import typer

from pytest_paperlab.errors import PaperlabError


def identity(
    model: Annotated[str, typer.Argument(help="A Hugging Face model, or a folder of weights.")],
    revision: Annotated[
        str | None, typer.Option(help="The hub model's branch, tag or commit; by default main.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="What a folder's weights are called; by default its name.")
    ] = None,
) -> None:
    """Print the model_identity block of a candidate, with its weights pinned."""
    import asyncio

    import yaml

    from pytest_paperlab.toolcalls.weights import folder_digest, hub_commit

    block = {"source": "huggingface", "model": model, "revision": None, "weights_digest": None}
    if os.path.isdir(model):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        if revision is not None:
            raise PaperlabError(f"{model} is a folder, which has no revision; drop --revision")
        folder = Path(model).resolve()
        block.update(
            source="local", model=name or folder.name, weights_digest=folder_digest(folder)
        )
    elif name is not None:
        raise PaperlabError(f"there is no folder {model}, and --name is only for a folder")
    else:
        block["revision"] = asyncio.run(hub_commit(model, revision or "main"))
    print(yaml.safe_dump({"model_identity": block}, sort_keys=False, width=1000), end="")
