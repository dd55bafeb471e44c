"""Making, merging and retiring runs.

Each change is one transaction, which replaces both the function that reads the runs and the row of
the strays table that names them. A run that is no longer named is dropped afterwards.
"""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from leafprobe.catalog import runs as catalog_runs
from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.runs import Run
from leafprobe.catalog.seals import Seal
from leafprobe.catalog.store import RUN, StoreParts
from leafprobe.database import Session
from leafprobe.errors import BusyError
from leafprobe.seals import building, clearing, merging
from leafprobe.seals.leaves import LeafSealer, leaf_changed, store_changed
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import template

# Rows of the strays table are folded into a run from this many on, or this many repeats.
_MANY = 2000
_REPEATS = 50
_PUBLICATION_WAIT = "60s"


@dataclass(frozen=True)
class Packer:
    sealer: LeafSealer
    warn: Callable[[str], object]

    def start_over_if_lost(self) -> int:
        """Returns how many strays went.

        With one run lost, every seal is filled again. A reader checks only that the newest seal it
        knows is complete, and would go on trusting the others.
        """
        parts = self._hold()
        if not self._lost(parts):
            return 0
        self._switch(parts, [])
        # A reader that has planned its check does not look at the complete seals again.
        self._session.execute(template("seals/unsettle", store=parts.store))
        try:
            gone = clearing.clear(self._session, parts, (), self.warn)
        except BusyError:
            # The old strays do no harm, but no seal may count as complete without its run.
            self._session.execute(template("seals/reopen", store=parts.store))
            gone = 0
        return gone + sum(run.strays for run in parts.runs)

    def pack(self, seals: Sequence[Seal]) -> list[tuple[Seal, int]]:
        """Complete those that still need it, in one new run. Returns the strays of each."""
        session, parts = self._session, self._hold_whole()
        wanted = {seal.number for seal in seals} - self._complete(parts)
        due = [seal for seal in self._unbroken() if seal.number in wanted]
        if not due:
            return []
        # The snapshot that reads the leaves has to be younger than their locks.
        session.execute(template("seals/lock_leaves", seals=due))
        names, oids = [identifier(seal.leaf) for seal in due], [seal.oid for seal in due]
        if not session.row("seals/readable", names, oids).readable:
            raise leaf_changed()
        self.sealer.check_ground()
        numbers = [seal.number for seal in due]
        run = self._build(parts, numbers, leaves=[(x, self.sealer.whole(x.ends)) for x in due])
        self._switch(parts, [*parts.runs, run], numbers)
        return list(zip(due, run.counts, strict=True))

    def forget(self) -> int:
        """Let go of the strays of seals that are broken or gone. Returns how many there were."""
        parts = self._hold_whole()
        live = {seal.number for seal in self._unbroken() if seal.number is not None}
        runs = [
            run._replace(seals=tuple(seal if seal in live else None for seal in run.seals))
            for run in parts.runs
        ]
        if (kept := tuple(run for run in runs if run.strays)) != parts.runs:
            self._switch(parts, kept)
        gone = sum(run.strays for run in parts.runs) - sum(run.strays for run in kept)
        return gone + clearing.clear(self._session, parts, live, self.warn)

    def fold(self) -> bool:
        """Move the rows of the strays table into a run, if they are many or repeated."""
        session, parts = self._session, self._hold_whole()
        seals = self._unbroken()
        own = self._complete(parts) & {seal.number for seal in seals if not seal.inherited}
        (late,) = session.execute(template("seals/late", store=parts.store), list(own))
        if late.strays < _MANY and late.repeats < _REPEATS:
            return False
        run = self._build(parts, late.seals, late=True)
        self._switch(parts, [*parts.runs, run])
        live = {seal.number for seal in seals if seal.number is not None}
        clearing.clear(session, parts, live, self.warn, run, late.horizon)
        return True

    def merge(self, most: int) -> bool:
        """Take a step towards `most` runs. False if there is none to take."""
        parts = self._hold_whole()
        if not (old := merging.choose(parts.runs, most)):
            return False
        numbers = sorted({seal for run in old for seal in run.seals if seal is not None})
        slots: dict[int | None, int] = {seal: slot for slot, seal in enumerate(numbers, 1)}
        merged = [(run, [slots.get(seal) for seal in run.seals]) for run in old]
        new = self._build(parts, numbers, merged=merged)
        self._switch(parts, [*(run for run in parts.runs if run not in old), new])
        return True

    def drop_unused(self) -> None:
        """One that a transaction still holds is left for the next time."""
        session = self._session
        with suppress(BusyError), session.transaction():
            parts = self._hold()
            used = {run.oid for run in parts.runs}
            session.set(lock_timeout=building.BRIEFLY)
            for part in parts.ours:
                if part.kind == RUN and part.oid not in used:
                    session.execute(template("seals/drop", part=part))

    @property
    def _session(self) -> Session:
        return self.sealer.session

    def _hold(self) -> StoreParts:
        """Another sealer may have changed the runs since the last transaction."""
        self.sealer.hold_store()
        parts = StoreParts.read(self._session, self.sealer.parts.store)
        if not parts.fit(self.sealer.entry):
            raise store_changed(parts)
        return parts

    def _hold_whole(self) -> StoreParts:
        """The check also locks the runs, so none can be emptied before it is merged."""
        parts = self._hold()
        if self._lost(parts):
            raise store_changed(parts)
        return parts

    def _lost(self, parts: StoreParts) -> bool:
        named = self._session.execute(template("seals/names_runs", store=parts.store))
        return bool(parts.runs or named) and not self._complete(parts)

    def _complete(self, parts: StoreParts) -> set[int | None]:
        rows = self._session.execute(template("seals/complete", store=parts.store))
        return {row.seal for row in rows}

    def _unbroken(self) -> list[Seal]:
        found = catalog_seals.triggers(self._session, self.sealer.parts, self.sealer.ground)
        return [seal for seal in found if seal.number is not None]

    def _build(self, parts: StoreParts, seals: Sequence[int | None], **source: object) -> Run:
        session, store, tag = self._session, parts.store, secrets.token_hex(4)
        context = {
            "name": store.run(tag),
            "seals": seals,
            "stamp": store.stamp(self.sealer.entry),
            "grantees": [row.grantee for row in session.rows("seals/grantees")],
            "owner": session.row("seals/size", parts.oid(store.strays)).owner_name,
            "leaves": (),
            "late": False,
            "merged": (),
        }
        session.set(work_mem="32MB", cursor_tuple_fraction="1")
        session.execute(self.sealer.render("seals/pack", **context | source))
        (made,) = session.execute(template("seals/packed", name=store.run(tag)))
        found = dict(zip(made.slots, made.counts, strict=True))
        counts = tuple(found.get(slot, 0) for slot in range(1, len(seals) + 1))
        return Run(store.run(tag), tag, made.oid, made.buckets, tuple(seals), counts)

    def _switch(
        self, parts: StoreParts, runs: Sequence[Run], completed: Sequence[int | None] = ()
    ) -> None:
        session, store, entry = self._session, parts.store, self.sealer.entry
        # A publication that saw half of this change would take every seal for lost.
        with session.briefly(_PUBLICATION_WAIT):
            session.lock([entry.lock_key])
        bodies = {store.find: parts.bodies(entry, runs)[store.find]}
        session.execute(
            template("seals/functions", store=store, bodies=bodies, stamp=store.stamp(entry))
        )
        edition = catalog_runs.edition(runs)
        session.execute(
            template("seals/switch", store=store, completed=list(completed), edition=edition)
        )
