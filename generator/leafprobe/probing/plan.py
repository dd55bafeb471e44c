"""The probe plan: all that the templates need to know, with the slices of sweeps and pages."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from leafprobe.catalog.columns import Column
from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.seals import Seal
from leafprobe.catalog.tree import End, Key, KeyPart, Leaf, Limit, Range, Values
from leafprobe.probing import notes, strategy
from leafprobe.probing.cover import Cover, join_bounds
from leafprobe.probing.ids import Line, Sighting
from leafprobe.probing.probes import NUMBERS, TIMES, Others, Pin, Probe, rank, ranks
from leafprobe.probing.regions import Regions
from leafprobe.probing.routes import Route, Router, RouteTable
from leafprobe.probing.seals import Skipping
from leafprobe.probing.strategy import Strategy

# A generic plan locks every leaf that it might scan. Once the arguments leave only one in this
# many, planning afresh is cheaper.
_NARROW = 16
# Leaves in a slice. Each slice adds to the time that a reader takes to compile.
_SIZES = (16, 24, 32, 64)
_FEW_SLICES = 64
# Planning a large tree leaves free memory in which a slice can run. In a small one, even a slice
# of 16 would have to get its memory from the system.
_SMALL_TREE = 160
_SMALL_SIZES = (10, *_SIZES)
# Of the cuts for pages, the newest all stay, and the older are thinned out.
_NEWEST = 64
_OLDER = 192


@dataclass(frozen=True)
class Plan:
    strategy: Strategy
    table: RouteTable
    probes: tuple[Probe, ...] = ()  # numbered from 1
    slices: tuple[Probe, ...] = ()  # of the sweep
    swept: tuple[Leaf, ...] = ()  # the leaves that no probe lists
    skipping: Skipping | None = None
    regions: Regions | None = None  # None if the condition can spare a statement no leaves
    page_cuts: tuple[str, ...] = ()
    exact: bool = False  # whether pins can confine each probe to its own leaves
    narrow_probes: bool = False
    narrow_sweep: bool = False
    notes: tuple[str, ...] = ()
    unordered: bool = False  # whether the leaves' ids were seen to follow no order

    @property
    def routes(self) -> list[Route]:
        return list(self.table.routes.values())


# It knows nothing of the tree, so every call goes straight to the sweep.
NO_PROBES = Plan(Strategy.RECENCY, RouteTable({0: ()}))


def make(
    layout: TableLayout,
    rows: Mapping[Leaf, float],
    seals: Mapping[int, Seal],
    survey: Callable[[list[Probe]], dict[Probe, Sighting]],
    now: float,
) -> Plan:
    """`survey` reads some probes' id ranges: a few to choose a strategy, and more if it asks."""
    cover = Cover(layout, rows, bool(seals))
    finest = cover.probes()
    probes = cover.fewer(finest)
    # Where an id has many rows, no hit ends the search, and so there is nothing to route.
    sightings = survey(strategy.sample(probes)) if layout.one_row and Line.of(layout.id) else {}
    seen = {probe: sighting.ids for probe, sighting in sightings.items()}
    chosen = strategy.choose(layout, probes, seen)
    if chosen is Strategy.RANGES:
        sightings |= survey([probe for probe in probes if probe.rows and probe not in seen])
    offset = strategy.zone_offset(seen) if chosen is Strategy.BIRTH else 0
    skipping = Skipping.of(cover, probes, seals)
    table = RouteTable.of(Router(layout, chosen, probes, sightings, offset, bool(skipping)), now)
    used = {probe for route in table.routes.values() for probe in route}
    if skipping:
        used |= {*skipping.sealed, *skipping.open}
        probes = list(dict.fromkeys([*probes, *skipping.open]))
    listed = {leaf for probe in used for leaf in probe.leaves}
    leaves = layout.root.leaves()
    narrow_sweep = _narrow(layout, leaves)
    numbered = tuple(probe for probe in probes if probe in used)
    slices = () if narrow_sweep else _sweep_slices(finest, len(leaves))
    finds_leaves = (skipping or layout.unique) and not layout.finds_one_leaf
    return Plan(
        strategy=chosen,
        probes=numbered,
        table=table,
        slices=slices,
        regions=Regions.of(layout, finest, numbered + slices, seals, now) if finds_leaves else None,
        swept=tuple(leaf for leaf in leaves if leaf not in listed),
        skipping=skipping,
        page_cuts=_page_cuts(layout.order, finest, len(leaves)) if layout.order else (),
        exact=cover.exact,
        narrow_probes=_narrow(layout, max((p.leaves for p in probes), key=len, default=())),
        narrow_sweep=narrow_sweep,
        notes=(
            *(() if skipping else notes.on_ids(layout, chosen, seen, len(probes))),
            *notes.on_pruning(layout),
        ),
        unordered=chosen in (Strategy.BIRTH, Strategy.RECENCY)
        and len(seen) > 1
        and not strategy.ordered(seen),
    )


