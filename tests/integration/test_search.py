"""The one search is exact for ids that repeat, safe under DDL, and keeps few locks."""

from dataclasses import replace

import psycopg
import pytest

import leafprobe
from leafprobe import Config, ConfigError, Listing, Table
from leafprobe.codegen.kinds import MOST_HELD
from tests.support import UNKNOWN, bounds, day, in_thread, leaf, plain, uuid4, uuid4_sql
from tests.writable import assert_rows_agree, assert_writes_agree, outcome, statements

ONE = Table("app.t", "id", write=True, list=Listing("at"), seal_after="0s")
MANY = Table("app.t", "id", "many", unique=False, write=True, seal_after="0s")
READS = [
    "t_detail($1)",
    "t_detail_many(ARRAY[$1::int])",
    "many_rows($1)",
    "many_rows_many(ARRAY[$1::int])",
]
WRITES = ["t_lock($1)", "many_lock($1)", "t_update($1, '{\"n\": 1}')"]
SEALING = pytest.mark.parametrize("seal", [False, True], ids=["unsealed", "sealed"])


def build(db, days=range(-6, 1), classes="ab", seal=False, **options):
    """Each leaf has 40 ids, which go up with the day."""
    db("""
        CREATE TABLE app.t (id int, class text, at timestamptz, n int, note text) PARTITION BY LIST (class);
        CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (at, id)
    """)
    for k, name in enumerate(classes):
        branch(db, name, days)
        db(f"""
            INSERT INTO app.t SELECT 1000 * (d + 500) + 40 * {k} + i, '{name}', '{day(0, 1)}'::timestamptz + d * interval '24h', 0, 'x'
            FROM generate_series({days[0]}, {days[-1]}) d, generate_series(0, 39) i
        """)
    db("ANALYZE app.t")
    what = Config([replace(ONE, seal=seal, **options), replace(MANY, seal=seal)])
    (leafprobe.seal if seal else leafprobe.publish)(db.dsn, what)
    return what


def branch(db, name, days, parent="app.t"):
    db(
        f"CREATE TABLE app.{name} PARTITION OF {parent} FOR VALUES IN ('{name}') PARTITION BY RANGE (at)"
    )
    for n in days:
        db(f"CREATE TABLE {leaf(name, n)} PARTITION OF app.{name} {bounds(n)}")


def id_on(n):
    return 1000 * (n + 500) + 5


def repeat(db, id_, *places):
    for name, at in places:
        db("INSERT INTO app.t VALUES ($1, $2, $3)", id_, name, at)


@SEALING
def test_a_write_takes_every_row_of_an_id(db, seal):
    what = build(db, seal=seal)
    repeat(db, id_on(-3), ("a", day(-3, 9)), ("b", day(-5)))
    for _ in range(1 + seal):
        assert len(db("SELECT * FROM app.t_lock($1)", id_on(-3))) == 3
        assert_writes_agree(db, [id_on(-3), 7], {"note": "y"})
        call, sql = statements(range(id_on(-3) - 9, id_on(-3) + 9), {})["delete_many"]
        assert outcome(db, call) == outcome(db, sql)
        if seal:
            leafprobe.seal(db.dsn, what)
            assert len(db.visited("SELECT * FROM app.t_lock($1)", id_on(-3))) <= 6


def test_with_unique_true_a_write_takes_all_the_rows_of_one_leaf(db):
    build(db, unique=True)
    repeat(db, id_on(-3), ("a", day(-3, 9)), ("b", day(-5)))
    assert db.column("SELECT class FROM app.t_delete($1)", id_on(-3)) == ["a", "a"]
    assert len(db.visited("SELECT * FROM app.t_lock($1)", id_on(-2))) == 1


def test_publish_says_how_to_make_writes_quick(db):
    what = build(db)
    (warning,) = db.publish(Config(what.tables[:1]), force=True).warnings
    assert "seal = true" in warning
    assert "unique = true" in warning
    assert db.publish(Config([replace(what.tables[0], unique=True)])).warnings == ()


