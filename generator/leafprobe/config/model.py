"""The configuration as frozen dataclasses. Names are spelled as in SQL."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from leafprobe.errors import ConfigError
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import label, parse_column, parse_identifier, parse_qualified

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_NEED_A_UNIQUE_ID = {
    "live": "an id's one row is either live or in the table",
    "list": "pages are cut at an id, and would skip rows that share it",
    "lookup": "its columns are for a reader that returns one row",
    "provenance": "its columns are for a reader that returns one row",
}


@dataclass(frozen=True)
class Live:
    """A plain table where a row lives before it moves to the partitioned one."""

    name: str
    id: str | None = None

    def __post_init__(self) -> None:
        _check("live.name", self.name, parse_qualified)
        if self.id is not None:
            _column("live.id", self.id, "an id")


@dataclass(frozen=True)
class Listing:
    """The order of the list reader's pages."""

    order_by: str

    def __post_init__(self) -> None:
        _column("list.order_by", self.order_by, "the order")


@dataclass(frozen=True)
class Table:
    """A table to publish readers for: a partitioned one, or a plain one in development."""

    name: str
    id: str
    prefix: str | None = None
    skew: str = "5s"
    scope: Sequence[str] = ()
    lookup: Sequence[str] = ()
    provenance: Sequence[str] = ()
    live: Live | None = None
    list: Listing | None = None
    seal: bool = False
    seal_after: str = "1h"
    # Left out, ids are meant to be unique, but nothing relies on that.
    unique: bool | Literal["enforced"] | None = None
    write: bool = False

    def __post_init__(self) -> None:
        _check("name", self.name, parse_qualified)
        _column("id", self.id, "an id")
        _check("skew", self.skew, parse_seconds)
        _check("seal_after", self.seal_after, parse_seconds)
        for key in "seal", "write":
            _flag(key, getattr(self, key))
        if not (isinstance(self.unique, bool | None) or self.enforced):
            raise ConfigError(
                f'unique must be true, false or "enforced", not {self.unique!r}',
                "write true and false without quotes",
            )
        if self.prefix is not None:
            _check("prefix", self.prefix, parse_identifier)
        for key in ("scope", "lookup", "provenance"):
            object.__setattr__(self, key, _column_list(key, getattr(self, key)))
        if parse_identifier(self.id) in map(parse_identifier, self.scope):
            raise ConfigError(f"scope holds the id, {self.id}", "list only the other columns")
        for key, kind, example in (
            ("live", Live, '{ name = "app.tasks", id = "id" }'),
            ("list", Listing, '{ order_by = "created_at" }'),
        ):
            if not isinstance(value := getattr(self, key), kind | None):
                raise ConfigError(
                    f"{key} must be a table of keys, not {value!r}",
                    f"write {key} = {example}, or use leafprobe.{kind.__name__}",
                )
        for key, reason in _NEED_A_UNIQUE_ID.items():
            if getattr(self, key) and not self.one_row:
                raise ConfigError(
                    f"{key} cannot go with unique = false, as {reason}",
                    f"leave out {key}, or move it to an entry for the table's unique id",
                )

    @property
    def bare_prefix(self) -> str:
        """The prefix as the catalog has it. By default it is the table's name."""
        return parse_identifier(self.prefix) if self.prefix else parse_qualified(self.name)[1]

    @property
    def label(self) -> str:
        return label(self.name, self.bare_prefix)

    @property
    def one_row(self) -> bool:
        """Whether its readers ask for one row of an id."""
        return self.unique is not False

    @property
    def enforced(self) -> bool:
        return self.unique == "enforced"

    @property
    def vouched(self) -> bool:
        """Whether a search may stop at an id's first leaf. An ATTACH gets round any trigger."""
        return self.unique is True

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the entry names, besides the id."""
        order = [self.list.order_by] if self.list else []
        return (*self.scope, *self.lookup, *self.provenance, *order)


@dataclass(frozen=True)
class Index:
    """A btree index that a plain table, or every leaf of a partitioned one, should have."""

    table: str
    name: str
    on: str
    where: str | None = None
    include: Sequence[str] = ()

    def __post_init__(self) -> None:
        _check("table", self.table, parse_qualified)
        _check("name", self.name, _label)
        _check("on", self.on, str)
        if self.where is not None:
            _check("where", self.where, str)
        object.__setattr__(self, "include", _column_list("include", self.include))

    def check_sql(self) -> None:
        """This loads the parser, so it waits until the SQL is used."""
        for key, text in ("on", self.on), ("where", self.where):
            if text is not None:
                _check(f'the index "{self.name}": {key}', text, tokens.check_fragment)


@dataclass(frozen=True)
class Query:
    """A statement, and the rules for its generic plan."""

    name: str
    sql: str
    seeks: Sequence[Sequence[str]] = ()
    ordered: bool = False
    max_leaves: int | None = None
    values: Sequence[object] | None = None

    def __post_init__(self) -> None:
        _check("name", self.name, str)
        _check("sql", self.sql, str)
        seeks = self.seeks
        if not isinstance(seeks, list | tuple) or any(isinstance(s, str) or not s for s in seeks):
            raise ConfigError("seeks must be a list of lists", 'write seeks = [["topic", "id"]]')
        object.__setattr__(self, "seeks", tuple(_column_list("seeks", s) for s in seeks))
        _flag("ordered", self.ordered)
        if self.max_leaves is not None and (
            type(self.max_leaves) is not int or self.max_leaves < 1
        ):
            raise ConfigError(f"max_leaves must be a number from 1 up, not {self.max_leaves!r}")
        if not isinstance(self.values, list | tuple | None):
            raise ConfigError("values must be a list", "give one value for each of $1, $2, ...")

    def check_sql(self) -> None:
        """As for an `Index`."""
        statement = self.sql.rstrip().removesuffix(";")
        _check(f'the query "{self.name}": sql', statement, tokens.check_fragment)


@dataclass(frozen=True)
class Config:
    """Everything that leafprobe looks after in one database."""

    tables: Sequence[Table] = ()
    indexes: Sequence[Index] = ()
    queries: Sequence[Query] = ()

    def __post_init__(self) -> None:
        for key, kind in ("tables", Table), ("indexes", Index), ("queries", Query):
            entries = getattr(self, key)
            if not isinstance(entries, list | tuple) or not all(
                isinstance(e, kind) for e in entries
            ):
                raise ConfigError(f"{key} must be a list of leafprobe.{kind.__name__}")
            object.__setattr__(self, key, tuple(entries))


def _label(text: str) -> None:
    if not re.fullmatch(r"\w[\w -]*", text):
        raise ConfigError(f"{text!r} is not a label", "use letters, digits, spaces, - and _")


def parse_seconds(duration: str) -> float:
    match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*", duration)
    if not match or match[2] not in _SECONDS:
        raise ConfigError(
            f"{duration!r} is not a duration", 'write a number and ms, s, min, h or d, as in "5s"'
        )
    return float(match[1]) * _SECONDS[match[2]]


def _check(key: str, value: object, parse: Callable[[str], object]) -> None:
    if not isinstance(value, str):
        raise ConfigError(f"{key} must be a string, not {value!r}", "put the value in quotes")
    try:
        parse(value)
    except ConfigError as error:
        raise ConfigError(f"{key}: {error.message}", error.hint) from None


def _flag(key: str, value: object) -> None:
    if not isinstance(value, bool):
        raise ConfigError(f"{key} must be true or false, not {value!r}", "write it without quotes")


def _column(key: str, value: object, what: str) -> None:
    _check(key, value, lambda text: parse_column(text, what))


def _column_list(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise ConfigError(f"{key} must be a list, not {value!r}", f'write {key} = ["a", "b"]')
    for column in value:
        _column(key, column, "each entry")
    return tuple(value)
