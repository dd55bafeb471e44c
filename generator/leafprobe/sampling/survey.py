"""What the leaves' sizes and rows say. All of it is a hint, and may be missing."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.layout import IdIndexes, LiveTable, TableLayout, read_layout
from leafprobe.catalog.tree import Branch, Leaf
from leafprobe.database import Session
from leafprobe.database.errors import first_line
from leafprobe.database.session import milliseconds
from leafprobe.errors import log
from leafprobe.probing.cover import Cover
from leafprobe.probing.ids import IdRange, Line, Sighting
from leafprobe.probing.probes import Probe
from leafprobe.sqltext.sqlfiles import query, template

ROWS_PER_PAGE = 80  # for a leaf that has no statistics

# The share of ids that is ignored at each end of a range, so that late and wild ids do not count.
_TRIM = 0.025
# For all probes together: index entries to step over, and heap pages to sample.
_ENTRIES = 2_000_000
_PAGES = 20_000
_FEW_PAGES = 16
_LEAVES_AT_ONCE = 100
_LOCK_TIMEOUT = "200ms"
_FAILURES = 5
_SHARE = 0.75  # of the lock table, that our read and other sessions may hold together

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Survey:
    session: Session
    layout: TableLayout
    pages: Mapping[Leaf, int]
    indexes: IdIndexes

    @classmethod
    def of(cls, catalog: Catalog, entry: LocatedEntry) -> "Survey":
        layout = read_layout(catalog, entry)
        pages = catalog.once(_pages, layout.root)
        return cls(catalog.session, layout, pages, IdIndexes.read(catalog, layout))

    @cached_property
    def cover(self) -> Cover:
        return Cover(self.layout, {leaf: _rows(leaf, pages) for leaf, pages in self.pages.items()})

    def pages_of(self, leaves: Iterable[Leaf]) -> int:
        return sum(self.pages[leaf] for leaf in leaves)

    def sweep_fits(self) -> bool:
        """Whether the parent query leaves half the lock table."""
        locks = parent_locks(self.layout.root, self.indexes.count)
        return bool(locks <= self.session.row("session/server").lock_slots / 2)

    def ranges(self, probes: list[Probe]) -> dict[Probe, Sighting]:
        """For at most a third of the time that is left."""
        found: dict[Probe, Sighting | None] = {}
        end = time.monotonic() + self.session.deadline.remaining / 3
        failures = 0
        for batch in batches(reversed(probes), lambda probe: probe.leaves, _LEAVES_AT_ONCE):
            while batch and failures < _FAILURES and (left := end - time.monotonic()) > 0:
                limits = {"lock_timeout": _LOCK_TIMEOUT, "statement_timeout": milliseconds(left)}
                try:
                    with self.session.scratch(**limits, enable_bitmapscan="off"):
                        while batch and time.monotonic() < end:
                            probe = batch.pop()
                            found[probe] = self._range(probe, len(probes))
                except psycopg.Error as error:
                    failures += 1
                    log.debug("no id range for a probe: %s", first_line(error))
        return {probe: seen for probe in probes if (seen := found.get(probe))}

    def _range(self, probe: Probe, among: int) -> Sighting | None:
        line = Line.of(self.layout.id)
        pages = self.pages_of(probe.leaves)
        skip, most_skipped = math.floor(probe.rows * _TRIM), _ENTRIES // (2 * among)
        indexed = self.indexes.in_id_order.issuperset(probe.leaves)
        sql = partial(template, layout=self.layout, probe=probe, line=line)
        ends, rows = [None], probe.rows
        # Row counts are too rough to trim a small leaf by, and a huge one takes too many steps.
        if probe.foreign or (indexed and pages > _FEW_PAGES and skip <= most_skipped):
            (ends,) = self.session.execute(sql("sampling/ends"), min(skip, most_skipped))
        if not probe.foreign and not all(map(_in_byte_order, ends)):
            share = min(1, max(_FEW_PAGES, min(256, _PAGES // among)) / max(1, pages))
            (row,) = self.session.execute(sql("sampling/sample"), 100 * share, _TRIM)
            ends, rows = [row.low, row.high], row.seen / share
        if line is None or None in ends:
            return None
        return Sighting(IdRange(*sorted(line.point(str(end)) for end in ends)), rows)


@dataclass(frozen=True)
class LockBudget:
    """A read that fills the server's lock table makes other sessions fail too."""

    needed: int
    free: int

    @classmethod
    def of(cls, session: Session, needed: int) -> "LockBudget":
        row = session.row("bench/room")
        return cls(needed, max(0, int(row.slots * _SHARE) - row.taken))

    @property
    def fits(self) -> bool:
        return self.needed <= self.free

    def __str__(self) -> str:
        return (
            f"the parent query takes about {self.needed:,} locks, "
            f"and the lock table can spare {self.free:,}"
        )


def parent_locks(root: Branch, indexes: int) -> int:
    """Planning the parent query locks every partition and every index."""
    return sum(1 for _ in root.walk()) + indexes


def ids_query(table: TableLayout | LiveTable, probe: Probe | None, order: str | None = None) -> str:
    """For up to $1 ids with their scope, as text: any, "random" ones, or "ASC" or "DESC"."""
    columns = (table.id, *table.scope)
    return template("sampling/ids", table=table.name, columns=columns, probe=probe, order=order)


def batches(
    items: Iterable[_Item], leaves: Callable[[_Item], tuple[Leaf, ...]], most: int
) -> Iterator[list[_Item]]:
    """Few enough leaves at a time that their locks fit any server's lock table."""
    batch: list[_Item] = []
    for item in items:
        if batch and sum(len(leaves(own)) for own in (*batch, item)) > most:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


def _in_byte_order(end: str | None) -> bool:
    """A collation may sort mixed case apart from the byte order that readers route by."""
    return end is not None and end in (end.lower(), end.upper())


def _pages(session: Session, root: Branch) -> dict[Leaf, int]:
    leaves = root.leaves()
    pages = {leaf.oid: max(0, leaf.counted_pages) for leaf in leaves}
    # A leaf that was never analyzed counts as empty, so one lock must not cost the others' sizes.
    for again in False, True:
        barred = {row.relation for row in session.rows("sampling/barred")} if again else set()
        try:
            with session.scratch(search_path="pg_catalog, pg_temp", lock_timeout=_LOCK_TIMEOUT):
                pages |= dict(session.execute(query("sampling/pages"), list(pages.keys() - barred)))
            break
        except psycopg.errors.LockNotAvailable:
            log.debug("a leaf is locked; going by the size that VACUUM or ANALYZE last saw")
    return {leaf: pages[leaf.oid] for leaf in leaves}


def _rows(leaf: Leaf, pages: int) -> float:
    if leaf.foreign:
        return max(1, leaf.counted_rows)
    if leaf.counted_rows > 0 and leaf.counted_pages > 0:
        return leaf.counted_rows * pages / leaf.counted_pages
    return pages * ROWS_PER_PAGE
