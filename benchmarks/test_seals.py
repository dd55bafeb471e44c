"""Sealed readers beside unsealed ones and the parent, and what seals cost."""

import time
from statistics import median

import pytest

import leafprobe
from benchmarks.datasets import SEALED
from benchmarks.racing import Client, Contender, warm
from benchmarks.test_reads import assert_same_rows, best_parent, rounds_for
from leafprobe.demo import history
from leafprobe.demo.server import Server
from tests.support import Client as Writer

TABLES = [("uuid7", 510), ("uuid4", 510), ("uuid7", 5100), ("uuid4", 5100)]
INSERT = """
INSERT INTO app.task_history
SELECT app.new_id(n, day + $3::interval), 'standard', 'task', 'COMPLETED', md5(n::text), day, day
FROM generate_series($1::int, $1::int + 1999) AS n,
    LATERAL (SELECT date_trunc('day', now(), 'UTC') - $2::interval) AS given (day)
"""


def contenders_of(table):
    return table.parents() | {
        "unsealed": table.contenders()["leafprobe"],
        "leafprobe": table.sealed,
    }


@pytest.mark.parametrize(("ids", "leaves"), TABLES)
@pytest.mark.parametrize("kind", ["hit", "miss"])
def test_sealed_read(dataset, medians, report, kind, ids, leaves):
    table = dataset(ids, leaves)
    contenders, arguments = contenders_of(table), table.hits if kind == "hit" else table.misses
    assert_same_rows(contenders, arguments[:3], skip=1)
    title = f"sealed {kind} ({table})"
    found = medians(title, {n: (c, arguments) for n, c in contenders.items()}, rounds_for(table))
    ratio = best_parent(found) / found["leafprobe"]
    report.target(f"{title}: best parent / leafprobe", ratio, least=15)
    if (kind, ids) == ("hit", "uuid7"):
        report.target(f"{title}: sealed / unsealed", found["leafprobe"] / found["unsealed"], most=1)
    with Client(table.sealed) as client:
        warm(client, arguments[:99])
        report.target(f"{title}: locks", median(map(client.locks, arguments[:99])), "", most=64)


@pytest.mark.parametrize("ids", ["uuid7", "uuid4"])
def test_sealed_miss_at_scale(dataset, medians, report, ids):
    small, large = dataset(ids, 510), dataset(ids, 5100)
    found = medians("sealed miss", {str(t): (t.sealed, t.misses) for t in (small, large)}, 100)
    ratio = found[str(large)] / found[str(small)]
    report.target(f"sealed miss ({ids}): 5,100 leaves / 510", ratio, most=3)
    for table in small, large:
        seals = leafprobe.status(table.dsn, SEALED)[0].seals
        assert seals.sealed >= table.leaves - 6
        report.figure(f"seal ({table})", table.seal_seconds, "s")
        report.figure(f"strays ({table})", seals.strays, "")
        report.figure(f"strays ({table})", seals.bytes / 1e6, "MB")


@pytest.mark.parametrize("ids", ["uuid7", "uuid4"])
def test_sealed_batch(dataset, medians, ids):
    table = dataset(ids, 510)
    assert table.sealed
    batches = [table.hits[n * 900 : (n + 1) * 900] + table.misses[n::5] for n in range(5)]
    contenders = table.batch_contenders()
    contenders["unsealed"] = contenders["leafprobe"]
    contenders["leafprobe"] = Contender(
        table.dsn, "SELECT * FROM app.sealed_detail_many($1::uuid[])"
    )
    assert_same_rows(contenders, batches[:1])
    title = f"sealed, 900 ids and 100 absent ({ids})"
    medians(title, {name: (c, batches) for name, c in contenders.items()}, 10)


@pytest.fixture(scope="module")
def twins():
    with Server(shared_buffers="1GB", autovacuum="off") as server:
        history.load(server.dsn(), 30, 100_000)
        Writer(server.dsn())("CREATE DATABASE sealed TEMPLATE postgres")
        assert leafprobe.seal(server.dsn("sealed"), SEALED)[0].ok
        yield {"unsealed": Writer(server.dsn()), "sealed": Writer(server.dsn("sealed"))}


@pytest.mark.parametrize(
    ("where", "age", "birth"),
    [("an open leaf", "0", "1h"), ("a sealed leaf", "120h", "9h"), ("a stray", "144h", "-999h")],
)
def test_sealed_inserts(twins, report, where, age, birth):
    samples = {name: [] for name in twins}
    for batch in range(40):
        for name in sorted(twins, reverse=batch % 2):
            start = time.perf_counter()
            twins[name](INSERT, 10**6 + batch * 2000, age, birth)
            samples[name].append((time.perf_counter() - start) / 2000)
    found = {name: median(seconds) * 1e6 for name, seconds in samples.items()}
    for name, microseconds in found.items():
        report.figure(f"insert, {where}: {name}", microseconds, "us")
    triggers = twins["sealed"]("SELECT 1 FROM pg_trigger")
    assert len(triggers) >= 84
