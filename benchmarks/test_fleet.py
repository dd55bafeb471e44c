"""Leaves on other servers, and what following partitions costs."""

import logging
import queue
import time
from statistics import median

import pytest

import leafprobe
from benchmarks.datasets import GENERIC
from benchmarks.racing import Client, Contender
from leafprobe.demo.tour import HISTORY
from leafprobe.sqltext.sqlfiles import query
from tests.shards import sharded
from tests.support import bounds, eventually, plain


def test_foreign_leaves(medians, report):
    with sharded(days=170, per_day=1000) as (db, _):
        db.publish(plain())
        ids = db.column("SELECT id FROM app.t ORDER BY md5(id::text) LIMIT 3000")
        parent = "SELECT * FROM app.t WHERE id = $1"
        contenders = {
            "parent, prepared": Contender(db.dsn, parent),
            "parent, generic plan": Contender(db.dsn, parent, GENERIC),
            "leafprobe": Contender(db.dsn, "SELECT * FROM app.t_detail($1)"),
        }
        assert db(parent, ids[0]) == db(contenders["leafprobe"].sql, ids[0])
        medians("hit (170 foreign leaves)", {n: (c, ids) for n, c in contenders.items()}, 50)


@pytest.mark.parametrize("leaves", [510, 5100])
def test_pulse(dataset, benchmark, report, leaves):
    table = dataset("uuid7", leaves)
    arguments = [
        table.column("SELECT 'app.task_history'::regclass::oid"),
        ["task_history"],
        ["task_lookup"],
    ]
    with Client(Contender(table.dsn, "")) as client:
        assert benchmark(
            lambda: client.cursor.execute(
                query("catalog/pulse"), arguments, prepare=False
            ).fetchone()
        )
    report.figure(f"the watcher's query ({table})", benchmark.stats["median"] * 1000, "ms")


def test_event_trigger(dataset, report, caplog):
    caplog.set_level(logging.INFO, "leafprobe")
    table = dataset("uuid7", 510)
    leafprobe.install(table.dsn, event_trigger=True)
    published, seconds = queue.Queue(), []
    changes = [
        f"CREATE TABLE app.x PARTITION OF app.history_short {bounds(2)}",
        "DROP TABLE app.x",
    ]
    with leafprobe.Watcher(table.dsn, HISTORY, interval=3600, on_publish=published.put):
        eventually(lambda: "listening" in caplog.text, 120)
        for change in changes * 3:
            time.sleep(0.5)
            table.column(change)
            start = time.perf_counter()
            assert published.get(timeout=60).outcome == "published"
            seconds.append(time.perf_counter() - start)
    report.target(f"from DDL to new readers ({table})", median(seconds), "s", most=1)
