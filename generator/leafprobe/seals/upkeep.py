"""What `watch`, `status` and `uninstall` do about seals."""

from collections.abc import Callable, Sequence

from leafprobe.catalog.entries import LocatedEntry, possible_names
from leafprobe.catalog.reading import Catalog
from leafprobe.catalog.store import Store, StoreParts, all_stores
from leafprobe.config import Config
from leafprobe.database import Session
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.seals import building, report
from leafprobe.seals.background import SealChore
from leafprobe.seals.report import SealStatus
from leafprobe.sqltext.names import some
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
    return Watched(
        table_names=[store.strays.name for store in stores],
        function_names=[name.name for store in stores for name in store.functions],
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
    triggers = [f"the seal's trigger on {some([seal.leaf for seal in seals])}"] if seals else []
    return [*triggers, *map(str, parts.ours)]
