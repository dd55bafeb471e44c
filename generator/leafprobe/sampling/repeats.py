"""Whether ids repeat, and whether the rows of one lie in a few leaves or all over the table."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest
from statistics import fmean

from leafprobe.catalog.layout import TableLayout
from leafprobe.errors import ConfigError
from leafprobe.sampling.sample import Drawn, Place, Sample
from leafprobe.sqltext.names import spell

ADVICE = (
    "set unique = false to read them all, choose an id that is unique, or add the columns that "
    "tell its rows apart to scope"
)

# The pages for unindexed leaves are shared among at least this many.
_UNINDEXED_PLACES = 32
_NEAR = (0, 1, -1, 2, -2)
_THIN = 0.5
_PLACES = 16
# With an id in more of the leaves than this, skipping the others gains little.
_WIDE = 0.25
_ROWS_TO_A_VALUE = 8


@dataclass(frozen=True)
class Repeats:
    sampled: int
    repeated: int  # how many of the sampled rows share their id and scope with another row
    searched: float  # the share of the table's rows that they were looked up among
    # The same for the places that they came from, where repeats mostly lie.
    searched_nearby: float = 0


def warning(layout: TableLayout, repeated: int, sampled: int) -> str:
    """What `init`, `publish` and `verify` all say."""
    within = f" within one {', '.join(spell(c.name) for c in layout.scope)}" if layout.scope else ""
    return (
        f"ids repeat: {repeated:,} of {sampled:,} sampled values of {spell(layout.id.name)} "
        f"{'has' if repeated == 1 else 'have'} several rows{within}, and a reader returns one "
        f"of them and leaves the others out; {ADVICE}"
    )


def refuse(layout: TableLayout, found: Repeats) -> None:
    """For a first publication, where the config does not say whether ids repeat."""
    if found.repeated:
        cause = warning(layout, found.repeated, found.sampled).removesuffix(f"; {ADVICE}")
        raise ConfigError(
            f"{layout.name} was not published, as {cause}",
            f"{ADVICE}; or set unique = true, if you vouch that one row of an id is enough",
        )


def warnings(sample: Sample, found: Repeats) -> list[str]:
    if found.repeated:
        return [warning(sample.layout, found.repeated, found.sampled)]
    if cause := sample.why_empty:
        return [f"could not check whether ids repeat ({cause})"]
    if sample.budget.trouble and not found.searched:
        return [
            f"could not check whether ids repeat ({sample.budget.trouble}); "
            "`leafprobe verify` does that too"
        ]
    if found.sampled and found.searched_nearby < _THIN:
        cause = sample.budget.trouble or f"they have no index on {spell(sample.layout.id.name)}"
        return [
            f"the check for ids that repeat was thin: it searched {found.searched_nearby:.0%} of "
            f"the rows in the sampled ids' own leaves ({cause}); `leafprobe verify` searches "
            "them all"
        ]
    return []


def find(sample: Sample) -> Repeats:
    """A repeat that is found is certain. Rare ones may be missed."""
    if not sample.rows:
        return Repeats(0, 0, 0)
    pages = sample.budget.limits.pages // _UNINDEXED_PLACES
    suspects: set[int] = set()
    shares: dict[Place, float] = {}
    places = sorted(_affordable(sample, pages), key=lambda place: not place.indexed)
    for indexed, alike in groupby(places, lambda place: place.indexed):
        name = "sampling/seek" if indexed else "sampling/skim"
        for batch, rows in sample.look_up(name, alike, pages=pages):
            shares |= {p: 1 if indexed else p.percent(pages) / 100 for p in batch}
            suspects |= {r.n - 1 for r in rows if r.version != sample.rows[r.n - 1].version}
            if len(suspects) == len(sample.rows):
                break
    repeated = _unchanged(sample, [sample.rows[n] for n in sorted(suspects)])
    searched = sum(p.rows * share for p, share in shares.items())
    nearby = fmean(shares.get(row.place, 0) for row in sample.rows)
    everything = sum(p.rows for p in sample.places)
    return Repeats(len(sample.rows), repeated, searched / everything, nearby)


def all_over(sample: Sample) -> bool:
    """Looks the sampled ids up in places at even steps through the table, other than their own."""
    if not sample.rows:
        return False
    indexed = [place for place in sample.places if place.indexed]
    chosen = indexed[:: 1 + len(indexed) // _PLACES]
    sample.budget.extend()
    tried = found = 0
    for batch, rows in sample.look_up("sampling/spread", chosen):
        tried += sum(place is not row.place for place in batch for row in sample.rows)
        found += sum(batch[row.place] is not sample.rows[row.n - 1].place for row in rows)
    if tried:
        return found > _WIDE * tried
    # With nowhere else to look, go by how few values there are.
    return len({row.values for row in sample.rows}) * _ROWS_TO_A_VALUE <= len(sample.rows)


def _unchanged(sample: Sample, rows: list[Drawn]) -> int:
    """How many are still as they were drawn. A row that was updated has only met itself."""
    sample.budget.extend()
    places, ctids = dict.fromkeys(row.place for row in rows), [row.ctid for row in rows]
    found = sample.budget.read_places("sampling/versions", places, ctids)
    present = {row.version for _, batch in found for row in batch}
    return sum(row.version in present for row in rows)


def _affordable(sample: Sample, pages_of_each: int) -> Iterator[Place]:
    _, leaves, pages = sample.budget.limits
    for place in _likeliest_first(sample):
        cost = 0 if place.indexed else min(place.pages, pages_of_each)
        if len(place.leaves) <= leaves and cost <= pages:
            leaves, pages = leaves - len(place.leaves), pages - cost
            yield place


def _likeliest_first(sample: Sample) -> list[Place]:
    """An id's rows mostly lie together, or in other branches at the same time. Some do not."""
    places = sample.places
    origins = dict.fromkeys(row.place for row in sample.rows)
    positions = [n for n, place in enumerate(places) if place in origins]
    near = [places[n + step] for step in _NEAR for n in positions if 0 <= n + step < len(places)]
    anywhere = random.Random(0).sample(places, len(places))
    for n, column in enumerate(sample.layout.scope, 1):
        # A leaf that lists only other scopes cannot hold a repeat.
        drawn = {row.values[n] for row in sample.rows}
        anywhere.sort(key=lambda p: drawn.isdisjoint(p.probe.values_of(column.name) or drawn))
    periods = {place.probe.axis for place in origins}
    beside = [place for place in anywhere if place.probe.axis in periods]
    by_turns = (place for turn in zip_longest(near, beside, anywhere) for place in turn if place)
    return list(dict.fromkeys([*origins, *by_turns]))
