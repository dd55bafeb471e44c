"""`migrating`: a block of DDL on a psycopg connection."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import psycopg

from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Connector
from leafprobe.errors import ConfigError
from leafprobe.migrations.removal import IN_THE_WAY
from leafprobe.migrations.run import TIMEOUT, MigrationRun, is_inert, text_of
from leafprobe.migrations.settlement import Migration, fitting, require_fit

log = logging.getLogger("leafprobe")

_OLD_CURSOR = (
    "If an object of leafprobe's is in the way: migrating sees only what goes through "
    "connection.execute, or through a connection.cursor() that was made inside the block."
)


@contextmanager
def migrating(
    connection: psycopg.Connection[Any], config: ConfigSource = None, *, timeout: float = TIMEOUT
) -> Iterator[Migration]:
    """Let the block's DDL through, and have the readers right when it commits.

    With no config, the stamps say what is published. What this yields is filled in at the end.
    """
    if not isinstance(connection, psycopg.Connection):
        kind = type(connection)
        raise ConfigError(
            f"migrating takes a psycopg 3 Connection, not a {kind.__module__}.{kind.__name__}",
            "for Django and Alembic, see docs/migrations.md",
        )
    tables = () if config is None else load(config).tables
    connector = Connector(connection)
    run = MigrationRun(lambda: connector, tables, log, timeout)
    # Without joining, psycopg would take the block for the outermost one, and commit it.
    run.defers = not connector.join()
    with connection.transaction():
        # Our first look would fix the snapshot ahead of the block's LOCK TABLE, and a copy of that
        # table would then miss the rows of those who were still writing.
        late = not connector.rows("SHOW transaction_isolation")[0][0].startswith("read ")

        @cache
        def first_look() -> list[Table]:
            """Gives the entries that do not fit yet."""
            run.start(late=late)
            return run.transact(lambda session: [t for t in tables if not fitting(session, t)])

        if not late:
            first_look()
        with _watching(connection, run, first_look):
            yield run.done
        # An entry that fits neither before the block nor after it is a mistake.
        for table in first_look():
            run.transact(partial(require_fit, config=table))
        run.settle()
        run.publish_configured(if_stale=True)
    if run.defers:
        run.catch_up()


@contextmanager
def _watching(
    connection: psycopg.Connection[Any], run: MigrationRun, first_look: Callable[[], object]
) -> Iterator[None]:
    theirs: Any = connection.cursor_factory
    watching = True

    class Cursor(theirs):  # type: ignore[misc]
        def execute(self, query: Any, *arguments: Any, **keywords: Any) -> Any:
            send = partial(super().execute, query, *arguments, **keywords)
            if not watching or connection.pgconn.pipeline_status:
                return send()
            text = text_of(query, connection)
            if not is_inert(text):
                run.lock_first(text)
                first_look()
            return run.execute(text, send)

    connection.cursor_factory = Cursor
    try:
        yield
    except psycopg.Error as error:
        if error.sqlstate in IN_THE_WAY:
            error.add_note(_OLD_CURSOR)
        raise
    finally:
        connection.cursor_factory, watching = theirs, False
