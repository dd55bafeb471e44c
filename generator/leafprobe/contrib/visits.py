"""Counting the leaves that a block of a test visits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from leafprobe.contrib import served
from leafprobe.contrib.wire import Wire
from leafprobe.sqltext.names import some
from leafprobe.sqltext.sqlfiles import query

FEW = 8


class Visits:
    """Make one where the block begins. The server forgets visits when a transaction ends."""

    def __init__(self, wire: Wire) -> None:
        served.forget()
        self._wire = wire
        self._transaction, self._before = self._read()

    def assert_at_most(self, most: int) -> None:
        """Raises if more leaves of one table than that were locked or scanned since."""
        transaction, after = self._read()
        if transaction != self._transaction:
            raise AssertionError("the block ended its transaction, so its visits cannot be counted")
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
                    "sent unchanged, and an absent id visits every leaf that is not sealed"
                )

    def _read(self) -> tuple[Any, Mapping[Sequence[Any], Sequence[Any]]]:
        (began,) = self._wire.rows(query("contrib/transaction"))
        rows = self._wire.rows(query("contrib/visits"))
        return began[0], {tuple(row[:2]): row[2:] for row in rows}
