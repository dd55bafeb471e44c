"""The partitioned tables, and the names through which a statement can reach one."""

import difflib
from collections import defaultdict
from collections.abc import Collection
from functools import cache, partial

from leafprobe.catalog.bounds import Range
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import Relation
from leafprobe.catalog.tree import Branch, Key, Leaf
from leafprobe.database import Session
from leafprobe.proposal.candidates import IdSearch
from leafprobe.sampling.survey import parent_locks
from leafprobe.sqltext.names import Name

_CLOSE = 0.8


class Partitioned:
    def __init__(self, session: Session, relation: Relation) -> None:
        catalog = Catalog(session)
        self.name, self.root = relation.name, catalog.tree(relation.oid)
        self.keys = self.root.all_keys()
        self.leaves = {leaf.name: leaf for leaf in self.root.leaves()}
        oids = [leaf.oid for leaf in self.leaves.values()]
        self.indexes = {
            index.name: index for own in catalog.indexes(oids).values() for index in own
        }
        self.locks = parent_locks(self.root, len(self.indexes))
        self.search = IdSearch(catalog, relation)
        row = session.row("advise/leaves", relation.oid, oids)
        self.descending = frozenset(row.descending)  # the indexes whose first key is DESC
        # A leaf that this role may read, in the table's own schema
        self.stand_in = Name(self.name.schema, row.stand_in) if row.stand_in else None
        self.least = cache(partial(least_leaves, self.root, self.leaves))

    def is_ranged_by(self, column: str) -> bool:
        """Whether some level is partitioned by ranges of that column alone."""
        return any(
            [part.column for part in node.key.parts] == [column]
            and any(isinstance(child.bound, Range) for child in node.children)
            for node in self.root.walk()
            if isinstance(node, Branch)
        )


class Tables:
    def __init__(self, session: Session) -> None:
        rows = session.rows("advise/names")
        self._misspelt = {row.name: False for row in rows}
        self.roots = {r.oid: Relation(r.oid, Name(r.nspname, r.name)) for r in rows if r.is_root}
        self.get = cache(lambda oid: Partitioned(session, self.roots[oid]))
        self._by_name = {root.name.name: oid for oid, root in self.roots.items()}
        self.leads = {row.name for row in rows if row.leads}
        self.indirect = self.leads - self._by_name.keys()  # such as views
        self.functions = {row.name for row in rows if row.is_function}
        schemas = defaultdict(set)
        for row in rows:
            if not row.is_function:
                schemas[row.name].add(row.nspname)
        self._homes = {name: min(found) for name, found in schemas.items() if len(found) == 1}

    def named(self, names: Collection[str | None]) -> list[Partitioned] | None:
        """The tables that these names stand for, if they can stand for nothing else."""
        leading = sorted(self.leads.intersection(names))
        if not all(name in self._by_name and name in self._homes for name in leading):
            return None
        return [self.get(self._by_name[name]) for name in leading]

    def is_misspelt(self, name: str) -> bool:
        """Whether it could be a slip for the name of a partitioned table."""
        if name not in self._misspelt:
            self._misspelt[name] = bool(difflib.get_close_matches(name, self._by_name, 1, _CLOSE))
        return self._misspelt[name]

    def homes(self, names: Collection[str]) -> list[str]:
        """The schemas of those names that only one schema has."""
        return sorted({self._homes[name] for name in names if name in self._homes})


def least_leaves(node: Branch | Leaf, present: Collection[Name], bounded: Collection[Key]) -> int:
    """How many remain once these keys have values: a bounded level is its largest partition."""
    if isinstance(node, Leaf):
        return int(node.name in present)
    counts = [least_leaves(child, present, bounded) for child in node.children]
    return max(counts, default=0) if node.key in bounded else sum(counts)
