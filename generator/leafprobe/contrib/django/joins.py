"""When to call a reader for each row of another table, and with which of that table's columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db.models.expressions import Col

from leafprobe.contrib.django import conditions
from leafprobe.contrib.django.conditions import Confined
from leafprobe.contrib.django.tables import column_name
from leafprobe.contrib.served import ServedTable, UnchangedError

_EXACT = ("smallint", "integer", "bigint", "uuid")


def ids(
    compiler: Any,
    node: Any,
    table: ServedTable,
    given: Mapping[str, Confined],
    top: Any,
    is_streamed: bool,
) -> Confined:
    """For a table whose id has no given value. `top` is the compiler of the whole statement."""
    if node.join_type:
        pairs = [(inner, Col(node.parent_alias, outer)) for outer, inner in node.join_fields]
        has_few = _has_few_rows(compiler.query, given)
        if not has_few and (is_streamed or _may_lead(compiler, node, top.query)):
            raise UnchangedError("it filters, orders, aggregates or streams many rows by this join")
    else:
        pairs = list(conditions.correlated(compiler, node.table_alias))
        if pairs and not (
            top.query.is_sliced
            or _has_few_rows(top.query, conditions.confined(top, top.query.where))
        ):
            raise UnchangedError("it would be read once for each of many outer rows")
    connection = compiler.connection
    return {
        column_name(inner): [compiler.compile(outer)]
        for inner, outer in pairs
        # Otherwise Django casts the id, and a reader would have to cast the other side.
        if inner.db_type(connection) == outer.target.db_type(connection)
        and (not table.joins_loosely or inner.db_type(connection) in _EXACT)
    }


def is_merged(query: Any, top: Any) -> bool:
    """Whether it is a subquery that the planner may merge with conditions around it."""
    has_window = any(each.contains_over_clause for each in query.annotations.values())
    return bool(query.subquery) and not has_window and getattr(top, "inner_query", 0) is not query


def _has_few_rows(query: Any, given: Mapping[str, Confined]) -> bool:
    """Whether the query's own table is asked for given values of a key."""
    columns, meta = given.get(next(iter(query.alias_map), ""), {}), query.get_meta()
    return any(
        column_name(field) in columns
        for field in meta.concrete_fields
        if field.unique or field.is_relation or field in meta.pk_fields
    )


def _may_lead(compiler: Any, join: Any, top: Any) -> bool:
    """Whether a good plan may begin with the joined table, which a call for each row rules out."""
    query = compiler.query
    if is_merged(query, top) or any(a.contains_aggregate for a in query.annotations.values()):
        return True
    for alias in _aliases([compiler.where, *compiler.ordered_by]):
        while alias in query.alias_map:
            if alias == join.table_alias:
                return True
            alias = query.alias_map[alias].parent_alias
    return False


def _aliases(expressions: Sequence[Any]) -> Iterator[str]:
    for expression in expressions:
        if isinstance(expression, Col):
            yield expression.alias
        elif hasattr(expression, "get_source_expressions"):
            yield from _aliases(expression.get_source_expressions())
