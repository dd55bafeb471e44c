"""`seal` and `unseal`."""

from dataclasses import dataclass
from functools import partial

from leafprobe.catalog.site import Site, locate_all
from leafprobe.catalog.store import Store
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import ConfigError
from leafprobe.publishing import following
from leafprobe.publishing.publish import Publication, bring_up_to_date
from leafprobe.sealing import building
from leafprobe.sealing.run import LeafSeal, Run
from leafprobe.staleness import Standing, State

TIMEOUT = 6 * 3600


@dataclass(frozen=True)
class Sealing:
    table: str
    leaves: tuple[LeafSeal, ...]
    forgotten: int  # strays that were deleted, as their seals had gone
    publication: Publication | None  # None after a dry run
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return all(leaf.outcome != "failed" for leaf in self.leaves)


@dataclass(frozen=True)
class Unsealing:
    table: str
    leaves: int
    removed: tuple[str, ...]


def seal(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    dry_run: bool = False,
    timeout: float = TIMEOUT,
) -> list[Sealing]:
    """Seal the closed leaves of each table with `seal = true`, and publish readers that skip them.

    A leaf that cannot be sealed does not stop the others; see `Sealing.ok`.
    """
    loaded = load(config)
    if not any(table.seal for table in loaded.tables):
        raise ConfigError("no table is to be sealed", "add seal = true to its [[table]] entry")
    with connect(dsn, Deadline(timeout)) as session:
        sites = session.transact(lambda: locate_all(session, loaded))
        return [_seal(session, site, dry_run) for site in sites if site.config.seal]


def unseal(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    dry_run: bool = False,
    timeout: float = TIMEOUT,
) -> list[Unsealing]:
    """Remove each table's seals and strays, and publish its readers without them."""
    loaded = load(config)
    with connect(dsn, Deadline(timeout)) as session:
        sites = session.transact(lambda: locate_all(session, loaded))
        return [_unseal(session, site, dry_run) for site in sites]


def _seal(session: Session, site: Site, dry_run: bool) -> Sealing:
    def publish() -> Publication:
        session.lock([site.lock_key])
        return bring_up_to_date(session, Standing.read(session, site))

    run = Run(session, site)
    if dry_run:
        run.rehearse()
    else:
        run.carry_out()
    publication = None if dry_run else session.transact(publish)
    warnings = (*run.warnings, *(publication.warnings if publication else ()))
    return Sealing(str(site.table.name), tuple(run.leaves), run.forgotten, publication, warnings)


def _unseal(session: Session, site: Site, dry_run: bool) -> Unsealing:
    def publish() -> None:
        session.lock([site.lock_key])
        standing = following.look(session, site, defer=True)
        if standing.state is State.STALE:
            bring_up_to_date(session, standing)

    store = Store.of(site)
    parts, seals = session.transact(partial(building.inventory, session, store))
    if parts.table not in (None, site.config.name):
        session.transact(partial(building.check_store, session, site, parts))
    if parts.ours and not dry_run:
        building.take_down(session, store)
        session.transact(publish)
    return Unsealing(str(site.table.name), len(seals), tuple(map(str, parts.ours)))
