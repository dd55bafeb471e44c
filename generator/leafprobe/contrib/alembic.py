"""Alembic: `attach(context)` in env.py, after `context.configure(...)`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

from sqlalchemy import Connection, event

from leafprobe.config import ConfigSource, load
from leafprobe.contrib import served
from leafprobe.database import Connector
from leafprobe.errors import ConfigError
from leafprobe.indexes.steps import tag_in
from leafprobe.migrations.run import TIMEOUT, MigrationRun

# env.py's fileConfig switches off every logger that alembic.ini does not name, but for this family.
log = logging.getLogger("alembic.leafprobe")

_DRIVERS = ("psycopg", "psycopg2", "asyncpg")
_ARBITER = ["held", "witness", "writer"]  # the columns of the table behind an enforced id


def attach(context: Any, config: ConfigSource = None, *, timeout: float = TIMEOUT) -> None:
    """Have migrations pass the readers and seals, and autogenerate overlook what leafprobe made.

    `context` is `alembic.context`, or a `MigrationContext`. With a config, a run that has made one
    of its tables also publishes the readers.
    """
    migration = context.get_context() if hasattr(context, "get_context") else context
    tables = () if config is None else load(config).tables
    if migration.as_sql or migration.dialect.name != "postgresql":
        return
    # Not noted in the options, which an env.py that configures several databases shares among them.
    if hasattr(migration, "_leafprobe"):
        return
    if migration.dialect.driver not in _DRIVERS:
        raise ConfigError(
            f"leafprobe cannot migrate through {migration.dialect.driver}",
            f"use one of {', '.join(_DRIVERS)} in env.py",
        )
    connection = migration.connection
    pooled = connection.connection
    connector = Connector(pooled.driver_connection, pooled.dbapi_connection)
    run = MigrationRun(lambda: connector, tables, log, timeout)
    run_migrations, begin_transaction = migration.run_migrations, migration.begin_transaction

    migrated = running = False

    def catch_up() -> None:
        if not connection.in_transaction():
            run.catch_up(last=not running, transaction=connection.begin)
            served.forget()

    def begin(*arguments: Any, **keywords: Any) -> Any:
        theirs = begin_transaction(*arguments, **keywords)
        # Alembic gives a null context where the commit is not this block's.
        return theirs if isinstance(theirs, nullcontext) else _Transaction(theirs, run, catch_up)

    def after_revision(step: Any, **_: Any) -> None:
        nonlocal migrated
        migrated = migrated or step.is_migration
        run.settle()

    def watched(**arguments: Any) -> None:
        nonlocal running
        running = True
        try:
            with _watching(connection, run):
                run_migrations(**arguments)
            if migrated:
                with nullcontext() if connection.in_transaction() else connection.begin():
                    run.publish_configured()
        finally:
            running = False
            served.forget()
            catch_up()

    migration.on_version_apply_callbacks = (after_revision, *migration.on_version_apply_callbacks)
    migration.run_migrations, migration.begin_transaction = watched, begin
    migration._leafprobe = run
    migration.opts["include_object"] = partial(_include, migration.opts.get("include_object"))


class _Transaction:
    """One of Alembic's own. SQLAlchemy has an event before a commit, but none after it."""

    def __init__(self, theirs: Any, run: MigrationRun, ended: Callable[[], None]) -> None:
        self._theirs, self._run, self._ended = theirs, run, ended
        run.defers = True

    def __enter__(self) -> "_Transaction":
        self._theirs.__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._end(partial(self._theirs.__exit__, *failure))

    def commit(self) -> None:
        self._end(self._theirs.commit)

    def rollback(self) -> None:
        self._end(self._theirs.rollback)

    def _end(self, end: Callable[[], object]) -> None:
        self._run.defers = False
        end()
        # After a rollback too, as an autocommit_block may have committed part of the work.
        self._ended()


@contextmanager
def _watching(connection: Connection, run: MigrationRun) -> Iterator[None]:
    dialect = connection.dialect

    def execute(send: Callable[..., None], cursor: Any, statement: str, *rest: Any) -> bool:
        context = rest[-1]
        # The dialect's events are those of every connection of the engine.
        if context is None or context.root_connection is not connection:
            return False
        if is_ours := run.notice(statement):
            run.execute(statement, partial(send, cursor, statement, *rest))
        return is_ours

    def before_commit(_: Connection) -> None:
        """As when an autocommit_block begins, in the middle of a revision."""
        try:
            run.settle(halfway=True)
        except BaseException:
            # SQLAlchemy takes a transaction for ended once its commit has failed.
            connection.connection.rollback()
            raise

    listeners: list[tuple[Any, str, Callable[..., Any]]] = [
        (dialect, "do_execute", partial(execute, dialect.do_execute)),
        (dialect, "do_execute_no_params", partial(execute, dialect.do_execute_no_params)),
        (connection, "commit", before_commit),
    ]
    with ExitStack() as stack:
        for listener in listeners:
            event.listen(*listener)
            stack.callback(event.remove, *listener)
        yield


def _include(
    theirs: Any, object_: Any, name: str, type_: str, reflected: bool, compare_to: Any
) -> bool:
    if reflected and compare_to is None:
        if type_ == "index" and name and tag_in(name):
            return False
        if type_ == "table" and [column.name for column in object_.columns] == _ARBITER:
            return False
    return theirs is None or theirs(object_, name, type_, reflected, compare_to)
