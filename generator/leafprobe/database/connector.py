"""Statements and transactions, on leafprobe's own connection or on one that a caller lends.

A lent one may be of psycopg 3, psycopg2 or asyncpg. None of its attributes is changed, and its
errors come as those of psycopg 3.
"""

import json
from collections import namedtuple
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property
from itertools import count
from types import SimpleNamespace
from typing import Any, NamedTuple

import psycopg
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.rows import namedtuple_row

from leafprobe.database.errors import as_psycopg_errors
from leafprobe.errors import ConfigError
from leafprobe.sqltext import tokens

_JSON_TYPES = (114, 3802)
_serial = count()


class Connector:
    """An asynchronous connection comes with SQLAlchemy's DB-API `adapter`, which waits for it."""

    def __init__(self, connection: Any, adapter: Any = None, *, owned: bool = False) -> None:
        self.owned = owned
        self.has_libpq = hasattr(connection, "info")
        self.connection: Any = connection if self.has_libpq else _Asyncpg(connection)
        self._adapter = adapter or connection
        self._is_psycopg = isinstance(connection, psycopg.Connection)
        if self._is_psycopg:
            _require_usable(connection)

    @property
    def in_transaction(self) -> bool:
        return bool(self.connection.info.transaction_status != TransactionStatus.IDLE)

    def join(self) -> bool:
        """Whether there is a transaction. Drivers begin the caller's with its first statement."""
        if not (self.owned or self.in_transaction):
            self.rows("SHOW transaction_isolation")  # which takes no snapshot
        return self.in_transaction

    def rows(self, text: str, values: Sequence[object] = (), *, binary: bool = False) -> list[Any]:
        if not self._is_psycopg:
            return self._through_db_api(tokens.with_values(text, values))
        send = self.connection.execute if self.owned else self._cursor.execute
        cursor = send(text, values or None, prepare=False, binary=binary)
        return cursor.fetchall() if cursor.description else []

    def command(self, statement: str) -> None:
        """One that begins or ends a transaction or a savepoint."""
        if self.owned or not self._is_psycopg:
            self.rows(statement)
            return
        # If psycopg saw a rollback, it would deallocate all the caller's prepared statements.
        with self.connection.lock:
            result = self.connection.pgconn.exec_(statement.encode())
        if result.status != ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result, self.connection.info.encoding)

    def savepoint(self) -> str:
        name = f"leafprobe_{next(_serial)}"
        self.command(f"SAVEPOINT {name}")
        return name

    @contextmanager
    def transaction(self, *, rollback: bool = False, one_snapshot: bool = False) -> Iterator[bool]:
        """Yields whether it is a savepoint in another, and so has that one's isolation level."""
        savepoint = self.savepoint() if self.join() else None
        if not savepoint:
            # Whoever waited for a lock must see what its holder wrote, whatever the default is.
            level = "REPEATABLE READ READ ONLY" if one_snapshot else "READ COMMITTED"
            self.command(f"BEGIN ISOLATION LEVEL {level}")
        try:
            yield bool(savepoint)
            if not rollback:
                self.command(f"RELEASE {savepoint}" if savepoint else "COMMIT")
        except BaseException:
            # If the connection is lost, the first error says why.
            with suppress(psycopg.Error):
                self.undo(savepoint)
            raise
        if rollback:
            self.undo(savepoint)

    def undo(self, savepoint: str | None) -> None:
        """End a savepoint, or else the transaction, with a rollback."""
        undo = f"ROLLBACK TO {savepoint}" if savepoint else "ROLLBACK"
        try:
            self.command(undo)
        except psycopg.errors.QueryCanceled:
            self.command(undo)  # the deadline's one cancel came late
        if savepoint:
            self.command(f"RELEASE {savepoint}")

    def cancel(self) -> None:
        """Safe from another thread, but only with libpq."""
        with suppress(Exception):
            if self._is_psycopg:
                self.connection.cancel_safe(timeout=0.5 if self.owned else 5)
            else:
                self.connection.cancel()

    @cached_property
    def _cursor(self) -> psycopg.RawCursor[Any]:
        """With the usual loaders. Django, for one, has JSON come as text."""
        cursor = psycopg.RawCursor(self.connection, row_factory=namedtuple_row)
        for type_ in psycopg.adapters.types:
            for oid in type_.oid, type_.array_oid:
                if loader := psycopg.adapters.get_loader(oid, Format.TEXT):
                    cursor.adapters.register_loader(oid, loader)
        return cursor

    def _through_db_api(self, text: str) -> list[Any]:
        # asyncpg takes one statement at a time. Its adapter would keep each prepared by its text,
        # which would not outlast a retyped column.
        pieces = (
            [text] if self.has_libpq else [f"/* {next(_serial)} */ {s}" for s in tokens.split(text)]
        )
        with as_psycopg_errors(), closing(self._adapter.cursor()) as cursor:
            for piece in pieces:
                cursor.execute(piece)
            return _named(cursor.description, cursor.fetchall()) if cursor.description else []


class _Asyncpg(NamedTuple):
    """The one driver that has no libpq to describe its connection."""

    connection: Any

    @property
    def info(self) -> SimpleNamespace:
        inside = self.connection.is_in_transaction()
        return SimpleNamespace(
            dbname=self.connection._params.database,
            server_version=self.connection.get_server_version().major * 10_000,
            transaction_status=TransactionStatus.INTRANS if inside else TransactionStatus.IDLE,
        )


def _require_usable(connection: psycopg.Connection[Any]) -> None:
    if connection.closed:
        raise ConfigError("the connection is closed", "pass an open one")
    if connection.pgconn.pipeline_status:
        raise ConfigError("the connection is in pipeline mode", "leave that block first")
    if connection.info.encoding == "ascii":
        raise ConfigError("the connection has no encoding", "connect with client_encoding=UTF8")


def _named(columns: Sequence[Any], rows: Sequence[Sequence[Any]]) -> list[Any]:
    def plain(value: Any, column: Any) -> Any:
        return json.loads(value) if column[1] in _JSON_TYPES and isinstance(value, str) else value

    make = _row_type(tuple(column[0] for column in columns))
    return [make(*map(plain, row, columns)) for row in rows]


@cache
def _row_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names, rename=True)
