"""`migrating` lets DDL through, and the readers are right when it commits."""

import re
from pathlib import Path

import psycopg
import pytest
from psycopg import sql

import leafprobe
from leafprobe.catalog.entries import lock_key
from tests.admin_scripts import each
from tests.migrated import (
    BOTH,
    BY_ID,
    BY_REF,
    GRANTS,
    entries,
    ours,
    publications,
    sealed_leaves,
    table_sql,
)
from tests.support import assert_agree, eventually, in_thread

pytestmark = pytest.mark.usefixtures("unlinted")

RETYPE = "ALTER TABLE app.t ALTER id TYPE bigint"
NEW_TABLE = table_sql("app.t", "app.new")


def migrate(db, *statements, config=None):
    with leafprobe.migrating(db.connection, config) as migration:
        for statement in statements:
            db.connection.execute(statement)
    return migration


def note_of(db, reader="app.t_detail", id_=60):
    return db.value(f"SELECT note FROM {reader}({id_})")


def test_retyping_an_id_costs_only_its_own_seals(migrated):
    grants = migrated(GRANTS)
    retype = sql.SQL("ALTER TABLE app.t ALTER {} TYPE bigint").format(sql.Identifier("id"))
    done = migrate(
        migrated, retype, "INSERT INTO app.t VALUES (5000000000, 0, '2020-02-02', 'big')"
    )
    assert note_of(migrated, id_=5000000000) == "big"
    assert sealed_leaves(migrated) == [0, 2]
    assert [note.partition(";")[0] for note in done.notes] == ["app.t: 2 leaves have lost the seal"]
    assert migrated(GRANTS) == grants
    assert migrated.connection.cursor_factory is psycopg.RawCursor
    leafprobe.seal(migrated.dsn, BOTH)
    assert sealed_leaves(migrated) == [2, 2]
    assert_agree(migrated, [0], "app.t")


def test_other_changes_cost_no_seal_and_hold_no_lock_of_ours(migrated):
    functions = migrated.functions()
    with migrated.connection.transaction():
        migrate(migrated, "CREATE TABLE app.other (x int)", "ALTER TABLE app.other DROP x")
        held = migrated.column(
            "SELECT coalesce(relation::regclass::text, locktype) FROM pg_locks WHERE pid = pg_backend_pid()"
        )
        assert {name for name in held if name.startswith(("app.", "advisory"))} == {"app.other"}
    done = migrate(migrated, "ALTER TABLE app.t ADD more int, ALTER note TYPE varchar", config=BOTH)
    assert done == leafprobe.Migration()
    assert migrated.functions() == functions
    assert sealed_leaves(migrated) == [2, 2]


def test_renaming_the_key_keeps_the_seals(migrated):
    assert migrate(migrated, "ALTER TABLE app.t RENAME at TO day").notes == []
    assert str(migrated.value("SELECT day FROM app.t_lookup(1)")) == "2020-01-08"
    assert sealed_leaves(migrated) == [2, 2]


@pytest.mark.parametrize(
    ("statement", "changes"),
    [
        ("ALTER TABLE app.t RENAME id TO key", {"id": "key"}),
        ("ALTER TABLE app.t RENAME TO u", {"name": "app.u"}),
        ("ALTER TABLE app.t SET SCHEMA public", {"name": "public.t"}),
        ("ALTER SCHEMA app RENAME TO moved", {"name": "moved.t"}),
    ],
)
def test_readers_follow_a_new_name(migrated, statement, changes):
    grants = migrated(GRANTS)
    done = migrate(migrated, "ALTER TABLE app.t DROP ref", statement)
    entry = BY_ID | {"prefix": "t"} | changes
    assert note_of(migrated, entry["name"].split(".")[0] + ".t_detail") == "app.old"
    kept = "id" in changes
    assert sealed_leaves(migrated, entries(entry)) == [2 * kept]
    assert migrated(GRANTS) == grants
    assert any("lost the seal" in note for note in done.notes) != kept
    assert not [name for name in ours(migrated) if "refs" in name]


