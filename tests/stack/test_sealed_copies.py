"""Seals on a standby, after a restore, and on both ends of logical replication."""

import uuid

import pytest

import leafprobe
from leafprobe.demo.server import Server
from tests.stack.test_copies import Standby, replay
from tests.support import SEALED, Client, assert_agree, eventually, sole_database
from tests.test_seal_writes import ABSENT, INSERT, LOADED, MISS, OPEN, STRAY, SWAP, assert_found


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


@pytest.mark.parametrize("options", [[], ["--no-comments"], ["--exclude-table-data=*strays"]])
def test_dump_and_restore(sealed, new_db, options):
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
    assert len(copy.seal().leaves) == 10
    assert_skips(copy)
    assert_agree(copy)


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
