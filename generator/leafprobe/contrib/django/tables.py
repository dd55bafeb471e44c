"""From Django's names for a database, a table and a column to what is known of them."""

import re
from functools import cache
from typing import Any

from django.core.exceptions import FieldDoesNotExist

from leafprobe.contrib.served import Directory, ServedTable
from leafprobe.contrib.wire import Wire

_directories: dict[tuple[str, ...], Directory] = {}
telling_columns: set[str] = set()  # the names of the ids and keys of the tables met so far


class UnchangedError(Exception):
    """Says why a table is left as Django wrote it."""


def is_probed(model: Any) -> bool:
    return hasattr(model, "_is_probed")


def model_of(node: Any, query: Any) -> Any:
    """For a BaseTable or a Join."""
    if not node.join_type:
        return query.model
    # A GenericRelation joins by the field of its other direction.
    field = node.join_field
    related = field.related_model
    return related if related._meta.db_table == node.table_name else field.model


def meets_probed(query: Any) -> bool:
    """Whether the query may name a probed model's table. This is all that other queries pay."""
    for node in query.alias_map.values():
        if node.join_type and is_probed(model_of(node, query)):
            return True
    return _selects_probed(query.model, query.select_related)


def _selects_probed(model: Any, related: dict[str, Any] | bool) -> bool:
    """The joins of select_related are not made until the query is compiled."""
    if is_probed(model) or related is True:
        return True
    for name, further in related.items() if related else ():
        try:
            if _selects_probed(model._meta.get_field(name).related_model, further):
                return True
        except (FieldDoesNotExist, AttributeError):
            return True  # a FilteredRelation, or a mistake that Django will report
    return False


def directory(connection: Any) -> Directory:
    # A test run points an alias at another database.
    settings = connection.settings_dict
    key = (connection.alias, settings["HOST"], settings["PORT"], settings["NAME"], settings["USER"])
    return _directories.get(key) or _directories.setdefault(key, Directory())


def served_table(connection: Any, db_table: str) -> ServedTable:
    table = directory(connection).tables(Wire(connection.connection)).get(_name(db_table))
    if table is None:
        raise UnchangedError("it has no readers that this role may call")
    telling_columns.update(table.keys, (served.column for served in table.ids))
    return table


def column_name(field: Any) -> str:
    return _unescape(field.column.strip('"'))


def escape(sql: str) -> str:
    return sql.replace("%", "%%")


def _unescape(name: str) -> str:
    """Django pastes names into statements that take parameters, so its users double a % in one."""
    return name.replace('""', '"').replace("%%", "%")


@cache
def _name(db_table: str) -> tuple[str | None, str]:
    """Django has no schemas, and its users write `"schema"."table"` or `schema"."table`."""
    *schemas, name = map(_unescape, re.sub(r'^"(.*)"$', r"\1", db_table).split('"."'))
    return (schemas[-1] if schemas else None), name
