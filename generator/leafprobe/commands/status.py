"""`status`: a report on each table's readers."""

from dataclasses import dataclass

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.entries import LocatedEntry, locate_all
from leafprobe.catalog.id_indexes import IdIndexes
from leafprobe.catalog.store import Store
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError
from leafprobe.readers.staleness import InstalledReaders, Reason, State, explain
from leafprobe.seals import report
from leafprobe.seals.report import SealStatus
from leafprobe.sqltext.names import some


@dataclass(frozen=True)
class Status:
    table: str
    prefix: str
    state: State
    usable: bool
    leaves: int
    readers: tuple[str, ...]
    reasons: tuple[Reason, ...]
    warnings: tuple[str, ...]
    seals: SealStatus | None


def status(
    dsn: str | None = None, config: ConfigSource = None, *, timeout: float = 60
) -> list[Status]:
    """Say for each table whether its readers are current, stale or missing, and why."""
    loaded = load(config)

    def work(session: Session) -> list[Status]:
        return [_status(session, entry) for entry in locate_all(session, loaded)]

    return transact(dsn, Deadline(timeout), work)


def _status(session: Session, entry: LocatedEntry) -> Status:
    installed = InstalledReaders.read(session, entry)
    reasons = explain(session, installed) if installed.state is not State.NEWER else []
    warnings = [
        f"{name} is half detached; finish with ALTER TABLE ... DETACH PARTITION ... FINALIZE"
        for name in installed.facts.detaching
    ]
    warnings += installed.warnings
    seals = None
    try:
        layout = catalog_layout.describe(session, entry)
    except ConfigError as error:
        # A column that the readers knew has changed under them: that is a finding, not a typo.
        if not any(reason.code == "column" for reason in reasons):
            raise
        warnings.append(f"the config no longer fits: {error.message}")
    else:
        warnings += IdIndexes.read(session, layout).warnings
        seals = report.read(session, installed, layout)
        if seals and seals.grantees:
            strays = Store.of(entry).strays
            warnings.append(
                f"{strays} is granted to {some(seals.grantees)}; only a backup needs that"
            )
    return Status(
        table=str(entry.table.name),
        prefix=entry.prefix,
        state=installed.state,
        usable=installed.usable,
        leaves=installed.facts.leaves,
        readers=installed.readers,
        reasons=tuple(reasons),
        warnings=tuple(warnings),
        seals=seals,
    )
