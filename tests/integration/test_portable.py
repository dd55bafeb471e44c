"""The scripts that users commit: `render --portable` and `render --remove`."""

import re
import subprocess
from dataclasses import replace

import psycopg
import pytest
from click.testing import CliRunner

import leafprobe
from leafprobe import Config, ConfigError, Listing, Live, Table
from leafprobe.cli import main
from leafprobe.sqltext.quoting import identifier, literal
from tests.support import SEALED, assert_agree, config, day, eventually, in_thread, plain, uuid7
from tests.writable import BOTH, assert_rows_agree, assert_writes_agree

ABSENT = uuid7(day(-3, 4), 99)
MISS = "SELECT * FROM app.history_lookup($1)"
REMOVE = leafprobe.render(config=config(), remove=True)
EVERY_KIND = Config(
    [
        Table("app.t", "id", write=True, live=Live("app.tasks"), list=Listing("at")),
        Table("app.t", "run", "many", unique=False, write=True),
        Table("app.t", "id", "scoped", scope=["run"], write=True),
    ]
)


def portable(db, what):
    return leafprobe.render(db.dsn, what, portable=True)


def signatures(db):
    return db("""
        SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid), provolatile,
            proisstrict, prosecdef, proacl::text
        FROM pg_proc WHERE pronamespace = 'app'::regnamespace ORDER BY 1
    """)


def objects(db):
    """All in the schema but the partitioned tables, their leaves and indexes."""
    return set(
        db.column("""
            SELECT proname FROM pg_proc WHERE pronamespace = 'app'::regnamespace
            UNION SELECT tgname FROM pg_trigger
            UNION SELECT relname FROM pg_class
            WHERE relnamespace = 'app'::regnamespace AND relkind IN ('r', 'v') AND NOT relispartition
        """)
    )


def test_it_is_short_and_the_same_for_any_partitions_and_rows(published, new_db):
    other = new_db().history(range(3, 4), ["z"])
    other("ALTER TABLE app.history ENABLE ROW LEVEL SECURITY; CREATE INDEX ON app.history (at, id)")
    sql = portable(published, plain("app.history"))
    assert len(sql.splitlines()) <= 750
    assert sql == portable(other, plain("app.history"))


def test_it_serves_a_table_that_has_no_partitions_yet(published, new_db):
    other = new_db().history((), ())
    other(portable(published, config()))
    assert signatures(other) == signatures(published)
    assert_agree(other, [ABSENT, None])
    assert [reason.code for reason in other.status().reasons] == ["portable"]
    other.branch("c", [0])
    other.add(day(0), "c")
    assert_agree(other, [ABSENT])


def test_every_kind_agrees_with_the_plain_statement(writable):
    writable(portable(writable, EVERY_KIND))
    writable("INSERT INTO app.tasks VALUES (777)")
    assert_agree(writable, [999, None], "app.t")
    assert_rows_agree(writable, [3, 999])
    assert_writes_agree(writable, [31, 999], {"n": 1})
    assert_writes_agree(writable, [3, 999], {"n": 1}, id="run", prefix="app.many")
    assert_writes_agree(writable, [31, 33], {"n": 1}, prefix="app.scoped", scope={"run": 3})
    assert writable.column("SELECT location FROM app.t_record(777)") == ["LIVE"]
    assert writable("SELECT * FROM app.t_list(9)") == writable(
        "SELECT * FROM app.t ORDER BY at DESC, id DESC LIMIT 9"
    )
    claims = "SELECT app.t_claim(31), app.t_claim(777), app.t_claim(999), app.scoped_claim(31, 9)"
    assert writable.one(claims) == (False, False, True, True)


def test_calls_that_wait_behind_a_rewrite_find_their_rows(writable):
    writable(portable(writable, EVERY_KIND))
    expected = {
        **{f"t_{kind}(31)": 1 for kind in ("lookup", "provenance", "detail", "record", "lock")},
        "t_detail_many('{31,999}')": 1,
        "t_list(100)": 52,
        "t_claim(31) AS free WHERE NOT free": 1,
        "t_update(32, '{\"n\": 1}')": 1,
        "scoped_detail(31, 3)": 1,
        "many_rows(3)": 4,
        "many_rows_many('{3}')": 4,
    }
    clients = {call: writable.client() for call in expected}
    writer = writable.client()
    with writer.connection.transaction():
        writer("ALTER TABLE app.t_m3 SET UNLOGGED")
        calls = {c: in_thread(client, f"SELECT * FROM app.{c}") for c, client in clients.items()}
        writable.wait_until_blocked(len(calls))
    assert {call: len(done.result(30)) for call, done in calls.items()} == expected


