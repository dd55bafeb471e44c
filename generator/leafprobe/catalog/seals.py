"""Seals, and whether they still hold.

A seal's number is a hash of the versions of the catalog rows that it rests on. PostgreSQL never
gives a row an old version back, so a seal that has once been broken stays broken.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.store import StoreParts
from leafprobe.database import Row, Session
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.sqlfiles import template

Ends = tuple[str, str]  # of a range, as SQL constants; the second is not in it
Versions = list[list[int]]  # pairs of an OID and a version


@dataclass(frozen=True)
class Seal:
    """A trigger of ours, on a leaf or on a table that was one."""

    oid: int
    leaf: Name
    trigger: str
    ends: Ends | None  # None for a directory
    armed: int
    attached: Versions
    number: int | None  # None once it is broken
    may_change: bool
    inherited: bool = False  # from a store of format 1: it serves until it is made anew


@dataclass(frozen=True)
class Seals:
    """All that a sealed publication needs from the catalog."""

    parts: StoreParts
    fingerprint: Row
    found: tuple[Seal, ...]
    turns: Mapping[int, int]  # by number: the order in which seals were completed

    @cached_property
    def holding(self) -> dict[int, Seal]:
        return {seal.oid: seal for seal in self.found if seal.number in self.turns}

    @property
    def last_turn(self) -> int:
        """Seals are completed one at a time, so a snapshot that sees this one sees them all."""
        return max(self.turns[seal.number or 0] for seal in self.holding.values())

    @property
    def digest(self) -> str:
        if not self.holding:
            return ""
        found = [(seal.oid, seal.armed, self.turns.get(seal.number or 0)) for seal in self.found]
        return f"{hashed(tuple(self.fingerprint), found):016x}"


@dataclass(frozen=True)
class Inheritance:
    """What a store of format 1 rested on, so that its seals can serve until they are made anew."""

    table: int
    id: str
    former: Versions
    under: int  # a hash of the ground that took over; once that changes, nothing is inherited

    def remark(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def ground_under(cls, session: Session, parts: StoreParts, rests_on: Versions) -> Versions:
        for row in session.rows("seals/inheritance", parts.oid(parts.store.strays)):
            with suppress(TypeError, ValueError):
                noted = cls(**json.loads(row.remark))
                if noted.under != hashed(rests_on):
                    break
                # Their triggers know the id by its name, so they still rest on that.
                column = session.row("seals/former_ground", noted.table, noted.id, [], None).ground
                return noted.former if column and column[0] in noted.former else []
        return []


def read(session: Session, entry: LocatedEntry, parts: StoreParts) -> Seals | None:
    """None without a store that fits. Each step is read before what relies on it."""
    if not parts.fit(entry):
        return None
    fingerprint = session.row("seals/fingerprint", *_ground_of(entry, parts))
    found = triggers(session, parts, ground(session, entry, parts))
    turns = dict(session.execute(template("seals/complete", store=parts.store)))
    return Seals(parts, fingerprint, tuple(found), turns)


def ground(session: Session, entry: LocatedEntry, parts: StoreParts) -> Versions:
    versions: Versions = session.row("seals/ground", *_ground_of(entry, parts)).ground
    return versions


def former_ground(session: Session, entry: LocatedEntry, parts: StoreParts) -> Versions:
    """That of a store of format 1, before any of it is replaced."""
    table, id_, _, strays = _ground_of(entry, parts)
    functions = [part.oid for part in parts.ours if part.kind == "FUNCTION"]
    versions: Versions = session.row("seals/former_ground", table, id_, functions, strays).ground
    return versions


def triggers(
    session: Session, parts: StoreParts, rests_on: Versions, leaf: int | None = None
) -> list[Seal]:
    rows = session.rows("seals/triggers", parts.oid(parts.store.add), leaf and [leaf])
    inherited = rests_on and any(map(_is_of_format_1, rows))
    former = Inheritance.ground_under(session, parts, rests_on) if inherited else []
    return [_seal(row, former if _is_of_format_1(row) else rests_on) for row in rows]


def number(rests_on: Versions, attached: Versions, armed: int, ends: Ends | None) -> int:
    return hashed(rests_on, attached, armed, ends)


def hashed(*values: object) -> int:
    """It fits a bigint."""
    return int.from_bytes(hashlib.sha256(repr(values).encode()).digest()[:8]) >> 1


def _ground_of(entry: LocatedEntry, parts: StoreParts) -> tuple[Any, ...]:
    # The others only read, so no stray is lost while one of them is amiss.
    functions = [parts.oid(name) for name in (parts.store.add, parts.store.keep)]
    id_ = parse_identifier(entry.config.id)
    return entry.table.oid, id_, functions, parts.oid(parts.store.strays)


def _arguments(row: Row) -> list[str]:
    """A trigger's: the seal's number, where the id is, and the ends of a range."""
    return bytes(row.tgargs).decode(errors="replace").split("\0")[:-1] or [""]


def _is_of_format_1(row: Row) -> bool:
    """Its second argument is the OID of the strays."""
    return "".join(_arguments(row)[1:2]).isdigit()


def _seal(row: Row, rests_on: Versions) -> Seal:
    claimed, *rest = _arguments(row)
    ends = (rest[1], rest[2]) if len(rest) == 3 else None
    own = number(rests_on, row.attached, row.armed, ends)
    return Seal(
        oid=row.oid,
        leaf=Name(row.nspname, row.relname),
        trigger=row.tgname,
        ends=ends,
        armed=row.armed,
        attached=row.attached,
        number=own if claimed == str(own) else None,
        may_change=row.may_change,
        inherited=_is_of_format_1(row),
    )
