"""Conditions as EXPLAIN prints them: what they say of a scan's columns, keys and index.

PostgreSQL's parser cannot read them, as they hold such things as `(hashed SubPlan 1)`.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from leafprobe.catalog.columns import Column
from leafprobe.catalog.indexes import IndexKey, LeafIndex
from leafprobe.catalog.tree import Key, split_expressions

# Stands for the scan's alias and its dot, so that all leaves' conditions read alike.
OWN = "\0"
ONE, SEVERAL, JOINED = "one", "several", "joined"
# A call of P_match is given a test beside it, `num_nulls(id) <> n`, with a number from here on.
FIRST_MARK = 70_000

_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
_NAME = r'(?:"(?:[^"]|"")*"|[^\W\d][\w$]*)'
_OPERATOR = re.compile(
    r" (?:(IS NULL|IS NOT NULL)|(?:OPERATOR\([^()]*\.)?([-+*/<>=~!@#%^&|?]+)\)? )"
)
_QUALIFIER = re.compile(rf"(?<![\w$:.])({_NAME})\.(?={_NAME}(?![\w$(]))|{_QUOTED}")
_COLUMN = re.compile(rf"{OWN}({_NAME})")
_MARK = re.compile(rf"\(num_nulls\({OWN}?{_NAME}\) (<>|=) (7\d{{4}})\)")
_CAST = re.compile(r"\((.*)\)::([\w ]+)", re.DOTALL)
_SPELLED = {"int2": "smallint", "int4": "integer", "int8": "bigint", "varchar": "character varying"}
_ORDERING = ("=", "<", "<=", ">", ">=", "IS NULL")
_TURNED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}

Columns = Mapping[str, Column]


@dataclass(frozen=True)
class ScanConditions:
    equal: tuple[tuple[str, str], ...]  # columns, each with ONE, SEVERAL or JOINED
    wrapped: tuple[str, ...]  # columns that are compared only inside a cast or a function
    either: bool  # whether an OR joins conditions on different columns
    ranged: bool
    marker: bool  # whether a row comparison says where a page starts
    other: bool  # whether there is anything besides `equal` and `marker`
    bounded: frozenset[Key]
    bounded_late: frozenset[Key]  # by values that a plan does not have as it starts
    matched: bool  # whether every row has to pass a call of P_match


class _OwnTest(NamedTuple):
    side: str  # the one that has the scan's columns
    operator: str
    value: str


def own(text: str, aliases: Collection[str]) -> str:
    """With `OWN` for each of these aliases."""
    return _QUALIFIER.sub(lambda m: OWN if m[1] and _unquote(m[1]) in aliases else m[0], text)


def named(text: str) -> list[str]:
    """The scan's own columns in a condition."""
    return [_unquote(name) for name in _COLUMN.findall(text)]


def marks(text: str) -> frozenset[int]:
    return frozenset(int(match[2]) for match in _MARK.finditer(text))


def column(columns: Columns, text: str) -> Column | None:
    """The column that this is, if need be under a cast that changes nothing."""
    cast = _CAST.fullmatch(text)
    plain = _COLUMN.fullmatch(cast[1] if cast else text)
    found = columns.get(_unquote(plain[1])) if plain else None
    if not (found and cast):
        return found
    base = found.base.name
    harmless = {_SPELLED.get(base, base), "text" if base == "varchar" else base}
    return found if cast[2] in harmless else None


@lru_cache(maxsize=1024)
def conjuncts(text: str) -> list[str]:
    return _operands(text, "AND")


def of_scan(
    columns: Columns, keys: Sequence[Key], parts: Sequence[str], joins: Sequence[str], late: str
) -> ScanConditions:
    """`joins` are checked above the scan, so they prune nothing. `late` matches InitPlans."""
    equal, wrapped = dict[str, str](), set[str]()
    first_of: dict[str, str] = {}
    either = ranged = marker = other = False
    for part in [*joins, *parts]:
        arms = [_compared(arm) for arm in _operands(part, "OR")]
        first = arms[0]
        if first and all(arm and (arm.side, arm.operator) == (first.side, "=") for arm in arms):
            if (found := column(columns, first.side)) and found.operators:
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
    return ScanConditions(
        tuple(sorted(equal.items())),
        tuple(sorted(wrapped)),
        either,
        ranged,
        marker,
        other,
        frozenset(key for key in keys if _bounds(columns, key, parts, None)),
        frozenset(key for key in keys if _bounds(columns, key, parts, late)),
        any(_implies(part, _is_mark) for part in parts),
    )


def _bounds(columns: Columns, key: Key, parts: Sequence[str], late: str | None) -> bool:
    """HASH needs a value for each part of its key. Others need a bound on the first part."""
    hashed = "HASH" in (key.obstacle or "")

    def bounds(wanted: str, text: str) -> bool:
        if not (found := _compared(text)):
            return late is None and _bare(text).removeprefix("NOT") == wanted  # a boolean key
        if found.operator not in (("=", "IS NULL") if hashed else _ORDERING):
            return False
        plain = column(columns, found.side)
        if (plain.name if plain else _bare(found.side)) != wanted:
            return False
        return late is None or _names_a_relation(found.value) or bool(re.search(late, found.value))

    of_key = key.parts if hashed else key.parts[:1]
    needed = (part.column or _bare(str(part.expression)) for part in of_key)
    return all(any(_implies(text, partial(bounds, name)) for text in parts) for name in needed)


