"""From any driver's exceptions to psycopg's, and from those to errors that say what to do next."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psycopg
from psycopg import errors
from psycopg.pq import DiagnosticField as Field

from leafprobe.errors import BusyError, DatabaseError, DeadlineError

_HINTS: dict[type[psycopg.Error], str] = {
    errors.InsufficientPrivilege: (
        "publishing takes SELECT on the table, USAGE and CREATE on its schema, and ownership of "
        "the readers that are already there"
    ),
    errors.ReadOnlySqlTransaction: "connect to the primary, in a session that may write",
    errors.OutOfMemory: "if the lock table is full, raise max_locks_per_transaction",
}
# transaction_timeout and idle_session_timeout
_SESSION_TIMEOUTS = ("25P04", "57P05")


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


@contextmanager
def as_psycopg_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        sqlstate, detail, hint, _ = diagnose(error)
        if isinstance(error, psycopg.Error) or not sqlstate:
            raise
        try:
            kind = errors.lookup(sqlstate)
        except KeyError:
            kind = psycopg.DatabaseError
        fields = {Field.SQLSTATE: sqlstate, Field.MESSAGE_DETAIL: detail, Field.MESSAGE_HINT: hint}
        info = {int(field): text.encode() or None for field, text in fields.items()}
        raise kind(str(error), info=info) from error


def explain_error(error: psycopg.Error) -> DatabaseError:
    message = error.diag.message_primary or first_line(error)
    if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
        return BusyError(
            "another session holds a lock that leafprobe needs",
            "look for DDL or another publisher in pg_stat_activity, and try again",
        )
    if isinstance(error, errors.QueryCanceled):
        return DeadlineError(message, "allow more time with --timeout")
    if error.sqlstate in _SESSION_TIMEOUTS:
        return DatabaseError(
            message, "leafprobe can lift this timeout of the role only with no pooler in between"
        )
    return DatabaseError(message, _HINTS.get(type(error)) or error.diag.message_hint)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def is_mistake(error: psycopg.Error) -> bool:
    """Whether the server finds fault with the statement itself."""
    faulty = (error.sqlstate or "")[:2] in ("0A", "22", "23", "3F", "42", "54")
    return faulty and not isinstance(error, errors.InsufficientPrivilege)
