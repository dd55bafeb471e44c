"""From Django's names for a database, a table and a column to what is known of them."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from django.core.exceptions import FieldDoesNotExist

from leafprobe.contrib.served import OfferCache, ServedTable, UnchangedError

_offers: dict[tuple[str, ...], OfferCache] = {}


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


def probed_aliases(query: Any) -> list[str]:
    """Of the tables in the query's own FROM."""
    return [
        alias
        for alias, node in query.alias_map.items()
        if (query.alias_refcount[alias] or not node.join_type) and is_probed(model_of(node, query))
    ]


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


def offers(connection: Any) -> OfferCache:
    # A test run points an alias at another database.
    settings = connection.settings_dict
    key = (connection.alias, settings["HOST"], settings["PORT"], settings["NAME"], settings["USER"])
    return _offers.get(key) or _offers.setdefault(key, OfferCache())


def fetch(connection: Any, statement: str) -> Sequence[Sequence[Any]]:
    """Django's own cursor comes first, since a tenants' backend sets the search_path for that."""
    with connection.cursor() as wrapper, connection.wrap_database_errors:
        wrapper.cursor.execute(statement)
        return list(wrapper.cursor.fetchall())


def served(connection: Any, db_table: str) -> ServedTable:
    table = offers(connection).find(partial(fetch, connection), *split(db_table))
    if table is None:
        raise UnchangedError("it has no entry with seals or unique = true that this login may use")
    return table


def column_name(field: Any) -> str:
    return unescape(field.column.strip('"'))


def unescape(sql: str, *, quotes: bool = True) -> str:
    """Django pastes names into statements that take parameters, so its users double a % in one."""
    return (sql.replace('""', '"') if quotes else sql).replace("%%", "%")


@cache
def split(db_table: str) -> tuple[str | None, str]:
    """Django has no schemas, and its users write `"schema"."table"` or `schema"."table`."""
    *schemas, name = map(unescape, re.sub(r'^"(.*)"$', r"\1", db_table).split('"."'))
    return (schemas[-1] if schemas else None), name
