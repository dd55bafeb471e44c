"""A small sample of rows from all over the table. The same table gives the same sample."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from leafprobe.catalog.layout import TableLayout
from leafprobe.database import Row
from leafprobe.sampling import places
from leafprobe.sampling.budget import Budget
from leafprobe.sampling.places import Place
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import spell
from leafprobe.sqltext.sqlfiles import template

_ROWS = 64
_SPOTS = 16
_PAGES = 12  # at each spot
_TOO_FEW = 8
_AT_ONCE = 4  # places in a second draw, where each may take a long read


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
        everywhere = places.of(survey)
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
