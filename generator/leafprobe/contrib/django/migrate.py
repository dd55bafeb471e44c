"""`migrate` takes down what is in a migration's way, and keeps the readers right and quick."""

import os
import tomllib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.signals import post_migrate, pre_migrate

from leafprobe.config import Config, load
from leafprobe.contrib import served
from leafprobe.database import Connector
from leafprobe.errors import ConfigError, log
from leafprobe.migrations.run import MigrationRun, text_of


@cache
def install() -> None:
    theirs = BaseDatabaseWrapper.schema_editor

    # No signal comes early enough: an editor may be an alias's or a thread's first use.
    @wraps(theirs)
    def schema_editor(connection: Any, *args: Any, **kwargs: Any) -> Any:
        editor = connection.SchemaEditorClass
        if connection.vendor == "postgresql" and not issubclass(editor, _WatchedEditor):
            connection.SchemaEditorClass = served.mixed(_WatchedEditor, editor)
        return theirs(connection, *args, **kwargs)

    BaseDatabaseWrapper.schema_editor = schema_editor
    pre_migrate.connect(_begin_run)
    post_migrate.connect(_end_run)


def configured() -> Config | None:
    """settings.LEAFPROBE_CONFIG, where None stands for no config, or else the command line's."""
    if not hasattr(settings, "LEAFPROBE_CONFIG"):
        return load() if _has_default_config() else None
    source = settings.LEAFPROBE_CONFIG
    if not isinstance(source, Config | str | os.PathLike | None):
        raise ConfigError(
            f"LEAFPROBE_CONFIG is a {type(source).__name__}",
            "set it to the path of a config, to a leafprobe.Config, or to None",
        )
    return None if source is None else load(source)


def connector_of(connection: Any) -> Connector:
    connection.ensure_connection()
    known = getattr(connection, "leafprobe_connector", None)
    if known is None or known.connection is not connection.connection:
        known = connection.leafprobe_connector = Connector(connection.connection)
    return known


def _has_default_config() -> bool:
    if Path("leafprobe.toml").exists():
        return True
    with suppress(OSError, ValueError):
        document = tomllib.loads(Path("pyproject.toml").read_text("utf-8-sig"))
        return "leafprobe" in document.get("tool", ())
    return False


def _new_run(connection: Any) -> MigrationRun:
    config = configured()
    return MigrationRun(partial(connector_of, connection), config.tables if config else (), log)


class _WatchedEditor:
    """A schema editor's block is one migration. Mixed into whatever editor the backend has."""

    def __enter__(self: Any) -> Any:
        # sqlmigrate sends nothing, and an editor within another is watched already.
        is_watched = not (self.collect_sql or getattr(self.connection, "leafprobe_watched", False))
        with ExitStack() as stack:
            run = stack.enter_context(_migration(self.connection)) if is_watched else None
            editor = super().__enter__()  # type: ignore[misc]
            stack.push(super().__exit__)  # type: ignore[misc]
            if run:
                stack.enter_context(_statements(self, run))
            self._leafprobe_exits = stack.pop_all()
        return editor

    def __exit__(self: Any, *failure: Any) -> Any:
        return self._leafprobe_exits.__exit__(*failure)


@contextmanager
def _migration(connection: Any) -> Iterator[MigrationRun]:
    """What happens outside the editor's transaction."""
    run = getattr(connection, "leafprobe_run", None) or _new_run(connection)
    # With autocommit off, the commit is the caller's, and `on_commit` does not follow it.
    in_block = connection.in_atomic_block
    run.defers = connection.commit_on_exit if in_block else connection.get_autocommit()
    failure = None
    try:
        yield run
    except BaseException as error:
        connection.leafprobe_run, failure = None, error  # a `migrate` that fails sends no signal
        raise
    finally:
        run.abandon()
        served.forget()
        # What was committed before a failure is published too, but an interrupt is obeyed.
        if isinstance(failure, Exception | None):
            _catch_up_on_commit(connection, run)


@contextmanager
def _statements(editor: Any, run: MigrationRun) -> Iterator[None]:
    """What happens inside it."""
    connection = editor.connection

    def execute(theirs: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any) -> Any:
        send = partial(theirs, sql, params, many, context)
        if many or connection.needs_rollback:
            return send()
        text = text_of(sql, connection.connection)
        return run.execute(text, send, may_commit=not editor.atomic_migration)

    connection.leafprobe_watched = True
    try:
        with connection.execute_wrapper(execute):
            yield
            # The editor would send these just before its commit, which is too late for us.
            while editor.deferred_sql:
                editor.execute(editor.deferred_sql.pop(0), None)
    finally:
        connection.leafprobe_watched = False  # the commit's hooks may open an editor
    if not connection.needs_rollback:
        run.settle()


def _catch_up_on_commit(connection: Any, run: MigrationRun) -> None:
    def catch_up() -> None:
        run.catch_up(last=getattr(connection, "leafprobe_run", None) is not run)
        served.forget()

    # A connection that was lost has been closed, and would be opened again just for this.
    if run.defers and connection.connection is not None:
        connection.on_commit(catch_up, robust=True)


def _begin_run(app_config: Any, using: str, **_: Any) -> None:
    """Both signals come once for each app."""
    if app_config.name == __package__ and connections[using].vendor == "postgresql":
        connections[using].leafprobe_run = _new_run(connections[using])


def _end_run(using: str, **_: Any) -> None:
    """`flush` sends this signal too, but begins no run."""
    connection = connections[using]
    if run := getattr(connection, "leafprobe_run", None):
        connection.leafprobe_run = None
        try:
            run.publish_configured()
        finally:
            served.forget()
            _catch_up_on_commit(connection, run)
