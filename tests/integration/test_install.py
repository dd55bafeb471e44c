"""The optional schema, and `uninstall`."""

import psycopg
import pytest

import leafprobe
from leafprobe import Config, DatabaseError, LeafprobeError, Table
from leafprobe.demo.server import Server
from tests.support import HISTORY, Client, config, day, plain, uuid7

OBJECTS = """
    SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND objid > 16383
    UNION ALL SELECT nspname FROM pg_namespace UNION ALL SELECT evtname FROM pg_event_trigger ORDER BY 1
"""
COLUMNS = """
    SELECT table_name, prefix, stale, reasons, published_leaves, leaves, sealed_leaves, broken_seals, strays, seal_bytes
    FROM leafprobe.status
"""


def test_a_monitor_needs_no_privilege_and_no_setting(published):
    assert leafprobe.install(published.dsn).changed
    assert not leafprobe.install(published.dsn).changed
    monitor = published.client("other")
    monitor("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; SET search_path = ''")
    assert monitor.one(COLUMNS) == (
        "app.history",
        "history",
        False,
        [],
        14,
        14,
        None,
        None,
        None,
        None,
    )
    published.leaf("a", 5)
    assert monitor.one(COLUMNS)[2:6] == (True, ["tree"], 14, 15)
    published("ALTER TABLE app.history RENAME TO past")
    assert monitor.value("SELECT reasons FROM leafprobe.status") == ["table"]


@pytest.mark.parametrize(
    "remark",
    [
        "{nope}",
        '{"config": 1}',
        '{"config": {"name": "a b"}}',
        '{"config": {}, "functions": 1}',
        '{"config": {"name": "a.b"}, "published_at": "soon"}',
        "seals {nope}",
    ],
)
def test_a_stray_comment_does_not_break_the_view(published, remark):
    leafprobe.install(published.dsn)
    published(
        f"CREATE FUNCTION app.f() RETURNS int RETURN 1; COMMENT ON FUNCTION app.f IS 'leafprobe {remark}'"
    )
    assert published.column("SELECT table_name FROM leafprobe.status") == ["app.history"]


def test_birth_time(db):
    leafprobe.install(db.dsn)
    sql = "SELECT leafprobe.uuid7_born_at($1)"
    assert db.value(sql, uuid7(day(-1, seconds=0.123))) == day(-1, seconds=0.123)
    assert db.value("SELECT leafprobe.uuid7_born_at(gen_random_uuid())") is None


def test_someone_elses_schema_is_left_alone(db):
    db("CREATE SCHEMA leafprobe; CREATE TABLE leafprobe.mine ()")
    with pytest.raises(LeafprobeError, match="not made by leafprobe"):
        leafprobe.install(db.dsn)
    assert leafprobe.uninstall(db.dsn, everything=True).removed == ()


def test_an_empty_schema_is_used_and_given_back(db):
    db("CREATE SCHEMA leafprobe")
    before = db(OBJECTS)
    assert leafprobe.install(db.dsn).changed
    leafprobe.uninstall(db.dsn, everything=True)
    assert db(OBJECTS) == before


def test_a_newer_schema_is_left_alone(db):
    db("CREATE SCHEMA leafprobe; COMMENT ON SCHEMA leafprobe IS 'leafprobe schema, version 99'")
    assert leafprobe.install(db.dsn).version == 99
    assert "newer" in leafprobe.uninstall(db.dsn, everything=True).notes[0]


def test_the_event_trigger_takes_a_superuser(db):
    with pytest.raises(DatabaseError, match="only a superuser"):
        leafprobe.install(db.dsn, event_trigger=True)
    assert db.value("SELECT to_regnamespace('leafprobe')") is None


def test_the_event_trigger_never_fails_ddl(db):
    admin = db.client("postgres")
    leafprobe.install(admin.dsn, event_trigger=True)
    admin(
        "REVOKE ALL ON SCHEMA leafprobe FROM PUBLIC; REVOKE ALL ON FUNCTION pg_notify FROM PUBLIC"
    )
    db("CREATE TABLE app.x (); DROP TABLE app.x")
    assert "superuser" in leafprobe.uninstall(db.dsn, everything=True).notes[0]


def test_the_event_trigger_lets_ddl_be_prepared():
    with Server(max_prepared_transactions="1") as server:
        leafprobe.install(server.dsn(), event_trigger=True)
        client = Client(server.dsn())
        client("BEGIN; CREATE TABLE x (); PREPARE TRANSACTION 'p'")
        client("COMMIT PREPARED 'p'")
        assert client("TABLE x") in ([], None)
        client.connection.close()


def test_uninstall_leaves_the_database_as_it_was(db):
    db.history()("CREATE FUNCTION app.history_helper() RETURNS int RETURN 1")
    before = db(OBJECTS)
    db.publish()
    admin = db.client("postgres")
    leafprobe.install(admin.dsn, event_trigger=True)
    installed = db(OBJECTS)
    planned = leafprobe.uninstall(admin.dsn, config(), dry_run=True)
    assert db(OBJECTS) == installed
    assert leafprobe.uninstall(admin.dsn, config()) == planned
    assert db(OBJECTS) == before
    assert leafprobe.uninstall(admin.dsn, config()).removed == ()


def test_other_tables_keep_their_readers_and_the_schema(db):
    db.history()("CREATE TABLE app.t (id int) PARTITION BY HASH (id)")
    db.publish(Config([Table(**HISTORY), Table("app.t", "id")]))
    leafprobe.install(db.dsn)
    assert leafprobe.uninstall(db.dsn, plain(prefix="history")).removed == ()
    assert "still readers for app.t" in leafprobe.uninstall(db.dsn, config()).notes[0]
    assert db.column("SELECT table_name FROM leafprobe.status") == ["app.t"]
    assert "schema leafprobe" in leafprobe.uninstall(db.dsn, everything=True).removed
    assert db.functions() == []


def test_uninstall_after_the_table_has_gone(published):
    with pytest.raises(psycopg.errors.DependentObjectsStillExist):
        published("DROP TABLE app.history")
    published("DROP TABLE app.history CASCADE")
    assert leafprobe.uninstall(published.dsn, config()).removed
    assert published.functions() == []


@pytest.mark.parametrize("source", ["app.history_lookup(NULL)", "leafprobe.status"])
def test_uninstall_never_cascades(published, source):
    leafprobe.install(published.dsn)
    published(f"CREATE VIEW app.mine AS SELECT * FROM {source}")
    before = published(OBJECTS)
    with pytest.raises(DatabaseError, match=r"view app\.mine depends on"):
        leafprobe.uninstall(published.dsn, config())
    assert published(OBJECTS) == before


def test_a_users_object_keeps_the_schema(db):
    leafprobe.install(db.dsn)
    db("CREATE TABLE leafprobe.mine (n int)")
    assert "holds other objects" in leafprobe.uninstall(db.dsn, everything=True).notes[0]
    assert db("TABLE leafprobe.mine") == []
    assert leafprobe.install(db.dsn).changed
