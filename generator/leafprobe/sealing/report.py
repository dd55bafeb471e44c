"""For `status`: how far the seals cover a table, and what they cost."""

from dataclasses import dataclass

from leafprobe.catalog.site import Site
from leafprobe.catalog.store import Parts, Store
from leafprobe.database import Session
from leafprobe.sealing.stocktaking import Stock
from leafprobe.sqlfiles import template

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

    @property
    def ok(self) -> bool:
        return not self.overdue and not self.broken if self.wanted else False


def read(session: Session, site: Site) -> SealStatus | None:
    """None if the table has no seals and is not to have any."""
    if not site.config.seal and not Parts.read(session, Store.of(site)).ours:
        return None
    stock = Stock.take(session, site)
    strays, size = _size(session, stock.parts)
    return SealStatus(
        wanted=site.config.seal,
        closed=len({leaf.oid for leaf in stock.closed()}.union(stock.holding)),
        sealed=len(stock.holding),
        directories=sum(seal.ends is None for seal in stock.holding.values()),
        overdue=len(stock.unsealed(stock.closed(_GRACE))),
        broken=len(stock.broken),
        strays=strays,
        bytes=size,
    )


def _size(session: Session, parts: Parts) -> tuple[int, int]:
    if not (oid := parts.oid(parts.store.strays)):
        return 0, 0
    size = session.row("seals/size", oid)
    if not size.may_read or size.estimate > _MOST_COUNTED:
        return size.estimate, size.bytes
    return session.execute(template("seals/count", store=parts.store))[0].strays, size.bytes
