"""Whatever a script does to the store, no write fails, no row is hidden and no id is given away."""

import psycopg
import pytest

import leafprobe
from leafprobe.commands import status as report
from leafprobe.seals.seal import SealRun
from tests.admin_scripts import ACCESS, COSTLY, FREE, FUNCTION, every
from tests.sealed import ABSENT, INSERT, MISS, OPEN, STRAY, assert_found, old_snapshot
from tests.support import SEALED, UNKNOWN, assert_agree, plain


@pytest.mark.parametrize("script", FREE)
def test_a_script_that_costs_nothing(sealed, script):
    sealed(ACCESS)
    reader = sealed.client("reader")
    assert reader.visited(MISS, UNKNOWN) == OPEN
    sealed.client("postgres")(FREE[script])
    for client in reader, sealed.client("reader"):
        assert client.visited(MISS, UNKNOWN) == OPEN
    status = sealed.status(SEALED)
    assert (status.seals.sealed, status.warnings) == (10, ())
    assert [reason.code for reason in status.reasons] == ["rls"] * (script == "row security")
    reader(INSERT)
    assert_agree(reader)
    assert reader.visited(MISS, UNKNOWN) == OPEN | {"a_m3"}
    assert sealed.seal().ok != (script == "row security")


def test_a_grant_on_the_function_of_a_key_costs_nothing(db):
    db("""
        CREATE FUNCTION app.era(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 / 10; END';
        CREATE TABLE app.t (id int, n int) PARTITION BY RANGE (app.era(n));
        GRANT USAGE ON SCHEMA app TO PUBLIC
    """)
    for n in range(9):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES FROM ({n}) TO ({n + 1})")
    db("INSERT INTO app.t SELECT n, n FROM generate_series(0, 89) n")
    db.seal(what := plain(seal=True))
    db(FREE["grants"])
    assert "t4" not in db.visited("SELECT * FROM app.t_lookup($1)", -9)
    assert db.status(what).state == "current"
    db(
        "CREATE OR REPLACE FUNCTION app.era(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 0; END'"
    )
    assert_agree(db, table="app.t")


# No snapshot hides a sequence's value, so under an old one "setval" stands for these.
VALUES_ONLY = "setval, not called", "bumped", "one word reset", "the summary reset"


@pytest.mark.parametrize(
    ("script", "snapshot"),
    [(name, "new") for name in COSTLY]
    + [(name, "old") for name in COSTLY if name not in VALUES_ONLY],
)
def test_a_script_that_costs_time_and_no_row(sealed, script, snapshot):
    do, undo = COSTLY[script]
    sealed(ACCESS)
    admin, reader, writer = (
        sealed.client("postgres"),
        sealed.client("reader"),
        sealed.client("reader"),
    )
    assert reader.visited(MISS, STRAY) == OPEN
    writer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1" if snapshot == "old" else "BEGIN")
    admin(do)
    writer(f"{INSERT}; COMMIT")
    for step in "SELECT", undo or "SELECT":
        admin(step)
        assert_found(reader)
        assert_found(admin)
    sealed.publish(SEALED)
    assert_agree(reader)
    if snapshot == "new":
        assert sealed.seal().ok
        assert reader.visited(MISS, UNKNOWN) == OPEN
        reader(INSERT.replace(str(STRAY), str(ABSENT)))
        assert_agree(reader)
        assert sealed.status(SEALED).seals.reopened == 1
    else:
        leafprobe.uninstall(sealed.dsn, SEALED)
        assert sealed("SELECT relname FROM pg_class WHERE relname ~ '^history_seal'") == []


def test_no_mark_goes_to_a_copy_that_has_taken_the_schemas_name(sealed):
    sealed("ALTER SCHEMA app RENAME TO x")
    sealed(
        "CREATE SCHEMA app CREATE SEQUENCE history_seal_marks_0 CREATE SEQUENCE history_seal_marks_1"
    )
    copied = "SELECT last_value FROM app.history_seal_marks_0 UNION ALL SELECT last_value FROM app.history_seal_marks_1"
    for n in 0, 1:
        sealed(
            f"SELECT setval('app.history_seal_marks_{n}', last_value) FROM x.history_seal_marks_{n}"
        )
    before = sealed(copied)
    sealed(INSERT.replace("app.", "x."))
    assert sealed(copied) == before
    sealed("DROP SCHEMA app CASCADE; ALTER SCHEMA x RENAME TO app")
    assert_found(sealed)


def test_values_that_are_put_back_clear_no_mark(sealed):
    """As a restore of data alone does."""
    saved = sealed.column(
        "SELECT format('SELECT setval(''app.%I'', %s)', sequencename, last_value) FROM pg_sequences"
    )
    sealed(INSERT)
    sealed(";".join(saved))
    assert_found(sealed)
    assert sealed.status(SEALED).seals.reopened == 10


def test_the_one_write_that_fails_is_one_that_could_leave_no_trace(sealed):
    sealed(f"{ACCESS}; ALTER FUNCTION {FUNCTION} SECURITY INVOKER")
    sealed("REVOKE USAGE ON app.history_seal_fuse FROM PUBLIC")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="history_seal_fuse"):
        sealed.client("reader")(INSERT)


