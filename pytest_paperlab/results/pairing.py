"""Which rows of a run are which rows of the snapshot."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_paperlab.results.result import Rows
from pytest_paperlab.results.snapshots import Entry, row_digest


@dataclass(frozen=True)
class Pairing:
    #: The snapshot's ID for each visited row that is unchanged, in row order.
    partners: dict[int, str]
    added: int
    edited: int
    removed: int

    @property
    def left_out(self) -> str:
        counts = {"added": self.added, "edited": self.edited, "removed": self.removed}
        named = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        return f"left out: {named}" if named else ""


def pair_rows(rows: Rows, visited: Iterable[int], entry: Entry) -> Pairing:
    saved = {key: content for key, (content, _) in entry.rows.items()}
    contents = [row_digest(rows, row) for row in range(len(rows))]
    partners = {row: key for row, key in enumerate(rows.ids) if saved.get(key) == contents[row]}
    if _are_positions(rows.ids) and _are_positions(list(saved)):
        # With no ID column, one inserted row would make every later row look edited.
        taken = set(partners.values())
        waiting: defaultdict[str, deque[str]] = defaultdict(deque)
        for key, content in saved.items():
            if key not in taken:
                waiting[content].append(key)
        for row, content in enumerate(contents):
            if row not in partners and waiting[content]:
                partners[row] = waiting[content].popleft()
    unclaimed = saved.keys() - partners.values()
    visited = sorted(visited)
    unpaired = [row for row in visited if row not in partners]
    edited = sum(rows.ids[row] in unclaimed for row in unpaired)
    return Pairing(
        partners={row: partners[row] for row in visited if row in partners},
        added=len(unpaired) - edited,
        edited=edited,
        removed=len(unclaimed - {key for row, key in enumerate(rows.ids) if row not in partners}),
    )


def _are_positions(ids: Sequence[str]) -> bool:
    return all(key == str(position) for position, key in enumerate(ids, 1))
