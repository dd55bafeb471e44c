"""The relations that a config entry names, and the facts about them that its readers rest on."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from leafprobe.config import Config, Listing, Live, Table
from leafprobe.database import Session
from leafprobe.errors import ConfigError, closest
from leafprobe.sqltext.names import Name, parse_identifier, parse_qualified, respell, spell

BY_INHERITANCE = "partitioned by inheritance, which is not supported"


@dataclass(frozen=True)
class Relation:
    oid: int
    name: Name
    plain: bool = field(default=False, compare=False)  # not partitioned


@dataclass(frozen=True)
class LocatedEntry:
    """Where a set of readers goes, and what it reads."""

    config: Table  # with its defaults filled in, and one spelling for each name
    table: Relation
    live: Relation | None
    prefix: str

    @property
    def lock_key(self) -> int:
        return lock_key(self.table.name.schema, self.prefix)


@dataclass(frozen=True)
class CatalogFacts:
    leaves: int
    detaching: list[str]
    tree: str  # a hash of every name and bound
    columns: dict[str, str]
    live_columns: dict[str, str]
    enum_labels: list[str]
    row_security: bool
    rival_index: bool

    def without_tree(self) -> "CatalogFacts":
        return replace(self, leaves=0, detaching=[], tree="", enum_labels=[], rival_index=False)


def lock_key(schema: str, prefix: str) -> int:
    """The advisory lock that is held while these readers are changed."""
    digest = hashlib.sha256(f"leafprobe {Name(schema, prefix)}".encode())
    return int.from_bytes(digest.digest()[:8]) >> 1


def locate_all(session: Session, config: Config) -> list[LocatedEntry]:
    entries: dict[int, LocatedEntry] = {}
    for configured in config.tables:
        entry = locate(session, configured)
        if other := entries.get(entry.lock_key):
            raise ConfigError(
                f"{other.table.name} and {entry.table.name} both have the prefix "
                f"{spell(entry.prefix)}",
                "give each [[table]] of a schema a prefix of its own",
            )
        entries[entry.lock_key] = entry
    return list(entries.values())


def locate(session: Session, config: Table) -> LocatedEntry:
    # A plain table can have readers too, so that a program runs in development.
    table = find_table(session, config.name, "pr", for_readers=True)
    live = find_table(session, config.live.name, "r") if config.live else None
    if live == table:
        raise ConfigError(f"{table.name} cannot be its own live table", "leave out `live`")
    prefix = parse_identifier(config.prefix) if config.prefix else table.name.name
    live_id = (config.live.id if config.live else None) or config.id
    canonical = replace(
        config,
        name=str(table.name),
        id=respell(config.id),
        prefix=spell(prefix),
        scope=list(dict.fromkeys(map(respell, config.scope))),
        lookup=list(dict.fromkeys(map(respell, config.lookup))),
        provenance=list(dict.fromkeys(map(respell, config.provenance))),
        list=config.list and Listing(respell(config.list.order_by)),
        live=Live(str(live.name), respell(live_id)) if live else None,
    )
    return LocatedEntry(canonical, table, live, prefix)


def possible_names(session: Session, table: Table) -> list[Name]:
    """What the table's name may stand for. It may have been renamed or dropped."""
    schema, name = parse_qualified(table.name)
    return [Name(candidate, name) for candidate in ([schema] if schema else session.schemas)]


def existing_tables(session: Session, tables: Iterable[str], kind: str = "pr") -> list[Relation]:
    """Those of these tables that `find_table` finds."""
    found = []
    for text in tables:
        with suppress(ConfigError):
            found.append(find_table(session, text, kind))
    return found


def find_table(session: Session, text: str, kind: str, *, for_readers: bool = False) -> Relation:
    """`kind` is "p" for a partitioned table, "r" for a plain one, or "pr" for either."""
    schema, name = parse_qualified(text)
    rows = session.rows("catalog/relation", [schema] if schema else session.schemas, name)
    if not rows:
        raise _not_found(session, respell(text), name, kind)
    row = rows[0]
    found = Relation(row.oid, Name(row.nspname, row.relname), plain=row.kind == "r")
    if row.by_inheritance and (kind == "p" or for_readers):
        raise inheritance_error(found.name)
    if kind == "p" and row.kind != "p":
        raise ConfigError(
            f"{found.name} is not a partitioned table",
            "name the partitioned parent; a plain table needs only an index on its id",
        )
    if kind == "r" and row.kind != "r":
        raise ConfigError(
            f"the live table {found.name} is not a plain table",
            "name the unpartitioned table where rows start out",
        )
    if row.kind not in kind:
        raise ConfigError(f"{found.name} is not a table", "name a plain or a partitioned table")
    if for_readers and found.plain and row.relispartition:
        raise ConfigError(f"{found.name} is a partition", "name the partitioned parent")
    return found


def inheritance_error(table: Name) -> ConfigError:
    return ConfigError(
        f"{table} is {BY_INHERITANCE}",
        "leafprobe needs a table made with PARTITION BY; ALTER TABLE ... NO INHERIT and "
        "ATTACH PARTITION move the children to one without copying their rows",
    )


def _not_found(session: Session, shown: str, name: str, kind: str) -> ConfigError:
    tables = [Name(*row) for row in session.rows("catalog/tables", kind)]
    guess = closest(name, [table.name for table in tables])
    alike = " or ".join([str(table) for table in tables if table.name == guess][:3])
    database = spell(session.connection.info.dbname)
    return ConfigError(
        f"there is no table {shown} in the database {database}",
        f"did you mean {alike}?" if alike else "check the name, its schema and the database",
    )


def read_facts(session: Session, entry: LocatedEntry) -> CatalogFacts:
    config = entry.config
    facts = session.value(
        "catalog/facts",
        entry.table.oid,
        entry.live and entry.live.oid,
        parse_identifier(config.id),
        config.live and parse_identifier(config.live.id or config.id),
        [parse_identifier(text) for text in config.columns],
    )
    return CatalogFacts(**facts)
