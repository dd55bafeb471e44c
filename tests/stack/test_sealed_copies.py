"""Seals on a standby, after a crash, and after a restore."""

import signal

import pytest

import leafprobe
from leafprobe.demo.server import Server
from tests.conditions import SHAPES, assert_conditions_agree, many_days, pair, planned
from tests.integration.test_seal_runs import pack_anew, runs
from tests.sealed import ABSENT, INSERT, LOADED, MISS, OPEN, STRAY, SWAP, assert_found
from tests.server import Standby, conda_programs, replay
from tests.support import (
    SEALED,
    UNKNOWN,
    Client,
    assert_agree,
    bounds,
    day,
    eventually,
    sole_database,
)


def assert_skips(client):
    assert client.visited(MISS, UNKNOWN) == OPEN


@pytest.mark.parametrize(
    "write",
    [
        INSERT,
        f"ALTER TABLE app.a_m3 DISABLE TRIGGER USER; {INSERT}",
        f"{LOADED}; {SWAP}",
        f"ALTER FUNCTION app.history_seal_reopen OWNER TO other; {INSERT}",
    ],
    ids=["late", "disabled", "swapped", "fuse"],
)
def test_a_standby(sealed, write):
    with Standby(sealed.server) as standby:
        replica = Client(standby.dsn(sealed.name, "owner"))
        assert_skips(replica)
        assert leafprobe.status(replica.dsn, SEALED)[0].seals.ok
        sealed.client("postgres")(write + "; ALTER TABLE IF EXISTS app.x OWNER TO owner")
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


def test_the_condition_on_a_standby(db):
    many_days(db, seal=True)
    reads = [sql for sql in SHAPES.values() if sql.startswith("SELECT") and " FOR " not in sql]
    select, _ = pair(SHAPES["select"], "$1")
    with Standby(db.server) as standby:
        replica = Client(standby.dsn(db.name, "owner"))

        def assert_finds_it_in(*leaves):
            assert_conditions_agree(replica, [30, 99, [30, 31, 99]], reads)
            assert len(replica(select, 30)) == len(leaves)
            assert planned(replica, select, 30) == {*leaves, "t_m1", "t_0"}

        assert_finds_it_in("t_m30")
        assert replica.visited(select, 30) <= {"t_m30", "t_m1", "t_0", "t_1"}
        db("INSERT INTO app.t VALUES (30, $1)", day(-50))
        replay(db, replica)
        assert_finds_it_in("t_m30", "t_m50")
        replica.connection.close()


def test_a_standby_that_becomes_a_subscriber():
    """Both ends then have the same seals, and a cutover copies the values of all sequences."""
    with Server(conda_programs(18), wal_level="logical") as first, sole_database(first) as source:
        source.history().pad().seal()
        with Standby(first) as second:
            second.stop()
            options = ["-D", str(second.data), "-P", first.dsn(), "-s", str(second.directory)]
            second.run("pg_createsubscriber", *options, "-U", "postgres", "-t", "60")
            second.start()
            with sole_database(second, create=False) as copy:
                assert_skips(copy)
                source(INSERT)
                eventually(lambda: copy("SELECT 1 FROM app.history WHERE id = $1", STRAY))
                assert_found(copy)
                copy.add(day(-2), id=ABSENT)
                copy(first.run("pg_dump", "-a", "-t", "app.*seal*", source.dsn).replace("\\", "--"))
                assert_found(copy, ABSENT)
                copy.seal()
                assert_agree(copy)
                assert_skips(copy)


@pytest.mark.parametrize("end", ["commit", "prepare"])
def test_a_mark_outlasts_a_crash(end):
    with Server(max_prepared_transactions="1") as server:
        with sole_database(server) as db:
            db.history().pad().seal()
            db(f"BEGIN; {INSERT}; " + ("COMMIT" if end == "commit" else "PREPARE TRANSACTION 'p'"))
            server.stop(signal.SIGQUIT)
        server.start()
        with sole_database(server, create=False) as db:
            if end == "prepare":
                # It may not seal the leaf again without the row that is still to come.
                assert not db.seal().ok
                db("COMMIT PREPARED 'p'")
            assert_found(db)
            assert db.visited(MISS, UNKNOWN) == OPEN | {"a_m3"}


def test_a_sequence_that_was_unlogged_during_a_crash_voids_the_seals():
    with Server(conda_programs(18)) as server:
        with sole_database(server) as db:
            db.history().pad().seal()
            db("ALTER SEQUENCE app.history_seal_marks_1 SET UNLOGGED")
            db(INSERT)
            server.stop(signal.SIGQUIT)
        server.start()
        with sole_database(server, create=False) as db:
            assert_found(db)
            assert len(db.seal().leaves) == 10
            assert_skips(db)


@pytest.mark.parametrize(
    "options",
    [[], ["--no-acl"], ["--no-comments"], ["--exclude-table-data=*seal*"], ["--no-owner"]],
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
    assert_agree(copy, [UNKNOWN])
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
