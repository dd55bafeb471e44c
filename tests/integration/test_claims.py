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
