"""Opening a connection within a deadline, however many hosts do not answer."""

import math
import re
import threading
import time
from concurrent.futures import Future, wait
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row

from leafprobe.database import dsn as dsn_parsing
from leafprobe.database import hosts
from leafprobe.database.deadline import Deadline
from leafprobe.database.failures import first_line
from leafprobe.errors import ConfigError, DatabaseError, DeadlineError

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


def dial(dsn: str | None, deadline: Deadline) -> psycopg.Connection[Any]:
    given = dsn_parsing.parameters(dsn)
    parameters = {
        "fallback_application_name": "leafprobe",
        **given,
        **hosts.reordered(given),
        "connect_timeout": _host_timeout(given, deadline),
        "client_encoding": "UTF8",
    }
    deadline.check()
    started = time.monotonic()
    # The driver's timeout starts anew for each address, and does not cover looking up a name.
    attempt: Future[psycopg.Connection[Any]] = Future()
    threading.Thread(
        target=_open, args=(parameters, attempt), name="leafprobe-connect", daemon=True
    ).start()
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
        hosts.remember(given, connection.info, time.monotonic() - started)
        return connection
    # Raised out here, it does not carry the driver's message along.
    raise failure


def _open(parameters: dict[str, Any], attempt: Future[psycopg.Connection[Any]]) -> None:
    try:
        connection = psycopg.connect(
            autocommit=True,
            prepare_threshold=None,
            cursor_factory=psycopg.RawCursor,
            row_factory=namedtuple_row,
            **parameters,
        )
    except Exception as error:
        attempt.set_exception(error)
    else:
        attempt.set_result(connection)


def _discard(late: Future[psycopg.Connection[Any]]) -> None:
    if not late.exception():
        late.result().close()


def _host_timeout(given: dict[str, Any], deadline: Deadline) -> int:
    """At most an equal share of the time, so that the last host gets its turn."""
    try:
        own = int(float(hosts.setting(given, "connect_timeout") or _HOST_TIMEOUT))
    except (ValueError, OverflowError):
        raise ConfigError("connect_timeout must be a number of seconds") from None
    share = max(1, math.ceil(deadline.remaining) // hosts.count(given))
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
