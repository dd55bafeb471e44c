"""A session on the caller's connection, of whatever driver. It is handed back as it was found."""

import json
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from itertools import count
from typing import Any, NamedTuple, cast

import psycopg
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.rows import namedtuple_row

from leafprobe.database.deadline import Deadline
from leafprobe.database.session import Row, Session, require_version
from leafprobe.errors import ConfigError, DatabaseError
from leafprobe.sqltext import tokens

_JSON_TYPES = (114, 3802)
_savepoints = count()


class Info(NamedTuple):
    dbname: str
    server_version: int
    transaction_status: int


class Diagnosis(NamedTuple):
    sqlstate: str = ""
    detail: str = ""
    hint: str = ""
    context: str = ""


def diagnose(error: BaseException | None) -> Diagnosis:
    """Drivers name these differently, and frameworks wrap their errors."""
    if error is None:
        return Diagnosis()
    if (diag := getattr(error, "diag", None)) and diag.sqlstate:
        texts = diag.message_detail, diag.message_hint, diag.context
        return Diagnosis(diag.sqlstate, *(text or "" for text in texts))
    if (wrapped := diagnose(error.__cause__)).sqlstate:
        return wrapped
    return Diagnosis(*(getattr(error, field, None) or "" for field in Diagnosis._fields))


