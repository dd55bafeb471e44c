"""Ids as points on a line: numbers, or strings in byte order. UUIDs are strings of hex digits."""

import enum
import math
import operator
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise, takewhile
from statistics import median_low
from typing import Any, NamedTuple

from leafprobe.catalog.columns import Column

# A number or a str, and never the two mixed.
Point = Any

_ABOVE = "~"  # sorts after every letter and digit
_LAST_MILLISECOND = 2**48 - 1


class IdRange(NamedTuple):
    """Where nearly all of a probe's ids lie."""

    low: Point
    high: Point


class Sighting(NamedTuple):
    """What the survey saw of a probe."""

    ids: IdRange
    rows: float


class Line(enum.Enum):
    """The kinds of id that can be routed, by the SQL type that a reader compares them as."""

    NUMBER = "float8"
    DECIMAL = "numeric"
    TEXT = "text"
    UUID = "uuid"
    BYTES = "bytea"

    @classmethod
    def of(cls, column: Column) -> "Line | None":
        if column.builtin in ("int2", "int4", "int8"):
            return cls.NUMBER
        if column.builtin in ("numeric", "uuid", "bytea"):
            return cls(column.builtin)
        return cls.TEXT if column.category == "S" else None

    @classmethod
    def for_seals(cls, column: Column) -> "Line | None":
        """A line on which equal ids are one point, and no two others are."""
        line = cls.of(column)
        if line is cls.TEXT and column.builtin not in ("text", "varchar", "bpchar"):
            return None
        return cls.DECIMAL if line is cls.NUMBER else line

    def point(self, text: str) -> Point:
        if self in (Line.NUMBER, Line.DECIMAL):
            if text in ("NaN", "Infinity", "-Infinity"):
                return Fraction(-(10**300) if text[0] == "-" else 10**300)
            return max(-(10**300), min(10**300, Fraction(Decimal(text))))
        return text if self is Line.TEXT else text.removeprefix("\\x").replace("-", "")

    def for_marks(self, marks: Sequence[Point]) -> "Line":
        """float8 is the quickest to compare, if it can tell these marks apart."""
        blurred = self is Line.NUMBER and len(set(map(float, marks))) < 0.9 * len(marks)
        return Line.DECIMAL if blurred else self

    def constant(self, point: Point) -> object:
        """A point as the SQL type spells it."""
        if self is Line.NUMBER:
            return float(point)
        if self is Line.DECIMAL:
            return f"{round(point * 10)}e-1"
        if self is Line.TEXT:
            return point
        digits = point.rstrip(_ABOVE)
        filler = "0" if digits == point else "f"
        if self is Line.UUID:
            return digits.ljust(32, filler)
        return "\\x" + digits.ljust(len(point) + len(point) % 2, filler)


def widen(ranges: Sequence[IdRange]) -> list[IdRange]:
    """Round ranges outward: anyone can read a function, so it must not give away a row's id."""
    # A range of one id has no width to round by, so it takes that of its neighbours.
    wide: list[tuple[Point, Point]] = [r for r in ranges if r.low < r.high]
    wide = wide or list(pairwise(sorted({r.low for r in ranges})))
    if all(isinstance(low, str) for low, _ in ranges):
        usual = median_low([_shared(*pair) for pair in wide] or [0])
        return [_widen_string(low, high, usual) for low, high in ranges]
    typical = median_low([high - low for low, high in wide] or [abs(ranges[0].low)])
    steps = (min(high - low, typical) / 40 or typical for low, high in ranges)
    return list(map(_widen_number, ranges, steps))


def _shared(low: str, high: str) -> int:
    return sum(1 for _ in takewhile(bool, map(operator.eq, low, high)))


def _widen_string(low: str, high: str, usual: int) -> IdRange:
    shared = max(usual, _shared(low, high) if low < high else 0)
    size = max(0, min(shared + 3, len(low) - 1, len(high) - 1))
    return IdRange(low[:size], high[:size] + _ABOVE)


def _widen_number(found: IdRange, precision: Fraction) -> IdRange:
    step, half = 10 ** (len(str(int(precision))) - 1), Fraction(1, 2)
    return IdRange(found.low // step * step - half, -(-found.high // step) * step + half)


def birth(point: str) -> float | None:
    """When a UUIDv7 was made, in seconds since 1970."""
    return int(point[:12], 16) / 1000 if point[12] == "7" else None


def born_at(seconds: float) -> str:
    """The point where the UUIDv7s of that moment begin."""
    return f"{math.ceil(max(0, min(_LAST_MILLISECOND, seconds * 1000))):012x}"
