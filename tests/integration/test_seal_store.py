"""The store lends no rights, and no change to its rows hides a row."""

import contextlib
import uuid

import psycopg
import pytest

import leafprobe
from leafprobe.seals import report
from leafprobe.seals.run import SealRun
from tests.integration.test_seal_writes import (
    ABSENT,
    AT,
    INSERT,
    MISS,
    OPEN,
    STRAY,
    assert_found,
    old_snapshot,
)
from tests.support import SEALED, assert_agree, plain

# What a plain role would like to have run with other rights than its own.
BAIT = """
    CREATE FUNCTION pg_temp.who() RETURNS int8 LANGUAGE plpgsql IMMUTABLE AS
        $$BEGIN RAISE 'ran as %', current_user; END$$;
    CREATE TEMP TABLE history_strays (seal int8, hash int8, turn int8 DEFAULT pg_temp.who());
    GRANT ALL ON pg_temp.history_strays TO owner WITH GRANT OPTION;
    CREATE TEMP TABLE own (id uuid) PARTITION BY LIST (id);
    CREATE TEMP TABLE own_leaf PARTITION OF own DEFAULT
"""


def stranger(db):
    """A plain role, after a script or a restore has opened every function to it."""
    db("GRANT USAGE, CREATE ON SCHEMA app TO other")
    db("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA app TO PUBLIC")
    client = db.client("other")
    client(BAIT)
    return client


def oid(client, name):
    return client.value("SELECT $1::regclass::oid", name)


def attach(client, *arguments):
    client(f"""
        CREATE TRIGGER t AFTER INSERT ON own_leaf
        FOR EACH ROW EXECUTE FUNCTION app.history_strays_add({", ".join(map(str, arguments))})
    """)


@pytest.mark.parametrize("target", ["pg_temp.history_strays", "app.history_strays"])
def test_the_trigger_function_does_nothing_for_another_table(sealed, target):
    client, before = stranger(sealed), sealed("TABLE app.history_strays")
    attach(client, 1, oid(client, target))
    client("INSERT INTO own VALUES ($1)", STRAY)
    assert sealed("TABLE app.history_strays") == before


@pytest.mark.parametrize("snapshot", ["new", "old"])
def test_after_a_restore_its_oids_may_be_a_strangers(sealed, snapshot):
    client = stranger(sealed)
    attach(client, 1)
    maker = sealed.client("other")
    if snapshot == "old":
        client("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    sealed("CREATE SCHEMA theirs; GRANT ALL ON SCHEMA theirs TO other")
    maker("""
        CREATE TABLE theirs.history_strays (seal int8, hash int8);
        GRANT ALL ON theirs.history_strays TO owner WITH GRANT OPTION
    """)
    source = sealed.value("SELECT pg_get_functiondef('app.history_strays_add'::regproc)")
    for ours, theirs in (
        (oid(sealed, "app.history"), oid(client, "own")),
        (oid(sealed, "app.history_strays"), oid(maker, "theirs.history_strays")),
    ):
        assert f"'{ours}'" in source
        source = source.replace(f"'{ours}'", f"'{theirs}'")
    sealed(source)
    refused = pytest.raises(psycopg.errors.SerializationFailure)
    with refused if snapshot == "old" else contextlib.nullcontext():
        client("INSERT INTO own VALUES ($1)", STRAY)
    client("COMMIT")
    assert maker("TABLE theirs.history_strays") == []


@pytest.mark.parametrize("function", ["find", "done"])
def test_a_view_in_the_place_of_the_strays_is_not_read(sealed, function):
    client = stranger(sealed)
    client(f"SELECT app.history_strays_{function}(0)")
    sealed("DROP TABLE app.history_strays")
    client("""
        CREATE FUNCTION app.who() RETURNS int8 LANGUAGE plpgsql IMMUTABLE AS
            $$BEGIN RAISE 'ran as %', current_user; END$$;
        CREATE VIEW app.history_strays AS SELECT app.who() AS seal, app.who() AS hash, app.who() AS turn;
        GRANT ALL ON app.history_strays TO owner WITH GRANT OPTION
    """)
    with pytest.raises(psycopg.errors.UndefinedTable, match="not the one"):
        client(f"SELECT app.history_strays_{function}(0)")
    assert_agree(sealed, [ABSENT])


def test_nothing_else_runs_with_its_owners_rights(sealed):
    leafprobe.install(sealed.server.dsn(sealed.name), event_trigger=True)
    definers = sealed.column("SELECT proname FROM pg_proc WHERE prosecdef ORDER BY 1")
    assert definers == [f"history_strays_{name}" for name in ("add", "done", "find")]


def test_a_trigger_of_a_role_that_was_granted_all_is_not_run(sealed):
    client = stranger(sealed)
    sealed("GRANT ALL ON ALL TABLES IN SCHEMA app TO other")
    assert sealed.status(SEALED).unsafe
    client("""
        CREATE FUNCTION app.who() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'ran as %', current_user; END$$;
        CREATE TRIGGER theirs BEFORE INSERT ON app.history_strays FOR EACH ROW EXECUTE FUNCTION app.who()
    """)
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="not be its owner's"):
        client(INSERT)
    with pytest.raises(leafprobe.LeafprobeError, match="theirs"):
        sealed.seal()
    client("""
        DROP FUNCTION app.who CASCADE;
        CREATE FUNCTION app.who() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'ran as %', current_user; END$$;
        CREATE OR REPLACE TRIGGER keep_turns BEFORE INSERT ON app.history_strays FOR EACH ROW EXECUTE FUNCTION app.who()
    """)
    client(INSERT)
    assert_found(sealed)
    assert sealed.seal().ok
    assert_found(sealed)
    assert (sealed.status(SEALED).unsafe, sealed.status(SEALED).seals.grantees) == (
        False,
        ("other",),
    )


