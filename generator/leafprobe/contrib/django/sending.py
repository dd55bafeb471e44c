"""Where leafprobe meets the ORM: a statement is rewritten only while it is compiled to be sent.

So `str(query)`, and SQL that goes into a view or a migration, stay plain.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from django.db import DatabaseError
from django.db.models.sql import Query
from django.db.models.sql.compiler import SQLCompiler, SQLUpdateCompiler

from leafprobe.contrib.django import compilers, tables
from leafprobe.contrib.served import log

# From libpq, where the server binds the parameters, and ours have made them too many
_UNSENT = "number of parameters must be between"


@cache
def install() -> None:
    """Every statement passes here, whichever manager, relation or collector has made its query."""
    plain = Query.get_compiler

    @wraps(plain)
    def get_compiler(query: Any, *args: Any, **kwargs: Any) -> Any:
        compiler = plain(query, *args, **kwargs)
        if (
            tables.meets_probed(query)
            and query.compiler in compilers.MIXINS
            and compiler.connection.vendor == "postgresql"
        ):
            compiler.__class__ = _mixed(compilers.MIXINS[query.compiler], compiler.__class__)
        return compiler

    Query.get_compiler = get_compiler
    # On the base class, since a statement on any model may have a probed one in a subquery.
    SQLCompiler.execute_sql = _sending(SQLCompiler.execute_sql)
    if hasattr(SQLUpdateCompiler, "execute_returning_sql"):  # since Django 6.0
        SQLUpdateCompiler.execute_returning_sql = _sending(SQLUpdateCompiler.execute_returning_sql)


def _sending(send: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(send)
    def execute(compiler: Any, *args: Any, **kwargs: Any) -> Any:
        statement = compilers.Statement(compiler, kwargs.get("chunked_fetch", False))
        token = compilers.statement.set(statement)
        try:
            return send(compiler, *args, **kwargs)
        except DatabaseError as error:
            connection = compiler.connection
            if not statement.is_rewritten or not (
                _UNSENT in str(error)
                or tables.directory(connection).may_repeat(error, connection.connection)
            ):
                raise
            log.debug("sent again unchanged, after %s", error)
            compilers.statement.set(None)
            return send(compiler, *args, **kwargs)
        finally:
            compilers.statement.reset(token)

    return execute


@cache
def _mixed(mixin: type, compiler: type) -> type:
    return type(compiler.__name__, (mixin, compiler), {})
