"""The routes of each scope, and the constants that find an id's own among them."""

import dataclasses
import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, islice, pairwise, zip_longest

from leafprobe.catalog.columns import Column
from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.tree import Values
from leafprobe.probing import ids, strategy
from leafprobe.probing.ids import Line, Point, Sighting
from leafprobe.probing.probes import DAY, TIMES, Lanes, Probe, Span, lanes_of, last_filled, rows_in
from leafprobe.probing.strategy import Ranges, Strategy

# Times outside the years 1970 to 9999 are of no use to a clock.
_LAST_SECOND = 253402214400

Route = tuple[Probe, ...]
_Steps = dict[Point, Route]  # each holds from its point up to the next, and the first is at None


@dataclass(frozen=True)
class _Walk:
    """How a route goes on from the probes that cover its point."""

    length: int
    weights: Mapping[Hashable, float]  # rows by lane
    backward: bool = False
    doubt: int = 0  # how many neighbours to try in the other direction too
    last: Route = ()  # what ends every route

    def steps(self, spans: Sequence[Span]) -> _Steps:
        points = sorted({end for s in spans for end in (s.low, s.high) if end is not None})
        slots = [(span, _slots(points, span)) for span in spans]
        covering: list[list[Probe]] = [[] for _ in range(len(points) + 1)]
        # Where ranges overlap, the one with the most rows for its width is the best guess.
        slots.sort(key=lambda s: -s[0].probe.rows / max(1, len(s[1])) / (10 if s[0].spare else 1))
        for span, taken in slots:
            for slot in taken:
                covering[slot].append(span.probe)
        later = self._queue((taken.start, s.probe) for s, taken in slots if not s.spare)
        earlier = self._queue((1 - taken.stop, s.probe) for s, taken in slots if not s.spare)
        steps: _Steps = {}
        for slot, start in enumerate([None, *points]):
            route = self._route(covering[slot], later(slot), earlier(-slot))
            if route != next(reversed(steps.values()), None):
                steps[start] = route
        return steps

    def _queue(self, marks: Iterable[tuple[int, Probe]]) -> Callable[[int], Iterator[Probe]]:
        """A function that lists the probes past a given slot, the nearest first."""
        ranked = sorted(marks, key=lambda m: (m[0], not m[1].leaves, -self.weights[m[1].lane]))
        slots = [slot for slot, _ in ranked]

        def past(slot: int) -> Iterator[Probe]:
            return (ranked[i][1] for i in range(bisect_right(slots, slot), len(ranked)))

        return past

    def _route(self, here: list[Probe], later: Iterator[Probe], earlier: Iterator[Probe]) -> Route:
        onward, other = (earlier, later) if self.backward else (later, earlier)
        near = chain(islice(onward, self.doubt), islice(other, self.doubt))
        room = max(1, self.length - len(self.last))
        likely = islice(chain(self._by_turns(here), near, onward), room)
        return tuple(dict.fromkeys(chain(likely, self.last)))

    def _by_turns(self, probes: list[Probe]) -> list[Probe]:
        """Each lane's best guess, the fullest lane first; then each lane's second, and so on."""
        turns: Counter[Hashable] = Counter()
        ranks = {}
        for probe in dict.fromkeys(probes[: 50 * self.length]):
            turns[probe.lane] += 1
            ranks[probe] = (not probe.leaves, turns[probe.lane], -self.weights[probe.lane])
        return sorted(ranks, key=ranks.__getitem__)


def _slots(points: list[Point], span: Span) -> range:
    first = 0 if span.low is None else bisect_left(points, span.low) + 1
    last = len(points) if span.high is None else bisect_left(points, span.high)
    return range(first, last + 1)


def _tiled(lane: list[Span]) -> list[Span]:
    """A lane's id ranges, given in key order, and for each the part that is most likely its own.

    Late ids stretch one end of a range and trimming shortens both. So a range's own part runs from
    its sounder end to the same end of its neighbour.
    """
    pairs = list(pairwise(lane))
    if sum(a.low < b.low for a, b in pairs) >= sum(a.high < b.high for a, b in pairs):
        ranked = sorted(lane, key=lambda span: span.low)
        own = [a._replace(high=b.low) for a, b in pairwise(ranked)] + ranked[-1:]
    else:
        ranked = sorted(lane, key=lambda span: span.high)
        own = ranked[:1] + [b._replace(low=a.high) for a, b in pairwise(ranked)]
    # An id in the gap between two ranges may be in either.
    gaps = [
        Span(span.probe, a.high, b.low, spare=True)
        for a, b in pairwise(ranked)
        if a.high < b.low
        for span in (a, b)
    ]
    return own + gaps + [span._replace(spare=True) for span in lane]


