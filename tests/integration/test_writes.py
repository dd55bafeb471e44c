"""The functions that lock and change rows, beside the plain statements, with no rival."""

import json

import psycopg
import pytest

import leafprobe
from leafprobe import Config, Table
from tests.support import day, plain
from tests.writable import (
    BOTH,
    ENTRIES,
    LOG,
    MANY,
    assert_rows_agree,
    assert_writes_agree,
    outcome,
    statements,
)


def test_hits_misses_and_row_movement(writable):
    for changes in {"note": "x", "n": None}, {"at": day(-9)}, {"at": day(40)}, {"id": 7, "run": 6}:
        assert_writes_agree(writable, [51, 0, 123, 999, None, 51], changes)
        assert_writes_agree(writable, [5, 999, None], changes, **MANY)
    for ids in "NULL", "'{}'":
        assert writable(f"SELECT app.t_delete_many({ids})") == []
    assert len(writable("SELECT app.t_delete_many('{{10,20},{30,31}}')")) == 4
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        writable("SELECT app.t_delete_many(array_fill(40, '{100001}'))")


def test_a_write_locks_few_leaves_and_the_row_in_the_mode_asked(writable):
    db, rival = writable, writable.client()
    for name, (call, _) in statements([51], {"n": 1}).items():
        with db.connection.transaction(force_rollback=True):
            db(call)
            written = db.column("""
                SELECT relname FROM pg_locks JOIN pg_class c ON c.oid = relation
                WHERE pid = pg_backend_pid() AND relkind = 'r' AND mode LIKE 'Row%'""")
        assert written == ["t_m5"], name
    assert len(db.visited("SELECT app.t_lock(51)")) <= 4
    assert len(db.visited("""SELECT app.t_update(51, '{"n": 1}')""")) <= 4
    modes = ["update", "no key update", "share", "KEY SHARE"]

    def blocked(sql):
        with db.connection.transaction():
            db(sql)
            free = "SELECT id FROM app.t WHERE run = 5 FOR {} SKIP LOCKED"
            return [sorted(rival.column(free.format(mode))) for mode in modes]

    for mode in modes:
        for call, where in ("t_lock(51", "id = 51"), ("many_lock(5", "run = 5"):
            expected = blocked(f"SELECT FROM app.t WHERE {where} FOR {mode}")
            assert blocked(f"SELECT app.{call}, '{mode}')") == expected


def test_triggers_fire_as_for_the_plain_statement(writable):
    db = writable
    db(LOG)

    def assert_same_log():
        for ids, entry in [*ENTRIES, ([999], {}), ([999], MANY), ([None], {})]:
            for changes in {"n": 1}, {"at": day(-9)}:
                for call, sql in statements(ids, changes, **entry).values():
                    assert outcome(db, call, "app.log") == outcome(db, sql, "app.log"), call

    assert_same_log()
    # A delete that does nothing, one that marks the row, and one that also moves it.
    for action in "NULL", "UPDATE app.t SET n = n + 1 WHERE id = OLD.id", (
        f"IF pg_trigger_depth() = 1 THEN PERFORM app.many_update(9, '{{\"at\": \"{day(-1)}\"}}'); END IF"
    ):  # fmt: skip
        db(f"""
            CREATE OR REPLACE FUNCTION app.soft() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN {action}; RETURN NULL; END $$;
            CREATE OR REPLACE TRIGGER soft BEFORE DELETE ON app.t FOR EACH ROW EXECUTE FUNCTION app.soft()
        """)
        assert_same_log()


def test_publishing_and_verifying_fire_no_trigger_and_lock_no_row(writable):
    db = writable
    db("""
        CREATE SEQUENCE app.fired;
        CREATE FUNCTION app.fire() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM nextval('app.fired'); RETURN NULL; END $$;
        CREATE TRIGGER fire BEFORE INSERT OR UPDATE OR DELETE ON app.t EXECUTE FUNCTION app.fire()
    """)
    assert {p.outcome for p in leafprobe.publish(db.dsn, BOTH, force=True)} == {"published"}
    assert all(result.ok for result in leafprobe.verify(db.dsn, BOTH))
    # Neither a sequence nor a row's xmax is rolled back.
    assert not db.value("SELECT is_called FROM app.fired")
    assert db.column("SELECT DISTINCT xmax::text FROM app.t") == ["0"]


