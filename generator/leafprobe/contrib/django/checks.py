"""System checks. Those of a database run with `migrate`, and with `check --database`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from django.apps import apps
from django.core import checks
from django.db import connections, router

from leafprobe.catalog.entries import find, locate
from leafprobe.contrib.django import migrate, tables
from leafprobe.database import Deadline, Session
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError
from leafprobe.migrations import published
from leafprobe.readers.staleness import InstalledReaders, State

_TIMEOUT = 10


def check_config(**_: Any) -> list[Any]:
    try:
        migrate.configured()
    except LeafprobeError as error:
        return [checks.Error(error.message, hint=error.hint, id="leafprobe.E001")]
    return []


def check_readers(
    app_configs: Any = None, databases: Sequence[str] | None = None, **_: Any
) -> list[Any]:
    found = []
    for alias in databases or ():
        connection = connections[alias]
        models = [m for m in _probed(app_configs) if _lives_in(alias, m)]
        if connection.vendor != "postgresql" or not models:
            continue
        try:
            session = Session(migrate.connector_of(connection), Deadline(_TIMEOUT))
            found += session.transact(partial(_findings, session, alias, models), rollback=True)
        except DatabaseError as error:
            message = f"The readers in the database {alias!r} were not checked: {error.message}."
            found.append(checks.Warning(message, id="leafprobe.W004"))
    return found


def _lives_in(alias: str, model: Any) -> bool:
    return bool(router.allow_migrate_model(alias, model) or router.db_for_read(model) == alias)


def _probed(app_configs: Any) -> list[Any]:
    configs = apps.get_app_configs() if app_configs is None else app_configs
    models = (model for config in configs for model in config.get_models())
    return [model for model in models if tables.is_probed(model) and not model._meta.proxy]


def _findings(session: Session, alias: str, models: list[Any]) -> list[Any]:
    everything = published.all_readers(session).values()
    hint = f"Run manage.py leafprobe --database {alias} publish."
    found = []
    for model in models:
        try:
            table = find(session, connections[alias].ops.quote_name(model._meta.db_table), "p")
        except ConfigError:
            continue  # not made yet, or not partitioned
        own = [r for r in everything if any(f.root == table.oid for f in r.functions)]
        if not own:
            message = f"{table.name} has no readers, so each query by id visits every leaf."
            found.append(checks.Warning(message, hint=hint, obj=model, id="leafprobe.W002"))
        elif not any(readers.config.seal or readers.config.vouched for readers in own):
            message = f"No entry of {table.name} can rule a leaf out, so queries visit them all."
            mend = "Set seal = true and run leafprobe seal, or vouch with unique = true."
            found.append(checks.Warning(message, hint=mend, obj=model, id="leafprobe.W002"))
        for readers in own:
            if reasons := "; ".join(_staleness(session, readers)):
                message = f"The readers of {readers.label} are stale: {reasons}."
                found.append(checks.Warning(message, hint=hint, obj=model, id="leafprobe.W003"))
    return found


def _staleness(session: Session, readers: published.Readers) -> Iterator[str]:
    try:
        installed = InstalledReaders.read(session, locate(session, readers.config))
    except ConfigError as error:
        yield error.message
        return
    if installed.state is State.STALE:
        yield from (reason.text for reason in installed.reasons())
