"""A probe: some leaves, the conditions that prune to them, and where they lie along their key."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from leafprobe.catalog.tree import Bound, End, Key, KeyPart, Leaf, Limit, Range, Values
from leafprobe.probing.ids import Point

DAY = 86400  # seconds
TIMES = {"timestamptz", "timestamp", "date"}
NUMBERS = {"int2", "int4", "int8", "numeric", "float4", "float8"}

# Seconds since 1970 from 1995 to 2100, in any of the usual units.
_EPOCHS = (8e8, 4.1e9)
_UNITS = (1, 1e3, 1e6, 1e9)
_CALENDAR = re.compile(r"(20[0-9]{2})-?([0-9]{2})(?:-?([0-9]{2}))?")

Rank = tuple[float, str]
Parts = tuple[KeyPart, ...]
_Interval = tuple[Point, Point]  # None stands for an open end


@dataclass(frozen=True)
class Test:
    """`kind` is a field of Operators, or "in", "null" or "not null"."""

    kind: str
    part: KeyPart
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Join:
    """`kind` is "AND", "OR" or "NOT"."""

    kind: str
    terms: tuple["Condition", ...]


Condition = Test | Join
TRUE = Join("AND", ())
FALSE = Join("OR", ())


def every(*terms: Condition) -> Condition:
    return FALSE if FALSE in terms else _join("AND", terms)


def either(*terms: Condition) -> Condition:
    return TRUE if TRUE in terms else _join("OR", terms)


def _join(kind: str, terms: tuple[Condition, ...]) -> Condition:
    flat: list[Condition] = []
    for term in terms:
        flat += term.terms if isinstance(term, Join) and term.kind == kind else [term]
    return flat[0] if len(flat) == 1 else Join(kind, tuple(flat))


def inside(parts: Parts, bound: Range | Values) -> Condition:
    """True for every row that a partition with this bound can hold."""
    if isinstance(bound, Values):
        among = Test("eq" if len(bound.values) == 1 else "in", parts[0], bound.values)
        null = Test("null", parts[0])
        return either(among if bound.values else FALSE, null if bound.null else FALSE)
    n = bound.fixed
    found = every(
        *(Test("eq", parts[i], (str(bound.low[i]),)) for i in range(n)),
        _side(parts[n:], bound.low[n:], above=True),
        _side(parts[n:], bound.high[n:], above=False),
    )
    return Test("not null", parts[0]) if found == TRUE else found


def outside(parts: Parts, bounds: tuple[Range | Values, ...]) -> Condition:
    """True for every row that none of these partitions can hold."""
    clear = every(*(Join("NOT", (inside(parts, bound),)) for bound in bounds))
    if any(isinstance(bound, Values) and bound.null for bound in bounds):
        return clear
    return either(clear, *(Test("null", part) for part in parts))


def _side(parts: Parts, end: End, *, above: bool) -> Condition:
    """At or above a range's end, or else below it, as rows of values compare."""
    first = end[0] if end else Limit.MIN  # a key that equals the end lies above it
    if isinstance(first, Limit):
        return TRUE if above == (first is Limit.MIN) else FALSE
    beyond, or_equal = ("gt", "ge") if above else ("lt", "le")
    tail = _side(parts[1:], end[1:], above=above)
    if tail == TRUE:
        return Test(or_equal, parts[0], (first,))
    return either(Test(beyond, parts[0], (first,)), every(Test("eq", parts[0], (first,)), tail))


@dataclass(frozen=True)
class Others:
    """The key values that none of these bounds covers: a DEFAULT partition's, or a future one's."""

    bounds: tuple[Range | Values, ...]


@dataclass(frozen=True)
class Pin:
    """A probe's bound at one level of the tree."""

    key: Key
    bound: Range | Values | Others

    @property
    def condition(self) -> Condition:
        if isinstance(self.bound, Others):
            return outside(self.key.parts, self.bound.bounds)
        return inside(self.key.parts, self.bound)

    @property
    def listed(self) -> tuple[Range | Values, ...]:
        return self.bound.bounds if isinstance(self.bound, Others) else (self.bound,)

    @property
    def fixed(self) -> tuple[object, ...]:
        """The values of a multi-column key that the whole range shares."""
        return self.bound.low[: self.bound.fixed] if isinstance(self.bound, Range) else ()

    @property
    def part(self) -> KeyPart:
        """The first part of the key that varies."""
        return self.key.parts[len(self.fixed)]

    @cached_property
    def timed(self) -> bool:
        """Whether the bounds read as times."""
        n = len(self.fixed)
        if self.listed and isinstance(self.listed[0], Values):
            return self.part.type == "date"
        ends = [e[n] for b in self.listed if isinstance(b, Range) for e in (b.low, b.high)]
        return any(isinstance(e, str) and moment(self.part, e) is not None for e in ends)

    def values_of(self, column: str) -> tuple[str, ...] | None:
        """The only values that the column can have here, if the bound spells them out."""
        if isinstance(self.bound, Values) and self.part.column == column:
            return self.bound.values
        pairs = zip(self.key.parts, self.fixed, strict=False)
        return next(((str(value),) for part, value in pairs if part.column == column), None)


