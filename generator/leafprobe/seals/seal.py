"""`seal`: bringing each table's seals up to date."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Thread

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, locate_all
from leafprobe.catalog.seals import Ends, Seal, Seals
from leafprobe.catalog.store import Store, StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.config import ConfigSource, load
from leafprobe.database import LONG_TIMEOUT, Deadline, Session, connect
from leafprobe.errors import (
    BusyError,
    ConfigError,
    DatabaseError,
    DeadlineError,
    LeafprobeError,
    log,
)
from leafprobe.readers import enforcement, upgrade
from leafprobe.readers.publish import Publication, bring_up_to_date
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sampling import repeats
from leafprobe.sampling.sample import PUBLICATION, Sample
from leafprobe.sampling.survey import Survey
from leafprobe.seals import store
from leafprobe.seals.inventory import OpenLeaves, SealInventory, check_id
from leafprobe.seals.ranges import Sampler
from leafprobe.seals.sealer import AT_REST, WHILE_SEALING, Sealer
from leafprobe.sqltext.names import Name, OfEntry

_ROUNDS = 4
_REPORT_EVERY = 2
_LOOK_EVERY = 0.2  # for those who wait for the sealer
_BYTES_PER_STRAY = 8
# This much is read in one transaction, and is read again if that has to give way.
_BATCH_ROWS = 2_000_000
_BATCH_LEAVES = 64
_PUBLISH_EVERY = 20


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


@dataclass(frozen=True)
class Sealing(OfEntry):
    table: str
    leaves: tuple[LeafSeal, ...]
    forgotten: int  # strays that were deleted, as their seals had gone
    publication: Publication | None  # None after a dry run
    warnings: tuple[str, ...]
    prefix: str = ""
    open: tuple[OpenLeaves, ...] = ()  # why the other leaves have no seal

    @property
    def ok(self) -> bool:
        return all(leaf.outcome != "failed" for leaf in self.leaves)


def seal(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    dry_run: bool = False,
    timeout: float = LONG_TIMEOUT,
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
        results = [_seal_table(session, dsn, entry, dry_run) for entry in sealed]
        for entry in sealed:
            if entry.config.enforced and not dry_run:
                enforcement.check_rows(session, entry)
    return results


def _seal_table(session: Session, dsn: str | None, entry: LocatedEntry, dry_run: bool) -> Sealing:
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
    open_ = run.inventory.open(handled=True)
    return Sealing(table, leaves, run.forgotten, publication, warnings, entry.prefix, open_)


@dataclass
class SealRun:
    session: Session
    entry: LocatedEntry
    dsn: str | None  # for the connection that looks for waiters
    publish: Callable[[], object]  # called at the end, and now and then in a long run
    unasked: bool = False  # whether it is a watcher's
    leaves: list[LeafSeal] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    forgotten: int = 0
    inventory: SealInventory = field(init=False)  # the last that was taken
    _sealer: Sealer = field(init=False)
    _sealed: set[int] = field(default_factory=set)
    _next_report: float = 0

    def rehearse(self) -> None:
        inventory = self.session.transact(self._take_inventory)
        sampler = Sampler(inventory.survey)

        def plan(leaf: Leaf) -> LeafSeal:
            with self.session.transaction(rollback=True):
                return LeafSeal.of(leaf.name, "planned", *sampler.choose(leaf))

        self._each("sampling", [(leaf.name, partial(plan, leaf)) for leaf in inventory.due])

    def carry_out(self) -> None:
        session, entry = self.session, self.entry
        inventory = session.transact(self._take_inventory)
        session.transact(self._refuse_repeats)
        # An old store is made safe, and its readers are replaced, before its triggers go.
        if upgrade.old_parts(inventory.parts):
            self.publish()
        if not inventory.seals or inventory.seals.void:
            if not inventory.parts.renewable:
                store.take_down(session, inventory.parts.store)
            elif not (inventory.due or inventory.notes or inventory.parts.ours):
                self.publish()
                return
            sequences = [part.oid for part in inventory.parts.sequences]
            store.transact_when_free(
                session, partial(store.create_store, session, entry), sequences
            )
            inventory = session.transact(self._take_inventory)
        self._sealer = Sealer(session, entry, inventory.parts, Sampler(inventory.survey))
        if session.transact(self._sealer.disown_empty):
            session.transact(self._take_inventory)
        self._seal()
        self._merge(AT_REST)
        self.publish()
        self._tidy()

    def _take_inventory(self) -> SealInventory:
        session, entry = self.session, self.entry
        parts = StoreParts.read(session, Store.of(entry))
        survey = Survey.of(Catalog(session), entry)
        check_id(session, survey.layout)
        store.check_store(session, entry, parts)
        seals = Seals.read(session, entry, parts)
        self.inventory = SealInventory(survey, entry, parts, seals, unasked=self.unasked)
        return self.inventory

    def _refuse_repeats(self) -> None:
        """As the first publication would, but before any leaf has its triggers."""
        installed = InstalledReaders.read(self.session, self.entry)
        if installed.is_unvouched_and_new:
            sample = Sample.draw(self.inventory.survey, PUBLICATION, installed.facts.row_security)
            repeats.refuse(sample.layout, repeats.find(sample))

    def _seal(self) -> None:
        inventory, due = self.inventory, self.inventory.due
        # A due leaf's triggers are replaced, which unlike a drop holds up no reader.
        replaced = {leaf.oid for leaf in due}
        spent = [seal for seal in inventory.broken if seal.oid not in replaced]
        self._each("releasing", [(seal.leaf, partial(self._release, seal)) for seal in spent])
        armed: list[Leaf] = []

        def arm(leaf: Leaf) -> None:
            old = inventory.marked.get(leaf.oid)
            with self._giving_way():
                is_there = self._sealer.arm(leaf, old, inventory.reopenings(leaf))
            if is_there:
                armed.append(leaf)

        published, sealed = time.monotonic(), 0
        for batch in _batches(due, inventory.survey.cover.rows):
            # A leaf with new triggers is visited by every miss until the next publication.
            if time.monotonic() > published + _PUBLISH_EVERY:
                self.publish()
                published = time.monotonic()
            self._each("sealing", [(x.name, partial(arm, x)) for x in batch], sealed, len(due))
            self._pack(armed)
            armed.clear()
            sealed += len(batch)

    def _release(self, seal: Seal) -> LeafSeal | None:
        with self.session.transaction():
            self._sealer.hold_store()
            if self._sealer.unbroken([seal.oid]):
                return None
            self.session.set(lock_timeout=store.BRIEFLY)
            store.disarm(self.session, self._sealer.parts, seal.oid)
        return LeafSeal(str(seal.leaf), "released")

    def _pack(self, leaves: list[Leaf]) -> None:
        """All in one run if that works, and else one by one, so that a leaf fails alone."""

        def pack(*own: Leaf) -> None:
            with self._giving_way():
                made = self._sealer.pack([leaf.oid for leaf in own])
            self.leaves += [LeafSeal.of(s.leaf, "sealed", s.ends, n) for s, n in made]
            self._sealed.update(seal.oid for seal, _ in made)
            self._merge(WHILE_SEALING)

        for _ in range(2 if len(leaves) > 1 else 0):
            with suppress(DatabaseError):
                return pack(*leaves)
        return self._each("packing", [(leaf.name, partial(pack, leaf)) for leaf in leaves])

    def _merge(self, most: int) -> None:
        with self._optional("runs were not merged"):
            merged = True
            while merged:
                with self._giving_way():
                    merged = self._sealer.merge(most)

    def _tidy(self) -> None:
        session, sealer = self.session, self._sealer
        with self._optional("old runs were kept"), session.transaction():
            self.forgotten += sealer.drop_unused()
        with self._optional("the store was not tidied"), session.transaction():
            sealer.hold_store()
            parts = sealer.read_parts()
            sealer.shut_out_outsiders()
            self.inventory.save_notes(parts, self._sealed)
            store.unmark(session, parts)
        if upgrade.old_parts(sealer.parts):
            with self._optional("the store of an older leafprobe was kept"), session.transaction():
                sealer.hold_store()
                session.set(lock_timeout=store.BRIEFLY)
                self.warnings += upgrade.drop(session, sealer.read_parts())

    @contextmanager
    def _giving_way(self) -> Iterator[None]:
        """A transaction that fails as busy once someone waits for it.

        If it lasts, a second connection looks for such waiters.
        """
        session, done = self.session, Event()
        waiters: list[int] = []

        def watch(pid: int) -> None:
            if done.wait(_LOOK_EVERY):
                return
            try:
                with connect(self.dsn, Deadline(session.deadline.seconds, done)) as second:
                    while not done.is_set():
                        with second.guarded():
                            found = second.rows("seals/waiters", pid)
                        # A cancel between two statements does nothing, so it may take several.
                        if found:
                            waiters[:] = [found[0].pid]
                            session.cancel()
                        done.wait(_LOOK_EVERY)
            except LeafprobeError as error:
                if not done.is_set():
                    self._warn(
                        "DDL may have to wait for the sealer, which needs a second connection to "
                        f"notice it: {error.message}"
                    )

        with session.transaction():
            pid = session.value("seals/backend")
            thread = Thread(target=watch, args=[pid], name="leafprobe-waiters", daemon=True)
            thread.start()
            try:
                yield
            except psycopg.errors.QueryCanceled as error:
                if not waiters:
                    raise
                raise BusyError(f"it gave way to the server process {waiters[0]}") from error
            finally:
                done.set()
                thread.join()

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
            self.session.deadline.sleep(turn / 2)

    def _fail(self, leaf: Name, error: DatabaseError) -> None:
        out_of_time = isinstance(error, DeadlineError) and not isinstance(error, BusyError)
        if out_of_time or self.session.connection.closed:
            raise error
        if not isinstance(error.__cause__, psycopg.errors.UndefinedTable):
            self.leaves.append(LeafSeal(str(leaf), "failed", detail=error.message))


def _batches(leaves: Sequence[Leaf], rows: Mapping[Leaf, float]) -> Iterator[list[Leaf]]:
    batch: list[Leaf] = []
    for leaf in leaves:
        batch.append(leaf)
        if len(batch) == _BATCH_LEAVES or sum(rows.get(x, 0) for x in batch) >= _BATCH_ROWS:
            yield batch
            batch = []
    if batch:
        yield batch
