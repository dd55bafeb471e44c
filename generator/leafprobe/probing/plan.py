"""The probe plan: all that the templates need to know, as plain data."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from leafprobe.catalog.columns import Column
from leafprobe.catalog.target import Target
from leafprobe.catalog.tree import Branch, Leaf
from leafprobe.probing import grouping, ids, strategy
from leafprobe.probing.cover import Cover
from leafprobe.probing.ids import Line, Point
from leafprobe.probing.probes import Probe
from leafprobe.probing.routing import Router
from leafprobe.probing.spans import Step
from leafprobe.probing.strategy import Ranges, Strategy

# A generic plan locks every leaf that it might scan. Once the arguments leave only one in this
# many, planning afresh is cheaper.
_NARROW = 16


@dataclass(frozen=True)
class Scopes:
    """For a scope column in the key: each value has routes of its own."""

    column: Column
    values: tuple[str, ...]
    # A value's positions start at its base, and other values' at 0. `starts` maps them to routes.
    bases: tuple[int, ...]
    starts: tuple[int, ...]


@dataclass(frozen=True)
class Plan:
    """An id's position is how many `id_marks` it has passed.

    An id that says nothing goes by the clock, whose positions follow those of the ids.
    """

    strategy: Strategy
    probes: tuple[Probe, ...]  # numbered from 1, remainders last
    routes: tuple[tuple[int, ...], ...]
    line: Line | None
    id_marks: tuple[object, ...]
    horizon: object
    clock_marks: tuple[str, ...]
    scopes: Scopes | None
    swept: tuple[Leaf, ...]  # the leaves that no probe lists
    narrow_probes: bool
    narrow_sweep: bool
    seen: Ranges
    notes: tuple[str, ...]


def make(
    target: Target, rows: Mapping[Leaf, float], now: float, survey: Callable[[list[Probe]], Ranges]
) -> Plan:
    cover = Cover(target, rows)
    probes = sorted(grouping.group(cover, cover.probes()), key=lambda probe: probe.remainder)
    line = Line.of(target.id)
    column, groups = _by_scope(target, probes)
    seen = survey(strategy.sample(probes)) if line else {}
    chosen = strategy.choose(target, probes, seen)
    offset = strategy.zone_offset(seen) if chosen is Strategy.BIRTH else 0
    if chosen is Strategy.RANGES:
        seen = {**seen, **survey([probe for probe in probes if probe.rows and probe not in seen])}
    routers = [
        Router(target, chosen, list(group), seen, offset, _length(group)) for group in groups
    ]
    by_id = [router.by_id() for router in routers]
    by_clock = [router.by_clock(now) for router in routers]
    id_marks, clock_marks = _marks(by_id), _marks(by_clock)
    first_clock = 0 if chosen is Strategy.RECENCY else len(id_marks) + 1
    stride = first_clock + len(clock_marks) + 1
    routes = {}
    for n, (id_steps, clock_steps) in enumerate(zip(by_id, by_clock, strict=True)):
        routes |= {n * stride + _position(id_marks, s): s.route for s in id_steps}
        routes |= {
            n * stride + first_clock + _position(clock_marks, s): s.route for s in clock_steps
        }
    used = {probe for route in routes.values() for probe in route}
    numbers = {probe: n for n, probe in enumerate((p for p in probes if p in used), 1)}
    values = {value: n * stride for n, own in enumerate(groups.values()) for value in own}
    horizon = max((r.horizon for r in routers if r.horizon is not None), default=None)
    listed = {leaf for probe in numbers for leaf in probe.leaves}
    leaves = target.root.leaves()
    widest = max((probe.leaves for probe in numbers), key=len, default=())
    return Plan(
        strategy=chosen,
        probes=tuple(numbers),
        routes=tuple(tuple(numbers[probe] for probe in route) for route in routes.values()),
        line=line,
        id_marks=tuple(map(line.constant, id_marks)) if line else (),
        horizon=line.constant(horizon) if line and horizon is not None else None,
        clock_marks=tuple(datetime.fromtimestamp(mark, UTC).isoformat() for mark in clock_marks),
        scopes=column and Scopes(column, tuple(values), tuple(values.values()), tuple(routes)),
        swept=tuple(leaf for leaf in leaves if leaf not in listed),
        narrow_probes=_narrow(cover, widest),
        narrow_sweep=_narrow(cover, leaves),
        seen=seen,
        notes=(*_unordered(target, chosen, seen), *_loose(cover)),
    )


def _length(probes: Sequence[Probe]) -> int:
    """How many probes to try before the sweep, so that they add little to a miss."""
    return max(8, min(32, len(probes) // 8, 30_000 // max(1, len(probes))))


def _by_scope(
    target: Target, probes: list[Probe]
) -> tuple[Column | None, dict[tuple[Probe, ...], list[str]]]:
    """The sets of probes that scope values select, first the set for values that no bound names."""
    column = next((c for c in target.scope if any(p.values_of(c.name) for p in probes)), None)
    named = {probe: probe.values_of(column.name) if column else None for probe in probes}
    shared = tuple(probe for probe in probes if named[probe] is None)
    own: dict[str, list[Probe]] = defaultdict(list)
    for probe, values in named.items():
        for value in values or ():
            own[value].append(probe)
    groups: dict[tuple[Probe, ...], list[str]] = {shared: []}
    for value, selected in own.items():
        # A remainder at the scope's own level cannot hold a value that its level lists.
        rest = (probe for probe in shared if column and not probe.excludes(column.name, value))
        groups.setdefault((*selected, *rest), []).append(value)
    return column, groups


def _marks(tables: list[list[Step]]) -> list[Point]:
    return sorted({step.start for steps in tables for step in steps[1:]})


def _position(marks: list[Point], step: Step) -> int:
    return 0 if step.start is None else bisect_right(marks, step.start)


def _narrow(cover: Cover, leaves: Sequence[Leaf]) -> bool:
    return len(leaves) > _NARROW * cover.reach(cover.target.root, frozenset(leaves))


def _unordered(target: Target, chosen: Strategy, seen: Ranges) -> list[str]:
    if chosen is Strategy.BIRTH:
        random = bool(seen) and all(ids.birth(end) is None for r in seen.values() for end in r)
    else:
        random = chosen is Strategy.RECENCY and (len(seen) > 1 or not Line.of(target.id))
    note = (
        "the ids show no order, so readers try the current leaf and go backward; "
        "an old id costs about as much as the parent query"
    )
    return [note] if random else []


def _loose(cover: Cover) -> list[str]:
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
