"""A check for a project's own tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db import DEFAULT_DB_ALIAS, NotSupportedError, connections, transaction

from leafprobe.contrib.django.tables import fetch
from leafprobe.contrib.visits import FEW, Visits


@contextmanager
def assert_few_leaves(using: str = DEFAULT_DB_ALIAS, most: int = FEW) -> Iterator[None]:
    """Fail if the block, which runs in `atomic`, visits over `most` leaves of any one table."""
    connection = connections[using]
    if connection.vendor != "postgresql":
        raise NotSupportedError(
            f"leaves can be counted only on PostgreSQL, and {using!r} is {connection.display_name}"
        )
    with transaction.atomic(using):
        visits = Visits(partial(fetch, connection))
        yield
        visits.assert_at_most(most)