def test_grants_and_row_security(writable):
    db, user = writable, writable.client("reader")
    db("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA app TO reader")
    steps = [
        "SELECT",
        "GRANT SELECT (id, run, at, n, note), UPDATE (n) ON app.t TO reader",
        "GRANT SELECT ON app.t TO reader",
        "GRANT UPDATE, DELETE ON app.t TO reader",
        """ALTER TABLE app.t ENABLE ROW LEVEL SECURITY;
           CREATE POLICY s ON app.t FOR SELECT USING (id <> 70);
           CREATE POLICY u ON app.t FOR UPDATE USING (id <> 51) WITH CHECK (note IS NULL);
           CREATE POLICY d ON app.t FOR DELETE USING (id <> 50)""",
    ]
    for step in steps:
        db(step)
        for changes in {"n": 1}, {"note": "x"}:
            assert_writes_agree(user, [50, 51, 70, 999], changes)
            assert_writes_agree(user, [5, 7, 999], changes, **MANY)
        if step != "SELECT":
            assert_rows_agree(user, [5, 7, 999])
    assert user.column("""SELECT id FROM app.many_update(5, '{"n": 1}') ORDER BY 1""") == [
        50,
        62,
        63,
    ]


def test_the_values_of_an_update_and_its_errors(db):
    db("""
        CREATE DOMAIN app.needed AS int NOT NULL CHECK (VALUE > 0); CREATE TYPE app.pair AS (a int, b text);
        CREATE TABLE app.t (
            first app.needed, gone int, id int, writer app.needed, place int, tags text[], doc jsonb, pair app.pair,
            short varchar(2), exact numeric, h text, v_new text, "a ""b"" %s $1" text, "Ünï" text,
            twice int GENERATED ALWAYS AS (id * 2) STORED
        ) PARTITION BY RANGE (writer, place);
        ALTER TABLE app.t DROP gone; CREATE TABLE app.rest PARTITION OF app.t DEFAULT;
        INSERT INTO app.t (first, id, writer, doc, h) VALUES (1, 1, 1, '1', 'h'), (1, 2, 1, '2', 'h')
    """)
    db.publish(plain(write=True))
    db("ALTER TABLE app.t ADD later app.needed DEFAULT 1")
    sly = "'); DROP TABLE app.t; -- %I $2 \\"
    names = ["h", "v_new", 'a "b" %s $1', "Ünï"]
    for changes in [
        *[dict.fromkeys(names, sly), {"h": None, "doc": None}, {"later": 2}, {"id": 5}],
        *[{"first": None}, {"first": 0}, {"short": "abc"}, {"place": "x"}, {"twice": 1}],
    ]:
        assert_writes_agree(db, [1], changes)
    for changes, sets in {
        '{"tags": ["a,b", null]}': "tags = ARRAY['a,b', NULL]",
        '{"tags": [], "doc": {"a": [null]}}': """tags = '{}', doc = '{"a": [null]}'""",
        '{"doc": "text", "pair": {"b": "x"}}': """doc = '"text"', pair = ROW(NULL, 'x')""",
        '{"exact": 0.12345678901234567890123}': "exact = 0.12345678901234567890123",
    }.items():
        expected = outcome(db, f"UPDATE app.t SET {sets} WHERE id = 1 RETURNING *")
        assert outcome(db, f"SELECT * FROM app.t_update(1, '{changes}')") == expected

    before = db("TABLE app.t")
    for changes, message in [
        *(({"h": "x", name: 1}, f'column "{name}" of') for name in ("H", "gone", "ctid", "", sly)),
        *[([], "not a JSON array"), (None, "not a JSON null"), ("x", "not a JSON string")],
        ({}, "empty object"),
    ]:
        for id_ in 1, 999:
            with pytest.raises(psycopg.DatabaseError) as raised:
                db("SELECT app.t_update($1, $2)", id_, json.dumps(changes))
            assert message in str(raised.value)
    for call, message in {
        "update(1, NULL)": "not NULL",
        "lock(1, 'update; --')": "'update; --' is not a lock mode",
        "lock(1, NULL)": "NULL is not a lock mode",
        "lock(1, p_wait => 'skip')": "'skip' is not a way to wait",
    }.items():
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
            db(f"SELECT app.t_{call}")
    assert db("TABLE app.t") == before


