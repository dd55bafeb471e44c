"""`uninstall`: removing what leafprobe made, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

import psycopg

from leafprobe import runtime, signatures, stamps
from leafprobe.catalog.site import lock_key
from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError
from leafprobe.names import Name, parse_identifier, parse_qualified
from leafprobe.sqlfiles import template
from leafprobe.stamps import Installed


@dataclass(frozen=True)
class Removal:
    removed: tuple[str, ...]
    notes: tuple[str, ...]


def uninstall(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    everything: bool = False,
    dry_run: bool = False,
    timeout: float = 60,
) -> Removal:
    """Remove the config's readers or, with `everything`, all readers in the database.

    The `leafprobe` schema goes with the last of them.
    """
    if everything and config is not None:
        raise ConfigError("removing everything takes no config", "leave out one of the two")
    tables, deadline = None if everything else load(config).tables, Deadline(timeout)
    with connect(dsn, deadline) as session:

        def attempt() -> Removal:
            with session.transaction(rollback=dry_run):
                try:
                    return _uninstall(session, tables)
                except psycopg.errors.DependentObjectsStillExist as error:
                    cause = f"nothing was removed, as {error.diag.message_detail}"
                    raise DatabaseError(cause, "drop or change that first") from error

        return deadline.retry(attempt)


def _uninstall(session: Session, tables: Sequence[Table] | None) -> Removal:
    def doomed() -> list[Installed]:
        found = stamps.read_all(session)
        if tables is None:
            return [function for function in found if function.stamp or function.newer]
        return [function for table in tables for function in _of_table(session, table, found)]

    prefixes = {
        (f.schema, parse_identifier(f.stamp.config.prefix or "")) for f in doomed() if f.stamp
    }
    for key in sorted(lock_key(*prefix) for prefix in prefixes):
        session.rows("session/lock", key)
    removed = [_drop(session, function) for function in {f.oid: f for f in doomed()}.values()]
    others = sorted({f.stamp.config.name for f in stamps.read_all(session) if f.stamp})
    if others:
        note = f"there are still readers for {', '.join(others)}; --all removes every one"
        return Removal(tuple(removed), (note,))
    more, notes = runtime.remove(session)
    return Removal((*removed, *more), tuple(notes))


def _of_table(session: Session, table: Table, found: list[Installed]) -> list[Installed]:
    """By name and stamp alone, as the table may have been renamed or dropped."""
    schema, name = parse_qualified(table.name)
    names = signatures.all_names(parse_identifier(table.prefix) if table.prefix else name)
    for candidate in [schema] if schema else session.schemas:
        own = [
            function
            for function in found
            if function.schema == candidate
            and function.name in names
            and (not function.stamp or function.stamp.config.name == str(Name(candidate, name)))
        ]
        if own:
            return own
    return []


def _drop(session: Session, function: Installed) -> str:
    if function.newer:
        raise LeafprobeError(
            f"{function.signature} was made by a newer leafprobe", "uninstall with that release"
        )
    session.execute(template("runtime/drop_function", signature=function.signature))
    return f"function {function.signature}"
