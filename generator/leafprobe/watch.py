"""Following partition changes, whoever makes them."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

from leafprobe.catalog.entries import LocatedEntry, locate
from leafprobe.catalog.reading import Catalog
from leafprobe.codegen import kinds, lint
from leafprobe.commands.stats.jumps import SweepAlarm
from leafprobe.commands.upkept import UPKEPT
from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.database import dsn as dsn_parsing
from leafprobe.database.deadline import positive
from leafprobe.errors import LeafprobeError
from leafprobe.readers import enforcement, following, preparing
from leafprobe.readers.publish import Outcome, Publication, settled
from leafprobe.sqltext.labels import configured_label
from leafprobe.sqltext.names import parse_qualified
from leafprobe.upkeep.backoff import Backoff
from leafprobe.upkeep.duties import Watched, Watching
from leafprobe.upkeep.enforced import CheckChore

log = logging.getLogger("leafprobe")

_POLL_TIMEOUT = 15
_SLICE = 0.05
# Some changes do not show in the pulse: a renamed schema or key function, a leaf that has closed.
_FULL_LOOK_EVERY = 300
# A server process may hold its counts back for about as long.
_COUNT_EVERY = 10
_COUNT_TIMEOUT = 5


@dataclass
class _Followed:
    config: Table
    backoff: Backoff
    entry: LocatedEntry | None = None
    outcome: Outcome | None = None
    alarm: SweepAlarm = field(default_factory=SweepAlarm)
    count_failed: bool = False


class Watcher:
    """Keeps readers, indexes and seals current from background threads, until it is stopped."""

    def __init__(
        self,
        dsn: str | None = None,
        config: ConfigSource = None,
        *,
        interval: float = 5,
        timeout: float = 120,
        indexes: bool = True,
        on_publish: Callable[[Publication], object] | None = None,
    ) -> None:
        # A mistake in these is the caller's to see. Later failures are logged and retried.
        dsn_parsing.parameters(dsn)
        self._dsn = dsn
        self._config = load(config)
        self._tables = [
            _Followed(table, Backoff(configured_label(table.name, table.prefix)))
            for table in self._config.tables
        ]
        self._interval = positive("interval", interval)
        self._timeout = positive("timeout", timeout)
        self._on_publish = on_publish
        self._stop = threading.Event()
        asked = Watching(dsn, self._config, self._stop, timeout, indexes, self._announce)
        self._chores = [chore for upkept in UPKEPT if (chore := upkept.chore(asked))]
        if any(table.enforced for table in self._config.tables):
            self._chores.append(CheckChore(dsn, self._config, self._stop))
        self._watched: list[Watched] = []
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        if any(thread.is_alive() for thread in self._threads):
            raise LeafprobeError("the watcher is already running")
        self._stop.clear()
        thread = threading.Thread(target=self._run, name="leafprobe-watcher", daemon=True)
        thread.start()
        self._threads = [thread, *(chore.start() for chore in self._chores)]

    def stop(self, timeout: float = 15) -> None:
        """A publication that is under way is rolled back, and an index build is cancelled."""
        self._stop.set()
        self._wake()
        for thread in self._threads:
            thread.join(timeout / len(self._threads))

    def _run(self) -> None:
        backoff = Backoff("the connection")
        while not self._stop.is_set():
            try:
                with connect(self._dsn, self._deadline(_POLL_TIMEOUT)) as session:
                    self._follow(session, backoff)
            except Exception as error:
                if not self._stop.is_set():
                    backoff.failed(error)
                    self._stop.wait(backoff.due - time.monotonic())

    def _follow(self, session: Session, backoff: Backoff) -> None:
        last, last_time, listening = None, 0.0, False
        count_due = 0.0
        for table in self._tables:
            table.alarm.last = None
        while not self._stop.is_set():
            # Read before looking, so that a change made meanwhile shows in the next one.
            pulse = self._pulse(session)
            backoff.passed()
            now = time.monotonic()
            changed = pulse != last or now > last_time + _FULL_LOOK_EVERY
            if changed:
                last, last_time = pulse, now
            for table in self._tables:
                if changed or (table.backoff.failures and table.backoff.due <= now):
                    self._catch_up(session, table)
            if changed:
                self._find_watched(session)
                self._wake()
                for table in self._tables:
                    table.alarm.meter = None
            if changed and not listening:
                listening = self._listen(session)
            if time.monotonic() >= count_due:
                self._count_sweeps(session)
                count_due = time.monotonic() + _COUNT_EVERY
            self._pause(session, listening)

    def _wake(self) -> None:
        for chore in self._chores:
            chore.wake.set()

    def _pulse(self, session: Session) -> object:
        entries = self._entries
        configs = [c for table in self._tables for c in (table.config, table.config.live) if c]
        own = Watched(
            relations=[r.oid for entry in entries for r in (entry.table, entry.live) if r],
            table_names=[
                *(parse_qualified(config.name)[1] for config in configs),
                *(enforcement.name_of(entry).name for entry in entries if entry.config.enforced),
            ],
            function_names=[name for entry in entries for name in kinds.all_names(entry.prefix)],
        )
        oids, tables, functions = (list(chain(*x)) for x in zip(own, *self._watched, strict=True))
        session.deadline = self._deadline(_POLL_TIMEOUT)
        with session.guarded():
            return oids, session.row("catalog/pulse", oids, tables, functions)

    def _find_watched(self, session: Session) -> None:
        session.deadline = self._deadline(_POLL_TIMEOUT)
        with session.transaction():
            self._watched = [part.watched(session, self._config, self._entries) for part in UPKEPT]

    @property
    def _entries(self) -> list[LocatedEntry]:
        return [table.entry for table in self._tables if table.entry]

    def _catch_up(self, session: Session, table: _Followed) -> None:
        session.deadline = self._deadline(self._timeout)
        # Its own config has its turn once, at the start.
        defer = table.outcome is not None
        try:
            with session.transaction():
                table.entry = locate(session, table.config)
                installed = following.look(session, table.entry, defer=defer)
            result = settled(installed)
            # While leaves are being sealed, each would bring a publication. The sealer makes one.
            if table.config.seal and [reason.code for reason in installed.reasons()] == ["seals"]:
                result = Publication.unchanged(installed, Outcome.KEPT)
            self._report(table, result or following.catch_up(session, table.config, defer=defer))
        except Exception as error:
            if session.connection.closed or self._stop.is_set():
                raise
            table.backoff.failed(error)
        else:
            table.backoff.passed()

    def _count_sweeps(self, session: Session) -> None:
        counted = set()
        for table in self._tables:
            if not (entry := table.entry) or table.backoff.failures:
                continue
            # Entries on one column have the same counters, and one warning does for all.
            column = (entry.table.oid, entry.config.id, *entry.config.scope)
            if column in counted:
                continue
            counted.add(column)
            session.deadline = self._deadline(_COUNT_TIMEOUT)
            try:
                table.alarm.look(session, entry)
            except Exception as error:
                if session.connection.closed or self._stop.is_set():
                    raise
                if not table.count_failed:
                    cause = error.message if isinstance(error, LeafprobeError) else repr(error)
                    log.warning("%s: cannot count sweeps: %s", table.backoff.subject, cause)
                table.count_failed = True
            else:
                table.count_failed = False

    def _report(self, table: _Followed, result: Publication) -> None:
        before, table.outcome = table.outcome, result.outcome
        if result.outcome is Outcome.NEWER and before is not Outcome.NEWER:
            log.info("%s: left alone, as a newer leafprobe published its readers", result.label)
        self._announce(result)

    def _announce(self, result: Publication) -> None:
        if result.outcome is Outcome.PUBLISHED:
            log.info("%s", result.summary())
            if self._on_publish:
                self._on_publish(result)

    def _listen(self, session: Session) -> bool:
        """Only where notifications would come: a LISTEN must not stay behind in a pool."""
        session.deadline = self._deadline(self._timeout)
        with session.transaction():
            row = session.row("session/notifier")
            if not (row.installed and row.can_listen and session.direct()):
                return False
            session.rows("session/listen")
        for table in self._tables:
            if table.entry and not table.backoff.failures:
                self._rehearse(session, table.entry)
        log.info("listening to the event trigger")
        return True

    def _rehearse(self, session: Session, entry: LocatedEntry) -> None:
        """The first lint in a process takes seconds, so get it done before a change comes."""
        try:
            with session.transaction():
                installed = following.look(session, entry)
                script = preparing.prepare(
                    Catalog(session), entry, installed.facts, installed.seals
                ).script
            lint.check(script.sql(), script.expressions)
        except LeafprobeError as error:
            label = configured_label(entry.config.name, entry.config.prefix)
            log.debug("%s: no rehearsal: %s", label, error.message)

    def _pause(self, session: Session, listening: bool) -> None:
        retries = [table.backoff.due for table in self._tables if table.backoff.failures]
        end = min([time.monotonic() + self._interval, *retries])
        if not listening:
            self._stop.wait(end - time.monotonic())
            return
        # The slice also keeps a burst of DDL from costing a query for each statement.
        while time.monotonic() < end and not self._stop.is_set():
            if list(session.connection.notifies(timeout=_SLICE)):
                return

    def _deadline(self, seconds: float) -> Deadline:
        return Deadline(seconds, self._stop)
