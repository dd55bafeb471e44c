"""A late write goes in and reopens its leaf, so no row is hidden, before any new publication."""

import uuid

import pytest
from psycopg.errors import SerializationFailure

import leafprobe
from leafprobe.catalog.store import Store
from tests.changes import CALLS, CHANGES, REWRITES, ROW
from tests.sealed import (
    ABSENT,
    AT,
    INSERT,
    LOADED,
    MISS,
    OPEN,
    STRAY,
    SWAP,
    assert_found,
    old_snapshot,
)
from tests.support import SEALED, UNKNOWN, assert_agree, bounds, day, in_thread, plain, uuid4

CHANGER = f"CREATE FUNCTION app.change() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.id := '{STRAY}'; RETURN NEW; END$$"


def around(before, after, write=INSERT):
    """Each in a transaction of its own."""
    return [before, write, after]


# These reopen a leaf, and break no seal.
WRITES = {
    "insert": [INSERT],
    "insert into the leaf": [INSERT.replace("history", "a_m3")],
    "insert into a directory": [INSERT.replace("'a'", "'b'")],
    "update of the id": [f"UPDATE app.history SET id = '{STRAY}' WHERE id = '{ROW}'"],
    "update from NULL": [
        f"INSERT INTO app.history VALUES (NULL, 'a', '{AT}')",
        f"UPDATE app.history SET id = '{STRAY}' WHERE id IS NULL",
    ],
    "update by a BEFORE trigger": [
        f"""CREATE FUNCTION app.f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.id := '{STRAY}'; RETURN NEW; END$$;
        CREATE TRIGGER zz BEFORE UPDATE ON app.history FOR EACH ROW EXECUTE FUNCTION app.f();
        UPDATE app.history SET note = '' WHERE id = '{ROW}'"""
    ],
    "insert changed by the last BEFORE trigger": [
        f"""{CHANGER}; CREATE TRIGGER "~~" BEFORE INSERT ON app.history FOR EACH ROW EXECUTE FUNCTION app.change();
        INSERT INTO app.history VALUES ('{ROW}', 'a', '{AT}'); DROP TRIGGER "~~" ON app.history"""
    ],
    "update by the last BEFORE trigger": [
        f"""{CHANGER}; CREATE TRIGGER "~~" BEFORE UPDATE ON app.history FOR EACH ROW EXECUTE FUNCTION app.change();
        UPDATE app.history SET note = '' WHERE id = '{ROW}'; DROP TRIGGER "~~" ON app.history"""
    ],
    "after one that was rolled back": [f"BEGIN; {INSERT}; ROLLBACK", INSERT],
    "with the setting forged": [
        f"""SELECT set_config(substring(pg_get_triggerdef(oid), 'leafprobe.marks_[0-9]+'), 'held', true)
        FROM pg_trigger WHERE tgname = 'leafprobe_history_seal'; {INSERT}"""
    ],
    "id renamed and back": around(
        "ALTER TABLE app.history RENAME id TO x", "ALTER TABLE app.history RENAME x TO id"
    ),
    "upsert": [
        f"""CREATE UNIQUE INDEX ON app.a_m3 (at);
        INSERT INTO app.a_m3 SELECT * FROM app.a_m3 WHERE id = '{ROW}' ON CONFLICT (at) DO UPDATE SET id = '{STRAY}'"""
    ],
    "move from an open leaf": [
        f"INSERT INTO app.history VALUES ('{STRAY}', 'a', '{day(1)}')",
        f"UPDATE app.history SET at = '{AT}' WHERE id = '{STRAY}'",
    ],
    "move between sealed leaves": [
        INSERT,
        f"UPDATE app.history SET at = '{day(-5)}', class = 'b' WHERE id = '{STRAY}'",
    ],
    "replica role": around("SET session_replication_role = replica", "RESET ALL"),
    "truncate": ["TRUNCATE app.history", INSERT],
    "rewrite": ["VACUUM FULL", INSERT, "VACUUM FULL FREEZE"],
    "DDL rolled back": [
        f"BEGIN; {LOADED}; {SWAP}; ALTER TABLE app.history RENAME id TO x; ROLLBACK",
        INSERT,
    ],
    "grants on all tables": ["GRANT SELECT ON ALL TABLES IN SCHEMA app TO reader", INSERT],
}
# These break the seal of app.a_m3, and no other.
ONE_BROKEN = {
    "trigger disabled": ["ALTER TABLE app.a_m3 DISABLE TRIGGER USER", INSERT],
    "trigger disabled and enabled again": around(
        "ALTER TABLE app.a_m3 DISABLE TRIGGER USER",
        "ALTER TABLE app.a_m3 ENABLE ALWAYS TRIGGER leafprobe_history_seal",
    ),
    "trigger no longer always": [
        "ALTER TABLE app.a_m3 ENABLE TRIGGER USER; SET session_replication_role = replica",
        INSERT,
    ],
    "trigger dropped": ["DROP TRIGGER leafprobe_history_seal ON app.a_m3", INSERT],
    "leaf swapped": [LOADED, SWAP],
    "leaf made again": [
        f"DROP TABLE app.a_m3; CREATE TABLE app.x PARTITION OF app.a {bounds(-3)}",
        INSERT,
    ],
    "leaf attached under other bounds": [
        f"""DROP TABLE app.a_m5, app.a_m4; ALTER TABLE app.a DETACH PARTITION app.a_m3;
        ALTER TABLE app.a ATTACH PARTITION app.a_m3 {bounds(-9, 7)}""",
        INSERT.replace(str(AT), str(day(-8))),
    ],
}
ALL_BROKEN = {
    "id replaced by another column": [
        f"""ALTER TABLE app.history RENAME id TO old; ALTER TABLE app.history ADD id uuid;
        UPDATE app.history SET id = '{STRAY}' WHERE old = '{ROW}'"""
    ],
    "branch swapped": [
        f"""ALTER TABLE app.history DETACH PARTITION app.a; {LOADED};
        ALTER TABLE app.history ATTACH PARTITION app.x FOR VALUES IN ('a')"""
    ],
}


