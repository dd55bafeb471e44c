"""What the condition says of the partition key: the parts of one key that each probe lies in.

The server prunes each level of a tree by itself, and the leaves that take new rows lie in every
branch. So a condition on any further key would rule nothing out.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.seals import Seal, hashed
from leafprobe.catalog.tree import End, Key, KeyPart, Limit, Range, Values
from leafprobe.probing.probes import DAY, Others, Probe, Rank, Span, lanes_of, last_filled, rank

_ZONES = 14 * 3600  # how far a key with no time zone can be from UTC
_FEW = 16  # open probes that can all count as current
_MOST_ADDED = 4  # regions, for lanes that take no new rows


@dataclass(frozen=True)
class Stretch:
    """Of the key's first part. None is an open end."""

    low: str | None
    high: str | None
    # A gap between two ranges rests on our reading of the key's order, and may be inside out.
    is_gap: bool = False


Region = Stretch | Values | Others


@dataclass(frozen=True)
class Regions:
    key: Key
    of_statements: tuple[tuple[Region, ...] | None, ...]  # None for one that the key does not bound
    clock_marks: tuple[float, ...]
    current: tuple[tuple[Region, ...], ...]  # where new rows go, before and after each mark
    # The columns by which a statement's own tests could rule out all of the current leaves
    untestable: tuple[str, ...]

    @classmethod
    def of(
        cls,
        layout: TableLayout,
        finest: Sequence[Probe],
        statements: Sequence[Probe],
        seals: Mapping[int, Seal],
        now: float,
    ) -> "Regions | None":
        leaves: Counter[Key] = Counter()
        for probe in finest:
            if probe.axis and _can_be_written(layout, probe.axis.key):
                leaves[probe.axis.key] += len(probe.leaves)
        if not leaves:
            return None
        ((key, _),) = leaves.most_common(1)
        along = [probe for probe in finest if probe.axis and probe.axis.key == key]
        timed = any(p.axis and p.axis.timed and not p.axis.fixed for p in along)
        marks, current = _by_clock(key, along, now) if timed else ((), (_last(along, seals),))
        of_statements = tuple(_regions(key, probe) for probe in statements)
        lanes = [[p for p in lane if p.leaves] for lane in lanes_of(along).values()]
        own = [_of_probes(key, chosen) for chosen in current]
        wider = [_of_probes(key, _in_every_lane(chosen, lanes)) for chosen in current]
        if all(len(b) - len(a) <= _MOST_ADDED for a, b in zip(own, wider, strict=True)):
            # A test of the id rules out only leaves that could never hold it.
            first, *rest = key.columns
            columns = (first, *(column for column in rest if column != layout.id.name))
            return cls(key, of_statements, marks, tuple(wider), columns)
        return cls(key, of_statements, marks, tuple(own), tuple(c.name for c in layout.keys))

    @property
    def part(self) -> KeyPart:
        return self.key.parts[0]

    @property
    def token(self) -> int:
        """A plan that was made under one publication must not be read for another key."""
        return hashed(self.key)

    @property
    def has_stretches(self) -> bool:
        return any(isinstance(region, Stretch) for region in self._numbers)

    @property
    def has_lists(self) -> bool:
        return any(
            isinstance(r, Others) or (isinstance(r, Values) and r.values) for r in self._numbers
        )

    @property
    def described(self) -> str:
        described = [_described(region) for region in self._numbers]
        return json.dumps(described, ensure_ascii=False, separators=(",", ":"))

    def numbered(self, groups: Iterable[Iterable[Region] | None]) -> Iterator[str | None]:
        """Each group as the text of an array of its regions' numbers."""
        for group in groups:
            numbers = sorted(self._numbers[region] for region in group or ())
            yield None if group is None else "{" + ",".join(map(str, numbers)) + "}"

    @cached_property
    def _numbers(self) -> dict[Region, int]:
        """From 0, with each stretch after the one that it continues."""
        groups = (*self.of_statements, *self.current)
        found = dict.fromkeys(region for group in groups for region in group or ())
        return {r: n for n, r in enumerate(sorted(found, key=lambda r: _place(self.part, r)))}


def _described(region: Region) -> dict[str, object]:
    match region:
        case Stretch(low, high, is_gap):
            return {"low": low, "high": high} | ({"gap": True} if is_gap else {})
        case Values(values, null):
            return {"listed": values} | ({"null": True} if null else {})
        case Others(bounds):
            taken = [value for b in bounds if isinstance(b, Values) for value in b.values]
            return {"unlisted": taken, "null": True}


