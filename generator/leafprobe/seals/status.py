"""For `status`: how far the seals cover a table, and what they cost."""

from dataclasses import dataclass

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.seals import Seals
from leafprobe.errors import ConfigError
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sampling.survey import Survey
from leafprobe.seals.inventory import OpenLeaves, SealInventory

# A watcher needs a while to notice that a leaf has closed.
_GRACE = 3600


@dataclass(frozen=True)
class SealStatus:
    wanted: bool  # whether the config has seal = true
    closed: int
    sealed: int  # and not reopened
    directories: int  # sealed leaves with rows or without, that have no range
    overdue: int  # closed for an hour or more, and not sealed
    broken: int
    strays: int
    bytes: int
    grantees: tuple[str, ...]  # roles that may read a run, but not the table's ids
    outdated: int = 0  # of an older format, which readers do not trust
    reopened: int = 0
    open: tuple[OpenLeaves, ...] = ()  # why leaves have no seal in force

    @property
    def ok(self) -> bool:
        return self.wanted and not (self.overdue or self.broken or self.outdated)


def read_seal_status(catalog: Catalog, installed: InstalledReaders) -> SealStatus | None:
    """None if the table has no seals and is not to have any, or if its config no longer fits."""
    session, entry, parts = catalog.session, installed.entry, installed.store
    if (entry.table.plain or not entry.config.seal) and not parts.ours:
        return None
    try:
        layout = catalog_layout.describe(catalog, entry)
    except ConfigError:
        return None
    # The same seals that the readers were judged by: a second read could show newer ones.
    seals = installed.seals if entry.config.seal else Seals.read(session, entry, parts)
    inventory = SealInventory(Survey.of(catalog, layout), entry, parts, seals)
    id_ = session.row("seals/id_column", entry.table.oid, layout.id.name).attnum
    sizes = session.rows("seals/sizes", [p.oid for p in parts.relations], entry.table.oid, id_)
    reopened = inventory.marked.keys() & (seals.complete if seals else ())
    sealed = [seal for oid, seal in inventory.holding.items() if oid not in reopened]
    outdated = sum(seal.outdated for seal in inventory.broken)
    return SealStatus(
        wanted=entry.config.seal,
        closed=len({leaf.oid for leaf in inventory.closed}.union(inventory.holding)),
        sealed=len(sealed),
        directories=sum(seal.ends is None for seal in sealed),
        overdue=len(inventory.overdue(_GRACE)),
        broken=len(inventory.broken) - outdated,
        strays=sum(run.strays for run in seals.runs) if seals else 0,
        bytes=sum(size.bytes for size in sizes),
        grantees=tuple(sorted({role for size in sizes for role in size.outsiders})),
        outdated=outdated,
        reopened=len(reopened),
        open=inventory.open(),
    )
