"""Where leafprobe meets the ORM.

Django compiles each statement as it always does, so `str(query)` is the plain SQL. A mixin on the
compiler notes where the tables and the conditions stand in the text. An execute wrapper then sends
another text in its place, on the same cursor, so that all attempts count as one query.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

from django.db.models.sql import Query

from leafprobe.contrib.django import reads, writes
from leafprobe.contrib.django.statement import Statement
from leafprobe.contrib.django.tables import UnchangedError, is_probed, meets_probed, model_of
from leafprobe.contrib.served import log

if TYPE_CHECKING:
    from django.db.models.sql.compiler import SQLCompiler as _Compiler
else:
    _Compiler = object

_MARK = "\0leafprobe\0"  # no statement can hold a NUL


def install() -> None:
    """Every statement passes here, whichever manager, relation or collector has made its query."""
    plain = Query.get_compiler

    @wraps(plain)
    def get_compiler(query: Any, *args: Any, **kwargs: Any) -> Any:
        compiler = plain(query, *args, **kwargs)
        if (
            meets_probed(query)
            and query.compiler in _MIXINS
            and compiler.connection.vendor == "postgresql"
        ):
            compiler.__class__ = _mixed(_MIXINS[query.compiler], compiler.__class__)
        return compiler

    Query.get_compiler = get_compiler


class _Probing(_Compiler):
    _plain: str | None = None
    _tables: Sequence[tuple[Any, str]] = ()

    def probed_tables(self) -> list[str]:
        return [self.query.model._meta.db_table] if is_probed(self.query.model) else []

    def send(self, statement: Statement) -> None:
        """Raises UnchangedError, before anything is sent, to have the plain statement sent."""
        raise NotImplementedError

    def as_sql(self, *args: Any, **kwargs: Any) -> tuple[str, Any]:
        sql, params = super().as_sql(*args, **kwargs)
        self._head, _, self._tail = sql.partition(_MARK)
        self._plain = self._head + " ".join(sql for _, sql in self._tables) + self._tail
        if hasattr(self.query, "leafprobe_inner"):
            self.query.leafprobe_inner.append(self)
        elif self.query.subquery or kwargs.get("with_col_aliases"):
            self._log_unchanged("it is in a subquery or a union")
        return self._plain, params

    def execute_sql(self, *args: Any, **kwargs: Any) -> Any:
        with self._intercepting():
            return super().execute_sql(*args, **kwargs)

    @contextmanager
    def _intercepting(self) -> Iterator[None]:
        # Outermost, since the project's own wrappers may edit the text.
        self.connection.execute_wrappers.insert(0, self._intercept)
        try:
            yield
        finally:
            self.connection.execute_wrappers.remove(self._intercept)

    def _intercept(
        self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
    ) -> Any:
        if sql is not self._plain or self.connection.needs_rollback or not self.probed_tables():
            return execute(sql, params, many, context)
        self._plain, cursor = None, context["cursor"]

        def send(sql: str, params: Sequence[object]) -> int:
            execute(sql, params, many, context)
            return int(cursor.rowcount)

        try:
            if getattr(cursor, "name", None):
                raise UnchangedError("iterator() reads it through a server-side cursor")
            with self.connection.wrap_database_errors:
                return self.send(
                    Statement(self, self._head, self._tables, self._tail, params, send)
                )
        except UnchangedError as reason:
            self._log_unchanged(reason)
        return execute(sql, params, many, context)

    def _log_unchanged(self, reason: object) -> None:
        for name in self.probed_tables():
            log.debug("%s: sent unchanged, as %s", name, reason)


class _Selecting(_Probing):
    query: Any
    _inner: "_Selecting | None" = None

    def get_qualify_sql(self) -> tuple[list[str], Any]:
        """A filter on a window function wraps a clone of the query, which has the tables."""
        compiled: list[Any] = []
        query = self.query
        self.query = copy(query)  # other threads may be using it
        self.query.leafprobe_inner = compiled  # the clone shares the list
        try:
            parts, params = super().get_qualify_sql()
        finally:
            self.query = query
        for inner in compiled:
            if inner._tables and inner._plain in parts:
                parts[parts.index(inner._plain)] = inner._head + _MARK + inner._tail
                self._inner, self._tables = inner, inner._tables
        return parts, params

    def get_order_by(self) -> Any:
        terms = super().get_order_by()
        self.ordered_by = [expression for expression, _ in terms]
        return terms

    def get_from_clause(self) -> tuple[list[str], Any]:
        clauses, params = super().get_from_clause()
        query = self.query
        nodes = [node for alias, node in query.alias_map.items() if query.alias_refcount[alias]]
        if not nodes or len(nodes) != len(clauses):  # extra() can add tables
            return clauses, params
        self._tables = list(zip(nodes, clauses, strict=True))
        return [_MARK], params

    def probed_tables(self) -> list[str]:
        nodes = (node for node, _ in self._tables if is_probed(model_of(node, self.query)))
        return [node.table_name for node in nodes] or super().probed_tables()

    def send(self, statement: Statement) -> None:
        query = self.query
        if query.extra or query.extra_tables or query.extra_order_by:
            raise UnchangedError("it uses extra()")
        if query.explain_info:
            raise UnchangedError("explain() shows the plain statement's plan")
        if not statement.tables:
            raise UnchangedError("it is a union")
        if self._inner:
            reads.send(replace(statement, compiler=self._inner))
        elif query.select_for_update:
            writes.send(statement, self.where)
        else:
            reads.send(statement)


class _Writing(_Probing):
    def compile(self, node: Any) -> tuple[str, Any]:
        sql, params = super().compile(node)
        return (_MARK + sql if node is self.query.where else sql), params

    def execute_returning_sql(self, *args: Any, **kwargs: Any) -> Any:
        """Since Django 6.0, save() comes this way."""
        with self._intercepting():
            return super().execute_returning_sql(*args, **kwargs)

    def send(self, statement: Statement) -> None:
        if not statement.tail:
            raise UnchangedError("it has no conditions on its own table alone")
        writes.send(statement, self.query.where)


_MIXINS = {"SQLCompiler": _Selecting, "SQLUpdateCompiler": _Writing, "SQLDeleteCompiler": _Writing}


@cache
def _mixed(mixin: type, compiler: type) -> type:
    return type(compiler.__name__, (mixin, compiler), {})
