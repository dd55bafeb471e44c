"""Packed strays: small, few runs, hiding no row, and in nobody's way."""

import re
from unittest.mock import ANY

import pytest

import leafprobe
from leafprobe.seals import seal as seal_run
from leafprobe.seals.sealer import Sealer
from tests.integration.test_portable import FORGET, REMOVE
from tests.integration.test_seals import objects
from tests.sealed import MISS, OPEN
from tests.support import SEALED, UNKNOWN, day, eventually, in_thread, leaf, uuid4_sql

RANDOM = "SELECT id FROM app.b_m3 WHERE substr(id::text, 15, 1) = '4' LIMIT 1"


def runs(db):
    return db.column("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'm' ORDER BY oid")


def load(db, n, rows=200):
    first = db.value("SELECT count(*) FROM app.history")
    id_ = uuid4_sql(f"{first} + n")
    db(f"INSERT INTO app.history SELECT {id_}, 'b', '{day(n)}' FROM generate_series(1, {rows}) n")


def unarm(db, days=range(-5, 0), rows=200):
    """These directories are due again."""
    for n in days:
        db(f"DROP TRIGGER leafprobe_history_seal ON {leaf('b', n)}")
        load(db, n, rows)


def pack_anew(db):
    unarm(db)
    assert db.seal().ok
    return db


@pytest.fixture
def packed(sealed):
    return pack_anew(sealed)


def assert_all_found(client):
    lost = "SELECT id FROM app.history h WHERE NOT EXISTS (SELECT FROM app.history_lookup(h.id))"
    assert client(lost) == []


def assert_whole(db):
    assert_all_found(db)
    assert db.visited(MISS, UNKNOWN) == OPEN
    assert db.status(SEALED).state == "current"


def test_a_run_is_small_and_names_just_the_leaf(sealed):
    unarm(sealed, rows=20_000)
    before = sealed.value("SELECT pg_current_wal_insert_lsn()::text")
    assert [x.strays for x in sealed.seal().leaves] == [20_001] * 5
    wal = sealed.value("SELECT pg_current_wal_insert_lsn() - $1::pg_lsn", before)
    status = sealed.status(SEALED).seals
    assert (status.strays, len(runs(sealed))) == (100_005, 1)
    # From PostgreSQL 16 on, the server extends a file by up to 64 pages at a time.
    assert status.bytes < 9 * status.strays + 64 * 8192
    assert wal < 30 * status.strays
    assert sealed.visited(MISS, sealed.value(RANDOM)) == {"b_m3"}


@pytest.mark.parametrize(
    "loss",
    [
        "DROP MATERIALIZED VIEW {} CASCADE",
        "REFRESH MATERIALIZED VIEW {} WITH NO DATA",
        "REFRESH MATERIALIZED VIEW {0} WITH NO DATA; REFRESH MATERIALIZED VIEW {0}",
        "ALTER MATERIALIZED VIEW {} RENAME TO x",
        "COMMENT ON MATERIALIZED VIEW {} IS 'theirs'",
        "DROP FUNCTION app.history_seal_feed CASCADE",
    ],
)
def test_a_lost_run_hides_nothing_and_is_made_again(packed, loss):
    id_, (run,) = packed.value(RANDOM), runs(packed)
    assert packed(MISS, id_)
    packed(loss.format(run))
    assert packed(MISS, id_)
    status = packed.status(SEALED)
    assert (status.state, status.seals.sealed) == ("stale", 0)
    assert len(packed.seal().leaves) == 10
    assert len(runs(packed)) == 1
    assert_whole(packed)


def test_a_refresh_reads_no_cursor_of_its_caller(packed):
    """From PostgreSQL 17 on, a role with MAINTAIN can refresh, and that runs as the owner."""
    (run,) = runs(packed)
    packed(f"""
        DECLARE leafprobe_run CURSOR FOR SELECT 0, '{{}}'::int4[], '{{}}'::int2[];
        REFRESH MATERIALIZED VIEW {run}
    """)
    assert_whole(packed)