def test_seals_and_grants_outlast_it(sealed):
    sealed("REVOKE ALL ON FUNCTION app.history_lookup FROM PUBLIC")
    before, visited = signatures(sealed), sealed.visited(MISS, ABSENT)
    sealed(portable(sealed, SEALED))
    stray = sealed.add(day(-4, 1), id=uuid7(day(-300)))
    assert sealed(MISS, stray)
    assert sealed.visited(MISS, ABSENT) > visited
    status = sealed.status(SEALED)
    assert (status.state, [reason.code for reason in status.reasons]) == ("stale", ["portable"])
    (publication,) = leafprobe.on_startup(sealed.dsn, SEALED)
    assert "they are portable" in publication.summary()
    assert (signatures(sealed), sealed.visited(MISS, ABSENT)) == (before, visited | {"a_m4"})
    assert sealed(MISS, stray)


def test_a_running_watcher_replaces_it_and_uninstall_knows_it(published):
    sql, seen = portable(published, config()), []
    with leafprobe.Watcher(published.dsn, config(), interval=0.05, on_publish=seen.append):
        published(sql)
        eventually(lambda: seen)
    assert published.status().state == "current"
    published(sql)
    leafprobe.uninstall(published.dsn, config())
    assert objects(published) == {"tasks"}


@pytest.mark.parametrize("name", ["a -- b; :x 'c' $body$ THEN", "${x} \\x0a\n"])
def test_odd_names_pass_through_psql_and_hold_no_placeholder(db, name):
    quoted, spelt = identifier(name), f'"{name}"'
    db(f"CREATE TABLE app.{quoted} ({quoted} int, k int) PARTITION BY LIST (k)")
    db(f"CREATE TABLE app.leaf PARTITION OF app.{quoted} DEFAULT; INSERT INTO app.leaf VALUES (1)")
    entry = plain(f"app.{spelt}", spelt)

    def psql(**flag):
        sql = leafprobe.render(db.dsn, entry, **flag)
        assert "${" not in sql
        command = [
            db.server.programs / "psql",
            db.dsn,
            "-Xq",
            "-v",
            "ON_ERROR_STOP=1",
            "-v",
            "x=oops",
        ]
        subprocess.run(command, input=sql, text=True, check=True, timeout=30)

    psql(portable=True)
    assert db(f"SELECT * FROM app.{identifier(name + '_detail')}(1)") == [(1, None)]
    assert [reason.code for reason in db.status(entry).reasons] == ["portable"]
    psql(remove=True)
    assert objects(db) == set()


def test_the_scripts_leave_the_settings_as_they_were(sealed):
    show = "SELECT current_setting('lock_timeout'), current_setting('search_path')"
    sql, before = portable(sealed, SEALED), sealed(show)
    with sealed.connection.transaction():
        sealed(sql + REMOVE)
        assert sealed(show) == before


def test_the_flags(published):
    def run(*flags):
        return CliRunner().invoke(main, ["render", "--table", "app.history", "--id", "id", *flags])

    assert run("--portable", "--dsn", published.dsn).stdout == portable(published, config())
    assert run("--remove").stdout == REMOVE
    both = run("--portable", "--remove")
    assert both.exit_code == 2
    assert "--portable cannot go with --remove" in both.stderr


FORGET = """
    DO $$ DECLARE f regprocedure; BEGIN
        FOR f IN SELECT oid FROM pg_proc WHERE pronamespace = 'app'::regnamespace LOOP
            EXECUTE format('COMMENT ON FUNCTION %s IS NULL', f);
        END LOOP;
    END $$;
    COMMENT ON SEQUENCE app.history_seal_fuse IS NULL; COMMENT ON SEQUENCE app.history_seal_marks_1 IS NULL"""
