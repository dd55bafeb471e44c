"""`install`, of the optional `leafprobe` schema, and `uninstall`, of all that leafprobe made."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

import psycopg

from leafprobe.catalog import marks
from leafprobe.catalog.entries import Relation, lock_key, possible_names
from leafprobe.catalog.store import Store
from leafprobe.codegen import kinds, lint, stamps
from leafprobe.codegen.removal import of_function
from leafprobe.codegen.stamps import InstalledFunction
from leafprobe.config import Config, ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect, transact
from leafprobe.database.session import PINNED_SETTINGS
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError, log
from leafprobe.indexes.index import IndexRun
from leafprobe.indexes.steps import removal_jobs, unneeded_indexes
from leafprobe.seals.store import take_down
from leafprobe.seals.unseal import describe_store, stores_of
from leafprobe.sqltext import sqlfiles
from leafprobe.sqltext.names import Name, some

VERSION = 3

_REMARK = "leafprobe schema, version "
_LENT = ", in a schema that was there before"
_LOCK_KEY = int.from_bytes(b"leafprob")
_MARGIN = 7 / 6  # for statements that are under way as an ORM's memory ends


@dataclass(frozen=True)
class Installation:
    version: int
    extension: bool
    event_trigger: bool
    changed: bool


@dataclass(frozen=True)
class _Schema:
    has_schema: bool
    remark: str
    owned: bool
    empty: bool
    superuser: bool
    extension_version: str | None
    owns_trigger: bool | None  # None if there is no event trigger

    @classmethod
    def lock(cls, session: Session) -> "_Schema":
        session.lock([_LOCK_KEY])
        return session.read(cls, "install/state")[0]

    @property
    def version(self) -> int | None:
        """None unless the schema is ours."""
        match = re.match(rf"{_REMARK}(\d+)", self.remark)
        number = self.extension_version or (match and match[1])
        return int(number) if number else None


def install(
    dsn: str | None = None, *, event_trigger: bool = False, timeout: float = 60
) -> Installation:
    """Create or upgrade the schema. Only the event trigger takes a superuser."""
    return transact(dsn, Deadline(timeout), lambda session: _install(session, event_trigger))


def write_extension(directory: Path) -> list[Path]:
    """The same objects as files for CREATE EXTENSION."""
    control = sqlfiles.environment.get_template("leafprobe.control.j2")
    files = {
        directory / "leafprobe.control": control.render(version=VERSION),
        directory / f"leafprobe--{VERSION}.sql": _objects(),
        # Each object is made with OR REPLACE, so the same script serves ALTER EXTENSION ... UPDATE.
        **{directory / f"leafprobe--{old}--{VERSION}.sql": _objects() for old in range(1, VERSION)},
    }
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
            path.chmod(0o644)
    except OSError as error:
        raise LeafprobeError(
            f"cannot write to {directory}: {error.strerror}", "run this as the directory's owner"
        ) from None
    return list(files)


def _remove_schema(session: Session) -> tuple[list[str], list[str]]:
    """What was removed, and what had to stay."""
    state = _Schema.lock(session)
    if state.version is None:
        return [], []
    if state.version > VERSION:
        return [], ["the schema leafprobe stays, as a newer leafprobe made it"]
    if state.owns_trigger is False:
        return [], ["the schema leafprobe stays, as only a superuser can drop its event trigger"]
    removed = []
    if state.owns_trigger:
        session.rows("install/drop_event_trigger")
        removed.append("event trigger leafprobe_notify")
    if state.extension_version:
        return removed, ["the extension stays; remove it with DROP EXTENSION leafprobe"]
    if not state.owned:
        return removed, ["the schema leafprobe stays, as another role owns it"]
    session.rows("install/drop_objects")
    if state.remark.endswith(_LENT):
        session.run("install/remark", remark=None)
        return [*removed, "the status view"], ["the schema leafprobe stays, as it was there before"]
    try:
        with session.block():
            session.rows("install/drop_schema")
    except psycopg.errors.DependentObjectsStillExist:
        session.run("install/remark", remark=f"{_REMARK}0")
        return [*removed, "the status view"], [
            "the schema leafprobe holds other objects, and stays"
        ]
    return [*removed, "schema leafprobe"], []


def _install(session: Session, event_trigger: bool) -> Installation:
    state = _Schema.lock(session)
    version = state.version
    if state.has_schema and version is None and not state.empty:
        raise LeafprobeError(
            "the schema leafprobe was not made by leafprobe", "rename it, or drop it"
        )
    add_trigger = event_trigger and state.owns_trigger is None
    if add_trigger and not state.superuser:
        raise DatabaseError(
            "only a superuser can create an event trigger",
            "leave out --event-trigger; watchers poll, and work without it",
        )
    upgrade = not state.extension_version and (version or 0) < VERSION
    if upgrade:
        sql = _objects()
        lint.check(sql)
        if not state.has_schema:
            session.rows("install/create_schema")
        lent = state.has_schema and (version is None or state.remark.endswith(_LENT))
        session.run("install/remark", remark=f"{_REMARK}{VERSION}{_LENT if lent else ''}")
        session.execute(sql)
    if add_trigger:
        session.rows("install/event_trigger")
    return Installation(
        version=VERSION if upgrade or version is None else version,
        extension=bool(state.extension_version),
        event_trigger=add_trigger or state.owns_trigger is not None,
        changed=upgrade or add_trigger,
    )


def _objects() -> str:
    return sqlfiles.template(
        "install/objects",
        version=VERSION,
        marks=marks,
        settings=PINNED_SETTINGS,
        helper_endings=kinds.helper_names(""),
    )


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
    session.lock({lock_key(schema, c.bare_prefix) for schema, c in stamped})
    try:
        removed = [_drop(session, function) for function in _doomed(session, config)]
        left = [function.stamp.config for function in stamps.read_all(session) if function.stamp]
        if others := sorted({table.label for table in left}):
            notes = [f"there are still readers for {', '.join(others)}; --all removes every one"]
        else:
            more, notes = _remove_schema(session)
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
    names = kinds.all_names(table.bare_prefix)
    for candidate in possible_names(session, table):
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
