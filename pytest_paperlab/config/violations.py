"""What is wrong with a config, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pytest_paperlab.config.secrets import redact
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.text import printable

#: Keys and list indexes, from the top of a document down to one value.
Location = tuple[str | int, ...]


def dotted(at: Location) -> str:
    """A location as people write it: ``candidates[1].api.base_url``."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in at)
    return "".join(parts).removeprefix(".")


@dataclass(frozen=True)
class Violation:
    problem: str
    remedy: str = ""
    at: Location = ()
    code: str | None = None
    line: int | None = None

    @property
    def field(self) -> str:
        return dotted(self.at)

    def describe(self, path: Path | None) -> str:
        place = f"{path}:{self.line}" if path and self.line else str(path or "")
        advice = f"{self.problem}; {self.remedy}" if self.remedy else self.problem
        parts = (place, self.code, self.field, advice)
        return printable(redact(": ".join(part for part in parts if part)))


class Invalid(ValueError):
    """Raised in a pydantic validator; each ``at`` is relative to the value being validated."""

    def __init__(self, *violations: Violation) -> None:
        super().__init__("; ".join(violation.describe(None) for violation in violations))
        self.violations = violations


def refuse_any(violations: Iterable[Violation]) -> None:
    """Raise ``Invalid`` if there are violations."""
    if found := tuple(violations):
        raise Invalid(*found)


class ConfigError(PaperlabError):
    """Every violation of one config, in file order. The first one gives the error its code."""

    def __init__(self, path: Path | None, violations: Iterable[Violation]) -> None:
        self.path = path
        self.violations = sorted(violations, key=lambda violation: violation.line or 0)
        message = "\n".join(violation.describe(path) for violation in self.violations)
        super().__init__(message, self.violations[0].code)
