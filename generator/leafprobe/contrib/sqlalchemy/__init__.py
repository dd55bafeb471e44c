"""SQLAlchemy's statements by id, sent to a few leaves: call `attach(engine)`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection
from sqlalchemy.orm import Session, scoped_session

from leafprobe.contrib.sqlalchemy.engine import attach, fetch
from leafprobe.contrib.visits import ENDED, FEW, few_leaves

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

__all__ = ["assert_few_leaves", "attach"]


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

    def __exit__(self, *failure: Any) -> None:
        self._block.__exit__(*failure)

    async def __aenter__(self) -> None:
        await self._subject.run_sync(self._begin)

    async def __aexit__(self, *failure: Any) -> None:
        await self._subject.run_sync(lambda _: self.__exit__(*failure))

    def _begin(self, subject: object) -> None:
        self._block = _counted(subject, self._most)
        self._block.__enter__()


@contextmanager
def _counted(subject: object, most: int) -> Iterator[None]:
    if isinstance(subject, Session | scoped_session):
        subject = subject.connection()
    if not isinstance(subject, Connection):
        raise TypeError(
            "assert_few_leaves takes a Session or a Connection, or with `async with` an "
            f"AsyncSession or an AsyncConnection, and was given {type(subject).__name__}"
        )
    if subject.dialect.name != "postgresql":
        raise TypeError(f"assert_few_leaves needs PostgreSQL, not {subject.dialect.name}")
    transaction = subject.get_transaction() or subject.begin()
    with few_leaves(partial(fetch, subject), most):
        yield
        # A session that has committed has given its connection back to the pool.
        if not transaction.is_active:
            raise AssertionError(ENDED)