def test_a_config_gives_a_renamed_table_its_new_prefix(migrated):
    config = entries(BY_ID | {"name": "app.u"}, BY_REF | {"name": "app.u"})
    migrate(migrated, "ALTER TABLE app.t RENAME TO u", config=config)
    assert sealed_leaves(migrated, config) == [0, 0]
    assert migrated(GRANTS) == []
    may = "SELECT has_function_privilege($1, 'app.u_detail(int)', 'EXECUTE')"
    assert [migrated.value(may, role) for role in ("reader", "other")] == [True, False]


@pytest.mark.parametrize(
    "way_out",
    [
        "ALTER TABLE app.t RENAME TO retired",
        "SET LOCAL search_path = app; DROP TABLE t",
        "DROP TABLE app.t CASCADE",
    ],
)
def test_a_swap_keeps_owner_and_grants(migrated, way_out):
    grants = migrated(GRANTS)
    migrate(migrated.client("postgres"), way_out, *NEW_TABLE, "ALTER TABLE app.t OWNER TO owner")
    assert note_of(migrated) == "app.new"
    assert migrated(GRANTS) == grants
    assert not [name for name in ours(migrated) if "strays" in name or "seal" in name]


def test_a_swap_keeps_a_revoke_of_the_same_migration(migrated):
    migrate(
        migrated, "REVOKE ALL ON FUNCTION app.t_detail FROM reader", "DROP TABLE app.t", *NEW_TABLE
    )
    assert migrated(GRANTS)[0] == ("t_detail", "owner", ["owner=X/owner"])


def test_dropping_the_table_and_its_schema_leaves_nothing(migrated):
    done = migrate(migrated, "DROP TABLE app.t", "DROP SCHEMA app", config=BOTH)
    assert ours(migrated) == []
    assert ["were removed" in note for note in done.notes] == [True, True]


def test_a_users_view_is_not_dropped_silently(migrated):
    migrated("CREATE VIEW app.mine AS SELECT note FROM app.t_detail(1)")
    for statement in "DROP TABLE app.t", RETYPE:
        with pytest.raises(leafprobe.DatabaseError, match=r"view app\.mine depends on"):
            migrate(migrated, statement)
    assert sealed_leaves(migrated) == [2, 2]
    assert any("app.mine" in note for note in migrate(migrated, "DROP TABLE app.t CASCADE").notes)


def test_a_failure_or_a_rollback_undoes_all(migrated):
    functions = migrated.functions()
    migrated("CREATE VIEW app.mine AS SELECT note FROM app.t")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="used by a view"):
        migrate(migrated, RETYPE, "ALTER TABLE app.t ALTER note TYPE varchar")
    with pytest.raises(leafprobe.ConfigError, match="no table app.typo"):  # noqa: RUF043
        migrate(migrated, RETYPE, config=entries(BY_ID | {"name": "app.typo"}))
    with psycopg.connect(migrated.dsn) as connection:
        with leafprobe.migrating(connection), connection.cursor() as cursor:
            cursor.execute(RETYPE)
        connection.rollback()
    assert migrated.functions() == functions
    assert sealed_leaves(migrated) == [2, 2]


@pytest.mark.parametrize("config", [None, BOTH])
@pytest.mark.parametrize(
    ("statement", "installed", "seals"),
    [
        ("CREATE TABLE app.rest PARTITION OF app.t DEFAULT", ["quick"], 2),
        ("DROP TABLE app.old1", ["quick"], 1),
        ("ALTER TABLE app.t DETACH PARTITION app.old1", ["quick"], 1),
        ("ALTER TABLE app.t RENAME at TO day", ["portable", "quick"], 2),
    ],
)
def test_quick_readers_follow_the_commit(migrated, statement, installed, seals, config):
    admin = migrated.client("postgres")
    seen, grants = publications(admin), migrated(GRANTS)
    done = migrate(admin, statement, config=config)
    assert (seen(), done.notes, len(done.publications)) == (installed, [], 2)
    assert sealed_leaves(migrated) == [seals, seals]
    assert migrated(GRANTS) == grants
    owners = "SELECT DISTINCT proowner::regrole::text FROM pg_proc WHERE pronamespace = 'app'::regnamespace"
    assert migrated.column(owners) == ["owner"]


