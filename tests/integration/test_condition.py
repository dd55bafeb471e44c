"""A statement gives with the condition what it gives without, and visits few leaves."""

from dataclasses import replace

import pytest

import leafprobe
from leafprobe import Config, Table
from tests.conditions import (
    SHAPES,
    UNPRUNED,
    assert_conditions_agree,
    many_days,
    outcome,
    pair,
    planned,
    shapes,
)
from tests.support import bounds, day, plain
from tests.writable import BOTH, LOG

ENTRIES = [{}, {"id": "run", "prefix": "app.many"}]
UPDATE, _ = pair(SHAPES["update"], "$1")


@pytest.mark.parametrize("entry", ENTRIES, ids=["id", "run"])
def test_every_shape_gives_what_the_plain_one_does(writable, entry):
    writable(f"{LOG}; INSERT INTO app.t VALUES (51, 5, '{day(-9)}'), (NULL, NULL, '{day(-3)}')")
    then = "SELECT t::text FROM app.t t UNION ALL SELECT l::text FROM app.log l"
    values = [51, 5, 1, 999, None, [], [None], [51, 5, 51, None, 120, 999], list(range(20, 45))]
    among = shapes(writable, SHAPES | UNPRUNED).values()
    assert_conditions_agree(writable, values, among, then, **entry)
    assert_conditions_agree(
        writable, values, [SHAPES["update"]], then, change=f"at = '{day(-7)}'", **entry
    )


@pytest.mark.parametrize(("value", "many"), [(51, False), ([51, 52], True)])
def test_every_shape_is_planned_for_few_leaves(writable, value, many):
    for shape in shapes(writable).values():
        sql, _ = pair(shape, "$1::int[]" if many else "$1::int", many)
        assert planned(writable, sql, value) == {"t_m5", "t_m1", "t_0"}, sql


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, at, max(at) OVER () FROM app.t e WHERE {} ORDER BY at DESC",
        "UPDATE app.t e SET at = at + interval '1s', note = 'at or from' WHERE {} RETURNING at",
        "WITH m AS (DELETE FROM app.t e WHERE {} RETURNING id, at) INSERT INTO app.t (id, at) SELECT id, at FROM m",
        "SELECT 1 FROM app.t e WHERE {} AND note <> 'look at' -- at once",
    ],
)
def test_a_statement_may_name_the_key_without_testing_it(writable, sql):
    assert planned(writable, sql.format("app.t_match(e, $1)"), 51) == {"t_m5", "t_m1", "t_0"}


def test_rows_that_are_not_read_from_the_table_by_the_caller(writable):
    writable("""
        CREATE VIEW app.v AS TABLE app.t; GRANT SELECT ON app.t, app.v TO reader;
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON app.t USING (id <> 51);
        CREATE FUNCTION app.must_match() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN ASSERT (SELECT TRUE WHERE app.t_match(NEW, 777)); RETURN NEW; END $$;
        CREATE TRIGGER must_match BEFORE INSERT ON app.t FOR EACH ROW EXECUTE FUNCTION app.must_match()
    """)
    for source, row in ("app.v", "ROW(e.*)"), ("(SELECT * FROM app.v)", "e"):
        sql = f"SELECT id FROM {source} e WHERE app.t_match({row}, 51)"
        assert writable.client("reader")(sql) == [(51,)]
    writable("INSERT INTO app.t VALUES (777, 0, $1)", day(-9))
    writable("DROP TRIGGER must_match ON app.t")
    moved = "UPDATE app.t e SET at = $1 WHERE id = 51 RETURNING app.t_match(e, 51)"
    assert writable(moved, day(-9)) == [(True,)]


def test_where_current_of(writable):
    with writable.connection.transaction():
        writable("DECLARE k CURSOR FOR SELECT id FROM app.t e WHERE app.t_match(e, 51) FOR UPDATE")
        writable("FETCH k")
        assert writable("UPDATE app.t SET n = 1 WHERE CURRENT OF k RETURNING id") == [(51,)]


def test_an_update_from_arrays(writable):
    sql = """
        UPDATE app.t e SET note = v.note FROM unnest($1::int[], $2::text[]) AS v (id, note)
        WHERE e.id = v.id AND e.n = 0 {} RETURNING e.id, e.note
    """
    ours, values = sql.format("AND app.t_match_many(e, $1)"), ([51, 70, 999], ["a", "b", "c"])
    assert outcome(writable, ours, *values) == outcome(writable, sql.format(""), *values)
    assert planned(writable, ours, *values) == {"t_m7", "t_m5", "t_m1", "t_0"}


