"""`migrating`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import psycopg
from psycopg import sql

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import locate
from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Session
from leafprobe.database.borrowed import Psycopg, diagnose
from leafprobe.errors import ConfigError
from leafprobe.migrations.removal import IN_THE_WAY
from leafprobe.migrations.run import TIMEOUT, MigrationRun, is_inert
from leafprobe.migrations.settlement import Migration, fitting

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
    run, driver = MigrationRun(tables, log, timeout), Psycopg(connection)
    # Without joining, psycopg would take the block for the outermost one, and commit it.
    run.defers = not driver.join()
    with connection.transaction():
        # Our first look would fix the snapshot ahead of the block's LOCK TABLE, and a copy of that
        # table would then miss the rows of those who were still writing.
        late = not driver.rows("SHOW transaction_isolation")[0][0].startswith("read ")

        @cache
        def first_look() -> list[Table]:
            """Gives the entries that do not fit yet."""
            (run.start_late if late else run.start)(driver)
            return run.transact(
                driver, lambda session: [t for t in tables if not fitting(session, t)], keep=False
            )

        if not late:
            first_look()
        with _watching(connection, run, driver, first_look):
            yield run.done
        run.transact(driver, partial(_require, tables=first_look()), keep=False)
        run.settle(driver)
        run.publish_configured(driver, if_stale=True)
    if run.defers:
        run.catch_up(driver)


def _require(session: Session, tables: list[Table]) -> None:
    """An entry that fits neither before the block nor after it is a mistake."""
    for table in tables:
        catalog_layout.describe(Catalog(session), locate(session, table))


@contextmanager
def _watching(
    connection: psycopg.Connection[Any],
    run: MigrationRun,
    driver: Psycopg,
    first_look: Callable[[], object],
) -> Iterator[None]:
    theirs: Any = connection.cursor_factory
    watching = True

    class Cursor(theirs):  # type: ignore[misc]
        def execute(self, query: Any, *arguments: Any, **keywords: Any) -> Any:
            send = partial(super().execute, query, *arguments, **keywords)
            if not watching or connection.pgconn.pipeline_status:
                return send()
            text = _text(query, connection)
            if not is_inert(text):
                run.lock_first(driver, text)
                first_look()
            return run.execute(driver, text, send)

    connection.cursor_factory = Cursor
    try:
        yield
    except psycopg.Error as error:
        if diagnose(error).sqlstate in IN_THE_WAY:
            error.add_note(_OLD_CURSOR)
        raise
    finally:
        connection.cursor_factory, watching = theirs, False


def _text(query: Any, connection: psycopg.Connection[Any]) -> str:
    if isinstance(query, sql.Composable):
        return query.as_string(connection)
    if isinstance(query, bytes):
        return query.decode(errors="replace")
    # A template string has its keywords in its fixed parts.
    return query if isinstance(query, str) else " ".join(query.strings)
