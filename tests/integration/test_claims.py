"""P_claim keeps an id unique across leaves, among those who use it."""

import psycopg
import pytest

import leafprobe
from leafprobe import Live
from tests.support import day, in_thread, plain
from tests.writable import assert_writes_agree

INSERT = "INSERT INTO app.t (id, at) SELECT $1, $2 WHERE app.t_claim($1) RETURNING id"
COUNTS = "SELECT count(*), count(DISTINCT id) FROM app.t WHERE id >= 1000"


def test_racing_claims_leave_one_row(writable):
    def insert(client, at):
        for id_ in range(1000, 1040):
            client(INSERT, id_, at)

    for worker in [in_thread(insert, writable.client(), day(-n)) for n in (0, 3, 6, 9)]:
        worker.result(60)
    assert tuple(writable.one(COUNTS)) == (40, 40)

    first, second = writable.client(), writable.client()
    for id_, rolled_back in (2000, False), (2001, True):
        with first.connection.transaction(force_rollback=rolled_back):
            assert first(INSERT, id_, day(-7))
            waiting = in_thread(second, INSERT, id_, day(-2))
            writable.wait_until_blocked()
        assert bool(waiting.result(30)) == rolled_back
    assert tuple(writable.one(COUNTS)) == (42, 42)


def test_one_transaction_that_claims_an_id_again(writable):
    db = writable
    for order in "", "ORDER BY i DESC":
        with db.connection.transaction(force_rollback=True):
            db(f"""
                INSERT INTO app.t (id, at) SELECT 1000 + i % 3, now() - i * interval '1 day'
                FROM generate_series(1, 9) i WHERE app.t_claim(1000 + i % 3) {order}""")
            assert tuple(db.one(COUNTS)) == (3, 3)
    with db.connection.transaction():
        assert db.value("SELECT app.t_claim(1000)")
        with db.connection.transaction(force_rollback=True):
            assert db(INSERT, 1000, day(-4))
        assert db(INSERT, 1000, day(-5))
        assert not db(INSERT, 1000, day(-6))
        db("SELECT app.t_delete(1000)")
        assert db(INSERT, 1000, day(-6))
    assert tuple(db.one("SELECT app.t_claim(NULL), app.t_claim(51)")) == (True, False)


def test_live_rows_and_whatever_could_hide_a_rival(writable):
    db, user = writable, writable.client("reader")
    db.publish(plain(write=True, live=Live("app.tasks", "id")))
    db(
        "INSERT INTO app.tasks VALUES (1000); GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA app TO reader"
    )
    assert_writes_agree(db, [1000], {"n": 1})
    claims = "SELECT app.t_claim(51), app.t_claim(1000), app.t_claim(1001)"
    db("GRANT SELECT (id) ON app.t, app.tasks TO reader")
    for client in db, user:
        assert tuple(client.one(claims)) == (False, False, True)
    for level in "REPEATABLE READ", "SERIALIZABLE":
        db(f"BEGIN ISOLATION LEVEL {level}")
        with pytest.raises(psycopg.errors.InvalidTransactionState, match=level):
            db(claims)
        db("ROLLBACK")
    for table in "app.t", "app.tasks":
        db(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="row-level security"):
            user(claims)
        assert tuple(db.one(claims)) == (False, False, True)
        db(f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY")


def test_a_transaction_holds_at_most_half_the_lock_table(writable):
    db = writable
    slots = [int(db.value(f"SHOW {n}")) for n in ("max_locks_per_transaction", "max_connections")]
    most = slots[0] * slots[1] // 2
    db("BEGIN")
    claim = "SELECT bool_and(app.t_claim(1000 + i)) FROM generate_series(1, $1::int) i"
    assert db.value(claim, most)
    assert db.value(claim, 1)
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match=f"at most {most} claims"):
        db("SELECT app.t_claim(999)")
    db("ROLLBACK")
    assert db.value("SELECT app.t_claim(999)")


def test_an_id_with_no_hash_function(db):
    db("""
        CREATE TABLE app.t (id bit varying, k int) PARTITION BY LIST (k);
        CREATE TABLE app.rest PARTITION OF app.t DEFAULT; INSERT INTO app.t VALUES ('01', 1)
    """)
    db.publish(plain(write=True))
    assert_writes_agree(db, ["01", "1"], {"k": 2})
    claims = "SELECT app.t_claim('01'), app.t_claim('1'), app.t_claim('11'), app.t_claim('1')"
    assert tuple(db.one(claims)) == (False, True, True, False)


def test_an_id_is_claimed_as_the_column_would_store_it(db):
    db("""
        CREATE TABLE app.t (id numeric(10, 2), k int) PARTITION BY LIST (k);
        CREATE TABLE app.rest PARTITION OF app.t DEFAULT
    """)
    db.publish(leafprobe.Config([leafprobe.Table("app.t", "id", write=True)]))
    for _ in range(2):
        db("INSERT INTO app.t SELECT 2.004 WHERE app.t_claim(2.004)")
    assert db.value("SELECT count(*) FROM app.t") == 1


