"""Sealed readers beside unsealed ones and the parent, and what seals cost."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from statistics import median

import pytest

import leafprobe
from benchmarks.datasets import CONFIG, SEALED
from benchmarks.racing import CORES, Client, Contender, in_new_process, warm
from benchmarks.test_costs import read_everything
from benchmarks.test_reads import assert_same_rows, best_parent, rounds_for
from leafprobe.demo.server import Server
from leafprobe.demo.tour import load_history
from tests.support import Client as Writer
from tests.support import bounds, day

TABLES = [("uuid7", 510), ("uuid4", 510), ("uuid7", 5100), ("uuid4", 5100)]
INSERT = """
INSERT INTO app.task_history
SELECT app.new_id(n, day + $4::interval), 'standard', 'task', 'COMPLETED', md5(n::text), day, day
FROM generate_series($1::int, $1::int + $2::int - 1) AS n,
    LATERAL (SELECT date_trunc('day', now(), 'UTC') - $3::interval) AS given (day)
"""
UPDATE = """
UPDATE app.task_history SET status = $1::int::text WHERE class = 'standard' AND ctid = ANY(ARRAY(
    SELECT ctid FROM app.task_history WHERE class = 'standard' AND {day} LIMIT $2::int
)) AND {day}
""".format(day=f"ended_at >= '{day(-9)}' AND ended_at < '{day(-8)}'")
WRITTEN = """
BEGIN;
INSERT INTO app.task_history VALUES (gen_random_uuid(), 'standard', '', '', '', now(), now())
"""
NEW_LEAF = f"CREATE TABLE app.tomorrow PARTITION OF app.history_standard {bounds(1)}"
LATE = """
INSERT INTO app.task_history VALUES (gen_random_uuid(), 'standard', '', '', '', now(), now() - interval '9 days')
"""
TRIGGERS = """
DO $$
BEGIN
  FOR t IN 1..1000 LOOP
    EXECUTE format('CREATE TABLE unrelated_%s (n int)', t);
    FOR n IN 1..20 LOOP
      EXECUTE format(
        'CREATE TRIGGER t_%s BEFORE UPDATE ON unrelated_%s FOR EACH ROW '
        'EXECUTE FUNCTION suppress_redundant_updates_trigger()', n, t
      );
    END LOOP;
    COMMIT;
  END LOOP;
  ANALYZE pg_trigger;
END $$
"""
SEALED_ENTRY = CONFIG.replace('"task"', '"sealed"') + "seal = true\n"
THREE_ENTRIES = f"""
{SEALED_ENTRY}
[[table]]
name = "app.task_history"
id = "task_id"
prefix = "written"
write = true
list = {{ order_by = "enqueued_at" }}

