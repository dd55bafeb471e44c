"""Sending the rewritten statement at the last moment, after every event has seen the plain one."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine
from sqlalchemy.sql.compiler import SQLCompiler

from leafprobe.contrib.served import Directory, UnchangedError, log
from leafprobe.contrib.sqlalchemy.plans import Plans

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

_DRIVERS = {"psycopg": "pyformat", "psycopg2": "pyformat", "asyncpg": "numeric_dollar"}
_COMMENTS = re.compile(r"(?:\s|/\*(?:(?!\*/).)*\*/|--[^\n]*)*+;?", re.DOTALL)
# Whole statements, as for a tenant's setting
_STATEMENTS = re.compile(r".*;" + _COMMENTS.pattern, re.DOTALL)


def attach(engine: "Engine | AsyncEngine") -> None:
    """Send this engine's statements by id to the few leaves that hold their rows.

    It does not connect. It does nothing the second time, or if the database is not PostgreSQL.
    """
    if not isinstance(getattr(engine, "sync_engine", engine), Engine):
        raise TypeError(f"attach takes an Engine or an AsyncEngine, not {type(engine).__name__}")
    dialect = engine.dialect
    if dialect.name != "postgresql" or hasattr(dialect, "_leafprobe"):
        return
    if _DRIVERS.get(dialect.driver) != dialect.paramstyle:
        log.warning(
            "%s with paramstyle %s is not supported, so statements are sent unchanged; use one "
            "of %s with its default paramstyle",
            *(dialect.driver, dialect.paramstyle, ", ".join(_DRIVERS)),
        )
        return
    # Each engine has a dialect of its own. A do_execute listener would hide later listeners.
    sender = _Sender()
    vars(dialect).update(
        _leafprobe=sender,
        do_execute=partial(sender.send, dialect.do_execute),
        do_executemany=partial(sender.send, dialect.do_executemany),
    )


def fetch(connection: Connection, statement: str) -> Sequence[Sequence[Any]]:
    with closing(connection.connection.cursor()) as cursor:
        cursor.execute(statement)
        return list(cursor.fetchall())


class _Sender:
    """Stands before the dialect's `do_execute` and `do_executemany`."""

    def __init__(self) -> None:
        self._directory = Directory()
        self._plans: WeakKeyDictionary[SQLCompiler, Plans] = WeakKeyDictionary()

    def send(
        self, send: Callable[..., None], cursor: Any, plain: str, values: Any, context: Any = None
    ) -> None:
        try:
            text = self._rewritten(plain, values, context)
        except UnchangedError as reason:
            text = None
            log.debug("sent unchanged, as %s", reason)
        if text:
            try:
                return send(cursor, text, values, context)
            except Exception as error:
                pooled = context.root_connection.connection
                if not self._directory.may_repeat(error, pooled.driver_connection):
                    raise
                log.debug("sent again unchanged, after %s", error)
        return send(cursor, plain, values, context)

    def _rewritten(self, plain: str, values: Any, context: Any) -> str | None:
        """Every statement passes through here, so the way out for other tables is short."""
        # A sequence or an SQL default is fetched with the context of the statement that needs it.
        if context is None or context.is_text or context.isddl or not hasattr(context, "statement"):
            return None
        compiled, ask = context.compiled, partial(fetch, context.root_connection)
        if compiled is None or not (tables := self._directory.tables(ask)):
            return None
        plans = self._plans.get(compiled)
        if plans is None or plans.tables is not tables:
            plans = self._plans[compiled] = Plans(compiled, tables)
        if not plans.names:
            return None
        if not context.execution_options.get("leafprobe", True):
            raise UnchangedError("it has leafprobe=False")
        plan = plans.choose(compiled, context.execution_options, partial(self._directory.find, ask))
        for remark in plan.remarks:
            log.debug("%s", remark)
        if not plan.rewritten:
            return None
        is_many = context.executemany
        if (
            is_many
            and context.dialect.driver == "psycopg2"
            and context.cursor.connection.autocommit
        ):
            raise UnchangedError("psycopg2 commits each of its rows, so it could not be repeated")
        return _framed(plain, context.statement, plan.text(context._expanded_parameters, values))


def _framed(sent: str, compiled: str, rewritten: str) -> str:
    """With what a listener, such as a tracer's, has put around the compiled statement."""
    if sent is compiled:
        return rewritten
    before, found, after = sent.partition(compiled)
    is_apart = _COMMENTS.fullmatch(before) or _STATEMENTS.fullmatch(before)
    if not (found and is_apart and _COMMENTS.fullmatch(after)):
        raise UnchangedError("a listener has changed its text")
    return before + rewritten + after
