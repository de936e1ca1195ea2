"""One reply to one row, as metrics see it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

_REASONING_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)


@dataclass(slots=True, kw_only=True)
class Sample:
    #: Index into the dataset, from 0. With ``repeats``, several samples share it.
    row: int
    #: The reply without its reasoning. None if the request failed.
    output: str | None
    #: The valid answers; none if the cell is empty or no column is mapped.
    expected: tuple[str, ...]
    #: The filled user message.
    input: str = ""
    #: The whole dataset, shared by all samples.
    columns: Mapping[str, Sequence[str | None]] = field(default_factory=dict, repr=False)
    #: Every row's ``expected``, visited or not, shared by all samples. Empty if none is mapped.
    answer_key: Sequence[tuple[str, ...]] = field(default=(), repr=False)
    #: The judge's reply without its reasoning. None if it gave none.
    verdict: str | None = None

    @property
    def fields(self) -> dict[str, str | None]:
        """This row's cells by column name; an empty cell is None."""
        return {name: cells[self.row] for name, cells in self.columns.items()}


def strip_reasoning(text: str) -> str:
    """Remove ``<think>`` blocks, also one that was cut off or that the chat template opened."""
    if "<" not in text:
        return text.strip()
    kept: list[str] = []
    start: int | None = 0
    for tag in _REASONING_TAG.finditer(text):
        if tag[1]:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    if start is not None:
        kept.append(text[start:])
    return "".join(kept).strip()
