"""A publication is whole or not at all, and touches only what leafprobe made."""

import re
import subprocess

import pytest

import leafprobe
from leafprobe import Config, ConfigError, DatabaseError, LeafprobeError, Live, Table
from tests.changes import BEGIN_WRITING
from tests.support import HISTORY, assert_agree, config, day, in_thread, plain, uuid7

ROW = uuid7(day(-3, 4, 30))
ACL = """
    SELECT proowner::regrole::text, ARRAY(SELECT unnest(proacl)::text ORDER BY 1)
    FROM pg_proc WHERE proname = 'history_lookup'
"""


def test_when_current_nothing_is_written(published):
    before = published.functions()
    next_xid = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"
    xid = published.value(next_xid)
    assert published.publish().outcome == "current"
    assert (published.functions(), published.value(next_xid)) == (before, xid)


def test_a_new_leaf_is_listed(published):
    published.leaf("a", 2)
    result = published.publish()
    assert (result.outcome, result.leaves) == ("published", 15)
    assert published.where(published.add(day(2, 1))).stage == "likely"


def test_force_publishes_although_current(published):
    before = published.functions()
    assert published.publish(force=True).outcome == "published"
    assert published.functions() != before


def test_a_dry_run_changes_nothing(db):
    assert db.history().publish(dry_run=True).outcome == "would publish"
    assert db.functions() == []


@pytest.mark.parametrize("lookup", [["note"], []], ids=["same shape", "new shape"])
def test_grants_and_owner_survive(published, lookup):
    published("""
        REVOKE ALL ON FUNCTION app.history_lookup FROM PUBLIC;
        GRANT EXECUTE ON FUNCTION app.history_lookup TO reader WITH GRANT OPTION;
    """)
    admin = published.client("postgres")
    admin("ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO other")
    before = published(ACL)
    leafprobe.publish(admin.dsn, config(lookup=lookup), force=True)
    assert published(ACL) == before
    assert len(published.one("SELECT * FROM app.history_lookup($1)", ROW)) == 4 + len(lookup)


def test_a_grant_on_the_reader_alone_is_enough(db):
    db.history()("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")
    db.publish()
    db("""
        GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.history TO reader;
        GRANT EXECUTE ON FUNCTION app.history_detail TO reader
    """)
    db("BEGIN; TRUNCATE app.a_m1; ROLLBACK")
    reader = db.client("reader")
    for begin in "BEGIN", BEGIN_WRITING:
        reader(begin)
        assert reader("SELECT * FROM app.history_detail($1)", uuid7(1)) == []
        reader("COMMIT")


def test_a_view_on_a_reader_survives_and_is_never_dropped(published):
    published(f"CREATE VIEW app.v AS SELECT * FROM app.history_lookup('{ROW}')")
    published.publish(force=True)
    before = published.functions()
    with pytest.raises(DatabaseError, match=r"(?s)columns change.*view app.v depends.*new prefix"):
        published.publish(config(lookup=[]))
    assert published.functions() == before
    assert len(published("SELECT * FROM app.v")) == 1


@pytest.mark.parametrize("argument", ["uuid", "int"])
def test_someone_elses_function_is_never_replaced(db, argument):
    db.history()(f"CREATE FUNCTION app.history_detail({argument}) RETURNS int RETURN 1")
    before = db.functions()
    with pytest.raises(DatabaseError, match=r"history_detail\(.*\) was not made by leafprobe"):
        db.publish()
    assert db.functions() == before


def test_a_reader_that_is_no_longer_wanted_goes_and_a_namesake_stays(published):
    published.publish(config(live=None))
    assert published.value("SELECT to_regproc('app.history_record')") is None
    published("CREATE FUNCTION app.history_record() RETURNS int RETURN 1")
    published.publish(config(live=None), force=True)
    assert published.value("SELECT app.history_record()") == 1
    assert published.status(config(live=None)).state == "current"


def test_another_tables_readers_are_never_replaced(published):
    published("CREATE TABLE app.t (id uuid) PARTITION BY HASH (id)")
    with pytest.raises(DatabaseError, match=r"reads app\.history"):
        published.publish(plain(prefix="history"))
    both = Config([Table(**HISTORY), Table("app.t", "id", prefix="history")])
    with pytest.raises(ConfigError, match="both have the prefix history"):
        published.publish(both)


def test_readers_follow_their_table_to_its_new_name(published):
    published("ALTER TABLE app.history RENAME TO past")
    published.publish(config(name="app.past", prefix="history"))
    assert_agree(published, table="app.past", prefix="app.history")


