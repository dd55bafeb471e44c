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
    """Where no index leads with the id: the columns that come before it in one, if not times."""
    if any(index.leads_with(id_.name) for index in indexes):
        return []
    for index in indexes:
        names = [str(key.column) for key in index.shape.keys]
        before = names[: names.index(id_.name)] if id_.name in names else []
        if before and all(name in columns and columns[name].category != "D" for name in before):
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
    merit = int(any(index.leads_with(column.name) for index in indexes))
    for index in indexes:
        names = [key.column for key in index.shape.keys]
        if (
            index.unique
            and ([name for name in names if name not in in_key] or names)[-1] == column.name
        ):
            return merit + 4
    return merit
