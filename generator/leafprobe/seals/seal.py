"""`seal`: bringing each table's seals up to date."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import psycopg

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, locate_all
from leafprobe.catalog.seals import Ends, Seal
from leafprobe.catalog.store import Store, StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import BusyError, ConfigError, DatabaseError, DeadlineError
from leafprobe.readers import enforcement, upgrade
from leafprobe.readers.prepare import refuse_repeats
from leafprobe.readers.publish import Publication, bring_up_to_date
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sampling.survey import Survey
from leafprobe.seals.inventory import OpenLeaves, SealInventory, noted
from leafprobe.seals.locks import WaiterMonitor, transact_when_free
from leafprobe.seals.ranges import Sampler
from leafprobe.seals.runs import AT_REST, WHILE_SEALING, Packer
from leafprobe.seals.store import (
    BRIEFLY,
    check_id,
    check_store,
    create_store,
    disarm,
    restamp,
    take_down,
    unmark,
)
from leafprobe.seals.triggers import Sealer, store_changed
from leafprobe.sqltext.names import Name, label

log = logging.getLogger("leafprobe")

_ROUNDS = 4
_REPORT_EVERY = 2
_BYTES_PER_STRAY = 8
# This much is read in one transaction, and is read again if that has to give way.
_BATCH_ROWS = 2_000_000
_BATCH_LEAVES = 64
_PUBLISH_EVERY = 20
TIMEOUT = 6 * 3600


@dataclass(frozen=True)
class LeafSeal:
    leaf: str
    outcome: str  # planned, sealed, released or failed
    kind: str = ""  # range or directory
    strays: int = 0
    bytes: int = 0
    detail: str = ""

    @classmethod
    def of(cls, leaf: Name, outcome: str, ends: Ends | None, strays: int) -> "LeafSeal":
        kind = "range" if ends else "directory"
        return cls(str(leaf), outcome, kind, strays, strays * _BYTES_PER_STRAY)


@dataclass
class SealRun:
    session: Session
    entry: LocatedEntry
    dsn: str | None  # for the lookout's connection
    publish: Callable[[], object]  # called at the end, and now and then in a long run
    unasked: bool = False  # whether it is a watcher's
    leaves: list[LeafSeal] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    forgotten: int = 0
    open: tuple[OpenLeaves, ...] = ()
    next_look: float | None = None
    _next_report: float = 0

    def rehearse(self) -> None:
        inventory = self.session.transact(self._checked_inventory)
        sampler = Sampler(inventory.survey)

        def plan(leaf: Leaf) -> LeafSeal:
            with self.session.transaction(rollback=True):
                return LeafSeal.of(leaf.name, "planned", *sampler.choose(leaf))

        self._each("sampling", [(leaf.name, partial(plan, leaf)) for leaf in inventory.due])
        self._explain(inventory)

    def carry_out(self) -> None:
        session = self.session
        inventory = session.transact(self._checked_inventory)
        session.transact(partial(self._refuse_repeats, inventory))
        # An old store is made safe, and its readers are replaced, before its triggers go.
        if any(part.is_outdated for part in inventory.parts.ours):
            self.publish()
        if not inventory.seals or inventory.seals.marks.void:
            if not inventory.parts.renewable:
                take_down(session, inventory.parts.store)
            elif not (inventory.due or inventory.quiet.notes or inventory.parts.ours):
                self.publish()
                return self._explain(inventory)
            sequences = [part.oid for part in inventory.parts.sequences]
            transact_when_free(session, partial(create_store, session, self.entry), sequences)
            inventory = session.transact(self._checked_inventory)
        packer = Packer(session.transact(partial(self._sealer, inventory)))
        if session.transact(packer.disown_empty):
            inventory = session.transact(self._checked_inventory)
        self._seal(packer, inventory)
        self._tidy(packer, inventory)
        return self._explain(inventory)

    def _refuse_repeats(self, inventory: SealInventory) -> None:
        """As the first publication would, but before any leaf has its triggers."""
        installed = InstalledReaders.read(self.session, self.entry)
        if installed.is_unvouched_and_new:
            refuse_repeats(inventory.survey, installed.facts)

    def _checked_inventory(self) -> SealInventory:
        session, entry = self.session, self.entry
        parts = StoreParts.read(session, Store.of(entry))
        catalog = Catalog(session)
        survey = Survey.of(catalog, catalog_layout.describe(catalog, entry))
        check_id(session, entry, survey.layout.id)
        check_store(session, entry, parts)
        seals = catalog_seals.read(session, entry, parts)
        return SealInventory.take(survey, entry, parts, seals, unasked=self.unasked)

    def _sealer(self, inventory: SealInventory) -> Sealer:
        session, entry, id_ = self.session, self.entry, inventory.survey.layout.id
        if not (found := session.rows("seals/id_column", entry.table.oid, id_.name)):
            raise store_changed(inventory.parts)
        sampler, lookout = Sampler(inventory.survey), WaiterMonitor(session, self.dsn, self._warn)
        return Sealer(session, entry, inventory.parts, found[0].attnum, sampler, lookout)

    def _seal(self, packer: Packer, inventory: SealInventory) -> None:
        sealer, due = packer.sealer, inventory.due
        # A due leaf's triggers are replaced, which unlike a drop holds up no reader.
        replaced = {leaf.oid for leaf in due}
        spent = [seal for seal in inventory.broken if seal.oid not in replaced]
        self._each("releasing", [(s.leaf, partial(self._release, sealer, s)) for s in spent])
        armed: list[Leaf] = []

        def arm(leaf: Leaf) -> None:
            old, again = inventory.marked.get(leaf.oid), inventory.reopened.get(leaf.oid)
            if sealer.arm(leaf, old, inventory.quiet.reopenings(again) if again else 0):
                armed.append(leaf)

        published, sealed = time.monotonic(), 0
        for batch in _batches(due, inventory.survey.rows() if due else {}):
            # A leaf with new triggers is visited by every miss until the next publication.
            if time.monotonic() > published + _PUBLISH_EVERY:
                self.publish()
                published = time.monotonic()
            self._each("sealing", [(x.name, partial(arm, x)) for x in batch], sealed, len(due))
            self._pack(packer, armed)
            armed.clear()
            sealed += len(batch)

    def _pack(self, packer: Packer, leaves: list[Leaf]) -> None:
        """All in one run if that works, and else one by one, so that a leaf fails alone."""

        def pack(*own: Leaf) -> None:
            with packer.sealer.lookout.transaction():
                made = packer.pack([leaf.oid for leaf in own])
            self.leaves += [LeafSeal.of(s.leaf, "sealed", s.ends, n) for s, n in made]
            self._merge(packer, WHILE_SEALING)

        for _ in range(2 if len(leaves) > 1 else 0):
            with suppress(DatabaseError):
                return pack(*leaves)
        return self._each("packing", [(leaf.name, partial(pack, leaf)) for leaf in leaves])

    def _merge(self, packer: Packer, most: int) -> None:
        with self._optional("runs were not merged"):
            merged = True
            while merged:
                with packer.sealer.lookout.transaction():
                    merged = packer.merge(most)

    def _release(self, sealer: Sealer, seal: Seal) -> LeafSeal | None:
        with self.session.transaction():
            sealer.hold_store()
            if sealer.unbroken([seal.oid]):
                return None
            self.session.set(lock_timeout=BRIEFLY)
            disarm(self.session, sealer.parts, seal.oid)
        return LeafSeal(str(seal.leaf), "released")

    def _tidy(self, packer: Packer, inventory: SealInventory) -> None:
        session, sealer = self.session, packer.sealer
        self._merge(packer, AT_REST)
        self.publish()
        with self._optional("old runs were kept"), session.transaction():
            self.forgotten += packer.drop_unused()
        with self._optional("the store was not tidied"), session.transaction():
            sealer.hold_store()
            parts = sealer.read_parts()
            packer.shut_out_outsiders()
            self._note(parts, inventory)
            unmark(session, parts)
        if any(part.is_outdated for part in sealer.parts.ours):
            with self._optional("the store of an older leafprobe was kept"), session.transaction():
                sealer.hold_store()
                found = catalog_seals.triggers(session, sealer.parts)
                if not any(seal.outdated and seal.may_change for seal in found):
                    session.set(lock_timeout=BRIEFLY)
                    self.warnings += upgrade.drop(session, sealer.parts.store)

    def _note(self, parts: StoreParts, inventory: SealInventory) -> None:
        sealed = self._sealed(inventory)
        notes = {oid: note for oid, note in inventory.quiet.notes.items() if oid not in sealed}
        if notes != noted(parts):
            summary, listed = parts.words[0], [(oid, *note) for oid, note in notes.items()]
            given = {"filenode": summary.filenode, "quiet": listed}
            restamp(self.session, self.entry, "SEQUENCE", summary.name, **given)

    def _explain(self, inventory: SealInventory) -> None:
        self.open, self.next_look = inventory.open(handled=True), inventory.next_look

    def _sealed(self, inventory: SealInventory) -> set[int]:
        names = {leaf.leaf for leaf in self.leaves if leaf.kind}
        return {leaf.oid for leaf in inventory.due if str(leaf.name) in names}

    @contextmanager
    def _optional(self, consequence: str) -> Iterator[None]:
        """For tidying, which no answer depends on."""
        try:
            yield
        except BusyError as error:
            self._warn(f"{consequence}, as {error.message}; the next seal tries again")

    def _warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def _each(
        self,
        verb: str,
        work: Sequence[tuple[Name, Callable[[], LeafSeal | None]]],
        before: int = 0,
        total: int = 0,
    ) -> None:
        """A leaf that fails does not stop the others. One that is busy gets further turns."""
        total = total or len(work)
        for turn in range(1, _ROUNDS + 1):
            busy = []
            for n, (leaf, step) in enumerate(work, before + 1):
                if time.monotonic() > self._next_report:
                    self._next_report = time.monotonic() + _REPORT_EVERY
                    level = logging.DEBUG if self.unasked else logging.INFO
                    log.log(level, "%s leaf %d of %d, %s", verb, n, total, leaf)
                try:
                    if done := step():
                        self.leaves.append(done)
                except DatabaseError as error:
                    if isinstance(error, BusyError) and turn < _ROUNDS:
                        busy.append((leaf, step))
                    else:
                        self._fail(leaf, error)
            if not (work := busy):
                return
            self.session.deadline.stop.wait(min(turn / 2, self.session.deadline.remaining))

    def _fail(self, leaf: Name, error: DatabaseError) -> None:
        out_of_time = isinstance(error, DeadlineError) and not isinstance(error, BusyError)
        if out_of_time or self.session.connection.closed:
            raise error
        if not isinstance(error.__cause__, psycopg.errors.UndefinedTable):
            self.leaves.append(LeafSeal(str(leaf), "failed", detail=error.message))


def _batches(leaves: Sequence[Leaf], rows: dict[Leaf, float]) -> Iterator[list[Leaf]]:
    batch: list[Leaf] = []
    for leaf in leaves:
        batch.append(leaf)
        if len(batch) == _BATCH_LEAVES or sum(rows.get(x, 0) for x in batch) >= _BATCH_ROWS:
            yield batch
            batch = []
    if batch:
        yield batch


@dataclass(frozen=True)
class Sealing:
    table: str
    leaves: tuple[LeafSeal, ...]
    forgotten: int  # strays that were deleted, as their seals had gone
    publication: Publication | None  # None after a dry run
    warnings: tuple[str, ...]
    prefix: str = ""
    open: tuple[OpenLeaves, ...] = ()  # why the other leaves have no seal

    @property
    def label(self) -> str:
        return label(self.table, self.prefix)

    @property
    def ok(self) -> bool:
        return all(leaf.outcome != "failed" for leaf in self.leaves)


def seal(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    dry_run: bool = False,
    timeout: float = TIMEOUT,
) -> list[Sealing]:
    """Seal the closed leaves of each table with `seal = true`, and publish readers that skip them.

    A leaf that cannot be sealed does not stop the others; see `Sealing.ok`.
    """
    loaded = load(config)
    if not any(table.seal for table in loaded.tables):
        raise ConfigError("no table is to be sealed", "add seal = true to its [[table]] entry")
    with connect(dsn, Deadline(timeout)) as session:
        entries = session.transact(lambda: locate_all(session, loaded))
        sealed = [entry for entry in entries if entry.config.seal]
        results = [_seal(session, dsn, entry, dry_run) for entry in sealed]
        for entry in sealed:
            if entry.config.enforced and not dry_run:
                enforcement.check_rows(session, entry)
    return results


def _seal(session: Session, dsn: str | None, entry: LocatedEntry, dry_run: bool) -> Sealing:
    publications: list[Publication] = []

    def publish() -> Publication:
        session.lock([entry.lock_key])
        return bring_up_to_date(Catalog(session), InstalledReaders.read(session, entry))

    run = SealRun(session, entry, dsn, lambda: publications.append(session.transact(publish)))
    if dry_run:
        run.rehearse()
    else:
        run.carry_out()
    publication = publications[-1] if publications else None
    warnings = (*run.warnings, *(publication.warnings if publication else ()))
    table, leaves = str(entry.table.name), tuple(run.leaves)
    return Sealing(table, leaves, run.forgotten, publication, warnings, entry.prefix, run.open)
