"""Keeping out of others' way: no query should have to wait behind a sealer."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import psycopg

from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import BusyError, DeadlineError, LeafprobeError
from leafprobe.sqltext.names import some

log = logging.getLogger("leafprobe")

_T = TypeVar("_T")
_POLL = 0.25
_LONGEST_PAUSE = 8
_EVERY = 0.2


class _Holder(NamedTuple):
    virtualtransaction: str
    pid: int | None
    known: str  # its role, program and state
    relation: str

    def __str__(self) -> str:
        who = f"the server process {self.pid}" if self.pid else "a prepared transaction"
        return f"{who}{self.known and f' ({self.known})'}, which holds {self.relation}"


def transact_when_free(session: Session, work: Callable[[], _T], relations: Sequence[int]) -> _T:
    """Like `Session.transact`, but it tries again only once those in its way have ended."""
    cause, pause = "", _POLL

    def holders() -> list[_Holder]:
        return session.transact(lambda: session.read(_Holder, "seals/holders", list(relations)))

    try:
        while True:
            try:
                with session.transaction():
                    return work()
            except BusyError as error:
                cause = cause or error.message
            first = {holder.virtualtransaction for holder in holders()}
            session.deadline.stop.wait(min(_POLL, session.deadline.remaining))
            while left := {str(h) for h in holders() if h.virtualtransaction in first}:
                if (now := f"waiting for {some(left)}") != cause:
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


@contextmanager
def giving_way(session: Session, dsn: str | None, warn: Callable[[str], object]) -> Iterator[None]:
    """A transaction that fails as busy once someone waits for it.

    If it lasts, a second connection looks for such waiters.
    """
    done = threading.Event()
    waiters: list[int] = []

    def watch(pid: int) -> None:
        if done.wait(_EVERY):
            return
        try:
            with connect(dsn, Deadline(session.deadline.seconds, done)) as second:
                while not done.is_set():
                    with second.guarded():
                        found = second.rows("seals/waiters", pid)
                    # A cancel between two statements does nothing, so it may take several.
                    if found:
                        waiters[:] = [found[0].pid]
                        session.cancel()
                    done.wait(_EVERY)
        except LeafprobeError as error:
            if not done.is_set():
                warn(
                    "DDL may have to wait for the sealer, which needs a second connection to "
                    f"notice it: {error.message}"
                )

    with session.transaction():
        pid = session.value("seals/backend")
        thread = threading.Thread(target=watch, args=[pid], name="leafprobe-waiters", daemon=True)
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