@dataclass(frozen=True, eq=False)
class Probe:
    pins: tuple[Pin, ...]
    leaves: tuple[Leaf, ...] = ()
    rows: float = 0
    axis: Pin | None = None  # along which leaves succeed one another, time for most tables
    pooled: bool = False  # it stands for several lanes, and its pins take in the others too

    @cached_property
    def lane(self) -> Hashable:
        """What the probe shares with those before and after it on the axis."""
        if self.axis is None:
            return ()
        beside = tuple(pin for pin in self.pins if pin.key != self.axis.key)
        return beside, self.axis.key, self.axis.fixed

    @property
    def timed(self) -> bool:
        return bool(self.axis and self.axis.timed)

    @property
    def foreign(self) -> bool:
        return any(leaf.foreign for leaf in self.leaves)

    @property
    def remainder(self) -> bool:
        return not self.leaves or isinstance(self.pins[-1].bound, Others)

    def values_of(self, column: str) -> tuple[str, ...] | None:
        found = (pin.values_of(column) for pin in reversed(self.pins))
        return next((values for values in found if values is not None), None)

    def excludes(self, column: str, value: str) -> bool:
        return any(
            isinstance(pin.bound, Others) and pin.part.column == column and value in bound.values
            for pin in self.pins
            for bound in pin.listed
            if isinstance(bound, Values)
        )

    def along_axis(self, convert: Callable[[str], Point]) -> list["Span"]:
        """What the probe's bounds say of where it lies on its axis."""
        found: list[_Interval] = [(None, None)]
        for pin in self.pins:
            if self.axis and pin.key == self.axis.key:
                found = [_overlap(a, b) for a in found for b in _intervals(pin, convert)]
        return [Span(self, low, high) for low, high in found if None in (low, high) or low < high]

    def in_time(self) -> list["Span"]:
        """Where the probe lies in seconds since 1970. A leaf with no time bound is always there."""
        axis = self.axis
        if axis and axis.timed:
            return self.along_axis(lambda value: moment(axis.part, value))
        return [Span(self, None, None)] if self.leaves else []


Lanes = dict[Hashable, list[Probe]]


def lanes_of(probes: Iterable[Probe]) -> Lanes:
    """The probes of each lane in key order, the fullest lane first."""
    found: Lanes = defaultdict(list)
    for probe in probes:
        found[probe.lane].append(probe)
    return dict(sorted(found.items(), key=lambda item: -rows_in(item[1])))


def rows_in(probes: Iterable[Probe]) -> float:
    return sum(probe.rows for probe in probes)


def last_filled(lane: list[Probe]) -> int:
    return max((n for n, p in enumerate(lane) if p.rows and not p.remainder), default=0)


# Bound values as numbers and times. A wrong reading only puts a probe in a worse place.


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


def ranks(parts: Parts, end: End) -> list[Rank]:
    return [rank(part, value) for part, value in zip(parts, end, strict=True)]


def sibling_order(parts: Parts, bound: Bound) -> tuple[bool, list[Rank]]:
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


class Span(NamedTuple):
    """A stretch of a line, of ids or of time, in which a probe has rows."""

    probe: Probe
    low: Point
    high: Point
    spare: bool = False  # a second guess


def _intervals(pin: Pin, convert: Callable[[str], Point]) -> list[_Interval]:
    listed = [s for bound in pin.listed for s in _covered(bound, len(pin.fixed), convert)]
    if not isinstance(pin.bound, Others):
        return listed
    listed.sort(key=lambda ends: (ends[0] is not None, ends[0]))
    if not listed:
        return [(None, None)]
    lows, highs = zip(*listed, strict=True)
    gaps = [gap for gap in zip(highs, lows[1:], strict=False) if None not in gap]
    before = [] if lows[0] is None else [(None, lows[0])]
    return before + gaps + ([] if highs[-1] is None else [(highs[-1], None)])


def _covered(bound: Range | Values, n: int, convert: Callable[[str], Point]) -> list[_Interval]:
    if isinstance(bound, Values):
        days = (convert(value) for value in bound.values)
        return [(day, day + DAY) for day in days if isinstance(day, float)]
    low, high = (
        None if isinstance(e[n], Limit) else convert(str(e[n])) for e in (bound.low, bound.high)
    )
    return [(low, high)]


def _overlap(a: _Interval, b: _Interval) -> _Interval:
    lows = [low for low in (a[0], b[0]) if low is not None]
    highs = [high for high in (a[1], b[1]) if high is not None]
    return max(lows, default=None), min(highs, default=None)