def test_a_first_publication_refuses_ids_that_repeat(db, monkeypatch):
    db(
        "CREATE TABLE app.t (id uuid, plan int, at timestamptz) PARTITION BY RANGE (at); CREATE INDEX ON app.t (id)"
    )
    for n in range(-39, 1):
        db(f"CREATE TABLE {leaf('t', n)} PARTITION OF app.t {bounds(n)}")
    db(f"""
        INSERT INTO app.t SELECT md5('e' || g)::uuid, p, '{day(0)}'::timestamptz - (g - 1) / 200 * interval '24h'
        FROM generate_series(1, 8000) g, generate_series(1, 2) p WHERE p = 1 OR g % 25 = 0; ANALYZE app.t
    """)
    for command in db.publish, db.seal:
        with pytest.raises(ConfigError, match=r"(?s)ids repeat.*unique = false.*unique = true"):
            command(plain(seal=True))
    with monkeypatch.context() as patch:
        patch.delattr("leafprobe.readers.prepare.route_hits")  # which could use up the time
        with pytest.raises(ConfigError, match="ids repeat"):
            db.publish(plain())
    assert db.functions() == db("SELECT 1 FROM pg_trigger") == []
    assert db.publish(plain(unique=True)).outcome == "published"
    # Programs rely on it by now.
    assert "ids repeat" in " ".join(db.publish(plain()).warnings)


@SEALING
@pytest.mark.parametrize("under", ["the root", "a branch", "a new branch", "a new branch's branch"])
@pytest.mark.parametrize("level", ["read committed", "repeatable read"])
def test_a_leaf_that_is_attached_while_a_miss_is_planned(db, seal, under, level):
    """The planner has been through that branch when it comes to the locked leaf."""
    build(db, classes="bc", seal=seal)
    if under == "a new branch":
        branch(db, "a", [-1])
    elif under == "a new branch's branch":
        db("CREATE TABLE app.top PARTITION OF app.t FOR VALUES IN ('a') PARTITION BY LIST (class)")
        branch(db, "a", [-1], "app.top")
    name = {"the root": "d", "a branch": "b"}.get(under, "a")
    parent, bound = ("app.t", "FOR VALUES IN ('d')") if name == "d" else (f"app.{name}", bounds(1))
    db("CREATE TABLE app.x (LIKE app.t INCLUDING ALL)")
    calls = [f"SELECT id FROM app.{call}" for call in (*READS, *WRITES, "t_list(1) WHERE id = $1")]
    holder, readers = db.client(), [db.client() for _ in calls]
    with holder.connection.transaction():
        holder("LOCK app.c_0")
        waiting = []
        for reader, call in zip(readers, calls, strict=True):
            reader(f"SET default_transaction_isolation = '{level}'")
            waiting.append(in_thread(reader, call, 7))
        db.wait_until_blocked(len(calls))
        db(f"ALTER TABLE {parent} ATTACH PARTITION app.x {bound}")
    assert [call.result(30) for call in waiting] == [[]] * len(calls)
    repeat(db, 7, (name, day(1)))
    assert [reader.column(call, 7) for reader, call in zip(readers, calls, strict=True)] == [
        [7]
    ] * len(calls)


@SEALING
@pytest.mark.parametrize("connection", ["cold", "warm"])
def test_a_table_that_is_swapped_in_gives_no_exchanged_values(db, seal, connection):
    build(db, seal=seal)
    calls = [
        f"SELECT class, note FROM app.{call}"
        for call in (*READS, *WRITES, "t_list(999) WHERE id = $1")
    ]
    reader = db.client()
    for call in calls if connection == "warm" else ():
        assert reader(call, id_on(0)) == [("a", "x")]
    db("UPDATE app.t SET n = 0")
    db("""
        CREATE TABLE app.u (id int, note text, at timestamptz, n int, class text) PARTITION BY LIST (class);
        CREATE TABLE app.all_of_u PARTITION OF app.u DEFAULT;
        INSERT INTO app.u SELECT id, note, at, n, class FROM app.t;
        ALTER TABLE app.t RENAME TO former; ALTER TABLE app.u RENAME TO t
    """)
    for call in calls:
        with pytest.raises(psycopg.errors.ProgrammingError):
            reader(call, id_on(0))
    assert db.value("SELECT max(n) FROM app.t") == 0