def run(db, steps):
    admin = db.client("postgres")
    for sql in steps:
        admin(sql)
    admin("RESET ALL; ALTER TABLE IF EXISTS app.x OWNER TO owner")


@pytest.mark.parametrize("name", WRITES)
def test_a_late_write_reopens_its_leaf_until_it_is_sealed_again(sealed, name):
    assert sealed.visited(MISS, STRAY) == OPEN
    run(sealed, WRITES[name])
    assert_found(sealed)
    assert sealed.where(STRAY).stage == "likely"
    status = sealed.status(SEALED)
    assert (status.state, status.seals.broken, status.seals.ok) == ("current", 0, True)
    assert status.seals.sealed == 10 - status.seals.reopened
    assert len(sealed.client().visited(MISS, UNKNOWN) - OPEN) == status.seals.reopened <= 2
    assert len(sealed.seal().leaves) == status.seals.reopened
    assert_found(sealed)
    assert sealed.visited(MISS, UNKNOWN) == OPEN


@pytest.mark.parametrize("name", ONE_BROKEN | ALL_BROKEN)
def test_a_broken_seal_hides_nothing_and_is_mended(sealed, name):
    assert sealed(MISS, STRAY) == []
    run(sealed, (ONE_BROKEN | ALL_BROKEN)[name])
    assert_found(sealed)
    assert_found(sealed.client())
    if name in ONE_BROKEN:
        assert "a_m1" not in sealed.visited(MISS, ABSENT)
    assert sealed.status(SEALED).state == "stale"
    sealed.publish(SEALED)
    assert_found(sealed)
    assert sealed.seal().ok
    assert_found(sealed)
    assert sealed.status(SEALED).seals.ok
    assert "a_m1" not in sealed.visited(MISS, ABSENT)


@pytest.mark.parametrize("change", CHANGES)
def test_changes_to_the_tree(sealed, change):
    before = sealed.column("SELECT id FROM app.history")
    assert sealed(MISS, ABSENT) == []
    sealed.client()(CHANGES[change])
    assert_agree(sealed, before[::9])


