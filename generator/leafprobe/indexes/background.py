"""Building missing indexes on the side, for the watcher and the start-up hook."""

import logging
from collections import Counter
from dataclasses import dataclass, field

from leafprobe.config import Config
from leafprobe.database import Deadline
from leafprobe.errors import LeafprobeError
from leafprobe.indexes.index import TIMEOUT as INDEX_TIMEOUT
from leafprobe.indexes.index import IndexRun
from leafprobe.indexes.planning import Drop
from leafprobe.upkeep.chores import Chore

log = logging.getLogger("leafprobe")


@dataclass
class IndexChore(Chore):
    """It drops only invalid leftovers: in a rolling deploy, two configs must not fight."""

    _failures: Counter[tuple[int, str]] = field(default_factory=Counter)

    def _pass(self) -> bool:
        settled = True
        # One entry at a time, so that a table that is missing does not hold up the others.
        parts = [Config(tables=[table]) for table in self.config.tables]
        for part in [*parts, *(Config(indexes=[entry]) for entry in self.config.indexes)]:
            run = IndexRun(
                self.dsn, Deadline(INDEX_TIMEOUT, self.stop), self._failures, logging.DEBUG
            )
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
