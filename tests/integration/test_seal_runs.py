"""Packed strays: small, few runs, hiding no row, and in nobody's way."""

import dataclasses
import uuid

import psycopg
import pytest

import leafprobe
from leafprobe.catalog import seals as catalog_seals
from leafprobe.seals import clearing, leaves, merging
from leafprobe.seals import run as seal_run
from leafprobe.seals.packing import Packer
from tests.integration.test_portable import FORGET, REMOVE
from tests.integration.test_seal_writes import AT, INSERT, MISS, OPEN, STRAY, old_snapshot
from tests.integration.test_seals import objects
from tests.support import SEALED, day, eventually, in_thread, leaf

FIND = "SELECT app.history_strays_find(hash_array_extended(ARRAY[$1::uuid], 0))"
ROWS = "SELECT count(hash) FROM app.history_strays"
RANDOM = "SELECT id FROM app.b_m3 WHERE substr(id::text, 15, 1) = '4' LIMIT 1"
LATE = INSERT.replace("'a'", "'b'")


def runs(db):
    return db.column("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'm' ORDER BY oid")


def load(db, n, rows=200):
    db(
        f"INSERT INTO app.history SELECT gen_random_uuid(), 'b', '{day(n)}' FROM generate_series(1, {rows})"
    )


def unarm(db, days=range(-5, 0), rows=200):
    """These directories are due again, and too large for plain rows."""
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


def killed(*_):
    raise KeyboardInterrupt


def assert_all_found(client):
    lost = "SELECT id FROM app.history h WHERE NOT EXISTS (SELECT FROM app.history_lookup(h.id))"
    assert client(lost) == []


def assert_whole(db):
    assert_all_found(db)
    assert db.visited(MISS, uuid.uuid4()) == OPEN
    assert db.status(SEALED).state == "current"


def test_a_run_is_small_and_names_just_the_leaf(sealed):
    unarm(sealed, rows=20_000)
    before = sealed.value("SELECT pg_current_wal_insert_lsn()::text")
    assert [x.strays for x in sealed.seal().leaves] == [20_001] * 5
    wal = sealed.value("SELECT pg_current_wal_insert_lsn() - $1::pg_lsn", before)
    status = sealed.status(SEALED).seals
    assert (status.strays, len(runs(sealed)), sealed.value(ROWS)) == (100_005, 1, 0)
    # From PostgreSQL 16 on, the server extends a file by up to 64 pages at a time.
    assert status.bytes < 9 * status.strays + 64 * 8192
    assert wal < 30 * status.strays
    assert sealed.visited(MISS, sealed.value(RANDOM)) == {"b_m3"}


