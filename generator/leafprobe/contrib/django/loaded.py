"""The partition key that an instance was loaded with. It is a guess at where the row is now."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from functools import cache
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError

from leafprobe.contrib.django.tables import column_name, telling_columns
from leafprobe.contrib.pinning import Pins, Wanted
from leafprobe.sqltext.quoting import literal

_PLAIN = str | int | date | UUID | None  # PostgreSQL reads str() of each, and each can be pickled

_writing: ContextVar[Any] = ContextVar("leafprobe_writing", default=None)


def remember(instance: Any) -> None:
    values = instance.__dict__  # getattr would load a deferred field
    instance._state.leafprobe_loaded = {
        column: values[field.attname]
        for column, field in _fields(instance._meta).items()
        if column in telling_columns and isinstance(values.get(field.attname, ...), _PLAIN)
    }


@contextmanager
def writing(instance: Any) -> Iterator[None]:
    token = _writing.set(instance)
    try:
        yield
    finally:
        _writing.reset(token)


def pins(model: Any, wanted: Wanted) -> Pins | None:
    """The key of the instance that is being saved or deleted, if that is the wanted row."""
    instance, table = _writing.get(), wanted.table
    if not (isinstance(instance, model) and wanted.is_one_row and table.root_keys):
        return None
    if table.minds_attempts:
        return None
    values, fields = getattr(instance._state, "leafprobe_loaded", {}), _fields(instance._meta)
    try:
        id_, *key = (fields[c].to_python(values[c]) for c in (wanted.served.column, *table.keys))
    except (KeyError, TypeError, ValidationError):
        return None
    if id_ != wanted.ids[0] or not all(isinstance(value, _PLAIN) for value in key):
        return None
    literals = (("NULL" if value is None else literal(str(value)),) for value in key)
    return Pins(tuple(zip(table.keys, literals, strict=True)))


@cache
def _fields(meta: Any) -> dict[str, Any]:
    """By column, those of Django's own kinds. Another may not hold what its column does."""
    return {
        column_name(field): field
        for field in meta.concrete_fields
        if type(field.target_field if field.is_relation else field).__module__.startswith("django.")
    }
