"""The partition tree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from leafprobe.catalog import bounds
from leafprobe.catalog.columns import Operators
from leafprobe.database import Row, Session
from leafprobe.errors import BusyError
from leafprobe.sqltext.names import Name, spell

# An untyped constant cannot stand for these, or reads differently from session to session.
_NO_CONSTANTS = {"anyarray": "an array", "record": "a row", "money": "money", "oid": "an OID"}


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
    bound: bounds.Bound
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
    bound: bounds.Bound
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

    def leaves(self) -> list[Leaf]:
        return [node for node in self.walk() if isinstance(node, Leaf)]

    def all_keys(self) -> list[Key]:
        branches = (node for node in self.walk() if isinstance(node, Branch) and not node.plain)
        return list(dict.fromkeys(branch.key for branch in branches))


def read(session: Session, oid: int) -> Branch:
    children = defaultdict(list)
    for row in session.rows("catalog/tree", oid):
        children[row.parent].append(row)

    def build(row: Row) -> Branch | Leaf:
        name = Name(row.nspname, row.relname)
        bound = bounds.parse(row.bound or "DEFAULT")
        if row.kind != "p":
            return Leaf(row.oid, name, bound, row.kind == "f", row.reltuples, row.relpages)
        below = sorted(children[row.oid], key=lambda child: (child.nspname, child.relname))
        return Branch(name, bound, _key(row), tuple(map(build, below)), row.oid)

    if not children[0]:
        raise _vanished()
    root = build(children[0][0])
    return Branch(root.name, root.bound, _NO_KEY, (root,), oid) if isinstance(root, Leaf) else root


def _vanished() -> BusyError:
    return BusyError("a table was dropped while leafprobe was reading it")


def _key(row: Row) -> Key:
    expressions = iter(bounds.split(row.expressions) if row.expressions else ())
    parts = tuple(_part(part, expressions) for part in row.key_parts)
    return Key(parts, tuple(row.key_columns), _obstacle(row))


def _part(part: dict[str, Any], expressions: Iterator[str]) -> KeyPart:
    expression = None if part["column"] else next(expressions, None)
    if not part["column"] and not expression:
        raise _vanished()
    collation = Name(*part["collation"]) if part["collation"] else None
    operators = Operators.of(part["operators"])
    return KeyPart(part["column"], expression, part["type"], collation, operators)


def _obstacle(row: Row) -> str | None:
    if row.strategy == "h":
        return "no condition selects one HASH partition"
    for part in row.key_parts:
        if part["type"] in _NO_CONSTANTS:
            return f"the key is {_NO_CONSTANTS[part['type']]}"
        if part["type"] == "anyenum" and part["domain"]:
            return "the key is a domain over an enum"
        if not Operators.of(part["operators"]):
            return "the key's operator class lacks an operator"
    if row.private_object:
        return f"the key needs {row.private_object}, which PUBLIC may not use"
    return None
