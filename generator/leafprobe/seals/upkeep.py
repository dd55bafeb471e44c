"""What `watch`, `status`, `uninstall` and a migration do about seals."""

from collections.abc import Callable, Sequence

from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.entries import LocatedEntry, possible_names
from leafprobe.catalog.reading import Catalog
from leafprobe.catalog.store import Store, StoreParts, all_stores
from leafprobe.config import Config
from leafprobe.database import Session
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.seals import building, report
from leafprobe.seals.background import SealChore
from leafprobe.seals.disarming import disarm
from leafprobe.seals.report import SealStatus
from leafprobe.sqltext.names import some
from leafprobe.sqltext.sqlfiles import template
from leafprobe.upkeep.chores import Chore
from leafprobe.upkeep.duties import Removal, Uninstalling, Watched, Watching


def chore(asked: Watching) -> Chore | None:
    if not any(table.seal for table in asked.config.tables):
        return None
    return SealChore(
        asked.dsn, asked.config, asked.stop, timeout=asked.timeout, report=asked.announce
    )


def watched(session: Session, config: Config, entries: Sequence[LocatedEntry]) -> Watched:
    stores = [Store.of(entry) for entry in entries if entry.config.seal]
    relations = [part for store in stores for part in StoreParts.read(session, store).relations]
    return Watched(
        table_names=[*(store.fuse.name for store in stores), *(p.name.name for p in relations)],
        function_names=[store.reopen.name for store in stores],
    )


def status(
    catalog: Catalog, config: Config, readers: Sequence[InstalledReaders]
) -> list[SealStatus | None]:
    """One for each set of readers."""
    return [report.read(catalog, installed) for installed in readers]


def removal(session: Session, asked: Uninstalling) -> Callable[[], Removal]:
    stores = _stores(session, asked.config)
    removed = tuple(line for store in stores for line in _describe(session, store))

    def carry_out() -> Removal:
        for store in () if asked.dry_run else stores:
            building.take_down(session, store)
        return Removal(removed, ())

    return carry_out


def sealed_leaves(session: Session, entry: LocatedEntry) -> frozenset[int]:
    """Those whose seals are unbroken. This reads only the catalog, and locks nothing."""
    parts = StoreParts.read(session, Store.of(entry))
    found = catalog_seals.triggers(session, parts) if parts.fit(session, entry) else []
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
            found = discard(session, store.schema, store.prefix) or found
        elif named := blamed("pg_trigger", [row.oid for row in triggers]):
            # The server names only the first leaf that is in the way. The store can stay, which
            # spares us a lock that a reader could hold while it waits for the table.
            roots = {row.root for row in triggers if row.oid in named}
            _disarm(session, store, {row.leaf for row in triggers if row.root in roots})
            found = True
    return found


def discard(session: Session, schema: str, prefix: str) -> bool:
    """Remove these readers' seals in the caller's transaction, if there are any."""
    store = Store(schema, prefix)
    parts, seals = building.inventory(session, store)
    if parts.ours:
        _disarm(session, store, {seal.oid for seal in seals if seal.may_change})
        # Whoever holds the store is likely to be waiting for the migration. Its one check for a
        # deadlock would fail it if that came while we wait, so we hardly do.
        with session.briefly("1ms"):
            for part in parts.ours:
                session.execute(template("seals/drop", part=part))
    return bool(parts.ours)


def _disarm(session: Session, store: Store, leaves: set[int]) -> None:
    session.lock([store.lock_key])
    parts, _ = building.inventory(session, store)
    triggers = session.rows("seals/armed", parts.trigger_functions)
    # Queries lock a table before its leaves.
    for root in sorted({row.root for row in triggers if row.leaf in leaves}):
        session.execute(template("seals/lock_table", table=root))
    for leaf in sorted(leaves):
        disarm(session, parts, leaf)


def _stores(session: Session, config: Config | None) -> list[Store]:
    found = {store: StoreParts.read(session, store).table for store in all_stores(session)}
    if config is None:
        return list(found)
    own = []
    for prefix, names in (possible_names(session, table) for table in config.tables):
        stores = {Store(name.schema, prefix): str(name) for name in names}
        own += [store for store, name in stores.items() if found.get(store) == name][:1]
    return list(dict.fromkeys(own))


def _describe(session: Session, store: Store) -> list[str]:
    parts, seals = building.inventory(session, store)
    triggers = [f"the seal's triggers on {some([seal.leaf for seal in seals])}"] if seals else []
    return [*triggers, *map(str, parts.ours)]
