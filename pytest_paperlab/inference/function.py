"""``python/<module>:<function>``: the user's own application as the model."""

import asyncio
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
#: The folders that applications were loaded from, and whether it was we who put each on the path.
_suites: dict[Path, bool] = {}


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
                text = await in_thread(_call, self._function, messages)
            if inspect.isawaitable(text):
                text = await text
        except RequestFailed:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            # A task of the application's own may have been cancelled, rather than this one.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            raise RequestFailed(f"{self._model.name} raised {_describe(error)}") from None
        if not isinstance(text, str):
            raise RequestFailed(f"{self._model.name} returned {type(text).__name__}, not str")
        return Reply(str(text))


def _call(function: Callable[..., Any], messages: object) -> Any:
    try:
        return function(messages)
    except StopIteration as error:
        # A future cannot hold it, and would never end.
        raise RuntimeError(_describe(error)) from None


def _load(target: str, folder: Path) -> Callable[..., Any]:
    module_name, _, attribute = target.partition(":")
    with _importing:
        _enter(folder.resolve(), module_name.partition(".")[0])
        function = reduce(getattr, attribute.split("."), importlib.import_module(module_name))
    if not callable(function):
        raise TypeError(f"{attribute} is not a function")
    return function


def _enter(folder: Path, top: str) -> None:
    """Have imports look in this suite's folder, and not find an earlier suite's code instead."""
    importlib.invalidate_caches()
    own = PathFinder.find_spec(top, [str(folder)])
    if own and own.origin and top in sys.stdlib_module_names:
        raise ImportError(f"{own.origin} has the name of a standard module; rename it")
    here = {entry.stem for entry in folder.iterdir() if entry.suffix in ("", ".py")} - {"conftest"}
    stale = set()
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        if (package == top or package in here) and (home := _home(name, module)):
            shadowed = package in here and home in _suites
            replaced = package == top and (_suites.get(home) or (own and own.origin))
            if home != folder and (shadowed or replaced):
                stale.add(package)
    for name in [name for name in sys.modules if name.partition(".")[0] in stale]:
        del sys.modules[name]
    _suites.setdefault(folder, str(folder) not in sys.path)
    leaving = {str(folder), *(str(suite) for suite, is_ours in _suites.items() if is_ours)}
    # It stays first on the path, for what the function imports when it is called.
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry not in leaving)]


def _home(name: str, module: object) -> Path | None:
    """The entry of the path that a module was found under."""
    if not isinstance(file := inspect.getattr_static(module, "__file__", None), str):
        return None
    path = Path(file)
    depth = name.count(".") + (path.stem == "__init__")
    return path.parents[depth].resolve() if depth < len(path.parents) else None


def _describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    ours = frame.filename == __file__ or frame.filename.startswith("<")
    place = "" if ours else f" ({Path(frame.filename).name}:{frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"
