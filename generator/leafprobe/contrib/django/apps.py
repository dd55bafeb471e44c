"""What "leafprobe.contrib.django" in INSTALLED_APPS switches on, with its system checks."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, router

from leafprobe.catalog.entries import find_table, locate
from leafprobe.contrib.django import compilers, migrate, tables
from leafprobe.database import Deadline, Session
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError
from leafprobe.migrations import published
from leafprobe.readers.staleness import InstalledReaders, State

_TIMEOUT = 10


class LeafprobeConfig(AppConfig):
    name = "leafprobe.contrib.django"
    label = "leafprobe"

    def ready(self) -> None:
        checks.register(check_config)
        checks.register(check_readers, checks.Tags.database)
        migrate.install()
        labels = getattr(settings, "LEAFPROBE_MODELS", ())
        if not isinstance(labels, list | tuple):
            raise ImproperlyConfigured('LEAFPROBE_MODELS must be a list, such as ["shop.Order"]')
        for label in labels:
            try:
                apps.get_model(str(label))._meta.concrete_model._is_probed = True
            except (LookupError, ValueError) as error:
                raise ImproperlyConfigured(
                    f"LEAFPROBE_MODELS has {label!r}, which is not the app_label.ModelName of an "
                    "installed model"
                ) from error
            compilers.install()


def check_config(**_: Any) -> list[Any]:
    try:
        migrate.configured()
    except LeafprobeError as error:
        return [checks.Error(error.message, hint=error.hint, id="leafprobe.E001")]
    return []


def check_readers(
    app_configs: Any = None, databases: Sequence[str] | None = None, **_: Any
) -> list[Any]:
    """It runs with `migrate`, and with `check --database`."""
    found = []
    for alias in databases or ():
        connection = connections[alias]
        models = list(_probed_models(app_configs, alias))
        if connection.vendor != "postgresql" or not models:
            continue
        try:
            session = Session(migrate.connector_of(connection), Deadline(_TIMEOUT))
            found += session.transact(partial(_findings, session, alias, models), rollback=True)
        except DatabaseError as error:
            message = f"The readers in the database {alias!r} were not checked: {error.message}."
            found.append(checks.Warning(message, id="leafprobe.W004"))
    return found


def _probed_models(app_configs: Any, alias: str) -> Iterator[Any]:
    for config in apps.get_app_configs() if app_configs is None else app_configs:
        for model in config.get_models():
            if not tables.is_probed(model) or model._meta.proxy:
                continue
            if router.allow_migrate_model(alias, model) or router.db_for_read(model) == alias:
                yield model


def _findings(session: Session, alias: str, models: list[Any]) -> list[Any]:
    everything = published.all_readers(session).values()
    hint = f"Run manage.py leafprobe --database {alias} publish."
    found = []
    for model in models:
        name = connections[alias].ops.quote_name(model._meta.db_table)
        try:
            table = find_table(session, name, "p")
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
                message = f"The readers of {readers.config.label} are stale: {reasons}."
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
