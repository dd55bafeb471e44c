"""For `status`: how far the seals cover a table, and what they cost."""

from dataclasses import dataclass

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.reading import Catalog
from leafprobe.catalog.store import Store
from leafprobe.database import Row, Session
from leafprobe.errors import ConfigError
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sampling.survey import Survey
from leafprobe.seals.inventory import SealInventory
from leafprobe.sqltext.sqlfiles import template

# A watcher needs a while to notice that a leaf has closed.
_GRACE = 3600
_MOST_COUNTED = 5_000_000


@dataclass(frozen=True)
class SealStatus:
    wanted: bool  # whether the config has seal = true
    closed: int
    sealed: int
    directories: int  # sealed leaves with rows or without, that have no range
    overdue: int  # closed for an hour or more, and not sealed
    broken: int
    strays: int
    bytes: int
    grantees: tuple[str, ...]  # roles that have been given rights on the strays table or a run
    outdated: int = 0  # made by 0.1.0; until their store is secured, neither sealed nor broken

    @property
    def ok(self) -> bool:
        return self.wanted and not (self.overdue or self.broken or self.outdated)


def read(catalog: Catalog, installed: InstalledReaders) -> SealStatus | None:
    """None if the table has no seals and is not to have any, or if its config no longer fits."""
    session, entry, parts = catalog.session, installed.entry, installed.store
    if not entry.config.seal and not parts.ours:
        return None
    try:
        layout = catalog_layout.describe(catalog, entry)
    except ConfigError:
        return None
    # The same seals that the readers were judged by: a second read could show newer ones.
    seals = installed.seals if entry.config.seal else catalog_seals.read(session, entry, parts)
    inventory = SealInventory.take(Survey.of(catalog, layout), entry, parts, seals)
    oid = inventory.parts.oid(inventory.parts.store.strays)
    # A sealer may drop a run at any moment.
    sizes = {p.oid: row for p in parts.relations for row in session.rows("seals/size", p.oid)}
    plain = _strays(session, parts.store, sizes[oid]) if oid in sizes else 0
    inherited = sum(seal.inherited for seal in inventory.holding.values())
    return SealStatus(
        wanted=entry.config.seal,
        closed=len({leaf.oid for leaf in inventory.closed()}.union(inventory.holding)),
        sealed=len(inventory.holding),
        directories=sum(seal.ends is None for seal in inventory.holding.values()),
        overdue=len(inventory.unsealed(inventory.closed(_GRACE))),
        broken=0 if parts.older else len(inventory.broken),
        strays=plain + sum(run.strays for run in parts.runs),
        bytes=sum(size.bytes for size in sizes.values()),
        grantees=tuple(sorted({role for size in sizes.values() for role in size.grantees})),
        outdated=len(inventory.broken) if parts.older else inherited,
    )


def _strays(session: Session, store: Store, size: Row) -> int:
    if not size.may_read or size.estimate > _MOST_COUNTED:
        return int(size.estimate)
    return int(session.execute(template("seals/count", store=store))[0].strays)
