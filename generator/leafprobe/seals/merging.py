"""Which runs to merge. Each costs every call an index probe, and each merge costs WAL."""

from collections.abc import Sequence

from leafprobe.catalog.runs import Run

AT_REST = 4
WHILE_SEALING = 12
_SLOTS = 32767
# Runs with this many strays in all are merged in about a second.
_CHEAP = 1_000_000


def choose(runs: Sequence[Run], most: int) -> list[Run]:
    """Those to make into one next, if any."""
    smallest = sorted(runs, key=lambda run: run.strays)
    cheap = most == AT_REST and len(runs) > 1 and smallest[0].strays + smallest[1].strays <= _CHEAP
    if len(runs) <= most and not cheap:
        # Waiting until most of a run is dead keeps the WAL below the size of what has gone.
        return [run for run in runs if 2 * run.strays < sum(run.counts)][:1]
    chosen: list[Run] = []
    for run in smallest:
        # A large run is left alone until the small ones together come near it.
        taken = sum(other.strays for other in chosen)
        if len(chosen) > 1 and run.strays > max(taken, _CHEAP - taken):
            break
        if len({seal for other in (*chosen, run) for seal in other.seals}) <= _SLOTS:
            chosen.append(run)
    return chosen if len(chosen) > 1 else []
