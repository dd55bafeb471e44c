"""Giving way: a DROP that waits for a sealer has every query on the table queue behind it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import BusyError, LeafprobeError

_EVERY = 0.2


@dataclass(frozen=True)
class Lookout:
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
