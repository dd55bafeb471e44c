"""`status`: a report on each table's readers."""

from dataclasses import dataclass

from leafprobe.catalog import target as catalog_target
from leafprobe.catalog.id_indexes import IdIndexes
from leafprobe.catalog.site import Site, locate_all
from leafprobe.catalog.store import Store
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError
from leafprobe.names import some
from leafprobe.sealing import report
from leafprobe.sealing.report import SealStatus
from leafprobe.staleness import Reason, Standing, State, explain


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
        return [_status(session, site) for site in locate_all(session, loaded)]

    return transact(dsn, Deadline(timeout), work)


def _status(session: Session, site: Site) -> Status:
    standing = Standing.read(session, site)
    reasons = explain(session, standing) if standing.state is not State.NEWER else []
    warnings = [
        f"{name} is half detached; finish with ALTER TABLE ... DETACH PARTITION ... FINALIZE"
        for name in standing.facts.detaching
    ]
    warnings += standing.warnings
    seals = None
    try:
        target = catalog_target.describe(session, site)
    except ConfigError as error:
        # A column that the readers knew has changed under them: that is a finding, not a typo.
        if not any(reason.code == "column" for reason in reasons):
            raise
        warnings.append(f"the config no longer fits: {error.message}")
    else:
        warnings += IdIndexes.read(session, target).warnings
        seals = report.read(session, standing, target)
        if seals and seals.grantees:
            strays = Store.of(site).strays
            warnings.append(
                f"{strays} is granted to {some(seals.grantees)}; only a backup needs that"
            )
    return Status(
        table=str(site.table.name),
        prefix=site.prefix,
        state=standing.state,
        usable=standing.usable,
        leaves=standing.facts.leaves,
        readers=standing.readers,
        reasons=tuple(reasons),
        warnings=tuple(warnings),
        seals=seals,
    )
