"""Which leaves are closed, and which of them are sealed."""

from dataclasses import dataclass

from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.seals import Seal, Seals
from leafprobe.catalog.store import StoreParts
from leafprobe.catalog.tree import Leaf
from leafprobe.config.model import seconds
from leafprobe.probing import closing
from leafprobe.probing.cover import Cover
from leafprobe.sampling.survey import Survey


@dataclass(frozen=True)
class SealInventory:
    entry: LocatedEntry
    survey: Survey
    parts: StoreParts
    found: tuple[Seal, ...]
    holding: dict[int, Seal]
    now: float

    @classmethod
    def take(
        cls, survey: Survey, entry: LocatedEntry, parts: StoreParts, seals: Seals | None
    ) -> "SealInventory":
        session = survey.session
        found = seals.found if seals else tuple(catalog_seals.triggers(session, parts, []))
        now = session.row("session/server").now
        return cls(entry, survey, parts, found, seals.holding if seals else {}, now)

    def closed(self, grace: float = 0) -> list[Leaf]:
        cover = Cover(self.survey.layout, self.survey.rows())
        return closing.closed(cover, self.now - seconds(self.entry.config.seal_after) - grace)

    def unsealed(self, leaves: list[Leaf]) -> list[Leaf]:
        """Those that have no seal of this format."""
        done = {oid for oid, seal in self.holding.items() if not seal.inherited}
        return [leaf for leaf in leaves if leaf.oid not in done]

    @property
    def broken(self) -> list[Seal]:
        """But for those on leaves that were detached and given away, which are past mending."""
        own = {leaf.oid for leaf in self.survey.pages}
        return [s for s in self.found if s.number is None and (s.may_change or s.oid in own)]
