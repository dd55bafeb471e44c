"""What is published, as the stamps say, and what a migration has made of its names."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from leafprobe.catalog.entries import (
    CatalogFacts,
    LocatedEntry,
    Relation,
    find,
    lock_key,
    read_facts,
)
from leafprobe.codegen import stamps
from leafprobe.config import Listing, Live, Table
from leafprobe.database import Row, Session
from leafprobe.errors import ConfigError
from leafprobe.seals.unseal import sealed_leaves
from leafprobe.sqltext import names as labels
from leafprobe.sqltext.names import Name, parse_identifier, spell

Key = tuple[str, str]  # the readers' schema and prefix


@dataclass(frozen=True)
class Shape:
    """A table, with what it takes to know it and its columns again under other names."""

    relation: Relation
    numbers: dict[str, int]

    @classmethod
    def read(cls, session: Session, oid: int | None) -> "Shape | None":
        for row in session.rows("migrations/relation", oid) if oid else ():
            return cls(Relation(oid or 0, Name(row.nspname, row.relname)), row.numbers)
        return None

    @classmethod
    def named(cls, session: Session, name: str) -> "Shape | None":
        with suppress(ConfigError):
            return cls.read(session, find(session, name, "pr").oid)
        return None


@dataclass(frozen=True)
class Readers:
    """The functions of one entry."""

    key: Key
    config: Table
    newer: bool
    functions: tuple[Row, ...]

    @property
    def label(self) -> str:
        return labels.label(self.config.name, self.key[1])

    @property
    def lock_key(self) -> int:
        return lock_key(*self.key)

    @property
    def oids(self) -> set[int]:
        return {function.oid for function in self.functions}


@dataclass(frozen=True)
class Published:
    """An entry's readers, and all that they rest on."""

    readers: Readers
    table: Shape | None
    live: Shape | None
    facts: CatalogFacts | None
    sealed: frozenset[int]

    @classmethod
    def read(cls, session: Session, readers: Readers, *, with_seals: bool = True) -> "Published":
        config = readers.config
        root = next((function.root for function in readers.functions if function.root), None)
        table = Shape.read(session, root)
        live = Shape.named(session, config.live.name) if config.live else None
        if table is None:
            return cls(readers, None, live, None, frozenset())
        entry = LocatedEntry(
            config, table.relation, live.relation if live else None, readers.key[1]
        )
        sealed = sealed_leaves(session, entry) if config.seal and with_seals else frozenset()
        return cls(readers, table, live, read_facts(session, entry), sealed)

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

    @property
    def meaning(self) -> tuple[object, ...]:
        """The part of the footing that answers rest on. The rest is a matter of speed."""
        names, relations, *_ = self.footing
        facts = self.facts and replace(
            self.facts, leaves=0, detaching=[], tree="", rival_index=False, enum_labels=[]
        )
        return names, relations, facts

    def still_right(self, now: "Published") -> bool:
        """Whether the readers are as right as they were, if perhaps slower."""
        labels = [set(one.facts.enum_labels if one.facts else ()) for one in (self, now)]
        return self.meaning == now.meaning and labels[0] <= labels[1]

    @property
    def footing(self) -> tuple[object, ...]:
        """While this stays the same, the readers are as right and as quick as they were."""
        relations = [shape and shape.relation for shape in (self.table, self.live)]
        names = {function.oid: function.signature for function in self.readers.functions}
        return names, relations, self.facts, self.sealed


def all_readers(session: Session) -> dict[Key, Readers]:
    groups: dict[Key, list[tuple[stamps.Stamp, Row]]] = defaultdict(list)
    for row in session.rows("migrations/functions"):
        if (stamp := stamps.parse(row.remark)) and stamp.config.prefix:
            groups[row.nspname, parse_identifier(stamp.config.prefix)].append((stamp, row))
    return {
        key: Readers(
            key,
            group[0][0].config,
            any(stamp.revision > stamps.REVISION for stamp, _ in group),
            tuple(row for _, row in group),
        )
        for key, group in groups.items()
    }


def read_all(session: Session, *, with_seals: bool = True) -> dict[Key, Published]:
    return {
        key: Published.read(session, found, with_seals=with_seals)
        for key, found in all_readers(session).items()
    }


def followed(session: Session, old: Published) -> Table | None:
    """The entry under the present names, less what is gone. None if it cannot do without that.

    Whatever has the old name comes first, since that is what the plain statement would now read.
    """
    config = old.readers.config
    table = _now(session, config.name, old.table)
    if table is None:
        return None

    def column(text: str) -> str | None:
        return _column(text, old.table, table)

    id_, scope = column(config.id), [name for name in map(column, config.scope) if name]
    if id_ is None or len(scope) < len(config.scope):
        return None
    live = None
    if config.live and (shape := _now(session, config.live.name, old.live)):
        live_id = _column(config.live.id or config.id, old.live, shape)
        live = Live(str(shape.relation.name), live_id or config.live.id)
    order = config.list and column(config.list.order_by)
    return dataclasses.replace(
        config,
        name=str(table.relation.name),
        id=id_,
        scope=scope,
        lookup=[name for name in map(column, config.lookup) if name],
        provenance=[name for name in map(column, config.provenance) if name],
        live=live,
        list=Listing(order) if order else None,
    )


def _now(session: Session, name: str, old: Shape | None) -> Shape | None:
    return Shape.named(session, name) or Shape.read(session, old.relation.oid if old else None)


def _column(text: str, old: Shape | None, new: Shape) -> str | None:
    name = parse_identifier(text)
    if name in new.numbers:
        return text
    if old is None or old.relation.oid != new.relation.oid:
        return None
    number = old.numbers.get(name)
    return next((spell(now) for now, own in new.numbers.items() if own == number), None)
