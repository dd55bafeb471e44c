"""Every page of the list reader is the parent's."""

import psycopg
import pytest

import leafprobe
from leafprobe import Listing
from tests.changes import CHANGES, REWRITES
from tests.support import bounds, config, day, in_thread, plain, uuid7

BY_KEY, BY_NOTE = config(list=Listing("at")), config(list=Listing("note"))


def assert_pages(db, column, size, table="app.history", scope=(), where="true"):
    expected = db(
        f"SELECT {column}::text, id::text FROM {table} t WHERE {where} ORDER BY t.{column} DESC, t.id DESC"
    )
    marks = ", ".join(f"${n}" for n in range(1, 4 + len(scope)))
    found, last = [], (None, None)
    while page := db(
        f"SELECT {column}::text, id::text FROM {table}_list({marks})", size, *scope, *last
    ):
        assert len(page) == min(size, len(expected) - len(found))
        found += page
        last = page[-1]
    assert found == expected


@pytest.fixture
def ragged(db):
    """Ties across branches and on leaf bounds, NULLs, a gap, and rows beyond both ends."""
    db.history(days=[-5, -4, -2, -1, 0])("CREATE TABLE app.rest PARTITION OF app.a DEFAULT")
    for serial, at in enumerate(
        [None] * 5 + [day(-99), day(-3, 5), day(99), day(-4), day(-4), day(0)]
    ):
        db.add(at, id=uuid7(day(-serial), serial), note=None if serial % 2 else "note")
    for serial in range(20, 26):
        db.add(day(-2), "ab"[serial % 2], uuid7(day(-9), serial))
    return db


@pytest.mark.parametrize("what", [BY_KEY, BY_NOTE], ids=["by the key", "by another column"])
def test_pages_across_ties_and_nulls(ragged, what):
    ragged.publish(what)
    for size in 1, 4, 50, 1000:
        assert_pages(ragged, what.tables[0].list.order_by, size)
    assert leafprobe.verify(ragged.dsn, what)[0].ok


def test_a_null_id_asks_for_the_first_page(ragged):
    ragged.publish(BY_KEY)
    first = ragged("SELECT * FROM app.history_list(9)")
    assert ragged("SELECT * FROM app.history_list(9, $1)", day(-3)) == first


@pytest.mark.parametrize("change", CHANGES)
def test_with_no_new_publication(db, change):
    db.history().publish(BY_KEY)
    assert_pages(db, "at", 30)
    db.client()(CHANGES[change])
    assert_pages(db, "at", 30)


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("what", [BY_KEY, BY_NOTE], ids=["by the key", "by another column"])
def test_a_page_that_waits_behind_a_rewrite_is_whole(db, what, rewrite):
    db.history().publish(what)
    sql = "SELECT id FROM app.history_list(140)"
    writer, reader = db.client(), db.client()
    before = reader(sql)
    with writer.connection.transaction():
        writer(REWRITES[rewrite])
        call = in_thread(reader, sql)
        db.wait_until_blocked()
    assert call.result(30) == before


@pytest.mark.parametrize("size", [-1, 10_001, None])
def test_a_bad_page_size_is_refused(db, size):
    db.history(days=[]).publish(BY_KEY)
    assert (
        db("SELECT * FROM app.history_list(0)") == db("SELECT * FROM app.history_list(10000)") == []
    )
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="0 to 10000 rows"):
        db("SELECT * FROM app.history_list($1)", size)


def test_by_the_key_it_stops_early(db):
    db.history(days=range(-20, 2))
    assert "no usable index on at" in db.publish(BY_KEY).warnings[0]
    leafprobe.index(db.dsn, BY_KEY)
    assert len(db.visited("SELECT * FROM app.history_list(5)")) <= 6
    assert len(db.visited("SELECT * FROM app.history_list(5, $1, $2)", day(-10, 12), uuid7(1))) <= 6


@pytest.mark.parametrize("column", ["at", "n"])
def test_it_merges_the_indexes_and_stops_at_the_limit(db, column):
    db("CREATE TABLE app.t (id int, at timestamptz, n int) PARTITION BY RANGE (at)")
    for n in range(3):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t {bounds(n)}")
    what = plain(list=Listing(column))
    leafprobe.index(db.dsn, what)
    db.publish(what)
    db(
        f"INSERT INTO app.t SELECT i, '{day(0)}'::timestamptz + i * interval '4 s', i % 3 FROM generate_series(1, 60000) i"
    )
    deep = db.one(f"SELECT {column}, id FROM app.t WHERE id = 30001")
    assert db.pages("SELECT * FROM app.t_list(20)") <= 30
    assert db.pages("SELECT * FROM app.t_list(20, $1, $2)", *deep) <= 30


@pytest.mark.parametrize(
    ("type_", "key", "values"),
    [
        ("app.size", "k", ["s", "m", "l", "a"]),
        ("text COLLATE app.human", "k", ["a", "b", "é", "ü"]),
        ("text COLLATE app.human", 'k COLLATE "C"', ["A", "B", "a", "b"]),
        ("bigint", "k", [2**62, 2**62 + 1, 2**62 + 2, 2**63 - 1]),
        ("numeric", "k", ["-1e400", "1.0", "2", "NaN"]),
        ("timestamp", "k", ["-infinity", "0044-03-15 BC", "2026-01-01", "20000-01-01"]),
    ],
)
def test_other_keys_with_a_scope(db, type_, key, values):
    db.human_collation()
    db("CREATE TYPE app.size AS ENUM ('s', 'm', 'l', 'a')")
    db(f"CREATE TABLE app.t (id text, org int, k {type_}) PARTITION BY RANGE ({key})")
    ends = [f"'{value}'" for value in values]
    for n, (low, high) in enumerate(zip(ends, [*ends[1:], "MAXVALUE"], strict=True)):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES FROM ({low}) TO ({high})")
        db(
            f"INSERT INTO app.t SELECT md5({n} || i::text), i % 2, {low} FROM generate_series(1, 6) i"
        )
    what = plain(scope=["org"], list=Listing("k"))
    db.publish(what)
    assert_pages(db, "k", 2, "app.t", [1], "org = 1")
    assert leafprobe.verify(db.dsn, what)[0].ok


def test_verify_catches_a_wrong_page(db):
    db.history().publish(BY_KEY)
    db(
        db.value("SELECT pg_get_functiondef('app.history_list'::regproc)").replace(
            '"at" DESC', '"at"'
        )
    )
    assert {m.reader for m in leafprobe.verify(db.dsn, BY_KEY)[0].mismatches} == {
        "app.history_list"
    }
