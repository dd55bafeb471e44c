"""A session on the caller's connection, which is handed back as it was found."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, cast

import psycopg
from psycopg.pq import TransactionStatus

from leafprobe.database.deadline import Deadline
from leafprobe.database.drivers import Driver
from leafprobe.database.session import Row, Session, require_version
from leafprobe.errors import DatabaseError


class BorrowedSession(Session):
    """Its transactions are savepoints in the caller's, and so have that one's isolation level."""

    # Cutting the line loses the caller's transaction, so that is only for a server that is gone.
    _patience = 30

    def __init__(self, driver: Driver, deadline: Deadline) -> None:
        super().__init__(cast("psycopg.Connection[Any]", driver), deadline)
        self._driver = driver
        self._inside = False

    def cancel(self) -> None:
        with suppress(Exception):
            self._driver.cancel()

    @contextmanager
    def transaction(self, *, rollback: bool = False, one_snapshot: bool = False) -> Iterator[None]:
        if self._inside:
            with self.guarded(), self._driver.transaction(rollback):
                yield
            return
        require_version(self._driver.info.server_version)
        if self._driver.info.transaction_status == TransactionStatus.INERROR:
            raise DatabaseError("the connection's transaction has failed", "roll it back first")
        with self.guarded(), self._driver.transaction(rollback):
            # A rollback restores the settings, but they would outlive a savepoint's release.
            theirs = {} if rollback else dict(self.rows("session/settings", list(self._settings())))
            self._begin()
            self._inside = True
            try:
                yield
            finally:
                self._inside = False
            if theirs:
                self.set(**theirs)

    def _no_transaction_timeout(self) -> dict[str, str]:
        """The transaction is the caller's, and so is its timer."""
        return {}

    def _fetch(self, statement: str, values: tuple[object, ...], *, binary: bool) -> list[Row]:
        self.deadline.check()
        try:
            return self._driver.rows(statement, values)
        except psycopg.Error:
            self.deadline.check()
            raise

    def _watchdog(self) -> AbstractContextManager[None]:  # type: ignore[override]
        unwatched = self._inside or self._driver.fileno() is None
        return nullcontext() if unwatched else super()._watchdog()
