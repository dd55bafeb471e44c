"""One command's view of pg_catalog, in which nothing is read twice."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from leafprobe.catalog import columns, indexes, tree
from leafprobe.catalog.columns import Column
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.database import Session

_T = TypeVar("_T")
_K = TypeVar("_K", bound=Hashable)


@dataclass(frozen=True)
class Catalog:
    """Use it within one transaction, and only after reading what the readers are judged by.

    A publication is stamped with those facts, so a tree that was read before them could pass for
    current when it is not.
    """

    session: Session
    whole_indexes: bool = False  # with their expressions, which takes a brief lock on each leaf
    _known: dict[Hashable, Any] = field(default_factory=dict)
    _indexes: dict[int, list[LeafIndex]] = field(default_factory=dict)

    def tree(self, oid: int) -> tree.Branch:
        return self.once(tree.read, oid)

    def columns(self, oid: int) -> dict[str, Column]:
        return self.once(columns.read, oid)

    def indexes(self, relations: Iterable[int]) -> dict[int, list[LeafIndex]]:
        wanted = list(relations)
        if unread := [oid for oid in wanted if oid not in self._indexes]:
            found = indexes.read(self.session, unread, in_full=self.whole_indexes)
            self._indexes.update({oid: found[oid] for oid in unread})
        return {oid: self._indexes[oid] for oid in wanted}

    def once(self, read: Callable[[Session, _K], _T], key: _K) -> _T:
        if (read, key) not in self._known:
            self._known[read, key] = read(self.session, key)
        found: _T = self._known[read, key]
        return found
