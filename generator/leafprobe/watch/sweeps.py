"""For `watch`: noticing that sweeps have jumped, and that they are back to normal."""

import logging
import statistics
from collections import deque
from dataclasses import dataclass, field

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.commands.stats import traffic
from leafprobe.commands.stats.traffic import Counters, Meter
from leafprobe.database import Session
from leafprobe.sqltext.names import label

log = logging.getLogger("leafprobe")

_FACTOR = 5
_FEWEST = 1.0  # sweeps a second that are worth a warning
# One burst, such as the spot checks of a publication, can fall into two periods but not three.
_IN_A_ROW = 3
_REMEMBERED = 30


@dataclass
class Trend:
    """The rates of one entry, period by period."""

    calm: deque[float] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    latest: deque[float] = field(default_factory=lambda: deque(maxlen=_IN_A_ROW))
    reported: float | None = None  # the rate in the last warning, while that stands

    def add(self, rate: float) -> tuple[float, float] | None:
        """The rates before and after, if they have just jumped or are just back to normal."""
        self.latest.append(rate)
        normal = statistics.median_low(self.calm or [rate])
        level = normal if self.reported is None else self.reported
        present = statistics.median(self.latest)
        if len(self.latest) == _IN_A_ROW and min(self.latest) >= _jump_from(level):
            self.reported = present
            return level, present
        if self.reported is None:
            if rate < _jump_from(normal):
                self.calm.append(rate)
        # Half, so that a rate which hovers at the threshold is not reported over and over.
        elif max(self.latest) < _jump_from(normal) / 2:
            self.reported = None
            return level, present
        return None


def _jump_from(rate: float) -> float:
    return max(_FEWEST, _FACTOR * rate)


@dataclass
class SweepAlarm:
    """It goes by fruitless scans: the bound on sweeps also rises with hits on random ids."""

    meter: Meter | None = None  # to be cleared when the catalog changes
    last: Counters | None = None  # to be cleared for a new connection, perhaps to another server
    trend: Trend = field(default_factory=Trend)

    def look(self, session: Session, entry: LocatedEntry) -> None:
        with session.transaction():
            self.meter = self.meter or Meter.of(Catalog(session), entry)
            now = self.meter.read(session)
        before, self.last = self.last, now
        seen = before and traffic.measure(self.meter, now, before)
        if not seen or seen.fruitless is None or not seen.seconds or seen.seconds < 0:
            return
        if change := self.trend.add(seen.fruitless / seen.seconds):
            self._say(entry, *change)

    def _say(self, entry: LocatedEntry, before: float, after: float) -> None:
        subject = label(str(entry.table.name), entry.prefix)
        if self.trend.reported is None:
            log.info("%s: sweeps are back to normal, at about %.1f a second", subject, after)
            return
        remedy = (
            "run leafprobe status to check the seals"
            if entry.config.seal
            else "if these are reads of absent or random ids, set seal = true"
        )
        log.warning(
            "%s: sweeps have jumped from about %.1f to %.1f a second; %s; "
            "leafprobe advise finds plain statements that visit every leaf",
            *(subject, before, after, remedy),
        )
