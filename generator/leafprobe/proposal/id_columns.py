"""Guessing which column is a table's id, and which prefix its entry can have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from leafprobe.catalog.columns import Column
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.catalog.store import Store
from leafprobe.codegen import kinds, stamps
from leafprobe.database import Session
from leafprobe.probing.ids import Line
from leafprobe.sqltext.names import Name, fit, spell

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


@dataclass
class Prefixes:
    session: Session
    _taken: dict[str, set[str]] = field(default_factory=dict)  # by schema

    def claim(self, table: Name, column: str) -> str:
        """`run_events` for run_id of events, unless one of its names is or may come to be taken."""
        if published := self._published.get((str(table), spell(column))):
            return published
        return self.fresh(table, column)

    def fresh(self, table: Name, column: str) -> str:
        """The same for a further entry, which may not share a published one's prefix."""
        taken = self._taken_in(table.schema)
        short = stem(column)
        wish = f"{short}_{table.name}" if short else f"{table.name}_by_{column.lower()}"
        prefix, number = fit(wish), 1
        while not taken.isdisjoint(_names(table.schema, prefix)):
            number += 1
            prefix = fit(wish, f"_{number}")
        taken |= _names(table.schema, prefix)
        return spell(prefix)

    @cached_property
    def _published(self) -> dict[tuple[str, str], str]:
        """A second run must not rename functions that programs already call."""
        configs = (f.stamp.config for f in stamps.read_all(self.session) if f.stamp)
        return {
            (config.name, config.id): config.prefix
            for config in configs
            if config.prefix
            and not config.one_row
            and not config.name.endswith(f".{config.prefix}")
        }

    def _taken_in(self, schema: str) -> set[str]:
        if schema not in self._taken:
            rows = self.session.rows("init/names", schema)
            prefixes = [row.taken for row in rows if row.is_prefix]
            self._taken[schema] = {row.taken for row in rows}.union(
                *(_names(schema, prefix) for prefix in prefixes)
            )
        return self._taken[schema]


def _names(schema: str, prefix: str) -> set[str]:
    store = Store(schema, prefix)
    of_seals = (name.name for name in (store.fuse, store.reopen, store.feed, store.word(0)))
    return {prefix, *kinds.all_names(prefix), *of_seals}