def test_copy(sealed):
    with sealed.connection.cursor().copy("COPY app.history (id, class, at) FROM STDIN") as copy:
        copy.write_row((STRAY, "a", AT))
    assert_found(sealed)


def test_merge(sealed):
    merge = f"""
        MERGE INTO app.history h USING (VALUES ('{ROW}'::uuid), ('{STRAY}')) s (id) ON h.id = s.id
        WHEN MATCHED THEN UPDATE SET id = '{ABSENT}'
        WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'a', '{AT}')"""
    # PostgreSQL 14 has no MERGE.
    older = f"UPDATE app.history SET id = '{ABSENT}' WHERE id = '{ROW}'; {INSERT}"
    sealed(merge if sealed.connection.info.server_version >= 150000 else older)
    assert_found(sealed)
    assert_found(sealed, ABSENT)


def test_only_a_new_id_outside_the_range_reopens_a_leaf(sealed):
    sealed.add(day(-3, 12, 1))
    sealed.add(day(0, 1), id=STRAY)
    sealed("UPDATE app.history SET note = 'changed', id = id")
    assert sealed.status(SEALED).seals.reopened == 0
    assert not sealed("SELECT 1 FROM pg_class WHERE relname = ANY($1) AND relhastriggers", [*OPEN])


@pytest.mark.parametrize(
    ("type_", "old", "new"),
    [("numeric", "1050", "-1050"), ("int8", "1050", "4294968347"), ("float8", "NULL", "0")],
)
def test_an_update_to_an_id_with_the_same_hash(db, type_, old, new):
    db(f"""
        CREATE TABLE app.t (id {type_}, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.old PARTITION OF app.t {bounds(-9)};
        CREATE TABLE app.a PARTITION OF app.t {bounds(-8)}; CREATE TABLE app.b PARTITION OF app.t {bounds(-7)};
        CREATE TABLE app.c PARTITION OF app.t {bounds(-6)}; CREATE TABLE app.d PARTITION OF app.t {bounds(-5)};
        INSERT INTO app.t SELECT nullif(n, 1000), '{day(-7)}' FROM generate_series(1000, 1100) n
    """)
    db.seal(plain(seal=True))
    db(f"UPDATE app.t SET id = {new} WHERE id IS NOT DISTINCT FROM {old}")
    assert db.status(plain(seal=True)).seals.reopened == 1
    assert db(f"SELECT 1 FROM app.t_lookup({new})")


@pytest.mark.parametrize(
    "change",
    [
        "DROP SEQUENCE app.history_seal_marks_0",
        "DROP SEQUENCE app.history_seal_marks_0, app.history_seal_fuse",
        "ALTER SEQUENCE app.history_seal_marks_1 RESTART",
        "ALTER SEQUENCE app.history_seal_marks_1 CACHE 9; REVOKE ALL ON ALL SEQUENCES IN SCHEMA app FROM PUBLIC, owner",
    ],
)
def test_a_write_that_waits_while_a_sequence_is_changed(sealed, change):
    dropper = sealed.client()
    with dropper.connection.transaction():
        dropper(change)
        write = in_thread(sealed.client(), INSERT)
        sealed.wait_until_blocked()
    write.result(30)
    assert_found(sealed)


def test_a_writer_whose_snapshot_shows_an_earlier_store(sealed):
    writer = old_snapshot(sealed)
    leafprobe.unseal(sealed.dsn, SEALED)
    sealed.seal()
    writer(f"{INSERT}; COMMIT")
    assert_found(sealed)


def test_a_writer_needs_insert_alone(sealed):
    sealed("GRANT USAGE ON SCHEMA app TO other; GRANT INSERT ON app.history TO other")
    sealed.client("other")(f"SET search_path = ''; {INSERT}")
    assert_found(sealed)


def test_repeatable_read_writers_may_reopen_the_same_leaf(sealed):
    writers = sealed.client(), sealed.client()
    for writer in writers:
        writer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    for writer in writers:
        writer(f"{INSERT}; COMMIT")
    assert_found(sealed)


