"""The settings that `--table` and `--id` have no flags for, taken from the published readers."""

import dataclasses
import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, existing, locate
from leafprobe.codegen import kinds, stamps
from leafprobe.config import Table
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError, DatabaseError
from leafprobe.sqltext.names import Name, label, parse_identifier
from leafprobe.watch.watcher import Backoff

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
    found = next((f.stamp.config for f in stamps.read(session, entry) if f.stamp), None)
    if found is None:
        return named
    if (found.name, found.id) != (own.name, own.id):
        columns = Catalog(session).columns(entry.table.oid)
        if parse_identifier(own.id) not in columns:
            return named
        same_id = found.id == own.id or parse_identifier(found.id) not in columns
        if not (same_id and (found.name == own.name or not existing(session, [found.name]))):
            _warn_of_replacing(found, entry)
            return named
        # What they were published for has been renamed.
        found = dataclasses.replace(found, name=own.name, id=own.id)
    if kept := _further_settings(found, own):
        message = "%s: using the published settings for %s; a config file can change them"
        log.info(message, label(own.name, entry.prefix), ", ".join(kept))
    return found


def _further_settings(published: Table, own: Table) -> list[str]:
    keys = [field.name for field in dataclasses.fields(Table) if field.name not in ("name", "id")]
    return [key for key in keys if getattr(published, key) != getattr(own, key)]


def _warn_of_replacing(published: Table, entry: LocatedEntry) -> None:
    own = entry.config
    losses = [f"publishing by {own.id} replaces them"]
    if keys := _further_settings(published, own):
        losses.append(f"loses the settings for {', '.join(keys)}")
    if gone := [kind for kind in kinds.wanted(published) if not kind.wanted(own)]:
        names = (Name(entry.table.name.schema, kind.function_name(entry.prefix)) for kind in gone)
        losses.append(f"drops {', '.join(map(str, names))}")
    log.warning(
        "warning: %s: the readers with this prefix are for %s by %s; %s; "
        "to keep them, give another --prefix",
        label(own.name, entry.prefix),
        published.name,
        published.id,
        ", and ".join(losses),
    )
