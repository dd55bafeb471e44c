"""Partition trees and layouts from plain values, and what a server would make of their pins."""

import itertools
import operator
from datetime import UTC, datetime, timedelta

from leafprobe.catalog.columns import Column, Operators
from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.seals import Seal
from leafprobe.catalog.tree import Branch, Default, Key, KeyPart, Leaf, Limit, Range, Values
from leafprobe.codegen.signatures import builtin
from leafprobe.probing import plan
from leafprobe.probing.cover import Cover
from leafprobe.probing.ids import IdRange, Sighting
from leafprobe.probing.probes import Join
from leafprobe.sqltext.names import Name

DEFAULT = Default()
_BTREE = Operators(*map(builtin, ["<", "<=", "=", ">=", ">"]))
_TYPES = {"at": "timestamptz", "wall": "timestamp", "kind": "text"}  # all others are int8
_oids = itertools.count(20_000)


def moment(days):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=days)


def between(low, high):
    return Range(*((end if isinstance(end, Limit) else str(end),) for end in (low, high)))


def among(*values):
    return Values(tuple(str(value) for value in values if value is not None), None in values)


def leaf(name, bound, rows=100, foreign=False):
    return Leaf(next(_oids), Name("app", name), bound, foreign, rows, 1)


def days(count, prefix="d", rows=100):
    return [leaf(f"{prefix}{n}", between(moment(n), moment(n + 1)), rows) for n in range(count)]


def hundreds(count):
    return [leaf(f"h{n}", between(100 * n, 100 * n + 100)) for n in range(count)]


def branch(by, children, bound=DEFAULT, obstacle=None):
    key = Key((KeyPart(by, None, _TYPES.get(by, "int8"), None, _BTREE),), (by,), obstacle)
    return Branch(Name("app", f"by_{by}"), bound, key, tuple(children))


def column(name, type_=None):
    base = builtin(type_ or _TYPES.get(name, "int8"))
    category = "S" if base.name == "text" else "U"
    return Column(
        name, base, 0, base.name, True, base, 0, True, category, frozenset(), 1, _BTREE, None
    )


def layout(root, id="int8", scope=(), order=None):
    return TableLayout(
        name=Name("app", "t"),
        prefix="t",
        root=root,
        id=column("id", id),
        scope=tuple(map(column, scope)),
        keys=tuple(column(key.columns[0]) for key in root.all_keys()),
        lookup=(),
        provenance=(),
        live=None,
        order=order and column(order),
        skew=5,
    )


def cover(root, sealed=(), **options):
    rows = {own: own.counted_rows for own in root.leaves()}
    return Cover(layout(root, **options), rows, bool(sealed))


def probes_of(root, **options):
    whole = cover(root, **options)
    return whole.fewer(whole.probes())


def planned(root, ids=None, now=0, sealed=(), **options):
    """`ids` gives a leaf's lowest and highest id, and `now` is in days."""

    def survey(probes):
        ends = {p: [end for own in p.leaves for end in ids(own)] for p in probes if ids}
        return {p: Sighting(IdRange(min(own), max(own)), p.rows) for p, own in ends.items()}

    whole = cover(root, **options)
    seals = {x.oid: Seal(x.oid, x.name, x.oid, x.oid, 1, []) for x in sealed}
    return plan.make(whole.layout, whole.rows, seals, survey, moment(now).timestamp())


def names(probes):
    """Each probe as its leaves' names. One with no leaves is "rest"."""
    return ["+".join(own.name.name for own in probe.leaves) or "rest" for probe in probes]


def admits(probe, **row):
    return all(_truth(pin.condition, row) for pin in probe.pins)


def _truth(condition, row):
    """True, False or None, as in SQL."""
    if isinstance(condition, Join):
        terms = [_truth(term, row) for term in condition.terms]
        if condition.kind == "NOT":
            return None if terms == [None] else not terms[0]
        decisive = condition.kind == "OR"
        return decisive if decisive in terms else None if None in terms else not decisive
    value = row[condition.part.column]
    if condition.kind in ("null", "not null"):
        return (value is None) == (condition.kind == "null")
    if value is None:
        return None
    read = datetime.fromisoformat if isinstance(value, datetime) else type(value)
    compare = getattr(operator, "eq" if condition.kind == "in" else condition.kind)
    return any(compare(value, read(constant)) for constant in condition.values)
