"""The statements to look at, and reading them from pg_stat_statements."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import psycopg

from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.sqltext.names import spell
from leafprobe.sqltext.sqlfiles import template

_PRELOAD = (
    "add pg_stat_statements to shared_preload_libraries in postgresql.conf, restart the server"
)
_CREATE = "run CREATE EXTENSION pg_stat_statements in this database as a superuser"
_OTHERWISE = "let the application run for a while; or give its statements with --file"


@dataclass(frozen=True)
class Statement:
    text: str | None  # None where the server has lost it
    calls: int | None = None
    total_ms: float | None = None
    rows: int | None = None
    line: int | None = None  # where it starts in a file
    source: str | None = None  # as a file of SQL has it
    hidden: bool = False  # from this role
    nested: bool = False  # run by a function or a trigger
    role: str | None = None  # who ran it, if a schema has that name
    search_path: str | None = None  # the one that is configured for who ran it


def recorded(session: Session) -> list[Statement]:
    """Those that ran in this database."""
    found = session.row("advise/extension")
    if not (found.nspname and found.loaded):
        database = spell(session.connection.info.dbname)
        steps = [_PRELOAD] * (not found.loaded) + [_CREATE] * (not found.nspname)
        raise ConfigError(
            "pg_stat_statements is not loaded by the server"
            if found.nspname
            else f"the database {database} does not have the extension pg_stat_statements",
            f"{', '.join(steps)}, and {_OTHERWISE}",
        )
    try:
        rows = session.execute(template("advise/statements", schema=found.nspname))
    except psycopg.errors.InsufficientPrivilege:
        raise ConfigError(
            f"this role may not read {spell(found.nspname)}.pg_stat_statements",
            "grant it USAGE on that schema and SELECT on the view, or use --file",
        ) from None
    return [Statement(**row._asdict()) for row in rows]


def costliest_first(statements: Iterable[Statement]) -> list[Statement]:
    """The server counts a text apart for each role, and for each set of parameter types."""
    merged: dict[object, Statement] = {}
    for number, new in enumerate(statements):
        known = new.text is not None and not new.hidden
        key = (new.source or new.text, new.nested, new.role, new.search_path) if known else number
        if old := merged.get(key):
            sums = {
                name: getattr(old, name) + getattr(new, name)
                for name in ("calls", "total_ms", "rows")
                if None not in (getattr(old, name), getattr(new, name))
            }
            new = replace(old, **sums)
        merged[key] = new
    return sorted(merged.values(), key=lambda each: (-(each.total_ms or 0), -(each.calls or 0)))