def _implies(text: str, is_enough: Callable[[str], bool]) -> bool:
    """Whether each row that passes the condition has passed such a test."""
    if len(arms := _operands(text, "OR")) > 1:
        return all(_implies(arm, is_enough) for arm in arms)
    if len(parts := conjuncts(text)) > 1:
        return any(_implies(part, is_enough) for part in parts)
    return is_enough(text)


def _is_mark(text: str) -> bool:
    return (found := _MARK.fullmatch(text)) is not None and found[1] == "<>"


def _compared(text: str) -> _OwnTest | None:
    """A comparison of the scan's columns with something else, with those on the left."""
    if len(_operands(text, "OR")) > 1 or len(conjuncts(text)) > 1 or not (found := _sides(text)):
        return None
    left, operator, right = found
    if OWN in left and OWN not in right and not right.startswith("ALL "):
        return _OwnTest(left, operator, right)
    if OWN in right and OWN not in left and not right.startswith(("ANY ", "ALL ")):
        return _OwnTest(right, _TURNED.get(operator, operator), left)
    return None


def _names_a_relation(value: str) -> bool:
    return any(match[1] for match in _QUALIFIER.finditer(value))


def _bare(expression: str) -> str:
    """Equal however the server qualifies and brackets it."""
    return re.sub(rf'{_NAME}\.|[{OWN}()\s"]', "", expression)


def usable_prefix(index: LeafIndex, condition: str, alias: str) -> list[str]:
    """The keys that bound an index scan: equalities, and then at most one range.

    It may check a further condition inside the index, and yet walk all that lies within those.
    """
    equal, ranged, rows = set(), set(), []
    for left, operator, _ in _of_index(condition):
        if left.startswith("ROW("):
            rows.append([_normal(part, alias) for part in split_expressions(left[4:-1])])
        elif operator in ("=", "IS NULL"):
            equal.add(_normal(left, alias))
        elif operator != "IS NOT NULL":
            ranged.add(_normal(left, alias))
    keys = list(index.shape.keys)
    texts = [_key_text(key) for key in keys]
    if index.shape.method != "btree":
        return [
            key_label(key) for key, text in zip(keys, texts, strict=True) if text in equal | ranged
        ]
    n = next((i for i, text in enumerate(texts) if text not in equal), len(keys))
    # A row comparison is one range over several keys.
    spans = [len(row) for row in rows if texts[n : n + len(row)] == row]
    ranges = max([*spans, int(n < len(keys) and texts[n] in ranged)])
    return [key_label(key) for key in keys[: n + ranges]]


def rejects_rows(condition: str) -> bool:
    """min and max ask only for IS NOT NULL, which skips no more than one end of the index."""
    return any(operator != "IS NOT NULL" for _, operator, _ in _of_index(condition))


def pins_one_row(index: LeafIndex, condition: str, alias: str) -> bool:
    """Whether each value that is asked for has one row at most."""
    equal = {_normal(left, alias) for left, op, _ in _of_index(condition) if op == "="}
    return index.unique and all(_key_text(key) in equal for key in index.shape.keys)


def key_label(key: IndexKey) -> str:
    return key.column or str(key.expression)


def _key_text(key: IndexKey) -> str:
    return key.column or _normal(str(key.expression), "")


def _of_index(condition: str) -> list[tuple[str, str, str]]:
    """The server prints each comparison with the index's key on the left."""
    return list(filter(None, map(_sides, conjuncts(condition))))


def _normal(text: str, alias: str) -> str:
    """A column's bare name, or an expression without its alias and spare punctuation."""
    text = own(text, [alias]).replace(OWN, "")
    if name := re.fullmatch(rf"({_NAME})|\(({_NAME})\)::[^()]+", text):
        return _unquote(name[1] or name[2])
    return _bare(text).removesuffix("::text")


def _operands(condition: str, word: str) -> list[str]:
    """What AND, or OR, joins in a condition as the server prints it, however it is nested."""
    inner = _inside(condition)
    cuts = [match.span() for match in re.finditer(f" {word} ", _flattened(inner))]
    if not cuts:
        return [condition]
    starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(inner)]
    pieces = (inner[start:end] for start, end in zip(starts, ends, strict=True))
    return [part for piece in pieces for part in _operands(piece, word)]


def _sides(condition: str) -> tuple[str, str, str] | None:
    """A comparison's left side, its operator and its right side."""
    inner = _inside(condition)
    for space in re.finditer(" ", _flattened(inner)):
        if match := _OPERATOR.match(inner, space.start()):
            return inner[: space.start()], match[1] or match[2], inner[match.end() :]
    return None


def _inside(condition: str) -> str:
    return condition[1:-1] if condition.startswith("(") else condition


def _flattened(text: str) -> str:
    """The same length, with all that is quoted or in parentheses blanked."""
    depth, found = 0, []
    for char in re.sub(_QUOTED, lambda match: "_" * len(match[0]), text):
        depth += char == "("
        found.append("_" if depth else char)
        depth -= char == ")"
    return "".join(found)


def _unquote(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name
