"""Reading PostgreSQL's counters for the leaves and functions of an entry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.id_indexes import IdIndexes
from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.reading import Catalog
from leafprobe.database import Session


class LeafCounts(NamedTuple):
    indexes: tuple[int, ...]  # those that were counted
    index_scans: int
    entries: int  # that those scans returned
    other_scans: int  # above all sequential ones, which is how the parent reads a small leaf

    @property
    def visits(self) -> int:
        return self.index_scans + self.other_scans

    @property
    def fruitless(self) -> int:
        """A scan that finds a row returns an entry. The counters cannot judge the other scans."""
        return max(0, self.index_scans - self.entries) + self.other_scans

    def since(self, before: "LeafCounts") -> "LeafCounts | None":
        """None unless these are the same counters, and have only grown."""
        grown = [now - then for now, then in zip(self[1:], before[1:], strict=True)]
        same = self.indexes == before.indexes and min(grown) >= 0
        return LeafCounts(self.indexes, *grown) if same else None


@dataclass(frozen=True)
class Reading:
    taken_at: datetime
    reset_at: datetime | None
    standby: bool
    counts_scans: bool
    counts_calls: bool  # in our session; another role may have a setting of its own
    leaves: Mapping[int, LeafCounts]
    calls: Mapping[int, int]
    filled: frozenset[int]  # the leaves that are known to have rows


@dataclass(frozen=True)
class Meter:
    """Which counters belong to an entry. It serves until the tree or its indexes change."""

    layout: TableLayout
    id_indexes: Mapping[int, tuple[int, ...]]  # by leaf; foreign leaves have no counters here
    other_indexes: Mapping[int, tuple[int, ...]]  # that the parent query may take instead
    lacking: frozenset[int]  # leaves with no index that a probe can use

    @classmethod
    def of(cls, catalog: Catalog, entry: LocatedEntry) -> "Meter":
        layout = catalog_layout.describe(catalog, entry)
        id_, scope = layout.id.name, [column.name for column in layout.scope]
        found = catalog.indexes(leaf.oid for leaf in layout.root.leaves() if not leaf.foreign)
        # The planner may also take a hash index or a partial one.
        own = {
            leaf: tuple(
                index.oid
                for index in indexes
                if index.leads_with(id_, scope) or index.shape.keys[0].column == id_
            )
            for leaf, indexes in found.items()
        }
        lacking = frozenset(leaf.oid for leaf in IdIndexes.read(catalog, layout).lacking)
        # It may skip through one that has the id further back. Failing that, it may take any.
        others = {
            leaf: tuple(
                index.oid
                for index in indexes
                if index.oid not in own[leaf]
                and (leaf in lacking or any(key.column == id_ for key in index.shape.keys))
            )
            for leaf, indexes in found.items()
        }
        return cls(layout, own, others, lacking)

    def read(self, session: Session, functions: Sequence[int] = ()) -> Reading:
        """The server shows a transaction the same counts throughout, so each needs its own."""
        groups = (self.id_indexes, *self.id_indexes.values(), *self.other_indexes.values())
        rows = session.rows("stats/scans", [oid for group in groups for oid in group])
        scans, entries = {r.oid: r.scans for r in rows}, {r.oid: r.entries for r in rows}
        server = session.row("stats/server", list(functions))
        leaves = {}
        for leaf, own in self.id_indexes.items():
            others = self.other_indexes[leaf]
            leaves[leaf] = LeafCounts(
                indexes=own + others,
                index_scans=sum(scans[oid] for oid in own),
                entries=sum(entries[oid] for oid in own),
                other_scans=sum(scans[oid] for oid in (leaf, *others)),
            )
        return Reading(
            taken_at=server.taken_at,
            reset_at=server.reset_at,
            standby=server.standby,
            counts_scans=server.counts_scans,
            counts_calls=server.counts_calls,
            leaves=leaves,
            calls=dict(zip(functions, server.calls, strict=True)),
            filled=frozenset(r.oid for r in rows if r.has_rows and r.oid in leaves),
        )