BEFORE_REMOVAL = {
    "nothing": "SELECT",
    "removed": REMOVE,
    "renamed": "ALTER TABLE app.history RENAME TO old",
    "dropped": "DROP TABLE app.history CASCADE",
    "a leaf detached": "ALTER TABLE app.a DETACH PARTITION app.a_m3",
    "comments lost": FORGET,
    "the store renamed": "ALTER TABLE app.history_seal_fuse RENAME TO x",
    "parts of a later release": """
        CREATE VIEW app.later AS SELECT * FROM app.history_seal_fuse;
        COMMENT ON VIEW app.later IS 'leafprobe seals {"format": 9, "table": "app.history", "prefix": "history"}';
        CREATE FUNCTION app.history_new() RETURNS SETOF app.later LANGUAGE sql AS 'TABLE app.later';
        COMMENT ON FUNCTION app.history_new IS
            'leafprobe {"format": 9, "config": {"name": "app.history", "prefix": "history"}}'""",
}


@pytest.mark.parametrize("change", BEFORE_REMOVAL)
def test_the_removal_takes_all_of_ours_and_nothing_else(sealed, change):
    sealed(BEFORE_REMOVAL[change])
    sealed(f"""
        CREATE FUNCTION app.history_lookup(int) RETURNS int RETURN 1;
        CREATE FUNCTION app.history_mine() RETURNS int RETURN 1;
        COMMENT ON FUNCTION app.history_mine IS {literal("leafprobe {is not ours}")}
    """)
    sealed(REMOVE)
    assert objects(sealed) - {"a_m3"} == {"tasks", "history_lookup", "history_mine"}
    assert len(sealed.functions()) == 2


def test_another_entry_of_the_table_keeps_working(writable):
    many = Config(BOTH.tables[1:])
    theirs = {name for name in objects(writable) if re.match("(~?leafprobe_)?many_", name)}
    writable(leafprobe.render(config=Config(BOTH.tables[:1]), remove=True))
    assert objects(writable) == {*theirs, "tasks"}
    assert writable.status(many).state == "current"
    assert_rows_agree(writable, [3, 999])


def test_a_users_view_stops_the_removal(sealed):
    sealed("CREATE VIEW app.mine AS SELECT * FROM app.history_lookup(NULL)")
    before = objects(sealed)
    with pytest.raises(psycopg.Error, match=r"nothing was removed, as view app\.mine depends"):
        sealed(REMOVE)
    assert objects(sealed) == before


def test_the_prefix_of_another_table_stops_the_removal(published):
    with pytest.raises(psycopg.Error, match=r"belongs to app\.history"):
        published(leafprobe.render(config=plain(prefix="history"), remove=True))


def test_a_name_with_no_schema_is_looked_up(published):
    dsn = psycopg.conninfo.make_conninfo(published.dsn, options="-c search_path=public,app")
    bare = Config([replace(config().tables[0], name="history")])
    assert leafprobe.render(dsn, bare, remove=True) == REMOVE
    published("ALTER TABLE app.history RENAME TO old")
    assert leafprobe.render(dsn, bare, remove=True) == REMOVE
    with pytest.raises(ConfigError, match="there is no table nowhere"):
        leafprobe.render(dsn, plain("nowhere"), remove=True)


def test_the_removal_gives_up_on_a_busy_table(sealed):
    before, reader = objects(sealed), sealed.client()
    sealed("SET lock_timeout = '50ms'")
    with reader.connection.transaction():
        reader("SELECT FROM app.history")
        with pytest.raises(psycopg.errors.LockNotAvailable, match=r"held up .* app\.history"):
            sealed(REMOVE)
    assert objects(sealed) == before


def test_the_removal_steps_aside_for_a_query_that_locks_in_the_other_order(writable):
    reader = writable.client()
    with reader.connection.transaction():
        reader("SELECT FROM app.many_seal_fuse")
        removal = in_thread(writable.client(), leafprobe.render(config=BOTH, remove=True))
        writable.wait_until_blocked()
        assert reader("SELECT id FROM app.t")
    removal.result(30)
    assert objects(writable) == {"tasks"}
