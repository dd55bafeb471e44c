"""Partition bounds, parsed from the text that pg_get_expr prints."""

import enum
import re
from dataclasses import dataclass

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|[][(),]|[^][(),'"]+""")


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


def parse(text: str) -> Bound:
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


def split(expressions: str) -> list[str]:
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
