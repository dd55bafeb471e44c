"""Bringing one table's seals up to date."""

import logging
import time
from collections.abc import Callable, Sequence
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
from leafprobe.database import Session
from leafprobe.errors import BusyError, DatabaseError, DeadlineError
from leafprobe.sampling.survey import Survey
from leafprobe.seals import building
from leafprobe.seals.inventory import SealInventory
from leafprobe.seals.leaves import LeafSealer, store_changed
from leafprobe.seals.sampling import Sampler
from leafprobe.sqltext.names import Name, some
from leafprobe.sqltext.sqlfiles import template

log = logging.getLogger("leafprobe")

_ROUNDS = 4
_REPORT_EVERY = 2
# A row of the strays table, and its entries in two indexes.
_BYTES_PER_STRAY = 80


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
    progress_level: int = logging.INFO
    leaves: list[LeafSeal] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    forgotten: int = 0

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
        inventory = self.session.transact(self._checked_inventory)
        due = inventory.unsealed(inventory.closed())
        parts = inventory.parts
        if not parts.fit(self.entry):
            if parts.ours and not parts.renewable:
                building.take_down(self.session, parts.store)
            if not due and not parts.renewable:
                return
            self.session.transact(partial(self._create, parts))
        parts, ground = self.session.transact(self._secured_store)
        sealer = LeafSealer(self.session, self.entry, parts, ground, Sampler(inventory.survey))
        # A due leaf's trigger is replaced, which unlike a drop holds up no reader.
        replaced = {leaf.oid for leaf in due}
        spent = [seal for seal in inventory.broken if seal.oid not in replaced]
        self._each("releasing", [(s.leaf, partial(self._release, sealer, s)) for s in spent])
        # First, so that new strays take the room of the old.
        self._forget(sealer)
        self._each("sealing", [(x.name, partial(self._seal, sealer, x)) for x in due])
        if any(leaf.strays for leaf in self.leaves):
            self._vacuum(parts)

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
        seal, strays = sealer.seal(leaf)
        return None if strays is None else LeafSeal.of(leaf.name, "sealed", seal.ends, strays)

    def _release(self, sealer: LeafSealer, seal: Seal) -> LeafSeal | None:
        with self.session.transaction():
            if sealer.unbroken(seal.oid):
                return None
            building.disarm(self.session, seal)
        return LeafSeal(str(seal.leaf), "released")

    def _forget(self, sealer: LeafSealer) -> None:
        """Delete the strays of seals that are broken or gone."""
        session, parts = self.session, sealer.parts

        def orphans() -> set[int]:
            sealer.hold_store()
            stored = {r.seal for r in session.execute(template("seals/numbers", store=parts.store))}
            return stored - {
                seal.number for seal in catalog_seals.triggers(session, parts, sealer.ground)
            }

        def delete(number: int) -> int:
            building.unguard(session, number)
            return int(session.execute(template("seals/forget", store=parts.store), number)[0][0])

        numbers = self.session.transact(orphans)
        self.forgotten = sum(self.session.transact(partial(delete, number)) for number in numbers)
        if numbers:
            self._vacuum(parts)

    def _vacuum(self, parts: StoreParts) -> None:
        with self.session.guarded():
            self.session.execute(template("seals/vacuum", store=parts.store))

    def _each(self, verb: str, work: Sequence[tuple[Name, Callable[[], LeafSeal | None]]]) -> None:
        """A leaf that fails does not stop the others. One that is busy gets further turns."""
        next_report = 0.0
        for turn in range(1, _ROUNDS + 1):
            busy = []
            for n, (leaf, step) in enumerate(work, 1):
                if time.monotonic() > next_report:
                    next_report = time.monotonic() + _REPORT_EVERY
                    log.log(self.progress_level, "%s leaf %d of %d, %s", verb, n, len(work), leaf)
                try:
                    self.leaves += filter(None, [step()])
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
