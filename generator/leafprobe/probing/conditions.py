"""The conditions that pin a probe to its leaves, as a small tree for the templates to print."""

from dataclasses import dataclass

from leafprobe.catalog.bounds import End, Limit, Range, Values
from leafprobe.catalog.tree import KeyPart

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
        _at_least(parts[n:], bound.low[n:]),
        _below(parts[n:], bound.high[n:]),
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


def _at_least(parts: Parts, end: End) -> Condition:
    first, rest = end[0], end[1:]
    if isinstance(first, Limit):
        return TRUE if first is Limit.MIN else FALSE
    tail = _at_least(parts[1:], rest) if rest else TRUE
    if tail == TRUE:
        return Test("ge", parts[0], (first,))
    return either(Test("gt", parts[0], (first,)), every(Test("eq", parts[0], (first,)), tail))


def _below(parts: Parts, end: End) -> Condition:
    first, rest = end[0], end[1:]
    if isinstance(first, Limit):
        return TRUE if first is Limit.MAX else FALSE
    tail = _below(parts[1:], rest) if rest else FALSE
    if tail == TRUE:
        return Test("le", parts[0], (first,))
    return either(Test("lt", parts[0], (first,)), every(Test("eq", parts[0], (first,)), tail))
