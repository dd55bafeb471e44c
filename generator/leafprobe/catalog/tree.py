"""The partition tree, with its bounds parsed from the text that pg_get_expr prints."""

import enum
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from leafprobe.catalog.columns import Operators
from leafprobe.database import Session
from leafprobe.errors import BusyError
from leafprobe.sqltext.names import Name, spell

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|[][(),]|[^][(),'"]+""")
# An untyped constant cannot stand for these, or reads differently from session to session.
_NO_CONSTANTS = {"anyarray": "an array", "record": "a row", "money": "money", "oid": "an OID"}
_VANISHED = "a table was dropped while leafprobe was reading it"


class Limit(enum.Enum):
    MIN = "MINVALUE"
    MAX = "MAXVALUE"


End = tuple[str | Limit, ...]


@dataclass(frozen=True)
class Range:
    low: End
    high: End

    @property
    def fixed(self) -> int:
        """How many leading key columns have one value throughout the range."""
        count = 0
        while count < len(self.low) - 1 and self.low[count] == self.high[count]:
            count += 1
        return count


@dataclass(frozen=True)
class Values:
    values: tuple[str, ...]
    null: bool = False


@dataclass(frozen=True)
class Hash:
    modulus: int


@dataclass(frozen=True)
class Default:
    pass


Bound = Range | Values | Hash | Default


def parse_bound(text: str) -> Bound:
    if text == "DEFAULT":
        return Default()
    lists = _lists(text)
    if text.startswith("FOR VALUES WITH"):
        return Hash(int(lists[0][0].split()[1]))
    if text.startswith("FOR VALUES IN"):
        return Values(
            tuple(_value(item) for item in lists[0] if item != "NULL"), "NULL" in lists[0]
        )
    low, high = (tuple(map(_end, items)) for items in lists)
    return Range(low, high)


def split_expressions(expressions: str) -> list[str]:
    """The items of a comma-separated list of SQL expressions."""
    return _lists(f"({expressions})")[0]


def _lists(text: str) -> list[list[str]]:
    """The items of each outermost parenthesised list."""
    lists: list[list[str]] = []
    item, depth = "", 0
    for token in _TOKEN.findall(text):
        if depth == 1 and token in (",", ")"):
            lists[-1].append(item.strip())
            item = ""
        elif depth:
            item += token
        elif token == "(":
            lists.append([])
        depth += (token in ("(", "[")) - (token in (")", "]"))
    return lists


def _end(item: str) -> str | Limit:
    return Limit(item) if item in ("MINVALUE", "MAXVALUE") else _value(item)


def _value(item: str) -> str:
    return item[1:-1].replace("''", "'") if item.startswith("'") else item


@dataclass(frozen=True)
class KeyPart:
    """One column or expression of a partition key."""

    column: str | None
    expression: str | None
    type: str  # the type that the key's operators take
    collation: Name | None  # only where it is not the column's own
    operators: Operators | None

    def __str__(self) -> str:
        return spell(self.column) if self.column else str(self.expression)


@dataclass(frozen=True)
class Key:
    parts: tuple[KeyPart, ...]
    columns: tuple[str, ...]  # those inside its expressions too
    obstacle: str | None  # why no condition can select one of its partitions

    def __str__(self) -> str:
        return ", ".join(map(str, self.parts))


_NO_KEY = Key((), (), "it is a plain table")


@dataclass(frozen=True, eq=False)
class Leaf:
    oid: int
    name: Name
    bound: Bound
    foreign: bool
    # As of the last VACUUM or ANALYZE, if there was one.
    counted_rows: float
    counted_pages: int

    def leaves(self) -> list["Leaf"]:
        return [self]


@dataclass(frozen=True, eq=False)
class Branch:
    """A partitioned table, or a plain one as a root that has no key and is its own only leaf."""

    name: Name
    bound: Bound
    key: Key
    children: tuple["Branch | Leaf", ...]
    oid: int = 0

    @property
    def plain(self) -> bool:
        return self.key == _NO_KEY

    def walk(self) -> Iterator["Branch | Leaf"]:
        yield self
        for child in self.children:
            yield from child.walk() if isinstance(child, Branch) else [child]

    def branches(self) -> list["Branch"]:
        return [node for node in self.walk() if isinstance(node, Branch)]

    def leaves(self) -> list[Leaf]:
        return [node for node in self.walk() if isinstance(node, Leaf)]

    def all_keys(self) -> list[Key]:
        return list(dict.fromkeys(branch.key for branch in self.branches() if not branch.plain))

    def reach(self, among: Container[Leaf], bounded: Container[Key]) -> int:
        """How many of these leaves remain, at most, once these keys have values."""
        counts = [
            child.reach(among, bounded) if isinstance(child, Branch) else int(child in among)
            for child in self.children
        ]
        return max(counts, default=0) if self.key in bounded else sum(counts)


def read(session: Session, oid: int) -> Branch:
    children: dict[int, list[Branch | Leaf]] = defaultdict(list)
    for row in session.rows("catalog/tree", oid):
        name, bound = Name(row.nspname, row.relname), parse_bound(row.bound or "DEFAULT")
        node: Branch | Leaf
        if row.kind == "p":
            parts = _parts(row.key_parts, row.expressions)
            obstacle = _obstacle(row.strategy, row.key_parts, row.private_object)
            below = tuple(sorted(children[row.oid], key=lambda child: child.name))
            node = Branch(name, bound, Key(parts, tuple(row.key_columns), obstacle), below, row.oid)
        else:
            node = Leaf(row.oid, name, bound, row.kind == "f", row.reltuples, row.relpages)
        children[row.parent].append(node)
    if not children[0]:
        raise BusyError(_VANISHED)
    (root,) = children[0]
    return Branch(root.name, root.bound, _NO_KEY, (root,), oid) if isinstance(root, Leaf) else root


def _parts(parts: list[dict[str, Any]], printed: str | None) -> tuple[KeyPart, ...]:
    expressions, found = iter(split_expressions(printed) if printed else ()), []
    for part in parts:
        expression = None if part["column"] else next(expressions, None)
        if not part["column"] and not expression:
            raise BusyError(_VANISHED)
        collation = Name(*part["collation"]) if part["collation"] else None
        operators = Operators.of(part["operators"])
        found.append(KeyPart(part["column"], expression, part["type"], collation, operators))
    return tuple(found)


def _obstacle(strategy: str, parts: list[dict[str, Any]], private_object: str | None) -> str | None:
    if strategy == "h":
        return "no condition selects one HASH partition"
    for part in parts:
        if part["type"] in _NO_CONSTANTS:
            return f"the key is {_NO_CONSTANTS[part['type']]}"
        if part["type"] == "anyenum" and part["domain"]:
            return "the key is a domain over an enum"
        if not Operators.of(part["operators"]):
            return "the key's operator class lacks an operator"
    return private_object and f"the key needs {private_object}, which PUBLIC may not use"
