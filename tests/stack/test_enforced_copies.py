"""An enforced id with prepared transactions, a crash, a failover, a subscriber and a backup."""

import signal
from contextlib import closing

import pytest
from psycopg.errors import UniqueViolation

import leafprobe
from leafprobe.demo.server import Server
from tests.server import Standby, publisher_and_subscriber, replay
from tests.support import Client, Database, eventually, in_thread, sole_database
from tests.writable import ENFORCED, assert_refused, build_writable, insert

PREPARED = {"max_prepared_transactions": "4"}
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event IN ('PgSleep', 'transactionid')"


@pytest.mark.parametrize("event", ["nothing", "a crash", "a failover"])
def test_a_prepared_transaction_keeps_its_id(event, unlinted):
    with Server(**PREPARED) as server, sole_database(server) as db:
        build_writable(db, ENFORCED)
        db(f"BEGIN; {insert(777, -1)}; PREPARE TRANSACTION 'rival'")
        standby = Standby(server)
        standby.settings |= PREPARED
        with standby:
            if event == "a crash":
                server.stop(signal.SIGQUIT)
                server.start()
            elif event == "a failover":
                with closing((replica := Client(standby.dsn())).connection):
                    replay(db, replica)
                    assert leafprobe.status(replica.dsn, ENFORCED)[0].unchecked == 0
                    assert "t_unique_check" in standby.run("pg_dump", standby.dsn())
                    replica("SELECT pg_promote()")
            with sole_database(standby if event == "a failover" else server, False) as now:
                waiting = in_thread(now.client(), insert(777))
                eventually(lambda: now.value(WAITING))
                now("COMMIT PREPARED 'rival'")
                assert isinstance(waiting.exception(30), UniqueViolation)
                assert bool(now.status(ENFORCED).unchecked) == (event != "nothing")
                now(insert(778))
                now(f"BEGIN; {insert(779)}; PREPARE TRANSACTION 'another'")
                now(insert(780))


def test_a_subscriber_and_a_backup_go_on(unlinted):
    with publisher_and_subscriber() as (source, copy):
        first = source.server
        admin, rows = source.client("postgres"), "SELECT count(*) FROM app.t"
        for db in source, copy:
            build_writable(db, ENFORCED)
            db(
                "ALTER TABLE app.t_m5 REPLICA IDENTITY FULL; ALTER TABLE app.t REPLICA IDENTITY FULL"
            )
        copy("TRUNCATE app.t")
        admin("CREATE ROLE backup LOGIN; CREATE PUBLICATION p FOR ALL TABLES")
        for table in source.column(
            "SELECT oid::regclass FROM pg_class WHERE relname ~ '^(t|t_m?\\d+|tasks)$'"
        ):
            source(f"GRANT SELECT ON {table} TO backup")
        copy.client("postgres")(f"CREATE SUBSCRIPTION s CONNECTION '{first.dsn()}' PUBLICATION p")
        source(insert(777))
        eventually(lambda: copy.value(rows) == source.value(rows), 120)
        source("UPDATE app.t_m5 SET id = 103 - id WHERE id IN (51, 52); " + insert(776))
        eventually(lambda: copy.value(rows) == source.value(rows), 120)
        first.run("pg_dump", "-Fc", "-f", "dump", "--no-publications", first.dsn(user="backup"))
        for name, options in ("whole", []), ("bare", ["--no-acl", "--no-owner"]):
            admin(f"CREATE DATABASE {name} OWNER owner")
            dsn = first.dsn(name, "owner" if options else "postgres")
            first.run("pg_restore", "--exit-on-error", *options, "-d", dsn, "dump")
            with closing(Database(first, name)) as restored:
                assert_refused(restored, insert(777))
                restored(insert(778))
                restored.publish(ENFORCED)
                assert restored.status(ENFORCED).unchecked == 0
