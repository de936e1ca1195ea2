"""``numeric``: the last number in a reply against the expected one."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Context, Decimal
from functools import cache
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from pytest_paperlab.prompts.metrics.base import Metric, in_rows
from pytest_paperlab.prompts.metrics.sample import Sample

if TYPE_CHECKING:
    from pytest_paperlab.results.result import Score

# No trap: a number too large to work with is a wrong answer, not a crash.
_ARITHMETIC = Context(prec=60, traps=[])
_TEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+(?:\.\d+)?)\}\{(\d+)\}")
_TEX_COMMA = re.compile(r"\{,\}|,\\!")
_TYPESET = re.compile("[⁻⁰¹²³⁴-⁹]+|[¼-¾⅐-⅞]|[－．⁄٫٬]")
_PLAIN = str.maketrans("⁄٫٬", "/.,")
_NOT_DIGIT = re.compile(r"\D")
_DIGIT = re.compile(r"\d")
# A number after one of these is only a part of a value.
_OPERATORS = ("√", "∛", "sqrt(", "sqrt{", "}{", "/")


@cache
def _number(point: str) -> re.Pattern[str]:
    comma = "." if point == "," else ","
    return re.compile(
        rf"""
        (?=[-−–\d{point}])
        # Not the end of a name, as in CO2 or m^2; a currency code may come first.
        (?:(?<![A-Za-z\d^])(?<!\^[-−{{])(?<!\^\{{[-−])|(?<=[A-Z]{{3}})(?![-−–]))
        (?P<minus>[-−–](?:[$€£¥₹₩₽]\ ?)?)?
        (?P<whole>
            [1-9]\d{{0,2}}
            (?:(?:[{comma}]\d\d){{0,4}}(?:[{comma}]\d{{3}})+|(?:[ '’\u00a0\u2009\u202f]\d{{3}})+)
            (?!\d)
            |\d+
            |(?<![\w{point}])(?=[{point}]\d)
        )
        # Where the other separator cannot group thousands, it is a decimal one too.
        (?:(?:[{point}]|(?<![{comma}]\d{{3}})[{comma}])(?P<fraction>\d+))?
        (?:
            (?:[eE]|\ ?(?:[x×*·]|\\times|\\cdot)\ ?10\^\{{?)(?P<exponent>[-+−]?\d{{1,4}})(?!\d)
            |(?:\ (?P<numerator>\d+))?(?:/|\ /\ )(?P<divisor>[1-9]\d*)
        )?
        # What makes it a date, a time, a range, a power or a list.
        (?P<more>(?:(?:[-–~.,:/_+*×]|\*\*|\^[{{(]?[-−]?|\ ?±\ ?)\d+|π|\\pi\b)*+)
        """,
        re.VERBOSE,
    )


def _value(match: re.Match[str]) -> Decimal | None:
    minus, whole, fraction, exponent, numerator, divisor, more = match.groups("")
    before = match.string[max(0, match.start() - 9) : match.start()].lower()
    if more or before.endswith(_OPERATORS):
        return None
    digits = whole if whole.isdecimal() else _NOT_DIGIT.sub("", whole)
    value = Decimal(f"{digits}.{fraction}e{exponent.replace('−', '-') or 0}")
    if numerator:
        value = _ARITHMETIC.fma(value, Decimal(divisor), Decimal(numerator))
    if divisor:
        value = _ARITHMETIC.divide(value, Decimal(divisor))
    return value.copy_negate() if minus or before.endswith(("minus ", "negative ")) else value


def _gap(fraction: re.Match[str]) -> str:
    """What keeps a fraction apart from a whole number before it."""
    return " " if fraction.string[fraction.start() - 1 : fraction.start()].isdecimal() else ""


def _fraction(tex: re.Match[str]) -> str:
    return f"{_gap(tex)}{tex[1]}/{tex[2]}"


def _as_typed(typeset: re.Match[str]) -> str:
    """``10³`` as ``10^3`` and ``1½`` as ``1 1/2``, where NFKC alone gives 103 and 11/2."""
    plain = unicodedata.normalize("NFKC", typeset[0]).translate(_PLAIN)
    if plain in "-./,":
        return plain
    return _gap(typeset) + plain if "/" in plain else f"^{plain}"


def last_number(text: str, point: str = ".") -> Decimal | None:
    """None also if it is part of something larger: 10:30 is not 30."""
    if point == "." and text.replace(".", "", 1).isdecimal():
        return Decimal(text)
    if "{" in text or "\\" in text:
        text = _TEX_COMMA.sub(",", _TEX_FRACTION.sub(_fraction, text)).replace("\\,", " ")
    # Sentence by sentence from the end, so that a long reply is not read in full.
    for line in reversed(text.replace(". ", "\n").splitlines()):
        line = line if line.isascii() else _TYPESET.sub(_as_typed, line)
        if (digit := _DIGIT.search(line)) and (
            found := list(_number(point).finditer(line, max(0, digit.start() - 4)))
        ):
            return _value(found[-1])
    return None


def same_number(first: str, second: str) -> bool:
    """Whether both texts are nothing but a number, and the same one."""
    one = _number(".").fullmatch(first)
    other = one and _number(".").fullmatch(second)
    return bool(one and other and not one["more"] and _value(one) == _value(other))


class Numeric(Metric):
    """The share of replies whose last number is the expected one."""

    name = "numeric"
    heading = "Numeric"

    abs_tolerance: float = Field(0, ge=0, description="Accept a difference up to this.")
    rel_tolerance: float = Field(0, ge=0, description="Or up to this share of the answer.")
    decimal_separator: Literal[".", ","] = Field(".", description="The other groups thousands.")

    def _answers(self, sample: Sample) -> list[Decimal]:
        point = self.decimal_separator
        return [n for answer in sample.expected if (n := last_number(answer, point)) is not None]

    def applies_to(self, sample: Sample) -> bool:
        return bool(self._answers(sample))

    def measure(self, output: str, sample: Sample) -> float:
        given = last_number(output, self.decimal_separator)
        return float(given is not None and any(self._near(given, n) for n in self._answers(sample)))

    def _near(self, given: Decimal, answer: Decimal) -> bool:
        if given == answer or not (self.abs_tolerance or self.rel_tolerance):
            return given == answer
        # Through text, so that a tolerance of 0.1 is one tenth exactly.
        relative = _ARITHMETIC.multiply(Decimal(str(self.rel_tolerance)), answer.copy_abs())
        difference = _ARITHMETIC.subtract(given, answer).copy_abs()
        return difference.is_finite() and difference <= max(
            relative, Decimal(str(self.abs_tolerance))
        )

    def score(self, samples: Sequence[Sample], n_rows: int) -> "Score":
        scored = self.select(samples, n_rows)
        score = scored.mean(self.row_scores(scored.samples))
        if rows := in_rows(scored.passed_over):
            score.warnings.append(f"not scored, as the answer ends in no single number: {rows}")
        return score