def test_one_bad_table_leaves_all_unpublished(db):
    db.history()("CREATE TABLE app.t (id uuid) PARTITION BY HASH (id)")
    with pytest.raises(ConfigError):
        db.publish(Config([Table(**HISTORY), Table("app.t", "nope")]))
    assert db.functions() == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "app.histroy"}, r"no table app.histroy .*\nhint: did you mean app.history"),
        ({"name": "history"}, r"no table history .*\nhint: did you mean app.history"),
        ({"name": "app.tasks_pkey"}, "app.tasks_pkey is not a table"),
        ({"id": '"ID"'}, 'app.history has no column "ID"\nhint: did you mean "id"'),
        ({"lookup": ["ctid"]}, 'no column "ctid"'),
        ({"id": "blob"}, "json, which has no btree order"),
        ({"live": Live("app.a")}, "not a plain table"),
        ({"live": Live("app.tasks", "task")}, 'app.tasks has no column "task"'),
        ({"live": Live("app.tasks", "note")}, "note is text, but the table's id is uuid"),
        ({"lookup": ["tries"]}, "tries is integer, but the table's tries is smallint"),
    ],
)
def test_a_config_that_does_not_fit_the_database(db, changes, message):
    db.history(days=[])("ALTER TABLE app.history ADD blob json, ADD tries smallint")
    with pytest.raises(ConfigError, match=message):
        db.publish(config(**changes))
    assert db.functions() == []


def test_an_unqualified_name_follows_the_search_path(db):
    db.history()("CREATE SCHEMA decoy; CREATE TABLE decoy.history (id int) PARTITION BY HASH (id)")
    dsn = f"{db.dsn} options=-csearch_path=app,decoy"
    (result,) = leafprobe.publish(dsn, config(name="History", live=Live("tasks")))
    assert (result.table, result.leaves) == ("app.history", 14)
    assert db.status().state == "current"


@pytest.mark.parametrize(
    ("grants", "message"),
    [
        ("", "needs USAGE, CREATE ON SCHEMA app"),
        ("GRANT ALL ON SCHEMA app TO other", "needs SELECT ON app.history"),
        (
            "GRANT ALL ON SCHEMA app TO other; GRANT SELECT ON app.history, app.tasks TO other",
            "must be owner",
        ),
    ],
)
def test_a_missing_privilege_is_named(published, grants, message):
    published(grants or "SELECT")
    with pytest.raises(DatabaseError, match=message):
        leafprobe.publish(published.client("other").dsn, config(), force=True)


def test_a_publisher_needs_no_right_on_the_leaves(db):
    db.history()(
        "GRANT ALL ON SCHEMA app TO other; GRANT SELECT ON app.history, app.tasks TO other"
    )
    leafprobe.publish(db.client("other").dsn, config())
    assert db.where(ROW).probes == 2


@pytest.mark.parametrize(
    "index", [None, "(at, id)", "(id) WHERE note = ''", "USING brin (id)", "(at) INCLUDE (id)"]
)
def test_a_leaf_without_a_usable_id_index_is_named(db, index):
    db.history(days=[0, 1], classes="a")
    db("DROP INDEX app.history_id_idx; CREATE INDEX ON app.a_1 (id, at)")
    db(f"CREATE INDEX ON app.a_0 {index}" if index else "SELECT")
    (warning,) = db.publish().warnings
    assert warning.startswith("no usable index on id in app.a_0, so")


def test_a_held_lock_ends_in_an_error_and_the_old_readers_stay(published):
    published.leaf("a", 2)
    before = published.functions()
    holder = published.client()
    with holder.connection.transaction():
        holder("LOCK app.history")
        with pytest.raises(LeafprobeError, match="gave up after 6 s"):
            published.publish(timeout=6)
    assert published.functions() == before


def test_a_publisher_waits_its_turn(published):
    holder = published.client()
    key = published.script().entry.lock_key
    with holder.connection.transaction():
        holder("SELECT pg_advisory_xact_lock($1)", key)
        call = in_thread(published.publish, force=True)
        published.wait_until_blocked()
    assert call.result(60).outcome == "published"


def test_rendered_sql_installs_the_same_readers_elsewhere(new_db):
    source, other = new_db().history(), new_db().history()
    sql = leafprobe.render(source.dsn, config())
    assert source.functions() == []
    psql = [source.server.programs / "psql", "-X", "-v", "ON_ERROR_STOP=1", other.dsn]
    for _ in range(2):
        subprocess.run(psql, input=sql.encode(), check=True, timeout=60)
    assert other.status().state == "current"
    assert_agree(other)
    source.publish()
    own, theirs = (
        [(name, re.sub(r'"published_at": "[^"]*"', "", stamp)) for name, _, stamp in db.functions()]
        for db in (source, other)
    )
    assert own == theirs


def test_rendered_sql_is_right_on_a_database_with_other_leaves(new_db):
    source, other = new_db().history(), new_db().history(days=range(-20, -2), classes="abc")
    with other.connection.transaction():
        other(leafprobe.render(source.dsn, config()))
        assert other.value("SHOW search_path") == '"$user", public'
    assert_agree(other)
    assert other.status().state == "stale"


def test_the_publishers_settings_make_no_difference(db):
    db.history()
    options = "-cTimeZone=Asia/Tokyo -cDateStyle=SQL,DMY -cquote_all_identifiers=on"
    options += " -cstandard_conforming_strings=off -cdefault_transaction_isolation=serializable"
    assert leafprobe.render(f"{db.dsn} options='{options}'", config()) == leafprobe.render(
        db.dsn, config()
    )
