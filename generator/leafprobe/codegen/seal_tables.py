"""The constants that a sealed publication's helpers look things up in, as parallel lists."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

from leafprobe.catalog.seals import Seals, hashed
from leafprobe.catalog.tree import Leaf
from leafprobe.probing.ids import Line
from leafprobe.probing.probes import Probe
from leafprobe.probing.skipping import Skipping

_FEW_BRANCHES = 16


class Reach(NamedTuple):
    """The hull of the ranges in a probe's leaves."""

    low: str
    high: str
    probe: int
    furthest: str = ""  # the highest end of this reach and of all that start lower


class Member(NamedTuple):
    """A sealed leaf or a branch above one, and a probe to run if it has changed."""

    oid: int
    attached: int
    armed: int | None
    probe: int


@dataclass(frozen=True)
class SealTables:
    seals: Seals
    skipping: Skipping
    numbers: Mapping[Probe, int]
    line: Line | None

    @cached_property
    def token(self) -> int:
        """A call that began under one publication must not take probe numbers from the next."""
        leaves = [[leaf.oid for leaf in probe.leaves] for probe in self.numbers]
        return hashed(self.seals.digest, leaves, self.open)

    @property
    def open(self) -> list[int]:
        return [self.numbers[probe] for probe in self.skipping.open]

    @cached_property
    def by_number(self) -> list[tuple[int | None, int]]:
        """Each seal's number with its probe's."""
        pairs = self.skipping.sealed.items()
        return sorted((seal.number, self.numbers[probe]) for probe, own in pairs for seal in own)

    @cached_property
    def reaches(self) -> list[Reach]:
        if self.line is None:
            return []
        point, found = self.line.point, []
        for probe, own in self.skipping.sealed.items():
            if ends := sorted((end for seal in own for end in seal.ends or ()), key=point):
                found.append(Reach(ends[0], ends[-1], self.numbers[probe]))
        found.sort(key=lambda reach: point(reach.low))
        furthest = accumulate((reach.high for reach in found), partial(max, key=point))
        return [reach._replace(furthest=end) for reach, end in zip(found, furthest, strict=True)]

    @cached_property
    def members(self) -> list[Member]:
        found = (
            Member(oid, version, seal.armed if oid == seal.oid else None, self.numbers[probe])
            for probe, own in self.skipping.sealed.items()
            for seal in own
            for oid, version in seal.attached
        )
        return list(dict.fromkeys(found))

    @property
    def watched(self) -> list[int]:
        """The relations whose change discards a planned check."""
        parts = self.seals.parts
        strays = parts.oid(parts.store.strays) or 0
        return [strays, *self.seals.fingerprint.branches, *self.known]

    @cached_property
    def known(self) -> list[int]:
        """The leaves, sealed or not."""
        return list(dict.fromkeys([*self.seals.holding, *(leaf.oid for leaf in self.leaves)]))

    @property
    def branches_to_lock(self) -> list[int]:
        """A miss may not grow with the tree."""
        branches: list[int] = self.seals.fingerprint.branches
        return branches if len(branches) <= _FEW_BRANCHES else []

    @property
    def inherited(self) -> bool:
        """Whether some triggers do not tell a transaction that it has written a stray."""
        return any(seal.inherited for seal in self.seals.holding.values())

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for probe in self.numbers for leaf in probe.leaves]

    @property
    def cuts(self) -> list[int]:
        """Probe n has the leaves after the nth of these, up to the next."""
        return list(accumulate((len(probe.leaves) for probe in self.numbers), initial=0))
