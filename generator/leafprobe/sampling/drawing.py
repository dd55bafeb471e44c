"""A small sample of rows from all over the table. The same table gives the same sample."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from leafprobe.catalog.layout import TableLayout
from leafprobe.sampling import places
from leafprobe.sampling.budget import Budget
from leafprobe.sampling.places import Place
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.sqlfiles import template

_ROWS = 64
_SPOTS = 16
_PAGES = 12  # at each spot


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

    @classmethod
    def draw(cls, survey: Survey, budget: Budget) -> "Sample":
        everywhere = places.of(survey)
        quotas = _quotas(everywhere, budget.limits.leaves)

        def sql(batch: Sequence[Place]) -> str:
            return template(
                "sampling/draw", layout=survey.layout, places=batch, quotas=quotas, pages=_PAGES
            )

        rows = [
            Drawn(tuple(row.id_and_scope), batch[row.place], row.leaf, row.ctid, row.version)
            for batch, found in budget.read_places(quotas, sql)
            for row in found
        ]
        return cls(survey.layout, budget, everywhere, rows)


def _quotas(among: list[Place], most_leaves: int) -> dict[Place, int]:
    """Spots at even steps through the rows, so that a share of the sample is one of the table."""
    if not among:
        return {}
    spots = min(_SPOTS, most_leaves // max(len(place.leaves) for place in among))
    totals = list(accumulate(place.rows for place in among))
    chosen = (among[bisect_left(totals, totals[-1] * (n + 0.5) / spots)] for n in range(spots))
    return {place: times * _ROWS // spots for place, times in Counter(chosen).items()}
