"""Which leaves no longer take regular writes, and why the others are open."""

import enum
from dataclasses import dataclass

from leafprobe.catalog.bounds import Default, Range
from leafprobe.catalog.tree import Leaf
from leafprobe.probing import grouping, spans
from leafprobe.probing.cover import Cover
from leafprobe.probing.probes import Probe

# The furthest that the wall time of a key with no zone can run behind UTC.
_WEST = 12 * 3600


class Open(enum.Enum):
    """Why a leaf has no seal in force, and what would help."""

    CURRENT = "period not over for seal_after yet", "time will close them"
    NEWEST = "no later range has rows", "a row in a later leaf will close them"
    EMPTY = "no rows yet", "they close once they have rows and are quiet"
    BUSY = (
        "not yet seen to be quiet for seal_after",
        "run leafprobe seal again after that time, keep a watcher running, or lower seal_after",
    )
    REOPENED = (
        "reopened by a late write",
        "leafprobe seal or a watcher seals them again once they are quiet for seal_after",
    )
    RESTLESS = (
        "reopened again and again, so seals gain little there",
        "a watcher waits longer each time; stop the late writes, or raise seal_after",
    )
    DEFAULT = "DEFAULT, whose bounds change with its neighbours", "move its rows to other leaves"
    FOREIGN = "foreign, so its writes cannot be seen here", "only a local leaf can be sealed"
    UNPINNED = (
        "no condition on the key selects them, as under HASH",
        "only a RANGE or LIST level lets readers skip leaves",
    )
    NEEDLESS = "the readers' arguments already pick the leaf", "no seal is needed"
    PLAIN = "a plain table, which has no leaves to skip", "no seal is needed"


@dataclass(frozen=True)
class Closing:
    closed: list[Leaf]  # by their bounds, in key order
    if_quiet: list[tuple[Leaf, ...]]  # those of one probe can only be skipped together
    open: dict[Leaf, Open]

    @classmethod
    def of(cls, cover: Cover, before: float) -> "Closing":
        """A period has to have ended `before`."""
        root = cover.layout.root
        default = Open.PLAIN if root.plain else Open.UNPINNED
        found = cls([], [], dict.fromkeys(root.leaves(), default))
        probes, needless = cover.probes(), cover.finds_one_leaf
        for lane in grouping.lanes(p for p in probes if not p.remainder).values():
            last_filled = max((n for n, probe in enumerate(lane) if probe.rows), default=0)
            for n, probe in enumerate(lane):
                local = tuple(leaf for leaf in probe.leaves if not leaf.foreign)
                if _ended(probe, before) or (n < last_filled and _in_series(cover, probe)):
                    found.closed.extend(local)
                elif why := _why_open(cover, probe, needless):
                    found.open.update(dict.fromkeys(local, why))
                else:
                    found.if_quiet.append(local)
        found.open.update((leaf, Open.DEFAULT) for p in probes if p.remainder for leaf in p.leaves)
        for leaf in found.open:
            if leaf.foreign:
                found.open[leaf] = Open.FOREIGN
            elif found.open[leaf] is Open.UNPINNED and needless:
                found.open[leaf] = Open.NEEDLESS
            elif found.open[leaf] is Open.UNPINNED and isinstance(leaf.bound, Default):
                found.open[leaf] = Open.DEFAULT
        for leaf in (*found.closed, *(leaf for leaves in found.if_quiet for leaf in leaves)):
            del found.open[leaf]
        return found


def possible(cover: Cover) -> bool:
    """Whether any leaf could ever close."""
    return any(not probe.remainder for probe in cover.probes())


def _why_open(cover: Cover, probe: Probe, needless: bool) -> Open | None:
    if probe.axis and probe.axis.timed:
        return Open.CURRENT
    if _in_series(cover, probe):
        return Open.NEWEST
    if needless:
        return Open.NEEDLESS
    return None if probe.rows else Open.EMPTY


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