@dataclass(frozen=True)
class Router:
    layout: TableLayout
    strategy: Strategy
    probes: list[Probe]
    seen: Mapping[Probe, Sighting]
    zone_offset: float
    sealed: bool

    @property
    def length(self) -> int:
        """How many probes to try before the sweep: few enough to add little to a miss."""
        if self.sealed:
            # One guess for each lane. After that, the seals know better.
            return max(2, min(6, sum(rows_in(lane) > 0 for lane in self._lanes.values())))
        count = len(self.probes)
        return max(8, min(32, count // 8, 20_000 // max(1, count)))

    def by_id(self) -> _Steps:
        match self.strategy:
            case Strategy.BIRTH:
                return self._by_birth()
            case Strategy.BOUNDS:
                return self._by_bounds()
            case Strategy.RANGES:
                return self._by_ranges()
        return {}

    def by_clock(self, now: float) -> _Steps:
        """For an id that says nothing: the current leaf, then backward."""
        if self.sealed and self.strategy is not Strategy.RANGES:
            return {None: ()}
        if not any(probe.timed for probe in self.probes):
            return {None: self._ending(self._newest_first()[: self.length])}
        # Where writes went at publication, in case the key does not follow the clock.
        last = self._ending(self._newest_first()[:3])
        walk = dataclasses.replace(self._walk, backward=True, doubt=self._zone_doubt, last=last)
        steps = walk.steps(self._on_the_clock())
        past = [start for start in steps if start is None or start < now - DAY]
        coming = {start: steps[start] for start in list(steps)[len(past) :] if start < _LAST_SECOND}
        return {None: steps[past[-1]], **coming}

    @cached_property
    def horizon(self) -> Point:
        """Past this, an id is newer than the publication. Thinly filled leaves have no say."""
        if self.strategy is not Strategy.RANGES or not self._ranges:
            return None
        sizes = sorted(self.seen[probe].rows for probe in self._ranges)
        enough = sizes[len(sizes) // 2] / 10
        return max(
            found for probe, found in self._ranges.items() if self.seen[probe].rows >= enough
        ).high

    def _by_birth(self) -> _Steps:
        def first_id(seconds: float | None) -> str | None:
            return None if seconds is None else ids.born_at(seconds + self.layout.skew)

        found = [Span(s.probe, first_id(s.low), first_id(s.high)) for s in self._on_the_clock()]
        return dataclasses.replace(self._walk, doubt=self._zone_doubt).steps(found)

    def _by_bounds(self) -> _Steps:
        line = Line.of(self.layout.id)
        found: list[Span] = []
        for probe in self.probes:
            if line and strategy.by_id(self.layout, probe):
                found += probe.along_axis(line.point)
            else:
                found.append(Span(probe, None, None))
        return self._walk.steps(found)

    def _by_ranges(self) -> _Steps:
        found: list[Span] = []
        for lane in self._lanes.values():
            found += _tiled([Span(p, *self._ranges[p]) for p in lane if p in self._ranges])
        # Leaves that were empty or unread take their turn after the newest range.
        unseen = [probe for probe in self._newest_first() if probe not in self._ranges]
        found += [Span(probe, self.horizon, None) for probe in unseen[: self.length]]
        return dataclasses.replace(self._walk, doubt=min(3, len(self._lanes))).steps(found)

    def _newest_first(self) -> list[Probe]:
        """The lanes by turns, each from its last filled leaf: first onward, and then back."""
        queues = []
        for lane in self._lanes.values():
            axis = lane[0].axis
            listed = axis and isinstance(axis.listed[0], Values) and axis.part.type not in TIMES
            if listed and self.strategy is not Strategy.RANGES:
                queues.append(sorted(lane, key=lambda probe: -probe.rows))
                continue
            last = last_filled(lane)
            ahead = len(lane) if self.strategy is Strategy.RANGES else last + 3
            queues.append(lane[last:ahead] + lane[:last][::-1] + lane[ahead:])
        if self.horizon is not None:
            # A lane whose ids have stopped growing is not where new ones go.
            newest = max(found.low for found in self._ranges.values() if found.low < self.horizon)
            queues.sort(key=lambda q: q[0] not in self._ranges or self._ranges[q[0]].high < newest)
        return [probe for probe in chain.from_iterable(zip_longest(*queues)) if probe]

    def _on_the_clock(self) -> list[Span]:
        def real(wall: float | None) -> float | None:
            return None if wall is None else wall - self.zone_offset

        found = [span for probe in self.probes for span in probe.in_time()]
        return [Span(s.probe, real(s.low), real(s.high)) for s in found if s.low != math.inf]

    def _ending(self, probes: list[Probe]) -> Route:
        """These probes, and then the root's remainder, where a new branch would be."""
        if self.sealed:
            return tuple(probes)
        rest = [p for p in self.probes if not p.leaves and len(p.pins) == 1 and not p.pins[0].timed]
        return tuple(dict.fromkeys([*probes, *rest[-3:]]))

    @cached_property
    def _lanes(self) -> Lanes:
        return lanes_of(self.probes)

    @cached_property
    def _ranges(self) -> Ranges:
        seen = [probe for probe in self.probes if probe in self.seen]
        return dict(zip(seen, ids.widen([self.seen[probe].ids for probe in seen]), strict=True))

    @cached_property
    def _walk(self) -> _Walk:
        weights = {lane: rows_in(probes) for lane, probes in self._lanes.items()}
        return _Walk(self.length, weights, last=self._ending([]))

    @property
    def _zone_doubt(self) -> int:
        """A key with no zone may run ahead of the clock or behind it."""
        types = {probe.axis.part.type for probe in self.probes if probe.axis and probe.axis.timed}
        return min(3, len(self._lanes)) if types - {"timestamptz"} else 0


@dataclass(frozen=True)
class RouteTable:
    """An id's position is how many `id_marks` it has passed.

    An id that says nothing goes by the clock, whose positions follow those of the ids. A scope
    value adds its base, and each route holds from its own position to the next route's.
    """

    routes: dict[int, Route]
    line: Line | None = None
    id_marks: tuple[object, ...] = ()
    horizon: object = None
    clock_marks: tuple[str, ...] = ()
    scope: Column | None = None  # one whose values the bounds spell out
    bases: dict[str, int] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, router: Router, now: float) -> "RouteTable":
        """`router` has all the probes, and each scope value gets one with its own."""
        layout, probes = router.layout, router.probes
        scope = next((c for c in layout.scope if any(p.values_of(c.name) for p in probes)), None)
        selections = _selections(scope.name, probes) if scope else {tuple(probes): []}
        routers = [dataclasses.replace(router, probes=list(own)) for own in selections]
        by_id = [own.by_id() for own in routers]
        by_clock = [own.by_clock(now) for own in routers]
        id_marks, clock_marks = _marks(by_id), _marks(by_clock)
        first_clock = len(id_marks) + 1 if any(by_id) else 0
        stride = first_clock + len(clock_marks) + 1
        routes: dict[int, Route] = {}
        for n, (id_steps, clock_steps) in enumerate(zip(by_id, by_clock, strict=True)):
            routes |= _placed(id_steps, id_marks, n * stride)
            routes |= _placed(clock_steps, clock_marks, n * stride + first_clock)
        line = Line.of(layout.id)
        line = line and line.for_marks(id_marks)
        horizon = max((r.horizon for r in routers if r.horizon is not None), default=None)
        return cls(
            routes=routes,
            line=line,
            id_marks=tuple(map(line.constant, id_marks)) if line else (),
            horizon=line.constant(horizon) if line and horizon is not None else None,
            clock_marks=tuple(datetime.fromtimestamp(m, UTC).isoformat() for m in clock_marks),
            scope=scope,
            bases={v: n * stride for n, values in enumerate(selections.values()) for v in values},
        )


def _selections(column: str, probes: list[Probe]) -> dict[Route, list[str]]:
    """The probes that each scope value selects. The first are for those that no bound names."""
    shared = tuple(probe for probe in probes if probe.values_of(column) is None)
    own: dict[str, list[Probe]] = defaultdict(list)
    for probe in probes:
        for value in probe.values_of(column) or ():
            own[value].append(probe)
    found: dict[Route, list[str]] = {shared: []}
    for value, selected in own.items():
        rest = (probe for probe in shared if not probe.excludes(column, value))
        found.setdefault((*selected, *rest), []).append(value)
    return found


def _marks(tables: list[_Steps]) -> list[Point]:
    return sorted({start for steps in tables for start in steps} - {None})


def _placed(steps: _Steps, marks: list[Point], base: int) -> dict[int, Route]:
    return {base + (0 if at is None else bisect_right(marks, at)): steps[at] for at in steps}
