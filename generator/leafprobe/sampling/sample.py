"""A small sample from all over the table, read within a budget of time and locks."""

import logging
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

import psycopg
from psycopg.pq import TransactionStatus

from leafprobe.catalog.layout import TableLayout
from leafprobe.database import Row, Session
from leafprobe.database.errors import first_line
from leafprobe.database.session import milliseconds
from leafprobe.sampling import survey as places
from leafprobe.sampling.survey import Place, Survey
from leafprobe.sqltext.names import spell
from leafprobe.sqltext.sqlfiles import template

log = logging.getLogger("leafprobe")

_LEAVES_AT_ONCE = 32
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

    def read(self, sql: str, *values: object) -> list[Row] | None:
        """None if it failed, or if the budget is spent."""
        if self._spent():
            return None
        timeout = milliseconds(max(_SHORTEST, self._end - time.monotonic()))
        try:
            with self.session.scratch(**self._settings, statement_timeout=timeout):
                return self.session.execute(sql, *values)
        except psycopg.Error as error:
            status = self.session.connection.info.transaction_status
            if status != TransactionStatus.INTRANS or not self.session.deadline.remaining:
                raise
            log.debug("a spot check left something out: %s", first_line(error))
            self._failures += 1
            self.trouble = self.trouble or first_line(error)
            return None

    def read_places(
        self, places: Iterable[Place], sql: Callable[[Sequence[Place]], str], *values: object
    ) -> Iterator[tuple[list[Place], list[Row]]]:
        """A few leaves at a time. A batch that fails is halved, to get around a locked leaf."""
        batches = list(_batches(places))[::-1]
        while batches and not self._spent():
            batch = batches.pop()
            if (rows := self.read(sql(batch), *values)) is not None:
                yield batch, rows
            elif half := len(batch) // 2:
                batches += [batch[half:], batch[:half]]

    def extend(self) -> None:
        """Allow for a last, small step, without which the earlier ones would be wasted."""
        self._end = max(self._end, time.monotonic() + _SHORTEST)
        self._failures = min(self._failures, _FAILURES - 2)

    def _spent(self) -> bool:
        if time.monotonic() > self._end or self.session.deadline.remaining < 5 * _SHORTEST:
            self.trouble = self.trouble or "time ran out"
            return True
        return self._failures >= _FAILURES


def _batches(places: Iterable[Place]) -> Iterator[list[Place]]:
    batch: list[Place] = []
    for place in places:
        if batch and sum(len(p.leaves) for p in (*batch, place)) > _LEAVES_AT_ONCE:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


class Drawn(NamedTuple):
    values: tuple[str, ...]  # the id and its scope, as text
    place: Place
    leaf: int
    ctid: str
    version: str  # tells this version of this row from any other


@dataclass(frozen=True)
class Sample:
    layout: TableLayout
    budget: Budget
    places: list[Place]
    rows: list[Drawn]
    filled: float = 1  # the share of the rows that have an id and a scope
    why_empty: str | None = None  # None too if the table has no rows

    @classmethod
    def draw(cls, survey: Survey, budget: Budget) -> "Sample":
        everywhere = places.places_of(survey)
        quotas = _quotas(everywhere, budget.limits.leaves)
        first = list(_read(survey, budget, quotas, _PAGES))
        filled = fmean(row.filled for _, row in first) if first else 1
        found = {row.version: _drawn(place, row) for place, row in first if row.whole}
        # After a purge, or under a policy, most pages have no row to show.
        unread = [p for p in everywhere if p not in quotas or p.pages > _PAGES]
        again = _second_choice(unread, budget, filled) if len(found) < _TOO_FEW else []
        for start in range(0, len(again), _AT_ONCE):
            shares = dict.fromkeys(again[start : start + _AT_ONCE], _ROWS // _AT_ONCE)
            for place, row in _read(survey, budget, shares, None):
                found.setdefault(row.version, _drawn(place, row))
            if len(found) >= _ROWS // _AT_ONCE:
                break
        why = None
        if everywhere and not found:
            why = _why_empty(survey, budget, filled, len(unread) - len(again))
        return cls(survey.layout, budget, everywhere, list(found.values())[:_ROWS], filled, why)

    @property
    def columns(self) -> list[list[str]]:
        """The ids, and then the values of each scope column."""
        return [list(column) for column in zip(*(row.values for row in self.rows), strict=True)]


def _read(
    survey: Survey, budget: Budget, quotas: Mapping[Place, int], pages: int | None
) -> Iterator[tuple[Place, Row]]:
    context = {"quotas": quotas, "pages": pages, "in_id_order": survey.indexes.in_id_order}

    def sql(batch: Sequence[Place]) -> str:
        return template("sampling/draw", layout=survey.layout, places=batch, **context)

    for batch, rows in budget.read_places(quotas, sql):
        yield from ((batch[row.place], row) for row in rows)


def _drawn(place: Place, row: Row) -> Drawn:
    return Drawn(tuple(row.id_and_scope), place, row.leaf, row.ctid, row.version)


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
    elif survey.session.row("sampling/hidden", *layout.name).hidden:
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
