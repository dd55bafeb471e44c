"""Indexes, described so that they can be compared by definition."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from leafprobe.database import Session
from leafprobe.sqltext.names import Name

# pg_index.indoption: both bits mean DESC NULLS FIRST, the exact reverse of the default.
_REVERSED = 3


class IndexKey(NamedTuple):
    column: str | None
    expression: str | None
    operator_class: str
    collation: str
    options: int
    natural: bool | None  # ordered as the column itself is


class IndexDefinition(NamedTuple):
    """Equal for indexes that serve the same queries equally well."""

    method: str
    keys: tuple[IndexKey, ...]
    included: frozenset[str]
    predicate: str | None


@dataclass(frozen=True)
class LeafIndex:
    oid: int
    name: Name
    valid: bool
    unique: bool
    attached: bool  # to an index of the parent, and so not to be dropped alone
    shape: IndexDefinition

    def leads_with(self, column: str, scope: Collection[str] = ()) -> bool:
        """Whether it has all rows in the column's order, once the scope's values are given."""
        if not self.valid or self.shape.method != "btree" or self.shape.predicate is not None:
            return False
        keys = (key for key in self.shape.keys if not (key.natural and key.column in scope))
        first = next(keys, None)
        return bool(
            first and first.column == column and first.natural and first.options in (0, _REVERSED)
        )


def read(
    session: Session, leaves: Iterable[int], *, in_full: bool = False
) -> dict[int, list[LeafIndex]]:
    """By leaf. Unless `in_full`, expressions and predicates are left blank."""
    found = defaultdict(list)
    for row in session.rows("catalog/indexes", list(leaves), in_full):
        name = Name(row.nspname, row.relname)
        shape = _definition(row.amname, row.parts, row.predicate)
        index = LeafIndex(row.oid, name, row.valid, row.is_unique, row.attached, shape)
        found[row.leaf].append(index)
    return found


def _definition(method: str, parts: list[list[Any]], predicate: str | None) -> IndexDefinition:
    keys = [IndexKey(*part) for part in parts if part[2] is not None]
    # A btree is read backward as well as forward.
    if keys[0].options & 1:
        keys = [key._replace(options=key.options ^ _REVERSED) for key in keys]
    included = frozenset(part[0] for part in parts if part[2] is None)
    return IndexDefinition(method, tuple(keys), included, predicate)
