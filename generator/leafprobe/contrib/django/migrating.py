"""`migrate` takes down what is in a migration's way, and keeps the readers right and quick."""

import logging
import os
import tomllib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.signals import post_migrate, pre_migrate

from leafprobe.config import Config, Table, load
from leafprobe.contrib import served
from leafprobe.database import borrowed
from leafprobe.errors import ConfigError
from leafprobe.migrations.run import MigrationRun

log = logging.getLogger("leafprobe")


@cache
def install() -> None:
    theirs = BaseDatabaseWrapper.schema_editor

    # No signal comes early enough: an editor may be an alias's or a thread's first use.
    @wraps(theirs)
    def schema_editor(connection: Any, *args: Any, **kwargs: Any) -> Any:
        _equip(connection)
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


def driver_of(connection: Any) -> borrowed.Driver:
    connection.ensure_connection()
    return borrowed.driver_for(connection.connection)


def _has_default_config() -> bool:
    if Path("leafprobe.toml").exists():
        return True
    with suppress(OSError, ValueError):
        document = tomllib.loads(Path("pyproject.toml").read_text("utf-8-sig"))
        return "leafprobe" in document.get("tool", ())
    return False


def _tables() -> Sequence[Table]:
    config = configured()
    return config.tables if config else ()


def _commit_is_seen(connection: Any) -> bool:
    """With autocommit off, the commit is the caller's, and `on_commit` does not follow it."""
    seen = connection.commit_on_exit if connection.in_atomic_block else connection.get_autocommit()
    return bool(seen)


def _catch_up_on_commit(connection: Any, run: MigrationRun) -> None:
    def catch_up() -> None:
        last = getattr(connection, "leafprobe_run", None) is not run
        run.catch_up(driver_of(connection), last=last)
        served.forget()

    # A connection that was lost has been closed, and would be opened again just for this.
    if run.defers and connection.connection is not None:
        connection.on_commit(catch_up, robust=True)


class _Watching:
    """A schema editor's block is one migration. Mixed into whatever editor the backend has."""

    connection: Any
    collect_sql: bool
    atomic_migration: bool
    deferred_sql: list[Any]
    execute: Callable[..., None]

    def __enter__(self) -> Any:
        connection = self.connection
        self._leafprobe_watch = ExitStack()
        self._leafprobe_run = None
        # sqlmigrate sends nothing, and an editor within another is watched already.
        if self.collect_sql or getattr(connection, "leafprobe_watched", False):
            return super().__enter__()  # type: ignore[misc]
        run = getattr(connection, "leafprobe_run", None) or MigrationRun(_tables(), log)
        self._leafprobe_driver = driver_of(connection)
        run.defers = _commit_is_seen(connection)
        editor = super().__enter__()  # type: ignore[misc]
        self._leafprobe_run, connection.leafprobe_watched = run, True
        self._leafprobe_watch.callback(setattr, connection, "leafprobe_watched", False)
        self._leafprobe_watch.enter_context(connection.execute_wrapper(partial(self._send, run)))
        return editor

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        run = self._leafprobe_run
        if run is None:
            return super().__exit__(kind, error, traceback)  # type: ignore[misc]
        try:
            self._leafprobe_end(run, kind, error, traceback)
        except BaseException as failure:
            error = failure
            raise
        finally:
            run.abandon()
            served.forget()
            if error is not None:
                self.connection.leafprobe_run = None  # a `migrate` that fails sends no signal
            # What was committed before a failure is published too, but an interrupt is obeyed.
            if isinstance(error, Exception | None):
                _catch_up_on_commit(self.connection, run)
        return None

    def _leafprobe_end(self, run: MigrationRun, kind: Any, error: Any, traceback: Any) -> None:
        try:
            with self._leafprobe_watch:
                # The editor would send these just before its commit, which is too late for us.
                while kind is None and self.deferred_sql:
                    self.execute(self.deferred_sql.pop(0), None)
            if kind is None and not self.connection.needs_rollback:
                run.settle(self._driver())
        except BaseException as failure:
            super().__exit__(type(failure), failure, failure.__traceback__)  # type: ignore[misc]
            raise
        super().__exit__(kind, error, traceback)  # type: ignore[misc]

    def _driver(self) -> borrowed.Driver:
        """A migration that is not atomic may have connected again."""
        if self._leafprobe_driver.connection is not self.connection.connection:
            self._leafprobe_driver = driver_of(self.connection)
        return self._leafprobe_driver

    def _send(
        self,
        run: MigrationRun,
        execute: Callable[..., Any],
        sql: Any,
        params: Any,
        many: bool,
        context: Any,
    ) -> Any:
        send = partial(execute, sql, params, many, context)
        if many or self.connection.needs_rollback:
            return send()
        text = sql.as_string(self.connection.connection) if hasattr(sql, "as_string") else sql
        text = text.decode(errors="replace") if isinstance(text, bytes) else str(text)
        return run.execute(self._driver(), text, send, may_commit=not self.atomic_migration)


@cache
def _watching(editor: type) -> type:
    return type(editor.__name__, (_Watching, editor), {})


def _equip(connection: Any) -> None:
    if connection.vendor == "postgresql" and not issubclass(
        connection.SchemaEditorClass, _Watching
    ):
        connection.SchemaEditorClass = _watching(connection.SchemaEditorClass)


def _begin_run(app_config: Any, using: str, **_: Any) -> None:
    """Both signals come once for each app."""
    if app_config.name == __package__ and connections[using].vendor == "postgresql":
        connections[using].leafprobe_run = MigrationRun(_tables(), log)


def _end_run(using: str, **_: Any) -> None:
    """`flush` sends this signal too, but begins no run."""
    connection = connections[using]
    if run := getattr(connection, "leafprobe_run", None):
        connection.leafprobe_run = None
        try:
            run.publish_configured(driver_of(connection))
        finally:
            served.forget()
            _catch_up_on_commit(connection, run)
