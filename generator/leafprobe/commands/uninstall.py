"""`uninstall`: removing what leafprobe made, and nothing else."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

import psycopg

from leafprobe.catalog.entries import Relation, lock_key, possible_names
from leafprobe.catalog.store import Store
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.removal import of_function
from leafprobe.codegen.stamps import InstalledFunction
from leafprobe.commands import install
from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError
from leafprobe.indexes import removal as index_removal
from leafprobe.seals.store import take_down
from leafprobe.seals.unseal import describe_store, stores_of
from leafprobe.sqltext.names import Name, configured_label, parse_identifier, some

log = logging.getLogger("leafprobe")

_MARGIN = 7 / 6  # for statements that are under way as an ORM's memory ends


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
    at_once: bool = False,
    timeout: float = 60,
) -> Removal:
    """Remove the config's readers and seals or, with `everything`, all in the database.

    The `leafprobe` schema goes with the last of them. Our indexes go only with `drop_indexes`.
    Functions that an ORM may be using go only once it has forgotten them, unless `at_once`.
    """
    if everything and config is not None:
        raise ConfigError("removing everything takes no config", "leave out one of the two")
    loaded = None if everything else load(config)
    tables = loaded.tables if loaded else None

    def work(session: Session) -> tuple[Removal, list[Store], dict[Name, Relation]]:
        try:
            removal = _uninstall(session, tables)
        except psycopg.errors.DependentObjectsStillExist as error:
            cause = f"nothing was removed, as {error.diag.message_detail}"
            raise DatabaseError(cause, "drop or change that first") from error
        stores = stores_of(session, loaded)
        seals = (line for store in stores for line in describe_store(session, store))
        removal = Removal((*removal.removed, *seals), removal.notes)
        return removal, stores, index_removal.unneeded(session, loaded)

    def offers(session: Session) -> list[InstalledFunction]:
        return [f for f in _doomed(session, tables) if f.is_a(kinds.ORM_OFFER)]

    withdrawn: tuple[str, ...] = ()
    if not (dry_run or at_once):
        with connect(dsn, Deadline(timeout)) as session:
            if session.transact(lambda: offers(session)):
                session.transact(lambda: work(session), rollback=True)  # to fail before any change
                withdrawn = session.transact(
                    lambda: tuple(_drop(session, f) for f in offers(session))
                )
    if withdrawn:
        wait = kinds.REMEMBERED * _MARGIN
        log.info("waiting %.0f s, until no running program uses the functions", wait)
        time.sleep(wait)
    with connect(dsn, Deadline(timeout)) as session:
        done, stores, indexes = session.transact(lambda: work(session), rollback=dry_run)
        for store in () if dry_run else stores:
            take_down(session, store)
    removed, notes = (*withdrawn, *done.removed), done.notes
    if drop_indexes:
        left = {} if dry_run else index_removal.drop(dsn, session.deadline, indexes)
        removed += tuple(f"index {name}" for name in indexes if str(name) not in left)
        notes += tuple(left.values())
    elif indexes:
        notes += (f"our indexes stay without --drop-indexes: {some(indexes)}",)
    return Removal(removed, notes)


def _doomed(session: Session, tables: Sequence[Table] | None) -> list[InstalledFunction]:
    found = stamps.read_all(session)
    if tables is None:
        return [function for function in found if function.stamp or function.newer]
    return list({f.oid: f for table in tables for f in _of_table(session, table, found)}.values())


def _uninstall(session: Session, tables: Sequence[Table] | None) -> Removal:
    stamped = ((f.schema, f.stamp.config) for f in _doomed(session, tables) if f.stamp)
    session.lock({lock_key(schema, parse_identifier(c.prefix or "")) for schema, c in stamped})
    removed = [_drop(session, function) for function in _doomed(session, tables)]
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
    session.execute(of_function(function.signature))
    return f"function {function.signature}"
