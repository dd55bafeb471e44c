"""The settings that `--table` and `--id` have no flags for, taken from the published readers."""

import dataclasses
import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from leafprobe.catalog.entries import locate
from leafprobe.codegen import stamps
from leafprobe.config import Table
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError, DatabaseError
from leafprobe.upkeep.backoff import Backoff

log = logging.getLogger("leafprobe")

_POLL = 0.1


class _StopWhen(threading.Event):
    """Lets a deadline follow a condition that a signal handler can safely bring about."""

    def __init__(self, condition: Callable[[], object]) -> None:
        super().__init__()
        self._condition = condition

    def is_set(self) -> bool:
        return bool(self._condition())


def settings(
    dsn: str | None, named: Table, timeout: float, until: Callable[[], object] | None = None
) -> Table:
    """The entry that is published for this table, id and prefix, or else the one named.

    With `until`, a failure is retried. Going on without the settings would replace the readers.
    """
    backoff, stop = Backoff("the connection"), _StopWhen(until or bool)
    while not stop.is_set():
        try:
            return transact(dsn, Deadline(timeout, stop), partial(_published, named=named))
        except DatabaseError as error:
            if until is None:
                raise
            if not stop.is_set():
                backoff.failed(error)
        while not stop.is_set() and time.monotonic() < backoff.due:
            time.sleep(_POLL)
    raise SystemExit(0)


def _published(session: Session, named: Table) -> Table:
    try:
        entry = locate(session, named)
    except ConfigError:
        # The command reports that itself or, as the watcher does, waits for the table.
        return named
    own = entry.config
    for function in stamps.read(session, entry):
        found = function.stamp.config if function.stamp else None
        if found and (found.name, found.id) == (own.name, own.id):
            keys = [field.name for field in dataclasses.fields(Table)]
            if kept := [key for key in keys if getattr(found, key) != getattr(own, key)]:
                message = "%s: using the published settings for %s; a config file can change them"
                log.info(message, own.name, ", ".join(kept))
            return found
    return named
