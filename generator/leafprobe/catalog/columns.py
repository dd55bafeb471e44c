"""A relation's columns, and how to compare their values."""

from dataclasses import dataclass
from typing import NamedTuple

from leafprobe.database import Row, Session
from leafprobe.sqltext.names import Name


class Operators(NamedTuple):
    """A btree operator class."""

    lt: Name
    le: Name
    eq: Name
    ge: Name
    gt: Name

    @classmethod
    def of(cls, pairs: list[list[str]] | None) -> "Operators | None":
        return cls(*(Name(*pair) for pair in pairs)) if pairs and len(pairs) == 5 else None


@dataclass(frozen=True)
class Column:
    name: str
    type: Name
    type_oid: int
    type_text: str
    not_null: bool
    base: Name  # the type under any domains; the fields below describe that one
    base_oid: int
    batchable: bool  # PostgreSQL has no arrays of arrays
    category: str
    widens_to: frozenset[int]
    family: int | None
    operators: Operators | None
    collation: Name | None
    from_sequence: bool = False  # an identity, a serial, or any default that calls nextval

    @property
    def builtin(self) -> str | None:
        return self.base.name if self.base.schema == "pg_catalog" else None


def read(session: Session, oid: int) -> dict[str, Column]:
    return {row.attname: _column(row) for row in session.rows("catalog/columns", oid)}


def _column(row: Row) -> Column:
    return Column(
        name=row.attname,
        type=Name(*row.type_name),
        type_oid=row.type_oid,
        type_text=row.type_text,
        not_null=row.attnotnull,
        base=Name(*row.base_name),
        base_oid=row.base_oid,
        batchable=bool(row.array_oid) and row.category != "A",
        category=row.category,
        widens_to=frozenset(row.widens_to),
        family=row.family,
        operators=Operators.of(row.operators),
        collation=Name(*row.collation_name) if row.collation_name else None,
        from_sequence=row.from_sequence,
    )
