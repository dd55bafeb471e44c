"""Waiting for an exclusive lock outside its queue, where no query has to wait behind us."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from leafprobe.database import Row, Session
from leafprobe.errors import BusyError, DeadlineError
from leafprobe.sqltext.names import some

log = logging.getLogger("leafprobe")

_T = TypeVar("_T")
_POLL = 0.25
_LONGEST_PAUSE = 8


def transact(session: Session, work: Callable[[], _T], relations: Sequence[int]) -> _T:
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
