"""What a publication should say about how fast its readers will be."""

from collections.abc import Iterator
from typing import NamedTuple

from leafprobe.catalog.layout import TableLayout
from leafprobe.probing import ids
from leafprobe.probing.ids import Line
from leafprobe.probing.strategy import Ranges, Strategy

FEW_LEAVES = 36
_FEW_PROBES = 16
# A hash can have a 7 where a UUID's version is, but then its birth is hardly before 2100.
_LAST_BIRTH = 4.1e9
_NO_ORDER = (
    "the ids show no order, so readers try the current leaf and go backward; "
    "an old id costs about as much as the parent query, until the leaves are sealed"
)
_NO_SEALS = (
    "an id's rows may be in any leaf and no leaf is sealed, so every call visits them all, as the "
    "parent query does, until leafprobe seal has run with seal = true"
)


class Hits(NamedTuple):
    """How the routes did on sampled rows."""

    tried: int
    swept: int

    @property
    def mostly_swept(self) -> bool:
        return self.swept * 2 > self.tried


def after_trial(notes: tuple[str, ...], hits: Hits, unordered: bool) -> tuple[str, ...]:
    """A plan's notes, with what its routes did on real rows, whatever their ids look like."""
    if not hits.mostly_swept:
        return notes
    count = f"{hits.swept} of {hits.tried} sampled rows"
    if unordered or _NO_ORDER in notes:
        rest = (note for note in notes if note != _NO_ORDER)
        return (f"{_NO_ORDER} (only the sweep would find {count})", *rest)
    return (
        *notes,
        f"most hits will cost about as much as the parent query: only the sweep would find "
        f"{count}, as their ids do not lead to their leaves; set seal = true and run "
        "leafprobe seal",
    )


def on_ids(layout: TableLayout, chosen: Strategy, seen: Ranges, probes: int) -> list[str]:
    if not layout.one_row:
        return [] if layout.finds_one_leaf else [_NO_SEALS]
    if chosen is Strategy.BIRTH:
        births = [ids.birth(end) for found in seen.values() for end in found]
        random = bool(seen) and all(birth is None or birth > _LAST_BIRTH for birth in births)
    else:
        random = chosen is Strategy.RECENCY and (len(seen) > 1 or not Line.of(layout.id))
    if random:
        return [_NO_ORDER]
    if chosen is Strategy.RECENCY and probes > _FEW_PROBES:
        return [
            "too few leaves have rows to tell whether the ids have an order; "
            "after a backfill, run publish --force"
        ]
    ranges = list(seen.values())
    beyond_next = [a.high > b.low for a, b in zip(ranges, ranges[2:], strict=False)]
    if chosen is Strategy.RANGES and layout.scope and sum(beyond_next) * 2 > len(beyond_next):
        return [
            "the leaves' id ranges overlap widely, as when each scope has a sequence of its own; "
            "many hits will take several probes, or a sweep"
        ]
    return []


def on_pruning(layout: TableLayout) -> Iterator[str]:
    for key in (key for key in layout.root.all_keys() if key not in layout.narrowed):
        if key.obstacle:
            yield f"pruning on ({key}) is loose, as {key.obstacle}: a probe visits them all"
        elif len(key.parts) > 1:
            yield (
                f"pruning on ({key}) may be loose, as the key has several columns: "
                "a probe may also visit a neighbouring or DEFAULT leaf"
            )


def why_needless(layout: TableLayout) -> str | None:
    """Why the parent query should be quick enough as it is."""
    if layout.partitioned_by_id:
        return "the table is partitioned by the id, so PostgreSQL already reads one leaf"
    if (leaves := len(layout.root.leaves())) <= FEW_LEAVES:
        return f"with {leaves} {'leaf' if leaves == 1 else 'leaves'}, there is little to skip"
    return None
