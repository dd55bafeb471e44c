"""The routes of all scopes in one table, and the constants that find an id's row in it."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from leafprobe.catalog.columns import Column
from leafprobe.catalog.layout import TableLayout
from leafprobe.probing.ids import Line, Point
from leafprobe.probing.probes import Probe
from leafprobe.probing.routing import Router
from leafprobe.probing.spans import Route, RouteStep


@dataclass(frozen=True)
class Scopes:
    """For a scope column in the key: the probes that each of its values selects."""

    column: Column | None
    # The first entry is for the values that no bound names.
    values: dict[tuple[Probe, ...], list[str]]

    @classmethod
    def of(cls, layout: TableLayout, probes: list[Probe]) -> "Scopes":
        column = next((c for c in layout.scope if any(p.values_of(c.name) for p in probes)), None)
        if column is None:
            return cls(None, {tuple(probes): []})
        shared = tuple(probe for probe in probes if probe.values_of(column.name) is None)
        own: dict[str, list[Probe]] = defaultdict(list)
        for probe in probes:
            for value in probe.values_of(column.name) or ():
                own[value].append(probe)
        values: dict[tuple[Probe, ...], list[str]] = {shared: []}
        for value, selected in own.items():
            rest = (probe for probe in shared if not probe.excludes(column.name, value))
            values.setdefault((*selected, *rest), []).append(value)
        return cls(column, values)


@dataclass(frozen=True)
class RouteTable:
    """An id's position is how many `id_marks` it has passed.

    An id that says nothing goes by the clock, whose positions follow those of the ids. A scope
    value adds its base, and each route holds from its own position to the next route's.
    """

    routes: dict[int, Route]
    line: Line | None
    id_marks: tuple[object, ...]
    horizon: object
    clock_marks: tuple[str, ...]
    scope: Column | None
    bases: dict[str, int]

    @classmethod
    def of(
        cls, scopes: Scopes, routers: list[Router], line: Line | None, now: float
    ) -> "RouteTable":
        by_id = [router.by_id() for router in routers]
        by_clock = [router.by_clock(now) for router in routers]
        id_marks, clock_marks = _marks(by_id), _marks(by_clock)
        first_clock = len(id_marks) + 1 if any(by_id) else 0
        stride = first_clock + len(clock_marks) + 1
        routes: dict[int, Route] = {}
        for n, (id_steps, clock_steps) in enumerate(zip(by_id, by_clock, strict=True)):
            routes |= _placed(id_steps, id_marks, n * stride)
            routes |= _placed(clock_steps, clock_marks, n * stride + first_clock)
        line = line.for_marks(id_marks) if line else None
        horizon = max((r.horizon for r in routers if r.horizon is not None), default=None)
        return cls(
            routes=routes,
            line=line,
            id_marks=tuple(map(line.constant, id_marks)) if line else (),
            horizon=line.constant(horizon) if line and horizon is not None else None,
            clock_marks=tuple(datetime.fromtimestamp(m, UTC).isoformat() for m in clock_marks),
            scope=scopes.column,
            bases={
                v: n * stride for n, values in enumerate(scopes.values.values()) for v in values
            },
        )


def _marks(tables: list[list[RouteStep]]) -> list[Point]:
    return sorted({step.start for steps in tables for step in steps[1:]})


def _placed(steps: list[RouteStep], marks: list[Point], base: int) -> dict[int, Route]:
    return {
        base + (0 if start is None else bisect_right(marks, start)): route for start, route in steps
    }
