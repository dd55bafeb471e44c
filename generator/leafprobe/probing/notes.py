"""What a publication should say about how fast its readers will be."""

from leafprobe.catalog.target import Target
from leafprobe.catalog.tree import Branch
from leafprobe.probing import ids
from leafprobe.probing.cover import Cover
from leafprobe.probing.ids import Line
from leafprobe.probing.strategy import Ranges, Strategy

_FEW_PROBES = 16


def on_ids(target: Target, chosen: Strategy, seen: Ranges, probes: int) -> list[str]:
    if chosen is Strategy.BIRTH:
        random = bool(seen) and all(ids.birth(end) is None for r in seen.values() for end in r)
    else:
        random = chosen is Strategy.RECENCY and (len(seen) > 1 or not Line.of(target.id))
    if random:
        return [
            "the ids show no order, so readers try the current leaf and go backward; "
            "an old id costs about as much as the parent query, until the leaves are sealed"
        ]
    if chosen is Strategy.RECENCY and probes > _FEW_PROBES:
        return [
            "too few leaves have rows to tell whether the ids have an order; "
            "after a backfill, run publish --force"
        ]
    ranges = list(seen.values())
    beyond_next = [a.high > b.low for a, b in zip(ranges, ranges[2:], strict=False)]
    if chosen is Strategy.RANGES and target.scope and sum(beyond_next) * 2 > len(beyond_next):
        return [
            "the leaves' id ranges overlap widely, as when each scope has a sequence of its own; "
            "many hits will take several probes, or a sweep"
        ]
    return []


def on_pruning(cover: Cover) -> list[str]:
    notes = {}
    for branch in cover.target.root.walk():
        if isinstance(branch, Branch) and not cover.narrowed(branch.key):
            key = branch.key
            if key.obstacle:
                notes[key] = (
                    f"pruning on ({key}) is loose, as {key.obstacle}: a probe visits them all"
                )
            elif len(key.parts) > 1:
                notes[key] = (
                    f"pruning on ({key}) may be loose, as the key has several columns: "
                    "a probe may also visit a neighbouring or DEFAULT leaf"
                )
    return list(notes.values())
