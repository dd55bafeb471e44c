"""`unseal`."""

from dataclasses import dataclass
from functools import partial

from leafprobe.catalog.entries import LocatedEntry, locate_all
from leafprobe.catalog.reading import Catalog
from leafprobe.catalog.store import Store
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.readers import following
from leafprobe.readers.publish import bring_up_to_date
from leafprobe.readers.staleness import State
from leafprobe.seals import building
from leafprobe.seals.seal import TIMEOUT
from leafprobe.sqltext import labels


@dataclass(frozen=True)
class Unsealing:
    table: str
    leaves: int
    removed: tuple[str, ...]
    prefix: str = ""

    @property
    def label(self) -> str:
        return labels.label(self.table, self.prefix)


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
        entries = session.transact(lambda: locate_all(session, loaded))
        return [_unseal(session, entry, dry_run) for entry in entries]


def _unseal(session: Session, entry: LocatedEntry, dry_run: bool) -> Unsealing:
    def publish() -> None:
        session.lock([entry.lock_key])
        installed = following.look(session, entry, defer=True)
        if installed.state is State.STALE:
            bring_up_to_date(Catalog(session), installed)

    store = Store.of(entry)
    parts, seals = session.transact(partial(building.inventory, session, store))
    if parts.table not in (None, entry.config.name):
        session.transact(partial(building.check_store, session, entry, parts))
    if parts.ours and not dry_run:
        building.take_down(session, store)
        session.transact(publish)
    return Unsealing(str(entry.table.name), len(seals), tuple(map(str, parts.ours)), entry.prefix)
