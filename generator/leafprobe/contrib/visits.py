"""Counting the leaves that a block of a test visits."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from leafprobe.contrib import served
from leafprobe.sqltext.names import some
from leafprobe.sqltext.sqlfiles import query, template

FEW = 8
ENDED = "the block ended its transaction, so its visits cannot be counted"


@contextmanager
def few_leaves(fetch: served.Fetch, most: int) -> Iterator[None]:
    """Raises if the block locks or scans more than `most` leaves of one table."""
    served.forget()
    # The server forgets visits when a transaction ends.
    transaction = fetch(query("contrib/transaction"))
    before = {leaf: counts for _, leaf, *counts in fetch(query("contrib/visits"))}
    # The server tries a generic plan once for a prepared statement, and that locks every leaf.
    ((mode, _),) = fetch(template("contrib/plan_mode", mode="force_custom_plan"))
    yield
    if fetch(query("contrib/transaction")) != transaction:
        raise AssertionError(ENDED)
    visited = defaultdict(list)
    for table, leaf, scans, locks in fetch(query("contrib/visits")):
        scans_before, locks_before = before.get(leaf, (0, 0))
        if scans > scans_before or locks > locks_before:
            visited[table].append(leaf)
    fetch(template("contrib/plan_mode", mode=mode))
    for table, leaves in visited.items():
        if len(leaves) > most:
            raise AssertionError(
                f"the block visited {len(leaves)} leaves of {table} ({some(leaves)}), and "
                f"{most} were allowed; the logger leafprobe.contrib says at DEBUG what was "
                "sent unchanged, and an entry needs seals or unique = true"
            )
