"""Sealing one leaf, in two transactions: the trigger, and then the strays from before it.

Each looks at the catalog again under the store's lock, so a run can stop anywhere, and several
can overlap. A leaf with many strays gets its second transaction from `packing`.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.seals import Ends, Seal
from leafprobe.catalog.store import StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.database import Session
from leafprobe.errors import BusyError, DatabaseError, LeafprobeError
from leafprobe.probing.ids import Line
from leafprobe.seals import building
from leafprobe.seals.lookout import Lookout
from leafprobe.seals.sampling import Sampler
from leafprobe.sqltext.names import spell
from leafprobe.sqltext.sqlfiles import template

# Up to this many strays of a leaf are rows of the strays table. More go into a run.
FEW = 128


class Filling(Enum):
    NEEDLESS = auto()  # someone else has completed the seal
    TOO_MANY = auto()


@dataclass(frozen=True)
class LeafSealer:
    session: Session
    entry: LocatedEntry
    parts: StoreParts
    ground: catalog_seals.Versions  # as it was when the parts were found to fit
    sampler: Sampler
    lookout: Lookout

    def seal(self, leaf: Leaf) -> tuple[Seal, int | Filling] | None:
        """The seal and its strays, or why none were recorded. None if the leaf has gone."""
        with self.lookout.transaction():
            seal = self.unbroken(leaf.oid)
            if (seal is None or seal.inherited) and not self._arm(leaf):
                return None
        with self.lookout.transaction():
            if (seal := self.unbroken(leaf.oid)) is None:
                raise leaf_changed()
            return seal, self._fill(seal)

    def unbroken(self, oid: int) -> Seal | None:
        """The seal on a relation, if it holds. No other sealer runs until the transaction ends."""
        self.hold_store()
        found = catalog_seals.triggers(self.session, self.parts, self.ground, oid)
        return next((seal for seal in found if seal.number is not None), None)

    def hold_store(self) -> None:
        self.session.lock([self.parts.store.lock_key])
        self.check_ground()

    def check_ground(self) -> None:
        """This run must not go on once the store has been renewed, or the id is not what it was.

        Statements know the id by its name, and only a lock on their leaf keeps that still. So
        whatever relies on the name calls this again once it has that lock.
        """
        id_ = self.sampler.survey.layout.id
        now = self.session.rows("seals/id_column", self.entry.table.oid, id_.name)
        same = any(c.type_oid == id_.type_oid and not (c.is_generated or c.is_loose) for c in now)
        if not same or catalog_seals.ground(self.session, self.entry, self.parts) != self.ground:
            raise store_changed(self.parts)

    def _arm(self, leaf: Leaf) -> bool:
        """False if the leaf is no longer one of the table's."""
        session, store = self.session, self.parts.store
        ends = self.sampler.choose(leaf).ends
        id_, add = self.sampler.survey.layout.id.name, self.parts.oid(store.add)
        table = self.entry.table.oid
        look = partial(session.row, "seals/arming", leaf.oid, store.trigger, add, id_, table)
        row = look()
        if not row.in_tree:
            return False
        if row.rival:
            raise DatabaseError(
                f"another trigger is called {spell(store.trigger)}; if leafprobe made it before "
                "the table moved, run uninstall with the table's old name"
            )
        number = catalog_seals.number(self.ground, row.attached, row.armed, ends)
        session.set(lock_timeout=building.BRIEFLY)
        given = {"leaf": leaf.name, "number": number, "ends": ends, "column": row.column_number}
        session.execute(self.render("seals/arm", replace=row.trigger_oid is not None, **given))
        # Nothing locked the leaf until now, and DDL goes by names. A trigger on another table, or
        # for another column, would reject writes or miss strays, so it must not be committed.
        after = look()
        if after != row._replace(done=True, trigger_oid=row.trigger_oid or after.trigger_oid):
            raise leaf_changed()
        self.check_ground()
        return True

    def _fill(self, seal: Seal) -> int | Filling:
        """Writers that came before the trigger have ended, so this snapshot has all their rows."""
        session = self.session
        if session.execute(self.render("seals/is_complete"), seal.number):
            return Filling.NEEDLESS
        building.unguard(session, seal.number)
        sql = self.render("seals/fill", seal=seal, whole_ends=self.whole(seal.ends))
        if not (rows := session.execute(sql, seal.number, seal.oid, FEW)):
            raise leaf_changed()
        self.check_ground()
        return int(rows[0].strays) if rows[0].few else Filling.TOO_MANY

    def whole(self, ends: Ends | None) -> list[int]:
        """The same ends as integers, with which the server can use an integer id's index."""
        if not ends or Line.of(self.sampler.survey.layout.id) is not Line.NUMBER:
            return []
        return [math.ceil(Line.NUMBER.point(end)) for end in ends]

    def render(self, name: str, /, **context: object) -> str:
        id_, line = self.sampler.survey.layout.id, self.sampler.line
        return template(name, store=self.parts.store, id=id_, line=line, **context)


def store_changed(parts: StoreParts) -> LeafprobeError:
    return LeafprobeError(
        f"{parts.store.strays} or the id column was changed during the run",
        "run leafprobe seal again, once no other sealer has another config for these readers",
    )


def leaf_changed() -> BusyError:
    return BusyError("it was replaced, or got row-level security, while it was being sealed")
