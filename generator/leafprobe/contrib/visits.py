"""Counting the leaves that a block of a test visits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from leafprobe.contrib import served
from leafprobe.sqltext.names import some
from leafprobe.sqltext.sqlfiles import query, template

FEW = 8


class Visits:
    """Make one where the block begins. The server forgets visits when a transaction ends."""

    def __init__(self, fetch: served.Fetch) -> None:
        served.forget()
        self._fetch = fetch
        self._transaction, self._before = self._read()
        # The server tries a generic plan once for a prepared statement, and that locks every leaf.
        ((self._mode, _),) = fetch(template("contrib/plan_mode", mode="force_custom_plan"))

    def assert_at_most(self, most: int) -> None:
        """Raises if more leaves of one table than that were locked or scanned since."""
        transaction, after = self._read()
        if transaction != self._transaction:
            raise AssertionError("the block ended its transaction, so its visits cannot be counted")
        self._fetch(template("contrib/plan_mode", mode=self._mode))
        visited = defaultdict(list)
        for (table, leaf), (scans, locks) in after.items():
            scans_before, locks_before = self._before.get((table, leaf), (0, 0))
            if scans > scans_before or locks > locks_before:
                visited[table].append(leaf)
        for table, leaves in visited.items():
            if len(leaves) > most:
                raise AssertionError(
                    f"the block visited {len(leaves)} leaves of {table} ({some(leaves)}), and "
                    f"{most} were allowed; the logger leafprobe.contrib says at DEBUG what was "
                    "sent unchanged, and an entry needs seals or unique = true"
                )

    def _read(self) -> tuple[Any, Mapping[Sequence[Any], Sequence[Any]]]:
        (began,) = self._fetch(query("contrib/transaction"))
        rows = self._fetch(query("contrib/visits"))
        return began[0], {tuple(row[:2]): row[2:] for row in rows}
