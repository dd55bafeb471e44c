"""Opening a connection within a deadline, however many hosts do not answer."""

import math
import os
import re
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row

from leafprobe.database import dsn as dsn_parsing
from leafprobe.database.deadline import Deadline
from leafprobe.database.errors import first_line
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
# The list's own order soon holds again, or a watcher could stay with a standby for good.
_REMEMBERED_SECONDS = 60
# Hosts that refuse at once cost nothing, and keep their place.
_SLOW_SECONDS = 1
_LISTS = ("host", "hostaddr", "port")
_DECIDING = (*_LISTS, "dbname", "user", "target_session_attrs")

_answered: dict[tuple[str, ...], tuple[int, float]] = {}  # a host's place, and until when


def open_connection(dsn: str | None, deadline: Deadline) -> psycopg.Connection[Any]:
    given = dsn_parsing.parameters(dsn)
    parameters = {
        "fallback_application_name": "leafprobe",
        **given,
        **_answering_host_first(given),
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
        _remember_host(given, connection.info, time.monotonic() - started)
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
        own = int(float(_setting(given, "connect_timeout") or _HOST_TIMEOUT))
    except (ValueError, OverflowError):
        raise ConfigError("connect_timeout must be a number of seconds") from None
    share = max(1, math.ceil(deadline.remaining) // _host_count(given))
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


def _setting(given: Mapping[str, Any], key: str) -> str:
    return str(given.get(key, os.environ.get(f"PG{key.upper()}", "")))


def _host_count(given: Mapping[str, Any]) -> int:
    return 1 + max(_setting(given, "host").count(","), _setting(given, "hostaddr").count(","))


def _answering_host_first(given: Mapping[str, Any]) -> dict[str, str]:
    """The parameters that put the host which answered lately before the others."""
    place, until = _answered.get(_hosts_key(given), (0, 0))
    if until <= time.monotonic():
        return {}
    changed = {"load_balance_hosts": "disable"} if "load_balance_hosts" in given else {}
    for key in _LISTS:
        if len(values := _setting(given, key).split(",")) > 1:
            changed[key] = ",".join([values.pop(place), *values])
    return changed


def _remember_host(given: Mapping[str, Any], info: psycopg.ConnectionInfo, waited: float) -> None:
    if waited < _SLOW_SECONDS or _host_count(given) == 1:
        return
    reached = {"host": info.host, "hostaddr": info.hostaddr, "port": str(info.port)}
    lists = {key: _setting(given, key).split(",") for key in _LISTS}
    for place in range(_host_count(given)):
        if all(own[place] in ("", reached[key]) for key, own in lists.items() if len(own) > 1):
            _answered[_hosts_key(given)] = place, time.monotonic() + _REMEMBERED_SECONDS
            return


def _hosts_key(given: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(_setting(given, key) for key in _DECIDING)
