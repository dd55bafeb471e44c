"""Choosing a leaf's range. Any choice is sound; a good one is narrow and leaves few strays."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from leafprobe.catalog.seals import Ends
from leafprobe.probing import ids
from leafprobe.probing.ids import IdRange, Line, Point

# So few ids have no width to round by, and cost nothing to list.
_FEW = 32
_TRIM = 0.05
# An id that lies further than this share of the trimmed range beyond it is a stray.
_FENCE = 0.1
_DIGITS = 64
_HUGE = 10**200


def choose(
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


def holds(line: Line, ends: Ends, point: Point) -> bool:
    return bool(line.point(ends[0]) <= point < line.point(ends[1]))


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
