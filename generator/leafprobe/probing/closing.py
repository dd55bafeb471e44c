"""Which leaves no longer take regular writes."""

from leafprobe.catalog.bounds import Range
from leafprobe.catalog.tree import Leaf
from leafprobe.probing import grouping, spans
from leafprobe.probing.cover import Cover
from leafprobe.probing.probes import Probe

# The furthest that the wall time of a key with no zone can run behind UTC.
_WEST = 12 * 3600


def closed(cover: Cover, before: float) -> list[Leaf]:
    """Those whose time ended `before`, or that later ranges have taken over from. In key order."""
    found: list[Leaf] = []
    for lane in grouping.lanes(p for p in cover.probes() if not p.remainder).values():
        last_filled = max((n for n, probe in enumerate(lane) if probe.rows), default=0)
        for n, probe in enumerate(lane):
            if _ended(probe, before) or (n < last_filled and _in_series(cover, probe)):
                found += [leaf for leaf in probe.leaves if not leaf.foreign]
    return found


def possible(cover: Cover) -> bool:
    """Whether any leaf will ever close. Those of a HASH or a LIST of tenants never do."""
    return any((p.axis and p.axis.timed) or _in_series(cover, p) for p in cover.probes())


def _ended(probe: Probe, before: float) -> bool:
    if not (probe.axis and probe.axis.timed):
        return False
    before -= 0 if probe.axis.part.type == "timestamptz" else _WEST
    return all(span.high is not None and span.high <= before for span in spans.in_time(probe))


def _in_series(cover: Cover, probe: Probe) -> bool:
    """A range of numbers. Only the clock closes a time, or one wild row would close today."""
    axis = probe.axis
    if axis is None or axis.timed or cover.scoped(axis.key):
        return False
    return isinstance(axis.bound, Range) and axis.part.type in ("int2", "int4", "int8", "numeric")
