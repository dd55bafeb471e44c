"""Sending the rewritten statement at the last moment, after every event has seen the plain one."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Dialect, Engine
from sqlalchemy.sql.compiler import SQLCompiler

from leafprobe.contrib.pinning import Pins, Wanted, send_pinned
from leafprobe.contrib.served import Directory, log
from leafprobe.contrib.sqlalchemy import flushes, plans
from leafprobe.contrib.sqlalchemy.compiler import Rewriter, Tables
from leafprobe.contrib.sqlalchemy.conditions import UnfitError
from leafprobe.contrib.sqlalchemy.plans import Draft, Plan
from leafprobe.contrib.wire import RefusedError, Wire

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

_DRIVERS = {"psycopg": "pyformat", "psycopg2": "pyformat", "asyncpg": "numeric_dollar"}
_COMMENTS = re.compile(r"(?:\s|/\*(?:(?!\*/).)*\*/|--[^\n]*)*+;?", re.DOTALL)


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
    sender = _Sender(dialect)
    vars(dialect).update(
        _leafprobe=sender, do_execute=sender.execute, do_executemany=sender.executemany
    )
    flushes.follow(dialect)


def wire_of(connection: Connection) -> Wire:
    pooled = connection.connection
    return Wire(pooled.dbapi_connection, pooled.driver_connection)


class _Sender:
    """Stands before the dialect's `do_execute` and `do_executemany`."""

    def __init__(self, dialect: Dialect) -> None:
        self._execute, self._executemany = dialect.do_execute, dialect.do_executemany
        self._directory = Directory()
        # One value, so that no thread files a plan under tables that it was not made for.
        self._known: tuple[Tables, WeakKeyDictionary[SQLCompiler, dict[object, Plan | None]]]
        self._known = {}, WeakKeyDictionary()

    def execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        if rewritten := self._rewritten(context):
            try:
                send = self._write if rewritten.pinned else self._read
                return send(rewritten, statement, [parameters], context)
            except UnfitError as reason:
                log.debug("sent unchanged after all, as %s", reason)
        return self._execute(cursor, statement, parameters, context)

    def executemany(self, cursor: Any, statement: str, sets: Any, context: Any = None) -> None:
        if (rewritten := self._rewritten(context)) and (context.isupdate or context.isdelete):
            try:
                return self._write(rewritten, statement, sets, context)
            except UnfitError as reason:
                log.debug("sent unchanged after all, as %s", reason)
        return self._executemany(cursor, statement, sets, context)

    def _rewritten(self, context: Any) -> Rewriter | None:
        """Every statement passes through here, so the way out for other tables is short."""
        if context is None or context.is_text or context.isinsert or context.isddl:
            return None
        compiled = context.compiled
        # A sequence or an SQL default is fetched with the context of the statement that needs it.
        if compiled is None or not hasattr(context, "statement"):
            return None
        if self._directory.expired:
            self._directory.tables(wire := wire_of(context.root_connection))
            # A look that failed, as in an aborted transaction, must not undo another thread's.
            if self._directory.expired:
                return None
            if (tables := self._directory.tables(wire)) is not self._known[0]:
                self._known = tables, WeakKeyDictionary()
        tables, cache = self._known
        if not tables:
            return None
        options = context.execution_options
        schemas = options.get("schema_translate_map") if compiled.schema_translate_map else None
        key = tuple(schemas.items()) if schemas else None
        try:
            plan = cache[compiled][key]
        except KeyError:
            plan = plans.plan(compiled, tables, schemas or {})
            cache.setdefault(compiled, {})[key] = plan
        if plan is None:
            return None
        if not options.get("leafprobe", True):
            log.debug("sent unchanged, as it has leafprobe=False")
            return None
        for remark in plan.remarks:
            log.debug("%s", remark)
        return plan.rewritten

    def _read(self, rewritten: Rewriter, statement: str, sets: Any, context: Any) -> None:
        (parameters,) = sets
        text = _commented(statement, context)(Draft(rewritten, context._expanded_parameters).text)
        try:
            wire = wire_of(context.root_connection)
            return wire.attempt(lambda: self._execute(context.cursor, text, parameters, context))
        except RefusedError as error:
            refusal = error
        if context._is_server_side and context.dialect.driver == "psycopg2":
            # It lets a named cursor execute only once.
            context.cursor = context.create_cursor()
        self._execute(context.cursor, statement, parameters, context)
        return self._directory.refused(rewritten.replaced[0].match.table, refusal)

    def _write(self, rewritten: Rewriter, statement: str, sets: Any, context: Any) -> None:
        """Or lock. Raises `UnfitError` only before it has sent anything."""
        match, connection = rewritten.pinned, context.root_connection
        assert match
        if context._is_server_side:
            raise UnfitError("a streamed result does not say how many rows it has")
        commented = _commented(statement, context)
        draft = Draft(rewritten, context._expanded_parameters)
        wanted = [draft.wanted(match, parameters) for parameters in sets]
        id_name = rewritten.bind_names.get(match.terms[0].element, "")
        wire = wire_of(connection)

        def send_one(wanted: Wanted, parameters: Any, values: dict[str, Any]) -> int:
            def send(pins: Pins | None) -> int:
                text = commented(draft.pinned(pins)) if pins else statement
                self._execute(context.cursor, text, parameters, context)
                return int(context.cursor.rowcount)

            table = wanted.table
            if wanted.is_one_row:
                hint = rewritten.hints.pins(connection, values, values.get(id_name))
                if hint and (count := send(hint)):
                    log.debug("%s: pinned to the leaf that its row was loaded from", table.name)
                    return count
            send_pinned(wire, self._directory, wanted, send, is_select=not context.is_crud)
            return int(context.cursor.rowcount)

        # Even in autocommit, an executemany is all or nothing, except with psycopg2.
        driver = context.dialect.driver
        atomic = context.executemany and wire.connection.autocommit and driver != "psycopg2"
        with wire.undoable() if atomic else nullcontext():
            total = sum(map(send_one, wanted, sets, context.compiled_parameters))
        if context.executemany:
            context._rowcount = -1 if driver == "asyncpg" else total


def _commented(statement: str, context: Any) -> Callable[[str], str]:
    """Gives another statement the comments that a listener, such as a tracer's, gave this one."""
    if statement is context.statement:
        return str
    before, found, after = statement.partition(context.statement)
    if not (found and _COMMENTS.fullmatch(before) and _COMMENTS.fullmatch(after)):
        raise UnfitError("a listener has changed its text")
    return lambda text: before + text + after