@SEALING
@pytest.mark.parametrize("connection", ["cold", "warm"])
@pytest.mark.parametrize("when", ["waiting", "in an open transaction"])
def test_a_call_behind_a_new_column_gets_the_columns_that_it_knows(db, seal, connection, when):
    build(db, seal=seal)
    db("ALTER TABLE app.t ADD gone int; ALTER TABLE app.t DROP gone")
    calls = [
        f"SELECT * FROM app.{call}" for call in (*READS, *WRITES[:2], "t_list(999) WHERE id = $1")
    ]
    readers, expected = (
        [db.client() for _ in calls],
        db.one("SELECT * FROM app.t WHERE id = $1", id_on(0)),
    )
    for reader, call in zip(readers, calls, strict=True):
        reader(call if connection == "warm" else "SELECT (NULL::app.t).id, $1::int", id_on(0))
        reader("SELECT" if when == "waiting" else "BEGIN")
    with db.connection.transaction():
        db("ALTER TABLE app.t ADD extra text DEFAULT 'new', ADD more int")
        if when == "waiting":
            waiting = [in_thread(r, call, id_on(0)) for r, call in zip(readers, calls, strict=True)]
            db.wait_until_blocked(len(calls))
    for n, reader in enumerate(readers):
        (row,) = waiting[n].result(30) if when == "waiting" else reader(calls[n], id_on(0))
        assert tuple(row) in (tuple(expected), (*expected, "new", None))
        reader.connection.rollback()


@pytest.mark.parametrize("connection", ["cold", "warm"])
def test_a_call_behind_a_replaced_column_gives_no_shifted_values(db, connection):
    build(db, seal=True)
    db("ALTER TABLE app.t ADD later text DEFAULT 'later'")
    calls = [
        f"SELECT * FROM app.{call}" for call in (*READS, *WRITES[:2], "t_list(999) WHERE id = $1")
    ]
    readers = [db.client() for _ in calls]
    for reader, call in zip(readers, calls, strict=True):
        reader(call if connection == "warm" else "SELECT (NULL::app.t).id, $1::int", id_on(0))
    with db.connection.transaction():
        db("ALTER TABLE app.t DROP note, ADD extra text DEFAULT 'extra'")
        waiting = [in_thread(r, call, id_on(0)) for r, call in zip(readers, calls, strict=True)]
        db.wait_until_blocked(len(calls))
    for result, reader, call in zip(waiting, readers, calls, strict=True):
        if error := result.exception(30):
            assert "was dropped during this statement" in str(error)
        else:
            assert result.result()[0].later == "later"
        assert reader.one(call, id_on(0))[-2:] == ("later", "extra")


@SEALING
def test_a_batch_keeps_only_the_locks_of_its_hits(db, seal):
    build(db, range(-70, 1), seal=seal)
    db("DELETE FROM app.t WHERE id % 1000 = 5")
    ids = [id_on(n) for n in range(-70, 0)]
    for call in "t_detail_many", "many_rows_many":
        assert db.locks(f"SELECT * FROM app.{call}($1::int[])", ids) <= 120


def test_calls_behind_and_after_a_drop_visit_few_leaves(db):
    build(db, range(-30, 1), seal=True)
    calls = [f"SELECT * FROM app.{call}" for call in (*READS, *WRITES, "t_lookup($1)")]
    readers = [db.client() for _ in calls]
    for reader, call in zip(readers, calls, strict=True):
        reader(call, 7)
    with db.connection.transaction():
        db("DROP TABLE app.a_m30")
        waiting = [
            in_thread(r.visited_once, call, 7) for r, call in zip(readers, calls, strict=True)
        ]
        db.wait_until_blocked(len(calls))
    assert max(len(call.result(30)) for call in waiting) <= 16
    assert len(db.visited("SELECT * FROM app.t_lock($1)", id_on(-9))) <= 16
    for call in "t_detail_many", "many_rows_many":
        assert len(db.visited(f"SELECT * FROM app.{call}($1::int[])", list(range(40)))) <= 16


@pytest.mark.parametrize("key", ["RANGE", "LIST"])
def test_a_sweep_gives_its_locks_back(db, key):
    db(
        f"CREATE TABLE app.t (id uuid, k int) PARTITION BY {key} (k); CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (k)"
    )
    for n in range(150):
        bound = f"FROM ({n}) TO ({n + 1})" if key == "RANGE" else f"IN ({n})"
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES {bound}")
    db(f"INSERT INTO app.t SELECT {uuid4_sql('n')}, n / 2 FROM generate_series(0, 299) n")
    leafprobe.publish(
        db.dsn, Config([Table("app.t", "id"), Table("app.t", "id", "many", unique=False)])
    )
    assert len(db.script(plain()).plan.slices) > 9
    absent = "ARRAY(SELECT md5($1::uuid::text || n)::uuid FROM generate_series(1, 9) n)"
    for call in (
        "t_lookup($1)",
        "many_rows($1)",
        f"t_detail_many({absent})",
        f"many_rows_many({absent})",
    ):
        cold = db.client()
        cold("BEGIN")
        assert len(cold.visited_once(f"SELECT * FROM app.{call}", UNKNOWN)) == 150
        assert cold.value("SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()") <= 120
        cold("COMMIT")
    db(
        f"CREATE TABLE app.rest PARTITION OF app.t DEFAULT; INSERT INTO app.t VALUES ('{uuid4(1)}', NULL), ('{uuid4(2)}', 999)"
    )
    assert db.value("SELECT count(*) FROM app.t, app.t_detail(t.id), app.many_rows(t.id)") == 302


