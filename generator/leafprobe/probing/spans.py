"""From the spans of a line that each probe covers to the probes to try at each point."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import NamedTuple

from leafprobe.catalog.bounds import Limit, Range, Values
from leafprobe.probing.ids import Point
from leafprobe.probing.probes import Others, Pin, Probe
from leafprobe.probing.ranks import DAY, moment

Route = tuple[Probe, ...]
_Interval = tuple[Point, Point]  # None stands for an open end


class Span(NamedTuple):
    probe: Probe
    low: Point
    high: Point
    spare: bool = False  # a second guess


class RouteStep(NamedTuple):
    """The route from `start` up to the next step. The first step has no start."""

    start: Point
    route: Route


@dataclass(frozen=True)
class Walk:
    """How a route goes on from the probes that cover its point."""

    length: int
    weights: Mapping[Hashable, float]  # rows by lane
    backward: bool = False
    doubt: int = 0  # how many neighbours to try in the other direction too
    last: Route = ()  # what ends every route

    def steps(self, spans: Sequence[Span]) -> list[RouteStep]:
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
        steps: list[RouteStep] = []
        for slot, start in enumerate([None, *points]):
            route = self._route(covering[slot], later(slot), earlier(-slot))
            if not steps or route != steps[-1].route:
                steps.append(RouteStep(start, route))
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


def along_axis(probe: Probe, convert: Callable[[str], Point]) -> list[Span]:
    """What the probe's bounds say of where it lies on its axis."""
    found: list[_Interval] = [(None, None)]
    for pin in probe.pins:
        if probe.axis and pin.key == probe.axis.key:
            found = [_overlap(a, b) for a in found for b in _intervals(pin, convert)]
    return [Span(probe, low, high) for low, high in found if None in (low, high) or low < high]


def tiled(lane: list[Span]) -> list[Span]:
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


def in_time(probe: Probe) -> list[Span]:
    """Where the probe lies in seconds since 1970. A leaf with no time bound is always there."""
    axis = probe.axis
    if axis and axis.timed:
        return along_axis(probe, lambda value: moment(axis.part, value))
    return [Span(probe, None, None)] if probe.leaves else []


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