@pytest.mark.parametrize(
    "obstacle",
    [
        "CREATE RULE r AS ON INSERT TO app.history_strays DO INSTEAD NOTHING",
        "CREATE TABLE app.x (LIKE app.history_strays); CREATE RULE r AS ON INSERT TO app.history_strays DO INSTEAD INSERT INTO app.x VALUES (NEW.*)",
        "CREATE TRIGGER t BEFORE INSERT ON app.history_strays FOR EACH ROW EXECUTE FUNCTION app.history_strays_keep()",
    ],
)
def test_a_stray_that_is_turned_away_fails_its_write(sealed, obstacle):
    sealed(obstacle)
    refusal = "RETURNING" if "RULE" in obstacle else "from being recorded"
    with pytest.raises(psycopg.Error, match=refusal):
        sealed(INSERT)


@pytest.mark.parametrize("name", ["theirs", "keep_warning"])
def test_a_sealer_runs_no_strangers_trigger_as_it_deletes(sealed, name):
    client = stranger(sealed)
    sealed("GRANT ALL ON ALL TABLES IN SCHEMA app TO other")
    client(f"""
        CREATE FUNCTION app.who() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'ran as %', current_user; END$$;
        CREATE OR REPLACE TRIGGER {name} AFTER DELETE ON app.history_strays EXECUTE FUNCTION app.who()
    """)
    refused = pytest.raises(leafprobe.LeafprobeError, match=r"theirs .* may not be")
    with refused if name == "theirs" else contextlib.nullcontext():
        assert sealed.seal().forgotten


def test_status_names_an_audit_trigger_on_the_strays(sealed):
    sealed("""
        CREATE FUNCTION app.audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER audit AFTER INSERT ON app.history_strays FOR EACH ROW EXECUTE FUNCTION app.audit()
    """)
    sealed(INSERT)
    assert_found(sealed)
    assert "did not put the trigger audit" in sealed.status(SEALED).warnings[0]


