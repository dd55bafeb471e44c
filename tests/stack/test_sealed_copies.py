"""Seals on a standby, after a restore, and on both ends of logical replication."""

import uuid

import pytest

import leafprobe
from leafprobe.demo.server import Server
from tests.integration.test_seal_runs import pack_anew, runs
from tests.integration.test_seal_writes import (
    ABSENT,
    INSERT,
    LOADED,
    MISS,
    OPEN,
    STRAY,
    SWAP,
    assert_found,
)
from tests.stack.test_copies import Standby, conda_programs, replay
from tests.support import SEALED, Client, assert_agree, bounds, day, eventually, sole_database


def assert_skips(client):
    assert client.visited(MISS, uuid.uuid4()) == OPEN


@pytest.mark.parametrize(
    "write",
    [INSERT, f"ALTER TABLE app.a_m3 DISABLE TRIGGER USER; {INSERT}", f"{LOADED}; {SWAP}"],
    ids=["stray", "disabled", "swapped"],
)
def test_a_standby(sealed, write):
    with Standby(sealed.server) as standby:
        replica = Client(standby.dsn(sealed.name, "owner"))
        assert_skips(replica)
        assert leafprobe.status(replica.dsn, SEALED)[0].seals.ok
        sealed(write)
        replay(sealed, replica)
        assert_found(replica)
        assert_agree(replica, [ABSENT])
        replica.connection.close()


def test_an_open_transaction_on_a_standby_reads_a_new_leaf(sealed):
    sealed(f"{LOADED}; UPDATE app.x SET at = '{day(7)}'")
    with Standby(sealed.server) as standby:
        replica, observer = (Client(standby.dsn(sealed.name, "owner")) for _ in range(2))
        replica("BEGIN")
        for _ in range(7):
            assert replica(MISS, STRAY) == []
        sealed(f"ALTER TABLE app.a ATTACH PARTITION app.x {bounds(7)}")
        replay(sealed, observer)
        assert replica(MISS, STRAY)
        for client in replica, observer:
            client.connection.close()


def test_a_standby_that_becomes_a_subscriber():
    """Both ends then have the same seals, so what the publisher deletes is there to be hit."""
    with Server(conda_programs(18), wal_level="logical") as first, sole_database(first) as source:
        source.history().pad().seal()
        with Standby(first) as second:
            second.stop()
            options = ["-D", str(second.data), "-P", first.dsn(), "-s", str(second.directory)]
            second.run("pg_createsubscriber", *options, "-U", "postgres", "-t", "60")
            second.start()
            with sole_database(second, create=False) as copy:
                assert_skips(copy)
                source("ALTER TABLE app.b_m3 DISABLE TRIGGER USER")
                assert source.seal().forgotten
                source(INSERT)
                eventually(lambda: copy("SELECT 1 FROM app.history WHERE id = $1", STRAY))
                assert_agree(copy)
                assert_skips(copy)

                # The publisher fills the same seals again, and knows nothing of this row.
                copy(INSERT.replace(str(STRAY), str(ABSENT)))
                source("TRUNCATE app.history_strays")
                source.seal()
                last = source.add(day(0, 2))
                eventually(lambda: copy("SELECT 1 FROM app.history WHERE id = $1", last))
                copy.publish(SEALED)
                assert_agree(copy)
                copy.seal()
                assert_agree(copy)
                assert_skips(copy)


@pytest.mark.parametrize(
    "options", [[], ["--no-acl"], ["--no-comments"], ["--exclude-table-data=*strays"]]
)
def test_dump_and_restore(sealed, new_db, options):
    pack_anew(sealed)
    sealed(f"""
        ALTER TABLE app.a_m3 DISABLE TRIGGER USER; {INSERT};
        ALTER TABLE app.a_m3 ENABLE ALWAYS TRIGGER leafprobe_history_seal
    """)
    copy, server = new_db(), sealed.server
    copy("DROP SCHEMA app")
    server.run("pg_dump", "-F", "custom", "-f", "dump", *options, sealed.dsn)
    server.run("pg_restore", "--exit-on-error", "-d", copy.dsn, "dump")
    copy(INSERT.replace(str(STRAY), str(ABSENT)))
    assert_agree(copy, [uuid.uuid4()])
    assert copy.status(SEALED).seals.broken == 10
    if options:
        assert len(copy.seal().leaves) == 10
    else:
        with leafprobe.Watcher(copy.dsn, SEALED, interval=0.05):
            eventually(lambda: mended(copy.status(SEALED)), 90)
    assert_skips(copy)
    assert_agree(copy)
    assert runs(sealed)
    assert not set(runs(sealed)) & set(runs(copy))


def mended(status):
    return status.state == "current" and status.seals.sealed == 10


@pytest.mark.parametrize("tables", ["TABLE app.history", "ALL TABLES"])
def test_logical_replication(tables):
    with (
        Server(wal_level="logical") as first,
        Server() as second,
        sole_database(first) as source,
        sole_database(second) as copy,
    ):
        source.history().pad()("ALTER TABLE app.a_m5 REPLICA IDENTITY FULL")
        copy.history()("TRUNCATE app.history")
        copy.seal()
        source.client("postgres")(f"CREATE PUBLICATION p FOR {tables}")
        assert bool(source.seal().warnings) == (tables == "ALL TABLES")
        subscriber = copy.client("postgres")
        subscriber(f"CREATE SUBSCRIPTION s CONNECTION '{first.dsn()}' PUBLICATION p")
        eventually(
            lambda: not subscriber("SELECT 1 FROM pg_subscription_rel WHERE srsubstate <> 'r'"), 120
        )

        def arrives(id_):
            source(INSERT.replace(str(STRAY), str(id_)))
            eventually(lambda: copy("SELECT 1 FROM app.history WHERE id = $1", id_))
            for db in source, copy:
                assert_agree(db)
                assert_skips(db)

        arrives(STRAY)
        # Each side deletes strays, and neither may take those that the other relies on.
        source("ALTER TABLE app.a_m3 DISABLE TRIGGER USER")
        assert source.seal().forgotten
        copy.seal()
        arrives(ABSENT)

        # A subscriber would scan its strays once for each of these that was deleted.
        source(f"""
            INSERT INTO app.history SELECT gen_random_uuid(), 'b', '{day(-3, 1)}' FROM generate_series(1, 5000)
        """)
        assert source.seal().warnings == ()
        assert source.value("SELECT count(*) FROM app.history_strays") < 100
        source("DROP TABLE app.b_m3")
        assert source.seal().forgotten == 5001
        last = source.add(day(0, 2))
        eventually(lambda: copy("SELECT 1 FROM app.history WHERE id = $1", last))
        assert copy.status(SEALED).seals.sealed == 10
        assert_skips(copy)
        assert copy.seal().forgotten >= 5000 * (tables == "ALL TABLES")
        assert copy.value("SELECT count(*) FROM app.b_m3 h, app.history_lookup(h.id)") == 5001