def test_in_the_callers_transaction_the_readers_are_quick_at_once(migrated):
    seen = publications(migrated.client("postgres"))
    with migrated.connection.transaction():
        migrate(migrated, "DROP TABLE app.old1")
        migrate(migrated, "ALTER TABLE app.t RENAME at TO day")
    assert seen() == ["blocking", "blocking"]
    assert sealed_leaves(migrated) == [1, 1]


def test_a_publication_that_fails_after_the_commit_is_only_noted(migrated, caplog):
    rival = migrated.client()
    rival("SELECT pg_advisory_lock($1)", lock_key("app", "t"))
    with leafprobe.migrating(migrated.connection, timeout=8) as done:
        migrated("DROP TABLE app.old1")
    (note,) = done.notes
    assert "app.t_* are right, but stale" in note
    assert note in caplog.text
    assert migrated.value("SELECT to_regclass('app.old1')") is None
    assert sealed_leaves(migrated, entries(BY_REF)) == [1]
    assert_agree(migrated, [0], "app.t")


def test_portable_readers_answer_the_calls_that_waited_and_those_that_follow(migrated, monkeypatch):
    calls = [
        "SELECT note FROM app.t_detail(60)",
        "SELECT note FROM app.t_detail(7000)",
        "SELECT note FROM app.t_detail_many(ARRAY[1, 60, 7000])",
        "SELECT note FROM app.t WHERE id = 60 AND app.t_match(t, 60)",
    ]
    callers = {call: migrated.client() for call in calls}
    answers = [caller(call) for call, caller in callers.items()]
    monkeypatch.setattr("leafprobe.readers.trial.run", lambda *_: 1 / 0)
    with leafprobe.migrating(migrated.connection) as done:
        migrated("ALTER TABLE app.t ENABLE ROW LEVEL SECURITY")
        waiting = [in_thread(caller, call) for call, caller in callers.items()]
        migrated.wait_until_blocked(len(calls))
    assert [call.result(30) for call in waiting] == answers
    assert ["right, but stale" in note for note in done.notes] == [True, True]
    assert "portable" in str(leafprobe.status(migrated.dsn, BOTH)[0].reasons)
    assert [caller(call) for call, caller in callers.items()] == answers
    assert_agree(migrated, [0], "app.t")


def test_a_migration_beside_a_watcher_and_a_waiting_call(migrated):
    caller = migrated.client()
    with leafprobe.Watcher(migrated.dsn, BOTH, interval=0.05, indexes=False):
        with leafprobe.migrating(migrated.connection, BOTH):
            migrated("ALTER TABLE app.t RENAME at TO day")
            waiting = in_thread(caller.value, "SELECT count(*) FROM app.t, app.t_detail(60)")
            migrated.wait_until_blocked()
            migrated(RETYPE)
        assert waiting.result(30) == 100
    assert_agree(migrated, [0], "app.t")


@pytest.mark.parametrize("change", ["DROP extra", "ALTER extra TYPE bigint"])
def test_the_guides_cure_lets_a_call_wait_behind_a_column_change(migrated, change):
    guide = (Path(__file__).parents[2] / "docs/migrations.md").read_text()
    cured = re.search(r"WITH wait .*?;", guide, re.DOTALL)[0].replace("app.events", "app.t")
    migrated("ALTER TABLE app.t ADD extra int")
    callers = [migrated.client(), migrated.client(), migrated.client()]
    named = cured.replace("*", "note")
    callers[2].connection.prepare_threshold = 5
    callers[2](named, 60, prepare=True)
    for caller in callers:
        caller(cured, 60)  # a connection's first call waits for the table anyway
    with migrated.connection.transaction():
        migrated(f"ALTER TABLE app.t {change}")
        bare = in_thread(callers[0], "SELECT * FROM app.t_detail($1)", 60)
        safe = in_thread(callers[1], cured, 60)
        prepared = in_thread(callers[2], named, 60, prepare=True)
        migrated.wait_until_blocked(3)
    assert prepared.result(30) == [("app.old",)]
    assert safe.result(30) == migrated("SELECT * FROM app.t WHERE id = 60")
    assert isinstance(bare.exception(30), psycopg.errors.DatatypeMismatch)


