"""A table's leaves and their indexes, as the catalog has them now."""

from dataclasses import dataclass

from leafprobe.catalog.entries import Relation
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.catalog.reading import Catalog
from leafprobe.database import Session
from leafprobe.indexes import naming, planning
from leafprobe.indexes.wants import WantedIndexes
from leafprobe.sqltext.names import Name, some


@dataclass(frozen=True)
class Inventory:
    wants: WantedIndexes
    leaves: dict[Relation, list[LeafIndex]]  # the newest first
    foreign: tuple[Name, ...]

    @classmethod
    def read(cls, catalog: Catalog, wants: WantedIndexes) -> "Inventory":
        rows = catalog.session.rows("indexes/leaves", wants.table.oid)
        found = [
            (Relation(row.oid, Name(row.nspname, row.relname)), row.is_foreign) for row in rows
        ]
        local = [leaf for leaf, foreign in found if not foreign]
        indexes = catalog.indexes(leaf.oid for leaf in local)
        leaves = {leaf: indexes[leaf.oid] for leaf in local}
        return cls(wants, leaves, tuple(leaf.name for leaf, foreign in found if foreign))

    @property
    def indexes(self) -> list[LeafIndex]:
        return [index for indexes in self.leaves.values() for index in indexes]

    @property
    def warnings(self) -> list[str]:
        found = list(self.wants.warnings)
        if self.foreign:
            found.append(
                f"foreign leaves are skipped; index them on their servers: {some(self.foreign)}"
            )
        if broken := [i.name for i in self.indexes if not i.valid and not planning.is_ours(i)]:
            found.append(f"invalid, not made by leafprobe, and left alone: {some(broken)}")
        return found


def all_of_ours(session: Session) -> dict[Name, Relation]:
    """Every index of ours in the database, with its leaf."""
    rows = session.rows("indexes/named_like_ours")
    return {
        Name(row.nspname, row.relname): Relation(row.leaf, Name(row.nspname, row.leaf_name))
        for row in rows
        if naming.tag_in(row.relname)
    }
