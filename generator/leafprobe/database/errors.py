"""From the driver's exceptions to errors that say what to do next."""

import psycopg
from psycopg import errors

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


def explain(error: psycopg.Error) -> DatabaseError:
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
