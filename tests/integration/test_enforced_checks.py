"""Turning enforcement on and off, and noticing the rows that no trigger saw."""

from dataclasses import replace

import psycopg
import pytest
from psycopg.errors import SerializationFailure

import leafprobe
from leafprobe.readers import enforcement
from tests.admin_scripts import AUDIT, FORCE, FREE, each, every
from tests.support import bounds, day, eventually, in_thread, plain
from tests.writable import ENFORCED, assert_refused, insert

LEFT_OUT = leafprobe.Config([replace(ENFORCED.tables[0], unique=None)])
OBJECTS = """
    SELECT relname FROM pg_class WHERE relname ~ '_unique_' UNION ALL SELECT proname FROM pg_proc
    WHERE proname ~ '^t_unique' UNION ALL SELECT tgname FROM pg_trigger WHERE tgname ~ '_unique_'
"""


def attach(id_):
    return f"""
        CREATE TABLE app.x (LIKE app.t); {insert(id_, 5, "app.x")};
        ALTER TABLE app.t ATTACH PARTITION app.x {bounds(5)}
    """


def assert_in_force(db):
    status = db.status(ENFORCED)
    assert (status.state, status.unchecked, status.warnings) == ("current", 0, ())
    assert_refused(db, insert(91))


def test_repeats_are_refused_and_nothing_changes(writable):
    writable(f"{insert(51)}; {insert('NULL')}; {insert('NULL')}")
    before = writable.functions()
    with pytest.raises(leafprobe.DatabaseError, match=r"such as \(id\) = \(51\)"):
        writable.publish(ENFORCED)
    assert (writable.functions(), writable(OBJECTS)) == (before, [])
    writable("DELETE FROM app.t_0 WHERE id = 51")
    assert writable.publish(ENFORCED, dry_run=True).outcome == "would publish"
    assert writable(OBJECTS) == []
    writable.publish(ENFORCED)
    assert_in_force(writable)


def test_writes_go_on_while_it_is_turned_on(writable):
    slow = writable.client()
    slow(f"BEGIN; {insert(51)}")
    publishing = in_thread(writable.publish, ENFORCED)
    writable.wait_until_blocked()
    writable("SET statement_timeout = '10s'; " + insert(777))
    slow("COMMIT")
    assert "(51)" in str(publishing.exception(60))
    assert writable.status(ENFORCED).unchecked == 14
    assert_refused(writable, insert(777))


@pytest.mark.parametrize("way", ["publish", "script", "uninstall", "migration"])
def test_turning_it_off_leaves_nothing(enforced, way):
    if way == "publish":
        enforced.publish(LEFT_OUT)
        assert enforced.status(LEFT_OUT).state == "current"
    elif way == "script":
        enforced(leafprobe.render(enforced.dsn, LEFT_OUT, portable=True))
    elif way == "uninstall":
        leafprobe.uninstall(enforced.dsn, ENFORCED)
    else:
        with leafprobe.migrating(enforced.connection):
            enforced("ALTER TABLE app.t DROP id CASCADE")
    assert enforced(OBJECTS) == []


UNSEEN = {
    "attached": attach,
    "disabled": lambda id_: f"ALTER TABLE app.t_0 DISABLE TRIGGER USER; {insert(id_)}",
    "disabled for a while": lambda id_: (
        f"ALTER TABLE app.t_0 DISABLE TRIGGER t_unique_check; {insert(id_)};"
        "ALTER TABLE app.t_0 ENABLE ALWAYS TRIGGER t_unique_check"
    ),
    "dropped": lambda id_: f"DROP TRIGGER t_unique_check ON app.t; {insert(id_)}",
    "a column renamed for a while": lambda id_: (
        f"ALTER TABLE app.t RENAME id TO x; INSERT INTO app.t (x, at) VALUES ({id_}, '{day(0)}');"
        "ALTER TABLE app.t RENAME x TO id"
    ),
    "the table renamed for a while": lambda id_: (
        f"ALTER TABLE app.t RENAME TO x; {insert(id_, 0, 'app.x')}; ALTER TABLE app.x RENAME TO t"
    ),
    "hidden for a while": lambda id_: (
        "ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
        f"{insert(id_, 0, 'app.t_0')}; ALTER TABLE app.t DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY"
    ),
}


