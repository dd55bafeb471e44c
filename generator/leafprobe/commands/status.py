"""`status`: a report on each table's readers, seals and indexes."""

from dataclasses import dataclass

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import locate_all
from leafprobe.catalog.layout import IdIndexes, read_layout
from leafprobe.config import Config, ConfigSource, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError
from leafprobe.indexes.index import IndexStatus, read_index_status
from leafprobe.readers.staleness import InstalledReaders, Reason, State
from leafprobe.seals.inventory import SealStatus, read_seal_status
from leafprobe.sqltext.names import OfEntry, some


@dataclass(frozen=True)
class Status(OfEntry):
    table: str
    prefix: str
    state: State
    usable: bool
    leaves: int
    readers: tuple[str, ...]
    reasons: tuple[Reason, ...]
    warnings: tuple[str, ...]
    seals: SealStatus | None
    unsafe: bool = False  # whether a store of seals could lend its owner's rights
    plain: bool = False  # whether the table is not partitioned
    unchecked: int = 0  # leaves of an enforced id that may have rows which nothing has checked


def status(
    dsn: str | None = None, config: ConfigSource = None, *, timeout: float = 60
) -> list[Status]:
    """Say for each table whether its readers are current, stale or missing, and why."""
    loaded = load(config)
    return transact(dsn, Deadline(timeout), lambda session: _read(Catalog(session), loaded)[1])


def with_indexes(
    dsn: str | None, config: Config, timeout: float
) -> tuple[list[Status], list[IndexStatus]]:
    """`status` and `index_status`, from one reading of the catalog."""

    def work(session: Session) -> tuple[list[Status], list[IndexStatus]]:
        catalog = Catalog(session, whole_indexes=True)
        readers, found = _read(catalog, config)
        fits = not any(installed.columns_changed for installed in readers)
        return found, read_index_status(catalog, config) if fits else []

    return transact(dsn, Deadline(timeout), work, rollback=True)


def _read(catalog: Catalog, config: Config) -> tuple[list[InstalledReaders], list[Status]]:
    session = catalog.session
    readers = [InstalledReaders.read(session, entry) for entry in locate_all(session, config)]
    return readers, [_status(catalog, installed) for installed in readers]


def _status(catalog: Catalog, installed: InstalledReaders) -> Status:
    entry, sealed = installed.entry, read_seal_status(catalog, installed)
    warnings = [
        f"{name} is half detached; finish with ALTER TABLE ... DETACH PARTITION ... FINALIZE"
        for name in installed.facts.detaching
    ]
    warnings += installed.warnings
    try:
        warnings += IdIndexes.read(catalog, read_layout(catalog, entry)).warnings
    except ConfigError as error:
        # A column that the readers knew has changed under them: that is a finding, not a typo.
        if not installed.columns_changed:
            raise
        warnings.append(f"the config no longer fits: {error.message}")
    if sealed and sealed.grantees:
        warnings.append(
            f"{some(sealed.grantees)} may read the seals' runs but not the table, and so could "
            "learn which ids exist; leafprobe seal revokes that"
        )
    enforced = installed.enforcement
    unchecked = len(enforced.unchecked(enforced.lapses(catalog.session))) if enforced else 0
    if unchecked:
        warnings.append(
            f"ids may repeat, as the rows of {unchecked:,} of its leaves have not been checked; "
            "leafprobe publish or a watcher does that"
        )
    return Status(
        table=str(entry.table.name),
        prefix=entry.prefix,
        state=installed.state,
        usable=installed.usable,
        leaves=installed.facts.leaves,
        readers=installed.readers,
        reasons=tuple(installed.explain(catalog) if installed.state is not State.NEWER else ()),
        warnings=tuple(warnings),
        seals=sealed,
        unsafe=bool(installed.dangers),
        plain=entry.table.plain,
        unchecked=unchecked,
    )
