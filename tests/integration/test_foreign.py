import psycopg
import pytest

import leafprobe
from tests.shards import sharded
from tests.support import assert_agree, day, plain, uuid7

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

        shards["odd"].stop()
        assert db.publish(plain(), force=True).outcome == "published"
        assert len(db.client()("SELECT * FROM app.t_detail($1)", uuid7(day(-2, 12)))) == 1
        # Absence cannot be known without every server.
        with pytest.raises(psycopg.OperationalError):
            db.client()("SELECT * FROM app.t_detail($1)", uuid7(1))
