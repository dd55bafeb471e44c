"""`uninstall`: removing what leafprobe made, and nothing else."""

from collections.abc import Callable, Sequence

import psycopg

from leafprobe.catalog.entries import lock_key, possible_names
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.stamps import InstalledFunction
from leafprobe.commands import install
from leafprobe.commands.upkept import UPKEPT
from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError
from leafprobe.sqltext.labels import configured_label
from leafprobe.sqltext.names import parse_identifier
from leafprobe.sqltext.sqlfiles import template
from leafprobe.upkeep.duties import Removal, Uninstalling


def uninstall(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    everything: bool = False,
    drop_indexes: bool = False,
    dry_run: bool = False,
    timeout: float = 60,
) -> Removal:
    """Remove the config's readers and seals or, with `everything`, all in the database.

    The `leafprobe` schema goes with the last of them. Our indexes go only with `drop_indexes`.
    """
    if everything and config is not None:
        raise ConfigError("removing everything takes no config", "leave out one of the two")
    asked = Uninstalling(dsn, None if everything else load(config), drop_indexes, dry_run)

    def work(session: Session) -> tuple[Removal, list[Callable[[], Removal]]]:
        try:
            removal = _uninstall(session, asked.config.tables if asked.config else None)
        except psycopg.errors.DependentObjectsStillExist as error:
            cause = f"nothing was removed, as {error.diag.message_detail}"
            raise DatabaseError(cause, "drop or change that first") from error
        return removal, [upkept.removal(session, asked) for upkept in UPKEPT]

    with connect(dsn, Deadline(timeout)) as session:
        of_readers, pending = session.transact(lambda: work(session), rollback=dry_run)
        done = [of_readers, *(carry_out() for carry_out in pending)]
    return Removal(sum((part.removed for part in done), ()), sum((part.notes for part in done), ()))


def _uninstall(session: Session, tables: Sequence[Table] | None) -> Removal:
    def doomed() -> list[InstalledFunction]:
        found = stamps.read_all(session)
        if tables is None:
            return [function for function in found if function.stamp or function.newer]
        return [function for table in tables for function in _of_table(session, table, found)]

    prefixes = {
        (f.schema, parse_identifier(f.stamp.config.prefix or "")) for f in doomed() if f.stamp
    }
    session.lock(lock_key(*prefix) for prefix in prefixes)
    removed = [_drop(session, function) for function in {f.oid: f for f in doomed()}.values()]
    left = [function.stamp.config for function in stamps.read_all(session) if function.stamp]
    others = sorted({configured_label(config.name, config.prefix) for config in left})
    if others:
        note = f"there are still readers for {', '.join(others)}; --all removes every one"
        return Removal(tuple(removed), (note,))
    more, notes = install.remove(session)
    return Removal((*removed, *more), tuple(notes))


def _of_table(
    session: Session, table: Table, found: list[InstalledFunction]
) -> list[InstalledFunction]:
    prefix, candidates = possible_names(session, table)
    names = kinds.all_names(prefix)
    for candidate in candidates:
        own = [
            function
            for function in found
            if function.schema == candidate.schema
            and function.name in names
            and (not function.stamp or function.stamp.config.name == str(candidate))
        ]
        if own:
            return own
    return []


def _drop(session: Session, function: InstalledFunction) -> str:
    if function.newer:
        raise LeafprobeError(
            f"{function.signature} was made by a newer leafprobe", "uninstall with that release"
        )
    session.execute(template("install/drop_function", signature=function.signature))
    return f"function {function.signature}"