def test_a_run_that_a_concurrent_refresh_has_emptied_is_made_again(packed):
    (run,) = runs(packed)
    packed(f"""
        ALTER MATERIALIZED VIEW {run} RENAME TO x; REFRESH MATERIALIZED VIEW CONCURRENTLY app.x;
        ALTER MATERIALIZED VIEW app.x RENAME TO {run.removeprefix("app.")}
    """)
    assert_all_found(packed)
    assert len(packed.seal().leaves) == 10
    assert_whole(packed)


def test_no_run_is_dropped_under_a_dump(packed):
    before, dump = runs(packed), packed.client("postgres")
    dump("SET application_name = pg_dump")
    assert set(before) < set(runs(pack_anew(packed)))
    assert_whole(packed)
    dump("RESET application_name")
    packed.seal()
    assert len(runs(packed)) == 1


def test_runs_are_merged_and_retired(sealed, monkeypatch):
    monkeypatch.setattr(seal_run, "_BATCH_LEAVES", 1)
    monkeypatch.setattr(seal_run, "AT_REST", 1)
    monkeypatch.setattr("leafprobe.seals.sealer.AT_REST", 1)
    unarm(sealed)
    sealed.seal()
    (merged,) = runs(sealed)
    assert_whole(sealed)
    sealed("DROP TABLE app.b_m5")
    assert (sealed.seal().forgotten, runs(sealed)) == (0, [merged])
    sealed("DROP TABLE app.b_m4, app.b_m3")
    assert sealed.seal().forgotten == 603
    assert merged not in runs(sealed)
    assert sealed.status(SEALED).seals.strays == 402
    assert_whole(sealed)
    sealed("DROP TABLE app.b_m2, app.b_m1")
    assert (sealed.seal().forgotten, runs(sealed)) == (402, [ANY])
    assert_whole(sealed)


def test_a_sealer_gives_way_to_a_drop(sealed, monkeypatch):
    unarm(sealed)
    build, drops = Sealer._build, []

    def slowly(sealer, *arguments, **keywords):
        if not drops:
            drops.append(
                in_thread(sealed.client(), "SET lock_timeout = '20s'; DROP TABLE app.b_m5")
            )
            sealer.session.execute("SELECT pg_sleep(60)")
        return build(sealer, *arguments, **keywords)

    monkeypatch.setattr(Sealer, "_build", slowly)
    result = sealed.seal()
    drops[0].result(30)
    assert [x.outcome for x in result.leaves] == ["sealed"] * 4
    assert_whole(sealed)


@pytest.mark.parametrize("held", ["app.a_m3", "app.history_seal_fuse"])
def test_unseal_waits_outside_the_queue_and_says_for_whom(sealed, caplog, held):
    idle = sealed.client()
    who = f"process {idle.connection.info.backend_pid} (owner, idle in transaction), which holds {held}"
    with idle.connection.transaction():
        idle(f"TABLE {held}")
        unsealing = in_thread(leafprobe.unseal, sealed.dsn, SEALED)
        eventually(lambda: who in caplog.text)
        sealed("SET lock_timeout = '1ms'")
        for _ in range(15):
            sealed(f"SELECT pg_sleep(0.05); TABLE {held}")
    assert unsealing.result(60)[0].removed


def test_unseal_that_runs_out_of_time_says_for_whom(sealed):
    sealed("BEGIN; TABLE app.history")
    with pytest.raises(leafprobe.LeafprobeError, match=r"gave up .* idle in transaction"):
        leafprobe.unseal(sealed.dsn, SEALED, timeout=5)


@pytest.mark.parametrize("how", ["uninstall", "script"])
def test_runs_are_removed_even_without_their_comments(packed, how):
    packed(f"{FORGET}; COMMENT ON MATERIALIZED VIEW {runs(packed)[0]} IS NULL")
    if how == "script":
        packed(REMOVE)
    else:
        leafprobe.uninstall(packed.dsn, everything=True)
    assert not [
        name
        for (name,) in objects(packed)
        if re.search("seal_(fuse|marks|run|gate|feed|reopen)", name)
    ]
