"""``python/<module>:<function>``: the user's own application as the model."""

import importlib
import inspect
import sys
import threading
import traceback
from collections.abc import Callable
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pytest_paperlab.inference.messages import (
    Backend,
    Failure,
    Model,
    Reply,
    Request,
    RequestFailed,
)
from pytest_paperlab.threads import in_thread

_importing = threading.Lock()


class FunctionBackend(Backend):
    saved = False
    billed = False

    def __init__(self, model: Model) -> None:
        self._model = model

    async def start(self) -> None:
        try:
            self._function = await in_thread(_load, self._model.name, self._model.folder)
        except (Exception, SystemExit) as error:
            message = f"cannot load {self._model.name}: {_describe(error)}"
            raise RequestFailed(message, Failure.FATAL, code="function_not_found") from None

    async def complete(self, request: Request) -> Reply:
        messages = [dict(message) for message in request.messages]
        try:
            if inspect.iscoroutinefunction(self._function):
                text = self._function(messages)
            else:
                text = await in_thread(self._function, messages)
            if inspect.isawaitable(text):
                text = await text
        except RequestFailed:
            raise
        except (Exception, SystemExit) as error:
            raise RequestFailed(f"{self._model.name} raised {_describe(error)}") from None
        if not isinstance(text, str):
            raise RequestFailed(f"{self._model.name} returned {type(text).__name__}, not str")
        return Reply(str(text))


def _load(target: str, folder: Path) -> Callable[..., Any]:
    module_name, _, attribute = target.partition(":")
    top, place = module_name.partition(".")[0], str(folder.resolve())
    with _importing:
        importlib.invalidate_caches()
        spec = PathFinder.find_spec(top, [place])
        loaded_from = getattr(sys.modules.get(top), "__file__", None)
        # Two suites may each have an `app.py`; neither may be scored as the other.
        if spec and spec.origin and loaded_from and not Path(loaded_from).samefile(spec.origin):
            if top in sys.stdlib_module_names:
                raise ImportError(f"{spec.origin} has the name of a standard module; rename it")
            _forget(top)
        for name in _neighbours_shadowed_by(place):
            _forget(name)
        # It stays first on the path, for what the function imports when it is called.
        sys.path[:] = [place, *(entry for entry in sys.path if entry != place)]
        _suite_folders.add(place)
        function = reduce(getattr, attribute.split("."), importlib.import_module(module_name))
    if not callable(function):
        raise TypeError(f"{attribute} is not a function")
    return function


_suite_folders: set[str] = set()


def _neighbours_shadowed_by(place: str) -> list[str]:
    """Modules that an earlier suite's folder supplied, and that this folder has too."""
    earlier = _suite_folders - {place}
    return [
        name
        for name, module in list(sys.modules.items())
        if earlier
        and name != "conftest"
        and "." not in name
        and (file := vars(module).get("__file__"))
        and str(Path(file).parents[Path(file).stem == "__init__"]) in earlier
        and PathFinder.find_spec(name, [place])
    ]


def _forget(package: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]


def _describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    ours = frame.filename == __file__ or frame.filename.startswith("<")
    place = "" if ours else f" ({Path(frame.filename).name}:{frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"
