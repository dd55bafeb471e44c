"""Guessing which column is a table's id, from its name, its type and its indexes."""

from collections.abc import Iterable, Mapping, Sequence

from leafprobe.catalog.columns import Column
from leafprobe.catalog.indexes import Index
from leafprobe.probing.ids import Line

_ENOUGH = 2


def ranked(
    table: str, columns: Mapping[str, Column], indexes: Sequence[Index], keys: Iterable[str]
) -> list[Column]:
    """Those that could be, the likeliest first."""
    in_key = set(keys)
    merits = {
        column: _of_name(table, column.name) + _of_indexes(column, indexes, in_key)
        for column in columns.values()
        if column.operators and Line.of(column)
    }
    plausible = [c for c, merit in merits.items() if merit + (c.builtin == "uuid") >= _ENOUGH]
    return sorted(plausible, key=lambda column: (-merits[column], column.builtin != "uuid"))


def scope(id_: Column, columns: Mapping[str, Column], indexes: Sequence[Index]) -> list[str]:
    """Where no index leads with the id: what comes before it in a unique one, if not a time."""
    if any(index.leads_with(id_.name) for index in indexes):
        return []
    usable = {c.name for c in columns.values() if c.not_null and c.category != "D"}
    for index in indexes:
        names = [str(key.column) for key in index.shape.keys]
        before = names[: names.index(id_.name)] if id_.name in names and index.unique else []
        if before and usable.issuperset(before):
            return before
    return []


def _of_name(table: str, column: str) -> int:
    name = column.lower()
    if name in ("id", "uuid", "guid", "ulid", "uid"):
        return 4
    stem = name.removesuffix("id").removesuffix("uu").rstrip("_")
    if not (name.endswith(("_id", "_uuid")) or column.endswith(("Id", "ID"))):
        return 0
    return 3 if stem[:-1] and stem[:-1] in table.lower() else 1


def _of_indexes(column: Column, indexes: Sequence[Index], in_key: set[str]) -> int:
    """A unique index has to hold the partition key, so the id is what else it holds."""
    merits = [0]
    for index in indexes:
        names = [key.column for key in index.shape.keys]
        rest = [name for name in names if name not in in_key] or names
        if index.unique and column.name in rest:
            merits.append(4 if len(rest) == 1 else 2)
    return max(merits) + any(index.leads_with(column.name) for index in indexes)
