"""`seal`."""

from dataclasses import dataclass

from leafprobe.catalog.entries import LocatedEntry, locate_all
from leafprobe.catalog.reading import Catalog
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import ConfigError
from leafprobe.readers import unchecked
from leafprobe.readers.publish import Publication, bring_up_to_date
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.seals.inventory import OpenLeaves
from leafprobe.seals.run import LeafSeal, SealRun
from leafprobe.sqltext import labels

TIMEOUT = 6 * 3600


@dataclass(frozen=True)
class Sealing:
    table: str
    leaves: tuple[LeafSeal, ...]
    forgotten: int  # strays that were deleted, as their seals had gone
    publication: Publication | None  # None after a dry run
    warnings: tuple[str, ...]
    prefix: str = ""
    open: tuple[OpenLeaves, ...] = ()  # why the other leaves have no seal

    @property
    def label(self) -> str:
        return labels.label(self.table, self.prefix)

    @property
    def ok(self) -> bool:
        return all(leaf.outcome != "failed" for leaf in self.leaves)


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
        entries = session.transact(lambda: locate_all(session, loaded))
        sealed = [entry for entry in entries if entry.config.seal]
        results = [_seal(session, dsn, entry, dry_run) for entry in sealed]
        for entry in sealed:
            if entry.config.enforced and not dry_run:
                unchecked.check(session, entry)
    return results


def _seal(session: Session, dsn: str | None, entry: LocatedEntry, dry_run: bool) -> Sealing:
    publications: list[Publication] = []

    def publish() -> Publication:
        session.lock([entry.lock_key])
        return bring_up_to_date(Catalog(session), InstalledReaders.read(session, entry))

    run = SealRun(session, entry, dsn, lambda: publications.append(session.transact(publish)))
    if dry_run:
        run.rehearse()
    else:
        run.carry_out()
    publication = publications[-1] if publications else None
    warnings = (*run.warnings, *(publication.warnings if publication else ()))
    table, leaves = str(entry.table.name), tuple(run.leaves)
    return Sealing(table, leaves, run.forgotten, publication, warnings, entry.prefix, run.open)
