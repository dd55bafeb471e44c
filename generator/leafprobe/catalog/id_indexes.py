"""Which leaves have an index that a probe can use."""

from dataclasses import dataclass

from leafprobe.catalog.target import Target
from leafprobe.catalog.tree import Leaf
from leafprobe.database import Session
from leafprobe.names import spell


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
        oids = [leaf.oid for leaf in leaves]
        found = dict(session.rows("catalog/id_indexes", oids, target.id.name, scope))
        lacking = tuple(leaf for leaf in leaves if leaf.oid not in found)
        return cls(target.id.name, lacking, frozenset(x for x in leaves if found.get(x.oid)))

    @property
    def warnings(self) -> list[str]:
        if not self.lacking:
            return []
        shown = ", ".join(str(leaf.name) for leaf in self.lacking[:3])
        more = f" and {len(self.lacking) - 3:,} more" if len(self.lacking) > 3 else ""
        column = spell(self.column)
        return [
            f"no usable index on {column} in {shown}{more}, so a probe there reads the whole leaf; "
            f"build a btree index that leads with {column}"
        ]