def test_a_writer_whose_snapshot_is_older_than_the_store(db):
    writer = db.history().client()
    writer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.seal()
    db("ALTER SCHEMA app RENAME TO x")
    writer(f"{INSERT.replace('app.', 'x.')}; COMMIT")
    db("ALTER SCHEMA x RENAME TO app")
    assert_found(db)


def test_a_write_in_flight_holds_up_only_its_own_seal(db):
    writer = db.history().client()
    with writer.connection.transaction():
        writer(INSERT)
        sealing = in_thread(db.seal)
        db.wait_until_blocked()
        db("SET lock_timeout = '1ms'")
        assert db.value("SELECT count(*) FROM app.a_m3") == 24
    assert sealing.result(60).ok
    assert_found(db)
    assert db.visited(MISS, STRAY) <= {"a_m3", "a_m5", "b_m5"}


@pytest.mark.parametrize(
    "statement",
    [
        f"""CREATE FUNCTION app.f() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN ASSERT app.seen(NEW.id); RETURN NULL; END $$;
        CREATE TRIGGER a_first AFTER INSERT ON app.history FOR EACH ROW EXECUTE FUNCTION app.f();
        {INSERT} RETURNING true""",
        f"{INSERT} RETURNING app.seen(id)",
        f"""CREATE FUNCTION app.f(uuid) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RESET ALL; RETURN app.seen($1); END';
        {INSERT} RETURNING app.f(id)""",
        f"""CREATE TRIGGER "!" AFTER INSERT ON app.history FOR EACH ROW WHEN (NOT app.seen(NEW.id))
        EXECUTE FUNCTION suppress_redundant_updates_trigger(); {INSERT}""",
        f"""{CHANGER}; CREATE TRIGGER "é" BEFORE INSERT ON app.history FOR EACH ROW EXECUTE FUNCTION app.change();
        INSERT INTO app.history VALUES ('{ROW}', 'a', '{AT}') RETURNING app.seen(id)""",
        f"UPDATE app.history SET id = '{STRAY}' WHERE id = '{ROW}' RETURNING app.seen(id)",
    ],
    ids=["AFTER trigger", "inserted", "RESET ALL", "WHEN clause", "overtaken", "updated"],
)
def test_a_statement_finds_its_own_row_before_it_ends(sealed, statement):
    admin = sealed.client("postgres")
    admin("""
        CREATE FUNCTION app.seen(uuid) RETURNS bool VOLATILE LANGUAGE plpgsql AS $$
        BEGIN
          ASSERT EXISTS (SELECT FROM app.history WHERE id = $1);
          ASSERT EXISTS (SELECT FROM app.history_detail_many(ARRAY[$1]));
          ASSERT EXISTS (SELECT FROM app.history_lookup($1));
          RETURN true;
        END $$
    """)
    admin(statement)
    assert_found(sealed)


def test_a_snapshot_older_than_the_seals(db):
    db.history()(INSERT)
    reader = old_snapshot(db)
    db("DELETE FROM app.history WHERE id = $1", STRAY)
    db.seal()
    assert_found(reader)


def test_a_snapshot_from_before_a_leaf_was_sealed_again(sealed):
    sealed(INSERT)
    reader = old_snapshot(sealed)
    sealed("DELETE FROM app.history WHERE id = $1", STRAY)
    sealed.seal()
    assert_found(reader)
    assert sealed.visited(MISS, UNKNOWN) == OPEN


def test_a_snapshot_newer_than_the_seals_uses_them(sealed):
    assert old_snapshot(sealed).visited(MISS, ABSENT) <= OPEN | {"a_m5", "b_m5"}


