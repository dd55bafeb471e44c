"""Building missing indexes on the side, for the watcher and the start-up hook."""

import logging
import threading
from collections import Counter
from dataclasses import dataclass, field

from leafprobe.config import Config
from leafprobe.database import Deadline
from leafprobe.errors import LeafprobeError
from leafprobe.indexes.converge import TIMEOUT, Run
from leafprobe.indexes.planning import Drop

log = logging.getLogger("leafprobe")

_RETRY_AFTER = 60


@dataclass
class Keeper:
    """It drops only invalid leftovers: in a rolling deploy, two configs must not fight."""

    dsn: str | None
    config: Config
    stop: threading.Event = field(default_factory=threading.Event)
    wake: threading.Event = field(default_factory=threading.Event)
    _failures: Counter[tuple[int, str]] = field(default_factory=Counter)
    _said: set[str] = field(default_factory=set)

    def start(self, *, once: bool = False) -> threading.Thread:
        work = self._pass if once else self._follow
        thread = threading.Thread(target=work, name="leafprobe-indexes", daemon=True)
        thread.start()
        return thread

    def _follow(self) -> None:
        settled = True
        while True:
            # A change wakes it. Work that is left over is also taken up again by the clock.
            woken = self.wake.wait(_RETRY_AFTER)
            self.wake.clear()
            if self.stop.is_set():
                return
            if woken or not settled:
                settled = self._pass()

    def _pass(self) -> bool:
        settled = True
        # One entry at a time, so that a table that is missing does not hold up the others.
        parts = [Config(tables=[table]) for table in self.config.tables]
        for part in [*parts, *(Config(indexes=[entry]) for entry in self.config.indexes)]:
            run = Run(self.dsn, Deadline(TIMEOUT, self.stop), self._failures, logging.DEBUG)
            try:
                actions = run.carry_out(run.plan(part, Drop.INVALID)[0])
            except LeafprobeError as error:
                self._warn_once(f"indexes: {error.message}")
                settled = False
                continue
            settled &= all(action.outcome == "done" for action in actions)
            for action in actions:
                if action.outcome == "done":
                    log.info("%s", action.summary())
                elif action.outcome == "failed":
                    self._warn_once(action.summary())
        return settled

    def _warn_once(self, message: str) -> None:
        if message not in self._said and not self.stop.is_set():
            self._said.add(message)
            log.warning("%s", message)