@pytest.mark.parametrize("way", UNSEEN)
def test_rows_that_no_trigger_saw(enforced, way):
    assert_in_force(enforced)
    enforced(UNSEEN[way](51))
    assert enforced.status(ENFORCED).unchecked
    with pytest.raises(leafprobe.DatabaseError, match=r"\(51\)"):
        enforced.publish(ENFORCED)
    assert "ids may repeat" in enforced.status(ENFORCED).warnings[0]
    assert len(enforced("SELECT 1 FROM app.t e WHERE app.t_match(e, 51)")) == 2
    enforced("DELETE FROM app.t WHERE id = 51 AND run IS NULL")
    enforced.publish(ENFORCED)
    assert_in_force(enforced)


def test_a_writer_cannot_keep_a_lapse_from_being_recorded(enforced):
    enforced("SET leafprobe.lapsed = t_unique_check")
    enforced(UNSEEN["hidden for a while"](51))
    assert enforced.status(ENFORCED).unchecked


def test_a_transaction_records_one_lapse_for_all_its_rows(enforced):
    enforced(f"{UNSEEN['hidden for a while'](777)}; {UNSEEN['hidden for a while'](778)}")
    assert enforced.value("SELECT count(*) FROM app.t_unique_check WHERE witness = 2") == 1


def test_a_schema_whose_name_is_a_keyword(db):
    db.client("postgres")('CREATE SCHEMA "order" AUTHORIZATION owner')
    db('CREATE DOMAIN "order".n AS int; CREATE TABLE "order".t (id "order".n, at timestamptz)')
    config = plain('"order".t', unique="enforced")
    db.publish(config)
    db('ALTER TABLE "order".t_unique_check SET LOGGED')
    assert db.publish(config).outcome == "published"
    assert db.status(config).state == "current"
    with pytest.raises(psycopg.errors.UniqueViolation):
        db('INSERT INTO "order".t VALUES (1), (1)')


def test_a_few_new_rows_are_searched_for(enforced, monkeypatch):
    monkeypatch.setattr(enforcement, "_SEARCH", 1)
    enforced(attach(51))
    with pytest.raises(leafprobe.DatabaseError, match=r"\(51\)"):
        enforced.publish(ENFORCED)


