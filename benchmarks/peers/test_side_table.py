"""What a side table costs besides reads."""

import time
from statistics import median

import pytest

from benchmarks.peers import side_table, twin
from benchmarks.racing import Client, Contender
from leafprobe.demo.server import Server
from leafprobe.demo.tour import load_history

INSERT = """
INSERT INTO app.task_history
SELECT app.new_id(n, clock_timestamp()), 'standard', 'task', 'COMPLETED', md5(n::text), now(),
    '{ended_at}'
FROM generate_series($1::int, $1::int + {rows} - 1) AS n
"""


@pytest.fixture(scope="module")
def twins():
    """On a server of their own, as the datasets must not grow."""
    with Server(shared_buffers="1GB", autovacuum="off") as server:
        load_history(server.dsn(), 30, 100_000)
        twin.execute(server.dsn("template1"), "CREATE DATABASE keyed TEMPLATE postgres")
        twin.execute(server.dsn("keyed"), side_table.CREATE)
        yield server.dsn(), server.dsn("keyed")


@pytest.mark.parametrize(("rows", "statements", "first"), [(1, 2000, 10**6), (2000, 40, 10**7)])
def test_inserts(twins, report, rows, statements, first):
    plain, keyed = twins
    ((ended_at,),) = twin.execute(plain, "SELECT max(ended_at) FROM app.task_history")
    insert = INSERT.format(rows=rows, ended_at=ended_at)
    with (
        Client(Contender(plain, insert)) as without,
        Client(Contender(keyed, side_table.keeping_up(insert))) as with_,
    ):
        clients = {"without": without, "with": with_}
        samples = {name: [] for name in clients}
        for n in range(statements):
            for name in sorted(clients, reverse=n % 2):
                client, start = clients[name], time.perf_counter()
                client.cursor.execute(client.contender.sql, [first + n * rows], prepare=True)
                samples[name].append((time.perf_counter() - start) / rows)
    for name, seconds in samples.items():
        title = f"peers, insert of a row, {rows:,} to a statement: {name} a side table"
        report.figure(title, median(seconds) * 1e6, "us")


def test_storage(field, report):
    assert field.everyone
    ((side, whole, rows),) = twin.execute(
        field.dsn,
        "SELECT pg_total_relation_size('task_keys'), sum(pg_total_relation_size(relid))::bigint, "
        "(SELECT count(*) FROM task_keys) FROM pg_partition_tree('task_history')",
    )
    report.figure("peers, storage: the table and its indexes", whole / 1e6, "MB")
    report.figure("peers, storage: side table", side / 1e6, "MB")
    report.figure("peers, storage: side table, for each row", side / rows, "bytes")
