"""From the tree to a probe for each leaf, and one for each remainder that new leaves may fill."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.tree import Branch, Default, Key, Leaf, Limit, Range, Values
from leafprobe.probing.probes import Lanes, Others, Pin, Probe, lanes_of, rows_in, sibling_order

FEW_PROBES = 200
MOST_PROBES = 1024
_MOST_LANES = 6
_FULL_LANE = 0.15
_NEWEST = 32
# With more scope values than this, the server picks among them and the reader does not.
_MOST_SCOPES = 512

Pins = tuple[Pin, ...]


@dataclass(frozen=True)
class Cover:
    layout: TableLayout
    rows: Mapping[Leaf, float]
    sealed: bool = False  # then a probe is no mere hint, and must take in all of its leaves

    def probes(self) -> list[Probe]:
        """In key order. Leaves that no pin tells apart share a probe."""
        root = self.layout.root
        found: dict[Pins, list[Leaf]] = defaultdict(list)
        for pins, leaf in self._walk(root, ()):
            found[pins] += [leaf] if leaf else []
        probes = [self.probe(pins, leaves) for pins, leaves in found.items() if pins]
        # New leaves turn up along the axis or under the root. The sweep finds any others.
        return [
            probe
            for probe in probes
            if probe.leaves or len(probe.pins) == 1 or probe.axis == probe.pins[-1]
        ]

    def fewer(self, probes: list[Probe]) -> list[Probe]:
        """Wider probes for a large tree, with the remainders last.

        Each probe costs a connection compile time and a cached plan, and each one tried costs a
        call a statement. A wider probe costs a few microseconds for each further leaf.
        """
        probes = _pool(self, probes)
        # A sealed reader seldom has to cache the plans of a sweep, and can spend that memory here.
        few = FEW_PROBES * (4 if self.sealed else 1)
        budget = min(MOST_PROBES, max(few, len(probes) // 3))
        if len(probes) > budget:
            probes = list(_merge(self, lanes_of(probes), budget))
        # What cannot be merged is left to the sweep, the emptiest first.
        kept = set(sorted(probes, key=lambda probe: -probe.rows)[: 2 * MOST_PROBES])
        return sorted((probe for probe in probes if probe in kept), key=lambda p: p.remainder)

    def probe(self, pins: Pins, leaves: Iterable[Leaf], pooled: bool = False) -> Probe:
        leaves = tuple(leaves)
        rows = sum(self.rows[leaf] for leaf in leaves)
        axis = max(reversed(pins), key=self._axis_merit, default=None)
        return Probe(pins, leaves, rows, axis, pooled)

    @property
    def exact(self) -> bool:
        return all(self.pinned(b) and len(b.key.parts) == 1 for b in self.layout.root.branches())

    def pinned(self, branch: Branch) -> bool:
        """Whether probes carry this branch's bounds."""
        if branch.key.obstacle:
            return False
        if not self.scoped(branch.key):
            return True
        listed = all(isinstance(child.bound, Values | Default) for child in branch.children)
        plain = branch.key.parts[0].column is not None
        return listed and plain and len(branch.children) <= _MOST_SCOPES

    def scoped(self, key: Key) -> bool:
        scope = {column.name for column in self.layout.scope}
        return all(part.column in scope for part in key.parts)

    def _axis_merit(self, pin: Pin) -> tuple[bool, ...]:
        ranged = isinstance(pin.listed[0], Range)
        by_id = ranged and pin.part.column == self.layout.id.name
        return not self.scoped(pin.key), by_id, pin.timed, ranged

    def _walk(self, branch: Branch, above: Pins) -> Iterator[tuple[Pins, Leaf | None]]:
        key = branch.key
        children = sorted(branch.children, key=lambda child: sibling_order(key.parts, child.bound))
        listed = [child.bound for child in children if isinstance(child.bound, Range | Values)]
        pinned = bool(listed) and self.pinned(branch)
        others = (*above, Pin(key, Others(join_bounds(listed)))) if pinned else above
        for child in children:
            pins = others
            if pinned and isinstance(child.bound, Range | Values):
                pins = _deeper(above, Pin(key, child.bound))
            if isinstance(child, Branch):
                yield from self._walk(child, pins)
            else:
                yield pins, child
        if not children or (pinned and len(listed) == len(children)):
            yield others, None


