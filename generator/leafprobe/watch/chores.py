"""Work that can take hours, and so runs beside a watcher in a thread of its own."""

import logging
import math
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from leafprobe.catalog.entries import locate
from leafprobe.config import Config, Table
from leafprobe.database import Deadline, connect
from leafprobe.errors import LeafprobeError
from leafprobe.indexes.index import TIMEOUT as INDEX_TIMEOUT
from leafprobe.indexes.index import IndexRun
from leafprobe.indexes.steps import Drop
from leafprobe.readers import enforcement
from leafprobe.readers.publish import Publication, catch_up, inspect_readers
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.seals.seal import TIMEOUT as SEAL_TIMEOUT
from leafprobe.seals.seal import SealRun
from leafprobe.sqltext.names import configured_label

log = logging.getLogger("leafprobe")

_RETRY_AFTER = 60
_LONGEST_PAUSE = 3600
_SOONEST = 1
_CHECK_TIMEOUT = 24 * 3600  # a check may read the whole table
_AFTER_A_FAILURE = 900


@dataclass
class Chore(ABC):
    dsn: str | None
    config: Config
    stop: threading.Event = field(default_factory=threading.Event)
    wake: threading.Event = field(default_factory=threading.Event)
    next_look: float | None = None  # seconds after a pass, if only time will make work due
    _said: set[str] = field(default_factory=set)

    def start(self, *, once: bool = False) -> threading.Thread:
        work = self._pass if once else self._follow
        thread = threading.Thread(target=work, name=f"leafprobe-{type(self).__name__}", daemon=True)
        thread.start()
        return thread

    @abstractmethod
    def _pass(self) -> bool:
        """Whether all is done."""

    def _follow(self) -> None:
        settled = True
        while True:
            # A change wakes it. Work that is left over is also taken up again by the clock.
            pauses = [self.next_look, None if settled else _RETRY_AFTER]
            self.wake.wait(min(filter(None, (*pauses, _LONGEST_PAUSE))))
            self.wake.clear()
            if self.stop.is_set():
                return
            settled = self._pass()

    def _warn_once(self, message: str) -> None:
        if message not in self._said and not self.stop.is_set():
            self._said.add(message)
            log.warning("%s", message)


@dataclass(kw_only=True)
class SealChore(Chore):
    """It goes by the installed config, so that two watchers do not fight."""

    timeout: float  # for a publication
    report: Callable[[Publication], object]

    def _pass(self) -> bool:
        settled, self.next_look = True, None
        for table in self.config.tables:
            label = configured_label(table.name, table.prefix)
            try:
                settled &= not table.seal or self._seal(table, label)
            except Exception as error:
                cause = error.message if isinstance(error, LeafprobeError) else repr(error)
                self._warn_once(f"{label}: seals: {cause}")
                settled = False
        return settled

    def _seal(self, table: Table, label: str) -> bool:
        with connect(self.dsn, Deadline(SEAL_TIMEOUT, self.stop)) as session:
            installed = session.transact(
                lambda: inspect_readers(session, locate(session, table), defer=True)
            )
            if not installed.entry.config.seal:
                return True

            def publish() -> None:
                whole, session.deadline = session.deadline, Deadline(self.timeout, self.stop)
                self.report(session.deadline.retry(partial(catch_up, session, table, defer=True)))
                session.deadline = whole

            run = SealRun(session, installed.entry, self.dsn, publish, unasked=True)
            run.carry_out()
            if run.next_look is not None:
                self.next_look = min(self.next_look or math.inf, max(_SOONEST, run.next_look))
            if sealed := sum(leaf.outcome == "sealed" for leaf in run.leaves):
                log.info("%s: sealed %d of its leaves", label, sealed)
            failed = [f"{x.leaf}: not sealed: {x.detail}" for x in run.leaves if x.detail]
            for message in (*run.warnings, *failed):
                self._warn_once(f"{label}: {message}")
        return not failed


@dataclass
class IndexChore(Chore):
    """It drops only invalid leftovers: in a rolling deploy, two configs must not fight."""

    _failures: Counter[tuple[int, str]] = field(default_factory=Counter)

    def _pass(self) -> bool:
        settled = True
        # One entry at a time, so that a table that is missing does not hold up the others.
        parts = [Config(tables=[table]) for table in self.config.tables]
        for part in [*parts, *(Config(indexes=[entry]) for entry in self.config.indexes)]:
            run = IndexRun(
                self.dsn, Deadline(INDEX_TIMEOUT, self.stop), self._failures, logging.DEBUG
            )
            try:
                actions = run.carry_out(run.plan(part, Drop.INVALID)[0])
            except LeafprobeError as error:
                self._warn_once(f"indexes: {error.message}")
                settled = False
                continue
            settled &= all(action.outcome == "done" for action in actions)
            for action in actions:
                if action.outcome == "done":
                    log.info("%s", action.summary())
                elif action.outcome == "failed":
                    self._warn_once(action.summary())
        return settled


class CheckChore(Chore):
    """Checks the rows of an enforced id that its trigger has not seen."""

    def _pass(self) -> bool:
        self.next_look = None
        for table in self.config.tables:
            try:
                if table.enforced:
                    self._check(table)
            except LeafprobeError as error:
                self._warn_once(error.message)
                self.next_look = _AFTER_A_FAILURE
        return True

    def _check(self, table: Table) -> None:
        with connect(self.dsn, Deadline(_CHECK_TIMEOUT, self.stop)) as session:
            installed = session.transact(
                lambda: InstalledReaders.read(session, locate(session, table))
            )
            if not (installed.stamp and installed.stamp.config.enforced):
                return
            if count := enforcement.check_rows(session, installed.entry):
                log.info("%s: checked the ids of new leaves: %d", installed.entry.table.name, count)
