"""A framework's own connection, on which a statement can be tried and taken back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from leafprobe.database.drivers import diagnose

_T = TypeVar("_T")

_SAVEPOINT = "SAVEPOINT leafprobe"

# A lost connection, a deadlock or conflict, a lock not to be had, a cancel or a timeout. The plain
# statement could have met each of these, and sending it now would wait twice.
_FINAL = ("08", "25P03", "25P04", "40", "55P03", "57")


class RefusedError(Exception):
    """A statement failed and left no trace, so the plain one can be sent in its place."""

    def __init__(self, error: Exception) -> None:
        super().__init__(str(error).partition("\n")[0])
        self.sqlstate = diagnose(error).sqlstate


class Wire:
    """Statements sent here pass by the framework, so its logs and events do not see them."""

    def __init__(self, connection: Any, driver: Any = None) -> None:
        """`connection` follows the DB-API. If it is an adapter, `driver` is what it wraps."""
        self.connection = connection
        self._driver = connection if driver is None else driver
        self.is_asyncpg = not hasattr(self._driver, "info")

    @property
    def in_transaction(self) -> bool:
        """As the server sees it: drivers send BEGIN only with the first statement."""
        if self.is_asyncpg:
            return bool(self._driver.is_in_transaction())
        return bool(self._driver.info.transaction_status)

    def rows(self, statement: str, values: Sequence[object] = ()) -> list[Sequence[Any]]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(statement, *([values] if values else []))
            return list(cursor.fetchall()) if cursor.description else []

    def attempt(self, send: Callable[[], _T]) -> _T:
        """Run `send`, which only reads. If it fails, put all back and raise `RefusedError`."""
        inside = self.in_transaction
        if inside:
            try:
                self.rows(_SAVEPOINT)
            except Exception as error:
                _raise_if_final(error)
                raise RefusedError(error) from error
        try:
            result = send()
        except Exception as error:
            _raise_if_final(error)
            self._take_back(inside)
            raise RefusedError(error) from error
        if inside:
            self.rows(f"RELEASE {_SAVEPOINT}")
        return result

    @contextmanager
    def undoable(self) -> Iterator[Callable[[], None]]:
        """Yields a function that undoes the block's writes. An error has its usual effect."""
        own = not self.in_transaction
        if own:
            self.rows("BEGIN")
        try:
            self.rows(_SAVEPOINT)
            yield self._undo
        except BaseException:
            if own and self.in_transaction:
                self.rows("ROLLBACK")
            raise
        self.rows("COMMIT" if own else f"RELEASE {_SAVEPOINT}")

    def _undo(self) -> None:
        self.rows(f"ROLLBACK TO {_SAVEPOINT}")

    def _take_back(self, inside: bool) -> None:
        if inside:
            self._undo()
            self.rows(f"RELEASE {_SAVEPOINT}")
        else:
            # Nothing came before in this transaction, and the driver will begin another like it.
            self.connection.rollback()


def _raise_if_final(error: Exception) -> None:
    state = diagnose(error).sqlstate
    if not state or state.startswith(_FINAL):
        raise error