def test_a_check_outlasts_writers_who_did_not_see_the_rows(enforced):
    running, old = enforced.client(), enforced.client()
    running(f"BEGIN; {insert(777)}")
    old("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    enforced(attach(777))
    publishing = in_thread(enforced.publish, ENFORCED)
    eventually(lambda: enforced.status(ENFORCED).state == "current")
    running("COMMIT")
    assert "(777)" in str(publishing.exception(60))
    with pytest.raises(SerializationFailure):
        old(insert(778))


def test_a_watcher_mends_and_checks(enforced):
    with leafprobe.Watcher(enforced.dsn, ENFORCED, interval=0.05):
        enforced(f"{attach(777)}; ALTER TABLE app.t_0 DISABLE TRIGGER t_unique_check")
        eventually(
            lambda: (s := enforced.status(ENFORCED)).state == "current" and not s.unchecked, 60
        )


def test_the_arbiter_is_shrunk(enforced, monkeypatch):
    size = "SELECT pg_total_relation_size('app.t_unique_check')"
    enforced("INSERT INTO app.t (id, at) SELECT n, $1 FROM generate_series(1000, 3000) n", day(0))
    monkeypatch.setattr(enforcement, "_MOST_BYTES", 100_000)
    assert enforced.value(size) > 100_000
    enforced.publish(ENFORCED)
    assert enforced.value(size) < 100_000
    assert_in_force(enforced)


HARMLESS = {
    "grants": FREE["grants"],
    "column grants": "GRANT SELECT (id, at), UPDATE (id) ON app.t TO other",
    "no public functions": every("REVOKE ALL", "FUNCTIONS", "PUBLIC"),
    "no settings": "ALTER FUNCTION app.t_unique_check RESET ALL",
    "refresh": f"{FREE['refresh']}; {FREE['concurrent refresh']}",
    "a new column": "ALTER TABLE app.t ADD x int",
}
# Each with what undoes it, and whether a repeat is refused meanwhile.
HARMFUL = {
    "audit triggers": (AUDIT.replace("VALUES (NEW)", "VALUES (NEW.id)"), "", True),
    "forced row security": (FORCE, each("r", "ALTER TABLE %s NO FORCE ROW LEVEL SECURITY"), True),
    "emptied": ("TRUNCATE app.t_unique_check", "", True),
    "no salt": ("REFRESH MATERIALIZED VIEW app.t_unique_salt WITH NO DATA", "", True),
    "logged": ("ALTER TABLE app.t_unique_check SET LOGGED", "", True),
    "a column for every table": (
        "TRUNCATE app.t_unique_check; ALTER TABLE app.t_unique_check ADD x int NOT NULL",
        "",
        True,
    ),
    "the arbiter dropped": ("DROP TABLE app.t_unique_check", "", True),
    "helpers dropped": ("DROP FUNCTION app.t_unique_hold, app.t_every_row", "", True),
    "no public tables": (every("REVOKE ALL", "TABLES", "PUBLIC"), "", True),
    "given away": (
        each("rpm", "ALTER TABLE %s OWNER TO other"),
        each("rpm", "ALTER TABLE %s OWNER TO owner"),
        False,
    ),
    "with its caller's rights": ("ALTER FUNCTION app.t_unique_check SECURITY INVOKER", "", False),
    "no schema": (
        "REVOKE USAGE ON SCHEMA app FROM PUBLIC, owner; GRANT USAGE ON SCHEMA app TO reader",
        "GRANT USAGE ON SCHEMA app TO PUBLIC",
        False,
    ),
}


@pytest.mark.parametrize("script", HARMLESS)
def test_a_script_that_changes_nothing(enforced, script):
    salt = enforced("TABLE app.t_unique_salt")
    enforced(f"GRANT INSERT ON app.t TO reader; {HARMLESS[script]}")
    assert enforced("TABLE app.t_unique_salt") == salt
    writer = enforced.client("reader")
    writer(insert(777))
    assert_refused(writer, insert(777, -1))
    assert enforced.status(ENFORCED).unchecked == 0


@pytest.mark.parametrize("script", HARMFUL)
def test_a_script_fails_no_write_and_is_noticed(enforced, script):
    do, undo, refuses = HARMFUL[script]
    enforced("GRANT INSERT ON app.t TO reader")
    admin, writer = enforced.client("postgres"), enforced.client("reader")
    writer(insert(776))
    admin(do)
    warnings = []
    writer.connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    writer(insert(777))
    if refuses:
        assert_refused(writer, insert(777, -1))
    else:
        assert warnings == ["t_unique_check could not make sure that an id is unique"]
    status = leafprobe.status(admin.dsn, ENFORCED)[0]
    assert status.unchecked or status.state == "stale" or script == "no schema"
    admin(undo or "SELECT")
    enforced.publish(ENFORCED)
    assert_in_force(enforced)


def test_forced_row_security_needs_a_role_that_sees_through_it(writable):
    writable("""
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY own ON app.t USING (run IS NULL)
    """)
    with pytest.raises(leafprobe.DatabaseError, match="BYPASSRLS"):
        writable.publish(ENFORCED)
    leafprobe.publish(writable.client("postgres").dsn, ENFORCED)
    assert_refused(writable, insert(51))


def test_row_security_that_is_forced_later_is_not_published_for_again_and_again(enforced):
    enforced("ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    with pytest.raises(leafprobe.DatabaseError, match="BYPASSRLS"):
        enforced.publish(ENFORCED)
    status = enforced.status(ENFORCED)
    assert (status.state, status.unchecked) == ("current", 14)
    leafprobe.publish(enforced.client("postgres").dsn, ENFORCED, force=True)
    assert enforced.status(ENFORCED).unchecked == 0


def test_a_superuser_lends_the_trigger_no_rights(writable):
    leafprobe.publish(writable.client("postgres").dsn, ENFORCED)
    owners = "SELECT DISTINCT proowner::regrole::text FROM pg_proc WHERE prosecdef AND proname ~ '^t_unique'"
    assert writable.column(owners) == ["owner"]
    assert_in_force(writable)


def test_migrations_keep_it_in_force(db, unlinted):
    db(f"""
        CREATE TABLE app.t (id int, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.t_0 PARTITION OF app.t DEFAULT; {insert(91)}
    """)
    db.publish(plain(unique="enforced"))
    db("ALTER TABLE app.t ALTER id TYPE int8")
    assert_refused(db.client(), insert(91))
    for statement in "ALTER id TYPE numeric", "RENAME TO u":
        with leafprobe.migrating(db.connection):
            db(f"ALTER TABLE app.t {statement}")
    assert_refused(db, insert(91, 0, "app.u"))


def test_a_table_of_the_users_is_not_taken_for_the_arbiter(writable):
    writable("CREATE TABLE app.t_unique_check (n int)")
    with pytest.raises(leafprobe.DatabaseError, match="was not made by leafprobe"):
        writable.publish(ENFORCED)


@pytest.mark.parametrize("change", ["a scope", "a rename", "a rewrite"])
def test_a_change_of_what_the_id_is(db, unlinted, change):
    db("""
        CREATE TABLE app.t (id text, other text, k int) PARTITION BY LIST (k);
        CREATE TABLE app.rest PARTITION OF app.t DEFAULT; INSERT INTO app.t VALUES ('a', 'x', 1), ('A', 'x', 2)
    """)
    what = plain(unique="enforced")
    db.publish(plain(unique="enforced", scope=["k"]) if change == "a scope" else what)
    db({
        "a scope": "UPDATE app.t SET id = 'a'",
        "a rename": "ALTER TABLE app.t RENAME id TO was; ALTER TABLE app.t RENAME other TO id",
        "a rewrite": "ALTER TABLE app.t ALTER id TYPE text USING lower(id)",
    }[change])  # fmt: skip
    assert db.status(what).unchecked
    with pytest.raises(leafprobe.DatabaseError, match="several rows"):
        db.publish(what)


ONE_LEAF = f"""
    CREATE DOMAIN app.whole AS int; CREATE SCHEMA moved;
    CREATE TABLE app.t (id app.whole, at timestamptz) PARTITION BY RANGE (at);
    CREATE TABLE app.t_0 PARTITION OF app.t DEFAULT; {insert(91)}
"""
CHANGES = {
    "a new parent": (
        "ALTER TABLE app.t RENAME TO old; CREATE TABLE app.t (LIKE app.old) PARTITION BY RANGE (at);"
        "ALTER TABLE app.t ATTACH PARTITION app.old DEFAULT",
        "app.t",
    ),
    "another schema": ("ALTER TABLE app.t SET SCHEMA moved", "moved.t"),
    "another name": ("ALTER TABLE app.t RENAME TO u", "app.u"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_no_migration_has_followed(db, unlinted, change):
    sql, name = CHANGES[change]
    db(ONE_LEAF)
    db.publish(plain(unique="enforced"))
    db(sql)
    db.publish(plain(name, unique="enforced"))
    assert_refused(db, insert(91, 0, name))
    assert (
        db.value("SELECT count(*) FROM pg_trigger WHERE tgparentid = 0 AND NOT tgisinternal") == 1
    )


def test_a_migration_moves_a_table_that_has_repeats(db, unlinted):
    db(ONE_LEAF)
    db.publish(plain(unique="enforced"))
    db(f"ALTER TABLE app.t DISABLE TRIGGER USER; {insert(91)}")
    with leafprobe.migrating(db.connection):
        db("ALTER TABLE app.t SET SCHEMA moved")
    assert db.status(plain("moved.t", unique="enforced")).unchecked == 1
    assert_refused(db, insert(91, 0, "moved.t"))


def test_a_domain_that_is_retyped_fails_no_write(db, unlinted):
    db(ONE_LEAF)
    db.publish(what := plain(unique="enforced", prefix='"a\\b"'))
    db("ALTER TABLE app.t ALTER id TYPE numeric")
    db.client()(f"{insert(2**40)}; {insert(91.4)}")
    db.publish(what)
    assert_refused(db, insert(91.4))
