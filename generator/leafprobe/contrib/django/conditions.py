"""What a WHERE clause or a join says of the values that each column can have."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db.models import Value, lookups
from django.db.models.expressions import Col, ColPairs
from django.db.models.fields.related_lookups import RelatedExact, RelatedIn, get_normalized_value
from django.db.models.fields.tuple_lookups import TupleExact, TupleIn
from django.db.models.sql import Query
from django.db.models.sql.where import AND, OR, ExtraWhere, WhereNode

from leafprobe.contrib.django.tables import column_name
from leafprobe.contrib.served import ServedEntry, ServedTable, UnchangedError

Sql = tuple[str, Sequence[object]]  # with its parameters
Confined = Mapping[str, Sequence[Sql]]  # by column, the only values that it can have
_Found = dict[tuple[str, str], Sequence[object]]  # by alias and column

# These very classes: a subclass may compare in a way of its own.
_EQUALS = {lookups.Exact, lookups.IntegerFieldExact, RelatedExact, TupleExact}
_AMONG = {lookups.In, RelatedIn, TupleIn}
_EXACT = ("smallint", "integer", "bigint", "uuid")


@dataclass(slots=True)
class Outgoing:
    """A statement that is being sent. Each of its subqueries has a compiler of its own."""

    compiler: Any
    is_streamed: bool
    is_rewritten: bool = False


def confined(compiler: Any, where: Any) -> Mapping[str, Confined]:
    """By table alias."""
    found: dict[str, dict[str, Sequence[Sql]]] = defaultdict(dict)
    for (alias, column), values in _through_joins(compiler, compiler.query, where).items():
        found[alias][column] = [("%s", (value,)) for value in values]
    return found


def choose(table: ServedTable, columns: Confined) -> tuple[ServedEntry, list[Sequence[Sql]]]:
    """The entry that serves these columns, and the values of its id and of its scope."""
    entry, *_ = table.entries_for(columns, [c for c in columns if len(columns[c]) == 1])
    table.check_unpruned([c for c in columns if columns[c][0][1]], entry)
    return entry, [columns[column] for column in entry.columns]


def _through_joins(compiler: Any, query: Any, where: Any) -> _Found:
    # The text of extra() need not even have its brackets in pairs.
    if where is None or any(isinstance(leaf, ExtraWhere) for leaf in where.leaves()):
        return {}
    found, connection = _values_in(compiler, where), compiler.connection
    for alias, join in query.alias_map.items():
        for outer, inner in join.join_fields if join.join_type == "INNER JOIN" else ():
            values = found.get((join.parent_alias, column_name(outer)))
            if values and outer.db_type(connection) == inner.db_type(connection):
                found.setdefault((alias, column_name(inner)), values)
    return found


def _values_in(compiler: Any, node: Any) -> _Found:
    if not isinstance(node, WhereNode):
        pairs = _comparisons(compiler, node)
        return {(col.alias, column_name(col.target)): values for col, values in pairs if values}
    if node.negated or not node.children:
        return {}
    first, *rest = (_values_in(compiler, child) for child in node.children)
    for other in rest:
        if node.connector == AND:
            first |= {key: min(v, first.get(key, v), key=len) for key, v in other.items()}
        elif node.connector == OR:
            first = {key: _once([*first[key], *v]) for key, v in other.items() if key in first}
        else:
            return {}
    return first


def _comparisons(compiler: Any, lookup: Any) -> Iterator[tuple[Any, Sequence[object]]]:
    kind = type(lookup)
    if kind in _AMONG and isinstance(lookup.rhs, Query):
        yield from _of_a_subquery(compiler, lookup.lhs, lookup.rhs)
    if not (kind in _EQUALS or kind in _AMONG) or not lookup.rhs_is_direct_value():
        return
    rows = lookup.rhs if kind in _AMONG else [lookup.rhs]
    if type(lookup.lhs) is Col and _are_values(rows):
        try:
            sql, values = lookup.process_rhs(compiler, compiler.connection)
        except EmptyResultSet:
            return
        if sql.strip("()") == ", ".join(["%s"] * len(values)):
            yield lookup.lhs, values
    elif isinstance(lookup.lhs, ColPairs):
        if kind is RelatedIn:
            rows = [get_normalized_value(row, lookup.lhs) for row in rows]
        for col, values in zip(lookup.lhs.get_cols(), zip(*rows, strict=True), strict=False):
            if _are_values(values):
                given = (compiler.compile(Value(value, col.output_field)) for value in values)
                yield col, _once([param for _, params in given for param in params])


def _of_a_subquery(compiler: Any, lhs: Any, query: Any) -> Iterator[tuple[Any, Sequence[object]]]:
    """A write across a relation is `pk IN (SELECT pk ...)`, with the conditions inside."""
    if query.combinator or query.annotation_select or query.extra_select:
        return
    found = _through_joins(compiler, query, query.where)
    outer, inner = _columns([lhs]), _columns(query.select)
    for col, selected in zip(outer, inner, strict=True) if len(outer) == len(inner) else ():
        if type(col) is type(selected) is Col and col.target == selected.target:
            yield col, found.get((selected.alias, column_name(col.target)), ())


def _columns(expressions: Sequence[Any]) -> list[Any]:
    return [c for e in expressions for c in (e.get_cols() if isinstance(e, ColPairs) else [e])]


def _are_values(values: Sequence[object]) -> bool:
    return not any(hasattr(value, "resolve_expression") for value in values)


def _once(values: Sequence[object]) -> Sequence[object]:
    """A scope has to have a single value, which each row of a list repeats."""
    return values[:1] if all(value == values[0] for value in values) else values


def joined_ids(
    compiler: Any, node: Any, table: ServedTable, given: Mapping[str, Confined], sent: Outgoing
) -> Confined:
    """The other table's columns with which to call a reader for each of its rows, if that pays.

    For a table whose id has no given value.
    """
    top = sent.compiler
    if node.join_type:
        pairs = [(inner, Col(node.parent_alias, outer)) for outer, inner in node.join_fields]
        has_few = _has_few_rows(compiler.query, given)
        if not has_few and (sent.is_streamed or _may_lead(compiler, node, top.query)):
            raise UnchangedError("it filters, orders, aggregates or streams many rows by this join")
    else:
        pairs = list(_correlated(compiler, node.table_alias))
        if pairs and not (
            top.query.is_sliced or _has_few_rows(top.query, confined(top, top.query.where))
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


def _correlated(compiler: Any, alias: str) -> Iterator[tuple[Any, Any]]:
    """The fields of a subquery's table that must equal a column of an outer query."""
    for lookup in _conjuncts(compiler.where):
        if type(lookup) in _EQUALS and type(lookup.lhs) is type(lookup.rhs) is Col:
            is_outer = lookup.rhs.alias not in compiler.query.alias_map
            if is_outer and lookup.lhs.alias == alias:
                yield lookup.lhs.target, lookup.rhs


def _conjuncts(node: Any) -> Iterator[Any]:
    if not isinstance(node, WhereNode):
        yield node
    elif not node.negated and (node.connector == AND or len(node.children) == 1):
        for child in node.children:
            yield from _conjuncts(child)
