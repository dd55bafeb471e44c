"""What a WHERE clause says of the values that each column can have."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db.models import Value, lookups
from django.db.models.expressions import Col, ColPairs
from django.db.models.fields.related_lookups import RelatedExact, RelatedIn, get_normalized_value
from django.db.models.fields.tuple_lookups import TupleExact, TupleIn
from django.db.models.sql.where import AND, ExtraWhere, WhereNode

from leafprobe.contrib.django.tables import UnchangedError, column_name
from leafprobe.contrib.pinning import Wanted
from leafprobe.contrib.served import ServedTable
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.quoting import identifier

Confined = Mapping[str, Sequence[object]]  # by column, the values as the driver takes them

# These very classes: a subclass may compare in a way of its own.
_EQUALS = {lookups.Exact, lookups.IntegerFieldExact, RelatedExact, TupleExact}
_AMONG = {lookups.In, RelatedIn, TupleIn}

_INTEGER_LIMITS = {identifier(Name("pg_catalog", f"int{n}")): 2 ** (8 * n - 1) for n in (2, 4, 8)}


def confined(compiler: Any, where: Any) -> Mapping[str, Confined]:
    """By table alias, the columns that a top-level AND of = or IN holds to given values."""
    found: dict[str, dict[str, Sequence[object]]] = defaultdict(dict)
    for condition in _conjuncts(where):
        if isinstance(condition, ExtraWhere):
            raise UnchangedError("it uses extra()")
        for col, values in _comparisons(compiler, condition):
            columns, name = found[col.alias], column_name(col.target)
            columns[name] = min(values, columns.get(name, values), key=len)
    return found


def wanted(table: ServedTable, columns: Confined) -> Wanted | None:
    """The rows that the conditions ask for by one of the table's ids, if they do."""
    if table.root_keys and all(key in columns for key in table.keys):
        raise UnchangedError("it names the partition key, so it is pruned already")
    for served in table.ids:
        scope = [columns.get(column, ()) for column in served.scope]
        if served.column in columns and all(len(values) == 1 for values in scope):
            id_type, *types = served.types
            ids = [_argument(value, id_type) for value in columns[served.column]]
            given = [_argument(value, type_) for (value,), type_ in zip(scope, types, strict=True)]
            return Wanted(table, served, ids, given)
    return None


def no_id(table: ServedTable) -> UnchangedError:
    ids = " or ".join(" with ".join((served.column, *served.scope)) for served in table.ids)
    return UnchangedError(f"no top-level = or IN gives values for {ids}")


def _argument(value: object, type_: str) -> object:
    """An integer that its column cannot hold would fail the cast. Like NULL, it equals nothing."""
    limit = _INTEGER_LIMITS.get(type_)
    return None if limit and isinstance(value, int) and not -limit <= value < limit else value


def _conjuncts(node: Any) -> Iterator[Any]:
    if not isinstance(node, WhereNode):
        yield node
    elif not node.negated and (node.connector == AND or len(node.children) == 1):
        for child in node.children:
            yield from _conjuncts(child)


def _comparisons(compiler: Any, lookup: Any) -> Iterator[tuple[Any, Sequence[object]]]:
    kind = type(lookup)
    if not (kind in _EQUALS or kind in _AMONG) or not lookup.rhs_is_direct_value():
        return
    rows = lookup.rhs if kind in _AMONG else [lookup.rhs]
    if type(lookup.lhs) is Col and _are_values(rows):
        try:
            sql, values = lookup.process_rhs(compiler, compiler.connection)
        except EmptyResultSet:
            raise UnchangedError("it asks for no row") from None
        if sql.strip("()") == ", ".join(["%s"] * len(values)):
            yield lookup.lhs, values
    elif isinstance(lookup.lhs, ColPairs):
        if kind is RelatedIn:
            rows = [get_normalized_value(row, lookup.lhs) for row in rows]
        for col, values in zip(lookup.lhs.get_cols(), zip(*rows, strict=True), strict=False):
            if _are_values(values):
                given = (compiler.compile(Value(value, col.output_field)) for value in values)
                if prepared := [param for _, params in given for param in params]:
                    yield col, prepared[:1] if _are_alike(prepared) else prepared


def _are_values(values: Sequence[object]) -> bool:
    return not any(hasattr(value, "resolve_expression") for value in values)


def _are_alike(values: Sequence[object]) -> bool:
    return all(value == values[0] for value in values)
