"""Which leaves are closed, and what a reader needs in order to skip the sealed ones."""

import enum
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from leafprobe.catalog.seals import Seal
from leafprobe.catalog.tree import Branch, Default, Hash, Leaf, Range, Values
from leafprobe.probing.cover import MOST_PROBES, Cover, Pins, join_bounds
from leafprobe.probing.probes import Others, Pin, Probe, lanes_of, last_filled, sibling_order

# The furthest that the wall time of a key with no zone can run behind UTC.
_WEST = 12 * 3600
_SPARE_PROBES = 12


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
        probes, needless = cover.probes(), cover.layout.finds_one_leaf
        for lane in lanes_of(p for p in probes if not p.remainder).values():
            last = last_filled(lane)
            for n, probe in enumerate(lane):
                local = tuple(leaf for leaf in probe.leaves if not leaf.foreign)
                if _ended(probe, before) or (n < last and _in_series(cover, probe)):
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


def _why_open(cover: Cover, probe: Probe, needless: bool) -> Open | None:
    if probe.timed:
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
    return all(span.high is not None and span.high <= before for span in probe.in_time())


def _in_series(cover: Cover, probe: Probe) -> bool:
    """A range of numbers. Only the clock closes a time, or one wild row would close today."""
    axis = probe.axis
    if axis is None or axis.timed or cover.scoped(axis.key):
        return False
    return isinstance(axis.bound, Range) and axis.part.type in ("int2", "int4", "int8", "numeric")


@dataclass(frozen=True)
class Skipping:
    sealed: Mapping[Probe, list[Seal]]
    open: tuple[Probe, ...]  # between them, they visit every leaf that is not sealed
    # Whether they also visit whatever is attached later. If not, seals serve only the same tree.
    complete: bool

    @classmethod
    def of(cls, cover: Cover, probes: list[Probe], seals: Mapping[int, Seal]) -> "Skipping | None":
        """None if no leaf could be skipped."""
        sealed = {
            probe: own
            for probe in probes
            if (own := [seals[leaf.oid] for leaf in probe.leaves if leaf.oid in seals])
        }
        skipped = {leaf for probe in sealed for leaf in probe.leaves if leaf.oid in seals}
        if not skipped:
            return None
        listed = [probe for probe in probes if not skipped.issuperset(probe.leaves)]
        reached = skipped.union(*(probe.leaves for probe in listed))
        usable = len(reached) == len(cover.rows)
        around = _around(cover, skipped)
        if around is not None and (not usable or len(around) <= len(listed) + _SPARE_PROBES):
            return cls(sealed, _fullest_first(around), complete=True)
        return cls(sealed, _fullest_first(listed), complete=False) if usable else None


class _NoCover(Exception):
    pass


def _around(cover: Cover, skipped: set[Leaf]) -> list[Probe] | None:
    """Probes for all key values that no skipped leaf covers, if pins can say which those are."""
    found: dict[Pins, list[Leaf]] = defaultdict(list)
    try:
        for pins, leaves in _walk(cover, cover.layout.root, (), skipped):
            found[pins] += leaves
    except _NoCover:
        return None
    shared = _shared(found)
    if len(shared) > MOST_PROBES:
        return None
    return [cover.probe(pins, leaves) for pins, leaves in shared.items()]


def _shared(found: dict[Pins, list[Leaf]]) -> dict[Pins, list[Leaf]]:
    """The root's LIST branches share a probe where they are sealed up to the same point."""
    alike: dict[Pins, list[Pins]] = defaultdict(list)
    for pins in found:
        listed = isinstance(pins[0].bound, Values)
        alike[(Pin(pins[0].key, Values(())), *pins[1:]) if listed else pins].append(pins)
    shared = {}
    for first, *others in alike.values():
        leaves = [leaf for pins in (first, *others) for leaf in found[pins]]
        if others:
            (values,) = join_bounds(pins[0].listed[0] for pins in (first, *others))
            first = (Pin(first[0].key, values), *first[1:])
        shared[first] = leaves
    return shared


def _walk(
    cover: Cover, branch: Branch, above: Pins, skipped: set[Leaf]
) -> Iterator[tuple[Pins, list[Leaf]]]:
    key = branch.key
    held = [child for child in branch.children if not skipped.isdisjoint(child.leaves())]
    if sum(Fraction(1, c.bound.modulus) for c in held if isinstance(c.bound, Hash)) == 1:
        for child in held:
            yield from _walk(cover, child, above, skipped) if isinstance(child, Branch) else ()
        return
    held.sort(key=lambda child: sibling_order(key.parts, child.bound))
    bounds = [child.bound for child in held if isinstance(child.bound, Range | Values)]
    # A new leaf can take key values from a DEFAULT, and the server prunes no negated row of values.
    if len(bounds) < len(held) or not cover.pinned(branch) or len(key.parts) > 1:
        raise _NoCover
    # Months that fill their year leave nothing over.
    if not (above and above[-1].key == key and (above[-1].bound,) == join_bounds(bounds)):
        leaves = [leaf for c in set(branch.children).difference(held) for leaf in c.leaves()]
        yield (*above, Pin(key, Others(join_bounds(bounds)))), sorted(leaves, key=lambda x: x.name)
    for child, bound in zip(held, bounds, strict=True):
        if isinstance(child, Branch):
            yield from _walk(cover, child, (*above, Pin(key, bound)), skipped)


def _fullest_first(probes: list[Probe]) -> tuple[Probe, ...]:
    return tuple(sorted(probes, key=lambda probe: (-probe.rows, -len(probe.leaves))))
