"""Large trees."""

import psycopg
import pytest

from leafprobe import LeafprobeError
from leafprobe.demo import history
from leafprobe.demo.server import Server
from leafprobe.publishing import drafting
from tests.support import Database, assert_pins_hold, sole_database


@pytest.mark.parametrize("ids", ["uuid7", "bigint"])
def test_publishing_and_hits_need_no_more_locks_than_a_small_tree(ids):
    # The lock table is shrunk, so that 1,200 leaves outgrow it as 5,100 do the default one.
    with Server(autovacuum="off") as server:
        with sole_database(server) as db:
            history.load(db.dsn, days=400, rows=20_000, ids=ids)
        server.stop()
        server.settings.update(max_connections="10", max_locks_per_transaction="20")
        server.start()
        db = Database(server, "postgres")
        sample = db.column("SELECT app.new_id(n, now()) FROM generate_series(1, 1) n")
        with pytest.raises(psycopg.errors.OutOfMemory):
            db("SELECT * FROM app.task_history WHERE task_id = $1", *sample)
        assert db.publish(history.CONFIG).leaves == 1200
        assert len(db.draft(history.CONFIG).plan.probes) <= 450
        leaves = db.column(
            "SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND relispartition"
        )
        for leaf in leaves[::23]:
            for id_ in db.column(f"SELECT task_id FROM {leaf} ORDER BY enqueued_at DESC LIMIT 1"):
                assert db.where(id_, prefix="app.task").leaf == leaf
        assert_pins_hold(db, history.CONFIG)
        db.close()


def test_the_leaf_limit(db, monkeypatch):
    monkeypatch.setattr(drafting, "MOST_LEAVES", 13)
    with pytest.raises(LeafprobeError, match="has 14 leaves, and the limit is 13"):
        db.history().publish()
