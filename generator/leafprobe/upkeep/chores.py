"""Work that can take hours, and so runs beside a watcher in a thread of its own."""

import logging
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from leafprobe.config import Config

log = logging.getLogger("leafprobe")

_RETRY_AFTER = 60
_LONGEST_PAUSE = 3600


@dataclass
class Chore(ABC):
    dsn: str | None
    config: Config
    stop: threading.Event = field(default_factory=threading.Event)
    wake: threading.Event = field(default_factory=threading.Event)
    next_look: float | None = None  # seconds after a pass, if only time will make work due
    _said: set[str] = field(default_factory=set)

    def start(self, *, once: bool = False) -> threading.Thread:
        work = self._pass if once else self._follow
        thread = threading.Thread(target=work, name=f"leafprobe-{type(self).__name__}", daemon=True)
        thread.start()
        return thread

    @abstractmethod
    def _pass(self) -> bool:
        """Whether all is done."""

    def _follow(self) -> None:
        settled = True
        while True:
            # A change wakes it. Work that is left over is also taken up again by the clock.
            pauses = [self.next_look, None if settled else _RETRY_AFTER]
            self.wake.wait(min(filter(None, (*pauses, _LONGEST_PAUSE))))
            self.wake.clear()
            if self.stop.is_set():
                return
            settled = self._pass()

    def _warn_once(self, message: str) -> None:
        if message not in self._said and not self.stop.is_set():
            self._said.add(message)
            log.warning("%s", message)
