"""Mixins for Django's compilers, which put a function in a table's place or add the condition.

A statement is rewritten only while it is compiled to be sent. So `str(query)`, and SQL that goes
into a view or a migration, stay plain.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from django.db import DatabaseError
from django.db.models.sql import Query
from django.db.models.sql.compiler import SQLCompiler, SQLUpdateCompiler
from django.db.models.sql.datastructures import BaseTable, Join

from leafprobe.contrib import served
from leafprobe.contrib.django import conditions, tables
from leafprobe.contrib.django.conditions import Confined, Outgoing, Sql
from leafprobe.contrib.django.tables import column_name, unescape
from leafprobe.contrib.served import ServedEntry, ServedTable, UnchangedError, log
from leafprobe.sqltext.quoting import identifier

# From libpq, where the server binds the parameters, and ours have made them too many
_UNSENT = "number of parameters must be between"


_outgoing: ContextVar[Outgoing | None] = ContextVar("leafprobe_statement", default=None)


@cache
def install() -> None:
    """Every statement passes here, whichever manager, relation or collector has made its query."""
    plain = Query.get_compiler

    @wraps(plain)
    def get_compiler(query: Any, *args: Any, **kwargs: Any) -> Any:
        compiler = plain(query, *args, **kwargs)
        if (
            tables.meets_probed(query)
            and query.compiler in _MIXINS
            and compiler.connection.vendor == "postgresql"
        ):
            compiler.__class__ = served.mixed(_MIXINS[query.compiler], compiler.__class__)
        return compiler

    Query.get_compiler = get_compiler
    # On the base class, since a statement on any model may have a probed one in a subquery.
    SQLCompiler.execute_sql = _rewritten(SQLCompiler.execute_sql)
    if hasattr(SQLUpdateCompiler, "execute_returning_sql"):  # since Django 6.0
        SQLUpdateCompiler.execute_returning_sql = _rewritten(
            SQLUpdateCompiler.execute_returning_sql
        )


def _rewritten(send: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(send)
    def execute(compiler: Any, *args: Any, **kwargs: Any) -> Any:
        statement = Outgoing(compiler, kwargs.get("chunked_fetch", False))
        token = _outgoing.set(statement)
        try:
            return send(compiler, *args, **kwargs)
        except DatabaseError as error:
            connection = compiler.connection
            if not statement.is_rewritten or not (
                _UNSENT in str(error)
                or tables.offers(connection).may_repeat(error, connection.connection)
            ):
                raise
            log.debug("sent again unchanged, after %s", error)
            _outgoing.set(None)
            return send(compiler, *args, **kwargs)
        finally:
            _outgoing.reset(token)

    return execute


class _Matching(SQLCompiler):
    """Adds the condition to a WHERE clause."""

    _statement: Outgoing | None = None
    _around = ""  # the SQL outside the WHERE that may test a column

    def _own_where(self) -> tuple[Any, Any]:
        """The WHERE clause of the statement, and the query that has its tables."""
        return self.query.where, self.query

    def _aliases(self) -> list[str]:
        """A write names only its own table. Django has moved its joins to a subquery."""
        query = self._own_where()[1]
        return [a for a in tables.probed_aliases(query) if not query.alias_map[a].join_type]

    def as_sql(self, *args: Any, **kwargs: Any) -> tuple[str, Any]:
        sent = _outgoing.get()
        if sent and (sent.compiler.query.explain_info or self.connection.needs_rollback):
            sent = None
        self._statement = sent
        return super().as_sql(*args, **kwargs)  # type: ignore[no-any-return]

    def compile(self, node: Any) -> tuple[str, Any]:
        sql, params = super().compile(node)
        if self._statement and node is self._own_where()[0]:
            given, text = conditions.confined(self, node), sql + self._around
            for alias in self._aliases():
                try:
                    more, values = self._condition(alias, given.get(alias, {}), text)
                    sql, params = f"({sql} AND {more})", [*params, *values]
                except UnchangedError as reason:
                    log.debug("%s: sent unchanged, as %s", self._table_name(alias), reason)
        return sql, params

    def _condition(self, alias: str, columns: Confined, text: str) -> Sql:
        table = tables.served(self.connection, self._table_name(alias))
        entry, (ids, *scope) = conditions.choose(table, columns)
        tested = [c for c in entry.untestable if re.search(served.word(c), unescape(text), re.I)]
        entry.check_condition(tested, len(ids))
        row = unescape(self._quoted(alias), quotes=False)
        self._note(table, "sent with the condition on", entry)
        return _call(entry.condition(row), [ids, *scope])

    def _quoted(self, alias: str) -> str:
        # Django 6.1 quotes every alias, and has renamed the method.
        quote = getattr(self, "quote_name", None) or self.quote_name_unless_alias
        return str(quote(alias))

    def _table_name(self, alias: str) -> str:
        return str(self._own_where()[1].alias_map[alias].table_name)

    def _note(self, table: ServedTable, how: str, entry: ServedEntry) -> None:
        assert self._statement
        self._statement.is_rewritten = True
        log.debug("%s: %s %s", table.name, how, entry.columns[0])


class _Deleting(_Matching):
    _outer: Any = None

    def _as_sql(self, query: Any) -> Any:
        """Across a relation, Django makes another query around this one."""
        self._outer = query
        return super()._as_sql(query)

    def _own_where(self) -> tuple[Any, Any]:
        return self._outer.where, self._outer


class _Selecting(_Matching):
    """Also puts a function in a table's place, where there is one id at a time."""

    where: Any = None
    _may_replace = True
    _replaced: Mapping[str, ServedTable] = {}  # by alias

    def _own_where(self) -> tuple[Any, Any]:
        return self.where, self.query

    def _aliases(self) -> list[str]:
        return [a for a in tables.probed_aliases(self.query) if a not in self._replaced]

    def as_sql(self, *args: Any, **kwargs: Any) -> tuple[str, Any]:
        self._replaced = {}
        sql, params = super().as_sql(*args, **kwargs)
        for alias, table in self._replaced.items():
            # An alias cannot have a schema, which Django puts before each column.
            if '"."' in (name := self._quoted(alias)):
                sql = sql.replace(f"{name}.", f"{_bare(table)}.")
        if served.needs_tables(sql, self._replaced.values()):
            self._may_replace = False
            return self.as_sql(*args, **kwargs)
        return sql, params

    def get_order_by(self) -> Any:
        terms = super().get_order_by()
        self.ordered_by = [expression for expression, _ in terms]
        return terms

    def get_from_clause(self) -> tuple[list[str], Any]:
        clauses, params = super().get_from_clause()
        self._around = " ".join(clauses)
        if self._statement and conditions.is_merged(self.query, self._statement.compiler.query):
            # The outer statement's tests can reach the columns that a subquery selects.
            self._around += " ".join(sql for _, (sql, _), _ in self.select)
        return clauses, params

    def compile(self, node: Any) -> tuple[str, Any]:
        sql, params = super().compile(node)
        query = self.query
        if not (self._statement and self._may_replace and isinstance(node, BaseTable | Join)):
            return sql, params
        alias = node.table_alias
        if query.select_for_update or alias not in tables.probed_aliases(query):
            return sql, params
        try:
            table = tables.served(self.connection, node.table_name)
            entry, arguments = self._one_id(node, table)
        except UnchangedError as reason:
            if node.join_type or not self.where:
                log.debug("%s: read unchanged, as %s", node.table_name, reason)
            return sql, params
        name = self.connection.ops.quote_name(node.table_name)
        source, values = _call(entry.source(unescape(name, quotes=False)), arguments)
        if alias == node.table_name:
            source += f" {_bare(table)}"
        self._replaced = {**self._replaced, alias: table}
        self._note(table, "read through the reader of", entry)
        return sql.replace(name, source, 1), [*values, *params]

    def _one_id(self, node: Any, table: ServedTable) -> tuple[ServedEntry, Sequence[Sequence[Sql]]]:
        sent, query, own = self._statement, self.query, node.table_name
        assert sent
        if query.extra or query.extra_tables or query.extra_order_by:
            raise UnchangedError("it uses extra()")
        if any(t != own and tables.split(t)[1] == table.name.name for t in query.table_map):
            raise UnchangedError("another table has its name")
        # Only then can Django's primary key be the table's, which must hold the partition key.
        pk = tables.model_of(node, query)._meta.pk_fields
        if query.group_by is not None and any(column_name(f) in table.keys for f in pk):
            raise UnchangedError("its GROUP BY may rely on the primary key, which a reader lacks")
        given = conditions.confined(self, self.where)
        columns = given.get(node.table_alias, {})
        if not any(entry.columns[0] in columns for entry in table.entries):
            joined = conditions.joined_ids(self, node, table, given, sent)
            return conditions.choose(table, {**columns, **joined})
        entry, arguments = conditions.choose(table, columns)
        # The condition lets a LIMIT stop among an id's many rows, and serves several ids at once.
        if len(arguments[0]) > 1 or (entry.untestable and not entry.one_row):
            raise UnchangedError("it asks for several rows")
        return entry, arguments


_MIXINS = {
    "SQLCompiler": _Selecting,
    "SQLUpdateCompiler": _Matching,
    "SQLDeleteCompiler": _Deleting,
}


def _call(around: Sequence[str], arguments: Sequence[Sequence[Sql]]) -> Sql:
    lists = [", ".join(sql for sql, _ in values) for values in arguments]
    params = tuple(p for each in arguments for _, some in each for p in some)
    return served.filled(around, lists), params


def _bare(table: ServedTable) -> str:
    return identifier(table.name.name).replace("%", "%%")