def _narrow(layout: TableLayout, leaves: Sequence[Leaf]) -> bool:
    return len(leaves) > _NARROW * layout.root.reach(frozenset(leaves), layout.narrowed)


def _sweep_slices(probes: list[Probe], leaves: int) -> tuple[Probe, ...]:
    """Newest first, or none where the sweep is best left whole.

    Slices are quicker than one statement, whose memory the allocator would get from the system and
    give back in every call. An early hit spares the rest. And each can give its locks back.
    """
    ranged: dict[Key, Counter[End]] = defaultdict(Counter)  # leaves by their low end
    listed: dict[Key, Counter[Values]] = defaultdict(Counter)
    for probe in probes:
        if probe.axis and isinstance(probe.axis.bound, Range):
            ranged[probe.axis.key][probe.axis.bound.low] += len(probe.leaves)
        elif probe.axis and isinstance(probe.axis.bound, Values) and probe.axis == probe.pins[0]:
            listed[probe.axis.key][probe.axis.bound] += len(probe.leaves)
    sizes = ranged or listed
    key = max(sizes, key=lambda key: sizes[key].total(), default=None)
    if key is None or not (size := _size(key, sizes[key].total(), leaves)):
        return ()
    bounds = _of_ranges(key, ranged[key], size) if ranged else _of_lists(listed[key], size)
    return tuple(Probe((Pin(key, bound),)) for bound in reversed(bounds))


def _of_ranges(key: Key, sizes: Counter[End], size: int) -> list[Range | Others]:
    """They are k < c1, c1 <= k < c2, ..., and k >= cn or NULL, for one column k.

    That leaves out no row, whatever the tree has become and even if the cuts are out of order.
    """
    cuts: list[End] = [(Limit.MIN,)]
    count = 0
    for before, low in pairwise(sorted(sizes, key=lambda low: ranks(key.parts, low))):
        count += sizes[before]
        if count >= size:
            cuts.append(low)
            count = 0
    whole = [Range(*pair) for pair in pairwise(cuts)]
    return [*whole, Others((Range(cuts[0], cuts[-1]),))] if whole else []


def _of_lists(sizes: Counter[Values], size: int) -> list[Range | Values | Others]:
    """Each value is in one slice, and the last has all that no other lists."""
    groups: dict[int, list[Values]] = defaultdict(list)
    for bound, before in zip(sizes, accumulate(sizes.values(), initial=0), strict=False):
        groups[before // size].append(bound)
    *whole, _ = (join_bounds(group)[0] for group in groups.values())
    return [*whole, Others(join_bounds(whole))] if whole else []


def _size(key: Key, pruned: int, leaves: int) -> int | None:
    """Of a slice by a key that prunes this many of the leaves, if there should be slices."""
    choices = _SMALL_SIZES if leaves <= _SMALL_TREE else _SIZES
    # A leaf that the column does not prune is visited by every slice.
    affordable = [n for n in choices if (leaves - pruned) * (pruned // n) <= leaves // 8]
    if len(key.parts) > 1 or not key.parts[0].column or not affordable:
        return None
    return next((n for n in affordable if pruned // n <= _FEW_SLICES), affordable[-1])


def _page_cuts(order: Column, probes: list[Probe], leaves: int) -> tuple[str, ...]:
    """Strictly ascending in the column's own order, which a page's correctness rests on."""
    keyed = [
        (probe, pin.part, pin.bound)
        for probe in probes
        for pin in probe.pins
        if isinstance(pin.bound, Range) and len(pin.key.parts) == 1 and _same_order(pin.part, order)
    ]
    # Other leaves are visited for every stretch.
    if not keyed or sum(len(probe.leaves) for probe, _, _ in keyed) < 0.75 * leaves:
        return ()
    part, bounds = keyed[0][1], [bound for _, _, bound in keyed]
    measurable = part.type in TIMES | NUMBERS
    found = _by_value(part, bounds) if measurable else _by_chain(bounds)
    older = found[:-_NEWEST]
    return (*older[:: 1 + len(older) // _OLDER], *found[-_NEWEST:])


def _same_order(part: KeyPart, column: Column) -> bool:
    return (part.column, part.collation, part.operators) == (column.name, None, column.operators)


def _by_value(part: KeyPart, bounds: list[Range]) -> list[str]:
    """Rounding to a float can make two values equal, but cannot swap them."""
    lows = (bound.low[0] for bound in bounds)
    placed = {rank(part, low)[0]: low for low in lows if isinstance(low, str)}
    return [placed[number] for number in sorted(placed) if math.isfinite(number)]


def _by_chain(bounds: list[Range]) -> list[str]:
    """Only the server knows this type's order, but each range's low is below its high."""
    above = {
        b.low[0]: b.high[0]
        for b in bounds
        if isinstance(b.low[0], str) and isinstance(b.high[0], str)
    }
    chains = []
    for start in sorted(above.keys() - set(above.values())):
        chain = [start]
        while chain[-1] in above:
            chain.append(above[chain[-1]])
        chains.append(chain)
    return max(chains, key=len, default=[])
