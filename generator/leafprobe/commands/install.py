"""The optional `leafprobe` schema: a status view for monitors, and the event trigger."""

import re
from dataclasses import dataclass
from pathlib import Path

import psycopg

from leafprobe.catalog import marks
from leafprobe.codegen import kinds, lint
from leafprobe.database import Deadline, Session, transact
from leafprobe.database.session import PINNED_SETTINGS
from leafprobe.errors import DatabaseError, LeafprobeError
from leafprobe.sqltext import sqlfiles

VERSION = 3

_REMARK = "leafprobe schema, version "
_LENT = ", in a schema that was there before"
_LOCK_KEY = int.from_bytes(b"leafprob")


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


def remove(session: Session) -> tuple[list[str], list[str]]:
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
        _remark(session, None)
        return [*removed, "the status view"], ["the schema leafprobe stays, as it was there before"]
    try:
        with session.block():
            session.rows("install/drop_schema")
    except psycopg.errors.DependentObjectsStillExist:
        _remark(session, f"{_REMARK}0")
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
        _remark(session, f"{_REMARK}{VERSION}{_LENT if lent else ''}")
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


def _remark(session: Session, remark: str | None) -> None:
    session.execute(sqlfiles.template("install/remark", remark=remark))
