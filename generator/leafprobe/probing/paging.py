"""Where the list reader may cut the order column's values, so as to visit leaves in order."""

import math

from leafprobe.catalog.bounds import Range
from leafprobe.catalog.columns import Column
from leafprobe.catalog.tree import KeyPart
from leafprobe.probing import ordering
from leafprobe.probing.probes import Probe

_NEWEST = 64
_OLDER = 192


def cuts(order: Column, probes: list[Probe], leaves: int) -> tuple[str, ...]:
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
    measurable = part.type in ordering.TIMES | ordering.NUMBERS
    found = _by_value(part, bounds) if measurable else _by_chain(bounds)
    older = found[:-_NEWEST]
    return (*older[:: 1 + len(older) // _OLDER], *found[-_NEWEST:])


def _same_order(part: KeyPart, column: Column) -> bool:
    return (part.column, part.collation, part.operators) == (column.name, None, column.operators)


def _by_value(part: KeyPart, bounds: list[Range]) -> list[str]:
    """Rounding to a float can make two values equal, but cannot swap them."""
    lows = (bound.low[0] for bound in bounds)
    placed = {ordering.rank(part, low)[0]: low for low in lows if isinstance(low, str)}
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
