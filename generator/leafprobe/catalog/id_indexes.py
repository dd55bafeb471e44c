"""Which leaves have an index that a probe can use."""

from dataclasses import dataclass

from leafprobe.catalog import indexes
from leafprobe.catalog.target import Target
from leafprobe.catalog.tree import Leaf
from leafprobe.database import Session
from leafprobe.names import some, spell


@dataclass(frozen=True)
class IdIndexes:
    column: str
    lacking: tuple[Leaf, ...]
    in_id_order: frozenset[Leaf]

    @classmethod
    def read(cls, session: Session, target: Target) -> "IdIndexes":
        # A foreign leaf's indexes are on its own server.
        leaves = [leaf for leaf in target.root.leaves() if not leaf.foreign]
        scope = [column.name for column in target.scope]
        found, id_ = indexes.read(session, (leaf.oid for leaf in leaves)), target.id.name
        lacking = (x for x in leaves if not any(i.leads_with(id_, scope) for i in found[x.oid]))
        in_order = (x for x in leaves if any(i.leads_with(id_) for i in found[x.oid]))
        return cls(id_, tuple(lacking), frozenset(in_order))

    @property
    def warnings(self) -> list[str]:
        if not self.lacking:
            return []
        shown = some([leaf.name for leaf in self.lacking])
        return [
            f"no usable index on {spell(self.column)} in {shown}, so a probe there reads the whole "
            "leaf; `leafprobe index` builds it"
        ]
