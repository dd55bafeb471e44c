"""Fewer, wider probes for large trees.

Each probe costs a connection compile time and a cached plan, and each one tried costs a call a
statement. A wider probe costs a few microseconds for each further leaf.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise

from leafprobe.catalog.bounds import Range, Values
from leafprobe.probing.cover import Cover, Pins, joined
from leafprobe.probing.probes import Others, Pin, Probe

FEW_PROBES = 200
MOST_PROBES = 1024
_MOST_LANES = 6
_FULL_LANE = 0.15
_NEWEST = 32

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


def fewer_probes(cover: Cover, probes: list[Probe]) -> list[Probe]:
    probes = _pool(cover, probes)
    # A sealed reader seldom has to cache the plans of a sweep, and can spend that memory here.
    few = FEW_PROBES * (4 if cover.sealed else 1)
    budget = min(MOST_PROBES, max(few, len(probes) // 3))
    if len(probes) > budget:
        probes = list(_merge(cover, lanes_of(probes), budget))
    # What cannot be merged is left to the sweep, the emptiest first.
    kept = set(sorted(probes, key=lambda probe: -probe.rows)[: 2 * MOST_PROBES])
    return [probe for probe in probes if probe in kept]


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
        dataclasses.replace(_union(cover, pins, members), pooled=members[0] in thin)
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
    first, *rest = joined(bounds)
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
    return [_union(cover, pins, run)]


def _union(cover: Cover, pins: Pins, members: list[Probe]) -> Probe:
    probe = cover.probe(pins, (leaf for member in members for leaf in member.leaves))
    return dataclasses.replace(probe, pooled=any(member.pooled for member in members))
