"""What a watcher does about ids that are enforced."""

import logging

from leafprobe.catalog.entries import locate
from leafprobe.config import Table
from leafprobe.database import Deadline, connect
from leafprobe.errors import LeafprobeError
from leafprobe.readers import unchecked
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.upkeep.chores import Chore

log = logging.getLogger("leafprobe")

_TIMEOUT = 24 * 3600  # a check may read the whole table
_AFTER_A_FAILURE = 900


class CheckChore(Chore):
    def _pass(self) -> bool:
        self.next_look = None
        for table in self.config.tables:
            try:
                self._check(table)
            except LeafprobeError as error:
                self._warn_once(error.message)
                self.next_look = _AFTER_A_FAILURE
        return True

    def _check(self, table: Table) -> None:
        if table.enforced:
            with connect(self.dsn, Deadline(_TIMEOUT, self.stop)) as session:
                entry = session.transact(lambda: locate(session, table))
                stamp = session.transact(lambda: InstalledReaders.read(session, entry)).stamp
                if stamp and stamp.config.enforced and (count := unchecked.check(session, entry)):
                    log.info("%s: checked the ids of new leaves: %d", entry.table.name, count)
