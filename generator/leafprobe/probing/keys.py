"""How a statement names the leaf of a row that has been found: by the values of its keys."""

from collections.abc import Iterator
from typing import NamedTuple

from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.tree import Key
from leafprobe.sqltext.names import Name


class KeyMatch(NamedTuple):
    """The equality that the server prunes one column of a key by."""

    column: str
    collation: Name | None
    operator: Name


def matches(layout: TableLayout) -> list[tuple[KeyMatch, ...]]:
    """For each key, the columns that any caller can compare. Leaving one out costs only time."""
    found = (tuple(_of_key(layout, key)) for key in layout.root.all_keys())
    return list(dict.fromkeys(filter(None, found)))


def _of_key(layout: TableLayout, key: Key) -> Iterator[KeyMatch]:
    columns = {column.name: column for column in layout.keys}
    for part in key.parts:
        if part.column is None:
            continue
        column = columns[part.column]
        # A HASH key has no order of its own, and is pruned by its type's usual equality.
        operators = part.operators or column.operators
        if operators is None or (column.category == "E" and column.type != column.base):
            continue
        named = filter(None, [operators.eq, part.collation])
        usable = ("pg_catalog", layout.name.schema)
        if not key.obstacle or all(name.schema in usable for name in named):
            yield KeyMatch(part.column, part.collation, operators.eq)