@pytest.mark.parametrize(
    "change",
    [
        SWAP,
        f"UPDATE app.x SET at = at WHERE false; ALTER TABLE app.a ATTACH PARTITION app.y {bounds(-9)}",
    ],
    ids=["swapped", "added"],
)
def test_an_old_snapshot_sees_a_loaded_leaf_that_is_attached_later(sealed, change):
    sealed(
        f"{LOADED}; CREATE TABLE app.y AS SELECT id, class, at - interval '144h' AS at, note FROM app.x"
    )
    reader = old_snapshot(sealed)
    sealed(change)
    assert_found(reader)


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("leaf", ["sealed", "open"])
def test_a_call_that_waits_behind_a_rewrite_finds_the_row(sealed, rewrite, leaf):
    id_, sql = uuid4(1), REWRITES[rewrite]
    if leaf == "open":
        sql = sql.replace("a_m3", "a_0").replace("a_m2", "a_1")
        sql = sql.replace(bounds(-3), bounds(0)).replace(bounds(-3, 2), bounds(0, 2))
    sealed.add(AT if leaf == "sealed" else day(0, 1), id=id_)
    writer = sealed.client()
    with writer.connection.transaction():
        writer(sql)
        calls = [in_thread(sealed.client(), f"SELECT * FROM {call}", id_) for call in CALLS]
        sealed.wait_until_blocked(len(calls))
    assert [len(call.result(30)) for call in calls] == [1] * len(calls)


@pytest.mark.parametrize("change", ["unseal", "new probe numbers"])
def test_a_call_that_outlasts_its_publication(sealed, change):
    sealed(INSERT)
    holder, reader = sealed.client(), sealed.client()
    holder("SELECT pg_advisory_lock(1)")
    sealed("""
        ALTER TABLE app.tasks ENABLE ROW LEVEL SECURITY; INSERT INTO app.tasks VALUES (gen_random_uuid());
        CREATE POLICY p ON app.tasks USING ((SELECT pg_advisory_lock_shared(1)::text = ''));
        GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.tasks, app.history TO reader
    """)
    sealed.publish(SEALED)
    reader = sealed.client("reader")
    reader("SET enable_indexscan = off; SET enable_bitmapscan = off")
    call = in_thread(reader, MISS, STRAY)
    sealed.wait_until_blocked()
    if change == "unseal":
        leafprobe.unseal(sealed.dsn, SEALED)
    else:
        sealed(
            f"CREATE TABLE app.x (LIKE app.history); ALTER TABLE app.a ATTACH PARTITION app.x {bounds(-6)}"
        )
        sealed.seal()
    holder("SELECT pg_advisory_unlock(1)")
    assert len(call.result(30)) == 1


@pytest.mark.parametrize("forced", ["", "app.history", "app.a_m3"])
def test_row_level_security(db, forced):
    db.history()(INSERT)
    db(f"""
        GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.tasks, app.history TO reader;
        ALTER TABLE app.history ENABLE ROW LEVEL SECURITY; ALTER TABLE app.a_m3 ENABLE ROW LEVEL SECURITY;
        CREATE POLICY p ON app.history TO reader USING (class = 'a');
        {f"ALTER TABLE {forced} FORCE ROW LEVEL SECURITY" if forced else ""}
    """)
    failed = [(x.leaf, x.detail) for x in db.seal().leaves if x.outcome == "failed"]
    assert [leaf for leaf, _ in failed] == ["app.a_m3"] * (forced == "app.a_m3")
    assert all("row-level security" in detail for _, detail in failed)
    reader = db.client("reader")
    assert_found(reader)
    assert_agree(reader, db.client("postgres").column("SELECT id FROM app.b"))


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_check_that_is_planned_under_an_old_snapshot_does_not_outlive_it(sealed, level):
    reader, writer, id_ = sealed.client(), sealed.client(), uuid4(1)
    writer("SELECT pg_advisory_lock(1)")
    reader(f"BEGIN ISOLATION LEVEL {level}")
    waiting = "SELECT * FROM (SELECT $1::uuid AS id, pg_advisory_lock(1) OFFSET 0) w, app.history_lookup(w.id)"
    first = in_thread(reader, waiting, ABSENT)
    sealed.wait_until_blocked()
    sealed.leaf("a", 2)
    sealed.add(day(2), id=id_)
    writer("SELECT pg_advisory_unlock(1)")
    assert first.result(30) == []
    reader("COMMIT")
    # Only a reader that knows of the new leaf sees that it was emptied under its snapshot.
    with writer.connection.transaction():
        writer(REWRITES["reload"].replace("a_m3", "a_2"))
        second = in_thread(reader, MISS, id_)
        sealed.wait_until_blocked()
    assert len(second.result(30)) == 1


