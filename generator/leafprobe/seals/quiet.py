"""How long leaves have taken no rows. Any answer is safe: a seal that comes too soon is reopened.

PostgreSQL counts a leaf's inserts, but keeps no time for the last one. So a sealer notes each count
with the time at which it saw it, in the stamp of the store's summary.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from leafprobe.catalog.seals import Seal
from leafprobe.catalog.store import StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.database import Session

_HOUR, _DAY = 3600, 86400
# A leaf is restless once it has reopened this many seals in a row, each within a day.
_RESTLESS = 3


class Note(NamedTuple):
    inserted: int
    seen_at: float


@dataclass(frozen=True)
class Quiet:
    now: float
    since: dict[int, float]  # by a leaf's OID
    notes: dict[int, Note]  # as they should be from now on

    @classmethod
    def read(
        cls, session: Session, parts: StoreParts, leaves: Iterable[Leaf], seal_after: float
    ) -> "Quiet":
        found, old = cls(session.row("session/server").now, {}, {}), noted(parts)
        for row in session.rows("seals/inserts", [leaf.oid for leaf in leaves]):
            note = old.get(row.oid)
            # A busy leaf is noted once in seal_after, and not at every look.
            if not note or (
                note.inserted != row.inserted and note.seen_at <= found.now - seal_after
            ):
                note = Note(row.inserted, found.now)
            since = note.seen_at if note.inserted == row.inserted else found.now
            found.notes[row.oid], found.since[row.oid] = note, min(since, row.analyzed or since)
        return found

    def reopenings(self, seal: Seal) -> int:
        """For the seal that follows this reopened one."""
        return seal.reopenings + 1 if self.since[seal.oid] < seal.made_at + _DAY else 0


def noted(parts: StoreParts) -> dict[int, Note]:
    with suppress(KeyError, TypeError, ValueError):
        return {int(oid): Note(int(n), float(at)) for oid, n, at in parts.words[0].stamp["quiet"]}
    return {}


def is_restless(seal: Seal) -> bool:
    return seal.reopenings + 1 >= _RESTLESS


def watchers_wait(seal: Seal, seal_after: float) -> float:
    """For how long a reopened leaf has to be quiet, if nobody asks for its seal."""
    if not is_restless(seal):
        return seal_after
    return max(seal_after, _HOUR) * 2.0 ** min(10, seal.reopenings + 2 - _RESTLESS)
