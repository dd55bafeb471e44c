"""What the conditions of a statement say about the id of one of its tables."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import (
    BinaryExpression,
    BindParameter,
    BooleanClauseList,
    ClauseElement,
    ColumnClause,
    Float,
    Grouping,
    Integer,
    LambdaElement,
    Null,
    Numeric,
    TextClause,
    Tuple,
    Uuid,
)
from sqlalchemy.sql import operators, visitors
from sqlalchemy.sql.elements import ClauseList, TableValuedColumn

from leafprobe.contrib.served import ServedId, ServedTable

SYSTEM_COLUMNS = frozenset({"cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"})

# SQLAlchemy itself writes count(*) and EXISTS (SELECT 1 ...) with literal columns.
_HARMLESS = re.compile(r"\*|\d+|'\w*'")


class UnfitError(Exception):
    """Says why a table, or the whole statement, is left as it is."""


@dataclass(frozen=True)
class Term:
    """What a column must equal: a value, one of a list of values, or another table's column."""

    element: Any  # a BindParameter, a Grouping of several, or a ColumnClause
    row: tuple[str, ...] = ()  # for a list of tuples: the columns that each is compared with
    place: int = 0  # and which of those this is

    @property
    def is_column(self) -> bool:
        return isinstance(self.element, ColumnClause)

    @property
    def is_list(self) -> bool:
        return isinstance(self.element, Grouping) or getattr(self.element, "expanding", False)

    @cached_property
    def binds(self) -> list[BindParameter[Any]]:
        return [part for part in visitors.iterate(self.element) if isinstance(part, BindParameter)]


@dataclass(frozen=True)
class Match:
    """Conditions that confine a table to the rows that one of its readers returns."""

    table: ServedTable
    served: ServedId
    terms: tuple[Term, ...]  # the id's, and then the scope's

    @property
    def is_join(self) -> bool:
        return any(term.is_column for term in self.terms)


def conjuncts(clauses: Iterable[Any]) -> Iterator[ClauseElement]:
    """The conditions that must all hold."""
    for clause in clauses:
        if isinstance(clause, LambdaElement):
            yield from conjuncts([clause._resolved])
        elif isinstance(clause, Grouping):
            yield from conjuncts([clause.element])
        elif isinstance(clause, BooleanClauseList) and clause.operator is operators.and_:
            yield from conjuncts(clause.clauses)
        else:
            yield clause


def has_text(clauses: Iterable[ClauseElement]) -> bool:
    """Whether some part could mean anything: SQLAlchemy does not even bracket `text("a OR b")`."""
    return any(_is_opaque(part) for clause in clauses for part in visitors.iterate(clause))


def owner(element: object) -> str | None:
    """The name that qualifies a column. SQLAlchemy copies FROM objects, but keeps their names."""
    return getattr(element.table, "name", None) if isinstance(element, ColumnClause) else None


def terms(
    name: str, conditions: Iterable[ClauseElement], joinable: Collection[str] = ()
) -> list[tuple[str, Term]]:
    """The terms for the columns of the FROM object `name`. They may use those of `joinable`."""
    return [
        (column.name, term)
        for condition in conditions
        for column, term in _equalities(condition)
        if owner(column) == name
        and (not term.is_column or owner(term.element) in joinable)
        and not _is_rounded(column, term)
    ]


def implied_terms(name: str, conditions: Iterable[ClauseElement]) -> list[tuple[str, Term]]:
    """The values that reach the columns of `name` through another's, as in a = b AND b = 7."""
    pairs = [pair for condition in conditions for pair in _equalities(condition)]
    return [
        (column.name, term)
        for column, link in pairs
        if owner(column) == name and owner(link.element) not in (None, name)
        if _compare_exactly(column, link.element)
        for other, term in pairs
        if owner(other) and _full_name(other) == _full_name(link.element)
        if not (term.is_column or term.row or _is_rounded(other, term))
    ]


def match(
    table: ServedTable, found: Sequence[tuple[str, Term]], implied: Sequence[tuple[str, Term]]
) -> Match:
    """Implied terms come second, as a list among them can spoil a join that has a reader."""
    try:
        return _best_match(table, found)
    except UnfitError:
        return _best_match(table, [*found, *implied])


