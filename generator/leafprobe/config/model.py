"""The configuration as frozen dataclasses. Names are spelled as in SQL."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from leafprobe.errors import ConfigError
from leafprobe.names import parse_identifier, parse_qualified

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Live:
    """A plain table where a row lives before it moves to the partitioned one."""

    name: str
    id: str | None = None

    def __post_init__(self) -> None:
        _check("live.name", self.name, parse_qualified)
        if self.id is not None:
            _check("live.id", self.id, parse_identifier)


@dataclass(frozen=True)
class Table:
    """A partitioned table to publish readers for."""

    name: str
    id: str
    prefix: str | None = None
    skew: str = "5s"
    scope: Sequence[str] = ()
    lookup: Sequence[str] = ()
    provenance: Sequence[str] = ()
    live: Live | None = None

    def __post_init__(self) -> None:
        _check("name", self.name, parse_qualified)
        _check("id", self.id, parse_identifier)
        _check("skew", self.skew, seconds)
        if self.prefix is not None:
            _check("prefix", self.prefix, parse_identifier)
        for key in ("scope", "lookup", "provenance"):
            object.__setattr__(self, key, _column_list(key, getattr(self, key)))
        if parse_identifier(self.id) in map(parse_identifier, self.scope):
            raise ConfigError(f"scope holds the id, {self.id}", "list only the other columns")
        if not isinstance(self.live, Live | None):
            raise ConfigError(
                f"live must be a table of keys, not {self.live!r}",
                'write live = { name = "app.tasks", id = "id" }, or use leafprobe.Live',
            )


@dataclass(frozen=True)
class Config:
    """Everything that leafprobe looks after in one database."""

    tables: Sequence[Table] = ()

    def __post_init__(self) -> None:
        tables = self.tables
        if not isinstance(tables, list | tuple) or not all(isinstance(t, Table) for t in tables):
            raise ConfigError("tables must be a list of leafprobe.Table")
        object.__setattr__(self, "tables", tuple(tables))


def seconds(duration: str) -> float:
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


def _column_list(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise ConfigError(f"{key} must be a list, not {value!r}", f'write {key} = ["a", "b"]')
    for column in value:
        _check(key, column, parse_identifier)
    return tuple(value)