@pytest.mark.parametrize(
    "loss",
    [
        "DROP MATERIALIZED VIEW {}",
        "REFRESH MATERIALIZED VIEW {}",
        "REFRESH MATERIALIZED VIEW {} WITH NO DATA",
        "ALTER MATERIALIZED VIEW {} RENAME TO x",
        "DROP FUNCTION app.history_strays_feed CASCADE",
        "TRUNCATE app.history_strays",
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


def test_a_warm_reader_trusts_no_seal_while_they_are_filled_again(sealed, monkeypatch):
    """The loss of a run discards no plan of the check."""
    load(sealed, -3, 2000)
    sealed.seal()
    reader, (run,) = sealed.client(), runs(sealed)
    for _ in range(7):
        assert reader(MISS, uuid.uuid4()) == []
    sealed(f"REFRESH MATERIALIZED VIEW {run}")
    monkeypatch.setattr(Packer, "pack", killed)
    with pytest.raises(KeyboardInterrupt):
        sealed.seal()
    assert reader(MISS, sealed.value(RANDOM))


def test_a_lost_run_is_made_again_while_published_strays_are_in_use(packed, monkeypatch):
    monkeypatch.setattr(clearing, "_MOST_COMPARED", 0)
    packed.client("postgres")("CREATE PUBLICATION p FOR ALL TABLES")
    packed(f"REFRESH MATERIALIZED VIEW {runs(packed)[0]}")
    packed.client()("BEGIN; LOCK app.history_strays IN ACCESS SHARE MODE")
    assert len(packed.seal(timeout=60).leaves) == 10
    assert_whole(packed)


def test_a_refresh_reads_no_cursor_of_its_caller(packed):
    """From PostgreSQL 17 on, a role with MAINTAIN can refresh, and that runs as the owner."""
    (run,) = runs(packed)
    packed(f"""
        DECLARE leafprobe_run CURSOR FOR SELECT 0, '{{}}'::int4[], '{{}}'::int2[];
        REFRESH MATERIALIZED VIEW {run}
    """)
    assert packed(f"TABLE {run}") == []


def test_a_body_vouches_only_for_the_runs_that_the_snapshot_knows(sealed):
    source = "SELECT pg_get_functiondef('app.history_strays_find'::regproc)"
    bodies = []
    for n in -5, -4:
        bodies.append(sealed.value(source))
        unarm(sealed, [n])
        reader = old_snapshot(sealed)
        sealed.seal()
        assert (sealed.value(FIND, STRAY), reader.value(FIND, STRAY)) == ([], None)
        assert_all_found(reader)
        reader("COMMIT")
    for body in bodies:
        sealed(body)
        assert sealed.value(FIND, STRAY) is None


def test_runs_are_merged_and_retired(sealed, monkeypatch):
    monkeypatch.setattr(seal_run, "_BATCH_LEAVES", 1)
    monkeypatch.setattr(merging, "AT_REST", 1)
    unarm(sealed)
    sealed.seal()
    (merged,) = runs(sealed)
    assert_whole(sealed)
    sealed("DROP TABLE app.b_m5")
    assert (sealed.seal().forgotten, runs(sealed)) == (201, [merged])
    sealed("DROP TABLE app.b_m4, app.b_m3")
    assert sealed.seal().forgotten == 402
    assert merged not in runs(sealed)
    assert sealed.status(SEALED).seals.strays == 402
    assert_whole(sealed)
    sealed("DROP TABLE app.b_m2, app.b_m1")
    assert (sealed.seal().forgotten, runs(sealed)) == (402, [])
    assert_whole(sealed)


@pytest.mark.parametrize("times", [100, 11_000])
def test_late_strays_are_folded_but_for_one_in_flight(sealed, times):
    sealed(
        f"INSERT INTO app.history SELECT '{STRAY}', 'b', '{AT}' FROM generate_series(1, {times})"
    )
    sealed("DELETE FROM app.history WHERE id = $1", STRAY)
    writer, other = sealed.client(), uuid.uuid4()
    build = Packer._build

    def then_write(*arguments, **keywords):
        run = build(*arguments, **keywords)
        writer(LATE.replace(str(STRAY), str(other)))
        return run

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Packer, "_build", then_write)
        sealed.seal()
    assert sealed.value(ROWS) == len(sealed.value(FIND, STRAY)) == 1
    assert sealed.status(SEALED).seals.bytes < 200_000
    assert_whole(sealed)


def test_inherited_seals_are_made_anew_in_steps(sealed, monkeypatch):
    for n in range(-5, 0):
        load(sealed, n)
    triggers, switch = catalog_seals.triggers, Packer._switch
    old = set(sealed.column("SELECT xmin::text::int8 FROM pg_trigger"))

    def as_inherited(*arguments, **keywords):
        found = triggers(*arguments, **keywords)
        return [dataclasses.replace(seal, inherited=seal.armed in old) for seal in found]

    def killed_at_the_second(self, parts, *rest):
        switch(self, parts, *rest)
        if parts.runs:
            raise KeyboardInterrupt

    monkeypatch.setattr(catalog_seals, "triggers", as_inherited)
    monkeypatch.setattr(seal_run, "_BATCH_LEAVES", 4)
    monkeypatch.setattr(seal_run, "_PUBLISH_EVERY", 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Packer, "_switch", killed_at_the_second)
        with pytest.raises(KeyboardInterrupt):
            sealed.seal()
    assert_all_found(sealed)
    assert len(sealed.visited(MISS, uuid.uuid4()) - OPEN) <= 4
    assert len(runs(sealed)) == 1
    assert sealed.seal().forgotten == 1005
    assert sealed.value(ROWS) == 0
    assert_whole(sealed)


def test_a_sealer_gives_way_to_a_drop(sealed, monkeypatch):
    unarm(sealed)
    build, drops = Packer._build, []

    def slowly(self, *arguments, **keywords):
        if not drops:
            drops.append(
                in_thread(sealed.client(), "SET lock_timeout = '20s'; DROP TABLE app.b_m5")
            )
            self.sealer.session.execute("SELECT pg_sleep(60)")
        return build(self, *arguments, **keywords)

    monkeypatch.setattr(Packer, "_build", slowly)
    result = sealed.seal()
    drops[0].result(30)
    assert [x.outcome for x in result.leaves] == ["sealed"] * 4
    assert_whole(sealed)


@pytest.mark.parametrize("held", ["app.a_m3", "app.history_strays"])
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
        leafprobe.unseal(sealed.dsn, SEALED, timeout=2)


def test_a_run_is_its_owners_alone(sealed):
    admin = sealed.client("postgres")
    admin("""
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO reader;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO reader; GRANT USAGE ON SCHEMA app TO reader
    """)
    unarm(sealed)
    leafprobe.seal(admin.dsn, SEALED)
    (run,) = runs(sealed)
    for sql in f"TABLE {run}", "SELECT app.history_strays_feed('x')":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            sealed.client("reader")(sql)
    assert_whole(sealed)
    sealed(f"GRANT SELECT ON {run} TO other")
    assert sealed.status(SEALED).seals.grantees == ("other",)


@pytest.mark.parametrize("how", ["uninstall", "script"])
def test_runs_are_removed_even_without_their_comments(packed, how):
    packed(f"{FORGET}; COMMENT ON MATERIALIZED VIEW {runs(packed)[0]} IS NULL")
    if how == "script":
        packed(REMOVE)
    else:
        leafprobe.uninstall(packed.dsn, everything=True)
    assert not [name for (name,) in objects(packed) if "strays" in name]


def test_a_leaf_of_few_strays_needs_no_run(sealed):
    unarm(sealed, [-3], leaves.FEW - 1)
    sealed.seal()
    assert (runs(sealed), sealed.value(ROWS)) == ([], leaves.FEW + 4)
