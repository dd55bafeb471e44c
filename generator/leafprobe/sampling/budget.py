"""Reading that is optional: it takes little time and few locks, and gives up rather than fail."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import psycopg
from psycopg.pq import TransactionStatus

from leafprobe.database import Row, Session
from leafprobe.database.failures import first_line
from leafprobe.database.session import milliseconds
from leafprobe.sampling.places import Place

log = logging.getLogger("leafprobe")

_LEAVES_AT_ONCE = 32
_LOCK_TIMEOUT = "20ms"
_FAILURES = 12
_SHARE_OF_DEADLINE = 0.1
# The savepoint's rollback runs under the statement's timeout, and must not be cut short.
_SHORTEST = 0.2


class Limits(NamedTuple):
    seconds: float
    leaves: int  # to look ids up in
    pages: int  # to read from leaves that have no index on the id


PUBLICATION = Limits(seconds=2, leaves=256, pages=2_000)
PROPOSAL = Limits(seconds=5, leaves=1_000, pages=20_000)


class Budget:
    def __init__(self, session: Session, limits: Limits, row_security: bool) -> None:
        self.session = session
        self.limits = limits
        self.trouble: str | None = None  # why something was left unread
        seconds = min(limits.seconds, session.deadline.remaining * _SHARE_OF_DEADLINE)
        self._end = time.monotonic() + seconds
        self._failures = 0
        self._settings = {"lock_timeout": _LOCK_TIMEOUT, "enable_partition_pruning": "on"}
        # A policy's own functions would cache their plans under these.
        if not row_security:
            self._settings |= {"enable_seqscan": "off", "enable_bitmapscan": "off"}

    def read(self, sql: str, *values: object) -> list[Row] | None:
        """None if it failed, or if the budget is spent."""
        if self._spent():
            return None
        timeout = milliseconds(max(_SHORTEST, self._end - time.monotonic()))
        try:
            with self.session.scratch(**self._settings, statement_timeout=timeout):
                return self.session.execute(sql, *values)
        except psycopg.Error as error:
            status = self.session.connection.info.transaction_status
            if status != TransactionStatus.INTRANS or not self.session.deadline.remaining:
                raise
            log.debug("a spot check left something out: %s", first_line(error))
            self._failures += 1
            self.trouble = self.trouble or first_line(error)
            return None

    def read_places(
        self, places: Iterable[Place], sql: Callable[[Sequence[Place]], str], *values: object
    ) -> Iterator[tuple[list[Place], list[Row]]]:
        """A few leaves at a time. A batch that fails is halved, to get around a locked leaf."""
        batches = list(_batches(places))[::-1]
        while batches and not self._spent():
            batch = batches.pop()
            if (rows := self.read(sql(batch), *values)) is not None:
                yield batch, rows
            elif half := len(batch) // 2:
                batches += [batch[half:], batch[:half]]

    def extend(self) -> None:
        """Allow for a last, small step, without which the earlier ones would be wasted."""
        self._end = max(self._end, time.monotonic() + _SHORTEST)
        self._failures = min(self._failures, _FAILURES - 2)

    def _spent(self) -> bool:
        if time.monotonic() > self._end or self.session.deadline.remaining < 5 * _SHORTEST:
            self.trouble = self.trouble or "time ran out"
            return True
        return self._failures >= _FAILURES


def _batches(places: Iterable[Place]) -> Iterator[list[Place]]:
    batch: list[Place] = []
    for place in places:
        if batch and sum(len(p.leaves) for p in (*batch, place)) > _LEAVES_AT_ONCE:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch
