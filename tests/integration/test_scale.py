"""Large trees."""

import dataclasses

import psycopg
import pytest

from leafprobe import Config, LeafprobeError
from leafprobe.demo.server import Server
from leafprobe.demo.tour import HISTORY, load_history
from leafprobe.readers import prepare as preparing
from leafprobe.sqltext.sqlfiles import query
from tests.support import Database, assert_pins_hold, day, sole_database, uuid7


@pytest.mark.parametrize("ids", ["uuid7", "bigint"])
def test_publishing_and_hits_need_no_more_locks_than_a_small_tree(ids):
    # The lock table is shrunk, so that 1,200 leaves outgrow it as 5,100 do the default one.
    with Server(autovacuum="off") as server:
        with sole_database(server) as db:
            load_history(db.dsn, days=400, rows=20_000, ids=ids)
        server.stop()
        server.settings.update(max_connections="10", max_locks_per_transaction="20")
        server.start()
        db = Database(server, "postgres")
        sample = db.column("SELECT app.new_id(n, now()) FROM generate_series(1, 1) n")
        with pytest.raises(psycopg.errors.OutOfMemory):
            db("SELECT * FROM app.task_history WHERE task_id = $1", *sample)
        assert db.publish(HISTORY).leaves == 1200
        assert len(db.script(HISTORY).plan.probes) <= 450
        leaves = db.column(
            "SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND relispartition"
        )
        for leaf in leaves[::23]:
            for id_ in db.column(f"SELECT task_id FROM {leaf} ORDER BY enqueued_at DESC LIMIT 1"):
                assert db.where(id_, prefix="app.task").leaf == leaf
        assert_pins_hold(db, HISTORY)
        db.close()


def test_ten_open_transactions_that_miss_fit_the_default_lock_table(db):
    load_history(db.dsn, days=244, rows=20_000)
    what = Config([dataclasses.replace(HISTORY.tables[0], seal=True)])
    assert db.seal(what).publication.leaves == 732
    for n in range(10):
        client = db.client()
        client("BEGIN")
        assert client("SELECT * FROM app.task_lookup($1)", uuid7(day(-20 * n, 1))) == []
        assert client.value(query("bench/locks")) <= 64


def test_the_slices_of_a_sweep_leave_out_no_row(db):
    db.history(days=[n for n in range(-140, 0) if n != -70], classes="a")
    db("CREATE TABLE app.rest PARTITION OF app.a DEFAULT")
    assert len(db.script().plan.slices) == 14
    db.publish()
    db("CREATE TABLE app.later PARTITION OF app.history DEFAULT")
    # No route leads to these, and they lie on every bound, beyond both ends and nowhere.
    moments = [None, *(day(n, seconds=s) for n in range(-142, 2) for s in (0, -1e-6))]
    for serial, at in enumerate(moments):
        db.add(at, "a" if serial % 7 else "z", uuid7(2**47, serial))
    found = "SELECT p.stage FROM app.history AS h, app.history_provenance(h.id) AS p"
    assert len(db.column(found)) == len(moments)
    assert db.column(found).count("sweep") > 200


def test_the_leaf_limit(db, monkeypatch):
    monkeypatch.setattr(preparing, "MOST_LEAVES", 13)
    with pytest.raises(LeafprobeError, match="has 14 leaves, and the limit is 13"):
        db.history().publish()