def test_a_role_that_may_not_read_the_table_learns_nothing_of_its_ids(db):
    db.history()("""
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO other;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO other; GRANT USAGE ON SCHEMA app TO other
    """)
    db.pad().seal()
    db(every("GRANT ALL", "FUNCTIONS", "other"))
    other, (run,) = db.client("other"), db.column("SELECT matviewname FROM pg_matviews")
    token = db.value(
        r"SELECT substring(prosrc, '<>\) (\d+)')::int8 FROM pg_proc WHERE proname = 'history_seal_probes'"
    )
    ask = "SELECT app.history_seal_probes($1, $2, '{}', '{}')"
    present = db.value("SELECT id FROM app.b_m3")
    assert db.value(ask, token, present) != db.value(ask, token, UNKNOWN)
    assert other.value(ask, token, present) is other.value(ask, token, UNKNOWN) is None
    assert other(f"TABLE app.{run.replace('_run_', '_gate_')}") == []
    assert other("SELECT * FROM app.history_seal_feed($1)", run) == []
    assert other("SELECT 1 FROM pg_stats WHERE tablename = $1", run) == []
    for sql in f"TABLE app.{run}", "SELECT setval('app.history_seal_marks_1', 1)":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            other(sql)
    text = db.value("""
        SELECT string_agg(prosrc, '') || (SELECT string_agg(pg_get_triggerdef(oid), '') FROM pg_trigger)
        FROM pg_proc WHERE pronamespace = 'app'::regnamespace
    """).replace("-", "")
    assert not [id_ for id_ in db.column("SELECT id FROM app.history") if id_.hex in text]


def test_a_run_is_taken_from_a_role_that_has_lost_the_table(sealed):
    sealed(
        every("GRANT SELECT", "TABLES", "other, reader") + "; REVOKE ALL ON app.history FROM other"
    )
    status = sealed.status(SEALED)
    assert status.seals.grantees == ("other",)
    assert "could learn which ids exist" in status.warnings[0]
    sealed.seal()
    assert sealed.status(SEALED).seals.grantees == ()


def test_the_trigger_function_does_nothing_for_another_table(sealed):
    sealed(f"{ACCESS}; {every('GRANT ALL', 'FUNCTIONS', 'other')}")
    call = sealed.value(
        "SELECT substring(pg_get_triggerdef(oid), 'EXECUTE.*') FROM pg_trigger LIMIT 1"
    )
    sealed.client("other")(f"""
        CREATE TEMP TABLE own (id uuid); CREATE TRIGGER t BEFORE INSERT ON own FOR EACH ROW {call};
        INSERT INTO own VALUES ('{STRAY}')
    """)
    assert sealed.status(SEALED).seals.sealed == 10


def test_a_superuser_renews_a_store_for_its_owner(sealed):
    admin = sealed.client("postgres")
    admin(COSTLY["setval"][0])
    assert len(leafprobe.seal(admin.dsn, SEALED)[0].leaves) == 10
    sealed(INSERT)
    assert len(sealed.seal().leaves) == 1


def test_a_writer_whose_snapshot_is_older_than_a_renewal_still_blows_the_fuse(sealed):
    writer = old_snapshot(sealed)
    sealed(COSTLY["setval"][0])
    sealed.seal()
    do, undo = COSTLY["a word renamed"]
    sealed(do)
    writer(f"{INSERT}; COMMIT")
    sealed(undo)
    assert_found(sealed)


@pytest.mark.parametrize("step", ["_seal", "_pack"])
@pytest.mark.parametrize("rival", ["another id", "a new store"])
def test_a_sealer_stops_when_another_has_renewed_the_store(db, monkeypatch, step, rival):
    db.history(range(-2, 0))("UPDATE app.history SET note = id")
    by_note = plain("app.history", "note", seal=True, seal_after="0s")
    theirs, original = by_note if rival == "another id" else SEALED, getattr(SealRun, step)

    def overtaken(*arguments):
        monkeypatch.undo()
        if rival == "a new store":
            leafprobe.unseal(db.dsn, SEALED)
        db.seal(theirs)
        return original(*arguments)

    monkeypatch.setattr(SealRun, step, overtaken)
    with pytest.raises(leafprobe.LeafprobeError, match="changed during the run"):
        db.seal()
    assert db.status(theirs).seals.sealed == 4
    assert_agree(db, id=theirs.tables[0].id)


def test_status_counts_the_seals_that_it_judged_the_readers_by(sealed, monkeypatch):
    sealed("ALTER TABLE app.a_m3 DISABLE TRIGGER USER")
    sealed.publish(SEALED)
    read = report.read_seal_status

    def after_a_sealer(*arguments):
        sealed.seal()
        return read(*arguments)

    monkeypatch.setattr(report, "read_seal_status", after_a_sealer)
    status = sealed.status(SEALED)
    assert (status.state, status.seals.sealed) == ("current", 9)
