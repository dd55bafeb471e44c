"""Removing seals: for `unseal`, for `uninstall`, and where they are in a migration's way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, locate_all, possible_names
from leafprobe.catalog.seals import read_triggers
from leafprobe.catalog.store import Store, StoreParts, all_stores
from leafprobe.config import Config, ConfigSource, load
from leafprobe.database import LONG_TIMEOUT, Deadline, Session, connect
from leafprobe.readers.publish import bring_up_to_date, inspect_readers
from leafprobe.readers.staleness import State
from leafprobe.seals.store import check_store, disarm, store_contents, take_down
from leafprobe.sqltext.names import OfEntry, some


@dataclass(frozen=True)
class Unsealing(OfEntry):
    table: str
    leaves: int
    removed: tuple[str, ...]
    prefix: str = ""


def unseal(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    dry_run: bool = False,
    timeout: float = LONG_TIMEOUT,
) -> list[Unsealing]:
    """Remove each table's seals and strays, and publish its readers without them."""
    loaded = load(config)
    with connect(dsn, Deadline(timeout)) as session:
        entries = session.transact(lambda: locate_all(session, loaded))
        return [_unseal(session, entry, dry_run) for entry in entries]


def _unseal(session: Session, entry: LocatedEntry, dry_run: bool) -> Unsealing:
    def publish() -> None:
        session.lock([entry.lock_key])
        installed = inspect_readers(session, entry, defer=True)
        if installed.state is State.STALE:
            bring_up_to_date(Catalog(session), installed)

    store = Store.of(entry)
    parts, seals = session.transact(partial(store_contents, session, store))
    if parts.table not in (None, entry.config.name):
        session.transact(partial(check_store, session, entry, parts))
    if parts.ours and not dry_run:
        take_down(session, store)
        session.transact(publish)
    return Unsealing(str(entry.table.name), len(seals), tuple(map(str, parts.ours)), entry.prefix)


def sealed_leaves(session: Session, entry: LocatedEntry) -> frozenset[int]:
    """Those whose seals are unbroken. This reads only the catalog, and locks nothing."""
    parts = StoreParts.read(session, Store.of(entry))
    found = read_triggers(session, parts) if parts.fit(session, entry) else []
    return frozenset(seal.oid for seal in found if seal.number is not None)


def give_way(session: Session, blamed: Callable[[str, Sequence[int]], list[int]]) -> bool:
    """Remove what stopped a statement, in the caller's transaction. False if that was not a seal.

    `blamed` says which of some objects, given by their catalog and OIDs, the server has named.
    """
    found = False
    for store in all_stores(session):
        parts = StoreParts.read(session, store)
        triggers = session.rows("seals/armed", parts.trigger_functions)
        if any(
            blamed("pg_class" if p in parts.relations else "pg_proc", [p.oid]) for p in parts.ours
        ):
            found = discard_seals(session, store) or found
        elif named := blamed("pg_trigger", [row.oid for row in triggers]):
            # The server names only the first leaf that is in the way. The store can stay, which
            # spares us a lock that a reader could hold while it waits for the table.
            roots = {row.root for row in triggers if row.oid in named}
            _disarm(session, store, {row.leaf for row in triggers if row.root in roots})
            found = True
    return found


def discard_seals(session: Session, store: Store) -> bool:
    """Remove these readers' seals in the caller's transaction, if there are any."""
    parts, seals = store_contents(session, store)
    if parts.ours:
        _disarm(session, store, {seal.oid for seal in seals if seal.may_change})
        # Whoever holds the store is likely to be waiting for the migration. Its one check for a
        # deadlock would fail it if that came while we wait, so we hardly do.
        with session.briefly("1ms"):
            for part in parts.ours:
                session.run("seals/drop", part=part)
    return bool(parts.ours)


def _disarm(session: Session, store: Store, leaves: set[int]) -> None:
    session.lock([store.lock_key])
    parts, _ = store_contents(session, store)
    triggers = session.rows("seals/armed", parts.trigger_functions)
    # Queries lock a table before its leaves.
    for root in sorted({row.root for row in triggers if row.leaf in leaves}):
        session.run("seals/lock_table", table=root)
    for leaf in sorted(leaves):
        disarm(session, parts, leaf)


def stores_of(session: Session, config: Config | None) -> list[Store]:
    found = {store: StoreParts.read(session, store).table for store in all_stores(session)}
    if config is None:
        return list(found)
    own = []
    for table in config.tables:
        names = possible_names(session, table)
        stores = {Store(name.schema, table.bare_prefix): str(name) for name in names}
        own += [store for store, name in stores.items() if found.get(store) == name][:1]
    return list(dict.fromkeys(own))


def describe_store(session: Session, store: Store) -> list[str]:
    parts, seals = store_contents(session, store)
    triggers = [f"the seal's triggers on {some([seal.leaf for seal in seals])}"] if seals else []
    return [*triggers, *map(str, parts.ours)]
