"""Keeping out of others' way: no query should have to wait behind a sealer."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import psycopg

from leafprobe.database import Deadline, Row, Session, connect
from leafprobe.errors import BusyError, DeadlineError, LeafprobeError
from leafprobe.sqltext.names import some

log = logging.getLogger("leafprobe")

_T = TypeVar("_T")
_POLL = 0.25
_LONGEST_PAUSE = 8
_EVERY = 0.2


def transact_when_free(session: Session, work: Callable[[], _T], relations: Sequence[int]) -> _T:
    """Like `Session.transact`, but it tries again only once those in its way have ended."""
    cause, pause = "", _POLL

    def holders(among: Sequence[Row] | None = None) -> list[Row]:
        found = session.transact(lambda: session.rows("seals/holders", list(relations)))
        earlier = {row.virtualtransaction for row in (found if among is None else among)}
        return [row for row in found if row.virtualtransaction in earlier]

    try:
        while True:
            try:
                with session.transaction():
                    return work()
            except BusyError as error:
                cause = cause or error.message
            in_the_way = holders()
            session.deadline.stop.wait(min(_POLL, session.deadline.remaining))
            while in_the_way := holders(in_the_way):
                if (now := f"waiting for {some(set(map(_describe, in_the_way)))}") != cause:
                    cause = now
                    log.warning("%s", cause)
                session.deadline.stop.wait(min(_POLL, session.deadline.remaining))
            session.deadline.stop.wait(min(pause - _POLL, session.deadline.remaining))
            pause = min(2 * pause, _LONGEST_PAUSE)
    except DeadlineError as error:
        if not cause:
            raise
        raise BusyError(
            f"{error.message}: {cause}", "end that transaction, or allow more with --timeout"
        ) from error


def _describe(row: Row) -> str:
    who = f"the server process {row.pid}" if row.pid else "a prepared transaction"
    known = ", ".join(filter(None, (row.usename, row.application_name, row.state)))
    return f"{who}{known and f' ({known})'}, which holds {row.relation}"


@dataclass(frozen=True)
class WaiterMonitor:
    session: Session
    dsn: str | None
    warn: Callable[[str], object]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """It fails as busy once someone waits for it. A long one takes a second connection."""
        done = threading.Event()
        waiters: list[int] = []
        with self.session.transaction():
            pid = self.session.row("seals/backend").pid
            thread = threading.Thread(
                target=self._watch, args=(pid, done, waiters), name="leafprobe-lookout", daemon=True
            )
            thread.start()
            try:
                yield
            except psycopg.errors.QueryCanceled as error:
                if not waiters:
                    raise
                raise BusyError(f"it gave way to the server process {waiters[0]}") from error
            finally:
                done.set()
                thread.join()

    def _watch(self, pid: int, done: threading.Event, waiters: list[int]) -> None:
        if done.wait(_EVERY):
            return
        try:
            with connect(self.dsn, Deadline(self.session.deadline.seconds, done)) as second:
                while not done.is_set():
                    with second.guarded():
                        found = second.rows("seals/waiters", pid)
                    # A cancel between two statements does nothing, so it may take several.
                    if found:
                        waiters[:] = [found[0].pid]
                        self.session.cancel()
                    done.wait(_EVERY)
        except LeafprobeError as error:
            if not done.is_set():
                self.warn(
                    "DDL may have to wait for the sealer, which needs a second connection to "
                    f"notice it: {error.message}"
                )