def _best_match(table: ServedTable, found: Sequence[tuple[str, Term]]) -> Match:
    """The best reader for these terms: values before a join, and a unique id before another."""
    # The last one wins, so a column gets its narrowest term.
    best = dict(sorted(found, key=lambda t: (t[1].is_column, t[1].is_list), reverse=True))
    matches = [
        Match(table, served, tuple(best[column] for column in (served.column, *served.scope)))
        for served in table.ids
        if best.keys() >= {served.column, *served.scope}
    ]
    if not (callable_ := [each for each in matches if _is_callable(each)]):
        ids = " or ".join(", ".join((served.column, *served.scope)) for served in table.ids)
        raise UnfitError(f"it has no top-level = or IN on {ids} that a reader can take")
    chosen = min(callable_, key=lambda each: each.is_join)
    given = {column for column, term in best.items() if not term.is_column}
    # Keys that are all in the scope were not enough for whoever asked for readers.
    if given >= set(table.keys) and not set(chosen.served.scope) >= set(table.keys):
        raise UnfitError("it names the partition key, and so is pruned already")
    return chosen


def bounds_key(name: str, table: ServedTable, conditions: Iterable[ClauseElement]) -> bool:
    """Whether the table is held to a range of its key, as a report's join would be."""
    ranges = (operators.lt, operators.le, operators.gt, operators.ge, operators.between_op)
    return any(
        owner(side) == name and side.name in table.keys
        for condition in conditions
        if isinstance(condition, BinaryExpression) and condition.operator in ranges
        for side in (condition.left, condition.right)
    )


def _equalities(condition: ClauseElement) -> Iterator[tuple[Any, Term]]:
    if not isinstance(condition, BinaryExpression):
        return
    left, right = condition.left, condition.right
    if condition.operator is operators.eq:
        for column, other in (left, right), (right, left):
            if isinstance(other, BindParameter | ColumnClause) and not Term(other).is_list:
                yield column, Term(other)
    elif condition.operator is operators.in_op and _is_values(right):
        if not isinstance(left, Tuple):
            yield left, Term(right)
        elif (owners := {owner(c) for c in left.clauses}) != {None} and len(owners) == 1:
            row = tuple(column.name for column in left.clauses)
            yield from ((column, Term(right, row, n)) for n, column in enumerate(left.clauses))


def _is_values(element: object) -> bool:
    """SQLAlchemy 2.0 spells out a list that has a None in it."""
    if isinstance(element, Grouping) and isinstance(element.element, ClauseList):
        members = element.element.clauses
        return all(isinstance(m, BindParameter | Null) and not Term(m).is_list for m in members)
    return isinstance(element, BindParameter)


def _is_callable(candidate: Match) -> bool:
    """A reader takes one scope, so a list of scopes must come paired with the ids."""
    id_, *scope = candidate.terms
    if id_.is_list and not candidate.served.many:
        return False
    return all(not term.is_list or term.element is id_.element for term in scope)


def _full_name(column: Any) -> tuple[str | None, str, str]:
    return column.table.schema, column.table.name, column.name


def _compare_exactly(*columns: ColumnClause[Any]) -> bool:
    """Collations, padding and time zones can keep a = b = c from meaning that a = c."""
    return any(all(isinstance(c.type, kind) for c in columns) for kind in (Integer, Uuid))


def _is_rounded(column: ColumnClause[Any], term: Term) -> bool:
    """Several large integers equal one float, and a cast would give only one of them."""
    inexact = (Float, Numeric)
    types = [part.type for part in term.binds or [term.element]]
    return any(isinstance(t, inexact) for t in types) and not isinstance(column.type, inexact)


def _is_opaque(part: object) -> bool:
    if isinstance(part, ColumnClause):
        if part.is_literal:
            return not _HARMLESS.fullmatch(part.name)
        return part.table is None and part.name in SYSTEM_COLUMNS
    return isinstance(part, TextClause | TableValuedColumn)