def test_an_index_scan_takes_the_array_once(writable):
    """With two, it would try each pair of ids."""
    writable("SET enable_seqscan = off")
    for shape in "select", "alone":
        plan = writable.column(f"EXPLAIN {pair(SHAPES[shape], '$1::int[]', True)[0]}", [51, 52])
        assert max(line.count("ANY") for line in plan if "Index Cond" in line) == 1


def test_it_still_prunes_after_a_hundred_runs_of_a_prepared_statement(db):
    many_days(db, seal=True)
    for id_ in range(100):
        assert len(db(UPDATE, id_ % 60, prepare=True)) == 1
    with db.connection.transaction():
        db(UPDATE, 30, prepare=True)
        assert db.value("SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()") < 25


@pytest.mark.parametrize(
    ("options", "leaves"), [({}, 61), ({"unique": True}, 3), ({"seal": True}, 3)]
)
def test_it_prunes_with_seals_or_where_ids_are_vouched_for(db, options, leaves):
    many_days(db, **options)
    assert len(planned(db, UPDATE, 30)) == leaves
    assert_conditions_agree(db, [30, 99, [1, 30, 99]], [SHAPES["update"]])


def test_ids_in_many_stretches(db):
    many_days(db, seal=True)
    sql, _ = pair(SHAPES["delete"], "$1::int[]", many=True)
    for ids, leaves in (range(10, 40), 32), (range(10, 40, 3), 12), (range(4, 60, 2), 61):
        assert len(planned(db, sql, list(ids))) == leaves
        assert_conditions_agree(db, [list(ids)], [SHAPES["delete"]])


@pytest.mark.parametrize("mode", ["force_generic_plan", "auto"])
def test_a_generic_plan_makes_no_search(writable, mode):
    admin = writable.client("postgres")
    admin(f"SET plan_cache_mode = {mode}; SET track_functions = 'all'")
    value = "$1::int" if mode != "auto" else "(SELECT $1::int)"
    with admin.connection.transaction(force_rollback=True):
        assert len(admin(pair(SHAPES["update"], value)[0], 51, prepare=True)) == 1
        called = admin.column("SELECT funcname FROM pg_stat_xact_user_functions")
    assert "t_match_planning" in called
    assert "t_leaf_search" not in called


def test_inside_a_function_that_has_just_moved_the_row(writable):
    """Such a statement is planned under a snapshot from before the function began."""
    writable("""
        CREATE FUNCTION app.seen(p int) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
        DECLARE v timestamptz;
        BEGIN SELECT at INTO v FROM app.t e WHERE id = p AND app.t_match(e, p); RETURN v; END $$;
        CREATE FUNCTION app.moved(p int, p_at timestamptz) RETURNS timestamptz LANGUAGE plpgsql AS $$
        BEGIN
          UPDATE app.t e SET at = p_at WHERE id = p AND app.t_match(e, p);
          SELECT at INTO p_at FROM app.t e WHERE id = p AND app.t_match(e, p);
          RETURN p_at;
        END $$
    """)
    assert writable.value("SELECT app.moved(51, $1)", day(-9)) == day(-9)
    assert writable.value(
        "UPDATE app.t SET at = $1 WHERE id = 51 RETURNING app.seen(id)", day(-3)
    ) == day(-9)
    assert len(writable.visited("SELECT app.moved(51, $1)", day(-3))) <= 6


def test_row_security_and_scopes(writable):
    scoped = Table("app.t", "id", "scoped", scope=["note"], seal=True, seal_after="0s")
    writable(f"""
        UPDATE app.t SET note = 'a'; INSERT INTO app.t VALUES (51, 5, '{day(-9)}', 0, 'b'), (NULL, 5, '{day(-9)}', 0, NULL);
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY; GRANT ALL ON app.t TO reader;
        CREATE POLICY own ON app.t USING (note = current_setting('app.note'))
    """)
    leafprobe.seal(writable.dsn, Config([*BOTH.tables, scoped]))
    reader, among = writable.client("reader"), shapes(writable, SHAPES | UNPRUNED).values()
    for note in "ab":
        reader(f"SET app.note = '{note}'")
        assert_conditions_agree(reader, [51, [51, 60]], among)
    for given in "'b'", "NULL":
        assert_conditions_agree(
            writable, [51, [51, 60]], among, prefix="app.scoped", scope=[("note", given)]
        )
    assert planned(reader, UPDATE, 51) == {"t_m9", "t_m1", "t_0"}


