"""The partition keys of the instances that are being flushed, as they were loaded.

They are only hints: a statement that finds no row under them is sent again.
"""

from collections.abc import Callable, Hashable
from datetime import date
from functools import cache
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary, WeakSet

from sqlalchemy import Column, Connection, Dialect, event
from sqlalchemy.orm import InstanceState, LoaderCallableStatus, Mapper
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


class Hints:
    """For one compiled statement, which keeps what every execution would work out again."""

    def __init__(self, target: Any, table: ServedTable, dialect: Dialect) -> None:
        self._target = target
        self._keys: list[tuple[Column[Any], Callable[[Any], Any] | None]] = []
        for column in (column for column in target.columns if column.name in table.keys):
            type_ = column.type.dialect_impl(dialect)
            if not (type_._has_bind_expression or type_._has_column_expression):
                self._keys.append((column, type_.bind_processor(dialect)))
        is_whole = len(self._keys) == len(table.keys)
        self._is_usable = is_whole and bool(table.root_keys) and not table.minds_attempts

    def pins(self, connection: Connection, values: dict[str, Any], id_: object) -> Pins | None:
        """For the instance whose primary key is among `values`, if there is one."""
        if not (self._is_usable and (flushing := _flushing.get(connection))):
            return None
        # A flush that failed leaves its instances here, and its rollback may take their identities.
        for state in reversed(flushing.get(id_, ()) if isinstance(id_, Hashable) else ()):
            is_candidate = state.key and self._target in state.mapper.tables
            if is_candidate and all(value in values.values() for value in state.key[1]):
                return self._as_loaded(state)
        return None

    def _as_loaded(self, state: InstanceState[Any]) -> Pins | None:
        """Only for the types whose text in Python is one that PostgreSQL reads."""
        pins = []
        for column, process in self._keys:
            try:
                attribute = state.mapper.get_property_by_column(column).key
            except UnmappedColumnError:
                return None
            value = state.committed_state.get(attribute, state.dict.get(attribute))
            if value is None or isinstance(value, LoaderCallableStatus):
                return None
            value = process(value) if process else value
            if type(value) not in (bool, int, str) and not isinstance(value, date | UUID):
                return None
            pins.append((column.name, (literal(value),)))
        return Pins(tuple(pins))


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
