"""Following partition changes, whoever makes them, and noticing when sweeps jump."""

import random
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, existing_tables, locate
from leafprobe.catalog.store import Store, StoreParts
from leafprobe.codegen import kinds
from leafprobe.commands.stats import traffic
from leafprobe.commands.stats.traffic import Counters, Meter
from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.database import dsn as dsn_parsing
from leafprobe.database.deadline import require_positive
from leafprobe.errors import LeafprobeError, log
from leafprobe.readers.publish import Outcome, Publication, catch_up, inspect_readers, settled
from leafprobe.sqltext.names import parse_qualified
from leafprobe.watch.chores import CheckChore, Chore, IndexChore, SealChore

_LONGEST_BACKOFF = 30
_POLL_TIMEOUT = 15
_SLICE = 0.05
# Some changes do not show in the pulse: a renamed schema or key function, a leaf that has closed.
_FULL_LOOK_EVERY = 300
# A server process may hold its counts back for about as long.
_COUNT_EVERY = 10
_COUNT_TIMEOUT = 5
_JUMP_FACTOR = 5
_FEWEST_SWEEPS = 1.0  # a second that are worth a warning
# One burst, such as the spot checks of a publication, can fall into two periods but not three.
_IN_A_ROW = 3
_CALM_PERIODS = 30


@dataclass
class Backoff:
    """Spaces out attempts after a failure, and reports each cause once."""

    subject: str
    failures: int = 0
    due: float = 0
    cause: str = ""

    def failed(self, error: Exception) -> None:
        pause = min(_LONGEST_BACKOFF, 0.5 * 2 ** min(self.failures, 10))
        self.failures += 1
        self.due = time.monotonic() + pause * random.uniform(0.5, 1)
        expected = isinstance(error, LeafprobeError)
        cause = " ".join(str(error).replace("\nhint:", ";").split())
        if cause != self.cause:
            log.warning("%s: will try again: %s", self.subject, cause, exc_info=not expected)
        self.cause = cause

    def passed(self) -> None:
        if self.failures:
            log.info("%s: recovered", self.subject)
        self.failures, self.cause = 0, ""


class _Followed:
    def __init__(self, config: Table) -> None:
        self.config = config
        self.entry: LocatedEntry | None = None
        self.outcome: Outcome | None = None
        self.alarm = _SweepAlarm()
        self.backoff = Backoff(config.label)
        self.counting = Backoff(f"{self.backoff.subject}: the count of sweeps")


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
        self._tables = [_Followed(table) for table in self._config.tables]
        self._interval = require_positive("interval", interval)
        self._timeout = require_positive("timeout", timeout)
        self._on_publish = on_publish
        self._stop = threading.Event()
        shared = dsn, self._config, self._stop
        chores: list[Chore] = [IndexChore(*shared)] if indexes else []
        chores += [SealChore(*shared, timeout=timeout, report=self._announce), CheckChore(*shared)]
        self._chores = [chore for chore in chores if chore.jobs()]
        self._indexed: list[int] = []  # the tables of [[index]] entries
        self._stored: list[str] = []  # the relations of the seals' stores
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
        """It differs after any change to these. Names also catch what does not exist yet."""
        entries = self._entries
        stores = [Store.of(entry) for entry in entries if entry.config.seal]
        named = [c.name for table in self._tables for c in (table.config, table.config.live) if c]
        named += [index.table for index in self._config.indexes]
        oids = [r.oid for entry in entries for r in (entry.table, entry.live) if r] + self._indexed
        tables = [parse_qualified(name)[1] for name in named] + self._stored
        tables += [kinds.UNIQUE_CHECK.name_for(e).name for e in entries if e.config.enforced]
        tables += [store.fuse.name for store in stores]
        functions = [name for entry in entries for name in kinds.all_names(entry.prefix)]
        functions += [store.reopen.name for store in stores]
        session.deadline = self._deadline(_POLL_TIMEOUT)
        with session.guarded():
            return oids, session.row("catalog/pulse", oids, tables, functions)

    def _find_watched(self, session: Session) -> None:
        session.deadline = self._deadline(_POLL_TIMEOUT)
        with session.transaction():
            indexed = existing_tables(session, (index.table for index in self._config.indexes))
            self._indexed = [table.oid for table in indexed]
            stores = [StoreParts.read(session, Store.of(e)) for e in self._entries if e.config.seal]
            self._stored = [part.name.name for parts in stores for part in parts.relations]

    @property
    def _entries(self) -> list[LocatedEntry]:
        return [table.entry for table in self._tables if table.entry]

    @contextmanager
    def _attempt(self, session: Session, backoff: Backoff, seconds: float) -> Iterator[None]:
        """Work for one table, whose failure must not hold up the others."""
        session.deadline = self._deadline(seconds)
        try:
            yield
        except Exception as error:
            if session.connection.closed or self._stop.is_set():
                raise
            backoff.failed(error)
        else:
            backoff.passed()

    def _catch_up(self, session: Session, table: _Followed) -> None:
        # Its own config has its turn once, at the start.
        defer = table.outcome is not None
        with self._attempt(session, table.backoff, self._timeout):
            with session.transaction():
                table.entry = locate(session, table.config)
                installed = inspect_readers(session, table.entry, defer=defer)
            result = settled(installed)
            # While leaves are being sealed, each would bring a publication. The sealer makes one.
            if table.config.seal and [reason.code for reason in installed.reasons()] == ["seals"]:
                result = Publication.unchanged(installed, Outcome.KEPT)
            result = result or catch_up(session, table.config, defer=defer)
            if result.outcome is Outcome.NEWER and table.outcome is not Outcome.NEWER:
                log.info("%s: left alone, as a newer leafprobe published its readers", result.label)
            table.outcome = result.outcome
            self._announce(result)

    def _count_sweeps(self, session: Session) -> None:
        counted = set()
        for table in self._tables:
            if not (entry := table.entry) or table.backoff.failures:
                continue
            # Entries on one column have the same counters, and one warning does for all.
            column = (entry.table.oid, entry.config.id, *entry.config.scope)
            if column not in counted:
                counted.add(column)
                with self._attempt(session, table.counting, _COUNT_TIMEOUT):
                    table.alarm.look(session, entry)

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
        log.info("listening to the event trigger")
        return True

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


