"""`index`: bringing every leaf to the indexes that it should have."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from leafprobe.config import Config, ConfigSource, load
from leafprobe.database import Deadline, connect, transact
from leafprobe.errors import BusyError, ConfigError, DatabaseError, DeadlineError
from leafprobe.indexes.builder import Builder
from leafprobe.indexes.steps import Drop, IndexStep, Job, leaf_steps, plan_jobs

log = logging.getLogger("leafprobe")

TIMEOUT = 6 * 3600
_ATTEMPTS = 3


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
    timeout: float = TIMEOUT,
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
        work = partial(plan_jobs, config=config, drop=drop, everywhere=everywhere)
        return transact(self.dsn, self.deadline, work, rollback=True)

    def carry_out(self, work: list[Job]) -> list[Action]:
        work = [job for job in work if any(self._hopeful(job, step) for step in job.steps)]
        if not work:
            return []
        actions = []
        with (
            connect(self.dsn, self.deadline) as overseer,
            connect(self.dsn, self.deadline) as worker,
        ):
            builder = Builder(overseer, worker, self.progress_level)
            builder.prepare()
            for n, job in enumerate(work, 1):
                actions += self._patiently(
                    builder, job, f"leaf {n} of {len(work)}, {job.leaf.name}"
                )
        return actions

    def _hopeful(self, job: Job, step: IndexStep) -> bool:
        return self.failures[job.leaf.oid, step.sql] < _ATTEMPTS

    def _patiently(self, builder: Builder, job: Job, label: str) -> list[Action]:
        actions: list[Action] = []
        for _ in range(_ATTEMPTS):
            try:
                with builder.overseer.transaction():
                    self._work(builder, job, label, actions)
                return actions
            except BusyError as error:
                cause = error.message
                log.log(self.progress_level, "%s: %s", label, cause)
                self.deadline.stop.wait(min(1, self.deadline.remaining))
        return actions + _rest(job, actions, "failed", cause)

    def _work(self, builder: Builder, job: Job, label: str, actions: list[Action]) -> None:
        """Look again before each step: the last may have failed, or met more than its own want."""
        oid, drop = job.leaf.oid, job.drop
        tried: set[str] = set()
        while (claim := builder.claim(oid)) and claim.granted:
            steps = leaf_steps(claim.name, job.wants, builder.indexes(oid), drop, job.taken)
            step = next((s for s in steps if s.sql not in tried and self._hopeful(job, s)), None)
            if step is None:
                return
            tried.add(step.sql)
            actions.append(self._attempt(builder, job, step, label))
            if step.definition and actions[-1].outcome == "failed":
                # Its leftover goes at once, as it slows writes. What it was to replace stays.
                tried.discard(IndexStep(step.leaf, step.index, None, "invalid").sql)
                drop = Drop.INVALID
        cause = "a build is running on the leaf" if claim else "the leaf has gone"
        actions += _rest(job, actions, "skipped", cause)

    def _attempt(self, builder: Builder, job: Job, step: IndexStep, label: str) -> Action:
        try:
            builder.run(job.leaf.oid, step, label)
        except DatabaseError as error:
            if isinstance(error, DeadlineError) or builder.worker.connection.closed:
                raise
            if builder.claim(job.leaf.oid) is None:
                return _action(step, "skipped", "the leaf has gone")
            self.failures[job.leaf.oid, step.sql] += 1
            return _action(step, "failed", error.message)
        return _action(step, "done")


def _rest(job: Job, actions: list[Action], outcome: str, detail: str) -> list[Action]:
    reported = {action.sql for action in actions}
    return [_action(step, outcome, detail) for step in job.steps if step.sql not in reported]


def _action(step: IndexStep, outcome: str, detail: str = "") -> Action:
    return Action(str(step.leaf), str(step.index), step.sql, step.reason, outcome, detail)
