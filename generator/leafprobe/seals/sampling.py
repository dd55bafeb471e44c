"""Reading a leaf's ids, to choose its seal."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import psycopg

from leafprobe.catalog.seals import Ends
from leafprobe.catalog.tree import Leaf
from leafprobe.probing.ids import Line, Point
from leafprobe.sampling.survey import Survey
from leafprobe.seals import ranges
from leafprobe.sqltext.sqlfiles import template

_PAGES = 300
_SAMPLE = 2000
_AT_EACH_END = 100
_OTHER_LEAVES = 9
_GLANCE_PAGES = 20
_GLANCE = 200


class Choice(NamedTuple):
    ends: Ends | None
    strays: int  # an estimate


@dataclass(frozen=True)
class Sampler:
    survey: Survey

    @cached_property
    def line(self) -> Line | None:
        return Line.for_seals(self.survey.layout.id)

    def choose(self, leaf: Leaf) -> Choice:
        """Raises if row-level security would hide any of the leaf's rows from this role."""
        if self._plainly_random(leaf):
            return Choice(None, round(self._rows[leaf]))
        sample = self._ids(leaf, "random", _SAMPLE, _PAGES)
        whole = len(sample) < _SAMPLE and self.survey.pages[leaf] <= _PAGES
        rows = len(sample) if whole else self._rows[leaf]
        if self.line is None:
            return Choice(None, round(rows))
        orders = ("ASC", "DESC") if not whole and leaf in self.survey.indexes.in_id_order else ()
        extremes = [point for order in orders for point in self._ids(leaf, order, _AT_EACH_END)]
        ends = ranges.choose(self.line, sample, extremes, self._elsewhere(leaf))
        inside = sum(ranges.holds(self.line, ends, p) for p in sample) / len(sample) if ends else 0
        return Choice(ends, round(rows * (1 - inside)))

    def _plainly_random(self, leaf: Leaf) -> bool:
        """A full sample of a leaf can cost more than its whole directory."""
        if self.line is None or self.survey.pages[leaf] < 5 * _GLANCE_PAGES:
            return False
        glance = self._ids(leaf, "random", _GLANCE, _GLANCE_PAGES)
        ends = ranges.choose(self.line, glance, (), self._elsewhere(leaf))
        return len(glance) == _GLANCE and ends is None

    def _elsewhere(self, leaf: Leaf) -> list[Point]:
        return [p for other, points in self._others.items() if other != leaf for p in points]

    @cached_property
    def _rows(self) -> dict[Leaf, float]:
        return self.survey.rows()

    @cached_property
    def _others(self) -> dict[Leaf, list[Point]]:
        """Some ids from leaves all over the table. A range that takes in most of them is no use."""
        filled = [leaf for leaf, pages in self.survey.pages.items() if pages and not leaf.foreign]
        found = {}
        for leaf in filled[:: max(1, len(filled) // _OTHER_LEAVES)]:
            with suppress(psycopg.errors.LockNotAvailable, psycopg.ProgrammingError):
                found[leaf] = self._ids(leaf, "random", _AT_EACH_END, _PAGES // 10)
        return found

    def _ids(self, leaf: Leaf, order: str, count: int, pages: int = 0) -> list[Point]:
        session, columns = self.survey.session, [self.survey.layout.id]
        sql = template("sampling/ids", table=leaf.name, columns=columns, probe=None, order=order)
        percent = [min(100, 100 * pages / max(1, self.survey.pages[leaf]))] if pages else []
        with session.scratch(row_security="off"):
            texts = [row.c1 for row in session.execute(sql, count, *percent)]
        return list(map(self.line.point, texts)) if self.line else texts
