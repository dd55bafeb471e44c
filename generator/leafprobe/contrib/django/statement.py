"""A statement that Django has compiled and is about to send."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass
class Statement:
    compiler: Any
    head: str  # of a SELECT, up to the tables; of a write, up to the conditions
    tables: Sequence[tuple[Any, str]]  # each BaseTable or Join of a SELECT, with its SQL
    tail: str
    params: Sequence[object]
    send: Callable[[str, Sequence[object]], int]  # on Django's cursor; returns the row count

    @property
    def sql(self) -> str:
        return self.head + " ".join(sql for _, sql in self.tables) + self.tail

    def where_also(self, condition: str) -> str:
        """The SQL with one more condition. Those that it has must be an AND at the top."""
        rest = self.tail.removeprefix(" WHERE ")
        return f"{self.sql.removesuffix(rest)}{condition} AND {rest}"

    def send_plain(self) -> int:
        return self.send(self.sql, self.params)
