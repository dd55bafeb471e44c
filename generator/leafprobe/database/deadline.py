"""A point in time after which nothing waits."""

import math
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from leafprobe.errors import BusyError, ConfigError, DeadlineError

_T = TypeVar("_T")

LONG_TIMEOUT = 6 * 3600  # for work that reads whole leaves


class TimeLeft(float):
    """Seconds that remain of a longer timeout, which is the one that a message should name."""

    given: float

    @classmethod
    def of(cls, given: float, spent: float) -> "TimeLeft":
        # A step that has begun gets a second, rather than no chance at all.
        left = cls(max(given - spent, min(given, 1)))
        left.given = given
        return left


class Deadline:
    """Expires after `seconds`, or as soon as `stop` is set."""

    def __init__(self, seconds: float, stop: threading.Event | None = None) -> None:
        self.seconds = require_positive("timeout", seconds)
        self.stop = stop or threading.Event()
        self._end = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return 0 if self.stop.is_set() else max(0, self._end - time.monotonic())

    def error(self) -> DeadlineError:
        if self.stop.is_set():
            return DeadlineError("asked to stop")
        given = self.seconds.given if isinstance(self.seconds, TimeLeft) else self.seconds
        return DeadlineError(f"gave up after {given:g} s", "allow more with --timeout")

    def check(self) -> None:
        if not self.remaining:
            raise self.error()

    def sleep(self, seconds: float) -> None:
        self.stop.wait(min(seconds, self.remaining))

    def retry(self, attempt: Callable[[], _T]) -> _T:
        """Repeat `attempt` while other sessions are in its way and time remains."""
        busy: BusyError | None = None
        while True:
            try:
                return attempt()
            except BusyError as error:
                busy = error
            except DeadlineError:
                if busy is None:
                    raise
            # The jitter keeps a fleet from coming back all at once.
            self.sleep(random.uniform(0.1, 0.5))
            if not self.remaining:
                raise BusyError(f"{self.error().message}: {busy.message}", busy.hint) from busy


def require_positive(what: str, seconds: float) -> float:
    if not (isinstance(seconds, int | float) and seconds > 0 and math.isfinite(seconds)):
        raise ConfigError(f"the {what} must be a positive number of seconds, not {seconds!r}")
    return seconds


def in_background(name: str, work: Callable[[], _T]) -> Future[_T]:
    """For work that may have to be given up. An executor's thread would be waited for at exit."""
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=f"leafprobe-{name}", daemon=True).start()
    return outcome
