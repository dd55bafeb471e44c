"""For `status`: how well each index covers its table, and what it costs."""

from dataclasses import dataclass

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.config import Config, ConfigSource, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.indexes.steps import Drop, cover, surplus
from leafprobe.indexes.wants import IndexInventory, definition_tag, tag_in, take_inventories


@dataclass(frozen=True)
class Coverage:
    name: str
    definition: str
    covered: int  # leaves that have a valid one
    invalid: int  # leftovers of ours, and builds under way
    bytes: int
    scans: int


@dataclass(frozen=True)
class IndexStatus:
    table: str
    leaves: int
    indexes: tuple[Coverage, ...]
    surplus: tuple[Coverage, ...]  # ours that are replaced or no longer declared
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return all(index.covered == self.leaves and not index.invalid for index in self.indexes)


def index_status(
    dsn: str | None = None, config: ConfigSource = None, *, timeout: float = 60
) -> list[IndexStatus]:
    """Coverage, validity, size and scans of each required and declared index."""
    loaded = load(config)

    def work(session: Session) -> list[IndexStatus]:
        return read_index_status(Catalog(session, whole_indexes=True), loaded)

    return transact(dsn, Deadline(timeout), work, rollback=True)


def read_index_status(catalog: Catalog, config: Config) -> list[IndexStatus]:
    inventories = take_inventories(catalog, config, lenient=True)
    return [_status(catalog.session, str(table.name), own) for table, own in inventories.items()]


def _status(session: Session, table: str, inventory: IndexInventory) -> IndexStatus:
    def coverage(name: str, definition: str, found: list[LeafIndex], invalid: int) -> Coverage:
        usage = session.row("indexes/usage", [index.oid for index in found])
        return Coverage(name, definition, len(found), invalid, usage.bytes, usage.scans)

    wants, by_leaf, indexes = inventory.wants.values(), inventory.leaves.values(), []
    invalid = [tag_in(index.name.name) for own in by_leaf for index in own if not index.valid]
    for want in wants:
        found = [index for own in by_leaf if (index := cover(want, own))]
        leftovers = invalid.count(definition_tag(want.name))
        indexes.append(coverage(want.name, want.definition, found, leftovers))
    spare = {i: why for own in by_leaf for i, why in surplus(wants, own).items()}
    extra = [
        coverage(kind.name.lower(), "", found, 0)
        for kind in (Drop.REPLACED, Drop.UNDECLARED)
        if (found := [index for index, why in spare.items() if why is kind])
    ]
    return IndexStatus(table, len(by_leaf), tuple(indexes), tuple(extra), tuple(inventory.warnings))
