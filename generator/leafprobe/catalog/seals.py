"""Seals, whether they still hold, and the runs that hold their strays.

A seal's number is a hash of the versions of the catalog rows that it rests on. PostgreSQL never
gives a row an old version back, so a seal that has once been broken stays broken.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import NamedTuple

from leafprobe.catalog import marks
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.store import RUN, Store, StorePart, StoreParts
from leafprobe.database import Session
from leafprobe.sqltext.names import Name, parse_identifier

Ends = tuple[str, str]  # of a range, as SQL constants; the second is not in it


class TriggerArguments(NamedTuple):
    """What a seal keeps in its triggers. SQL goes by the places of the first four."""

    tag: int = 0  # the store's
    mark: int = 0
    number: int = 0
    word: int = 0  # the OID of the sequence that has the mark
    made_at: int = 0  # in seconds since 1970
    reopenings: int = 0  # how many seals in a row the leaf has reopened soon, before this one
    low: str | None = None  # a directory's triggers leave these two out
    high: str | None = None

    @classmethod
    def parse(cls, tgargs: bytes) -> "TriggerArguments":
        """Those of another format count as none."""
        texts = bytes(tgargs).decode(errors="replace").split("\0")[:-1]
        try:
            return cls._make([*map(int, texts[:6]), *(texts[6:] or (None, None))])
        except (TypeError, ValueError):
            return cls()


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
    made_at: int = 0
    reopenings: int = 0
    may_change: bool = True
    outdated: bool = False  # of an older format


class Run(NamedTuple):
    name: Name
    gate: Name  # the view through which readers see it
    oid: int
    turn: int  # the transaction that made it
    buckets: int
    seals: tuple[int | None, ...]  # by slot, and None where the seal has gone
    counts: tuple[int, ...]  # of each slot's strays

    @classmethod
    def listed(cls, parts: StoreParts, part: StorePart) -> "Run | None":
        """None unless readers could use it, going by the stamp that its sealer gave it."""
        stamp, store = part.stamp, parts.store
        try:
            strays = {int(seal): int(count) for seal, count in stamp["seals"]}
            name, gate = store.run(stamp["run"]), store.gate(stamp["run"])
            numbers = part.oid, int(stamp["turn"]), int(stamp["buckets"])
        except (KeyError, TypeError, ValueError):
            return None
        view = parts.named(gate)
        has_gate = view and view.readable and view.owner_oid == part.owner_oid
        if not (part.name == name and part.readable and has_gate):
            return None
        return cls(name, gate, *numbers, tuple(strays), tuple(strays.values()))

    @property
    def strays_by_seal(self) -> dict[int | None, int]:
        return {s: n for s, n in zip(self.seals, self.counts, strict=True) if s is not None}

    @property
    def strays(self) -> int:
        return sum(self.strays_by_seal.values())


class Fingerprint(NamedTuple):
    """What a sealed reader compares the table with."""

    branches: list[int]
    column_numbers: list[int]
    column_names: list[str]
    function_oids: list[int]
    label_oids: list[int]
    tree_sum: int | None
    keys_sum: int | None


@dataclass(frozen=True)
class Seals:
    """All that a sealed publication needs from the catalog."""

    parts: StoreParts
    fingerprint: Fingerprint
    found: list[Seal]
    runs: list[Run]  # the newest first
    words: Mapping[int, int]  # their values, by index
    void: bool  # the fuse has blown, or a word has lost its label

    @classmethod
    def read(cls, session: Session, entry: LocatedEntry, parts: StoreParts) -> "Seals | None":
        """None without a store that fits."""
        if not parts.fit(session, entry):
            return None
        id_ = parse_identifier(entry.config.id)
        (fingerprint,) = session.read(Fingerprint, "seals/fingerprint", entry.table.oid, id_)
        found = read_triggers(session, parts)
        runs = needed_runs(session, parts, found)
        blown, words = read_fuse(session, parts.store) != parts.tag, read_words(session, parts)
        reset = any(value & marks.LABEL != marks.label(parts.tag, n) for n, value in words.items())
        return cls(parts, fingerprint, found, runs, words, void=blown or reset)

    @cached_property
    def complete(self) -> dict[int, Seal]:
        listed = {number for run in self.runs for number in run.strays_by_seal}
        return {seal.oid: seal for seal in self.found if seal.number in listed}

    @property
    def holding(self) -> dict[int, Seal]:
        """Those that readers go by. They find out for themselves which have been reopened."""
        return {} if self.void else self.complete

    def is_marked(self, seal: Seal) -> bool:
        if seal.mark is None:
            return False
        word = self.words.get(marks.word_of(seal.mark), 0)
        return self.void or bool(word & marks.mask(seal.mark))

    @property
    def newest(self) -> Run:
        """Runs are made one at a time, so a snapshot that sees this one sees them all."""
        return self.runs[0]

    @property
    def digest(self) -> str:
        runs = [(run.oid, run.seals) for run in self.runs]
        return f"{hashed(self.fingerprint, runs):016x}" if self.holding else ""


def read_triggers(
    session: Session, parts: StoreParts, leaves: list[int] | None = None
) -> list[Seal]:
    """The seals of any format, broken or not: all, or those of these leaves."""
    words = [parts.oid(parts.store.word(n + 1)) for n in range(max(parts.words, default=0))]
    current, found = parts.oid(parts.store.reopen), []
    for row in session.rows("seals/triggers", parts.trigger_functions, leaves, parts.tag, words):
        outdated = current not in row.functions
        *_, made_at, reopenings, low, high = TriggerArguments.parse(b"" if outdated else row.tgargs)
        ends = None if low is None or high is None else (low, high)
        own = row.oid, Name(row.nspname, row.relname), row.seal, row.mark, row.armed, row.attached
        found.append(Seal(*own, ends, made_at, reopenings, row.may_change, outdated))
    return found


def listed_runs(parts: StoreParts) -> list[Run]:
    return [run for part in parts.ours if part.kind == RUN and (run := Run.listed(parts, part))]


def filled_runs(session: Session, parts: StoreParts) -> list[Run]:
    runs = {run.oid: run for run in listed_runs(parts)}
    sizes = session.rows("seals/sizes", list(runs), None, None)
    return [runs[size.oid] for size in sizes if size.filled]


def needed_runs(session: Session, parts: StoreParts, seals: Iterable[Seal]) -> list[Run]:
    """Each unbroken seal in the newest run that has it, and no other seal. The newest first."""
    left, found = {seal.number for seal in seals} - {None}, []
    for run in sorted(filled_runs(session, parts), key=lambda run: (-run.turn, run.name)):
        if not left.isdisjoint(run.seals):
            found.append(run._replace(seals=tuple(s if s in left else None for s in run.seals)))
            left.difference_update(run.seals)
    return found


def read_fuse(session: Session, store: Store) -> int:
    """It equals the store's tag until it blows."""
    return int(session.run("seals/fuse", store=store)[0].tag)


def read_words(session: Session, parts: StoreParts) -> dict[int, int]:
    rows = session.rows("seals/values", [word.oid for word in parts.words.values()])
    return {index: row.val or 0 for index, row in zip(parts.words, rows, strict=True)}


def hashed(*values: object) -> int:
    """The first 63 bits of the SHA-256 of their JSON, in which a dataclass is an array."""
    text = json.dumps(values, default=astuple, separators=(",", ":"))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1
