"""Work within a deadline, whose settings and locks end with each transaction, as a pooler requires.

On a lent connection, its transactions are savepoints in the caller's, and leave that as it was.
"""

import math
import os
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.pq import TransactionStatus

from leafprobe.database.connector import Connector, open_connection
from leafprobe.database.deadline import Deadline
from leafprobe.database.errors import explain_error
from leafprobe.errors import DatabaseError
from leafprobe.sqltext.sqlfiles import query, template

_T = TypeVar("_T")

OLDEST_SERVER = 14
_LOCK_TIMEOUT = 2.0
_FIRST_WITH_TRANSACTION_TIMEOUT = 17

# Bounds print in the session's styles; pin them so that all workers render the same text.
PINNED_SETTINGS = {
    "search_path": "pg_catalog, pg_temp",
    "TimeZone": "UTC",
    "DateStyle": "ISO, MDY",
    "IntervalStyle": "iso_8601",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "lc_monetary": "C",
    "standard_conforming_strings": "on",
    "quote_all_identifiers": "off",
    "jit": "off",
}


class Session:
    def __init__(self, connector: Connector, deadline: Deadline) -> None:
        # Of a lent connection, which may be another driver's, only `info` is for use.
        self.connection: psycopg.Connection[Any] = connector.connection
        self.deadline = deadline
        self.schemas: list[str] = []
        self._connector = connector
        self._search_path = ""
        self._inside = False
        # Seconds for which the server may ignore a cancel, before the line is cut. That would lose
        # a caller's transaction, so there it is only for a server that is gone.
        self._grace = 0.5 if connector.owned else 30
        if (version := self.connection.info.server_version // 10_000) < OLDEST_SERVER:
            raise DatabaseError(
                f"the server runs PostgreSQL {version}", f"use {OLDEST_SERVER} or later"
            )
        # Only 0 stops the timer that BEGIN has started. A caller's transaction keeps its own.
        is_timed = connector.owned and version >= _FIRST_WITH_TRANSACTION_TIMEOUT
        self._no_timer = {"transaction_timeout": "0"} if is_timed else {}

    def execute(self, statement: str, *values: object, binary: bool = False) -> list[Any]:
        self.deadline.check()
        try:
            return self._connector.rows(statement, values, binary=binary)
        except psycopg.Error:
            # No caller may take our own cancelling or hanging up for a fault of the server.
            if not self.deadline.remaining:
                raise self.deadline.error() from None
            raise

    def execute_one(self, statement: str) -> list[Any]:
        """For text that a user wrote: the extended protocol admits only one statement."""
        return self.execute(statement, binary=True)

    def direct(self) -> bool:
        """Whether the server process is ours alone, with no pooler between."""
        return bool(self.value("session/direct", self.connection.info.backend_pid))

    def cancel(self) -> None:
        self._connector.cancel()

    def rows(self, name: str, *values: object) -> list[Any]:
        return self.execute(query(name), *values)

    def run(self, name: str, /, **context: object) -> list[Any]:
        """A template, where `rows` takes a static statement."""
        return self.execute(template(name, **context))

    def row(self, name: str, *values: object) -> Any:
        return self.rows(name, *values)[0]

    def read(self, kind: Callable[..., _T], name: str, *values: object) -> list[_T]:
        """The rows of a query, as a type whose fields are its columns."""
        return [kind(**row._asdict()) for row in self.rows(name, *values)]

    def value(self, name: str, *values: object) -> Any:
        """The first column of the first row."""
        return self.row(name, *values)[0]

    def lock(self, keys: Iterable[int]) -> None:
        """Advisory locks for this transaction, in one order everywhere so that none deadlock."""
        for key in sorted(keys):
            self.rows("session/lock", key)

    def set(self, **settings: str) -> None:
        """Change settings until the transaction or the enclosing `scratch` ends."""
        self.rows("session/set", list(settings), list(settings.values()))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Keep the deadline, and turn the driver's errors into ours."""
        try:
            is_needed = self._connector.has_libpq and not self._inside
            with self._watchdog() if is_needed else nullcontext():
                yield
        except psycopg.Error as error:
            if not self.deadline.remaining:
                raise self.deadline.error() from None
            raise explain_error(error) from error

    @contextmanager
    def transaction(self, *, rollback: bool = False, one_snapshot: bool = False) -> Iterator[None]:
        if self.connection.info.transaction_status == TransactionStatus.INERROR:
            raise DatabaseError("the connection's transaction has failed", "roll it back first")
        transaction = self._connector.transaction(rollback=rollback, one_snapshot=one_snapshot)
        with self.guarded(), transaction as is_savepoint:
            if self._inside:
                yield
                return
            self._search_path, self.schemas = self.row("session/search_path")
            # A rollback restores the settings, but they would outlive a savepoint's release.
            with self._changed(self._settings(), restore=is_savepoint and not rollback):
                self._inside = True
                try:
                    yield
                finally:
                    self._inside = False

    def transact(
        self, work: Callable[[], _T], *, rollback: bool = False, one_snapshot: bool = False
    ) -> _T:
        """Do `work` in one transaction, and again if others are in its way."""

        def attempt() -> _T:
            with self.transaction(rollback=rollback, one_snapshot=one_snapshot):
                return work()

        return self.deadline.retry(attempt)

    def block(self, *, rollback: bool = False) -> AbstractContextManager[bool]:
        """A savepoint or a bare transaction, from which the driver's errors come as they are."""
        return self._connector.transaction(rollback=rollback)

    @contextmanager
    def scratch(self, search_path: str | None = None, **settings: str) -> Iterator[None]:
        """Read the user's rows in a savepoint whose rollback gives the locks back."""
        # A row-level security policy may count on the user's own search_path.
        path = self._search_path if search_path is None else search_path
        with self.block(rollback=True):
            self.set(search_path=path, **settings)
            yield

    def peek(self, statement: str, *values: object, **settings: str) -> list[Any]:
        """One statement in a `scratch` of its own."""
        with self.scratch(**settings):
            return self.execute(statement, *values)

    def briefly(self, lock_timeout: str) -> AbstractContextManager[None]:
        """Wait only this long for each lock in the block."""
        return self._changed({"lock_timeout": lock_timeout}, restore=True)

    def lift_timeouts(self) -> None:
        """The role's timeouts suit queries. On a direct connection, the deadline replaces them."""
        names = ["statement_timeout", "idle_session_timeout", *self._no_timer]
        with self.guarded():
            self.rows("session/untimed", self.connection.info.backend_pid, names)

    @contextmanager
    def _changed(self, settings: dict[str, str], *, restore: bool) -> Iterator[None]:
        usual = dict(self.rows("session/settings", list(settings))) if restore else {}
        self.set(**settings)
        yield
        if usual:
            self.set(**usual)

    def _settings(self) -> dict[str, str]:
        remaining = self.deadline.remaining
        return {
            **PINNED_SETTINGS,
            **self._no_timer,
            "lock_timeout": milliseconds(min(_LOCK_TIMEOUT, remaining / 2)),
            "statement_timeout": milliseconds(remaining),
            # A publisher that freezes must not keep its lock.
            "idle_in_transaction_session_timeout": milliseconds(remaining + 2 * self._grace),
        }

    @contextmanager
    def _watchdog(self) -> Iterator[None]:
        """Keep the deadline even when the server or the network has stopped answering."""
        done = threading.Event()
        line = socket.socket(fileno=os.dup(self.connection.fileno()))

        def watch() -> None:
            while self.deadline.remaining:
                if done.wait(0.05):
                    return
            self.cancel()
            if not done.wait(self._grace):
                with suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)

        thread = threading.Thread(target=watch, name="leafprobe-deadline", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            line.close()


def milliseconds(seconds: float) -> str:
    """A value for a timeout setting: never 0, which would switch it off."""
    return str(min(max(1, math.ceil(seconds * 1000)), 2**31 - 1))


@contextmanager
def connect(dsn: str | None, deadline: Deadline) -> Iterator[Session]:
    with closing(open_connection(dsn, deadline)) as connection:
        session = Session(Connector(connection, owned=True), deadline)
        session.lift_timeouts()
        yield session


def transact(
    dsn: str | None,
    deadline: Deadline,
    work: Callable[[Session], _T],
    *,
    rollback: bool = False,
    one_snapshot: bool = False,
) -> _T:
    """`Session.transact`, on a new connection."""
    with connect(dsn, deadline) as session:
        return session.transact(lambda: work(session), rollback=rollback, one_snapshot=one_snapshot)
