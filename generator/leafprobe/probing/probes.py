"""A probe: some leaves, and the bounds that make the planner prune to them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from leafprobe.catalog.bounds import Range, Values
from leafprobe.catalog.tree import Key, KeyPart, Leaf
from leafprobe.probing import conditions, ordering


@dataclass(frozen=True)
class Others:
    """The key values that none of these bounds covers: a DEFAULT partition's, or a future one's."""

    bounds: tuple[Range | Values, ...]


@dataclass(frozen=True)
class Pin:
    """A probe's bound at one level of the tree."""

    key: Key
    bound: Range | Values | Others

    @property
    def condition(self) -> conditions.Condition:
        if isinstance(self.bound, Others):
            return conditions.outside(self.key.parts, self.bound.bounds)
        return conditions.inside(self.key.parts, self.bound)

    @property
    def listed(self) -> tuple[Range | Values, ...]:
        return self.bound.bounds if isinstance(self.bound, Others) else (self.bound,)

    @property
    def fixed(self) -> tuple[object, ...]:
        """The values of a multi-column key that the whole range shares."""
        return self.bound.low[: self.bound.fixed] if isinstance(self.bound, Range) else ()

    @property
    def part(self) -> KeyPart:
        """The first part of the key that varies."""
        return self.key.parts[len(self.fixed)]

    @cached_property
    def timed(self) -> bool:
        """Whether the bounds read as times."""
        n = len(self.fixed)
        if self.listed and isinstance(self.listed[0], Values):
            return self.part.type == "date"
        ends = [e[n] for b in self.listed if isinstance(b, Range) for e in (b.low, b.high)]
        return any(isinstance(e, str) and ordering.moment(self.part, e) is not None for e in ends)

    def values_of(self, column: str) -> tuple[str, ...] | None:
        """The only values that the column can have here, if the bound spells them out."""
        if isinstance(self.bound, Values) and self.part.column == column:
            return self.bound.values
        pairs = zip(self.key.parts, self.fixed, strict=False)
        return next(((str(value),) for part, value in pairs if part.column == column), None)


@dataclass(frozen=True, eq=False)
class Probe:
    pins: tuple[Pin, ...]
    leaves: tuple[Leaf, ...]
    rows: float
    axis: Pin | None  # the pin along which leaves succeed one another, time for most tables
    pooled: bool = False  # it stands for several lanes, and its pins take in the others too

    @cached_property
    def lane(self) -> Hashable:
        """What the probe shares with those before and after it on the axis."""
        if self.axis is None:
            return ()
        beside = tuple(pin for pin in self.pins if pin.key != self.axis.key)
        return beside, self.axis.key, self.axis.fixed

    @property
    def remainder(self) -> bool:
        return not self.leaves or isinstance(self.pins[-1].bound, Others)

    def values_of(self, column: str) -> tuple[str, ...] | None:
        found = (pin.values_of(column) for pin in reversed(self.pins))
        return next((values for values in found if values is not None), None)

    def excludes(self, column: str, value: str) -> bool:
        return any(
            isinstance(pin.bound, Others) and pin.part.column == column and value in bound.values
            for pin in self.pins
            for bound in pin.listed
            if isinstance(bound, Values)
        )
