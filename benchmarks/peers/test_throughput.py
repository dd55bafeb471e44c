"""Hits from many connections at once, on all cores, for the quickest form of each way."""

from contextlib import ExitStack
from statistics import median

import pytest

from benchmarks.peers import pgbench
from benchmarks.peers.field import SETTLED, best_forms, is_function, way
from benchmarks.racing import Client, Contender, race, warm

CLIENTS = 1, 8, 32


@pytest.fixture
def quickest(field):
    """pgbench runs with the prepared protocol, which rules out one form."""
    forms = {name: c for name, c in field.everyone.items() if c.prepare}
    ids = field.table.hits[:20]
    with ExitStack() as stack:
        entries = {name: (stack.enter_context(Client(c)), ids) for name, c in forms.items()}
        for client, _ in entries.values():
            warm(client, ids * SETTLED, seconds=0.2)
        found = {name: median(seconds) for name, seconds in race(entries, 10).items()}
    return {name: forms[name] for name in best_forms(found).values()}


def warm_up_calls(name, contender, leaves):
    if is_function(contender) and way(name) != "side table":
        return leaves * SETTLED
    # The others keep no plan for a leaf, but do have to open each one once.
    return leaves if way(name) != "parent" else SETTLED * 2


def test_throughput(field, quickest, report, tmp_path_factory):
    table = field.table
    # What drawing an id and a second round trip cost everyone.
    entries = quickest | {"no read at all": Contender(field.dsn, "SELECT $1::uuid")}
    for name, contender in entries.items():
        calls = warm_up_calls(name, contender, table.leaves)
        with pgbench.draws(contender, table.one_per_leaf + table.hits):
            for clients in CLIENTS:
                directory = tmp_path_factory.mktemp("pgbench")
                rate, p99 = pgbench.run(table, contender, clients, calls, directory)
                report.figure(f"peers, pgbench -c {clients}: {name}", rate, "/s")
                report.figure(f"peers, pgbench -c {clients}, p99: {name}", p99, "us")