def _can_be_written(layout: TableLayout, key: Key) -> bool:
    """An expression must hold for every row, and gets its columns as arguments, beside our own.

    An argument has lost its column's collation.
    """
    if key.parts[0].column:
        return True
    unfit = (c.category in "SA" or c.name.startswith("p_") for c in layout.expression_columns)
    return key == layout.root.key and not any(unfit)


def _regions(key: Key, probe: Probe) -> tuple[Region, ...] | None:
    """Between them, they hold every row that the probe could find."""
    bounds = [pin.bound for pin in probe.pins if pin.key == key]
    match bounds[-1:]:
        case [Range() as bound]:
            return (Stretch(_value(bound.low), _value(bound.high)),)
        case [Others(bounds=[Range(), *_]) as others] if len(key.parts) == 1:
            outer = next((b for b in reversed(bounds) if isinstance(b, Range)), None)
            return _around([b for b in others.bounds if isinstance(b, Range)], outer)
        case [Values() | Others(bounds=[Values()]) as listed]:
            return (listed,)
    return None


def _around(ranges: list[Range], outer: Range | None) -> tuple[Region, ...]:
    first, last = ranges[0].low, ranges[-1].high
    low, high = (outer.low, outer.high) if outer else ((Limit.MIN,), (Limit.MAX,))
    ends = [
        Stretch(_value(a), _value(b), bool(outer))
        for a, b in ((low, first), (last, high))
        if a != b
    ]
    gaps = [Stretch(_value(a.high), _value(b.low), is_gap=True) for a, b in pairwise(ranges)]
    return (*ends, *gaps, *([] if outer else [Values((), null=True)]))


def _value(end: End) -> str | None:
    return None if isinstance(end[0], Limit) else end[0]


def _place(part: KeyPart, region: Region) -> tuple[Rank, ...]:
    if not isinstance(region, Stretch):
        return ()
    low = Limit.MIN if region.low is None else region.low
    high = Limit.MAX if region.high is None else region.high
    return rank(part, low), rank(part, high)


def _last(probes: list[Probe], seals: Mapping[int, Seal]) -> list[Probe]:
    """With no time in the key: the open leaves, or each lane's last leaf with rows and the next."""
    chosen = [p for p in probes if not p.leaves or any(x.oid not in seals for x in p.leaves)]
    if len(chosen) > _FEW:
        chosen = []
        for lane in lanes_of(probes).values():
            last = last_filled(lane)
            chosen += lane[last : last + 3]
    return _of_two_leaves(chosen, reversed(probes))


def _by_clock(
    key: Key, probes: list[Probe], now: float
) -> tuple[tuple[float, ...], tuple[list[Probe], ...]]:
    doubt = 0 if key.parts[0].type == "timestamptz" else _ZONES
    found = [
        Span(
            span.probe,
            -math.inf if span.low is None else span.low - doubt,
            math.inf if span.high is None else span.high + doubt,
        )
        for probe in probes
        for span in probe.in_time()
    ]
    found.sort(key=lambda span: span.high, reverse=True)
    start = now - DAY
    coming = [span for span in found if span.high > start]
    marks = sorted({end for s in coming for end in (s.low, s.high) if start < end < math.inf})
    current = tuple(
        _of_two_leaves(
            [span.probe for span in coming if span.low <= moment < span.high],
            (span.probe for span in found if span.high <= moment),
        )
        for moment in (start, *marks)
    )
    return tuple(marks), current


def _of_two_leaves(chosen: list[Probe], spare: Iterable[Probe]) -> list[Probe]:
    """The server checks a plan as it starts only if that has more than one leaf."""
    leaves = {leaf for probe in chosen for leaf in probe.leaves}
    for probe in spare:
        if len(leaves) > 1:
            break
        chosen.append(probe)
        leaves.update(probe.leaves)
    return chosen


def _in_every_lane(chosen: list[Probe], lanes: list[list[Probe]]) -> list[Probe]:
    """So that a statement's own test of another key leaves its plan a leaf, and so the guard."""
    served = {probe.lane for probe in chosen if probe.leaves}
    return [*chosen, *(lane[-1] for lane in lanes if lane and lane[-1].lane not in served)]


def _of_probes(key: Key, probes: Iterable[Probe]) -> tuple[Region, ...]:
    return tuple(dict.fromkeys(r for probe in probes for r in _regions(key, probe) or ()))