class Driver(ABC):
    """What sessions use of a psycopg connection. It changes no attribute of the real one."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @abstractmethod
    def rows(self, statement: str, values: Sequence[object] = ()) -> list[Any]: ...

    @property
    def info(self) -> Info:
        info = self.connection.info
        return Info(info.dbname, info.server_version, info.transaction_status)

    @property
    def in_transaction(self) -> bool:
        return self.info.transaction_status != TransactionStatus.IDLE

    def fileno(self) -> int | None:
        """None if a statement cannot be cancelled from another thread."""
        return int(self.connection.fileno())

    def cancel(self) -> None:
        self.connection.cancel()

    def command(self, statement: str) -> None:
        """One that begins or ends a transaction or a savepoint."""
        self.rows(statement)

    def join(self) -> bool:
        """Whether the caller has a transaction. Drivers begin theirs with its first statement."""
        if not self.in_transaction:
            self.rows("SHOW transaction_isolation")  # which takes no snapshot
        return self.in_transaction

    def savepoint(self) -> str:
        name = f"leafprobe_{next(_savepoints)}"
        self.command(f"SAVEPOINT {name}")
        return name

    def roll_back_to(self, savepoint: str) -> None:
        self.command(f"ROLLBACK TO {savepoint}; RELEASE {savepoint}")

    @contextmanager
    def transaction(self, force_rollback: bool = False) -> Iterator[None]:
        savepoint = self.savepoint() if self.join() else None
        if not savepoint:
            # Whoever waited for a lock must see what its holder wrote.
            self.command("BEGIN ISOLATION LEVEL READ COMMITTED")
        try:
            yield
            if not force_rollback:
                self.command(f"RELEASE {savepoint}" if savepoint else "COMMIT")
        except BaseException:
            # If the connection is lost, the first error says why.
            with suppress(psycopg.Error):
                self._undo(savepoint)
            raise
        if force_rollback:
            self._undo(savepoint)

    def _undo(self, savepoint: str | None) -> None:
        undo = f"ROLLBACK TO {savepoint}" if savepoint else "ROLLBACK"
        try:
            self.command(undo)
        except psycopg.errors.QueryCanceled:
            self.command(undo)  # the deadline's one cancel came late
        if savepoint:
            self.command(f"RELEASE {savepoint}")


class Psycopg(Driver):
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        super().__init__(connection)
        if connection.closed:
            raise ConfigError("the connection is closed", "pass an open one")
        if connection.pgconn.pipeline_status:
            raise ConfigError("the connection is in pipeline mode", "leave that block first")
        if connection.info.encoding == "ascii":
            raise ConfigError("the connection has no encoding", "connect with client_encoding=UTF8")

    def rows(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        cursor = self._cursor.execute(statement, values or None, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def cancel(self) -> None:
        self.connection.cancel_safe(timeout=5)

    def command(self, statement: str) -> None:
        # If psycopg saw a rollback, it would deallocate all the caller's prepared statements.
        with self.connection.lock:
            result = self.connection.pgconn.exec_(statement.encode())
        if result.status != ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result, self.connection.info.encoding)

    @cached_property
    def _cursor(self) -> psycopg.RawCursor[Any]:
        """With the usual loaders. Django, for one, has JSON come as text."""
        cursor = psycopg.RawCursor(self.connection, row_factory=namedtuple_row)
        for type_ in psycopg.adapters.types:
            for oid in type_.oid, type_.array_oid:
                if loader := psycopg.adapters.get_loader(oid, Format.TEXT):
                    cursor.adapters.register_loader(oid, loader)
        return cursor


class DbApi(Driver):
    """psycopg2 or, behind SQLAlchemy's adapter, an asynchronous psycopg connection."""

    def __init__(self, connection: Any, adapter: Any = None) -> None:
        super().__init__(connection)
        self._adapter = adapter or connection

    def rows(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        with _as_psycopg_errors(), closing(self._adapter.cursor()) as cursor:
            cursor.execute(tokens.with_values(statement, values))
            columns = [(column[0], column[1]) for column in cursor.description or ()]
            return _named(columns, cursor.fetchall()) if columns else []


class Asyncpg(DbApi):
    """Behind SQLAlchemy's adapter. `wait` runs a coroutine to its end."""

    def __init__(
        self, connection: Any, adapter: Any, wait: Callable[[Awaitable[Any]], Any]
    ) -> None:
        super().__init__(connection, adapter)
        self._wait = wait
        self._dbname = ""

    @property
    def info(self) -> Info:
        inside = self.connection.is_in_transaction()
        status = TransactionStatus.INTRANS if inside else TransactionStatus.IDLE
        return Info(self._dbname, self.connection.get_server_version().major * 10_000, status)

    def fileno(self) -> None:
        return None

    def join(self) -> bool:
        if not self.in_transaction or not self._dbname:
            # Only through the adapter, which is what begins a transaction.
            self._dbname = super().rows("SELECT pg_catalog.current_database()")[0][0]
        return self.in_transaction

    def command(self, statement: str) -> None:
        with _as_psycopg_errors():
            self._wait(self.connection.execute(statement))

    def rows(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        """Not through the adapter, whose cached statements would not outlast a retyped column."""
        rows = []
        for piece in tokens.split(tokens.with_values(statement, values)):
            with _as_psycopg_errors():
                prepared = self._wait(self.connection.prepare(piece, name=""))
                columns = [(column.name, column.type.oid) for column in prepared.get_attributes()]
                rows = _named(columns, self._wait(prepared.fetch()))
        return rows


def driver_for(connection: Any, adapter: Any = None) -> Driver:
    if isinstance(connection, psycopg.Connection):
        return Psycopg(connection)
    return DbApi(connection, adapter)


@contextmanager
def _as_psycopg_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error:
        raise
    except Exception as error:
        sqlstate, detail, hint, _ = diagnose(error)
        if not sqlstate:
            raise
        try:
            kind = psycopg.errors.lookup(sqlstate)
        except KeyError:
            kind = psycopg.DatabaseError
        fields = {
            psycopg.pq.DiagnosticField.SQLSTATE: sqlstate,
            psycopg.pq.DiagnosticField.MESSAGE_DETAIL: detail,
            psycopg.pq.DiagnosticField.MESSAGE_HINT: hint,
        }
        info = {int(field): text.encode() or None for field, text in fields.items()}
        raise kind(str(error), info=info) from error


def _named(columns: list[tuple[str, int]], rows: Sequence[Sequence[Any]]) -> list[Any]:
    def plain(value: Any, type_: int) -> Any:
        return json.loads(value) if type_ in _JSON_TYPES and isinstance(value, str) else value

    make, types = _row_type(tuple(name for name, _ in columns)), [type_ for _, type_ in columns]
    return [make(*map(plain, row, types)) for row in rows]


@cache
def _row_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names, rename=True)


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
