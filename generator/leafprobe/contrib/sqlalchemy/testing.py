"""A helper for the tests of programs that use the integration."""

from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection
from sqlalchemy.orm import Session, scoped_session

from leafprobe.contrib.sqlalchemy.sending import fetch
from leafprobe.contrib.visits import FEW, Visits

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession


class assert_few_leaves:
    """Fails if the block locks or scans more than `most` leaves of one table.

    Use `with`, or `async with` for an async session or connection. The block must not commit.
    """

    def __init__(
        self,
        session_or_connection: "Session | Connection | AsyncSession | AsyncConnection",
        most: int = FEW,
    ) -> None:
        self._subject: Any = session_or_connection
        self._most = most

    def __enter__(self) -> None:
        self._begin(self._subject)

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._end(self._subject)

    async def __aenter__(self) -> None:
        await self._subject.run_sync(self._begin)

    async def __aexit__(self, error: object, *_: object) -> None:
        if error is None:
            await self._subject.run_sync(self._end)

    def _begin(self, subject: object) -> None:
        if isinstance(subject, Session | scoped_session):
            subject = subject.connection()
        if not isinstance(subject, Connection):
            raise TypeError(
                "assert_few_leaves takes a Session or a Connection, or with `async with` an "
                f"AsyncSession or an AsyncConnection, and was given {type(subject).__name__}"
            )
        if subject.dialect.name != "postgresql":
            raise TypeError(f"assert_few_leaves needs PostgreSQL, not {subject.dialect.name}")
        if not subject.in_transaction():
            subject.begin()
        self._transaction = subject.get_transaction()
        self._visits = Visits(partial(fetch, subject))

    def _end(self, subject: object) -> None:
        # A session that has committed has given its connection back to the pool.
        if not (self._transaction and self._transaction.is_active):
            raise AssertionError("the block ended its transaction, so its visits cannot be counted")
        self._visits.assert_at_most(self._most)
