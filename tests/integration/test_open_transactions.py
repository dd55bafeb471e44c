"""Partitions that come and go while the caller's transaction is open."""

import psycopg
import pytest

from leafprobe import Listing
from tests.changes import CALLS, ROW
from tests.support import bounds, config, day, half_detach, in_thread, uuid7

NEW = uuid7(day(7, 1))
READS = [f"SELECT 1 FROM {call}" for call in CALLS]
PAGE = "SELECT id FROM app.history_list(1000)"
DETACH = "ALTER TABLE app.a DETACH PARTITION app.a_m3"


@pytest.fixture(params=["unsealed", "sealed"])
def listed(db, request):
    what = config(seal=request.param == "sealed", seal_after="0s", list=Listing("at"))
    db.history(range(-4, 1))
    (db.seal if request.param == "sealed" else db.publish)(what)
    return db


def warm(db, sql, *values):
    """In an open transaction that already holds every lock which the statement takes."""
    client = db.client()
    client.connection.prepare_threshold = 0
    client("BEGIN")
    for _ in range(7):
        client(sql, *values, prepare=True)
    return client


def test_a_leaf_that_is_attached_meanwhile_is_read(listed):
    listed(
        f"CREATE TABLE app.x AS SELECT '{NEW}'::uuid AS id, class, '{day(7)}'::timestamptz AS at, note FROM app.a_0 LIMIT 1"
    )
    readers = {sql: warm(listed, sql, NEW) for sql in READS}
    pager = warm(listed, PAGE)
    listed(f"ALTER TABLE app.a ATTACH PARTITION app.x {bounds(7)}")
    assert [len(client(sql, NEW, prepare=True)) for sql, client in readers.items()] == [1] * 5
    assert pager(PAGE, prepare=True)[0].id == NEW


def test_a_leaf_that_is_being_detached_is_no_longer_read(listed):
    readers = {sql: warm(listed, sql, ROW) for sql in READS}
    detaching = in_thread(listed.client(), f"{DETACH} CONCURRENTLY")
    listed.wait_until_blocked()
    for sql, client in readers.items():
        assert client(sql, ROW, prepare=True) == []
        assert client("SELECT 1 FROM app.history WHERE id = $1", ROW) == []
        client("COMMIT")
    detaching.result(30)


@pytest.mark.parametrize("source", ["app.history WHERE id = $1", "app.history_detail($1)"])
@pytest.mark.parametrize("old", ["snapshot", "plan"])
def test_finalize_can_deadlock_with_the_parent_query_as_with_a_reader(published, source, old):
    """It locks the leaf and then waits for snapshots, and a plan from before the detach wants the leaf."""
    sql, reader = f"SELECT 1 FROM {source}", published.client("postgres")
    reader.connection.prepare_threshold = 5
    reader("SET plan_cache_mode = force_generic_plan; SET deadlock_timeout = '10ms'")
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    half_detach(published, "app.a_m3")
    if old == "plan":
        reader(sql, ROW, prepare=True)
        reader("COMMIT")
        reader("BEGIN ISOLATION LEVEL REPEATABLE READ")
        reader("SELECT 1")
    finalizer = published.client("postgres")
    finalizer("SET deadlock_timeout = '1h'")  # so that the reader is the one to find it
    finalizing = in_thread(finalizer, f"{DETACH} FINALIZE")
    published.wait_until_blocked()
    with pytest.raises(psycopg.errors.DeadlockDetected):
        reader(sql, ROW, prepare=True)
    reader("ROLLBACK")
    finalizing.result(30)


def test_finalize_is_safe_once_old_snapshots_and_plans_have_gone(published):
    reader = published.client()
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    half_detach(published, "app.a_m3")
    assert reader("SELECT 1 FROM app.history_detail($1)", ROW)
    reader("COMMIT")
    published("ALTER TABLE ONLY app.a ALTER at SET STATISTICS -1")
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    finalizing = in_thread(published.client(), f"{DETACH} FINALIZE")
    published.wait_until_blocked()
    assert reader("SELECT 1 FROM app.history_detail($1)", ROW) == []
    reader("COMMIT")
    finalizing.result(30)
