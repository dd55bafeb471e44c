"""Which leaves are sealed, which are quiet and due for a seal, and why the others are not.

PostgreSQL counts a leaf's inserts, but keeps no time for the last one. So a sealer notes each count
with the time at which it saw it, in the stamp of the store's summary.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.layout import TableLayout, read_layout
from leafprobe.catalog.seals import Seal, Seals, read_triggers
from leafprobe.catalog.store import StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.config.model import parse_seconds
from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.probing.cover import Cover
from leafprobe.probing.seals import Closing, Open
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sampling.survey import Survey
from leafprobe.seals.store import restamp
from leafprobe.sqltext.names import some, spell
from leafprobe.sqltext.sqlfiles import template

_HOUR, _DAY = 3600, 86400
# A leaf is restless once it has reopened this many seals in a row, each within a day.
_RESTLESS = 3
# A watcher needs a while to notice that a leaf has closed.
_GRACE = 3600


class _Note(NamedTuple):
    inserted: int
    seen_at: float


@dataclass(frozen=True)
class OpenLeaves:
    """Leaves that have no seal in force, for one reason."""

    code: str
    count: int
    leaves: str  # the first few
    reason: str
    remedy: str


class SealInventory:
    """Make it within a transaction. A watcher looks `unasked`, and gives restless leaves longer."""

    def __init__(
        self,
        survey: Survey,
        entry: LocatedEntry,
        parts: StoreParts,
        seals: Seals | None,
        *,
        unasked: bool = False,
    ) -> None:
        self.survey, self.entry, self.parts, self.seals = survey, entry, parts, seals
        self._unasked, self._seal_after = unasked, parse_seconds(entry.config.seal_after)
        found = seals.found if seals else read_triggers(survey.session, parts)
        self._found = {seal.oid: seal for seal in found}
        self.holding = seals.holding if seals else {}
        # Those too that were reopened before they were complete, or along with the whole store
        self.marked = {seal.oid: seal for seal in found if seals and seals.is_marked(seal)}
        self._reopened = {oid: seal for oid, seal in self.marked.items() if oid in self.holding}

        self._now: float = survey.session.row("session/server").now
        self._closing = closing = Closing.of(survey.cover, self._now - self._seal_after)
        # These have to be quiet first. A leaf whose seal was broken has been so before.
        timed = [[x for x in own if x.oid not in self._found] for own in closing.if_quiet]
        timed += [[leaf] for leaf in survey.pages if leaf.oid in self._reopened]
        self.notes: dict[int, _Note] = {}  # by a leaf's OID, as they should be from now on
        self._quiet_since: dict[int, float] = {}
        self._read_inserts([leaf.oid for own in timed for leaf in own])
        self._waiting = {x for own in timed if not all(map(self._is_quiet, own)) for x in own}

        candidates = [*closing.closed, *(leaf for own in closing.if_quiet for leaf in own)]
        # With a seal, or due for one
        self.closed = [x for x in candidates if x not in self._waiting or x.oid in self._found]
        self.due = [x for x in self.closed if self._lacks(x) and x not in self._waiting]

    @property
    def broken(self) -> list[Seal]:
        """But for those on leaves that were detached and given away, which are past mending."""
        own = {leaf.oid for leaf in self.survey.pages}
        lost = (seal for seal in self._found.values() if seal.number is None or not self.seals)
        return [seal for seal in lost if seal.may_change or seal.oid in own]

    def overdue(self, grace: float) -> list[Leaf]:
        """Those that have had no seal, though they have been closed for this long."""
        before = self._now - self._seal_after - grace
        early = {leaf.oid for leaf in Closing.of(self.survey.cover, before).closed}
        early |= {oid for oid, since in self._quiet_since.items() if since <= before}
        return [leaf for leaf in self.due if leaf.oid in early and leaf.oid not in self.holding]

    @property
    def next_look(self) -> float | None:
        """In how many seconds a waiting leaf could turn out to be quiet."""
        moments = []
        for leaf in self._waiting:
            seen_at = self.notes[leaf.oid].seen_at
            outrun = self._quiet_since[leaf.oid] > seen_at
            moments.append(seen_at + (self._seal_after if outrun else self._wait(leaf)))
        return min((moment - self._now for moment in moments if moment > self._now), default=None)

    def open(self, *, handled: bool = False) -> tuple[OpenLeaves, ...]:
        """With `handled`, the leaves that are due have been reported otherwise."""
        why = {leaf: cause for leaf, cause in self._closing.open.items() if self._lacks(leaf)}
        why |= dict.fromkeys(self._waiting, Open.BUSY)
        for leaf in self.survey.pages:
            if (seal := self._reopened.get(leaf.oid)) and (leaf in self._waiting or not handled):
                why[leaf] = Open.RESTLESS if _is_restless(seal) else Open.REOPENED
        names = defaultdict(list)
        for leaf, cause in why.items():
            names[cause].append(leaf.name)
        return tuple(
            OpenLeaves(cause.name.lower(), len(names[cause]), some(names[cause]), *cause.value)
            for cause in Open
            if cause in names
        )

    def reopenings(self, leaf: Leaf) -> int:
        """For the leaf's next seal."""
        old = self._reopened.get(leaf.oid)
        return old.reopenings + 1 if old and self._quiet_since[old.oid] < old.made_at + _DAY else 0

    def save_notes(self, parts: StoreParts, sealed: set[int]) -> None:
        """But for those of the leaves that have been sealed since."""
        notes = {oid: note for oid, note in self.notes.items() if oid not in sealed}
        if notes != _saved_notes(parts):
            summary, listed = parts.words[0], [(oid, *note) for oid, note in notes.items()]
            given = {"filenode": summary.filenode, "quiet": listed}
            restamp(self.survey.session, self.entry, "SEQUENCE", summary.name, **given)

    def _read_inserts(self, leaves: list[int]) -> None:
        saved, now = _saved_notes(self.parts), self._now
        for oid, inserted, analyzed in self.survey.session.rows("seals/inserts", leaves):
            note = saved.get(oid)
            # A busy leaf is noted once in seal_after, and not at every look.
            if not note or (note.inserted != inserted and note.seen_at <= now - self._seal_after):
                note = _Note(inserted, now)
            since = note.seen_at if note.inserted == inserted else now
            self.notes[oid], self._quiet_since[oid] = note, min(since, analyzed or since)

    def _lacks(self, leaf: Leaf) -> bool:
        return leaf.oid not in self.holding or leaf.oid in self._reopened

    def _is_quiet(self, leaf: Leaf) -> bool:
        return self._quiet_since[leaf.oid] + self._wait(leaf) <= self._now

    def _wait(self, leaf: Leaf) -> float:
        """For how long it has to be quiet."""
        seal = self._reopened.get(leaf.oid)
        if not (seal and self._unasked and _is_restless(seal)):
            return self._seal_after
        return max(self._seal_after, _HOUR) * 2.0 ** min(10, seal.reopenings + 2 - _RESTLESS)


