"""What a reader needs in order to skip sealed leaves: where they are, and probes for all else."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from leafprobe.catalog.bounds import Hash, Range, Values
from leafprobe.catalog.seals import Seal
from leafprobe.catalog.tree import Branch, Leaf
from leafprobe.probing import grouping, ordering
from leafprobe.probing.cover import Cover, Pins, joined
from leafprobe.probing.probes import Others, Pin, Probe

_SPARE_PROBES = 12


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
    if len(shared) > grouping.MOST_PROBES:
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
            (values,) = joined(pins[0].listed[0] for pins in (first, *others))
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
    held.sort(key=lambda child: ordering.place(key.parts, child.bound))
    bounds = [child.bound for child in held if isinstance(child.bound, Range | Values)]
    # A new leaf can take key values from a DEFAULT, and the server prunes no negated row of values.
    if len(bounds) < len(held) or not cover.pinned(branch) or len(key.parts) > 1:
        raise _NoCover
    # Months that fill their year leave nothing over.
    if not (above and above[-1].key == key and (above[-1].bound,) == joined(bounds)):
        leaves = [leaf for c in set(branch.children).difference(held) for leaf in c.leaves()]
        yield (*above, Pin(key, Others(joined(bounds)))), sorted(leaves, key=lambda x: x.name)
    for child, bound in zip(held, bounds, strict=True):
        if isinstance(child, Branch):
            yield from _walk(cover, child, (*above, Pin(key, bound)), skipped)


def _fullest_first(probes: list[Probe]) -> tuple[Probe, ...]:
    return tuple(sorted(probes, key=lambda probe: (-probe.rows, -len(probe.leaves))))
