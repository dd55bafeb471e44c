"""Trying again after a failure, without flooding the server or the log."""

import logging
import random
import time
from dataclasses import dataclass

from leafprobe.errors import LeafprobeError

log = logging.getLogger("leafprobe")

_LONGEST_PAUSE = 30


@dataclass
class Backoff:
    """Spaces out attempts after a failure, and reports each cause once."""

    subject: str
    failures: int = 0
    due: float = 0
    cause: str = ""

    def failed(self, error: Exception) -> None:
        pause = min(_LONGEST_PAUSE, 0.5 * 2 ** min(self.failures, 10))
        self.failures += 1
        self.due = time.monotonic() + pause * random.uniform(0.5, 1)
        expected = isinstance(error, LeafprobeError)
        cause = " ".join(str(error).replace("\nhint:", ";").split())
        if cause != self.cause:
            log.warning("%s: will try again: %s", self.subject, cause, exc_info=not expected)
        self.cause = cause

    def passed(self) -> None:
        if self.failures:
            log.info("%s: recovered", self.subject)
        self.failures, self.cause = 0, ""
