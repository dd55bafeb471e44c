"""From PostgreSQL's counters for an entry's leaves and functions to a few figures."""

import heapq
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.layout import IdIndexes, TableLayout, read_layout
from leafprobe.catalog.tree import Branch, Leaf, Range
from leafprobe.database import Session

BUSIEST = 5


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
class Counters:
    taken_at: datetime
    reset_at: datetime | None
    standby: bool
    counts_scans: bool
    counts_calls: bool  # in our session; another role may have a setting of its own
    leaves: Mapping[int, LeafCounts]
    calls: Mapping[str, int]  # by the function's OID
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
        layout = read_layout(catalog, entry)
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

    def read(self, session: Session, functions: Sequence[int] = ()) -> Counters:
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
        filled = frozenset(r.oid for r in rows if r.has_rows and r.oid in leaves)
        return Counters(**server._asdict(), leaves=leaves, filled=filled)


@dataclass(frozen=True)
class BusyLeaf:
    leaf: str
    scans: int
    share: float  # of the scans of all leaves


@dataclass(frozen=True)
class Traffic:
    seconds: float | None  # between the two readings; None where the figures are totals
    since: datetime | None  # the first reading, or the last reset of the counters if there was one
    sweeps: int | None  # at most; None where a statement by id has only one leaf to visit
    fruitless: int | None  # scans of the median leaf with rows that found nothing
    scans: int  # by id, in all leaves
    calls: int | None  # None unless the server counts them
    sweep_share: float | None  # of the calls, at most
    busiest: tuple[BusyLeaf, ...]


def measure(meter: Meter, now: Counters, before: Counters | None = None) -> Traffic | None:
    """The totals, or what has happened since `before`. None if the counters cannot tell."""
    if not now.counts_scans or (before and _was_reset(now, before)):
        return None
    counts = dict(_grown(now, before)) if before else now.leaves
    leaves = [leaf for leaf in meter.layout.root.leaves() if leaf.oid in counts]
    sweeps = fruitless = None
    if meter.layout.root.reach(frozenset(leaves), meter.layout.narrowed) > 1:
        tally = _Tally(meter.layout, counts, older_half=before is None)
        sweeps = tally.over(lambda leaf: leaf.visits, min)
        # Healthy reads of recent rows also look into the empty leaves ahead, which may be most.
        filled = {oid: own for oid, own in counts.items() if oid in now.filled}
        typical = replace(tally, counts=filled or counts)
        fruitless = typical.over(lambda leaf: leaf.fruitless, statistics.median_low)
    # In an indexed leaf, a sequential scan may as well be a sweep by another column.
    by_id = {
        leaf: counts[leaf.oid].visits if leaf.oid in meter.lacking else counts[leaf.oid].index_scans
        for leaf in leaves
    }
    scans, calls = sum(by_id.values()), _calls(now, before)
    top = heapq.nlargest(BUSIEST, by_id.items(), key=lambda pair: pair[1])
    return Traffic(
        seconds=(now.taken_at - before.taken_at).total_seconds() if before else None,
        since=before.taken_at if before else now.reset_at,
        sweeps=sweeps,
        fruitless=fruitless,
        scans=scans,
        calls=calls,
        sweep_share=min(1.0, sweeps / calls) if calls and sweeps is not None else None,
        busiest=tuple(BusyLeaf(str(leaf.name), n, n / scans) for leaf, n in top if n),
    )


def _was_reset(now: Counters, before: Counters) -> bool:
    """PostgreSQL 14 also sets the time when it first counts anything in a database."""
    return now.reset_at != before.reset_at and any(leaf.visits for leaf in before.leaves.values())


def _grown(now: Counters, before: Counters) -> Iterator[tuple[int, LeafCounts]]:
    """A leaf that came, went or got another index meanwhile has missed some of the sweeps."""
    for oid, counts in now.leaves.items():
        if oid in before.leaves and (grown := counts.since(before.leaves[oid])):
            yield oid, grown


def _calls(now: Counters, before: Counters | None) -> int | None:
    earlier = before.calls if before else {}
    calls = sum(max(0, count - earlier.get(oid, 0)) for oid, count in now.calls.items())
    return calls if calls or (now.calls and now.counts_calls) else None


class _Witness(NamedTuple):
    """A part of the tree that every sweep visits once: a leaf, or one leaf for each scope."""

    made: int  # OIDs are given out in order
    figure: int


@dataclass(frozen=True)
class _Tally:
    layout: TableLayout
    counts: Mapping[int, LeafCounts]
    older_half: bool  # a total says nothing of the sweeps from before its leaf or index was made

    def over(
        self, figure: Callable[[LeafCounts], int], choose: Callable[[list[int]], int]
    ) -> int | None:
        """`choose` among the leaves that share their sweeps, and add up over those that do not."""

        def chosen(nodes: Sequence[Branch | Leaf]) -> _Witness | None:
            found = sorted(witness for node in nodes for witness in witnesses(node))
            found = found[: (len(found) + 1) // 2] if self.older_half else found
            return _Witness(found[0].made, choose([w.figure for w in found])) if found else None

        def witnesses(node: Branch | Leaf) -> list[_Witness]:
            if isinstance(node, Leaf):
                own = self.counts.get(node.oid)
                return [_Witness(max((node.oid, *own.indexes)), figure(own))] if own else []
            groups = self._visited_together(node)
            if len(groups) == 1:
                return [witness for child in groups[0] for witness in witnesses(child)]
            parts = [part for group in groups if (part := chosen(group))]
            total = sum(part.figure for part in parts)
            return [_Witness(min(part.made for part in parts), total)] if parts else []

        whole = chosen([self.layout.root])
        return whole.figure if whole else None

    def _visited_together(self, branch: Branch) -> list[Sequence[Branch | Leaf]]:
        layout = self.layout
        if branch.key in layout.narrowed:
            return [[child] for child in branch.children]
        if branch.key.parts[0].column not in {column.name for column in (layout.id, *layout.scope)}:
            return [branch.children]
        # RANGE (tenant, at) is pruned by its first column. HASH needs them all.
        groups = defaultdict(list)
        for child in branch.children:
            groups[child.bound.low[0] if isinstance(child.bound, Range) else None].append(child)
        return list(groups.values())
