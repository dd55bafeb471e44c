"""Choosing a leaf's range. Any choice is sound; a good one is narrow and leaves few strays."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

import psycopg

from leafprobe.catalog.seals import Ends
from leafprobe.catalog.tree import Leaf
from leafprobe.probing import ids
from leafprobe.probing.ids import IdRange, Line, Point
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.sqlfiles import template

_PAGES = 300
_SAMPLE = 2000
_AT_EACH_END = 100
_OTHER_LEAVES = 9
_GLANCE_PAGES = 20
_GLANCE = 200
# So few ids have no width to round by, and cost nothing to list.
_FEW = 32
_TRIM = 0.05
# An id that lies further than this share of the trimmed range beyond it is a stray.
_FENCE = 0.1
_DIGITS = 64
_HUGE = 10**200


@dataclass(frozen=True)
class Sampler:
    survey: Survey

    @cached_property
    def line(self) -> Line | None:
        return Line.for_seals(self.survey.layout.id)

    def choose(self, leaf: Leaf) -> tuple[Ends | None, int]:
        """The range, and about how many strays it leaves. Raises if row security hides any row."""
        if self._plainly_random(leaf):
            return None, round(self.survey.cover.rows[leaf])
        sample = self._ids(leaf, "random", _SAMPLE, _PAGES)
        whole = len(sample) < _SAMPLE and self.survey.pages[leaf] <= _PAGES
        rows = len(sample) if whole else self.survey.cover.rows[leaf]
        if self.line is None:
            return None, round(rows)
        orders = ("ASC", "DESC") if not whole and leaf in self.survey.indexes.in_id_order else ()
        extremes = [point for order in orders for point in self._ids(leaf, order, _AT_EACH_END)]
        ends = choose_range(self.line, sample, extremes, self._elsewhere(leaf))
        if ends is None:
            return None, round(rows)
        low, high = map(self.line.point, ends)
        inside = sum(low <= point < high for point in sample) / len(sample)
        return ends, round(rows * (1 - inside))

    def _plainly_random(self, leaf: Leaf) -> bool:
        """A full sample of a leaf can cost more than its whole directory."""
        if self.line is None or self.survey.pages[leaf] < 5 * _GLANCE_PAGES:
            return False
        glance = self._ids(leaf, "random", _GLANCE, _GLANCE_PAGES)
        ends = choose_range(self.line, glance, (), self._elsewhere(leaf))
        return len(glance) == _GLANCE and ends is None

    def _elsewhere(self, leaf: Leaf) -> list[Point]:
        return [p for other, points in self._others.items() if other != leaf for p in points]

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
        texts = [row.c1 for row in session.peek(sql, count, *percent, row_security="off")]
        return list(map(self.line.point, texts)) if self.line else texts


def choose_range(
    line: Line, sample: Sequence[Point], extremes: Sequence[Point], elsewhere: Sequence[Point]
) -> Ends | None:
    """None where a directory serves better. `elsewhere` is a sample of other leaves' ids."""
    points = sorted(p for p in sample if not (line is Line.UUID and p[12] == "4"))
    if len(points) < _FEW:
        return None
    cut = int(len(points) * _TRIM)
    core = points[cut : len(points) - cut]
    low, high = _place(line, core[0]), _place(line, core[-1])
    slack = (high - low) / round(1 / _FENCE)
    near = [p for p in (*points, *extremes) if low - slack <= _place(line, p) <= high + slack]
    # Rounding goes by the width of the parts, as the whole may happen to span a carry.
    marks = [min(near), *core[:: len(core) // 4][1:4], max(near)]
    parts = ids.widen([IdRange(*pair) for pair in pairwise(marks)])
    found = IdRange(parts[0].low, parts[-1].high)
    if _useless(line, found, elsewhere):
        return None
    ends = str(line.constant(found.low)), str(line.constant(found.high))
    # These sort alike in Python and in every server encoding.
    plain = all(end.isascii() and end.isprintable() for end in ends)
    return ends if plain and line.point(ends[0]) < line.point(ends[1]) else None


def _useless(line: Line, found: IdRange, elsewhere: Sequence[Point]) -> bool:
    if line is Line.DECIMAL and max(map(abs, found)) > _HUGE:
        return True
    if line is Line.UUID and int(found.high[0], 16) - int(found.low[0], 16) > 1:
        return True
    return sum(found.low <= point <= found.high for point in elsewhere) * 2 > len(elsewhere)


def _place(line: Line, point: Point) -> Point:
    """A number that grows with the point."""
    if line is Line.DECIMAL:
        return point
    digits = point.encode()[:_DIGITS].ljust(_DIGITS, b"\0" if line is Line.TEXT else b"0")
    return Fraction(int.from_bytes(digits) if line is Line.TEXT else int(digits, 16))