@dataclass
class Trend:
    """The rates of one entry, period by period."""

    calm: deque[float] = field(default_factory=lambda: deque(maxlen=_CALM_PERIODS))
    latest: deque[float] = field(default_factory=lambda: deque(maxlen=_IN_A_ROW))
    reported: float | None = None  # the rate in the last warning, while that stands

    def add(self, rate: float) -> tuple[float, float] | None:
        """The rates before and after, if they have just jumped or are just back to normal."""
        self.latest.append(rate)
        normal = statistics.median_low(self.calm or [rate])
        level = normal if self.reported is None else self.reported
        present = statistics.median(self.latest)
        if len(self.latest) == _IN_A_ROW and min(self.latest) >= _jump_from(level):
            self.reported = present
            return level, present
        if self.reported is None:
            if rate < _jump_from(normal):
                self.calm.append(rate)
        # Half, so that a rate which hovers at the threshold is not reported over and over.
        elif max(self.latest) < _jump_from(normal) / 2:
            self.reported = None
            return level, present
        return None


def _jump_from(rate: float) -> float:
    return max(_FEWEST_SWEEPS, _JUMP_FACTOR * rate)


@dataclass
class _SweepAlarm:
    """It goes by fruitless scans: the bound on sweeps also rises with hits on random ids."""

    meter: Meter | None = None  # to be cleared when the catalog changes
    last: Counters | None = None  # to be cleared for a new connection, perhaps to another server
    trend: Trend = field(default_factory=Trend)

    def look(self, session: Session, entry: LocatedEntry) -> None:
        with session.transaction():
            self.meter = self.meter or Meter.of(Catalog(session), entry)
            now = self.meter.read(session)
        before, self.last = self.last, now
        seen = before and traffic.measure(self.meter, now, before)
        if not seen or seen.fruitless is None or not seen.seconds or seen.seconds < 0:
            return
        if change := self.trend.add(seen.fruitless / seen.seconds):
            self._say(entry, *change)

    def _say(self, entry: LocatedEntry, before: float, after: float) -> None:
        subject = entry.config.label
        if self.trend.reported is None:
            log.info("%s: sweeps are back to normal, at about %.1f a second", subject, after)
            return
        remedy = (
            "run leafprobe status to check the seals"
            if entry.config.seal
            else "if these are reads of absent or random ids, set seal = true"
        )
        log.warning(
            "%s: sweeps have jumped from about %.1f to %.1f a second; %s; "
            "leafprobe advise finds plain statements that visit every leaf",
            *(subject, before, after, remedy),
        )