STAGING = """
    CREATE TABLE app.s AS SELECT 1000 + n AS id, n % 2 AS k FROM generate_series(1, 100) n;
    CREATE TABLE app.o AS SELECT n % 2 AS k FROM generate_series(1, 4) n;
    CREATE TABLE parameters AS TABLE app.s;
    CREATE FUNCTION app.is_good(int) RETURNS bool COST 500 LANGUAGE plpgsql AS 'BEGIN RETURN $1 >= 0; END';
    CREATE VIEW app.v AS SELECT s.id FROM app.s JOIN app.o USING (k)
"""
LOAD = "INSERT INTO app.t (at, id) SELECT now(), s.id FROM {} app.t_claim(s.id)"
JOINED = "SELECT s.id FROM app.s JOIN app.o USING (k)"


@pytest.mark.parametrize("sent", ["plainly", "prepared", "in a function"])
def test_a_claim_that_could_be_made_before_a_join_is_refused(writable, sent):
    writable(STAGING)
    statements = [
        LOAD.format("app.s JOIN app.o USING (k) WHERE"),
        LOAD.format("app.s LEFT JOIN app.o ON s.k = o.k WHERE"),
        LOAD.format("app.s JOIN app.o ON s.k = o.k AND"),
        LOAD.format("app.s, app.o WHERE s.k = o.k AND"),
        LOAD.format("(app.s CROSS JOIN app.o) WHERE"),
        LOAD.format("app.s, unnest('{1,2}'::int[]) WHERE"),
        LOAD.format("app.s WHERE k IN (SELECT k FROM app.o) AND"),
        LOAD.format("app.s WHERE EXISTS (SELECT FROM app.o WHERE o.k = s.k) AND"),
        LOAD.format(f"({JOINED}) s WHERE"),
        LOAD.format("app.v s WHERE"),
        LOAD.format("app.s WHERE NOT EXISTS (SELECT FROM app.o WHERE o.k = s.k) AND"),
        LOAD.format("app.s WHERE k IN (TABLE app.o) AND"),
        LOAD.format("app.s WHERE k IN ((SELECT 1) UNION (SELECT 2)) AND"),
        LOAD.format("app.s WHERE k IN (VALUES (1), (2)) AND"),
        LOAD.format("app.s WHERE") + " AND k < (SELECT count(*) FROM app.o WHERE o.k = s.k)",
        f"WITH j AS ({JOINED}) " + LOAD.format("j s WHERE"),
        f"WITH j AS NOT MATERIALIZED ({JOINED}) " + LOAD.format("j s WHERE"),
        "INSERT INTO app.t (at, id) SELECT now(), id FROM (SELECT * FROM app.s WHERE app.t_claim(id)) s JOIN app.o USING (k)",
        "INSERT INTO app.t (at, id) SELECT now(), id FROM app.s, app.o WHERE (s.k = o.k AND app.t_claim(id))",
    ]
    for n, sql in enumerate(statements):
        ways = {"prepared": f"PREPARE p{n} AS {sql}", "in a function": f"DO $$BEGIN {sql}; END$$"}
        if sent == "prepared":
            writable(ways[sent])
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="MATERIALIZED CTE"):
            writable(f"EXECUTE p{n}" if sent == "prepared" else ways.get(sent, sql))


def test_claims_that_follow_their_joins(writable):
    writable(STAGING)
    for sql in [
        LOAD.format("app.s WHERE"),
        LOAD.format("app.s -- no join, here\n WHERE 'a join' <> '' AND k IN (0, 1) AND"),
        LOAD.format("(SELECT id, k FROM app.s ORDER BY k, id) s WHERE"),
        LOAD.format("generate_series(1001, 1100) s (id) WHERE"),
        LOAD.format(
            "(TABLE app.s UNION ALL SELECT id, -1 FROM app.s ORDER BY k) s WHERE app.is_good(k) AND"
        ),
        LOAD.format("parameters s WHERE"),
        LOAD.format("app.s WHERE").replace("now()", "(SELECT now() FROM app.o, app.v LIMIT 1)"),
        "WITH d AS (DELETE FROM app.s USING app.o RETURNING id) " + LOAD.format("d s WHERE"),
        f"WITH j AS MATERIALIZED ({JOINED}) " + LOAD.format("j s WHERE"),
        f"WITH new AS ({LOAD.format('app.s WHERE')} RETURNING id) SELECT FROM app.s LEFT JOIN new USING (id)",
        f"{JOINED}; {LOAD.format('app.s WHERE')} ON CONFLICT DO NOTHING RETURNING id, at",
    ]:
        with writable.connection.transaction(force_rollback=True):
            writable(sql)
            assert tuple(writable.one(COUNTS)) == (100, 100), sql
    one = "INSERT INTO app.t (id, at) SELECT $1, now() FROM app.s, app.o WHERE app.t_claim($1::int)"
    writable(one, 1000)
    assert tuple(writable.one(COUNTS)) == (1, 1)
