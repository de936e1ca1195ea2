"""Notices an assertion reading a slot whose value the benchmark row does not reveal."""

from collections.abc import Collection
from typing import Any


class _Watched(dict[str, Any]):
    """A mapping that lacks the ``unknown`` keys, and adds to ``read`` those that mattered."""

    unknown: Collection[str] = ()
    read: set[str]

    def __getitem__(self, key: str) -> Any:
        self._note(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._note(key)
        return super().get(key, default)

    def __contains__(self, key: object) -> bool:
        self._note(key)
        return super().__contains__(key)

    def __bool__(self) -> bool:
        if not super().__len__():
            self.read.update(self.unknown)
        return bool(super().__len__())

    def _note(self, key: Any) -> None:
        if key in self.unknown:
            self.read.add(key)
        # Fetching an empty mapping counts, since `task["slots"] or {}` would hide the rest.
        if isinstance(inner := super().get(key), _Watched):
            bool(inner)


def _reading_all(name: str) -> Any:
    def method(self: _Watched, *args: Any) -> Any:
        self.read.update(self.unknown)
        return getattr(dict, name)(self, *args)

    return method


for _name in (
    *("keys", "values", "items", "copy", "pop", "setdefault"),
    *("__iter__", "__reversed__", "__len__", "__eq__", "__ne__", "__or__", "__ror__"),
):
    setattr(_Watched, _name, _reading_all(_name))


def watch(task: dict[str, Any], read: set[str]) -> dict[str, Any]:
    """The task, with mappings that add to ``read`` each unresolved slot that is read."""

    def watched(mapping: dict[str, Any], unknown: Collection[str] = ()) -> _Watched:
        wrapped = _Watched(mapping)
        wrapped.unknown, wrapped.read = unknown, read
        return wrapped

    for key in ("slots", "slots_initial"):
        if unknown := task.get(f"unresolved_{key}"):
            task[key] = watched(task[key], unknown)
    gaps = {gap["entry_index"]: gap for gap in task.get("unresolved_slot_updates", ())}
    for index, update in enumerate(task.get("slot_updates", ())):
        if gap := gaps.get(update["entry_index"]):
            inner = {key: watched(update[key], gap[key]) for key in ("values", "aliases")}
            task["slot_updates"][index] = watched(update | inner)
    return watched(task)
