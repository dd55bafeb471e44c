"""`uninstall`: removing what leafprobe made, and nothing else."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from leafprobe.catalog.entries import Relation, find, lock_key
from leafprobe.catalog.store import Store, StoreParts, all_stores
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.stamps import InstalledFunction
from leafprobe.commands import install
from leafprobe.config import Config, ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError
from leafprobe.indexes import jobs
from leafprobe.indexes.index import IndexRun
from leafprobe.indexes.inventory import all_of_ours
from leafprobe.seals import building
from leafprobe.sqltext.names import Name, parse_identifier, parse_qualified, some
from leafprobe.sqltext.sqlfiles import template


@dataclass(frozen=True)
class Removal:
    removed: tuple[str, ...]
    notes: tuple[str, ...]


def uninstall(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    everything: bool = False,
    drop_indexes: bool = False,
    dry_run: bool = False,
    timeout: float = 60,
) -> Removal:
    """Remove the config's readers and seals or, with `everything`, all in the database.

    The `leafprobe` schema goes with the last of them. Our indexes go only with `drop_indexes`.
    """
    if everything and config is not None:
        raise ConfigError("removing everything takes no config", "leave out one of the two")
    loaded, deadline = None if everything else load(config), Deadline(timeout)
    tables = loaded.tables if loaded else None

    def work(session: Session) -> tuple[Removal, list[Store], dict[Name, Relation]]:
        stores = _stores(session, tables)
        seals = [line for store in stores for line in _describe(session, store)]
        try:
            removal = _uninstall(session, tables)
        except psycopg.errors.DependentObjectsStillExist as error:
            cause = f"nothing was removed, as {error.diag.message_detail}"
            raise DatabaseError(cause, "drop or change that first") from error
        removal = Removal((*removal.removed, *seals), removal.notes)
        return removal, stores, _indexes(session, loaded)

    with connect(dsn, deadline) as session:
        removal, stores, indexes = session.transact(lambda: work(session), rollback=dry_run)
        for store in () if dry_run else stores:
            building.take_down(session, store)
    if not drop_indexes:
        kept = [f"our indexes stay without --drop-indexes: {some(indexes)}"] if indexes else []
        return Removal(removal.removed, (*removal.notes, *kept))
    actions = [] if dry_run else IndexRun(dsn, deadline).carry_out(jobs.removals(indexes.items()))
    left = {action.index: action.summary() for action in actions if action.outcome != "done"}
    gone = [f"index {name}" for name in indexes if str(name) not in left]
    return Removal((*removal.removed, *gone), (*removal.notes, *left.values()))


def _stores(session: Session, tables: Sequence[Table] | None) -> list[Store]:
    found = {store: StoreParts.read(session, store).table for store in all_stores(session)}
    if tables is None:
        return list(found)
    own = []
    for prefix, names in (_candidates(session, table) for table in tables):
        stores = {Store(name.schema, prefix): str(name) for name in names}
        own += [store for store, name in stores.items() if found.get(store) == name][:1]
    return list(dict.fromkeys(own))


def _describe(session: Session, store: Store) -> list[str]:
    parts, seals = building.inventory(session, store)
    triggers = [f"the seal's trigger on {some([seal.leaf for seal in seals])}"] if seals else []
    return [*triggers, *map(str, parts.ours)]


def _indexes(session: Session, config: Config | None) -> dict[Name, Relation]:
    """Ours on the config's tables, but for tables that other readers still read."""
    ours = all_of_ours(session)
    if config is None:
        return ours
    named = [
        *(table.name for table in config.tables),
        *(index.table for index in config.indexes),
    ]
    in_use = {f.stamp.config.name for f in stamps.read_all(session) if f.stamp}
    leaves = _leaves(session, named) - _leaves(session, in_use)
    return {name: leaf for name, leaf in ours.items() if leaf.oid in leaves}


def _leaves(session: Session, tables: Iterable[str]) -> set[int]:
    found: set[int] = set()
    for text in tables:
        with suppress(ConfigError):
            found |= {
                row.oid for row in session.rows("indexes/leaves", find(session, text, "pr").oid)
            }
    return found


def _uninstall(session: Session, tables: Sequence[Table] | None) -> Removal:
    def doomed() -> list[InstalledFunction]:
        found = stamps.read_all(session)
        if tables is None:
            return [function for function in found if function.stamp or function.newer]
        return [function for table in tables for function in _of_table(session, table, found)]

    prefixes = {
        (f.schema, parse_identifier(f.stamp.config.prefix or "")) for f in doomed() if f.stamp
    }
    session.lock(lock_key(*prefix) for prefix in prefixes)
    removed = [_drop(session, function) for function in {f.oid: f for f in doomed()}.values()]
    others = sorted({f.stamp.config.name for f in stamps.read_all(session) if f.stamp})
    if others:
        note = f"there are still readers for {', '.join(others)}; --all removes every one"
        return Removal(tuple(removed), (note,))
    more, notes = install.remove(session)
    return Removal((*removed, *more), tuple(notes))


def _candidates(session: Session, table: Table) -> tuple[str, list[Name]]:
    """The prefix, and what the table's name may stand for. It may have been renamed or dropped."""
    schema, name = parse_qualified(table.name)
    prefix = parse_identifier(table.prefix) if table.prefix else name
    return prefix, [
        Name(candidate, name) for candidate in ([schema] if schema else session.schemas)
    ]


def _of_table(
    session: Session, table: Table, found: list[InstalledFunction]
) -> list[InstalledFunction]:
    prefix, candidates = _candidates(session, table)
    names = kinds.all_names(prefix)
    for candidate in candidates:
        own = [
            function
            for function in found
            if function.schema == candidate.schema
            and function.name in names
            and (not function.stamp or function.stamp.config.name == str(candidate))
        ]
        if own:
            return own
    return []


def _drop(session: Session, function: InstalledFunction) -> str:
    if function.newer:
        raise LeafprobeError(
            f"{function.signature} was made by a newer leafprobe", "uninstall with that release"
        )
    session.execute(template("install/drop_function", signature=function.signature))
    return f"function {function.signature}"
