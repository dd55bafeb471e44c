"""Working on one leaf: one connection runs the DDL, and another holds the claim and watches."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import NamedTuple

import psycopg

from leafprobe.catalog import indexes as catalog_indexes
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.database import Session
from leafprobe.database.errors import first_line
from leafprobe.errors import BusyError, DatabaseError
from leafprobe.indexes.steps import IndexStep
from leafprobe.sqltext.names import Name

log = logging.getLogger("leafprobe")

_CLAIMS = int.from_bytes(b"lpix")
_POLL = 0.1
_REPORT_EVERY = 2


class Claim(NamedTuple):
    name: Name
    granted: bool


@dataclass(frozen=True)
class Builder:
    """A concurrent build runs outside any transaction, and a pooler allows no session lock."""

    overseer: Session
    worker: Session
    progress_level: int

    def prepare(self) -> None:
        with self.worker.transaction():
            if self.worker.direct():
                self.worker.rows("indexes/untimed")

    def claim(self, leaf: int) -> Claim | None:
        """Lasts until the overseer's transaction ends. None if the leaf has gone."""
        rows = self.overseer.rows("indexes/claim", leaf, _CLAIMS)
        return Claim(Name(rows[0].nspname, rows[0].relname), rows[0].claimed) if rows else None

    def indexes(self, leaf: int) -> list[LeafIndex]:
        with self.overseer.block(rollback=True):
            return catalog_indexes.read(self.overseer, [leaf], in_full=True)[leaf]

    def run(self, leaf: int, step: IndexStep, label: str) -> None:
        """Raises BusyError if it gave way to DDL, behind which all reads and writes would queue."""
        verb = "building" if step.definition else "dropping"
        log.log(self.progress_level, "%s: %s %s", label, verb, step.index)
        self.overseer.rows("indexes/let_go")
        work: Future[None] = Future()
        # An executor's thread would keep the process from exiting until the build had ended.
        threading.Thread(target=self._execute, args=(step, work), daemon=True).start()
        try:
            gave_way = self._oversee(leaf, label, work)
        finally:
            # A cancel request that arrives before its statement does is lost. Past the deadline,
            # the worker's watchdog cuts the line.
            while not work.done():
                self.worker.cancel()
                wait([work], _POLL)
        if gave_way and work.exception():
            raise BusyError("gave way to DDL on the leaf")
        work.result()

    def _execute(self, step: IndexStep, work: Future[None]) -> None:
        try:
            with self.worker.guarded():
                self.worker.execute(step.sql)
        except Exception as error:
            # Someone's cancel request, or a timeout of the role, ends this build and not the run.
            cause = error.__cause__
            if isinstance(cause, psycopg.errors.QueryCanceled) and self.worker.deadline.remaining:
                error = DatabaseError(first_line(cause))
            work.set_exception(error)
        else:
            work.set_result(None)

    def _oversee(self, leaf: int, label: str, work: Future[None]) -> bool:
        next_report = time.monotonic() + _REPORT_EVERY
        while not wait([work], _POLL).done:
            progress = self.overseer.row("indexes/progress", leaf)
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
                log.log(self.progress_level, "%s: %s", label, phase)
        return False
