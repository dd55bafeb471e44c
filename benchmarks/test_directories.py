"""Seals on random ids, beside a side table that is kept by hand."""

import random
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from statistics import median

import pytest

import leafprobe
from benchmarks import random_ids
from benchmarks.racing import Client, Contender, race, warm
from tests.support import Client as Writer
from tests.support import day, eventually, in_thread, leaf

MILLION = 1_000_000
LEAVES = 128
DAYS = 32
CHURN = """
DO $$
BEGIN
  FOR n IN 1..3000 LOOP
    INSERT INTO app.t VALUES ('{id}', timestamptz '{yesterday}' - n % {leaves} * interval '24h');
    COMMIT;
    DELETE FROM app.t WHERE id = '{id}' AND at = timestamptz '{yesterday}' - n % {leaves} * interval '24h';
    COMMIT;
  END LOOP;
END $$
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float
    wal: int
    bytes: int


def cost_of_sealing(table, report):
    wal, (seconds, megabytes) = table.wal(table.seal_in_new_process)
    seals = table.seals()
    assert seals.directories == seals.sealed == table.leaves
    report.figure(f"seal in a new process, with its publication ({table})", seconds, "s")
    report.figure(f"the sealer's peak memory ({table})", megabytes, "MB")
    report.target(f"size, a row ({table})", seals.bytes / table.rows, "B", most=10)
    report.target(f"WAL to seal, a row ({table})", wal / table.rows, "B", most=30)
    return Cost(seconds, megabytes, wal, seals.bytes)


@pytest.fixture(scope="module")
def unsealed():
    with random_ids.loaded(4 * MILLION, LEAVES) as table:
        yield table


@pytest.fixture(scope="module")
def sealed(unsealed, report):
    table = unsealed.copy("sealed")
    table.cost = cost_of_sealing(table, report)
    return table


@pytest.fixture(scope="module")
def side(unsealed):
    table = unsealed.copy("side")
    table.fill = cache(lambda sql: table.wal(lambda: seconds_of(table, sql)))
    table.fill(random_ids.SIDE_IN_BULK)
    table(random_ids.SIDE_READERS)
    table("VACUUM ANALYZE app.keys")
    table.readers = {
        f"side table, {name}": Contender(table.dsn, f"SELECT * FROM app.{function}($1)")
        for name, function in [
            ("through the parent", "through_parent"),
            ("naming the leaf", "naming_leaf"),
        ]
    }
    return table


def seconds_of(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def to_best_side_table(found):
    return found["leafprobe"] / min(v for name, v in found.items() if name.startswith("side"))


def test_sealing(sealed, side, report):
    ways = {"by INSERT": random_ids.SIDE_BY_INSERT, "in bulk": random_ids.SIDE_IN_BULK}
    for way, sql in ways.items():
        wal, seconds = side.fill(sql)
        report.figure(f"filling a side table {way} ({side})", seconds, "s")
        report.figure(f"filling a side table {way}: WAL, a row", wal / side.rows, "B")
        ratio = sealed.cost.seconds / seconds
        report.target(f"time to seal / filling a side table {way}", ratio, most=1)
    ((size,),) = side("SELECT pg_total_relation_size('app.kept_keys')")
    report.figure("size of the side table, a row", size / side.rows, "B")


def test_hit(sealed, side, medians, report):
    contenders, hits = side.readers | {"leafprobe": sealed.reader}, sealed.hits(count=10_000)
    for contender in contenders.values():
        with Client(contender) as client:
            assert [row[0] for id_ in hits[:20] for row in client.read(id_)] == hits[:20]
    found = medians(f"hit ({sealed})", {name: (c, hits) for name, c in contenders.items()}, 40)
    report.target(f"hit ({sealed}): leafprobe / side table", to_best_side_table(found), most=1.5)


def test_hit_day_by_day(unsealed, side, report):
    """The older leaves are sealed in one run, and then each of the others in a run of its own."""
    table, ratios, seconds = unsealed.copy("daily"), [], []
    for age in range(1, DAYS + 1):
        table(f"ALTER TABLE app.t DETACH PARTITION {leaf('t', -age)}")
    with ExitStack() as stack:
        contenders = side.readers | {"leafprobe": table.reader}
        clients = {name: stack.enter_context(Client(c)) for name, c in contenders.items()}
        for youngest in range(DAYS + 1, 0, -1):
            if ratios:
                table.attach(youngest)
            seconds.append(seconds_of(table.seal))
            hits = table.hits(youngest, 1500)
            assert clients["leafprobe"].read(hits[0])
            for client in clients.values():
                warm(client, hits)
            samples = race({name: (client, hits) for name, client in clients.items()}, 5)
            ratios.append(to_best_side_table({name: median(s) for name, s in samples.items()}))
    seals = table.seals()
    assert seals.directories == table.leaves
    title = f"sealed day by day for {DAYS} days"
    for n in range(0, DAYS + 1, 4):
        report.figure(f"{title}: hit on day {n}, of the side table's", ratios[n] * 100, "%")
    report.target(f"{title}: hit / side table, on the worst day", max(ratios), most=1.5)
    growth = median(ratios[-5:]) / median(ratios[:5])
    report.target(f"{title}: that ratio, last five days / first five", growth, most=1.1)
    report.target(f"{title}: size, a row", seals.bytes / table.rows, "B", most=10)
    report.figure(f"{title}: a day's seal", median(seconds[1:]), "s")
    report.figure(f"{title}: the longest day's seal", max(seconds[1:]), "s")


def test_retiring(sealed, report):
    """A store may put the work off, so most of the leaves go in the end. Publications count."""
    table, ages, wal = sealed.copy("retired"), range(LEAVES, 0, -1), []
    steps = [*([age] for age in ages[:4]), ages[4 : LEAVES // 2], ages[LEAVES // 2 : -LEAVES // 4]]
    for step in steps:
        table("DROP TABLE " + ", ".join(leaf("t", -age) for age in step))
        wal.append(table.wal(table.seal)[0])
    seals = table.seals()
    assert seals.directories == LEAVES // 4
    one, most = sum(wal[:4]) / 4, sum(wal) / (LEAVES - seals.directories)
    report.target("WAL to retire a leaf, a row: the first four", one / table.per_leaf, "B", most=10)
    report.target("WAL to retire a leaf, a row: three in four", most / table.per_leaf, "B", most=10)
    left = seals.directories * table.per_leaf
    report.figure("size, a row, once three leaves in four have gone", seals.bytes / left, "B")


def test_an_id_written_and_deleted(sealed, medians, report):
    table = sealed.copy("churned")
    never, *churned = table.misses()[:3]
    ids = dict(zip((1, LEAVES), churned, strict=True))
    for leaves, id_ in ids.items():
        table(CHURN.format(id=id_, yesterday=day(-1, 12), leaves=leaves))
    # As autovacuum would. The store is left to `seal`.
    table("VACUUM " + ", ".join(leaf("t", -age) for age in range(1, LEAVES + 1)))
    table.seal()
    entries = {f"in {n} of the leaves": (table.reader, [id_] * 50) for n, id_ in ids.items()}
    title = "an id written and deleted 3,000 times"
    found = medians(title, entries | {"a miss": (table.reader, [never] * 50)}, 30)
    for name in entries:
        report.target(f"{title}, {name} / a miss", found[name] / found["a miss"], most=2)


def test_a_drop_behind_a_sealer(report):
    """Each DROP is rolled back, so that one run of the sealer meets several."""
    rng, waits, name = random.Random(0), [], leaf("t", -1)
    with random_ids.loaded(3 * MILLION // 2, 1) as table:
        dropper = Writer(table.dsn)
        held = f"SELECT 1 FROM pg_locks WHERE relation = '{name}'::regclass AND granted"
        sealer = in_thread(leafprobe.seal, table.dsn, table.config)
        with closing(dropper.connection):
            dropper("SET lock_timeout = '300s'")
            while len(waits) < 8 and not sealer.done():
                eventually(lambda: sealer.done() or dropper(held), 300, 0.002)
                if not sealer.done():
                    waits.append(seconds_of(dropper, f"BEGIN; DROP TABLE {name}; ROLLBACK"))
                time.sleep(rng.uniform(0.1, 0.6))
        sealer.result(600)
        # A sealer that kept giving way may have left the leaf for its next run.
        table.seal()
        assert table.seals().directories == 1
    title = f"longest wait of {len(waits)} DROPs behind a sealer ({table} in one leaf)"
    report.target(title, max(waits), "s", most=1)


@pytest.mark.parametrize("millions", [40])
def test_at_scale(sealed, medians, report, millions):
    with random_ids.loaded(millions * MILLION, LEAVES) as large:
        cost, title = cost_of_sealing(large, report), f"{millions} million rows / 4 million"
        found = medians(
            "hit", {str(t): (t.reader, t.hits(count=5000)) for t in (sealed, large)}, 20
        )
    report.figure(f"{title}: hit", found[str(large)] / found[str(sealed)], "x")
    # A tenth is allowed for noise.
    growth = 1.1 * large.rows / sealed.rows
    report.target(f"{title}: time to seal", cost.seconds / sealed.cost.seconds, most=growth)
    report.target(f"{title}: size", cost.bytes / sealed.cost.bytes, most=growth)
    report.target(f"{title}: the sealer's memory", cost.megabytes / sealed.cost.megabytes, most=1.1)
