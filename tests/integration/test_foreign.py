import psycopg
import pytest

import leafprobe
from tests.shards import sharded
from tests.support import assert_agree, day, plain, uuid7
from tests.writable import assert_rows_agree, assert_writes_agree

CONTACTED = "SELECT server_name FROM postgres_fdw_get_connections()"


def test_a_hit_contacts_only_the_server_that_holds_the_row():
    with sharded(days=6, per_day=1) as (db, shards):
        assert db.publish(plain()).warnings == ()
        assert_agree(db, [uuid7(1)], table="app.t")
        indexing = leafprobe.index(db.dsn, plain())
        assert (indexing.actions, "foreign leaves are skipped" in indexing.warnings[0]) == (
            (),
            True,
        )
        assert leafprobe.verify(db.dsn, plain())[0].ok
        for n in range(6):
            client = db.client()
            assert client.where(uuid7(day(-n, 12)), prefix="app.t").leaf == f"app.t{n}"
            assert client.column(CONTACTED) == [list(shards)[n % 2]]

        by_note = leafprobe.Table("app.t", "note", "many", unique=False, write=True)
        both = leafprobe.Config([*plain(write=True, unique=True).tables, by_note])
        assert "a foreign leaf is read under the snapshot" in db.publish(both).warnings[0]
        ids = [uuid7(day(-2, 12)), uuid7(day(-3, 12)), uuid7(1)]
        assert_writes_agree(db, ids, {"note": "new"})
        assert_rows_agree(db, ["x", "y"], id="note", prefix="app.many")
        assert_writes_agree(db, ["x"], {"note": "new"}, id="note", prefix="app.many")

        shards["odd"].stop()
        for call in "lock($1)", """update($1, '{"note": "new"}')""", "delete_many(ARRAY[$1::uuid])":
            assert len(db.client()(f"SELECT * FROM app.t_{call}", uuid7(day(-4, 12)))) == 1
        assert db.publish(plain(), force=True).outcome == "published"
        assert len(db.client()("SELECT * FROM app.t_detail($1)", uuid7(day(-2, 12)))) == 1
        # Absence cannot be known without every server.
        with pytest.raises(psycopg.OperationalError):
            db.client()("SELECT * FROM app.t_detail($1)", uuid7(1))
