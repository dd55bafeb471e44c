"""The steps of a seal: its triggers, and then the run that holds its strays.

Each step looks at the catalog again under the store's lock, so a sealer can stop anywhere, and
several can overlap. A run never changes, and its stamp says what it holds.
"""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from leafprobe.catalog import marks
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.seals import (
    Run,
    Seal,
    TriggerArguments,
    filled_runs,
    listed_runs,
    needed_runs,
    read_fuse,
    read_triggers,
)
from leafprobe.catalog.store import RUN, TAG_LENGTH, StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.database import Session
from leafprobe.errors import BusyError, DatabaseError, LeafprobeError
from leafprobe.probing.ids import Line
from leafprobe.seals.ranges import Sampler
from leafprobe.seals.store import BRIEFLY, make_sequence, restamp
from leafprobe.sqltext.names import spell

AT_REST = 4
WHILE_SEALING = 12
_SLOTS = 32767
# Runs with this many strays in all are merged in about a second.
_CHEAP = 1_000_000


@dataclass
class Sealer:
    session: Session
    entry: LocatedEntry
    parts: StoreParts  # as they were last read
    sampler: Sampler
    _word: int = 1  # the first that may have a mark to spare
    _added: bool = False

    def hold_store(self) -> None:
        """No other sealer runs until the transaction ends."""
        self.session.lock([self.parts.store.lock_key])
        self._check_ground()

    def read_parts(self) -> StoreParts:
        parts = StoreParts.read(self.session, self.parts.store)
        if parts.tag != self.parts.tag or not parts.fit(self.session, self.entry):
            raise self._store_changed()
        self.parts = parts
        return parts

    def unbroken(self, leaves: list[int] | None = None) -> list[Seal]:
        found = read_triggers(self.session, self.parts, leaves)
        # Another sealer may have added a word.
        if any(s.mark is not None and marks.word_of(s.mark) not in self.parts.words for s in found):
            found = read_triggers(self.session, self.read_parts(), leaves)
        return [seal for seal in found if seal.number is not None]

    def arm(self, leaf: Leaf, old: Seal | None, reopenings: int) -> bool:
        """Replace the seal `old`, unless another sealer has. False if the leaf has gone."""
        self.hold_store()
        if any(old is None or now.number != old.number for now in self.unbroken([leaf.oid])):
            return True
        session, id_ = self.session, self.sampler.survey.layout.id.name
        (ends, _), mark = self.sampler.choose(leaf), self._spare_mark()
        parts, index = self.parts, marks.word_of(mark)
        names, word = list(parts.store.triggers.values()), parts.words[index].oid
        given = leaf.oid, self.entry.table.oid, id_, names, parts.trigger_functions, parts.tag, word
        look = partial(session.row, "seals/arming", *given, parts.oid(parts.store.reopen))
        row = look()
        if not row.in_tree:
            return False
        if row.rival:
            raise DatabaseError(
                f"another trigger is called {spell(row.rival)}; if leafprobe made it before "
                "the table moved, run uninstall with the table's old name"
            )
        numbers = parts.tag, mark, row.seal, word, row.made_at, reopenings
        session.set(lock_timeout=BRIEFLY)
        self._run(
            "seals/arm",
            leaf=leaf.name,
            ends=ends,
            replaced=row.triggers,
            may_call=row.may_call,
            word=word,
            label=marks.label(parts.tag, index),
            mask=marks.mask(mark),
            arguments=TriggerArguments(*numbers, *(ends or ())),
        )
        # Nothing locked the leaf until now, and DDL goes by names. A trigger on another table, or
        # for another column, would miss late rows, so it must not be committed.
        after = look()
        if after != row._replace(done=True, may_call=True, triggers=after.triggers | row.triggers):
            raise _leaf_changed()
        self._check_ground()
        return True

    def pack(self, leaves: list[int]) -> list[tuple[Seal, int]]:
        """Complete those that still need it, in one new run. Returns the strays of each.

        Writers that came before the triggers have ended, so a snapshot from now has all their rows.
        """
        session = self.session
        self.hold_store()
        parts, seals = self.read_parts(), self.unbroken(leaves)
        done = {seal for run in needed_runs(session, parts, seals) for seal in run.seals}
        if not (due := [seal for seal in seals if seal.number not in done]):
            return []
        # The snapshot that reads the leaves has to be younger than their locks.
        session.run("seals/lock_leaves", seals=due)
        if not session.value("seals/readable", [str(s.leaf) for s in due], [s.oid for s in due]):
            raise _leaf_changed()
        self._check_ground()
        # With the same ends as integers, the server can use an integer id's index.
        whole = Line.of(self.sampler.survey.layout.id) is Line.NUMBER
        sources = [
            (seal, [math.ceil(Line.NUMBER.point(end)) for end in seal.ends or () if whole])
            for seal in due
        ]
        strays = self._build([seal.number for seal in due], leaves=sources, merged=())
        return [(seal, strays[seal.number]) for seal in due]

    def merge(self, most: int) -> bool:
        """Take a step towards `most` runs. False if there is none to take."""
        if not (old := _to_merge(self._needed(), most)):
            return False
        strays = {seal: count for run in old for seal, count in run.strays_by_seal.items()}
        slots = {seal: slot for slot, seal in enumerate(strays, 1)}
        merged = [(run, [slots.get(seal) for seal in run.seals]) for run in old]
        if self._build(list(strays), leaves=(), merged=merged) != strays:
            raise BusyError("a run was emptied while it was being merged")
        return True

    def disown_empty(self) -> bool:
        """Take the list from each run that has lost its rows, so that its seals are filled anew."""
        session = self.session
        self.hold_store()
        runs = filled_runs(session, self.read_parts())
        empty = [r for r in runs if not session.run("seals/packed", name=r.name)]
        for run in empty:
            restamp(session, self.entry, RUN, run.name)
        return bool(empty)

    def drop_unused(self) -> int:
        """Call it once the readers are published without them. Returns how many strays they had."""
        session, needed = self.session, self._needed()
        used = {name for run in needed for name in (run.name, run.gate)}
        views = [p for p in self.parts.ours if p.kind in ("VIEW", RUN) and not p.is_outdated]
        unused = [part for part in views if part.name not in used]
        if not unused or session.rows("seals/dumping"):
            return 0
        session.set(lock_timeout=BRIEFLY)
        for part in unused:
            session.run("seals/drop", part=part)
        live = {seal for run in needed for seal in run.seals}
        gone = (run for run in listed_runs(self.parts) if run.name not in used)
        pairs = {pair for run in gone for pair in run.strays_by_seal.items()}
        return sum(count for seal, count in pairs if seal not in live)

    def shut_out_outsiders(self) -> None:
        session, parts = self.session, self.parts
        runs = {part.oid: part.name for part in parts.ours if part.kind == RUN}
        for size in session.rows("seals/sizes", list(runs), self.entry.table.oid, parts.column):
            if roles := size.outsiders:
                session.run("seals/revoke", name=runs[size.oid], grantees=roles)

    def _check_ground(self) -> None:
        """A sealer must not go on once the store is void, or the id is not what it was.

        Statements know the id by its name, and only a lock on their leaf keeps that still. So
        whatever relies on the name calls this again once it has that lock.
        """
        session, id_ = self.session, self.sampler.survey.layout.id
        same = any(
            (c.attnum, c.type_oid) == (self.parts.column, id_.type_oid)
            and not (c.is_generated or c.is_loose)
            for c in session.rows("seals/id_column", self.entry.table.oid, id_.name)
        )
        if not same or read_fuse(session, self.parts.store) != self.parts.tag:
            raise self._store_changed()

    def _run(self, name: str, /, **context: object) -> None:
        id_, line = self.sampler.survey.layout.id, self.sampler.line
        self.session.run(name, store=self.parts.store, id=id_, line=line, marks=marks, **context)

    def _spare_mark(self) -> int:
        """One that is clear, and that no seal has."""
        session = self.session
        while True:
            index = self._word
            # A word that a transaction added is gone if that was rolled back.
            if self._added or index not in self.parts.words:
                self._added = index not in self.read_parts().words
                if self._added:
                    name, label = self.parts.store.word(index), marks.label(self.parts.tag, index)
                    make_sequence(session, self.entry, self.parts, name, label)
                    self.read_parts()
            oid = self.parts.words[index].oid
            value = session.value("seals/values", [oid]) or 0
            triggers = session.rows("seals/used_marks", oid)
            given = (TriggerArguments.parse(trigger.tgargs) for trigger in triggers)
            used = {arguments.mark for arguments in given if arguments.tag == self.parts.tag}
            for mark in range((index - 1) * marks.PER_WORD, index * marks.PER_WORD):
                if not value & marks.mask(mark) and mark not in used:
                    return mark
            self._word += 1

    def _needed(self) -> list[Run]:
        """Another sealer may have changed the runs since the last transaction."""
        self.hold_store()
        return needed_runs(self.session, self.read_parts(), self.unbroken())

    def _build(self, seals: Sequence[int | None], **source: object) -> dict[int | None, int]:
        """Returns the strays of each seal."""
        session, entry, parts = self.session, self.entry, self.parts
        store, tag = parts.store, secrets.token_hex(TAG_LENGTH // 2)
        maker = session.row("seals/maker", parts.oid(store.fuse))
        given = {"table": entry.table.oid, "column": parts.column, "stamp": store.stamp(entry)}
        session.set(work_mem="32MB", cursor_tuple_fraction="1")
        self._run("seals/pack", tag=tag, maker=maker, **given, **source)
        (made,) = session.run("seals/packed", name=store.run(tag))
        counts = dict(zip(made.slots, made.counts, strict=True))
        strays = {seal: counts.get(slot, 0) for slot, seal in enumerate(seals, 1)}
        stamp = {"run": tag, "turn": maker.turn, "buckets": made.buckets}
        restamp(session, entry, RUN, store.run(tag), **stamp, seals=list(strays.items()))
        return strays

    def _store_changed(self) -> LeafprobeError:
        return LeafprobeError(
            f"{self.parts.store.fuse}, another part of the store or the id was changed during the "
            "run",
            "run leafprobe seal again, once no other sealer has another config for these readers",
        )


def _leaf_changed() -> BusyError:
    return BusyError("it was replaced, or got row-level security, while it was being sealed")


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
