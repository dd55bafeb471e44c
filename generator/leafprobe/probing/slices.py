"""Cutting the key into slices: for the sweep, and for pages that visit leaves in order.

They are quicker than one statement, whose memory the allocator would get from the system and give
back in every call. A hit in an early one spares the rest. And each can give its locks back.
"""

import math
from collections import Counter, defaultdict
from itertools import accumulate, pairwise

from leafprobe.catalog.bounds import End, Limit, Range, Values
from leafprobe.catalog.columns import Column
from leafprobe.catalog.tree import Key, KeyPart
from leafprobe.probing.cover import joined
from leafprobe.probing.probes import Others, Pin, Probe
from leafprobe.probing.ranks import NUMBERS, TIMES, rank, ranks

# Leaves in a slice. Each slice adds to the time that a reader takes to compile.
_SIZES = (16, 24, 32, 64)
_FEW_SLICES = 64
# Planning a large tree leaves free memory in which a slice can run. In a small one, even a slice
# of 16 would have to get its memory from the system.
_SMALL_TREE = 160
_SMALL_SIZES = (10, *_SIZES)
_NEWEST = 64
_OLDER = 192


def sweep_slices(probes: list[Probe], leaves: int) -> list[Probe]:
    """Newest first, or none where the sweep is best left whole.

    They are k < c1, c1 <= k < c2, ..., and k >= cn or NULL, for one column k. That leaves out no
    row, whatever the tree has become and even if the cuts are out of order.
    """
    starts = [
        (probe.axis.key, probe.axis.bound.low, len(probe.leaves))
        for probe in probes
        if probe.axis and isinstance(probe.axis.bound, Range)
    ]
    sizes: Counter[Key] = Counter()
    for key, _, size in starts:
        sizes[key] += size
    if not sizes:
        return _of_lists(probes, leaves)
    ((key, size),) = sizes.most_common(1)
    if not (per_slice := _size(key, size, leaves)):
        return []
    cuts: list[End] = [(Limit.MIN,)]
    count = 0
    own = ((low, size) for other, low, size in starts if other == key)
    for (before, size), (low, _) in pairwise(sorted(own, key=lambda s: ranks(key.parts, s[0]))):
        count += size
        if count >= per_slice and low != before:
            cuts.append(low)
            count = 0
    if len(cuts) == 1:
        return []
    bounds: list[Range | Others] = [Range(*pair) for pair in pairwise(cuts)]
    bounds.append(Others((Range(cuts[0], cuts[-1]),)))
    return [Probe((Pin(key, bound),)) for bound in reversed(bounds)]


def _of_lists(probes: list[Probe], leaves: int) -> list[Probe]:
    """Each value is in one slice, and the first has all that no other lists."""
    listed = [
        (probe.axis.key, probe.axis.bound, len(probe.leaves))
        for probe in probes
        if probe.axis and isinstance(probe.axis.bound, Values) and probe.axis == probe.pins[0]
    ]
    if not listed or not (per_slice := _size(listed[0][0], sum(n for *_, n in listed), leaves)):
        return []
    groups: dict[int, list[Values]] = defaultdict(list)
    sizes: Counter[Values] = Counter()
    for _, bound, size in listed:
        sizes[bound] += size
    for bound, before in zip(sizes, accumulate(sizes.values(), initial=0), strict=False):
        groups[before // per_slice].append(bound)
    *whole, _ = (joined(group)[0] for group in groups.values())
    bounds = [*whole, Others(joined(whole))] if whole else []
    return [Probe((Pin(listed[0][0], bound),)) for bound in reversed(bounds)]


def _size(key: Key, pruned: int, leaves: int) -> int | None:
    """Of a slice by a key that prunes this many of the leaves, if there should be slices."""
    choices = _SMALL_SIZES if leaves <= _SMALL_TREE else _SIZES
    # A leaf that the column does not prune is visited by every slice.
    affordable = [n for n in choices if (leaves - pruned) * (pruned // n) <= leaves // 8]
    if len(key.parts) > 1 or not key.parts[0].column or not affordable:
        return None
    return next((n for n in affordable if pruned // n <= _FEW_SLICES), affordable[-1])


def page_cuts(order: Column, probes: list[Probe], leaves: int) -> tuple[str, ...]:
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
