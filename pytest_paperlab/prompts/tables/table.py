"""What every reader returns, and the limits that all of them keep."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

from pytest_paperlab.errors import PaperlabError

MAX_BYTES = 2 << 30
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
MAX_CELL_LENGTH = 16 << 20

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))


@dataclass(kw_only=True)
class Table:
    """Columns of equal length. A cell is stripped NFC text, or None if it is blank."""

    columns: dict[str, list[str | None]]
    #: Where each row starts in its file, counted in ``unit``; empty if that says nothing new.
    lines: Sequence[int] = ()
    unit: str = "line"
    warnings: list[str] = field(default_factory=list)
    sheet: str | None = None
    other_sheets: Sequence[str] = ()
    sha256: str | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def locate(self, rows: Sequence[int]) -> str:
        """Rows, by index, as a message names them: ``rows 2, 7 (lines 3, 9)``."""
        place = numbered("row", [row + 1 for row in rows])
        if self.lines:
            place += f" ({numbered(self.unit, [self.lines[row] for row in rows[:_SHOWN]])})"
        return place


_SHOWN = 10


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """A bounded list: ``lines 3, 9 and 12 more``."""
    more = f" and {len(numbers) - _SHOWN:,} more" if len(numbers) > _SHOWN else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_SHOWN]))}{more}"


def cleaned(cells: Iterable[str]) -> list[str | None]:
    return [normalize("NFC", cell.strip()) or None for cell in cells]


def tidy(name: str) -> str:
    """A column's name without the padding that nobody sees."""
    return " ".join(normalize("NFC", name).translate(_INVISIBLE).split())


def folded(name: str) -> str:
    return tidy(name).casefold()


def unique_names(header: Iterable[str]) -> list[str]:
    """A blank name becomes ``column_3``, and a repeated one ``q_2``."""
    written = [tidy(name) or f"column_{at}" for at, name in enumerate(header, 1)]
    taken = set(written)
    repeats: dict[str, int] = {}
    names = []
    for base in written:
        name = base
        while base in repeats and name in taken:
            repeats[base] += 1
            name = f"{base}_{repeats[base]}"
        repeats.setdefault(base, 1)
        taken.add(name)
        names.append(name)
    return names


def check_size(*, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    """Refuse a dataset past a limit; call it before the memory is spent."""
    if size > MAX_BYTES:
        raise too_large(f"holds more than the limit of {MAX_BYTES >> 30} GiB of data")
    if rows > MAX_ROWS:
        raise too_large(f"has more than the limit of {MAX_ROWS:,} rows")
    if rows * columns > MAX_CELLS:
        raise too_large(f"has more than the limit of {MAX_CELLS:,} cells")


def too_large(problem: str, remedy: str = "split it, or evaluate a sample") -> PaperlabError:
    return PaperlabError(f"{problem}; {remedy}", "dataset_too_large")


def cell_too_large(place: str) -> PaperlabError:
    problem = f"{place}: a cell is longer than the limit of {MAX_CELL_LENGTH:,} characters"
    return too_large(problem, "shorten it, or close its quote")


def malformed(*problems: str) -> PaperlabError:
    return PaperlabError("\n".join(problems), "malformed_dataset")
