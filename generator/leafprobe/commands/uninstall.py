"""`uninstall`: removing what leafprobe made, and nothing else."""

import time
from dataclasses import dataclass

import psycopg

from leafprobe.catalog.entries import Relation, lock_key, possible_names
from leafprobe.catalog.store import Store
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.removal import of_function
from leafprobe.codegen.stamps import InstalledFunction
from leafprobe.commands import install
from leafprobe.config import Config, ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError, log
from leafprobe.indexes.index import IndexRun
from leafprobe.indexes.steps import removal_jobs, unneeded_indexes
from leafprobe.seals.store import take_down
from leafprobe.seals.unseal import describe_store, stores_of
from leafprobe.sqltext.names import Name, configured_label, parse_identifier, some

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
    withdrawn = [] if dry_run or at_once else _withdraw_offers(dsn, loaded, timeout)
    with connect(dsn, Deadline(timeout)) as session:
        done, stores, indexes = session.transact(lambda: _remove(session, loaded), rollback=dry_run)
        for store in () if dry_run else stores:
            take_down(session, store)
    removed, notes = (*withdrawn, *done.removed), done.notes
    if drop_indexes:
        jobs = [] if dry_run else removal_jobs(indexes)
        actions = IndexRun(dsn, session.deadline).carry_out(jobs)
        left = {action.index: action.summary() for action in actions if action.outcome != "done"}
        removed += tuple(f"index {name}" for name in indexes if str(name) not in left)
        notes += tuple(left.values())
    elif indexes:
        notes += (f"our indexes stay without --drop-indexes: {some(indexes)}",)
    return Removal(removed, notes)


def _withdraw_offers(dsn: str | None, config: Config | None, timeout: float) -> list[str]:
    """Drop the functions by which ORMs know the others, and wait until they have noticed."""

    def offers() -> list[InstalledFunction]:
        return [f for f in _doomed(session, config) if f.is_a(kinds.ORM_OFFER)]

    with connect(dsn, Deadline(timeout)) as session:
        if not session.transact(offers):
            return []
        session.transact(lambda: _remove(session, config), rollback=True)  # to fail before a change
        withdrawn = session.transact(lambda: [_drop(session, f) for f in offers()])
    wait = kinds.REMEMBERED * _MARGIN
    log.info("waiting %.0f s, until no running program uses the functions", wait)
    time.sleep(wait)
    return withdrawn


def _remove(
    session: Session, config: Config | None
) -> tuple[Removal, list[Store], dict[Name, Relation]]:
    """Drop the functions. Stores and indexes are only found, as they take many transactions."""
    stamped = ((f.schema, f.stamp.config) for f in _doomed(session, config) if f.stamp)
    session.lock({lock_key(schema, parse_identifier(c.prefix or "")) for schema, c in stamped})
    try:
        removed = [_drop(session, function) for function in _doomed(session, config)]
        left = [function.stamp.config for function in stamps.read_all(session) if function.stamp]
        if others := sorted({configured_label(table.name, table.prefix) for table in left}):
            notes = [f"there are still readers for {', '.join(others)}; --all removes every one"]
        else:
            more, notes = install.remove(session)
            removed += more
    except psycopg.errors.DependentObjectsStillExist as error:
        cause = f"nothing was removed, as {error.diag.message_detail}"
        raise DatabaseError(cause, "drop or change that first") from error
    stores = stores_of(session, config)
    removed += (line for store in stores for line in describe_store(session, store))
    return Removal(tuple(removed), tuple(notes)), stores, unneeded_indexes(session, config)


def _doomed(session: Session, config: Config | None) -> list[InstalledFunction]:
    found = stamps.read_all(session)
    if config is None:
        return [function for function in found if function.stamp or function.newer]
    return list({f.oid: f for t in config.tables for f in _of_table(session, t, found)}.values())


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