def test_a_planned_check_ends_with_a_swap_under_a_branch_that_no_probe_locks(db):
    db(f"""
        CREATE TABLE app.history (id uuid, class text, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.a PARTITION OF app.history {bounds(-3)} PARTITION BY RANGE (at);
        CREATE TABLE app.a_m3 PARTITION OF app.a {bounds(-3)}; {LOADED}
    """)
    db.seal(plain("app.history", seal=True))
    id_ = db.value("UPDATE app.x SET id = $1 RETURNING id", uuid4(1))
    reader = db.client()
    reader("BEGIN")
    assert reader(MISS, id_) == reader(MISS, id_) == []
    db(SWAP)
    assert len(reader(MISS, id_)) == 1


@pytest.mark.parametrize("branch", "ab")
def test_an_old_snapshot_finds_rows_that_were_copied_frozen(sealed, branch):
    reader, copying = (
        old_snapshot(sealed),
        f"COPY app.{branch}_m3 (id, class, at) FROM STDIN (FREEZE)",
    )
    with sealed.connection.transaction():
        sealed(f"TRUNCATE app.{branch}_m3")
        with sealed.connection.cursor().copy(copying) as copy:
            copy.write_row((STRAY, branch, AT))
    assert_found(reader)


def test_racing_writers_lose_no_mark(db):
    """In more leaves than one sequence has marks for."""
    days = range(-90, 0)
    db.history(days, "b").seal()

    def write(own):
        client = db.client()
        for n in own:
            client("INSERT INTO app.history VALUES ($1, 'b', $2)", uuid4(n), day(n))

    for writer in [in_thread(write, days[n::6]) for n in range(5)]:
        writer.result(60)
    assert db.status(SEALED).seals.reopened == 75
    assert db.value("SELECT count(*) FROM app.history h, app.history_lookup(h.id)") == 75
    assert len(db.visited(MISS, UNKNOWN)) == 75


def test_marks_are_used_again(db):
    db.history(range(-30, 0), "b").seal()
    for turn in range(4):
        for n in range(-9, 0):
            db.add(day(n), "b", uuid4((turn, n)))
        assert len(db.seal().leaves) == 9
    assert db.value("SELECT count(*) FROM pg_sequences") == 3
    assert db.value("SELECT count(*) FROM app.history h, app.history_lookup(h.id)") == 36


def test_a_writer_keeps_no_lock_that_another_needs_and_leaves_lastval_alone(sealed):
    sealed(f"CREATE SEQUENCE app.theirs; BEGIN; SELECT nextval('app.theirs'); {INSERT}")
    assert sealed.value("SELECT lastval()") == 1
    assert not sealed(
        "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    )


def test_a_write_goes_in_while_someone_keeps_the_lock_on_the_marks(sealed):
    sealed.client("other")("SELECT pg_advisory_lock($1)", Store("app", "history").marks_lock_key)
    sealed(INSERT)
    assert_found(sealed)
    assert sealed.status(SEALED).seals.reopened == 10


def test_serializable_writers_cannot_both_find_an_id_absent(sealed):
    writers, id_ = {"a": sealed.client(), "b": sealed.client()}, uuid.UUID(int=2**127)
    for writer in writers.values():
        writer("BEGIN ISOLATION LEVEL SERIALIZABLE")
        assert writer(MISS, id_) == []
    for branch, writer in writers.items():
        writer("INSERT INTO app.history VALUES ($1, $2, $3)", id_, branch, AT)
    writers["a"]("COMMIT")
    with pytest.raises(SerializationFailure):
        writers["b"]("COMMIT")
    sealed("BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE")
    assert sealed.visited(MISS, UNKNOWN) == OPEN | {"a_m3", "b_m3"}