def _saved_notes(parts: StoreParts) -> dict[int, _Note]:
    with suppress(KeyError, TypeError, ValueError):
        return {int(oid): _Note(int(n), float(at)) for oid, n, at in parts.words[0].stamp["quiet"]}
    return {}


def _is_restless(seal: Seal) -> bool:
    return seal.reopenings + 1 >= _RESTLESS


@dataclass(frozen=True)
class SealStatus:
    wanted: bool  # whether the config has seal = true
    closed: int
    sealed: int  # and not reopened
    directories: int  # sealed leaves with rows or without, that have no range
    overdue: int  # closed for an hour or more, and not sealed
    broken: int
    strays: int
    bytes: int
    grantees: tuple[str, ...]  # roles that may read a run, but not the table's ids
    outdated: int = 0  # of an older format, which readers do not trust
    reopened: int = 0
    open: tuple[OpenLeaves, ...] = ()  # why leaves have no seal in force

    @property
    def ok(self) -> bool:
        return self.wanted and not (self.overdue or self.broken or self.outdated)


def read_seal_status(catalog: Catalog, installed: InstalledReaders) -> SealStatus | None:
    """None if the table has no seals and is not to have any, or if its config no longer fits."""
    session, entry, parts = catalog.session, installed.entry, installed.store
    if (entry.table.plain or not entry.config.seal) and not parts.ours:
        return None
    try:
        layout = read_layout(catalog, entry)
    except ConfigError:
        return None
    # The same seals that the readers were judged by: a second read could show newer ones.
    seals = installed.seals if entry.config.seal else Seals.read(session, entry, parts)
    inventory = SealInventory(Survey.of(catalog, entry), entry, parts, seals)
    id_ = session.row("seals/id_column", entry.table.oid, layout.id.name).attnum
    sizes = session.rows("seals/sizes", [p.oid for p in parts.relations], entry.table.oid, id_)
    reopened = inventory.marked.keys() & (seals.complete if seals else ())
    sealed = [seal for oid, seal in inventory.holding.items() if oid not in reopened]
    outdated = sum(seal.outdated for seal in inventory.broken)
    return SealStatus(
        wanted=entry.config.seal,
        closed=len({leaf.oid for leaf in inventory.closed}.union(inventory.holding)),
        sealed=len(sealed),
        directories=sum(seal.ends is None for seal in sealed),
        overdue=len(inventory.overdue(_GRACE)),
        broken=len(inventory.broken) - outdated,
        strays=sum(run.strays for run in seals.runs) if seals else 0,
        bytes=sum(size.bytes for size in sizes),
        grantees=tuple(sorted({role for size in sizes for role in size.outsiders})),
        outdated=outdated,
        reopened=len(reopened),
        open=inventory.open(),
    )


def seal_obstacle(session: Session, layout: TableLayout) -> str | None:
    """Why seals cannot help this table, if they cannot."""
    if all(p.remainder for p in Cover(layout, dict.fromkeys(layout.root.leaves(), 0)).probes()):
        return "no condition on the key selects a leaf, so readers could skip none"
    cause = _unsealable(session, layout)
    return cause and f"{spell(layout.id.name)} can have none, as {cause}"


def check_id(session: Session, layout: TableLayout) -> None:
    if cause := _unsealable(session, layout):
        raise ConfigError(
            f"{layout.name} cannot be sealed on {spell(layout.id.name)}: {cause}",
            "leave out seal = true; the readers work without it",
        )


def _unsealable(session: Session, layout: TableLayout) -> str | None:
    """Why the id can have no seals, if it cannot."""
    id_ = layout.id
    column = session.row("seals/id_column", layout.root.oid, id_.name)
    try:
        session.peek(template("seals/hashable", id=id_))
    except psycopg.errors.UndefinedFunction:
        return f"its type, {id_.type_text}, has no hash function"
    if column.is_generated:
        return "it is a generated column, which can change without a trigger firing"
    if id_.category in "AC" or (id_.category == "R" and not id_.builtin):
        return f"its type, {id_.type_text}, is made of others, and its hashes could change"
    return "its collation is not deterministic" if column.is_loose else None
