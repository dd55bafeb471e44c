"""`index` and `index_status`: bringing every leaf to its indexes, and saying how far that is."""

import logging
import time
from collections import Counter
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.config import Config, ConfigSource, load
from leafprobe.database import LONG_TIMEOUT, Deadline, Session, connect, transact
from leafprobe.database.deadline import in_background
from leafprobe.database.errors import first_line
from leafprobe.errors import BusyError, ConfigError, DatabaseError, DeadlineError, log
from leafprobe.indexes import steps
from leafprobe.indexes.steps import Drop, IndexInventory, IndexStep, Job
from leafprobe.sqltext.names import Name

_ATTEMPTS = 3
_CLAIMS = int.from_bytes(b"lpix")
_POLL = 0.1
_REPORT_EVERY = 2


@dataclass(frozen=True)
class Action:
    leaf: str
    index: str
    sql: str
    reason: str  # missing, invalid, replaced or undeclared
    outcome: str  # planned, done, failed or skipped
    detail: str = ""

    def summary(self) -> str:
        """One line for a log."""
        if self.outcome != "done":
            return f"{self.leaf}: {self.outcome} {self.index}: {self.detail}"
        if self.reason == "missing":
            return f"{self.leaf}: built {self.index}"
        return f"{self.leaf}: dropped {self.index}, which was {self.reason}"


@dataclass(frozen=True)
class Indexing:
    actions: tuple[Action, ...]
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return all(action.outcome != "failed" for action in self.actions)


def index(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    dry_run: bool = False,
    prune: bool = False,
    everywhere: bool = False,
    timeout: float = LONG_TIMEOUT,
) -> Indexing:
    """Build what is missing and repair what is invalid, without blocking writes.

    A build that fails does not stop the others; see `Indexing.ok`.
    """
    if everywhere and not prune:
        raise ConfigError("--all goes with --prune", "add --prune, or leave it out")
    run = IndexRun(dsn, Deadline(timeout))
    work, warnings = run.plan(load(config), Drop.UNDECLARED if prune else Drop.REPLACED, everywhere)
    if dry_run:
        actions = [_action(step, "planned") for job in work for step in job.steps]
    else:
        actions = run.carry_out(work)
    return Indexing(tuple(actions), tuple(warnings))


@dataclass(frozen=True)
class IndexRun:
    dsn: str | None
    deadline: Deadline
    # By leaf and statement. A watcher keeps these from run to run, so as to give up in the end.
    failures: Counter[tuple[int, str]] = field(default_factory=Counter)
    progress_level: int = logging.INFO

    def plan(
        self, config: Config, drop: Drop, everywhere: bool = False
    ) -> tuple[list[Job], list[str]]:
        work = partial(steps.plan_jobs, config=config, drop=drop, everywhere=everywhere)
        return transact(self.dsn, self.deadline, work, rollback=True)

    def carry_out(self, work: list[Job]) -> list[Action]:
        work = [job for job in work if any(self.hopeful(job, step) for step in job.steps)]
        if not work:
            return []
        actions = []
        with (
            connect(self.dsn, self.deadline) as overseer,
            connect(self.dsn, self.deadline) as worker,
        ):
            with worker.transaction():
                if worker.direct():
                    worker.rows("indexes/untimed")
            for n, job in enumerate(work, 1):
                label = f"leaf {n} of {len(work)}, {job.leaf.name}"
                actions += _Builder(self, overseer, worker, job, label).carry_out()
        return actions

    def hopeful(self, job: Job, step: IndexStep) -> bool:
        return self.failures[job.leaf.oid, step.sql] < _ATTEMPTS


