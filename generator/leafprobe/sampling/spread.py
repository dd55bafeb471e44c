"""Whether the rows of one id lie in a few leaves, or all over the table."""

from collections.abc import Sequence

from leafprobe.sampling.drawing import Sample
from leafprobe.sampling.places import Place
from leafprobe.sqltext.sqlfiles import template

_PLACES = 16
# With an id in more of the leaves than this, skipping the others gains little.
_WIDE = 0.25
_ROWS_TO_A_VALUE = 8


def all_over(sample: Sample) -> bool:
    """Looks the sampled ids up in places at even steps through the table, other than their own."""

    def sql(batch: Sequence[Place]) -> str:
        return template("sampling/spread", layout=sample.layout, places=batch)

    if not sample.rows:
        return False
    indexed = [place for place in sample.places if place.indexed]
    chosen = indexed[:: 1 + len(indexed) // _PLACES]
    sample.budget.extend()
    tried = found = 0
    for batch, rows in sample.budget.read_places(chosen, sql, *sample.columns):
        tried += sum(place is not row.place for place in batch for row in sample.rows)
        found += sum(batch[row.place] is not sample.rows[row.n - 1].place for row in rows)
    if tried:
        return found > _WIDE * tried
    # With nowhere else to look, go by how few values there are.
    return len({row.values for row in sample.rows}) * _ROWS_TO_A_VALUE <= len(sample.rows)
