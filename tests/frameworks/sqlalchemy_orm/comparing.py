"""All that a program can observe of an operation."""

from contextlib import nullcontext

from sqlalchemy import CursorResult, Result, Row, event, inspect
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from leafprobe.contrib.sqlalchemy import assert_few_leaves
from leafprobe.database.errors import diagnose

_CONTENTS = """
    SELECT md5(string_agg(r, '' ORDER BY r)) FROM (
        SELECT e::text FROM app.events e UNION ALL SELECT e::text FROM public.events e
        UNION ALL SELECT i::text FROM "Odd %s"."It%ems" i
    ) AS everything (r)
"""


def plainly(value, seen=()):
    if isinstance(value, CursorResult) and not value.returns_rows:
        return value.rowcount
    if isinstance(value, Result):
        return sorted(
            map(plainly, value.unique() if value._unique_filter_state else value), key=repr
        )
    if isinstance(value, list | tuple | Row):
        return [plainly(each, seen) for each in value]
    if hasattr(value, "_sa_instance_state") and value not in seen:
        loaded = inspect(value).dict.items()
        return {
            k: plainly(v, (*seen, value)) for k, v in sorted(loaded) if k[0] != "_" and k != "xmin"
        }
    return "again" if hasattr(value, "_sa_instance_state") else value


def observe(engine, operation, most=None):
    """The result or the error, the events, and what is left in the tables. It is rolled back."""
    heard = []
    with engine.connect() as connection, Session(connection) as session:
        connection.begin()
        for name in "before_cursor_execute", "after_cursor_execute":
            event.listen(
                connection, name, lambda *call, name=name: heard.append((name, call[2], call[5]))
            )
        for name in "loaded_as_persistent", "persistent_to_deleted", "after_flush":
            event.listen(session, name, lambda *_, name=name: heard.append(name))
        try:
            with assert_few_leaves(session, most) if most else nullcontext():
                result = plainly(operation(session))
                session.flush()
        except SQLAlchemyError as error:
            # A fault in the test itself would be the same on both sides.
            state = diagnose(getattr(error, "orig", None)).sqlstate
            if not state.startswith(("0A", "22", "23")) and "Stale" not in type(error).__name__:
                raise
            return type(error), state, getattr(error, "statement", None), heard
        wrote = any(each[1].startswith(("UPDATE", "DELETE", "WITH", "INSERT")) for each in heard)
        options = {"no_parameters": True}
        contents = wrote and connection.exec_driver_sql(_CONTENTS, None, options).scalar()
        return result, contents, heard


def assert_same(twins, operation, most=None):
    attached, plain = twins
    observed = observe(attached, operation, most)
    assert observed == observe(plain, operation)
    return observed[0]
