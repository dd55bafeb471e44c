"""A relation's columns, and how to compare their values."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from leafprobe.database import Session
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
    return {column.name: column for column in session.read(_column, "catalog/columns", oid)}


def _column(type_name: list[str], base_name: list[str], **row: Any) -> Column:
    collation = row.pop("collation_name")
    row.update(operators=Operators.of(row["operators"]), widens_to=frozenset(row["widens_to"]))
    return Column(
        type=Name(*type_name),
        base=Name(*base_name),
        collation=collation and Name(*collation),
        **row,
    )