def test_scope_and_awkward_keys(db):
    db.human_collation()
    db("""
        CREATE TABLE app.t (id text COLLATE app.human, run int, tenant int, word text, code text, n int)
            PARTITION BY LIST (tenant);
        CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (run);
        CREATE TABLE app.a PARTITION OF app.t FOR VALUES IN (1) PARTITION BY RANGE (word COLLATE app.human);
        CREATE TABLE app.a1 PARTITION OF app.a FOR VALUES FROM (MINVALUE) TO ('C');
        CREATE TABLE app.a2 PARTITION OF app.a DEFAULT;
        CREATE TABLE app.b PARTITION OF app.t FOR VALUES IN (2) PARTITION BY RANGE ((code::int));
        CREATE TABLE app.b1 PARTITION OF app.b FOR VALUES FROM (0) TO (5);
        CREATE TABLE app.b2 PARTITION OF app.b FOR VALUES FROM (5) TO (9);
        CREATE TABLE app.c PARTITION OF app.t DEFAULT PARTITION BY HASH (word, n);
        CREATE TABLE app.c1 PARTITION OF app.c FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE app.c2 PARTITION OF app.c FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO app.t SELECT id, 1, tenant, word, CASE tenant WHEN 2 THEN code ELSE 'x' END
        FROM (VALUES ('a', 'B', '1'), ('B', NULL, '6'), ('c', 'z', '7')) v (id, word, code),
            unnest('{1,2,3,NULL}'::int[]) tenant
    """)
    shared = {"write": True, "seal": True, "seal_after": "0s"}
    by_run = Table("app.t", "run", "many", unique=False, **shared)
    leafprobe.seal(db.dsn, Config([Table("app.t", "id", scope=["tenant"], **shared), by_run]))
    for step in (
        "SELECT",
        "DROP TABLE app.b; INSERT INTO app.t VALUES ('a', 1, 2, '', 'x'), ('B', 1, 2, '', '6')",
    ):
        db(step)
        for tenant in 1, 2, 3, 4, None:
            assert_writes_agree(db, ["a", "B", "b"], {"word": "q"}, scope={"tenant": tenant})
        assert_rows_agree(db, [1, 2])
        assert_writes_agree(db, [1], {"word": "q"}, **MANY)
    claims = "SELECT app.t_claim('a', 1), app.t_claim('a', 4), app.t_claim('a', 5)"
    assert tuple(db.one(claims)) == (False, True, True)


def test_an_update_after_an_alter_in_the_same_transaction(writable):
    with writable.connection.transaction():
        writable("""SELECT app.t_update(51, '{"n": 1}')""")
        for change, column, value in [
            ("ADD w text", "w", "hello"),
            ("RENAME note TO memo", "memo", "hello"),
            ("ALTER n TYPE int8", "n", -3),
            ("ALTER n TYPE float8", "n", 3.5),
        ]:
            writable(f"ALTER TABLE app.t {change}")
            writable("SELECT app.t_update(51, $1)", json.dumps({column: value}))
            assert writable.value(f"SELECT {column} FROM app.t WHERE id = 51") == value


def test_statement_triggers_fire_once_where_a_policy_admits_no_write(writable):
    writable("""
        CREATE TABLE app.fired (); GRANT ALL ON app.t, app.fired TO reader;
        CREATE FUNCTION app.fire() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO app.fired DEFAULT VALUES; RETURN NULL; END';
        CREATE TRIGGER fire AFTER DELETE ON app.t EXECUTE FUNCTION app.fire();
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON app.t FOR SELECT USING (true)
    """)
    reader = writable.client("reader")
    for n, call in enumerate(["t_delete(50)", "t_delete_many('{50}')", "many_delete(5)"], 1):
        assert reader(f"SELECT * FROM app.{call}") == []
        assert reader.value("SELECT count(*) FROM app.fired") == n
