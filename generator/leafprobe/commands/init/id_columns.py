"""Guessing which column is a table's id, from its name, type, default and indexes."""

from collections.abc import Iterable, Mapping, Sequence

from leafprobe.catalog.columns import Column
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.probing.ids import Line

_ENOUGH = 2
_NAMES = ("id", "uuid", "guid", "ulid", "uid")


def ranked(
    table: str, columns: Mapping[str, Column], indexes: Sequence[LeafIndex], keys: Iterable[str]
) -> list[Column]:
    """Those that could be, the likeliest first."""
    in_key = set(keys)
    merits = {
        column: _of_name(table, column.name)
        + _of_indexes(column, indexes, in_key)
        + _ENOUGH * column.from_sequence
        for column in columns.values()
        if column.operators and (Line.of(column) or column.name.lower() in _NAMES)
    }
    plausible = [c for c, merit in merits.items() if merit + (c.builtin == "uuid") >= _ENOUGH]
    return sorted(plausible, key=lambda column: (-merits[column], column.builtin != "uuid"))


def parents(
    columns: Mapping[str, Column], indexes: Sequence[LeafIndex], within: Sequence[str]
) -> list[tuple[Column, list[str]]]:
    """Indexed columns that look like another table's id, each with what it needs of `within`."""
    found = []
    for column in columns.values():
        alike = _of_name("", column.name) or column.builtin == "uuid"
        if not (alike and column.operators) or column.name.lower() in _NAMES:
            continue
        others = [name for name in within if name != column.name]
        for needed in (others[:n] for n in range(len(others) + 1)):
            if any(index.leads_with(column.name, needed) for index in indexes):
                found.append((column, needed))
                break
    return found


def stem(column: str) -> str:
    """`run` for run_id, run_uuid or "runId"."""
    name = column.lower()
    if name in _NAMES:
        return ""
    return name.removesuffix("id").removesuffix("uu").rstrip("_") if _says_id(column) else name


def scope(id_: Column, columns: Mapping[str, Column], indexes: Sequence[LeafIndex]) -> list[str]:
    """Where no index leads with the id: what comes before it in a unique one, if not a time."""
    if any(index.leads_with(id_.name) for index in indexes):
        return []
    usable = set(usable_as_scope(columns, columns))
    for index in indexes:
        names = [str(key.column) for key in index.shape.keys]
        before = names[: names.index(id_.name)] if id_.name in names and index.unique else []
        if before and usable.issuperset(before):
            return before
    return []


def back_to_front(table: str, id_: Column, scope: Iterable[str]) -> bool:
    """Whether a column of this scope is named more like the table's id than the id is."""
    return any(_of_name(table, name) > _of_name(table, id_.name) for name in scope)


def partners(
    id_: Column, columns: Mapping[str, Column], indexes: Sequence[LeafIndex]
) -> list[list[str]]:
    """For each unique index that holds the id, the columns in it that could be a scope."""
    held = ([key.column for key in index.shape.keys] for index in indexes if index.unique)
    return [usable_as_scope(columns, names) for names in held if id_.name in names]


def usable_as_scope(columns: Mapping[str, Column], names: Iterable[str | None]) -> list[str]:
    """A caller is unlikely to know a row's time, and a reader finds no row by a NULL."""
    found = (columns[name] for name in dict.fromkeys(names) if name and name in columns)
    return [c.name for c in found if c.operators and c.not_null and c.category != "D"]


def is_declared(id_: Column, indexes: Sequence[LeafIndex], beside: Iterable[str]) -> bool:
    """Whether the schema means it for a row's own id, given the columns `beside`."""
    whole = (index for index in indexes if index.unique and index.shape.predicate is None)
    keys = ({key.column for key in index.shape.keys} for index in whole)
    if holding := [columns for columns in keys if id_.name in columns]:
        return any(columns <= {id_.name, *beside} for columns in holding)
    return id_.from_sequence or id_.name.lower() in _NAMES


def _of_name(table: str, column: str) -> int:
    if column.lower() in _NAMES:
        return 4
    if not _says_id(column):
        return 0
    root = stem(column)[:-1]
    return 3 if root and root in table.lower() else 1


def _says_id(column: str) -> bool:
    return column.lower().endswith(("_id", "_uuid")) or column.endswith(("Id", "ID"))


def _of_indexes(column: Column, indexes: Sequence[LeafIndex], in_key: set[str]) -> int:
    """A unique index has to hold the partition key, so the id is what else it holds."""
    merits = [0]
    for index in indexes:
        names = [key.column for key in index.shape.keys]
        rest = [name for name in names if name not in in_key] or names
        if index.unique and column.name in rest:
            merits.append(4 if len(rest) == 1 else 2)
    return max(merits) + any(index.leads_with(column.name) for index in indexes)
