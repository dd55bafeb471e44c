"""Dropping a seal's triggers. DROP goes by names, which may have passed to something else."""

from functools import partial

from psycopg import errors

from leafprobe.catalog.store import StoreParts
from leafprobe.database import Row, Session
from leafprobe.errors import BusyError
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import template


def disarm(session: Session, parts: StoreParts, leaf: int) -> None:
    look = partial(session.rows, "seals/own_triggers", parts.trigger_functions, leaf)
    for trigger in look():
        name = Name(trigger.nspname, trigger.relname)
        if _hold(session, name, trigger):
            session.execute(template("seals/disarm", leaf=name, trigger=trigger.tgname))
            # Nobody else could drop it, so if it is gone, DROP took the right one.
            if trigger.oid in (left.oid for left in look()):
                raise _changed(name)


def _hold(session: Session, leaf: Name, trigger: Row) -> bool:
    """False if it has been given another function, and so is no longer ours."""
    try:
        # DROP TRIGGER would wait with a weaker lock in hand, and deadlock a reader that goes on
        # to drop the leaf. An owner that has given up its right to write cannot avoid that.
        if trigger.may_lock:
            session.execute(template("seals/lock_table", table=identifier(leaf)))
        found = session.row(
            "seals/hold_trigger", trigger.oid, trigger.tgfoid, *leaf, trigger.tgname
        )
    except (errors.InvalidSchemaName, errors.UndefinedTable, errors.UndefinedObject):
        raise _changed(leaf) from None
    if not found.is_held:
        raise _changed(leaf)
    return bool(found.is_ours)


def _changed(leaf: Name) -> BusyError:
    return BusyError(f"{leaf} or its trigger was renamed or replaced while its seal was removed")
