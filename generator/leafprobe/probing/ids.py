"""Ids as points on a line: numbers, or strings in byte order. UUIDs are strings of hex digits."""

import enum
import math
from os.path import commonprefix
from typing import Any, NamedTuple

from leafprobe.catalog.columns import Column

# A float or a str, and never the two mixed.
Point = Any

_ABOVE = "~"  # sorts after every letter and digit
_LAST_MILLISECOND = 2**48 - 1


class IdRange(NamedTuple):
    """Where nearly all of a probe's ids lie."""

    low: Point
    high: Point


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

    def point(self, text: str) -> Point:
        if self in (Line.NUMBER, Line.DECIMAL):
            number = float(text)
            return 1e300 if math.isnan(number) else max(-1e300, min(1e300, number))
        return text if self is Line.TEXT else text.removeprefix("\\x").replace("-", "")

    def constant(self, point: Point) -> object:
        """A point as the SQL type spells it."""
        if self not in (Line.UUID, Line.BYTES):
            return point
        digits = point.rstrip(_ABOVE)
        filler = "0" if digits == point else "f"
        if self is Line.UUID:
            return digits.ljust(32, filler)
        return "\\x" + digits.ljust(len(point) + len(point) % 2, filler)


def widen(found: IdRange) -> IdRange:
    """Round a range outward: anyone can read a function, so it must not give away a row's id."""
    low, high = found
    if isinstance(low, str):
        shared = len(commonprefix([low, high]))
        size = len(low) // 2 if low == high else min(shared + 2, len(low) - 1, len(high) - 1)
        return IdRange(low[:size], high[:size] + _ABOVE)
    step = 10 ** max(0, math.floor(math.log10(max(1, (high - low or abs(low)) / 40))))
    return IdRange(math.floor(low / step) * step - 0.5, math.ceil(high / step) * step + 0.5)


def birth(point: str) -> float | None:
    """When a UUIDv7 was made, in seconds since 1970."""
    return int(point[:12], 16) / 1000 if point[12] == "7" else None


def born_at(seconds: float) -> str:
    """The point where the UUIDv7s of that moment begin."""
    return f"{math.ceil(max(0, min(_LAST_MILLISECOND, seconds * 1000))):012x}"
