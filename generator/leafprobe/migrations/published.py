"""What is published, what a migration has made of its names, and taking it out of the way."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import psycopg

from leafprobe.catalog import entries
from leafprobe.catalog.entries import CatalogFacts, LocatedEntry, Relation
from leafprobe.codegen import removal, stamps
from leafprobe.config import Listing, Live, Table
from leafprobe.database import Session
from leafprobe.errors import DatabaseError
from leafprobe.seals.unseal import give_way, sealed_leaves
from leafprobe.sqltext.names import Name, parse_identifier, spell
from leafprobe.sqltext.quoting import identifier

EntryKey = tuple[str, str]  # the readers' schema and prefix


class NumberedTable(NamedTuple):
    """A table, with what it takes to know it and its columns again under other names."""

    oid: int
    nspname: str
    relname: str
    numbers: dict[str, int]

    @property
    def relation(self) -> Relation:
        return Relation(self.oid, Name(self.nspname, self.relname))


class StampedFunction(NamedTuple):
    oid: int
    nspname: str
    proname: str
    signature: str
    remark: str
    owner_name: str
    root: int | None  # the table whose rows it returns
    grants: list[tuple[str, bool]]  # to whom, and whether with the grant option
    dependents: list[str]


@dataclass
class Readers:
    """The functions of one entry."""

    key: EntryKey
    config: Table
    newer: bool = False
    functions: tuple[StampedFunction, ...] = ()

    @property
    def lock_key(self) -> int:
        return entries.lock_key(*self.key)

    @property
    def oids(self) -> set[int]:
        return {function.oid for function in self.functions}


@dataclass(frozen=True)
class Published:
    """An entry's readers, and all that they rest on."""

    readers: Readers
    table: NumberedTable | None
    live: NumberedTable | None
    facts: CatalogFacts | None
    sealed: frozenset[int]

    @classmethod
    def read(cls, session: Session, readers: Readers, *, with_seals: bool = True) -> "Published":
        config = readers.config
        root = next((function.root for function in readers.functions if function.root), None)
        table = _find_table(session, None, root)
        live = _find_table(session, config.live.name) if config.live else None
        if table is None:
            return cls(readers, None, live, None, frozenset())
        entry = LocatedEntry(
            config, table.relation, live.relation if live else None, readers.key[1]
        )
        sealed = sealed_leaves(session, entry) if config.seal and with_seals else frozenset()
        return cls(readers, table, live, entries.read_facts(session, entry), sealed)

    def regranted(self, now: Iterable[Readers]) -> "Published":
        """With the owners and grants that the migration has given those that are still there."""
        latest = {function.oid: function for readers in now for function in readers.functions}
        functions = tuple(
            f._replace(owner_name=new.owner_name, grants=new.grants)
            if (new := latest.get(f.oid))
            else f
            for f in self.readers.functions
        )
        return replace(self, readers=replace(self.readers, functions=functions))

    def still_right(self, now: "Published") -> bool:
        """Whether the readers are as right as they were, if perhaps slower."""
        labels = [set(one.facts.enum_labels if one.facts else ()) for one in (self, now)]
        return self._meaning() == now._meaning() and labels[0] <= labels[1]

    def still_quick(self, now: "Published") -> bool:
        return self.still_right(now) and (self.facts, self.sealed) == (now.facts, now.sealed)

    def _meaning(self) -> tuple[object, ...]:
        """What answers rest on. The rest is a matter of speed."""
        relations = [table and table.relation for table in (self.table, self.live)]
        names = {function.oid: function.signature for function in self.readers.functions}
        return names, relations, self.facts and self.facts.without_tree()


def all_readers(session: Session) -> dict[EntryKey, Readers]:
    found: dict[EntryKey, Readers] = {}
    for function in session.read(StampedFunction, "migrations/functions"):
        if (stamp := stamps.parse(function.remark)) and stamp.config.prefix:
            key = function.nspname, stamp.config.bare_prefix
            readers = found.setdefault(key, Readers(key, stamp.config))
            readers.newer |= stamp.revision > stamps.REVISION
            readers.functions += (function,)
    return found


def all_published(session: Session, *, with_seals: bool = True) -> dict[EntryKey, Published]:
    return {
        key: Published.read(session, found, with_seals=with_seals)
        for key, found in all_readers(session).items()
    }


def followed(session: Session, old: Published) -> Table | None:
    """The entry under the present names, less what is gone. None if it cannot do without that.

    Whatever has the old name comes first, since that is what the plain statement would now read.
    """
    config = old.readers.config
    table = _find_table(session, config.name, old.table.oid if old.table else None)
    if table is None:
        return None

    def column(text: str) -> str | None:
        return _column(text, old.table, table)

    id_, scope = column(config.id), [name for name in map(column, config.scope) if name]
    if id_ is None or len(scope) < len(config.scope):
        return None
    live = None
    live_oid = old.live.oid if old.live else None
    if config.live and (found := _find_table(session, config.live.name, live_oid)):
        live_id = _column(config.live.id or config.id, old.live, found)
        live = Live(str(found.relation.name), live_id or config.live.id)
    order = config.list and column(config.list.order_by)
    return replace(
        config,
        name=str(table.relation.name),
        id=id_,
        scope=scope,
        lookup=[name for name in map(column, config.lookup) if name],
        provenance=[name for name in map(column, config.provenance) if name],
        live=live,
        list=Listing(order) if order else None,
    )


def _find_table(session: Session, name: str | None, oid: int | None = None) -> NumberedTable | None:
    """The one with this name, or else the one with this OID."""
    if name and (named := entries.existing_tables(session, [name])):
        oid = named[0].oid
    found = session.read(NumberedTable, "migrations/relation", oid) if oid else []
    return found[0] if found else None


def _column(text: str, old: NumberedTable | None, new: NumberedTable) -> str | None:
    name = parse_identifier(text)
    if name in new.numbers:
        return text
    if old is None or old.oid != new.oid:
        return None
    number = old.numbers.get(name)
    return next((spell(now) for now, own in new.numbers.items() if own == number), None)


def take_down_blamed(session: Session, detail: str) -> bool:
    """Those objects of ours that an error's detail names, and no others. False if it has none."""
    everything = all_readers(session)
    # A script may have set a search_path of its own. A bare name then has to be unambiguous.
    prefixes = Counter(prefix for _, prefix in everything)
    shared = {schema for schema, prefix in everything if prefixes[prefix] > 1}
    schemas = sorted({schema for schema, _ in everything} - shared)
    for path in (None, "pg_catalog", *map(identifier, schemas)):
        blamed = partial(_blamed, session, detail, path)
        found = False
        for readers in everything.values():
            if not readers.newer and (named := blamed("pg_proc", list(readers.oids))):
                drop(session, readers, [f for f in readers.functions if f.oid in named])
                found = True
        if give_way(session, blamed) or found:
            return True
    return False


def drop(session: Session, readers: Readers, functions: Iterable[StampedFunction]) -> None:
    session.lock([readers.lock_key])
    for function in functions:
        try:
            session.execute(removal.of_function(function.signature))
        except psycopg.errors.DependentObjectsStillExist as error:
            raise DatabaseError(
                f"{function.signature} has to be dropped, but {error.diag.message_detail}",
                "drop that earlier in the migration, and create it again afterwards",
            ) from error


def _blamed(
    session: Session, detail: str, path: str | None, catalog: str, oids: Sequence[int]
) -> list[int]:
    with session.scratch(search_path=path):
        rows = session.rows("migrations/blamed", f"pg_catalog.{catalog}", list(oids), detail)
    return [row.oid for row in rows]