def test_what_a_rendered_script_removes_stays_away(migrated):
    removal = leafprobe.render(config=BOTH, remove=True)
    assert migrate(migrated, removal, RETYPE) == leafprobe.Migration()
    assert ours(migrated) == []


@pytest.mark.parametrize("in_the_block", [True, False])
def test_portable_readers_are_looked_after(migrated, in_the_block):
    script = leafprobe.render(migrated.dsn, entries(BY_ID), portable=True)
    migrated(leafprobe.render(config=BOTH, remove=True))
    if not in_the_block:
        migrated(script)
    migrate(migrated, *[script] * in_the_block, "ALTER TABLE app.t RENAME at TO day")
    assert str(migrated.value("SELECT day FROM app.t_lookup(1)")) == "2020-01-08"


@pytest.mark.parametrize("portable", [True, False])
def test_a_new_leaf_needs_no_right_to_the_readers(migrated, portable):
    admin = migrated.client("postgres")
    if portable:
        migrated(leafprobe.render(migrated.dsn, BOTH, portable=True))
    for name in admin.column(
        "SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace = 'app'::regnamespace"
    ):
        admin(f"ALTER FUNCTION {name} OWNER TO postgres")
    admin(each("Smv", "ALTER TABLE %s OWNER TO postgres"))
    done = migrate(
        migrated,
        "CREATE TABLE app.rest PARTITION OF app.t DEFAULT",
        "INSERT INTO app.t VALUES (7000, 0, '2030-01-01', 'late')",
    )
    assert ["right, but stale" in note for note in done.notes].count(True) == 2
    assert note_of(admin, id_=7000) == "late"


def test_a_lock_comes_before_the_snapshot(migrated):
    with psycopg.connect(migrated.dsn) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        older = connection.cursor()
        with leafprobe.migrating(connection, entries(BY_ID)):
            migrated("INSERT INTO app.t VALUES (7000, 7000, '2020-02-02', 'late')")
            connection.execute("LOCK TABLE app.t")
            older.execute("ALTER TABLE app.t RENAME at TO day")
            assert connection.execute("SELECT count(*) FROM app.t").fetchone() == (101,)
            connection.execute(RETYPE)
    assert note_of(migrated, id_=7000) == "late"
    assert str(migrated.value("SELECT day FROM app.refs_lookup(7000)")) == "2020-02-02"
    assert sealed_leaves(migrated) == [0, 2]


def test_a_call_that_holds_the_store_and_waits_for_the_table_goes_on(migrated):
    caller = migrated.client()
    with caller.connection.transaction():
        caller("TABLE app.t_seal_fuse")
        with leafprobe.migrating(migrated.connection) as done:
            migrated("ALTER TABLE app.t RENAME TO retired")
            waiting = in_thread(caller.value, "SELECT count(*) FROM app.t")
            migrated.wait_until_blocked()
            for statement in NEW_TABLE:
                migrated(statement)
        assert waiting.result(30) == 100
    assert any("were in use" in note for note in done.notes)
    assert note_of(migrated) == "app.new"


def test_a_lock_at_the_head_of_a_script_comes_before_the_snapshot(migrated):
    script = "SET LOCAL search_path = app; LOCK t; CREATE TABLE copied AS TABLE t"

    def copy():
        with psycopg.connect(migrated.dsn) as connection:
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            with leafprobe.migrating(connection):
                connection.execute(script)

    with psycopg.connect(migrated.dsn) as writer:
        writer.execute("INSERT INTO app.t VALUES (7000, 7000, '2020-02-02', 'late')")
        copying = in_thread(copy)
        waiting = "SELECT 1 FROM pg_locks WHERE relation = 'app.t'::regclass AND NOT granted"
        eventually(lambda: migrated(waiting))
    copying.result(30)
    assert migrated.column("SELECT note FROM app.copied WHERE id = 7000") == ["late"]


