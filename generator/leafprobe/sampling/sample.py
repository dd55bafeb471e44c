"""A small sample from all over the table, read within a budget of time and locks."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import Any, NamedTuple

import psycopg
from psycopg.pq import TransactionStatus

from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.tree import Leaf
from leafprobe.database import Session
from leafprobe.database.errors import first_line
from leafprobe.database.session import milliseconds
from leafprobe.errors import log
from leafprobe.probing.probes import Probe
from leafprobe.sampling.survey import Survey, batches
from leafprobe.sqltext.names import Name, spell
from leafprobe.sqltext.sqlfiles import template

_LEAVES_AT_ONCE = 32
_WIDEST = 64  # leaves in a place
_LOCK_TIMEOUT = "20ms"
_FAILURES = 12
_SHARE_OF_DEADLINE = 0.1
# The savepoint's rollback runs under the statement's timeout, and must not be cut short.
_SHORTEST = 0.2
_ROWS = 64
_SPOTS = 16
_PAGES = 12  # at each spot
_TOO_FEW = 8
_AT_ONCE = 4  # places in a second draw, where each may take a long read


class Limits(NamedTuple):
    seconds: float
    leaves: int  # to look ids up in
    pages: int  # to read from leaves that have no index on the id


PUBLICATION = Limits(seconds=2, leaves=256, pages=2_000)
PROPOSAL = Limits(seconds=5, leaves=1_000, pages=20_000)


@dataclass(frozen=True, eq=False)
class Place:
    """Some leaves that are read together."""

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


class Budget:
    def __init__(self, session: Session, limits: Limits, row_security: bool) -> None:
        self.session = session
        self.limits = limits
        self.trouble: str | None = None  # why something was left unread
        seconds = min(limits.seconds, session.deadline.remaining * _SHARE_OF_DEADLINE)
        self._end = time.monotonic() + seconds
        self._failures = 0
        self._settings = {"lock_timeout": _LOCK_TIMEOUT, "enable_partition_pruning": "on"}
        # A policy's own functions would cache their plans under these.
        if not row_security:
            self._settings |= {"enable_seqscan": "off", "enable_bitmapscan": "off"}

    def read(self, sql: str, *values: object) -> list[Any] | None:
        """None if it failed, or if the budget is spent."""
        if self._spent():
            return None
        timeout = milliseconds(max(_SHORTEST, self._end - time.monotonic()))
        try:
            return self.session.peek(sql, *values, **self._settings, statement_timeout=timeout)
        except psycopg.Error as error:
            status = self.session.connection.info.transaction_status
            if status != TransactionStatus.INTRANS or not self.session.deadline.remaining:
                raise
            log.debug("a spot check left something out: %s", first_line(error))
            self._failures += 1
            self.trouble = self.trouble or first_line(error)
            return None

    def read_places(
        self, name: str, places: Iterable[Place], *values: object, **context: object
    ) -> Iterator[tuple[list[Place], list[Any]]]:
        """A few leaves at a time. A batch that fails is halved, to get around a locked leaf."""
        left = list(batches(places, lambda place: place.leaves, _LEAVES_AT_ONCE))[::-1]
        while left and not self._spent():
            batch = left.pop()
            if (rows := self.read(template(name, places=batch, **context), *values)) is not None:
                yield batch, rows
            elif half := len(batch) // 2:
                left += [batch[half:], batch[:half]]

    def extend(self) -> None:
        """Allow for a last, small step, without which the earlier ones would be wasted."""
        self._end = max(self._end, time.monotonic() + _SHORTEST)
        self._failures = min(self._failures, _FAILURES - 2)

    def _spent(self) -> bool:
        if time.monotonic() > self._end or self.session.deadline.remaining < 5 * _SHORTEST:
            self.trouble = self.trouble or "time ran out"
            return True
        return self._failures >= _FAILURES


class Drawn(NamedTuple):
    values: tuple[str, ...]  # the id and its scope, as text; empty if any is NULL
    place: Place
    leaf: int
    ctid: str
    version: str  # tells this version of this row from any other
    filled: float  # the share of the rows beside it that have an id and a scope


@dataclass(frozen=True)
class Sample:
    layout: TableLayout
    budget: Budget
    places: list[Place]
    rows: list[Drawn]
    filled: float = 1  # the share of the rows that have an id and a scope
    why_empty: str | None = None  # None too if the table has no rows

    @classmethod
    def draw(cls, survey: Survey, limits: Limits, row_security: bool) -> "Sample":
        budget = Budget(survey.session, limits, row_security)
        everywhere = [place for place in _places(survey) if place.pages]
        quotas = _quotas(everywhere, limits.leaves)
        first = list(_read(survey, budget, quotas, _PAGES))
        filled = fmean(row.filled for row in first) if first else 1
        found = {row.version: row for row in first if row.values}
        # After a purge, or under a policy, most pages have no row to show.
        unread = [p for p in everywhere if p not in quotas or p.pages > _PAGES]
        again = _second_choice(unread, budget, filled) if len(found) < _TOO_FEW else []
        for start in range(0, len(again), _AT_ONCE):
            shares = dict.fromkeys(again[start : start + _AT_ONCE], _ROWS // _AT_ONCE)
            for row in _read(survey, budget, shares, None):
                found.setdefault(row.version, row)
            if len(found) >= _ROWS // _AT_ONCE:
                break
        why = None
        if everywhere and not found:
            why = _why_empty(survey, budget, filled, len(unread) - len(again))
        return cls(survey.layout, budget, everywhere, list(found.values())[:_ROWS], filled, why)

    def look_up(
        self, name: str, places: Iterable[Place], **context: object
    ) -> Iterator[tuple[list[Place], list[Any]]]:
        """Run a statement that takes the sampled ids, and then the values of each scope column."""
        columns = map(list, zip(*(row.values for row in self.rows), strict=True))
        return self.budget.read_places(name, places, *columns, layout=self.layout, **context)


def _places(survey: Survey) -> Iterator[Place]:
    """Those on this server, in key order."""
    cover, unindexed = survey.cover, set(survey.indexes.lacking)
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


def _read(
    survey: Survey, budget: Budget, quotas: Mapping[Place, int], pages: int | None
) -> Iterator[Drawn]:
    for batch, rows in budget.read_places(
        "sampling/draw", quotas, survey=survey, quotas=quotas, pages=pages
    ):
        for values, place, *rest in rows:
            yield Drawn(tuple(values or ()), batch[place], *rest)


def _second_choice(unread: list[Place], budget: Budget, filled: float) -> list[Place]:
    """The newest first, but those that ANALYZE found empty last."""
    # Without an index, a search for ids among NULLs would read the whole table.
    worthwhile = [place for place in reversed(unread) if filled == 1 or place.indexed]
    worthwhile.sort(key=lambda place: not any(leaf.counted_rows for leaf in place.leaves))
    totals = accumulate(len(place.leaves) for place in worthwhile)
    return worthwhile[: sum(total <= budget.limits.leaves for total in totals)]


def _why_empty(survey: Survey, budget: Budget, filled: float, unread: int) -> str | None:
    layout = survey.layout
    causes = [budget.trouble] if budget.trouble else []
    if filled < 1:
        names = " or ".join(spell(column.name) for column in (layout.id, *layout.scope))
        causes.append(f"{names} is NULL in every sampled row")
    elif survey.session.value("sampling/hidden", *layout.name):
        causes.append("row security may hide the rows from this role")
    if unread and not causes:
        causes.append("the leaves that were read hold only deleted rows, which VACUUM removes")
    return "; ".join(causes) or None


def _quotas(among: list[Place], most_leaves: int) -> dict[Place, int]:
    """Spots at even steps through the rows, so that a share of the sample is one of the table."""
    if not among:
        return {}
    spots = min(_SPOTS, most_leaves // max(len(place.leaves) for place in among))
    totals = list(accumulate(place.rows for place in among))
    chosen = (among[bisect_left(totals, totals[-1] * (n + 0.5) / spots)] for n in range(spots))
    return {place: times * _ROWS // spots for place, times in Counter(chosen).items()}
