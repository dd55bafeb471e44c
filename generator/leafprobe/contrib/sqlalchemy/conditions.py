"""What the conditions of a statement say about the id of one of its tables."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BinaryExpression,
    BindParameter,
    BooleanClauseList,
    Cast,
    ClauseElement,
    CollectionAggregate,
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
from sqlalchemy.dialects.postgresql import array
from sqlalchemy.sql import operators, visitors
from sqlalchemy.sql.elements import ClauseList, TableValuedColumn

from leafprobe.contrib.served import ServedEntry, ServedTable

_SYSTEM_COLUMNS = frozenset({"cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"})

# SQLAlchemy itself writes count(*) and EXISTS (SELECT 1 ...) with literal columns.
_HARMLESS = re.compile(r"\*|\d+|'\w*'")


@dataclass(frozen=True)
class Operand:
    """What a column must equal: one of some values, or another table's column."""

    elements: tuple[Any, ...]  # parameters, which may be lists; or one column; or one array
    is_array: bool = False
    width: int = 0  # for a list of tuples
    place: int = 0  # and the column's in each

    @property
    def is_column(self) -> bool:
        return isinstance(self.elements[0], ColumnClause)

    @property
    def is_single(self) -> bool:
        first, *rest = self.elements
        return not (rest or self.is_array or getattr(first, "expanding", False))


Operands = Sequence[tuple[str, Operand]]  # each with its column's name


@dataclass(frozen=True)
class Match:
    """Conditions that confine a table to the rows of some ids."""

    table: ServedTable
    entry: ServedEntry
    operands: tuple[Operand, ...]  # the id's, and then the scope's

    @property
    def is_join(self) -> bool:
        return any(operand.is_column for operand in self.operands)


def conjuncts(clauses: Iterable[Any]) -> Iterator[Any]:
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


def named_in(element: Any) -> Iterator[str]:
    """The columns that a condition rests on, also through subqueries and labels."""
    for part in visitors.iterate(element):
        if isinstance(part, ColumnClause):
            yield part.name
            for source in part.proxy_set - {part}:
                yield from [source.name] if isinstance(source, ColumnClause) else named_in(source)


def owner(element: object) -> str | None:
    """The name that qualifies a column. SQLAlchemy copies FROM objects, but keeps their names."""
    return getattr(element.table, "name", None) if isinstance(element, ColumnClause) else None


def operands(
    name: str, conditions: Iterable[ClauseElement], joinable: Collection[str] = ()
) -> Operands:
    """Those for the columns of the FROM object `name`. They may use the columns of `joinable`."""
    return [
        (column.name, operand)
        for column, operand in _equalities(conditions)
        if owner(column) == name
        and (not operand.is_column or owner(operand.elements[0]) in joinable)
    ]


def implied_operands(name: str, conditions: Iterable[ClauseElement]) -> Operands:
    """The values that reach the columns of `name` through another's, as in a = b AND b = 7."""
    pairs = list(_equalities(conditions))
    return [
        (column.name, operand)
        for column, link in pairs
        if owner(column) == name and owner(link.elements[0]) not in (None, name)
        if compare_exactly(column, link.elements[0])
        for other, operand in pairs
        if _full_name(other) == _full_name(link.elements[0])
        and not (operand.is_column or operand.width)
    ]


def match(table: ServedTable, found: Operands) -> Match:
    """The best entry for these operands: one by values before one by a join."""
    # The last one wins, so a column gets its narrowest operand.
    best = dict(sorted(found, key=lambda t: (not t[1].is_column, t[1].is_single)))
    single = [column for column, operand in best.items() if operand.is_single or operand.width]
    matches = [
        Match(table, entry, tuple(best[column] for column in entry.columns))
        for entry in table.entries_for(best, single)
    ]
    chosen = min(matches, key=lambda each: each.is_join)
    table.check_unpruned([c for c, operand in best.items() if not operand.is_column], chosen.entry)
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


def _equalities(conditions: Iterable[Any]) -> Iterator[tuple[Any, Operand]]:
    for condition in conjuncts(conditions):
        if isinstance(condition, BooleanClauseList) and condition.operator is operators.or_:
            yield from _of_every_arm(condition.clauses)
        elif isinstance(condition, BinaryExpression):
            for column, operand in _compared(condition.left, condition.operator, condition.right):
                if owner(column) and not _is_rounded(column, operand):
                    yield column, operand


def _of_every_arm(arms: Sequence[Any]) -> Iterator[tuple[Any, Operand]]:
    first, *rest = (
        {
            _full_name(column): (column, operand.elements)
            for column, operand in _equalities([arm])
            if not (operand.is_column or operand.is_array or operand.width)
        }
        for arm in arms
    )
    for name, (column, elements) in first.items():
        if all(name in arm for arm in rest):
            yield column, Operand(sum((arm[name][1] for arm in rest), elements))


def _compared(left: Any, operator: Any, right: Any) -> Iterator[tuple[Any, Operand]]:
    if operator is operators.eq:
        for column, other in (left, right), (right, left):
            if isinstance(other, BindParameter | ColumnClause) and Operand((other,)).is_single:
                yield column, Operand((other,))
            elif isinstance(other, CollectionAggregate) and other.operator is operators.any_op:
                (inner,) = conjuncts([other.element])
                if _is_an_array_of_values(inner):
                    yield column, Operand((inner,), is_array=True)
    elif operator is operators.in_op and isinstance(left, Tuple):
        if isinstance(right, BindParameter):
            for place, column in enumerate(left.clauses):
                yield column, Operand((right,), width=len(left.clauses), place=place)
    elif operator is operators.in_op and isinstance(right, BindParameter):
        yield left, Operand((right,))
    elif operator is operators.in_op and isinstance(getattr(right, "element", 0), ClauseList):
        members = tuple(right.element.clauses)  # SQLAlchemy 2.0 spells out a list with a None in it
        if all(isinstance(member, BindParameter | Null) for member in members):
            yield left, Operand(members)


def _is_an_array_of_values(element: Any) -> bool:
    if isinstance(element, Cast):
        return _is_an_array_of_values(element.clause)
    members = element.clauses if isinstance(element, array) else [element]
    return all(isinstance(member, BindParameter) and not member.expanding for member in members)


def _full_name(column: Any) -> tuple[str | None, str, str]:
    return column.table.schema, column.table.name, column.name


def compare_exactly(*columns: ColumnClause[Any]) -> bool:
    """Collations, padding and time zones can keep a = b = c from meaning that a = c."""
    return any(all(isinstance(c.type, kind) for c in columns) for kind in (Integer, Uuid))


def _is_rounded(column: ColumnClause[Any], operand: Operand) -> bool:
    """Several large integers equal one float, so the functions would read every leaf for it."""
    inexact = (Float, Numeric)
    given = any(isinstance(element.type, inexact) for element in operand.elements)
    return given and not isinstance(column.type, inexact)


def _is_opaque(part: object) -> bool:
    if isinstance(part, ColumnClause):
        if part.is_literal:
            return not _HARMLESS.fullmatch(part.name)
        return part.table is None and part.name in _SYSTEM_COLUMNS
    return isinstance(part, TextClause | TableValuedColumn)