@SEALING
def test_an_id_with_more_rows_than_the_search_holds(db, seal):
    what = build(db, seal=seal)
    db(f"""
        INSERT INTO app.t SELECT 7, 'a', '{day(0)}'::timestamptz - i % 3 * interval '24h' FROM generate_series(1, {MOST_HELD + 1}) i;
        INSERT INTO app.t SELECT 8, 'b', '{day(-4)}' FROM generate_series(1, {3 * MOST_HELD})
    """)
    (leafprobe.seal if seal else leafprobe.publish)(db.dsn, what)
    assert_rows_agree(db, [7, 8, 9, id_on(-1)], id="id")


def test_lookups_read_no_large_value_that_they_do_not_return(db):
    build(db)
    db(
        "UPDATE app.t SET note = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 30000) i) WHERE id = $1",
        id_on(-2),
    )
    for call in "t_lookup($1)", "t_provenance($1)":
        assert db.pages(f"SELECT * FROM app.{call}", id_on(-2)) < 20


@SEALING
def test_columns_that_are_named_like_the_variables(db, seal):
    build(db, seal=seal)
    names = "v_count v_probe v_hit v_hits v_next v_ids v_left v_row v_rows v_pins whole leaf stage found n_ seen"
    db("ALTER TABLE app.t " + ", ".join(f"ADD {name} text DEFAULT 'x'" for name in names.split()))
    assert db.where(id_on(0), prefix="app.t").probes == 1
    ids = list(range(id_on(0) - 5, id_on(0) + 70))
    assert len(db("SELECT * FROM app.t_detail_many($1::int[])", ids)) == 75
    assert_rows_agree(db, ids[:9], id="id")
    assert len(db("SELECT * FROM app.t_delete_many($1::int[])", ids)) == 75


def test_a_call_outlasts_a_publication_that_has_fewer_parts(db):
    what = build(db, range(-40, 1))
    reader = db.client()
    with db.connection.transaction():
        db("DROP TABLE app.b")
        call = in_thread(reader, "SELECT id FROM app.t_detail($1)", 7)
        db.wait_until_blocked()
        repeat(db, 7, ("a", day(-9)))
        leafprobe.publish(db.connection, what)
    assert len(call.result(30)) <= 1
    spare = "SELECT to_regproc('app.t_probes_3') IS NOT NULL"
    assert (db.value(spare), db.status(what).state) == (True, "current")
    leafprobe.publish(db.dsn, what, force=True)
    assert not db.value(spare)


def test_a_batch_of_writes_behind_a_rewrite_of_an_open_leaf(db):
    build(db, seal=True)
    repeat_on = [(id_, day(0, 2)) for id_ in range(900_001, 900_010)]
    for id_, at in repeat_on:
        repeat(db, id_, ("a", at))
    with db.connection.transaction():
        db("ALTER TABLE app.a_0 SET UNLOGGED")
        ids = [id_ for id_, _ in repeat_on]
        call = in_thread(db.client(), "SELECT id FROM app.t_delete_many($1::int[])", ids)
        db.wait_until_blocked()
    assert len(call.result(30)) == 9


@pytest.mark.parametrize(
    "call", ["t_detail($1)", "many_rows($1)", "many_rows_many(ARRAY[$1::int, 1, 2, 3, 4, 5])"]
)
def test_a_sweep_keeps_the_lock_on_a_leaf_whose_row_it_returns(db, call):
    build(db, range(-30, 1))
    repeat(db, 999_999, ("b", day(-25)))
    reader = db.client()
    with reader.connection.transaction():
        assert reader.column(f"SELECT id FROM app.{call}", 999_999) == [999_999]
        with pytest.raises(psycopg.errors.LockNotAvailable), db.connection.transaction():
            db("LOCK app.b_m25 NOWAIT")
