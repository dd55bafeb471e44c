"""A sealer's hold on the store, and the first step of a seal: its triggers.

Each step looks at the catalog again under the store's lock, so a sealer can stop anywhere, and
several can overlap.
"""

from dataclasses import dataclass
from functools import partial

from leafprobe.catalog import marks
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.seals import Seal, TriggerArguments, read_fuse, read_triggers
from leafprobe.catalog.store import StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.database import Session
from leafprobe.errors import BusyError, DatabaseError, LeafprobeError
from leafprobe.seals.ranges import Sampler
from leafprobe.seals.store import BRIEFLY, make_sequence
from leafprobe.sqltext.names import spell
from leafprobe.sqltext.sqlfiles import template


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
        self.check_ground()

    def read_parts(self) -> StoreParts:
        parts = StoreParts.read(self.session, self.parts.store)
        if parts.tag != self.parts.tag or not parts.fit(self.session, self.entry):
            raise self._store_changed()
        self.parts = parts
        return parts

    def check_ground(self) -> None:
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

    def unbroken(self, leaves: list[int] | None = None) -> list[Seal]:
        found = read_triggers(self.session, self.parts, leaves)
        # Another sealer may have added a word.
        if any(s.mark is not None and marks.word_of(s.mark) not in self.parts.words for s in found):
            found = read_triggers(self.session, self.read_parts(), leaves)
        return [seal for seal in found if seal.number is not None]

    def render(self, name: str, /, **context: object) -> str:
        id_, line = self.sampler.survey.layout.id, self.sampler.line
        return template(name, store=self.parts.store, id=id_, line=line, marks=marks, **context)

    def arm(self, leaf: Leaf, old: Seal | None, reopenings: int) -> bool:
        """Replace the seal `old`, unless another sealer has. False if the leaf has gone."""
        self.hold_store()
        if any(old is None or now.number != old.number for now in self.unbroken([leaf.oid])):
            return True
        session, id_ = self.session, self.sampler.survey.layout.id.name
        ends, mark = self.sampler.choose(leaf).ends, self._spare_mark()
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
        session.execute(
            self.render(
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
        )
        # Nothing locked the leaf until now, and DDL goes by names. A trigger on another table, or
        # for another column, would miss late rows, so it must not be committed.
        after = look()
        if after != row._replace(done=True, may_call=True, triggers=after.triggers | row.triggers):
            raise leaf_changed()
        self.check_ground()
        return True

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

    def _store_changed(self) -> LeafprobeError:
        return LeafprobeError(
            f"{self.parts.store.fuse}, another part of the store or the id was changed during the "
            "run",
            "run leafprobe seal again, once no other sealer has another config for these readers",
        )


def leaf_changed() -> BusyError:
    return BusyError("it was replaced, or got row-level security, while it was being sealed")