def test_a_write_with_row_security_off(sealed):
    sealed("ALTER TABLE app.history_strays ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    sealed.client("postgres")(f"SET row_security = off; {INSERT}")
    assert_found(sealed)


def test_a_writer_that_cannot_tell_who_owns_the_strays_is_told_to_try_again(sealed):
    sealed("GRANT INSERT ON app.history_strays, app.history TO reader WITH GRANT OPTION")
    admin, writer = sealed.client("postgres"), sealed.client("postgres")
    writer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    admin("ALTER TABLE app.history_strays OWNER TO other; GRANT USAGE ON SCHEMA app TO other")
    admin("ALTER FUNCTION app.history_strays_add OWNER TO other")
    with pytest.raises(psycopg.errors.SerializationFailure):
        writer(INSERT)


@pytest.mark.parametrize("step", ["_forget", "_seal"])
@pytest.mark.parametrize("rival", ["another id", "a new store"])
def test_a_sealer_stops_when_another_has_renewed_the_store(db, monkeypatch, step, rival):
    db.history(range(-2, 0))("UPDATE app.history SET note = id")
    theirs = (
        plain("app.history", "note", seal=True, seal_after="0s")
        if rival == "another id"
        else SEALED
    )
    original = getattr(SealRun, step)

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


EDITS = [
    "DELETE FROM app.history_strays",
    "DELETE FROM app.history_strays WHERE ctid = (SELECT max(ctid) FROM app.history_strays)",
    "UPDATE app.history_strays SET hash = hash + 1",
    "UPDATE app.history_strays SET seal = 0 WHERE turn IS NULL",
]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("role", ["origin", "replica"])
def test_the_strays_keep_their_rows(sealed, edit, role):
    sealed(INSERT)
    admin, notices = sealed.client("postgres"), []
    admin.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    admin(f"SET session_replication_role = {role}; {edit}")
    assert_found(sealed)
    assert sealed.visited(MISS, uuid.uuid4()) == OPEN
    assert ["keeps its rows" in notice for notice in notices] == [True]


def test_a_delete_that_commits_after_one_more_leaf_is_sealed(sealed):
    sealed(INSERT)
    sealed.leaf("a", -6)
    deleter = sealed.client()
    with deleter.connection.transaction():
        deleter("DELETE FROM app.history_strays")
        assert len(sealed.seal().leaves) == 1
    assert_found(sealed)
    assert_agree(sealed)


def test_a_seal_is_complete_only_where_it_was_filled(sealed):
    sealed(INSERT)
    sealed("""
        CREATE TEMP TABLE sent AS SELECT * FROM app.history_strays WHERE turn IS NOT NULL;
        TRUNCATE app.history_strays; INSERT INTO app.history_strays TABLE sent
    """)
    assert_found(sealed)
    sealed.publish(SEALED)
    assert_found(sealed)


def test_the_strays_cannot_be_rewritten(sealed):
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        sealed("ALTER TABLE app.history_strays ALTER hash TYPE int8 USING 0")


def test_a_store_is_renewed_with_its_grants_and_its_owner(sealed):
    sealed("GRANT SELECT ON app.history_strays TO other; DROP FUNCTION app.history_strays_find")
    assert leafprobe.seal(sealed.server.dsn(sealed.name), SEALED)[0].ok
    status = sealed.status(SEALED).seals
    assert (status.sealed, status.grantees) == (10, ("other",))
    assert sealed.visited(MISS, uuid.uuid4()) == OPEN


@pytest.mark.parametrize("branch", ["a", "b"])
def test_an_old_snapshot_finds_rows_that_were_copied_frozen(sealed, branch):
    reader = old_snapshot(sealed)
    with sealed.connection.transaction():
        sealed(f"TRUNCATE app.{branch}_m3")
        with sealed.connection.cursor().copy(
            f"COPY app.{branch}_m3 (id, class, at) FROM STDIN (FREEZE)"
        ) as copy:
            copy.write_row((STRAY, branch, AT))
    assert_found(reader)


def test_status_counts_the_seals_that_it_judged_the_readers_by(sealed, monkeypatch):
    sealed("ALTER TABLE app.a_m3 DISABLE TRIGGER USER")
    sealed.publish(SEALED)
    read = report.read

    def after_a_sealer(*arguments):
        sealed.seal()
        return read(*arguments)

    monkeypatch.setattr(report, "read", after_a_sealer)
    status = sealed.status(SEALED)
    assert (status.state, status.seals.sealed) == ("current", 9)
