"""Runs: the strays of many leaves, packed into buckets. A seal is complete once a run lists it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from leafprobe.catalog.store import RUN, StorePart, StoreParts
from leafprobe.sqltext.names import Name


class Run(NamedTuple):
    name: Name
    gate: Name  # the view through which readers see it
    oid: int
    turn: int  # the transaction that made it
    buckets: int
    seals: tuple[int | None, ...]  # by slot, and None where the seal has gone
    counts: tuple[int, ...]  # of each slot's strays

    @property
    def strays(self) -> int:
        return sum(n for seal, n in zip(self.seals, self.counts, strict=True) if seal is not None)


def listed(parts: StoreParts) -> list[Run]:
    """Those that readers could use, going by their stamps."""
    return [run for part in parts.ours if part.kind == RUN and (run := _run(parts, part))]


def needed(runs: Iterable[Run], seals: Collection[int | None]) -> tuple[Run, ...]:
    """Each of these seals in the newest run that has it, and no other seal. The newest first."""
    left, found = set(seals), []
    for run in sorted(runs, key=lambda run: -run.turn):
        if not left.isdisjoint(run.seals):
            found.append(run._replace(seals=tuple(s if s in left else None for s in run.seals)))
            left.difference_update(run.seals)
    return tuple(found)


def _run(parts: StoreParts, part: StorePart) -> Run | None:
    stamp, store = part.stamp, parts.store
    try:
        slots = [(int(seal), int(count)) for seal, count in stamp["seals"]]
        name, gate = store.run(stamp["run"]), store.gate(stamp["run"])
        numbers = part.oid, int(stamp["turn"]), int(stamp["buckets"])
    except (KeyError, TypeError, ValueError):
        return None
    view = parts.named(gate)
    if not (
        part.name == name and part.readable and view and view.readable and view.owner == part.owner
    ):
        return None
    return Run(name, gate, *numbers, tuple(s for s, _ in slots), tuple(n for _, n in slots))
