"""The routes of each scope, and the constants that find an id's own among them."""

import dataclasses
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, zip_longest

from leafprobe.catalog.bounds import Values
from leafprobe.catalog.columns import Column
from leafprobe.catalog.layout import TableLayout
from leafprobe.probing import ids, spans, strategy
from leafprobe.probing.ids import Line, Point, Sighting
from leafprobe.probing.lanes import Lanes, lanes_of, last_filled, rows_in
from leafprobe.probing.probes import Probe
from leafprobe.probing.ranks import DAY, TIMES
from leafprobe.probing.spans import Route, RouteStep, Span, Walk
from leafprobe.probing.strategy import Ranges, Strategy

# Times outside the years 1970 to 9999 are of no use to a clock.
_LAST_SECOND = 253402214400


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

    def by_id(self) -> list[RouteStep]:
        match self.strategy:
            case Strategy.BIRTH:
                return self._by_birth()
            case Strategy.BOUNDS:
                return self._by_bounds()
            case Strategy.RANGES:
                return self._by_ranges()
        return []

    def by_clock(self, now: float) -> list[RouteStep]:
        """For an id that says nothing: the current leaf, then backward."""
        if self.sealed and self.strategy is not Strategy.RANGES:
            return [RouteStep(None, ())]
        if not any(probe.timed for probe in self.probes):
            return [RouteStep(None, self._ending(self._newest_first()[: self.length]))]
        # Where writes went at publication, in case the key does not follow the clock.
        last = self._ending(self._newest_first()[:3])
        walk = dataclasses.replace(self._walk, backward=True, doubt=self._zone_doubt, last=last)
        steps = walk.steps(self._on_the_clock())
        past = sum(step.start is None or step.start < now - DAY for step in steps)
        coming = [step for step in steps[past:] if step.start < _LAST_SECOND]
        return [RouteStep(None, steps[past - 1].route), *coming]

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

    def _by_birth(self) -> list[RouteStep]:
        def first_id(seconds: float | None) -> str | None:
            return None if seconds is None else ids.born_at(seconds + self.layout.skew)

        found = [Span(s.probe, first_id(s.low), first_id(s.high)) for s in self._on_the_clock()]
        return dataclasses.replace(self._walk, doubt=self._zone_doubt).steps(found)

    def _by_bounds(self) -> list[RouteStep]:
        line = Line.of(self.layout.id)
        found: list[Span] = []
        for probe in self.probes:
            if line and strategy.by_id(self.layout, probe):
                found += spans.along_axis(probe, line.point)
            else:
                found.append(Span(probe, None, None))
        return self._walk.steps(found)

    def _by_ranges(self) -> list[RouteStep]:
        found: list[Span] = []
        for lane in self._lanes.values():
            found += spans.tiled([Span(p, *self._ranges[p]) for p in lane if p in self._ranges])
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

        found = [span for probe in self.probes for span in spans.in_time(probe)]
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
    def _walk(self) -> Walk:
        weights = {lane: rows_in(probes) for lane, probes in self._lanes.items()}
        return Walk(self.length, weights, last=self._ending([]))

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


def _marks(tables: list[list[RouteStep]]) -> list[Point]:
    return sorted({step.start for steps in tables for step in steps[1:]})


def _placed(steps: list[RouteStep], marks: list[Point], base: int) -> dict[int, Route]:
    return {
        base + (0 if start is None else bisect_right(marks, start)): route for start, route in steps
    }
