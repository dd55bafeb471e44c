"""With unique = false, the functions take every row of an id, and take it once."""

import psycopg
import pytest

import leafprobe
from leafprobe import Config, Table
from leafprobe.probing import cover as grouping
from tests.changes import CHANGES, REWRITES, ROW
from tests.support import bounds, day, in_thread, plain, uuid7
from tests.writable import BOTH, assert_rows_agree, assert_writes_agree

MANY = {"id": "run", "prefix": "app.many"}
SEALS = {"unique": False, "write": True, "seal": True, "seal_after": "0s"}


def test_identical_and_late_rows_with_whole_broken_and_no_seals(writable):
    db = writable
    opened = {"t_0", "t_1"}
    assert db.visited("SELECT * FROM app.many_rows(5)") - opened == {"t_m5", "t_m6"}
    assert db.visited("SELECT * FROM app.many_lock(5)") - opened == {"t_m5", "t_m6"}
    steps = [
        "INSERT INTO app.t SELECT * FROM app.t WHERE run = 5",
        f"INSERT INTO app.t VALUES (1, 5, '{day(-11)}'), (1, 5, '{day(-11)}'), (2, 99, '{day(-9)}')",
        "UPDATE app.t SET run = 5 WHERE id = 20",
        f"ALTER TABLE app.t_m8 DISABLE TRIGGER USER; INSERT INTO app.t VALUES (3, 5, '{day(-8)}')",
        "CREATE TABLE app.x PARTITION OF app.t DEFAULT; INSERT INTO app.t VALUES (4, 5), (4, 5)",
        f"DROP TABLE app.t_m6; INSERT INTO app.t VALUES (5, 5, '{day(-6)}')",
    ]
    for step in steps:
        db.client()(step)
        assert_rows_agree(db, [5, 6, 99, 1000, None])
        assert_writes_agree(db, [5, 1000, None], {"at": day(-1)}, **MANY)
    leafprobe.unseal(db.dsn, BOTH)
    assert_rows_agree(db, [5, 6, 99, 1000, None])
    assert_writes_agree(db, [5, 99], {"at": day(-1)}, **MANY)
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="at most 100000 ids"):
        db("SELECT app.many_rows_many(array_fill(1, '{100001}'))")


def test_a_million_rows_to_one_id_spill(writable):
    db = writable
    db("DROP INDEX app.t_id_idx")
    db(f"INSERT INTO app.t_0 (run, at) SELECT 5, '{day(0)}' FROM generate_series(1, 999996)")
    db("SET work_mem = '64kB'")
    explain = "EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) SELECT * FROM app.many_rows(5)"
    plan = db.value(explain)[0]["Plan"]
    assert plan["Actual Rows"] == 1_000_000
    assert plan["Temp Written Blocks"] > 1000


def test_probes_that_overlap(db, monkeypatch):
    """Thin lanes share probes, which also reach into the full lane, and into both DEFAULTs."""
    monkeypatch.setattr(grouping, "FEW_PROBES", 2)
    db("""
        CREATE TABLE app.t (run int, lane int, at timestamptz, n int) PARTITION BY LIST (lane);
        CREATE INDEX ON app.t (run); CREATE TABLE app.rest PARTITION OF app.t DEFAULT
    """)
    for lane in range(8):
        db(
            f"CREATE TABLE app.l{lane} PARTITION OF app.t FOR VALUES IN ({lane}) PARTITION BY RANGE (at)"
        )
        for n in range(-3, 1):
            db(f"CREATE TABLE app.l{lane}_{-n} PARTITION OF app.l{lane} {bounds(n)}")
    db(f"""
        CREATE TABLE app.l0_rest PARTITION OF app.l0 DEFAULT;
        INSERT INTO app.t SELECT (lane + n) % 5, lane, '{day(0, 1)}'::timestamptz - n * interval '24h'
        FROM generate_series(0, 8) lane, generate_series(0, 3) n,
            generate_series(1, CASE lane WHEN 0 THEN 20 ELSE 2 END);
        INSERT INTO app.t VALUES (1, 0, NULL), (1, NULL, NULL), (1, NULL, NULL); ANALYZE app.t
    """)
    what = plain(id="run", prefix="many", **SEALS)
    assert db.seal(what).ok
    assert any(probe.pooled for probe in db.script(what).plan.probes)
    assert_rows_agree(db, range(6))
    assert_writes_agree(db, [1, 2], {"n": 1}, **MANY)


@pytest.fixture
def history(sealed):
    """The shared history table, in which ROW's id has four rows in three leaves."""
    for at, class_ in (day(-3, 5), "a"), (day(-5), "a"), (day(0), "b"):
        sealed.add(at, class_, id=ROW)
    assert sealed.seal(Config([Table("app.history", "id", "many", **SEALS)])).ok
    return sealed


def test_with_no_new_publication(history):
    ids = [ROW, uuid7(day(7, 1)), uuid7(day(-3))]
    for change in CHANGES.values():
        # A detach that is CONCURRENTLY cannot be rolled back, so it comes last.
        if "CONCURRENTLY" not in change:
            assert_rows_agree(history, ids, "app.history", "id")
            with history.connection.transaction(force_rollback=True):
                history(change)
                assert_rows_agree(history, ids, "app.history", "id")
                assert_writes_agree(
                    history, ids[:2], {"note": "n"}, "app.history", prefix="app.many"
                )
    history.client()(CHANGES["leaf detached concurrently"])
    assert_rows_agree(history, ids, "app.history", "id")


def test_a_call_that_waits_behind_a_rewrite_finds_every_row(history):
    calls = ["rows($1)", "rows_many(ARRAY[$1::uuid])", "lock($1, 'share')"]
    readers = {f"SELECT * FROM app.many_{call}": history.client() for call in calls}
    rewrites = [REWRITES[name] for name in ("reload", "rewrite", "swap")]
    # An open leaf, a sealed one, and then the same with no seal left to trust.
    rewrites = [REWRITES["reload"].replace("a_m3", "b_0"), *rewrites]
    rewrites += [REWRITES["merge"].replace("app.a_m3", "app.copy")]
    rewrites += [REWRITES["reload"].replace("a_m3", "both")]
    for rewrite in rewrites:
        for call, reader in readers.items():
            assert len(reader(call, ROW)) == 4
        writer = history.client()
        with writer.connection.transaction():
            writer(rewrite)
            waiting = [in_thread(reader, call, ROW) for call, reader in readers.items()]
            history.wait_until_blocked(len(calls))
        assert [len(call.result(30)) for call in waiting] == [4] * len(calls), rewrite
