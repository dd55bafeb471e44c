"""What the leaves' sizes and rows say. All of it is a hint, and may be missing."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.layout import IdIndexes, LiveTable, TableLayout
from leafprobe.catalog.tree import Branch, Leaf
from leafprobe.database import Session
from leafprobe.database.errors import first_line
from leafprobe.database.session import milliseconds
from leafprobe.probing.cover import Cover
from leafprobe.probing.ids import IdRange, Line, Sighting
from leafprobe.probing.probes import Probe
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.sqlfiles import query, template

log = logging.getLogger("leafprobe")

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
_WIDEST = 64  # leaves


@dataclass(frozen=True)
class Survey:
    session: Session
    layout: TableLayout
    pages: Mapping[Leaf, int]
    indexes: IdIndexes

    @classmethod
    def of(cls, catalog: Catalog, layout: TableLayout) -> "Survey":
        pages = catalog.once(_pages, layout.root)
        return cls(catalog.session, layout, pages, IdIndexes.read(catalog, layout))

    def rows(self) -> dict[Leaf, float]:
        return {leaf: _rows(leaf, pages) for leaf, pages in self.pages.items()}

    def pages_of(self, leaves: Iterable[Leaf]) -> int:
        return sum(self.pages[leaf] for leaf in leaves)

    def sweep_fits(self) -> bool:
        """Planning the parent query locks every index. That must leave half the lock table."""
        locks = sum(1 for _ in self.layout.root.walk()) + self.indexes.count
        return bool(locks <= self.session.row("session/server").lock_slots / 2)

    def ranges(self, probes: list[Probe]) -> dict[Probe, Sighting]:
        """For at most a third of the time that is left."""
        found: dict[Probe, Sighting | None] = {}
        end = time.monotonic() + self.session.deadline.remaining / 3
        failures = 0
        for batch in _batches(reversed(probes)):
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
        foreign = any(leaf.foreign for leaf in probe.leaves)
        indexed = self.indexes.in_id_order.issuperset(probe.leaves)
        context = {"layout": self.layout, "probe": probe, "line": line}
        ends, rows = [None], probe.rows
        # Row counts are too rough to trim a small leaf by, and a huge one takes too many steps.
        if foreign or (indexed and pages > _FEW_PAGES and skip <= most_skipped):
            (ends,) = self.session.execute(
                template("sampling/ends", **context), min(skip, most_skipped)
            )
        if not foreign and not all(map(_in_byte_order, ends)):
            share = min(1, max(_FEW_PAGES, min(256, _PAGES // among)) / max(1, pages))
            (row,) = self.session.execute(
                template("sampling/sample", **context), 100 * share, _TRIM
            )
            ends, rows = [row.low, row.high], row.seen / share
        if line is None or None in ends:
            return None
        return Sighting(IdRange(*sorted(line.point(str(end)) for end in ends)), rows)


def ids_query(table: TableLayout | LiveTable, probe: Probe | None, order: str | None = None) -> str:
    """For up to $1 ids with their scope, as text: any, "random" ones, or "ASC" or "DESC"."""
    columns = (table.id, *table.scope)
    return template("sampling/ids", table=table.name, columns=columns, probe=probe, order=order)


def _in_byte_order(end: str | None) -> bool:
    """A collation may sort mixed case apart from the byte order that readers route by."""
    return end is not None and end in (end.lower(), end.upper())


def _batches(probes: Iterable[Probe]) -> Iterator[list[Probe]]:
    """Few enough leaves at a time that their locks fit any server's lock table."""
    batch: list[Probe] = []
    for probe in probes:
        if batch and sum(len(p.leaves) for p in (*batch, probe)) > _LEAVES_AT_ONCE:
            yield batch
            batch = []
        batch.append(probe)
    yield batch


def _pages(session: Session, root: Branch) -> dict[Leaf, int]:
    leaves = root.leaves()
    pages = {leaf.oid: max(0, leaf.counted_pages) for leaf in leaves}
    # A leaf that was never analyzed counts as empty, so one lock must not cost the others' sizes.
    for again in False, True:
        barred = {row.relation for row in session.rows("sampling/barred")} if again else set()
        try:
            with session.scratch(lock_timeout=_LOCK_TIMEOUT):
                session.set(search_path="pg_catalog, pg_temp")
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


@dataclass(frozen=True, eq=False)
class Place:
    relation: Name  # the table, pinned by the probe, or one leaf
    probe: Probe
    pinned: bool
    leaves: tuple[Leaf, ...]
    rows: float
    pages: int
    indexed: bool

    def percent(self, pages: int) -> float:
        """For TABLESAMPLE to read about this many pages."""
        return 100 * min(1, pages / self.pages)


def places_of(survey: Survey) -> list[Place]:
    """Those with rows on this server, in key order."""
    return [place for place in _all(survey) if place.pages]


def _all(survey: Survey) -> Iterator[Place]:
    cover = Cover(survey.layout, survey.rows())
    unindexed = set(survey.indexes.lacking)
    probes = [probe for probe in cover.probes() if probe.leaves]
    listed = {leaf for probe in probes for leaf in probe.leaves}
    unpinned = cover.probe((), (leaf for leaf in survey.pages if leaf not in listed))
    # A loose pin lets in other leaves, which must not be ones to scan or on another server.
    confined = cover.exact or not (unindexed or any(leaf.foreign for leaf in survey.pages))

    def place(relation: Name, probe: Probe, pinned: bool, leaves: tuple[Leaf, ...]) -> Place:
        rows, pages = sum(cover.rows[leaf] for leaf in leaves), survey.pages_of(leaves)
        return Place(relation, probe, pinned, leaves, rows, pages, unindexed.isdisjoint(leaves))

    for probe in (*probes, unpinned):
        local = tuple(leaf for leaf in probe.leaves if not leaf.foreign)
        narrow = len(probe.leaves if probe.pins else survey.pages) <= _WIDEST
        # Through the table where possible: its grants and policies are the ones that readers meet.
        if confined and narrow and local == probe.leaves:
            yield place(survey.layout.name, probe, True, local)
        else:
            yield from (place(leaf.name, probe, False, (leaf,)) for leaf in local)
