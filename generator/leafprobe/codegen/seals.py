"""The constants in which the seals' helpers look things up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

from leafprobe.catalog import marks
from leafprobe.catalog.seals import Run, Seal, Seals, hashed
from leafprobe.catalog.tree import Leaf
from leafprobe.probing.ids import Line
from leafprobe.probing.probes import Probe
from leafprobe.probing.seals import Skipping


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


class Word(NamedTuple):
    oid: int
    label: int
    summary: int  # its bit there
    probes: list[int | None]  # by mark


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
    def runs(self) -> list[tuple[Run, list[int | None]]]:
        """Those that have strays, each with the probes of its slots."""
        probes = {seal.number: probe for seal, probe in self._probes}
        return [(run, list(map(probes.get, run.seals))) for run in self.seals.runs if run.strays]

    @cached_property
    def words(self) -> list[Word]:
        parts, found = self.seals.parts, dict[int, Word]()
        for seal, probe in self._probes:
            index, mark = marks.word_of(seal.mark or 0), seal.mark or 0
            label, summary = marks.label(parts.tag, index), marks.mask(index - 1)
            empty = Word(parts.words[index].oid, label, summary, [None] * marks.PER_WORD)
            found.setdefault(index, empty).probes[mark % marks.PER_WORD] = probe
        return [found[index] for index in sorted(found)]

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
        sequences = (part.oid for part in self.seals.parts.sequences)
        return [*sequences, *self.seals.fingerprint.branches, *self.known]

    @cached_property
    def known(self) -> list[int]:
        """The leaves, sealed or not."""
        return list(dict.fromkeys([*self.seals.holding, *(leaf.oid for leaf in self.leaves)]))

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for probe in self.numbers for leaf in probe.leaves]

    @property
    def cuts(self) -> list[int]:
        """Probe n has the leaves after the nth of these, up to the next."""
        return list(accumulate((len(probe.leaves) for probe in self.numbers), initial=0))

    @property
    def _probes(self) -> list[tuple[Seal, int]]:
        pairs = self.skipping.sealed.items()
        return [(seal, self.numbers[probe]) for probe, own in pairs for seal in own]
