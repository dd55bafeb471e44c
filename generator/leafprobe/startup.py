"""The worker start-up hook."""

import asyncio
import logging
import threading
from functools import partial

from leafprobe.catalog.entries import locate_all
from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import ConfigError, LeafprobeError, log
from leafprobe.readers.publish import Outcome, Publication, catch_up, inspect_readers, settled
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.watch.chores import IndexChore


def on_startup(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    indexes: bool = False,
    timeout: float = 60,
) -> list[Publication]:
    """Make sure that the readers exist, and publish new ones if they are stale.

    Raises only if a table is left without usable readers. Safe from many workers at once.
    With `indexes`, missing indexes are then built in a background thread.
    """
    return _run(dsn, config, Deadline(timeout), indexes)


async def on_startup_async(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    indexes: bool = False,
    timeout: float = 60,
) -> list[Publication]:
    """`on_startup`, without blocking the event loop."""
    stop = threading.Event()
    try:
        return await asyncio.to_thread(_run, dsn, config, Deadline(timeout, stop), indexes)
    finally:
        # Cancelling a task does not stop its thread.
        stop.set()


def _run(
    dsn: str | None, config: ConfigSource, deadline: Deadline, indexes: bool
) -> list[Publication]:
    loaded = load(config)
    tables = loaded.tables
    with connect(dsn, deadline) as session:
        all_installed = session.transact(
            lambda: [inspect_readers(session, entry) for entry in locate_all(session, loaded)]
        )
        # Tables that a worker cannot do without get the time first.
        results = {
            i: settled(all_installed[i]) or _publish(session, tables[i], all_installed[i])
            for i in sorted(range(len(tables)), key=lambda i: all_installed[i].usable)
        }
    for result in results.values():
        if result.outcome is Outcome.PUBLISHED:
            log.log(logging.WARNING if result.warnings else logging.INFO, "%s", result.summary())
            continue
        stale = "starting with stale readers: " * (result.outcome is Outcome.KEPT)
        if result.warnings:
            log.warning("%s: %s%s", result.label, stale, "; ".join(result.warnings))
    if indexes:
        IndexChore(dsn, loaded).start(once=True)
    return [results[i] for i in range(len(tables))]


def _publish(session: Session, config: Table, installed: InstalledReaders) -> Publication:
    attempt = partial(catch_up, session, config)
    try:
        # Stale readers are only slower, so a worker does not queue for the right to renew them.
        return attempt() if installed.usable else session.deadline.retry(attempt)
    except LeafprobeError as error:
        if not installed.usable or isinstance(error, ConfigError):
            raise
        return Publication.unchanged(installed, Outcome.KEPT, error.message)
