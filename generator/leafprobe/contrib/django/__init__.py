"""Django's own queries, sent to few leaves. See docs/orms.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from django.db import DEFAULT_DB_ALIAS, NotSupportedError, connections, transaction

from leafprobe.contrib.django.tables import fetch
from leafprobe.contrib.visits import FEW, few_leaves

if TYPE_CHECKING:
    from leafprobe.contrib.django.models import ProbedModel

__all__ = ["ProbedModel", "assert_few_leaves"]


def __getattr__(name: str) -> object:
    # INSTALLED_APPS imports this package before a model can be defined.
    if name != "ProbedModel":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from leafprobe.contrib.django.models import ProbedModel

    return ProbedModel


@contextmanager
def assert_few_leaves(using: str = DEFAULT_DB_ALIAS, most: int = FEW) -> Iterator[None]:
    """Fail if the block, which runs in `atomic`, visits over `most` leaves of any one table."""
    connection = connections[using]
    if connection.vendor != "postgresql":
        raise NotSupportedError(
            f"leaves can be counted only on PostgreSQL, and {using!r} is {connection.display_name}"
        )
    with transaction.atomic(using), few_leaves(partial(fetch, connection), most):
        yield
