"""Putting readers in the place of a SELECT's tables. Its conditions all stay."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from django.db.models.expressions import Col

from leafprobe.codegen.kinds import MOST_IDS
from leafprobe.contrib.django import conditions, tables
from leafprobe.contrib.django.conditions import Confined
from leafprobe.contrib.django.statement import Statement
from leafprobe.contrib.django.tables import UnchangedError, column_name, escape, model_of
from leafprobe.contrib.served import ServedId, ServedTable, log
from leafprobe.contrib.wire import RefusedError, Wire
from leafprobe.sqltext.quoting import identifier

_SYSTEM_COLUMN = re.compile(r"\b(?:ctid|[cx]min|[cx]max|tableoid)\b")
_SLOT = "\0"  # holds an argument's place until the percent signs are doubled


class _Source(NamedTuple):
    table: ServedTable
    served: ServedId
    sql: str
    params: Sequence[object]


def send(statement: Statement) -> None:
    connection = statement.compiler.connection
    if _SYSTEM_COLUMN.search(statement.sql.lower()):
        raise UnchangedError("it names a system column, which a reader lacks")
    sources = _sources(statement)
    if not sources:
        statement.send_plain()
        return
    sql, params = _rewrite(statement, sources)
    try:
        Wire(connection.connection).attempt(lambda: statement.send(sql, params))
    except RefusedError as error:
        refusal = error
    else:
        for source in sources.values():
            log.debug("%s: read through the reader of %s", source.table.name, source.served.column)
        return
    statement.send_plain()
    for source in sources.values():
        tables.directory(connection).refused(source.table, refusal)


def _sources(statement: Statement) -> Mapping[str, _Source]:
    """By alias."""
    compiler = statement.compiler
    confined = conditions.confined(compiler, compiler.where)
    sources = {}
    for node, _ in statement.tables:
        if tables.is_probed(model_of(node, compiler.query)):
            try:
                sources[node.table_alias] = _source(compiler, node, confined)
            except UnchangedError as reason:
                log.debug("%s: sent unchanged, as %s", node.table_name, reason)
    return sources


def _source(compiler: Any, node: Any, confined: Mapping[str, Confined]) -> _Source:
    table = tables.served_table(compiler.connection, node.table_name)
    pk = model_of(node, compiler.query)._meta.pk
    # Only then can Django's primary key be the table's, which must hold the partition key.
    if compiler.query.group_by is not None and pk.column and column_name(pk) in table.keys:
        raise UnchangedError("its GROUP BY may rely on the primary key, which a reader lacks")
    if wanted := conditions.wanted(table, confined.get(node.table_alias, {})):
        served, many = wanted.served, len(wanted.ids) > 1
        if many and (not served.many or len(wanted.ids) > MOST_IDS):
            raise UnchangedError(f"no reader takes {len(wanted.ids):,} ids")
        ids = "ARRAY[" + ", ".join(["%s"] * len(wanted.ids)) + "]" if many else "%s"
        sql = _call(served, [ids, *["%s"] * len(wanted.scope)], many)
        return _Source(table, served, sql, [*wanted.ids, *wanted.scope])
    if not node.join_type:
        raise conditions.no_id(table)
    if not _has_few_rows(compiler.query, confined) and _may_lead(compiler, node):
        raise UnchangedError("the query filters, orders or aggregates many rows by this join")
    return _lateral(compiler, node, table, confined.get(node.table_alias, {}))


def _lateral(compiler: Any, join: Any, table: ServedTable, columns: Confined) -> _Source:
    connection = compiler.connection
    given = {column: ("%s", values) for column, values in columns.items() if len(values) == 1}
    for outer, inner in join.join_fields:
        # Otherwise Django casts the id, and a reader would have to cast the other side.
        if outer.db_type(connection) == inner.db_type(connection):
            given[column_name(inner)] = compiler.compile(Col(join.parent_alias, outer))
    for served in table.ids:
        if all(column in given for column in (served.column, *served.scope)):
            arguments = [given[column] for column in (served.column, *served.scope)]
            sql = _call(served, [sql for sql, _ in arguments], many=False)
            params = [param for _, params in arguments for param in params]
            return _Source(table, served, f"LATERAL {sql}", params)
    raise UnchangedError("it is not joined by an id with all of its scope")


def _has_few_rows(query: Any, confined: Mapping[str, Confined]) -> bool:
    """Whether the query's own table is asked for given values of a key."""
    columns, meta = confined.get(query.base_table, {}), query.get_meta()
    return any(
        column_name(field) in columns
        for field in meta.concrete_fields
        if field.unique or field.is_relation or field in meta.pk_fields
    )


def _may_lead(compiler: Any, join: Any) -> bool:
    """Whether a good plan may begin with the joined table, which LATERAL would rule out."""
    query = compiler.query
    if any(annotation.contains_aggregate for annotation in query.annotations.values()):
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


def _call(served: ServedId, arguments: Sequence[str], many: bool) -> str:
    sql = escape(served.source(_SLOT, _SLOT * len(served.scope), many=many))
    for argument in arguments:
        sql = sql.replace(_SLOT, argument, 1)
    return sql


def _rewrite(statement: Statement, sources: Mapping[str, _Source]) -> tuple[str, list[object]]:
    quote = statement.compiler.connection.ops.quote_name
    sql, params, renamed = statement.head, list(statement.params), {}
    for node, clause in statement.tables:
        if source := sources.get(node.table_alias):
            name, alias = quote(node.table_name), ""
            if node.table_alias == node.table_name:
                # An alias cannot have a schema, which Django puts before each column.
                alias = renamed[name] = escape(identifier(source.table.name.name))
            clause = clause.replace(name, f"{source.sql} {alias}".rstrip(), 1)
            at = sql.replace("%%", "").count("%s")
            params[at:at] = source.params
        sql += clause + " "
    sql = sql[:-1] + statement.tail
    for name, alias in renamed.items():
        if '"."' in name:
            sql = sql.replace(f"{name}.", f"{alias}.")
    return sql, params
