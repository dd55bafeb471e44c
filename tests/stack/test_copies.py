"""Readers on a standby, and after a restore or an upgrade."""

import subprocess
import sys
from pathlib import Path

import pytest

import leafprobe
from leafprobe import DatabaseError
from leafprobe.demo.server import Server
from tests.server import Standby, conda_programs, replay
from tests.support import Client, assert_agree, config, day, sole_database, uuid7

ROOT = Path(__file__).parents[2]
ROW = uuid7(day(-3, 4, 30))


def assert_whole(db):
    assert db.status().state == "current"
    assert db.column("SELECT stale FROM leafprobe.status") == [False]
    assert db.where(ROW).probes == 2
    assert_agree(db, [uuid7(1)])


def test_a_standby_serves_reads(db):
    with Standby(db.history().server) as standby:
        replica = Client(standby.dsn(db.name, "owner"))
        with pytest.raises(DatabaseError, match="the server is a standby"):
            leafprobe.on_startup(replica.dsn, config())
        db.publish()
        replay(db, replica)
        assert_agree(replica, [uuid7(1)])
        assert leafprobe.on_startup(replica.dsn, config())[0].outcome == "current"
        db.leaf("a", 5)
        new = db.add(day(5, 1))
        db("DROP TABLE app.a_m3")
        replay(db, replica)
        assert_agree(replica, [ROW])
        assert leafprobe.on_startup(replica.dsn, config())[0].outcome == "kept"
        assert leafprobe.verify(replica.dsn, config())[0].ok
        db.publish()
        replay(db, replica)
        assert replica.where(new).stage == "likely"
        replica.connection.close()


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_dump_and_restore_by_a_plain_owner(new_db, form):
    source, copy = new_db().history(), new_db()
    source.publish()
    leafprobe.install(source.dsn)
    copy("DROP SCHEMA app")
    server, dump = source.server, str(source.server.directory / "dump")
    server.run("pg_dump", "-F", form, "-f", dump, source.dsn)
    if form == "plain":
        server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", dump, copy.dsn)
    else:
        server.run("pg_restore", "--exit-on-error", "-d", copy.dsn, dump)
    assert_whole(copy)


def test_pg_upgrade():
    with Server(conda_programs(14)) as old, Server(conda_programs(18)) as new:
        with sole_database(old) as db:
            db.history().seal()
            leafprobe.install(old.dsn(), event_trigger=True)
        old.stop()
        new.stop()
        new.run("pg_checksums", "--disable", "--no-sync", str(new.data))
        new.run(
            "pg_upgrade",
            "-b",
            str(old.programs),
            "-d",
            str(old.data),
            "-D",
            str(new.data),
            "-U",
            "postgres",
            "--no-sync",
        )
        new.start()
        with sole_database(new, create=False) as db:
            assert_agree(db, [uuid7(1)])
            assert len(db.seal().leaves) == 10
            db.publish()
            assert_whole(db)
            db.leaf("a", 5)
            assert db.publish().outcome == "published"


def test_create_extension_by_a_plain_owner():
    programs = conda_programs(18)
    with Server(programs) as server, sole_database(server) as db:
        command = [
            "make",
            "install-extension",
            f"DESTDIR={server.directory}",
            "-o",
            ".venv/installed",
        ]
        command += [f"PG_CONFIG={programs / 'pg_config'}", f"BIN={Path(sys.executable).parent}"]
        subprocess.run(command, cwd=ROOT, check=True, timeout=60, umask=0o022)
        share = server.run("pg_config", "--sharedir").strip()
        admin = db.client("postgres")
        admin(f"ALTER DATABASE postgres SET extension_control_path = '{server.directory}{share}'")
        db.history().publish()
        owner = db.client()
        owner("CREATE EXTENSION leafprobe")
        assert_whole(db)
        assert leafprobe.install(db.dsn) == leafprobe.Installation(3, True, False, changed=False)
        assert "DROP EXTENSION" in leafprobe.uninstall(db.dsn, config()).notes[0]
        owner("DROP EXTENSION leafprobe")
        assert leafprobe.install(db.dsn).changed