@dataclass(frozen=True)
class _Builder:
    """One leaf's job. The worker runs the DDL, and the overseer holds the claim and watches.

    It takes two: a concurrent build runs in no transaction, and a pooler allows no session lock.
    """

    run: IndexRun
    overseer: Session
    worker: Session
    job: Job
    label: str
    actions: list[Action] = field(default_factory=list)

    def carry_out(self) -> list[Action]:
        for _ in range(_ATTEMPTS):
            try:
                with self.overseer.transaction():
                    self._take_steps()
                return self.actions
            except BusyError as error:
                cause = error.message
                self._report(cause)
                self.run.deadline.sleep(1)
        self._give_up("failed", cause)
        return self.actions

    def _take_steps(self) -> None:
        """Look again before each step: the last may have failed, or met more than its own want."""
        job, oid, drop = self.job, self.job.leaf.oid, self.job.drop
        tried: set[str] = set()
        # The claim lasts until the overseer's transaction ends.
        while (leaf := self.overseer.rows("indexes/claim", oid, _CLAIMS)) and leaf[0].claimed:
            with self.overseer.block(rollback=True):
                present = Catalog(self.overseer, whole_indexes=True).indexes([oid])[oid]
            name = Name(leaf[0].nspname, leaf[0].relname)
            due = steps.leaf_steps(name, job.wants, present, drop, job.taken)
            step = next((s for s in due if s.sql not in tried and self.run.hopeful(job, s)), None)
            if step is None:
                return
            tried.add(step.sql)
            self.actions.append(self._attempt(step))
            if step.definition and self.actions[-1].outcome == "failed":
                # Its leftover goes at once, as it slows writes. What it was to replace stays.
                tried.discard(IndexStep(step.leaf, step.index, None, "invalid").sql)
                drop = Drop.INVALID
        self._give_up("skipped", "a build is running on the leaf" if leaf else "the leaf has gone")

    def _attempt(self, step: IndexStep) -> Action:
        """Raises BusyError if it gave way to DDL, behind which all reads and writes would queue."""
        self._report(f"{'building' if step.definition else 'dropping'} {step.index}")
        self.overseer.rows("indexes/let_go")
        work = in_background("index", partial(self._execute, step))
        try:
            gave_way = self._oversee(work)
        finally:
            # A cancel request that arrives before its statement does is lost. Past the deadline,
            # the worker's watchdog cuts the line.
            while not work.done():
                self.worker.cancel()
                wait([work], _POLL)
        if not (error := work.exception()):
            return _action(step, "done")
        if gave_way:
            raise BusyError("gave way to DDL on the leaf")
        ends_the_run = isinstance(error, DeadlineError) or self.worker.connection.closed
        if ends_the_run or not isinstance(error, DatabaseError):
            raise error
        if not self.overseer.rows("indexes/claim", self.job.leaf.oid, _CLAIMS):
            return _action(step, "skipped", "the leaf has gone")
        self.run.failures[self.job.leaf.oid, step.sql] += 1
        return _action(step, "failed", error.message)

    def _execute(self, step: IndexStep) -> None:
        try:
            with self.worker.guarded():
                self.worker.execute(step.sql)
        except DatabaseError as error:
            # Someone's cancel request, or a timeout of the role, ends this build and not the run.
            cause = error.__cause__
            if isinstance(cause, psycopg.errors.QueryCanceled) and self.worker.deadline.remaining:
                raise DatabaseError(first_line(cause)) from cause
            raise

    def _oversee(self, work: Future[None]) -> bool:
        next_report = time.monotonic() + _REPORT_EVERY
        while not wait([work], _POLL).done:
            progress = self.overseer.row("indexes/progress", self.job.leaf.oid)
            self.overseer.rows("indexes/let_go")
            if progress.in_the_way:
                return True
            if time.monotonic() > next_report:
                next_report += _REPORT_EVERY
                phase = progress.phase or "waiting for other transactions"
                if progress.waiting_for:
                    phase += f": the transaction of process {progress.waiting_for}"
                elif progress.percent is not None:
                    phase += f", {progress.percent}%"
                self._report(phase)
        return False

    def _give_up(self, outcome: str, detail: str) -> None:
        reported = {action.sql for action in self.actions}
        rest = (step for step in self.job.steps if step.sql not in reported)
        self.actions.extend(_action(step, outcome, detail) for step in rest)

    def _report(self, progress: str) -> None:
        log.log(self.run.progress_level, "%s: %s", self.label, progress)


def _action(step: IndexStep, outcome: str, detail: str = "") -> Action:
    return Action(str(step.leaf), str(step.index), step.sql, step.reason, outcome, detail)


@dataclass(frozen=True)
class Coverage:
    name: str
    definition: str
    covered: int  # leaves that have a valid one
    invalid: int  # leftovers of ours, and builds under way
    bytes: int
    scans: int


@dataclass(frozen=True)
class IndexStatus:
    table: str
    leaves: int
    indexes: tuple[Coverage, ...]
    surplus: tuple[Coverage, ...]  # ours that are replaced or no longer declared
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return all(index.covered == self.leaves and not index.invalid for index in self.indexes)


def index_status(
    dsn: str | None = None, config: ConfigSource = None, *, timeout: float = 60
) -> list[IndexStatus]:
    """Coverage, validity, size and scans of each required and declared index."""
    loaded = load(config)

    def work(session: Session) -> list[IndexStatus]:
        return read_index_status(Catalog(session, whole_indexes=True), loaded)

    return transact(dsn, Deadline(timeout), work, rollback=True)


def read_index_status(catalog: Catalog, config: Config) -> list[IndexStatus]:
    inventories = steps.take_inventories(catalog, config, lenient=True)
    return [_status(catalog.session, str(table.name), own) for table, own in inventories.items()]


def _status(session: Session, table: str, inventory: IndexInventory) -> IndexStatus:
    def coverage(name: str, definition: str, found: list[LeafIndex], invalid: int) -> Coverage:
        usage = session.row("indexes/usage", [index.oid for index in found])
        return Coverage(name, definition, len(found), invalid, usage.bytes, usage.scans)

    wants, by_leaf, indexes = inventory.wants.values(), inventory.leaves.values(), []
    invalid = [steps.tag_in(index.name.name) for own in by_leaf for index in own if not index.valid]
    for want in wants:
        found = [index for own in by_leaf if (index := steps.cover(want, own))]
        leftovers = invalid.count(steps.definition_tag(want.name))
        indexes.append(coverage(want.name, want.definition, found, leftovers))
    spare = {i: why for own in by_leaf for i, why in steps.surplus(wants, own).items()}
    extra = [
        coverage(kind.name.lower(), "", found, 0)
        for kind in (Drop.REPLACED, Drop.UNDECLARED)
        if (found := [index for index, why in spare.items() if why is kind])
    ]
    return IndexStatus(table, len(by_leaf), tuple(indexes), tuple(extra), tuple(inventory.warnings))
