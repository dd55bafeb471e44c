"""A connection whose settings and locks end with each transaction, as a pooler requires."""

import logging
import math
import os
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import psycopg

from leafprobe.database.connection import open_connection
from leafprobe.database.deadline import Deadline
from leafprobe.database.errors import explain
from leafprobe.errors import DatabaseError
from leafprobe.sqltext.sqlfiles import query

Row = Any
_T = TypeVar("_T")

OLDEST_SERVER = 14
_LOCK_TIMEOUT = 2.0
_FIRST_WITH_TRANSACTION_TIMEOUT = 17
_ROLLBACK_LOG = logging.getLogger("psycopg.transaction")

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
    _patience = 0.5  # seconds for which the server may ignore a cancel, before the line is cut

    def __init__(self, connection: psycopg.Connection[Row], deadline: Deadline) -> None:
        self.connection = connection
        self.deadline = deadline
        self.schemas: list[str] = []
        self._search_path = ""
        self._version = connection.info.server_version // 10_000

    def execute(self, statement: str, *values: object) -> list[Row]:
        return self._fetch(statement, values, binary=False)

    def execute_one(self, statement: str) -> list[Row]:
        """For text that a user wrote: the extended protocol admits only one statement."""
        return self._fetch(statement, (), binary=True)

    def direct(self) -> bool:
        """Whether the server process is ours alone, with no pooler between."""
        return bool(self.row("session/direct", self.connection.info.backend_pid).direct)

    def cancel(self) -> None:
        with suppress(psycopg.Error):
            self.connection.cancel_safe(timeout=0.5)

    def rows(self, name: str, *values: object) -> list[Row]:
        return self.execute(query(name), *values)

    def row(self, name: str, *values: object) -> Row:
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
            with self._watchdog():
                yield
        except psycopg.Error as error:
            if not self.deadline.remaining:
                raise self.deadline.error() from None
            raise explain(error) from error

    @contextmanager
    def transaction(self, *, rollback: bool = False, one_snapshot: bool = False) -> Iterator[None]:
        levels = psycopg.IsolationLevel
        with self.guarded():
            # Whoever waited for a lock must see what its holder wrote, whatever the default is.
            self.connection.isolation_level = (
                levels.REPEATABLE_READ if one_snapshot else levels.READ_COMMITTED
            )
            self.connection.read_only = one_snapshot or None
            with self.connection.transaction(force_rollback=rollback):
                self._begin()
                yield

    def transact(
        self, work: Callable[[], _T], *, rollback: bool = False, one_snapshot: bool = False
    ) -> _T:
        """Do `work` in one transaction, and again if others are in its way."""

        def attempt() -> _T:
            with self.transaction(rollback=rollback, one_snapshot=one_snapshot):
                return work()

        return self.deadline.retry(attempt)

    @contextmanager
    def scratch(self, **settings: str) -> Iterator[None]:
        """Read the user's rows in a savepoint whose rollback gives the locks back."""
        with self.connection.transaction(force_rollback=True):
            # A row-level security policy may count on the user's own search_path.
            self.set(search_path=self._search_path, **settings)
            yield

    @contextmanager
    def briefly(self, lock_timeout: str) -> Iterator[None]:
        """Wait only this long for each lock in the block."""
        usual = self.row("session/settings", ["lock_timeout"]).val
        self.set(lock_timeout=lock_timeout)
        yield
        self.set(lock_timeout=usual)

    def lift_timeouts(self) -> None:
        """The role's timeouts suit queries. On a direct connection, the deadline replaces them."""
        names = ["statement_timeout", "idle_session_timeout", *self._no_transaction_timeout()]
        with self.guarded():
            self.rows("session/untimed", self.connection.info.backend_pid, names)

    def _no_transaction_timeout(self) -> dict[str, str]:
        """Only 0 stops the timer that BEGIN has started. A longer value would leave it running."""
        known = self._version >= _FIRST_WITH_TRANSACTION_TIMEOUT
        return {"transaction_timeout": "0"} if known else {}

    def _fetch(self, statement: str, values: tuple[object, ...], *, binary: bool) -> list[Row]:
        self.deadline.check()
        try:
            cursor = self.connection.execute(statement.encode(), values or None, binary=binary)
        except psycopg.Error:
            # No caller may take our own cancelling or hanging up for a fault of the server.
            if not self.deadline.remaining:
                raise self.deadline.error() from None
            raise
        return cursor.fetchall() if cursor.description else []

    def _begin(self) -> None:
        self._search_path, self.schemas = self.row("session/search_path")
        self.set(**self._settings())

    def _settings(self) -> dict[str, str]:
        remaining = self.deadline.remaining
        return {
            **PINNED_SETTINGS,
            **self._no_transaction_timeout(),
            "lock_timeout": milliseconds(min(_LOCK_TIMEOUT, remaining / 2)),
            "statement_timeout": milliseconds(remaining),
            # A publisher that freezes must not keep its lock.
            "idle_in_transaction_session_timeout": milliseconds(remaining + 2 * self._patience),
        }

    @contextmanager
    def _watchdog(self) -> Iterator[None]:
        """Keep the deadline even when the server or the network has stopped answering."""
        done, caller = threading.Event(), threading.get_ident()
        line = socket.socket(fileno=os.dup(self.connection.fileno()))

        def is_news(record: logging.LogRecord) -> bool:
            """The driver fails to roll back on the cut line, and would log that the server died."""
            return record.thread != caller

        def watch() -> None:
            while self.deadline.remaining:
                if done.wait(0.05):
                    return
            self.cancel()
            if not done.wait(self._patience):
                _ROLLBACK_LOG.addFilter(is_news)
                with suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)

        thread = threading.Thread(target=watch, name="leafprobe-deadline", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            _ROLLBACK_LOG.removeFilter(is_news)
            line.close()


def milliseconds(seconds: float) -> str:
    """A value for a timeout setting: never 0, which would switch it off."""
    return str(min(max(1, math.ceil(seconds * 1000)), 2**31 - 1))


def require_version(number: int) -> None:
    if (version := number // 10_000) < OLDEST_SERVER:
        raise DatabaseError(
            f"the server runs PostgreSQL {version}", f"use {OLDEST_SERVER} or later"
        )


@contextmanager
def connect(dsn: str | None, deadline: Deadline) -> Iterator[Session]:
    with closing(open_connection(dsn, deadline)) as connection:
        require_version(connection.info.server_version)
        session = Session(connection, deadline)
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