def test_a_stale_publication(writable):
    writable(f"""
        CREATE TABLE app.both AS SELECT * FROM app.t WHERE at >= '{day(-5)}' AND at < '{day(-3)}';
        DROP TABLE app.t_m5, app.t_m4, app.t_0; ALTER TABLE app.t ATTACH PARTITION app.both {bounds(-5, 2)};
        CREATE TABLE app.rest PARTITION OF app.t DEFAULT;
        INSERT INTO app.t VALUES (51, 5, NULL), (52, 5, '1999-01-01'), (53, 5, '{day(-4)}'), (70, 5, 'infinity')
    """)
    for entry in ENTRIES:
        assert_conditions_agree(
            writable, [5, 51, 52, 53, 70, [40, 70]], shapes(writable).values(), **entry
        )


KEYS = {
    "list": ("k int", "LIST (k)", "IN ({n})", "n"),
    "enum": ("k app.day", "LIST (k)", "IN ('d{n:02}')", "('d' || lpad(n::text, 2, '0'))::app.day"),
    "domain": ("k app.whole", "RANGE (k)", "FROM ({n}) TO ({next})", "n"),
    "collation": (
        'k varchar(9) COLLATE "POSIX"',
        "RANGE (k)",
        "FROM ('{n:02}') TO ('{next:02}')",
        "lpad(n::text, 2, '0')",
    ),
    "operator class": (
        "k text",
        "RANGE (k text_pattern_ops)",
        "FROM ('{n:02}') TO ('{next:02}')",
        "lpad(n::text, 2, '0')",
    ),
    "expression": ("k int8", "RANGE ((k / 10))", "FROM ({n}) TO ({next})", "n * 10 + 1"),
    "two columns": ("k int", "RANGE (k, id)", "FROM ({n}, MINVALUE) TO ({next}, MINVALUE)", "n"),
}


@pytest.mark.parametrize("key", KEYS)
def test_keys_of_every_kind_are_pruned(db, key):
    column, by, bound, value = KEYS[key]
    db("CREATE DOMAIN app.whole AS int NOT NULL")
    db(f"CREATE TYPE app.day AS ENUM ({', '.join(repr(f'd{n:02}') for n in range(30))})")
    db(
        f'CREATE TABLE app.t (id text COLLATE "C", {column}, n int) PARTITION BY {by}; CREATE INDEX ON app.t (id)'
    )
    for n in range(30):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES {bound.format(n=n, next=n + 1)}")
    db(
        f"INSERT INTO app.t SELECT 100000 + 1000 * n + g, {value} FROM generate_series(0, 29) n, generate_series(0, 999, 20) g; ANALYZE app.t"
    )
    db.publish(plain(unique=True))
    assert {"t7", "t29"} <= planned(db, UPDATE, "107500") <= {"t6", "t7", "t8", "t27", "t28", "t29"}
    assert_conditions_agree(
        db,
        ["107500", "x", ["100500", "101500", "129500"]],
        shapes(db).values(),
        "SELECT count(*), sum(n) FROM app.t",
    )


def test_it_reads_the_same_under_any_settings(writable):
    writable("SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY'; SET search_path = ''")
    assert planned(writable, UPDATE, 51) == {"t_m5", "t_m1", "t_0"}


def test_a_function_of_the_users_own_stays(writable):
    leafprobe.uninstall(writable.dsn, BOTH)
    writable("CREATE FUNCTION app.t_match(text) RETURNS int LANGUAGE sql AS 'SELECT 7'")
    what = Config([replace(BOTH.tables[0], seal=False, unique=True)])
    (warning,) = writable.publish(what).warnings
    assert "t_match is a function of your own" in warning
    assert writable.status(what).state == "current"
    assert leafprobe.verify(writable.dsn, what)[0].mismatches == ()
    assert_conditions_agree(writable, [[51]], [SHAPES["update"]])
    for portable in False, True:
        writable(leafprobe.render(writable.dsn, what, portable=portable))
    leafprobe.uninstall(writable.dsn, what)
    assert [f.proname for f in writable.functions()] == ["t_match"]
    assert writable.value("SELECT app.t_match('')") == 7


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE app.t ALTER id TYPE int8",
        "ALTER TABLE app.t DROP note, ADD more int",
        "ALTER TABLE app.t RENAME at TO made",
    ],
)
def test_it_outlasts_a_migration(writable, migration):
    assert len(writable(UPDATE, 51)) == 1
    with leafprobe.migrating(writable.connection):
        writable(migration)
    assert_conditions_agree(writable, [51, [51, 60]], [SHAPES["update"]])
