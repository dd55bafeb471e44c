"""`uninstall`: removing what leafprobe made, and nothing else."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from leafprobe import runtime, signatures, stamps
from leafprobe.catalog.site import Relation, find, lock_key
from leafprobe.config import Config, ConfigSource, Table, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError
from leafprobe.indexes import jobs
from leafprobe.indexes.converge import Run
from leafprobe.indexes.inventory import all_of_ours
from leafprobe.names import Name, parse_identifier, parse_qualified, some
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
    drop_indexes: bool = False,
    dry_run: bool = False,
    timeout: float = 60,
) -> Removal:
    """Remove the config's readers or, with `everything`, all readers in the database.

    The `leafprobe` schema goes with the last of them. Our indexes go only with `drop_indexes`.
    """
    if everything and config is not None:
        raise ConfigError("removing everything takes no config", "leave out one of the two")
    loaded, deadline = None if everything else load(config), Deadline(timeout)
    tables = loaded.tables if loaded else None

    def work(session: Session) -> tuple[Removal, dict[Name, Relation]]:
        try:
            return _uninstall(session, tables), _indexes(session, loaded)
        except psycopg.errors.DependentObjectsStillExist as error:
            cause = f"nothing was removed, as {error.diag.message_detail}"
            raise DatabaseError(cause, "drop or change that first") from error

    removal, indexes = transact(dsn, deadline, work, rollback=dry_run)
    if not drop_indexes:
        kept = [f"our indexes stay without --drop-indexes: {some(indexes)}"] if indexes else []
        return Removal(removal.removed, (*removal.notes, *kept))
    actions = [] if dry_run else Run(dsn, deadline).carry_out(jobs.removals(indexes.items()))
    left = {action.index: action.summary() for action in actions if action.outcome != "done"}
    gone = [f"index {name}" for name in indexes if str(name) not in left]
    return Removal((*removal.removed, *gone), (*removal.notes, *left.values()))


def _indexes(session: Session, config: Config | None) -> dict[Name, Relation]:
    """Ours on the config's tables, but for tables that other readers still read."""
    ours = all_of_ours(session)
    if config is None:
        return ours
    named = [*(table.name for table in config.tables), *(entry.table for entry in config.indexes)]
    in_use = {f.stamp.config.name for f in stamps.read_all(session) if f.stamp}
    leaves = _leaves(session, named) - _leaves(session, in_use)
    return {name: leaf for name, leaf in ours.items() if leaf.oid in leaves}


def _leaves(session: Session, tables: Iterable[str]) -> set[int]:
    found: set[int] = set()
    for text in tables:
        with suppress(ConfigError):
            found |= {
                row.oid for row in session.rows("indexes/leaves", find(session, text, "pr").oid)
            }
    return found


def _uninstall(session: Session, tables: Sequence[Table] | None) -> Removal:
    def doomed() -> list[Installed]:
        found = stamps.read_all(session)
        if tables is None:
            return [function for function in found if function.stamp or function.newer]
        return [function for table in tables for function in _of_table(session, table, found)]

    prefixes = {
        (f.schema, parse_identifier(f.stamp.config.prefix or "")) for f in doomed() if f.stamp
    }
    session.lock(lock_key(*prefix) for prefix in prefixes)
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
