"""A probe: some leaves, and the conditions that make the planner prune to them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from leafprobe.catalog.bounds import End, Limit, Range, Values
from leafprobe.catalog.tree import Key, KeyPart, Leaf
from leafprobe.probing.ranks import moment

Parts = tuple[KeyPart, ...]


@dataclass(frozen=True)
class Test:
    """`kind` is a field of Operators, or "in", "null" or "not null"."""

    kind: str
    part: KeyPart
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Join:
    """`kind` is "AND", "OR" or "NOT"."""

    kind: str
    terms: tuple["Condition", ...]


Condition = Test | Join
TRUE = Join("AND", ())
FALSE = Join("OR", ())


def every(*terms: Condition) -> Condition:
    return FALSE if FALSE in terms else _join("AND", terms)


def either(*terms: Condition) -> Condition:
    return TRUE if TRUE in terms else _join("OR", terms)


def _join(kind: str, terms: tuple[Condition, ...]) -> Condition:
    flat: list[Condition] = []
    for term in terms:
        flat += term.terms if isinstance(term, Join) and term.kind == kind else [term]
    return flat[0] if len(flat) == 1 else Join(kind, tuple(flat))


def inside(parts: Parts, bound: Range | Values) -> Condition:
    """True for every row that a partition with this bound can hold."""
    if isinstance(bound, Values):
        return either(_among(parts[0], bound), Test("null", parts[0]) if bound.null else FALSE)
    n = bound.fixed
    found = every(
        *(Test("eq", parts[i], (str(bound.low[i]),)) for i in range(n)),
        _side(parts[n:], bound.low[n:], above=True),
        _side(parts[n:], bound.high[n:], above=False),
    )
    return Test("not null", parts[0]) if found == TRUE else found


def outside(parts: Parts, bounds: tuple[Range | Values, ...]) -> Condition:
    """True for every row that none of these partitions can hold."""
    clear = every(*(Join("NOT", (inside(parts, bound),)) for bound in bounds))
    if any(isinstance(bound, Values) and bound.null for bound in bounds):
        return clear
    return either(clear, *(Test("null", part) for part in parts))


def _among(part: KeyPart, bound: Values) -> Condition:
    if not bound.values:
        return FALSE
    return Test("eq" if len(bound.values) == 1 else "in", part, bound.values)


def _side(parts: Parts, end: End, *, above: bool) -> Condition:
    """At or above a range's end, or else below it, as rows of values compare."""
    first = end[0] if end else Limit.MIN  # a key that equals the end lies above it
    if isinstance(first, Limit):
        return TRUE if above == (first is Limit.MIN) else FALSE
    beyond, or_equal = ("gt", "ge") if above else ("lt", "le")
    tail = _side(parts[1:], end[1:], above=above)
    if tail == TRUE:
        return Test(or_equal, parts[0], (first,))
    return either(Test(beyond, parts[0], (first,)), every(Test("eq", parts[0], (first,)), tail))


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
    def condition(self) -> Condition:
        if isinstance(self.bound, Others):
            return outside(self.key.parts, self.bound.bounds)
        return inside(self.key.parts, self.bound)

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
        return any(isinstance(e, str) and moment(self.part, e) is not None for e in ends)

    def values_of(self, column: str) -> tuple[str, ...] | None:
        """The only values that the column can have here, if the bound spells them out."""
        if isinstance(self.bound, Values) and self.part.column == column:
            return self.bound.values
        pairs = zip(self.key.parts, self.fixed, strict=False)
        return next(((str(value),) for part, value in pairs if part.column == column), None)


@dataclass(frozen=True, eq=False)
class Probe:
    pins: tuple[Pin, ...]
    leaves: tuple[Leaf, ...] = ()
    rows: float = 0
    axis: Pin | None = None  # along which leaves succeed one another, time for most tables
    pooled: bool = False  # it stands for several lanes, and its pins take in the others too

    @cached_property
    def lane(self) -> Hashable:
        """What the probe shares with those before and after it on the axis."""
        if self.axis is None:
            return ()
        beside = tuple(pin for pin in self.pins if pin.key != self.axis.key)
        return beside, self.axis.key, self.axis.fixed

    @property
    def timed(self) -> bool:
        return bool(self.axis and self.axis.timed)

    @property
    def foreign(self) -> bool:
        return any(leaf.foreign for leaf in self.leaves)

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
