"""Seals, whether they still hold, and the runs that hold their strays.

A seal's number is a hash of the versions of the catalog rows that it rests on. PostgreSQL never
gives a row an old version back, so a seal that has once been broken stays broken.
"""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from leafprobe.catalog import marks as catalog_marks
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.marks import Marks
from leafprobe.catalog.store import RUN, StorePart, StoreParts
from leafprobe.database import Row, Session
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.sqlfiles import template

Ends = tuple[str, str]  # of a range, as SQL constants; the second is not in it


class Run(NamedTuple):
    name: Name
    gate: Name  # the view through which readers see it
    oid: int
    turn: int  # the transaction that made it
    buckets: int
    seals: tuple[int | None, ...]  # by slot, and None where the seal has gone
    counts: tuple[int, ...]  # of each slot's strays

    @property
    def strays(self) -> int:
        return sum(n for seal, n in zip(self.seals, self.counts, strict=True) if seal is not None)


def listed_runs(parts: StoreParts) -> list[Run]:
    """Those that readers could use, going by their stamps."""
    return [run for part in parts.ours if part.kind == RUN and (run := _run(parts, part))]


def needed_runs(runs: Iterable[Run], seals: Collection[int | None]) -> tuple[Run, ...]:
    """Each of these seals in the newest run that has it, and no other seal. The newest first."""
    left, found = set(seals), []
    for run in sorted(runs, key=lambda run: -run.turn):
        if not left.isdisjoint(run.seals):
            found.append(run._replace(seals=tuple(s if s in left else None for s in run.seals)))
            left.difference_update(run.seals)
    return tuple(found)


def _run(parts: StoreParts, part: StorePart) -> Run | None:
    stamp, store = part.stamp, parts.store
    try:
        slots = [(int(seal), int(count)) for seal, count in stamp["seals"]]
        name, gate = store.run(stamp["run"]), store.gate(stamp["run"])
        numbers = part.oid, int(stamp["turn"]), int(stamp["buckets"])
    except (KeyError, TypeError, ValueError):
        return None
    view = parts.named(gate)
    if not (
        part.name == name and part.readable and view and view.readable and view.owner == part.owner
    ):
        return None
    return Run(name, gate, *numbers, tuple(s for s, _ in slots), tuple(n for _, n in slots))


@dataclass(frozen=True)
class Seal:
    """Our triggers on a leaf, or on a table that was one."""

    oid: int
    leaf: Name
    number: int | None  # None once it is broken
    mark: int | None  # None if it was made under another tag
    armed: int  # the version of its triggers
    attached: list[list[int]]  # each OID on its path, with the version of its attachment
    ends: Ends | None = None  # None for a directory
    made_at: int = 0  # in seconds since 1970
    reopenings: int = 0  # how many seals in a row the leaf has reopened soon, before this one
    may_change: bool = True
    outdated: bool = False  # of an older format


@dataclass(frozen=True)
class Seals:
    """All that a sealed publication needs from the catalog."""

    parts: StoreParts
    fingerprint: Row
    found: tuple[Seal, ...]
    runs: tuple[Run, ...]  # the newest first
    marks: Marks

    @cached_property
    def complete(self) -> dict[int, Seal]:
        listed = {number for run in self.runs for number in run.seals if number is not None}
        return {seal.oid: seal for seal in self.found if seal.number in listed}

    @property
    def holding(self) -> dict[int, Seal]:
        """Those that readers go by. They find out for themselves which have been reopened."""
        return {} if self.marks.void else self.complete

    @cached_property
    def marked(self) -> dict[int, Seal]:
        return {s.oid: s for s in self.found if s.mark is not None and self.marks.is_set(s.mark)}

    @cached_property
    def reopened(self) -> dict[int, Seal]:
        return {oid: seal for oid, seal in self.marked.items() if oid in self.complete}

    @property
    def newest(self) -> Run:
        """Runs are made one at a time, so a snapshot that sees this one sees them all."""
        return self.runs[0]

    @property
    def digest(self) -> str:
        if not self.holding:
            return ""
        found = [(run.oid, run.seals) for run in self.runs]
        return f"{hashed(tuple(self.fingerprint), found):016x}"


def read(session: Session, entry: LocatedEntry, parts: StoreParts) -> Seals | None:
    """None without a store that fits."""
    if not parts.fit(session, entry):
        return None
    id_ = parse_identifier(entry.config.id)
    fingerprint = session.row("seals/fingerprint", entry.table.oid, id_)
    found = triggers(session, parts)
    return Seals(
        parts, fingerprint, tuple(found), runs(session, parts, found), marks(session, parts)
    )


def runs(session: Session, parts: StoreParts, seals: list[Seal]) -> tuple[Run, ...]:
    listed = listed_runs(parts)
    sizes = session.rows("seals/sizes", [run.oid for run in listed], None, None)
    filled = {size.oid for size in sizes if size.filled}
    unbroken = {seal.number for seal in seals} - {None}
    return needed_runs((run for run in listed if run.oid in filled), unbroken)


def marks(session: Session, parts: StoreParts) -> Marks:
    (fuse,) = session.execute(template("seals/fuse", store=parts.store))
    rows = session.rows("seals/values", [word.oid for word in parts.words.values()])
    words = {index: row.val or 0 for index, row in zip(parts.words, rows, strict=True)}
    labelled = all(
        value & catalog_marks.LABEL == catalog_marks.label(parts.tag, index)
        for index, value in words.items()
    )
    return Marks(words, void=not labelled or fuse.tag != parts.tag)


def triggers(session: Session, parts: StoreParts, leaves: list[int] | None = None) -> list[Seal]:
    given = parts.trigger_functions, leaves, parts.tag, parts.word_oids
    current = parts.oid(parts.store.reopen)
    return [_seal(row, current in row.functions) for row in session.rows("seals/triggers", *given)]


def arguments(row: Row) -> list[str]:
    """A trigger's: the tag, mark, number, word, time and reopenings, and a range's ends."""
    return bytes(row.tgargs).decode(errors="replace").split("\0")[:-1]


def hashed(*values: object) -> int:
    """It fits a bigint."""
    return int.from_bytes(hashlib.sha256(repr(values).encode()).digest()[:8]) >> 1


def _seal(row: Row, is_current: bool) -> Seal:
    given = arguments(row) if is_current else []
    made_at, reopenings = (int(n) if n.isdecimal() else 0 for n in [*given[4:6], "", ""][:2])
    return Seal(
        oid=row.oid,
        leaf=Name(row.nspname, row.relname),
        number=row.seal,
        mark=row.mark,
        armed=row.armed,
        attached=row.attached,
        ends=(given[6], given[7]) if len(given) == 8 else None,
        made_at=made_at,
        reopenings=reopenings,
        may_change=row.may_change,
        outdated=not is_current,
    )
