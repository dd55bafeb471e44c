"""Sending the rewritten statement at the last moment, after every event has seen the plain one."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine
from sqlalchemy.sql.compiler import SQLCompiler

from leafprobe.contrib.served import OfferCache, ServedTable, UnchangedError, log
from leafprobe.contrib.sqlalchemy.compiler import Rewriter, SchemaMap, Tables, recompile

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
        self._offers = OfferCache()
        self._known: WeakKeyDictionary[SQLCompiler, _Rewrites] = WeakKeyDictionary()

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
                if not self._offers.may_repeat(error, pooled.driver_connection):
                    raise
                log.debug("sent again unchanged, after %s", error)
        return send(cursor, plain, values, context)

    def _rewritten(self, plain: str, values: Any, context: Any) -> str | None:
        """Every statement passes through here, so the way out for other tables is short."""
        # A sequence or an SQL default is fetched with the context of the statement that needs it.
        if context is None or context.is_text or context.isddl or not hasattr(context, "statement"):
            return None
        compiled, ask = context.compiled, partial(fetch, context.root_connection)
        if compiled is None or not (tables := self._offers.tables(ask)):
            return None
        known = self._known.get(compiled)
        if known is None or known.tables is not tables:
            known = self._known[compiled] = _Rewrites(compiled, tables)
        if not known.names:
            return None
        if not context.execution_options.get("leafprobe", True):
            raise UnchangedError("it has leafprobe=False")
        rewrite = known.choose(compiled, context.execution_options, partial(self._offers.find, ask))
        if isinstance(rewrite, str):
            raise UnchangedError(rewrite)
        for remark in rewrite.remarks:
            log.debug("%s", remark)
        if not rewrite.is_changed:
            return None
        is_row_by_row = context.executemany and context.dialect.driver == "psycopg2"
        if is_row_by_row and context.cursor.connection.autocommit:
            raise UnchangedError("psycopg2 commits each of its rows, so it could not be repeated")
        text = rewrite.expanded(context._expanded_parameters, values)
        return _framed(plain, context.statement, text)


class _Rewrites:
    """Those of one statement, whose names can lead to several schemas. They hold no values."""

    def __init__(self, compiled: SQLCompiler, tables: Mapping[str, Mapping[str, ServedTable]]):
        """It keeps no reference to `compiled`, with which it is to be forgotten."""
        self.tables = tables
        quote, text = compiled.preparer.quote, compiled.string
        # This only spares most statements their second compilation.
        is_plain_insert = compiled.isinsert and not re.search(r"\bWHERE\b", text)
        self.names = [name for name in tables if quote(name) in text and not is_plain_insert]
        self._bare = [
            n for n in self.names if re.search(rf'(?<![.\w"]){re.escape(quote(n))}', text)
        ]
        self._made: dict[object, Rewriter | str] = {}

    def choose(
        self,
        compiled: SQLCompiler,
        options: Mapping[str, Any],
        find: Callable[[str | None, str], ServedTable | None],
    ) -> Rewriter | str:
        schemas = options.get("schema_translate_map") if compiled.schema_translate_map else None
        bare = {name: table for name in self._bare if (table := find(None, name))}
        key = tuple((schemas or {}).items()), tuple(table.name for table in bare.values())
        if key not in self._made:
            tables: dict[tuple[str | None, str], ServedTable] = {
                (schema, name): table
                for name in self.names
                for schema, table in self.tables[name].items()
            }
            tables |= {(None, name): table for name, table in bare.items()}
            self._made[key] = _rewrite(compiled, tables, schemas or {})
        return self._made[key]


def _rewrite(compiled: SQLCompiler, tables: Tables, schemas: SchemaMap) -> Rewriter | str:
    """Or else why there is none."""
    try:
        return recompile(compiled, tables, schemas)
    except UnchangedError as reason:
        return str(reason)
    except Exception:
        # A program's own constructs run here too, and SQLAlchemy has accepted the statement.
        log.warning("a statement could not be analysed, so it is sent unchanged", exc_info=True)
        return "it could not be analysed"


def _framed(sent: str, compiled: str, rewritten: str) -> str:
    """With what a listener, such as a tracer's, has put around the compiled statement."""
    if sent is compiled:
        return rewritten
    before, found, after = sent.partition(compiled)
    is_apart = _COMMENTS.fullmatch(before) or _STATEMENTS.fullmatch(before)
    if not (found and is_apart and _COMMENTS.fullmatch(after)):
        raise UnchangedError("a listener has changed its text")
    return before + rewritten + after
