"""Choosing what says where an id lives, from the id ranges of a few probes."""

import enum
from collections.abc import Mapping
from itertools import pairwise

from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.tree import Range
from leafprobe.probing import ids
from leafprobe.probing.ids import IdRange, Line
from leafprobe.probing.probes import Probe, Span, lanes_of

Ranges = Mapping[Probe, IdRange]

_SAMPLE = 16
_HOUR = 3600
# The ends of fewer random ranges all rise too often by chance, and a route reaches them all anyway.
_FEWEST_RISES = 8


class Strategy(enum.Enum):
    BIRTH = "UUIDv7 birth time"
    RANGES = "id ranges"
    BOUNDS = "bounds on the id"
    RECENCY = "the current leaf first"


def sample(probes: list[Probe]) -> list[Probe]:
    """Some filled probes in key order, from one lane where that has enough."""
    filled = [probe for probe in probes if probe.rows and not probe.remainder]
    fullest = next(iter(lanes_of(filled).values()), [])
    pool = fullest if len(fullest) > 1 else filled
    return pool[:: -max(1, len(pool) // _SAMPLE)][::-1]


def by_id(layout: TableLayout, probe: Probe) -> bool:
    axis = probe.axis
    return bool(axis and axis.part.column == layout.id.name and isinstance(axis.listed[0], Range))


def choose(layout: TableLayout, probes: list[Probe], seen: Ranges) -> Strategy:
    line = Line.of(layout.id)
    if line and any(by_id(layout, probe) for probe in probes):
        return Strategy.BOUNDS
    if line is Line.UUID and any(probe.timed for probe in probes):
        # Ids in another format, or a key that lies far from their birth, are better measured.
        shift = zone_offset(seen)
        astray = sum(not _born_near(probe, found, shift) for probe, found in seen.items())
        if len(seen) < 4 or astray * 2 <= len(seen) or not ordered(seen):
            return Strategy.BIRTH
    return Strategy.RANGES if line and ordered(seen) else Strategy.RECENCY


def ordered(seen: Ranges) -> bool:
    """Whether successive leaves hold successive ids."""
    pairs = list(pairwise(seen.values()))
    apart = sum(a.high < b.low or b.high < a.low for a, b in pairs)
    # Late ids can stretch one end of every range; the other end still rises.
    rising = max(sum(a.low < b.low for a, b in pairs), sum(a.high < b.high for a, b in pairs))
    return bool(pairs) and (
        apart >= len(pairs) * 0.6 or rising >= max(_FEWEST_RISES, len(pairs) * 0.9)
    )


def zone_offset(seen: Ranges) -> float:
    """For a key with no zone, how far its wall time runs ahead of the ids' birth, in seconds."""
    born = [
        (span, moment)
        for probe, found in seen.items()
        if probe.axis and probe.axis.part.type != "timestamptz"
        for span in probe.in_time()
        for moment in map(ids.birth, found)
        if moment is not None
    ]
    offsets = sorted(range(-12 * _HOUR, 14 * _HOUR + 1, 900), key=lambda s: (s % _HOUR > 0, abs(s)))
    return max(offsets, key=lambda s: sum(_within(span, t + s) for span, t in born))


def _born_near(probe: Probe, found: IdRange, shift: float) -> bool:
    """Whether a walk that starts at these ids' birth would reach the probe soon."""
    moments = [moment + shift for moment in map(ids.birth, found) if moment is not None]
    return any(_within(span, moment) for span in probe.in_time() for moment in moments)


def _within(span: Span, moment: float) -> bool:
    return (span.low is None or span.low <= moment) and (span.high is None or moment < span.high)
