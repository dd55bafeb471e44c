"""Cutting the sweep into slices.

With thousands of leaves they are quicker than one statement, and a hit in an early one spares
the rest.
"""

from collections import Counter
from itertools import pairwise

from leafprobe.catalog.bounds import End, Limit, Range
from leafprobe.catalog.tree import Key
from leafprobe.probing import ordering
from leafprobe.probing.probes import Others, Pin, Probe

_LEAVES_PER_SLICE = 64


def slices(probes: list[Probe], leaves: int) -> list[Probe]:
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
        return []
    ((key, size),) = sizes.most_common(1)
    # A leaf that the column does not prune is visited by every slice.
    repeated = (leaves - size) * (size // _LEAVES_PER_SLICE)
    if len(key.parts) > 1 or not key.parts[0].column or repeated > leaves // 8:
        return []
    cuts: list[End] = [(Limit.MIN,)]
    count = 0
    own = ((low, size) for other, low, size in starts if other == key)
    for (before, size), (low, _) in pairwise(
        sorted(own, key=lambda s: ordering.ranks(key.parts, s[0]))
    ):
        count += size
        if count >= _LEAVES_PER_SLICE and low != before:
            cuts.append(low)
            count = 0
    if len(cuts) == 1:
        return []
    bounds: list[Range | Others] = [Range(*pair) for pair in pairwise(cuts)]
    bounds.append(Others((Range(cuts[0], cuts[-1]),)))
    return [Probe((Pin(key, bound),), (), 0, None) for bound in reversed(bounds)]
