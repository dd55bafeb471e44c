"""A connection that leafprobe opens or a caller lends, with its statements and transactions.

A lent one may be of psycopg 3, psycopg2 or asyncpg. None of its attributes is changed, and its
errors come as those of psycopg 3.
"""

import json
import math
import os
import re
import time
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property
from itertools import count
from types import SimpleNamespace
from typing import Any, NamedTuple

import psycopg
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.rows import namedtuple_row

from leafprobe.database import dsn as dsn_parsing
from leafprobe.database.deadline import Deadline, in_background
from leafprobe.database.errors import as_psycopg_errors, first_line
from leafprobe.errors import ConfigError, DatabaseError, DeadlineError
from leafprobe.sqltext import tokens

_JSON_TYPES = (114, 3802)
_serial = count()

_HOST_TIMEOUT = 10
_POLL = 0.05
_CANNOT = "cannot connect to PostgreSQL"
_HINT = "check that the server runs, and that --dsn, LEAFPROBE_DSN or DATABASE_URL names it"
# What can be told of a failure without quoting anything from the connection string.
_PLAIN_CAUSES = re.compile(
    "password authentication failed|no password supplied|no pg_hba.conf entry|Connection refused"
    "|No such file or directory|timeout expired|failed to resolve host|certificate verify failed"
    '|server does not support SSL|(?:database|role|root certificate file) (".*" )does not exist'
)
# The list's own order soon holds again, or a watcher could stay with a standby for good.
_REMEMBERED_SECONDS = 60
# Hosts that refuse at once cost nothing, and keep their place.
_SLOW_SECONDS = 1
_LISTS = ("host", "hostaddr", "port")
_DECIDING = (*_LISTS, "dbname", "user", "target_session_attrs")

_answered: dict[tuple[str, ...], tuple[int, float]] = {}  # a host's place, and until when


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


def open_connection(dsn: str | None, deadline: Deadline) -> psycopg.Connection[Any]:
    """Within the deadline, however many hosts do not answer."""
    given = dsn_parsing.parameters(dsn)
    parameters = {
        "fallback_application_name": "leafprobe",
        **given,
        **_answering_host_first(given),
        "connect_timeout": _host_timeout(given, deadline),
        "client_encoding": "UTF8",
    }
    deadline.check()
    started = time.monotonic()
    # The driver's timeout starts anew for each address, and does not cover looking up a name.
    attempt = in_background("connect", lambda: _open(parameters))
    try:
        while not wait([attempt], _POLL).done:
            if not deadline.remaining:
                raise DeadlineError(f"{_CANNOT}: no answer; {deadline.error().message}", _HINT)
    except BaseException:
        attempt.add_done_callback(_discard)
        raise
    try:
        connection = attempt.result()
    except (psycopg.Error, UnicodeError) as error:
        failure = _failure(first_line(error), dsn_parsing.may_misplace_password(dsn))
    else:
        _remember_host(given, connection.info, time.monotonic() - started)
        return connection
    # Raised out here, it does not carry the driver's message along.
    raise failure


def _open(parameters: dict[str, Any]) -> psycopg.Connection[Any]:
    return psycopg.connect(
        autocommit=True,
        prepare_threshold=None,
        cursor_factory=psycopg.RawCursor,
        row_factory=namedtuple_row,
        **parameters,
    )


def _discard(late: Future[psycopg.Connection[Any]]) -> None:
    if not late.exception():
        late.result().close()


def _host_timeout(given: dict[str, Any], deadline: Deadline) -> int:
    """At most an equal share of the time, so that the last host gets its turn."""
    try:
        own = int(float(_setting(given, "connect_timeout") or _HOST_TIMEOUT))
    except (ValueError, OverflowError):
        raise ConfigError("connect_timeout must be a number of seconds") from None
    share = max(1, math.ceil(deadline.remaining) // _host_count(given))
    return min(own, share) if own > 0 else share


def _failure(cause: str, secret: bool) -> DatabaseError:
    hint = _HINT
    if "certificate" in cause:
        hint = "sslrootcert names the file of the authority that signed the server's certificate"
    if secret:
        plain = _PLAIN_CAUSES.search(cause)
        cause = plain[0].replace(plain[1] or "", "") if plain else "the attempt failed"
        hint = (
            "names are not shown, as part of a password may have been taken for one; in a URL, "
            "write each @ but the one before the host as %40, and a / in the password as %2F, "
            "but leave the : before the password as it is"
        )
    return DatabaseError(f"{_CANNOT}: {cause}", hint)


def _setting(given: Mapping[str, Any], key: str) -> str:
    return str(given.get(key, os.environ.get(f"PG{key.upper()}", "")))


def _host_count(given: Mapping[str, Any]) -> int:
    return 1 + max(_setting(given, "host").count(","), _setting(given, "hostaddr").count(","))


def _answering_host_first(given: Mapping[str, Any]) -> dict[str, str]:
    """The parameters that put the host which answered lately before the others."""
    place, until = _answered.get(_hosts_key(given), (0, 0))
    if until <= time.monotonic():
        return {}
    changed = {"load_balance_hosts": "disable"} if "load_balance_hosts" in given else {}
    for key in _LISTS:
        if len(values := _setting(given, key).split(",")) > 1:
            changed[key] = ",".join([values.pop(place), *values])
    return changed


def _remember_host(given: Mapping[str, Any], info: psycopg.ConnectionInfo, waited: float) -> None:
    if waited < _SLOW_SECONDS or _host_count(given) == 1:
        return
    reached = {"host": info.host, "hostaddr": info.hostaddr, "port": str(info.port)}
    lists = {key: _setting(given, key).split(",") for key in _LISTS}
    for place in range(_host_count(given)):
        if all(own[place] in ("", reached[key]) for key, own in lists.items() if len(own) > 1):
            _answered[_hosts_key(given)] = place, time.monotonic() + _REMEMBERED_SECONDS
            return


def _hosts_key(given: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(_setting(given, key) for key in _DECIDING)
