"""The partition keys of the instances that are being flushed, as they were loaded.

They are only hints: a statement that finds no row under them is sent again.
"""

from collections.abc import Hashable
from datetime import date
from functools import cache
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary, WeakSet

from sqlalchemy import Column, Connection, Dialect, event
from sqlalchemy.orm import InstanceState, Mapper, PassiveFlag
from sqlalchemy.orm.exc import UnmappedColumnError

from leafprobe.contrib.pinning import Pins
from leafprobe.contrib.served import ServedTable
from leafprobe.sqltext.quoting import literal

_dialects: WeakSet[Dialect] = WeakSet()
_flushing: WeakKeyDictionary[Connection, dict[object, list[InstanceState[Any]]]]
_flushing = WeakKeyDictionary()


def follow(dialect: Dialect) -> None:
    _dialects.add(dialect)
    _listen()


def loaded_pins(
    connection: Connection, target: Any, table: ServedTable, values: dict[str, Any], id_: object
) -> Pins | None:
    """For the instance of `target` whose primary key is among `values`, if there is one."""
    if not isinstance(id_, Hashable):
        return None
    for state in _flushing.get(connection, {}).get(id_, ()):
        if target in state.mapper.tables and all(v in values.values() for v in state.key[1]):  # type: ignore[index]
            keys = {
                column.name: (key,)
                for column in target.columns
                if column.name in table.keys
                and (key := _as_loaded(state, column, connection.dialect))
            }
            return Pins(tuple(keys.items())) if len(keys) == len(table.keys) else None
    return None


def _as_loaded(state: InstanceState[Any], column: Column[Any], dialect: Dialect) -> str | None:
    """An SQL literal, for the types whose text in Python is one that PostgreSQL reads."""
    try:
        attribute = state.mapper.get_property_by_column(column).key
    except UnmappedColumnError:
        return None
    type_ = column.type.dialect_impl(dialect)
    if type_._has_bind_expression or type_._has_column_expression:
        return None
    for value in state.get_history(attribute, PassiveFlag.PASSIVE_NO_INITIALIZE).non_added():
        process = type_.bind_processor(dialect)
        value = process(value) if process else value
        if type(value) in (bool, int, str) or isinstance(value, date | UUID):
            return literal(value)
    return None


@cache
def _listen() -> None:
    for verb in "update", "delete":
        event.listen(Mapper, f"before_{verb}", _remember, raw=True)
        event.listen(Mapper, f"after_{verb}", _forget, raw=True)


def _remember(mapper: Mapper[Any], connection: Connection, state: InstanceState[Any]) -> None:
    if connection.dialect in _dialects:
        by_value = _flushing.setdefault(connection, {})
        for value in state.identity or ():
            by_value.setdefault(value, []).append(state)


def _forget(mapper: Mapper[Any], connection: Connection, state: InstanceState[Any]) -> None:
    _flushing.pop(connection, None)
