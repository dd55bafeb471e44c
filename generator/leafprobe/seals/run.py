"""Bringing one table's seals up to date."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import psycopg

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.reading import Catalog
from leafprobe.catalog.seals import Ends, Seal
from leafprobe.catalog.store import Store, StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.codegen import stamps
from leafprobe.database import Session
from leafprobe.errors import BusyError, DatabaseError, DeadlineError
from leafprobe.readers import securing
from leafprobe.sampling.survey import Survey
from leafprobe.seals import building, merging
from leafprobe.seals.disarming import disarm
from leafprobe.seals.inventory import SealInventory
from leafprobe.seals.leaves import FEW, Filling, LeafSealer, store_changed
from leafprobe.seals.lookout import Lookout
from leafprobe.seals.packing import Packer
from leafprobe.seals.sampling import Sampler
from leafprobe.sqltext.names import Name, some
from leafprobe.sqltext.sqlfiles import template

log = logging.getLogger("leafprobe")

_ROUNDS = 4
_REPORT_EVERY = 2
# A row of the strays table, and its entries in two indexes.
_BYTES_PER_ROW = 80
_BYTES_IN_A_RUN = 8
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
        each = _BYTES_IN_A_RUN if strays > FEW else _BYTES_PER_ROW
        return cls(str(leaf), outcome, kind, strays, strays * each)


@dataclass
class SealRun:
    session: Session
    entry: LocatedEntry
    dsn: str | None  # for the lookout's connection
    publish: Callable[[], object]  # called now and then in a long run
    progress_level: int = logging.INFO
    leaves: list[LeafSeal] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    forgotten: int = 0
    _unpacked: list[Seal] = field(default_factory=list)
    _next_report: float = 0

    def rehearse(self) -> None:
        inventory = self.session.transact(self._checked_inventory)
        sampler = Sampler(inventory.survey)

        def plan(leaf: Leaf) -> LeafSeal:
            with self.session.transaction(rollback=True):
                return LeafSeal.of(leaf.name, "planned", *sampler.choose(leaf))

        self._each(
            "sampling", [(x.name, partial(plan, x)) for x in inventory.unsealed(inventory.closed())]
        )

    def carry_out(self) -> None:
        securing.secure_if_needed(self.session, self.entry)
        inventory = self.session.transact(self._checked_inventory)
        due = inventory.unsealed(inventory.closed())
        parts = inventory.parts
        # The first release's readers fail when the store says that it cannot vouch for a snapshot.
        outdated = self.session.transact(self._has_older_readers)
        if parts.ours and outdated:
            self.publish()
        if not parts.fit(self.entry):
            if parts.ours and not parts.renewable:
                building.take_down(self.session, parts.store)
            if not due and not parts.renewable:
                return
            self.session.transact(partial(self._create, parts))
        sampler, lookout = Sampler(inventory.survey), Lookout(self.session, self.dsn, self._warn)

        def new_packer() -> Packer:
            parts, ground = self._secured_store()
            sealer = LeafSealer(self.session, self.entry, parts, ground, sampler, lookout)
            return Packer(sealer, self._warn)

        # Starting over can change the ground.
        self.forgotten += self.session.transact(lambda: new_packer().start_over_if_lost())
        packer = self.session.transact(new_packer)
        sealer = packer.sealer
        # A due leaf's trigger is replaced, which unlike a drop holds up no reader.
        replaced = {leaf.oid for leaf in due}
        spent = [seal for seal in inventory.broken if seal.oid not in replaced]
        self._each("releasing", [(s.leaf, partial(self._release, sealer, s)) for s in spent])
        published, sealed = time.monotonic(), 0
        for batch in _batches(due, inventory.survey.rows() if due else {}):
            # A leaf whose trigger is replaced is visited by every miss until the next publication.
            if time.monotonic() > published + _PUBLISH_EVERY:
                self.publish()
                published = time.monotonic()
            work = [(leaf.name, partial(self._seal, sealer, leaf)) for leaf in batch]
            self._each("sealing", work, sealed, len(due))
            self._pack(packer)
            sealed += len(batch)
        # A failed leaf keeps its trigger, and readers may trust a seal that we take for broken.
        if any(leaf.outcome == "failed" for leaf in self.leaves):
            self.publish()
        self._forget(packer)
        folded = False
        with self._optional("late strays were not packed"), lookout.transaction():
            folded = packer.fold()
        self._merge(packer, merging.AT_REST)
        if due or self.forgotten or folded:
            self._vacuum(sealer.parts)

    def _has_older_readers(self) -> bool:
        found = (function.stamp for function in stamps.read(self.session, self.entry))
        return any(stamp and stamp.revision < stamps.REVISION for stamp in found)

    def _checked_inventory(self) -> SealInventory:
        session, entry = self.session, self.entry
        parts = StoreParts.read(session, Store.of(entry))
        catalog = Catalog(session)
        survey = Survey.of(catalog, catalog_layout.describe(catalog, entry))
        inventory = SealInventory.take(
            survey, entry, parts, catalog_seals.read(session, entry, parts)
        )
        building.check_id(session, entry, survey.layout.id)
        building.check_store(session, entry, parts)
        return inventory

    def _create(self, old: StoreParts) -> None:
        building.create(self.session, self.entry)
        parts = StoreParts.read(self.session, old.store)
        names = self.session.row("seals/size", parts.oid(old.store.strays)).publications
        if names and not old.renewable:
            self.warnings.append(
                f"the new table {old.store.strays} is in the publication {some(names)}; "
                "create it on the subscribers too, or replication will stop"
            )

    def _secured_store(self) -> tuple[StoreParts, catalog_seals.Versions]:
        session, store = self.session, Store.of(self.entry)
        session.lock([store.lock_key])
        parts = StoreParts.read(session, store)
        if not parts.fit(self.entry):
            raise store_changed(parts)
        building.shut_out_intruders(session, parts)
        return parts, catalog_seals.ground(session, self.entry, parts)

    def _seal(self, sealer: LeafSealer, leaf: Leaf) -> LeafSeal | None:
        if not (made := sealer.seal(leaf)):
            return None
        seal, strays = made
        if strays is Filling.TOO_MANY:
            self._unpacked.append(seal)
        if isinstance(strays, Filling):
            return None
        return LeafSeal.of(leaf.name, "sealed", seal.ends, strays)

    def _pack(self, packer: Packer) -> None:
        """All in one run if that works, and else one by one, so that a leaf fails alone."""

        def pack(*seals: Seal) -> None:
            with packer.sealer.lookout.transaction():
                made = packer.pack(seals)
            self.leaves += [LeafSeal.of(s.leaf, "sealed", s.ends, n) for s, n in made]
            self._merge(packer, merging.WHILE_SEALING)

        seals, self._unpacked = self._unpacked, []
        for _ in range(2 if len(seals) > 1 else 0):
            with suppress(DatabaseError):
                return pack(*seals)
        return self._each("packing", [(seal.leaf, partial(pack, seal)) for seal in seals])

    def _merge(self, packer: Packer, most: int) -> None:
        with self._optional("runs were not merged"):
            merged = True
            while merged:
                packer.drop_unused()
                with packer.sealer.lookout.transaction():
                    merged = packer.merge(most)

    def _release(self, sealer: LeafSealer, seal: Seal) -> LeafSeal | None:
        with self.session.transaction():
            if sealer.unbroken(seal.oid):
                return None
            self.session.set(lock_timeout=building.BRIEFLY)
            disarm(self.session, sealer.parts, seal.oid)
        return LeafSeal(str(seal.leaf), "released")

    def _forget(self, packer: Packer) -> None:
        with self._optional("old strays were kept"), packer.sealer.lookout.transaction():
            self.forgotten += packer.forget()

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

    def _vacuum(self, parts: StoreParts) -> None:
        with self.session.guarded():
            self.session.execute(template("seals/vacuum", store=parts.store))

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
                    log.log(self.progress_level, "%s leaf %d of %d, %s", verb, n, total, leaf)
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