def test_a_comment_about_leafprobe_is_no_rendered_script(migrated):
    migrate(
        migrated,
        "-- leafprobe brings the readers back\nDROP SCHEMA app CASCADE",
        "CREATE SCHEMA app",
        "CREATE TABLE app.t (id int8, ref int8, at date, note text) PARTITION BY RANGE (at)",
        "CREATE TABLE app.rest PARTITION OF app.t DEFAULT",
        "INSERT INTO app.t VALUES (7000, 7000, '2020-02-02', 'new')",
    )
    assert note_of(migrated, id_=7000) == "new"


@pytest.mark.parametrize(
    "before",
    [
        pytest.param("/* was: /* slow */ SET lock_timeout = 0 */", id="nested comment"),
        pytest.param("-- widen the id\r", id="comment that ends in a carriage return"),
        pytest.param("SET application_name = E'a'\n'\\'';", id="continued string"),
        pytest.param("SET application_name = E'a' -- b\n '\\'';", id="continued past a comment"),
        pytest.param("SET application_name = E'a'\r'\\'';", id="continued past a carriage return"),
        pytest.param("SET application_name = $पाठ$'$पाठ$;", id="tag with a combining mark"),
    ],
)
def test_a_statement_is_seen_whatever_comes_before_it(migrated, before):
    migrate(migrated, f"{before} {RETYPE}; SET application_name = 'b'")
    migrated("INSERT INTO app.t VALUES (5000000000, 0, '2020-02-02', 'big')")
    assert note_of(migrated, id_=5000000000) == "big"


def test_a_statement_is_seen_after_a_string_in_the_old_style(migrated):
    migrated("SET standard_conforming_strings = off")
    migrate(migrated, f"SET application_name = 'it\\'s'; {RETYPE}")
    migrated("INSERT INTO app.t VALUES (5000000000, 0, '2020-02-02', 'big')")
    assert note_of(migrated, id_=5000000000) == "big"


@pytest.mark.parametrize("statement", [RETYPE, "ALTER TABLE app.t RENAME TO u"])
@pytest.mark.parametrize(
    "meanwhile",
    [
        "DROP TRIGGER leafprobe_t_seal ON app.old1",
        "DROP TABLE app.old1",
        "ALTER TABLE app.old1 RENAME TO older",
    ],
)
def test_a_seal_that_has_changed_since_the_snapshot(migrated, meanwhile, statement):
    with psycopg.connect(migrated.dsn) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        with leafprobe.migrating(connection, timeout=30):
            connection.execute("CREATE TABLE app.other (a int)")
            migrated(meanwhile)
            connection.execute(statement)
    assert migrated("SELECT 1 FROM pg_trigger WHERE tgname = 'leafprobe_t_seal'") == []


def test_a_seal_that_has_become_the_users_trigger_since_the_snapshot_is_kept(migrated):
    migrated("CREATE FUNCTION app.theirs() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END'")
    theirs = "leafprobe_t_seal AFTER DELETE ON app.old1 EXECUTE FUNCTION app.theirs()"
    with psycopg.connect(migrated.dsn) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        with leafprobe.migrating(connection, timeout=30):
            connection.execute("CREATE TABLE app.other (a int)")
            migrated(f"CREATE OR REPLACE TRIGGER {theirs}")
            connection.execute(RETYPE)
    called = "SELECT tgfoid::regproc::text FROM pg_trigger WHERE tgname = 'leafprobe_t_seal'"
    assert migrated.column(called) == ["app.theirs"]


def test_a_function_body_with_semicolons_does_not_end_the_transaction(migrated):
    with leafprobe.migrating(migrated.connection):
        migrated("""
            CREATE FUNCTION app.one() RETURNS int BEGIN ATOMIC SELECT CASE WHEN TRUE THEN 1 END; END;
            ALTER TABLE app.t ALTER id TYPE numeric
        """)
    assert migrated.value("SELECT pg_typeof(id)::text FROM app.t_detail(1)") == "numeric"
