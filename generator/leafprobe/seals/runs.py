"""Making, merging and dropping runs. A run never changes, and its stamp says what it holds."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.seals import Ends, Run, Seal, listed_runs
from leafprobe.catalog.store import RUN, TAG_LENGTH
from leafprobe.database import Session
from leafprobe.errors import BusyError
from leafprobe.probing.ids import Line
from leafprobe.seals.store import BRIEFLY, restamp
from leafprobe.seals.triggers import Sealer, leaf_changed
from leafprobe.sqltext.sqlfiles import template

AT_REST = 4
WHILE_SEALING = 12
_SLOTS = 32767
# Runs with this many strays in all are merged in about a second.
_CHEAP = 1_000_000


@dataclass(frozen=True)
class Packer:
    sealer: Sealer

    def pack(self, leaves: list[int]) -> list[tuple[Seal, int]]:
        """Complete those that still need it, in one new run. Returns the strays of each.

        Writers that came before the triggers have ended, so a snapshot from now has all their rows.
        """
        session = self._session
        self.sealer.hold_store()
        parts = self.sealer.read_parts()
        seals = self.sealer.unbroken(leaves)
        done = {seal for run in catalog_seals.runs(session, parts, seals) for seal in run.seals}
        if not (due := [seal for seal in seals if seal.number not in done]):
            return []
        # The snapshot that reads the leaves has to be younger than their locks.
        session.execute(template("seals/lock_leaves", seals=due))
        names, oids = [str(seal.leaf) for seal in due], [seal.oid for seal in due]
        if not session.row("seals/readable", names, oids).readable:
            raise leaf_changed()
        self.sealer.check_ground()
        sources = [(seal, self._whole(seal.ends)) for seal in due]
        counts = self._build([seal.number for seal in due], leaves=sources, merged=())
        return list(zip(due, counts, strict=True))

    def merge(self, most: int) -> bool:
        """Take a step towards `most` runs. False if there is none to take."""
        if not (old := _to_merge(self._needed(), most)):
            return False
        pairs = (pair for run in old for pair in zip(run.seals, run.counts, strict=True))
        counts = {seal: count for seal, count in pairs if seal is not None}
        slots: dict[int | None, int] = {seal: slot for slot, seal in enumerate(counts, 1)}
        merged = [(run, [slots.get(seal) for seal in run.seals]) for run in old]
        if self._build(list(counts), leaves=(), merged=merged) != list(counts.values()):
            raise BusyError("a run was emptied while it was being merged")
        return True

    def disown_empty(self) -> bool:
        """Take the list from each run that has lost its rows, so that its seals are filled anew."""
        sealer = self.sealer
        sealer.hold_store()
        runs = listed_runs(sealer.read_parts())
        sizes = self._session.rows("seals/sizes", [run.oid for run in runs], None, None)
        filled = {size.oid for size in sizes if size.filled}
        empty = [
            run
            for run in runs
            if run.oid in filled
            and not self._session.execute(template("seals/packed", name=run.name))
        ]
        for run in empty:
            restamp(self._session, sealer.entry, RUN, run.name)
        return bool(empty)

    def drop_unused(self) -> int:
        """Call it once the readers are published without them. Returns how many strays they had."""
        session, needed = self._session, self._needed()
        used = {name for run in needed for name in (run.name, run.gate)}
        parts = self.sealer.parts
        views = [part for part in parts.ours if part.kind in ("VIEW", RUN) and not part.is_outdated]
        unused = [part for part in views if part.name not in used]
        if not unused or session.rows("seals/dumping"):
            return 0
        session.set(lock_timeout=BRIEFLY)
        for part in unused:
            session.execute(template("seals/drop", part=part))
        live = {seal for run in needed for seal in run.seals}
        gone = (run for run in listed_runs(parts) if run.name not in used)
        pairs = {pair for run in gone for pair in zip(run.seals, run.counts, strict=True)}
        return sum(count for seal, count in pairs if seal not in live)

    def shut_out_outsiders(self) -> None:
        sealer = self.sealer
        runs = {part.oid: part.name for part in sealer.parts.ours if part.kind == RUN}
        given = list(runs), sealer.entry.table.oid, sealer.column
        for size in self._session.rows("seals/sizes", *given):
            if size.outsiders:
                sql = template("seals/revoke", name=runs[size.oid], grantees=size.outsiders)
                self._session.execute(sql)

    @property
    def _session(self) -> Session:
        return self.sealer.session

    def _needed(self) -> tuple[Run, ...]:
        """Another sealer may have changed the runs since the last transaction."""
        self.sealer.hold_store()
        parts = self.sealer.read_parts()
        return catalog_seals.runs(self._session, parts, self.sealer.unbroken())

    def _whole(self, ends: Ends | None) -> list[int]:
        """The same ends as integers, with which the server can use an integer id's index."""
        if not ends or Line.of(self.sealer.sampler.survey.layout.id) is not Line.NUMBER:
            return []
        return [math.ceil(Line.NUMBER.point(end)) for end in ends]

    def _build(self, seals: Sequence[int | None], **source: object) -> list[int]:
        """Returns the strays of each seal."""
        session, sealer, tag = self._session, self.sealer, secrets.token_hex(TAG_LENGTH // 2)
        store, entry = sealer.parts.store, sealer.entry
        maker = session.row("seals/maker", sealer.parts.oid(store.fuse))
        given = {"table": entry.table.oid, "column": sealer.column, "stamp": store.stamp(entry)}
        session.set(work_mem="32MB", cursor_tuple_fraction="1")
        session.execute(sealer.render("seals/pack", tag=tag, maker=maker, **given, **source))
        (made,) = session.execute(template("seals/packed", name=store.run(tag)))
        found = dict(zip(made.slots, made.counts, strict=True))
        counts = [found.get(slot, 0) for slot in range(1, len(seals) + 1)]
        listed = {
            "turn": maker.turn,
            "buckets": made.buckets,
            "seals": [*zip(seals, counts, strict=True)],
        }
        restamp(session, entry, RUN, store.run(tag), run=tag, **listed)
        return counts


def _to_merge(runs: Sequence[Run], most: int) -> list[Run]:
    """Those to make into one next, if any."""
    smallest = sorted(runs, key=lambda run: run.strays)
    cheap = most == AT_REST and len(runs) > 1 and smallest[0].strays + smallest[1].strays <= _CHEAP
    if len(runs) <= most and not cheap:
        # Waiting until most of a run is dead keeps the WAL below the size of what has gone.
        return [run for run in runs if 2 * run.strays < sum(run.counts)][:1]
    chosen: list[Run] = []
    for run in smallest:
        # A large run is left alone until the small ones together come near it.
        taken = sum(other.strays for other in chosen)
        if len(chosen) > 1 and run.strays > max(taken, _CHEAP - taken):
            break
        if len({seal for other in (*chosen, run) for seal in other.seals}) <= _SLOTS:
            chosen.append(run)
    return chosen if len(chosen) > 1 else []