[[table]]
name = "app.task_history"
id = "enqueued_at"
prefix = "enqueued"
unique = false
write = true
"""


def execute(dsn, sql):
    with closing((writer := Writer(dsn)).connection):
        writer(sql)


def config_file(directory, text):
    (directory / "leafprobe.toml").write_text(text)
    return directory / "leafprobe.toml"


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


def test_beside_the_floor(dataset, medians, report):
    table = dataset("uuid7", 510)
    with Client(table.sealed) as ours, Client(table.live_floor) as floor:
        assert ours.read(table.floor_hits[0]) == floor.read(table.floor_hits[0]) != []
        assert ours.read(table.misses[0]) == floor.read(table.misses[0]) == []
    entries = {
        "hit": (table.sealed, table.hits),
        "hit, floor": (table.live_floor, table.floor_hits),
        "miss": (table.sealed, table.misses),
        "miss, floor": (table.live_floor, table.misses),
    }
    found = medians(f"sealed ({table})", entries, 40)
    for kind, most in ("hit", 1.7), ("miss", 5):
        ratio = found[kind] / found[f"{kind}, floor"]
        report.target(f"sealed {kind} ({table}) / floor", ratio, most=most)


@pytest.mark.parametrize(
    ("case", "change", "opening"),
    [
        pytest.param("in a transaction that has written", "SELECT", WRITTEN, id="written"),
        pytest.param("after a new leaf, unpublished", NEW_LEAF, "", id="new_leaf"),
        pytest.param("with a reopened leaf", LATE, "", id="reopened"),
        pytest.param("with 20,000 unrelated triggers", TRIGGERS, "", id="triggers"),
    ],
)
def test_miss_off_the_usual_path(dataset, medians, report, case, change, opening):
    table = dataset("uuid7", 510)
    with table.sealed_copy() as dsn:
        execute(dsn, change)
        entries = {
            name: (replace(contender, dsn=dsn, opening=opening), table.misses)
            for name, contender in {"leafprobe": table.sealed, "floor": table.live_floor}.items()
        }
        found = medians(f"sealed miss {case}", entries, 40)
    report.target(f"sealed miss {case} / floor", found["leafprobe"] / found["floor"], most=6)


def test_sealed_memory(dataset, report):
    """benchmarks/peers/test_calls.py sets it beside that of horsies."""
    table, generic, found = dataset("uuid7", 510), "parent, generic plan", {}
    for name, contender in {"leafprobe": table.sealed, generic: table.parents()[generic]}.items():
        with Client(contender) as client:
            found[name] = read_everything(client, table)
        report.figure(f"sealed memory ({table}): {name}", found[name], "MB")
    ratio = found["leafprobe"] / found[generic]
    report.target(f"sealed memory ({table}): leafprobe / {generic}", ratio, most=2)


def test_sealed_publish(dataset, report, tmp_path):
    table, config = dataset("uuid7", 510), config_file(tmp_path, SEALED_ENTRY)
    code = "assert leafprobe.publish(dsn, config, force=True)[0].outcome == 'published'"
    with table.sealed_copy() as dsn:
        seconds = median(in_new_process(code, dsn, config)[0] for _ in range(3))
    report.target(f"sealed publish in a new process ({table})", seconds, "s", most=1.5)


@pytest.mark.parametrize("busy", [0, 2], ids=["idle", "under_load"])
def test_hook_on_three_entries(dataset, report, tmp_path, busy):
    """In a new process. The sealed entry is stale, and the other two have no readers yet."""
    table, config = dataset("uuid7", 510), config_file(tmp_path, THREE_ENTRIES)
    code = "assert [r.outcome for r in leafprobe.on_startup(dsn, config)] == ['published'] * 3"
    with table.sealed_copy() as dsn, ExitStack() as stack:
        execute(dsn, NEW_LEAF)
        os.sched_setaffinity(0, CORES)
        for _ in range(busy):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        seconds, _ = in_new_process(code, dsn, config)
    report.target(f"the hook on three entries, beside {busy} busy processes", seconds, "s", most=5)


@pytest.mark.parametrize("ids", ["uuid7", "uuid4"])
def test_sealed_miss_at_scale(dataset, medians, report, ids):
    small, large = dataset(ids, 510), dataset(ids, 5100)
    found = medians("sealed miss", {str(t): (t.sealed, t.misses) for t in (small, large)}, 100)
    ratio = found[str(large)] / found[str(small)]
    report.target(f"sealed miss ({ids}): 5,100 leaves / 510", ratio, most=1.5)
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


@contextmanager
def twins_with(ids):
    second = replace(SEALED.tables[0], id="fingerprint", prefix="second", live=None, lookup=())
    configs = {"sealed": SEALED, "two_seals": leafprobe.Config([*SEALED.tables, second])}
    with Server(shared_buffers="1GB", autovacuum="off") as server:
        load_history(server.dsn(), 30, 100_000, ids)
        for name, config in configs.items():
            execute(server.dsn("template1"), f"CREATE DATABASE {name} TEMPLATE postgres")
            assert all(result.ok for result in leafprobe.seal(server.dsn(name), config))
        yield {"unsealed": Writer(server.dsn())} | {n: Writer(server.dsn(n)) for n in configs}


@pytest.fixture(scope="module", params=["uuid7", "uuid4"])
def twins(request):
    with twins_with(request.param) as writers:
        yield request.param, writers


def race_writes(twins, report, title, sql, rows, rounds, *values):
    """Microseconds a row."""
    ids, writers = twins
    samples = {name: [] for name in writers}
    for turn in range(rounds):
        for name in sorted(writers, reverse=turn % 2):
            start = time.perf_counter()
            writers[name](sql, 10**6 + turn * rows, rows, *values, prepare=True)
            samples[name].append((time.perf_counter() - start) / rows)
    found = {name: median(seconds) * 1e6 for name, seconds in samples.items()}
    for name, microseconds in found.items():
        report.figure(f"{title} ({ids}, {rows:,} to a statement): {name}", microseconds, "us")
    return found


@pytest.mark.parametrize(("rows", "rounds"), [(2000, 30), (1, 1000)])
@pytest.mark.parametrize(
    ("where", "age", "birth"),
    [
        ("an open leaf", "0", "1h"),
        ("an id in range", "120h", "9h"),
        ("a late row", "144h", "-999h"),
    ],
)
def test_sealed_inserts(twins, report, where, age, birth, rows, rounds):
    found = race_writes(twins, report, f"insert, {where}", INSERT, rows, rounds, age, birth)
    if where == "a late row":
        assert leafprobe.status(twins[1]["sealed"].dsn, SEALED)[0].seals.reopened
        for name, most in ("sealed", 2.5), ("two_seals", 4):
            title = f"insert, {where} ({twins[0]}, {rows:,} to a statement): {name} / unsealed"
            report.target(title, found[name] / found["unsealed"], most=most)


def test_sealed_updates(twins, report):
    """Of the same rows each time, whose ids stay."""
    race_writes(twins, report, "update in a sealed leaf", UPDATE, 1000, 30)
