"""Work that can take hours, and so runs beside a watcher in a thread of its own."""

import logging
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from leafprobe.catalog.entries import locate
from leafprobe.config import Config, Table
from leafprobe.database import LONG_TIMEOUT, Deadline, connect
from leafprobe.errors import LeafprobeError, log
from leafprobe.indexes.index import IndexRun
from leafprobe.indexes.steps import Drop
from leafprobe.readers import enforcement
from leafprobe.readers.publish import Publication, catch_up, inspect_readers
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.seals.seal import SealRun

_RETRY_AFTER = 60
_LONGEST_PAUSE = 3600
_SOONEST = 1
_CHECK_TIMEOUT = 24 * 3600  # a check may read the whole table

# The subject of its warnings, and the work, which gives the seconds until it is due again.
_ChoreJob = tuple[str, Callable[[], float]]


@dataclass
class Chore(ABC):
    dsn: str | None
    config: Config
    stop: threading.Event = field(default_factory=threading.Event)
    wake: threading.Event = field(default_factory=threading.Event)
    _said: set[str] = field(default_factory=set)
    _after_a_failure: ClassVar[float] = _RETRY_AFTER

    @abstractmethod
    def jobs(self) -> list[_ChoreJob]:
        """One for each entry, so that a table that is missing does not hold up the others."""

    def start(self, *, once: bool = False) -> threading.Thread:
        work = self._pass if once else self._follow
        thread = threading.Thread(target=work, name=f"leafprobe-{type(self).__name__}", daemon=True)
        thread.start()
        return thread

    def _follow(self) -> None:
        pause: float = _LONGEST_PAUSE
        while True:
            # A change wakes it. Work that is left over is also taken up again by the clock.
            self.wake.wait(pause)
            self.wake.clear()
            if self.stop.is_set():
                return
            pause = self._pass()

    def _pass(self) -> float:
        pause: float = _LONGEST_PAUSE
        for subject, work in self.jobs():
            try:
                pause = min(pause, work())
            except Exception as error:
                cause = error.message if isinstance(error, LeafprobeError) else repr(error)
                self._warn_once(f"{subject}: {cause}")
                pause = min(pause, self._after_a_failure)
        return pause

    def _warn_once(self, message: str) -> None:
        if message not in self._said and not self.stop.is_set():
            self._said.add(message)
            log.warning("%s", message)


@dataclass(kw_only=True)
class SealChore(Chore):
    """It goes by the installed config, so that two watchers do not fight."""

    timeout: float  # for a publication
    report: Callable[[Publication], object]

    def jobs(self) -> list[_ChoreJob]:
        return [(f"{t.label}: seals", partial(self._seal, t)) for t in self.config.tables if t.seal]

    def _seal(self, table: Table) -> float:
        with connect(self.dsn, Deadline(LONG_TIMEOUT, self.stop)) as session:
            installed = session.transact(
                lambda: inspect_readers(session, locate(session, table), defer=True)
            )
            if not installed.entry.config.seal:
                return _LONGEST_PAUSE

            def publish() -> None:
                whole, session.deadline = session.deadline, Deadline(self.timeout, self.stop)
                self.report(session.deadline.retry(partial(catch_up, session, table, defer=True)))
                session.deadline = whole

            run = SealRun(session, installed.entry, self.dsn, publish, unasked=True)
            run.carry_out()
        if sealed := sum(leaf.outcome == "sealed" for leaf in run.leaves):
            log.info("%s: sealed %d of its leaves", table.label, sealed)
        failed = [f"{x.leaf}: not sealed: {x.detail}" for x in run.leaves if x.detail]
        for message in (*run.warnings, *failed):
            self._warn_once(f"{table.label}: {message}")
        pause = _RETRY_AFTER if failed else _LONGEST_PAUSE
        next_look = run.inventory.next_look
        return pause if next_look is None else min(pause, max(_SOONEST, next_look))


@dataclass
class IndexChore(Chore):
    """It drops only invalid leftovers: in a rolling deploy, two configs must not fight."""

    _failures: Counter[tuple[int, str]] = field(default_factory=Counter)

    def jobs(self) -> list[_ChoreJob]:
        parts = [Config(tables=[table]) for table in self.config.tables]
        parts += [Config(indexes=[entry]) for entry in self.config.indexes]
        return [("indexes", partial(self._build, part)) for part in parts]

    def _build(self, part: Config) -> float:
        run = IndexRun(self.dsn, Deadline(LONG_TIMEOUT, self.stop), self._failures, logging.DEBUG)
        actions = run.carry_out(run.plan(part, Drop.INVALID)[0])
        for action in actions:
            if action.outcome == "done":
                log.info("%s", action.summary())
            elif action.outcome == "failed":
                self._warn_once(action.summary())
        return _LONGEST_PAUSE if all(a.outcome == "done" for a in actions) else _RETRY_AFTER


class CheckChore(Chore):
    """Checks the rows of an enforced id that its trigger has not seen."""

    _after_a_failure = 900

    def jobs(self) -> list[_ChoreJob]:
        return [("unique ids", partial(self._check, t)) for t in self.config.tables if t.enforced]

    def _check(self, table: Table) -> float:
        with connect(self.dsn, Deadline(_CHECK_TIMEOUT, self.stop)) as session:
            installed = session.transact(
                lambda: InstalledReaders.read(session, locate(session, table))
            )
            is_enforced = installed.stamp and installed.stamp.config.enforced
            if is_enforced and (count := enforcement.check_rows(session, installed.entry)):
                log.info("%s: checked the ids of new leaves: %d", installed.entry.table.name, count)
        return _LONGEST_PAUSE