def _deeper(above: Pins, pin: Pin) -> Pins:
    """Months under years need no pin for the year."""
    bound = pin.bound
    closed = isinstance(bound, Range) and not {Limit.MIN, Limit.MAX} & {*bound.low, *bound.high}
    return (*(outer for outer in above if not (closed and outer.key == pin.key)), pin)


def join_bounds(bounds: Iterable[Range | Values]) -> tuple[Range | Values, ...]:
    """The same key values in fewer bounds: neighbouring ranges and all lists become one."""
    runs: list[Range | Values] = []
    for bound in bounds:
        last = runs[-1] if runs else None
        if isinstance(last, Values) and isinstance(bound, Values):
            runs[-1] = Values(last.values + bound.values, last.null or bound.null)
        elif isinstance(last, Range) and isinstance(bound, Range) and last.high == bound.low:
            runs[-1] = Range(last.low, bound.high)
        else:
            runs.append(bound)
    return tuple(runs)


def _pool(cover: Cover, probes: list[Probe]) -> list[Probe]:
    """Where many lanes run side by side, let all but the fullest share a probe for each period."""
    scope = [column.name for column in cover.layout.scope]
    parallel = lanes_of(
        probe
        for probe in probes
        if probe.axis
        and (probe.axis.timed or probe.axis.part.column == cover.layout.id.name)
        and not any(probe.values_of(column) for column in scope)
    )
    if len(parallel) <= _MOST_LANES:
        return probes
    enough = max(1, _FULL_LANE * sum(map(rows_in, parallel.values())))
    thin = {probe for lane in parallel.values() if rows_in(lane) < enough for probe in lane}
    pools: dict[Pins, list[Probe]] = defaultdict(list)
    for probe in probes:
        pools[(probe.axis,) if probe.axis and probe in thin else probe.pins].append(probe)
    return [
        cover.probe(pins, (leaf for p in members for leaf in p.leaves), members[0] in thin)
        for pins, members in pools.items()
    ]


def _merge(cover: Cover, by_lane: Lanes, budget: int) -> Iterator[Probe]:
    """Merge neighbours within each lane. The newest leaves, which are read most, stay apart."""
    newest = min(_NEWEST, budget // 8 // len(by_lane))
    spare = max(1, budget - (newest + 2) * len(by_lane))
    # The mean cost of a hit is least when a lane's share goes with the root of rows * leaves.
    shares = [math.sqrt((rows_in(lane) + len(lane)) * len(lane)) for lane in by_lane.values()]
    total = sum(shares)
    for lane, share in zip(by_lane.values(), shares, strict=True):
        listed = [probe for probe in lane if not probe.remainder]
        old = max(0, len(listed) - newest)
        count = max(1, min(old, round(spare * share / total)))
        cuts = [old * i // count for i in range(count + 1)]
        for start, stop in pairwise(cuts if old else []):
            yield from _neighbours(cover, listed[start:stop])
        yield from listed[old:]
        yield from (probe for probe in lane if probe.remainder)


def _neighbours(cover: Cover, run: list[Probe]) -> list[Probe]:
    axis = run[0].axis
    bounds = [p.axis.bound for p in run if p.axis and not isinstance(p.axis.bound, Others)]
    # A probe opens a connection to the server of each foreign leaf in it.
    if axis is None or any(probe.foreign for probe in run) or len(bounds) < len(run):
        return run
    first, *rest = join_bounds(bounds)
    # Bridging a gap trusts our reading of the key's order, and other pins might cut the run short.
    beside = {tuple(pin for pin in probe.pins if pin != probe.axis) for probe in run}
    if cover.sealed and (rest or len(beside) > 1):
        middle = len(run) // 2
        return _neighbours(cover, run[:middle]) + _neighbours(cover, run[middle:])
    if rest:
        last = rest[-1]
        if isinstance(first, Values) or isinstance(last, Values):
            return run
        first = Range(first.low, last.high)
    pins = tuple(Pin(pin.key, first) if pin == axis else pin for pin in run[0].pins)
    return [cover.probe(pins, (leaf for p in run for leaf in p.leaves), any(p.pooled for p in run))]
