"""Which leaves are sealed, which are quiet and due for a seal, and why the others are not.

PostgreSQL counts a leaf's inserts, but keeps no time for the last one. So a sealer notes each count
with the time at which it saw it, in the stamp of the store's summary.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.seals import Seal, Seals
from leafprobe.catalog.store import StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.config.model import seconds
from leafprobe.database import Session
from leafprobe.probing.cover import Cover
from leafprobe.probing.seals import Closing, Open
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import some

_HOUR, _DAY = 3600, 86400
# A leaf is restless once it has reopened this many seals in a row, each within a day.
_RESTLESS = 3


class Note(NamedTuple):
    inserted: int
    seen_at: float


@dataclass(frozen=True)
class Quiet:
    now: float
    since: dict[int, float]  # by a leaf's OID
    notes: dict[int, Note]  # as they should be from now on

    @classmethod
    def read(
        cls, session: Session, parts: StoreParts, leaves: Iterable[Leaf], seal_after: float
    ) -> "Quiet":
        found, old = cls(session.row("session/server").now, {}, {}), noted(parts)
        for row in session.rows("seals/inserts", [leaf.oid for leaf in leaves]):
            note = old.get(row.oid)
            # A busy leaf is noted once in seal_after, and not at every look.
            if not note or (
                note.inserted != row.inserted and note.seen_at <= found.now - seal_after
            ):
                note = Note(row.inserted, found.now)
            since = note.seen_at if note.inserted == row.inserted else found.now
            found.notes[row.oid], found.since[row.oid] = note, min(since, row.analyzed or since)
        return found

    def reopenings(self, seal: Seal) -> int:
        """For the seal that follows this reopened one."""
        return seal.reopenings + 1 if self.since[seal.oid] < seal.made_at + _DAY else 0


def noted(parts: StoreParts) -> dict[int, Note]:
    with suppress(KeyError, TypeError, ValueError):
        return {int(oid): Note(int(n), float(at)) for oid, n, at in parts.words[0].stamp["quiet"]}
    return {}


def is_restless(seal: Seal) -> bool:
    return seal.reopenings + 1 >= _RESTLESS


def watchers_wait(seal: Seal, seal_after: float) -> float:
    """For how long a reopened leaf has to be quiet, if nobody asks for its seal."""
    if not is_restless(seal):
        return seal_after
    return max(seal_after, _HOUR) * 2.0 ** min(10, seal.reopenings + 2 - _RESTLESS)


@dataclass(frozen=True)
class OpenLeaves:
    """Leaves that have no seal in force, for one reason."""

    code: str
    count: int
    leaves: str  # the first few
    reason: str
    remedy: str


@dataclass(frozen=True)
class SealInventory:
    entry: LocatedEntry
    survey: Survey
    parts: StoreParts
    seals: Seals | None
    found: dict[int, Seal]
    now: float
    unasked: bool  # whether a watcher is looking, which gives restless leaves more time

    @classmethod
    def take(
        cls,
        survey: Survey,
        entry: LocatedEntry,
        parts: StoreParts,
        seals: Seals | None,
        *,
        unasked: bool = False,
    ) -> "SealInventory":
        session = survey.session
        found = seals.found if seals else catalog_seals.triggers(session, parts)
        now = session.row("session/server").now
        taken = cls(entry, survey, parts, seals, {s.oid: s for s in found}, now, unasked)
        _ = taken.quiet  # while the transaction lasts
        return taken

    @property
    def holding(self) -> dict[int, Seal]:
        return self.seals.holding if self.seals else {}

    @cached_property
    def reopened(self) -> dict[int, Seal]:
        """By a write of their own, and not along with the whole store."""
        return self.seals.reopened if self.seals and self.holding else {}

    @property
    def marked(self) -> dict[int, Seal]:
        """Those too that were reopened before they were complete."""
        return self.seals.marked if self.seals else {}

    @property
    def broken(self) -> list[Seal]:
        """But for those on leaves that were detached and given away, which are past mending."""
        own = {leaf.oid for leaf in self.survey.pages}
        lost = (seal for seal in self.found.values() if seal.number is None or not self.seals)
        return [seal for seal in lost if seal.may_change or seal.oid in own]

    @cached_property
    def quiet(self) -> Quiet:
        watched = [leaf for leaves in self._timed for leaf in leaves]
        return Quiet.read(self.survey.session, self.parts, watched, self.seal_after)

    @cached_property
    def closed(self) -> list[Leaf]:
        """With a seal, or due for one."""
        candidates = [*self._closing.closed, *(x for own in self._closing.if_quiet for x in own)]
        return [leaf for leaf in candidates if leaf not in self._waiting or leaf.oid in self.found]

    @property
    def due(self) -> list[Leaf]:
        return [leaf for leaf in self.closed if self._lacks(leaf) and leaf not in self._waiting]

    def overdue(self, grace: float) -> list[Leaf]:
        """Those that have had no seal, though they have been closed for this long."""
        before = self.now - self.seal_after - grace
        early = {leaf.oid for leaf in Closing.of(self._cover, before).closed}
        early |= {oid for oid, since in self.quiet.since.items() if since <= before}
        return [leaf for leaf in self.due if leaf.oid in early and leaf.oid not in self.holding]

    @property
    def next_look(self) -> float | None:
        """In how many seconds a waiting leaf could turn out to be quiet."""
        moments = []
        for leaf in self._waiting:
            seen_at = self.quiet.notes[leaf.oid].seen_at
            outrun = self.quiet.since[leaf.oid] > seen_at
            moments.append(seen_at + (self.seal_after if outrun else self._wait(leaf)))
        return min((moment - self.now for moment in moments if moment > self.now), default=None)

    def open(self, *, handled: bool = False) -> tuple[OpenLeaves, ...]:
        """With `handled`, the leaves that are due have been reported otherwise."""
        why = {leaf: cause for leaf, cause in self._closing.open.items() if self._lacks(leaf)}
        why |= dict.fromkeys(self._waiting, Open.BUSY)
        for leaf in self.survey.pages:
            if (seal := self.reopened.get(leaf.oid)) and (leaf in self._waiting or not handled):
                why[leaf] = Open.RESTLESS if is_restless(seal) else Open.REOPENED
        names = defaultdict(list)
        for leaf, cause in why.items():
            names[cause].append(leaf.name)
        return tuple(
            OpenLeaves(cause.name.lower(), len(names[cause]), some(names[cause]), *cause.value)
            for cause in Open
            if cause in names
        )

    @cached_property
    def seal_after(self) -> float:
        return seconds(self.entry.config.seal_after)

    @cached_property
    def _cover(self) -> Cover:
        return Cover(self.survey.layout, self.survey.rows())

    @cached_property
    def _closing(self) -> Closing:
        return Closing.of(self._cover, self.now - self.seal_after)

    @cached_property
    def _timed(self) -> list[tuple[Leaf, ...]]:
        """The leaves that have to be quiet first. One whose seal was broken has been so before."""
        new = (tuple(x for x in own if x.oid not in self.found) for own in self._closing.if_quiet)
        return [*new, *((leaf,) for leaf in self.survey.pages if leaf.oid in self.reopened)]

    @cached_property
    def _waiting(self) -> set[Leaf]:
        return {x for leaves in self._timed if not all(map(self._is_quiet, leaves)) for x in leaves}

    def _lacks(self, leaf: Leaf) -> bool:
        return leaf.oid not in self.holding or leaf.oid in self.reopened

    def _is_quiet(self, leaf: Leaf) -> bool:
        return self.quiet.since[leaf.oid] + self._wait(leaf) <= self.quiet.now

    def _wait(self, leaf: Leaf) -> float:
        seal = self.reopened.get(leaf.oid)
        return watchers_wait(seal, self.seal_after) if seal and self.unasked else self.seal_after
