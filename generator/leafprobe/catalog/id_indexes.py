"""Which leaves have an index that a probe can use."""

from dataclasses import dataclass

from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.reading import Catalog
from leafprobe.catalog.tree import Leaf
from leafprobe.sqltext.names import some, spell


@dataclass(frozen=True)
class IdIndexes:
    column: str
    lacking: tuple[Leaf, ...]
    in_id_order: frozenset[Leaf]
    order_column: str | None
    lacking_order: tuple[Leaf, ...]
    count: int  # of all the leaves' indexes, of any kind

    @classmethod
    def read(cls, catalog: Catalog, layout: TableLayout) -> "IdIndexes":
        # A foreign leaf's indexes are on its own server.
        leaves = [leaf for leaf in layout.root.leaves() if not leaf.foreign]
        scope = [column.name for column in layout.scope]
        found, id_ = catalog.indexes(leaf.oid for leaf in leaves), layout.id.name
        lacking = (x for x in leaves if not any(i.leads_with(id_, scope) for i in found[x.oid]))
        in_order = (x for x in leaves if any(i.leads_with(id_) for i in found[x.oid]))
        order = layout.order.name if layout.order and layout.order.name not in scope else None
        unordered = (
            x for x in leaves if order and not any(i.leads_with(order, scope) for i in found[x.oid])
        )
        count = sum(map(len, found.values()))
        return cls(id_, tuple(lacking), frozenset(in_order), order, tuple(unordered), count)

    @property
    def warnings(self) -> list[str]:
        return [
            f"no usable index on {spell(column)} in {some([leaf.name for leaf in leaves])}, so "
            f"{what} there reads the whole leaf; `leafprobe index` builds it"
            for column, leaves, what in [
                (self.column, self.lacking, "a probe"),
                (self.order_column, self.lacking_order, "a page"),
            ]
            if column and leaves
        ]
