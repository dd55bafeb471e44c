"""What the conditions on a leaf's scan say about its columns and its partition keys."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from leafprobe.catalog.columns import Column
from leafprobe.catalog.tree import Key
from leafprobe.commands.advise.tables import Partitioned
from leafprobe.explain.conditions import NAME, QUOTED, comparison, operands, unquote

# Stands for the scan's alias and its dot, so that all leaves' conditions read alike.
OWN = "\0"
ONE, SEVERAL, JOINED = "one", "several", "joined"
FIRST_MARK = 70_000  # of the numbers in the tests that `matching.marked` adds

_QUALIFIER = re.compile(rf"(?<![\w$:.])({NAME})\.(?={NAME}(?![\w$(]))|{QUOTED}")
_COLUMN = re.compile(rf"{OWN}({NAME})")
_MARK = re.compile(rf"\(num_nulls\({OWN}?{NAME}\) (<>|=) (7\d{{4}})\)")
_CAST = re.compile(r"\((.*)\)::([\w ]+)", re.DOTALL)
_SPELLED = {"int2": "smallint", "int4": "integer", "int8": "bigint", "varchar": "character varying"}
_ORDERING = ("=", "<", "<=", ">", ">=", "IS NULL")
_TURNED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Conditions:
    equal: tuple[tuple[str, str], ...]  # columns, each with ONE, SEVERAL or JOINED
    wrapped: tuple[str, ...]  # columns that are compared only inside a cast or a function
    either: bool  # whether an OR joins conditions on different columns
    ranged: bool
    marker: bool  # whether a row comparison says where a page starts
    other: bool  # whether there is anything besides `equal` and `marker`
    bounded: frozenset[Key]
    bounded_late: frozenset[Key]  # by values that a plan does not have as it starts
    matched: bool  # whether every row has to pass a call of P_match


@dataclass(frozen=True)
class _Comparison:
    side: str  # the one that has the scan's columns
    operator: str
    value: str


def own(text: str, aliases: Iterable[str]) -> str:
    names = set(aliases)
    return _QUALIFIER.sub(lambda m: OWN if m[1] and unquote(m[1]) in names else m[0], text)


def named(text: str) -> list[str]:
    """The scan's own columns in a condition."""
    return [unquote(name) for name in _COLUMN.findall(text)]


def marks(text: str) -> set[int]:
    return {int(match[2]) for match in _MARK.finditer(text)}


def column(table: Partitioned, text: str) -> Column | None:
    """The column that this is, if need be under a cast that changes nothing."""
    cast = _CAST.fullmatch(text)
    plain = _COLUMN.fullmatch(cast[1] if cast else text)
    found = table.search.columns.get(unquote(plain[1])) if plain else None
    if not (found and cast):
        return found
    base = found.base.name
    harmless = {_SPELLED.get(base, base), "text" if base == "varchar" else base}
    return found if cast[2] in harmless else None


@lru_cache(maxsize=1024)
def conjuncts(text: str) -> list[str]:
    return operands(text, "AND")


def read(table: Partitioned, parts: Iterable[str], joins: Iterable[str], late: str) -> Conditions:
    """`joins` are checked above the scan, so they prune nothing. `late` matches InitPlans."""
    parts, equal, wrapped = list(parts), dict[str, str](), set[str]()
    first_of: dict[str, str] = {}
    either = ranged = marker = other = False
    for part in [*joins, *parts]:
        arms = [_compared(arm) for arm in operands(part, "OR")]
        first = arms[0]
        if first and all(arm and (arm.side, arm.operator) == (first.side, "=") for arm in arms):
            if (found := column(table, first.side)) and found.operators:
                several = len(arms) > 1 or first.value.startswith("ANY ")
                joined = _names_a_relation(first.value)
                how = SEVERAL if several else JOINED if joined else ONE
                # A function takes one of a column's conditions, and the others remain.
                other = other or first_of.setdefault(found.name, part) != part
                equal[found.name] = ONE if equal.get(found.name) == ONE else how
                continue
            wrapped.update(named(first.side))
        elif len(arms) > 1:
            either = either or len(set(_COLUMN.findall(part))) > 1
        elif first and first.side.startswith("ROW(") and first.operator == "<":
            marker = True
            continue
        elif first and first.operator in _TURNED:
            # An index that lacks a row comparison's later columns is given its first one.
            if first.operator == "<=" and any(p.startswith(f"(ROW({first.side}, ") for p in parts):
                continue
            ranged = True
        other = True
    keys = table.keys
    return Conditions(
        tuple(sorted(equal.items())),
        tuple(sorted(wrapped)),
        either,
        ranged,
        marker,
        other,
        frozenset(key for key in keys if _bounds(table, key, parts, None)),
        frozenset(key for key in keys if _bounds(table, key, parts, late)),
        any(map(_is_matched, parts)),
    )


def _is_matched(text: str) -> bool:
    if len(arms := operands(text, "OR")) > 1:
        return all(map(_is_matched, arms))
    if len(inner := conjuncts(text)) > 1:
        return any(map(_is_matched, inner))
    found = _MARK.fullmatch(text)
    return found is not None and found[1] == "<>"


def _compared(text: str) -> _Comparison | None:
    """A comparison of the scan's columns with something else, with those on the left."""
    if len(operands(text, "OR")) > 1 or len(conjuncts(text)) > 1 or not (found := comparison(text)):
        return None
    left, operator, right = found
    if OWN in left and OWN not in right and not right.startswith("ALL "):
        return _Comparison(left, operator, right)
    if OWN in right and OWN not in left and not right.startswith(("ANY ", "ALL ")):
        return _Comparison(right, _TURNED.get(operator, operator), left)
    return None


def _names_a_relation(value: str) -> bool:
    return any(match[1] for match in _QUALIFIER.finditer(value))


def _bounds(table: Partitioned, key: Key, parts: list[str], late: str | None) -> bool:
    """HASH needs a value for each part of its key. Others need a bound on the first part."""
    hashed = "HASH" in (key.obstacle or "")

    def holds(text: str, wanted: str) -> bool:
        if len(arms := operands(text, "OR")) > 1:
            return all(holds(arm, wanted) for arm in arms)
        if len(inner := conjuncts(text)) > 1:
            return any(holds(part, wanted) for part in inner)
        found = _compared(text)
        if not found:
            return late is None and _bare(text).removeprefix("NOT") == wanted  # a boolean key
        if found.operator not in (("=", "IS NULL") if hashed else _ORDERING):
            return False
        plain = column(table, found.side)
        if (plain.name if plain else _bare(found.side)) != wanted:
            return False
        return late is None or _names_a_relation(found.value) or bool(re.search(late, found.value))

    def needed() -> Iterator[str]:
        for part in key.parts if hashed else key.parts[:1]:
            yield part.column or _bare(str(part.expression))

    return all(any(holds(text, wanted) for text in parts) for wanted in needed())


def _bare(expression: str) -> str:
    return re.sub(rf'[{OWN}()\s"]|{NAME}\.', "", expression)
