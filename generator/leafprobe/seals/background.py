"""Sealing on the side, for the watcher."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from leafprobe.catalog.entries import locate
from leafprobe.config import Table
from leafprobe.database import Deadline, connect
from leafprobe.errors import LeafprobeError
from leafprobe.readers import following
from leafprobe.readers.publish import Publication
from leafprobe.seals.run import SealRun
from leafprobe.seals.seal import TIMEOUT as SEAL_TIMEOUT
from leafprobe.sqltext.labels import configured_label
from leafprobe.upkeep.chores import Chore

log = logging.getLogger("leafprobe")

_SOONEST = 1


@dataclass(kw_only=True)
class SealChore(Chore):
    """It goes by the installed config, so that two watchers do not fight."""

    timeout: float  # for a publication
    report: Callable[[Publication], object]

    def _pass(self) -> bool:
        settled, self.next_look = True, None
        for table in self.config.tables:
            label = configured_label(table.name, table.prefix)
            try:
                settled &= not table.seal or self._seal(table, label)
            except Exception as error:
                cause = error.message if isinstance(error, LeafprobeError) else repr(error)
                self._warn_once(f"{label}: seals: {cause}")
                settled = False
        return settled

    def _seal(self, table: Table, label: str) -> bool:
        with connect(self.dsn, Deadline(SEAL_TIMEOUT, self.stop)) as session:
            installed = session.transact(
                lambda: following.look(session, locate(session, table), defer=True)
            )
            if not installed.entry.config.seal:
                return True

            def publish() -> None:
                whole, session.deadline = session.deadline, Deadline(self.timeout, self.stop)
                catch_up = partial(following.catch_up, session, table, defer=True)
                self.report(session.deadline.retry(catch_up))
                session.deadline = whole

            run = SealRun(session, installed.entry, self.dsn, publish, unasked=True)
            run.carry_out()
            if run.next_look is not None:
                self.next_look = min(self.next_look or math.inf, max(_SOONEST, run.next_look))
            if sealed := sum(leaf.outcome == "sealed" for leaf in run.leaves):
                log.info("%s: sealed %d of its leaves", label, sealed)
            failed = [f"{x.leaf}: not sealed: {x.detail}" for x in run.leaves if x.detail]
            for message in (*run.warnings, *failed):
                self._warn_once(f"{label}: {message}")
        return not failed
