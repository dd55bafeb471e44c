"""Bound values as numbers and times. A wrong reading only puts a probe in a worse place."""

import math
import re
from datetime import UTC, datetime

from leafprobe.catalog.bounds import Bound, End, Limit, Range, Values
from leafprobe.catalog.tree import KeyPart

DAY = 86400  # seconds
TIMES = {"timestamptz", "timestamp", "date"}
NUMBERS = {"int2", "int4", "int8", "numeric", "float4", "float8"}

# Seconds since 1970 from 1995 to 2100, in any of the usual units.
_EPOCHS = (8e8, 4.1e9)
_UNITS = (1, 1e3, 1e6, 1e9)
_CALENDAR = re.compile(r"(20[0-9]{2})-?([0-9]{2})(?:-?([0-9]{2}))?")

Rank = tuple[float, str]


def moment(part: KeyPart, value: str) -> float | None:
    """Seconds since 1970 if the value reads as a time, taking one with no zone as UTC."""
    if part.type in TIMES:
        return _time(value)
    if calendar := _CALENDAR.fullmatch(value):
        seconds = _time(f"{calendar[1]}-{calendar[2]}-{calendar[3] or '01'}")
        if math.isfinite(seconds):
            return seconds
    if part.type in NUMBERS:
        number = _number(value)
        return next((number / u for u in _UNITS if _EPOCHS[0] <= number / u <= _EPOCHS[1]), None)
    return None


def rank(part: KeyPart, value: str | Limit) -> Rank:
    if isinstance(value, Limit):
        return (-math.inf, "") if value is Limit.MIN else (math.inf, "~")
    if part.type in TIMES:
        return _time(value), "t"
    return (_number(value), "n") if part.type in NUMBERS else (0, value)


def ranks(parts: tuple[KeyPart, ...], end: End) -> list[Rank]:
    return [rank(part, value) for part, value in zip(parts, end, strict=True)]


def sibling_order(parts: tuple[KeyPart, ...], bound: Bound) -> tuple[bool, list[Rank]]:
    """A sort key for sibling partitions."""
    if isinstance(bound, Range):
        return False, ranks(parts, bound.low)
    if isinstance(bound, Values):
        return False, sorted(rank(parts[0], value) for value in bound.values)
    return True, []


def _number(value: str) -> float:
    number = float(value)
    return math.inf if math.isnan(number) else number


def _time(value: str) -> float:
    try:
        return datetime.fromisoformat(value).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return -math.inf if value.endswith(("BC", "-infinity")) else math.inf
