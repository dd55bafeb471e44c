"""The check of the seals is planned once, and does not outlast what it found."""

import pytest

from tests.admin_scripts import COSTLY
from tests.sealed import ABSENT, INSERT, LOADED, MISS, OPEN, STRAY, SWAP, assert_found, old_snapshot
from tests.support import UNKNOWN, bounds, in_thread, leaf, plain, uuid4

CATALOG_SCANS = """
    SELECT sum(pg_stat_get_xact_numscans(oid))::int FROM pg_class
    WHERE relname ~ '^pg_(trigger|inherits)' AND relnamespace = 'pg_catalog'::regnamespace
"""


def scans_for_a_miss(client):
    """Of the catalogs that have a row for each leaf, in the open transaction."""
    for _ in range(2):
        before = client.value(CATALOG_SCANS)
        assert client(MISS, UNKNOWN) == []
    return client.value(CATALOG_SCANS) - before


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize("state", ["fresh", "written", "a new leaf"])
def test_a_miss_reads_no_catalog_row_for_each_leaf(sealed, level, state):
    if state == "a new leaf":
        sealed.leaf("a", 2)
    sealed(f"BEGIN ISOLATION LEVEL {level}")
    if state == "written":
        sealed(f"{INSERT}; UPDATE app.b_m3 SET note = ''")
    assert scans_for_a_miss(sealed) == 0


@pytest.mark.parametrize(
    "start", ["RESET ALL", "BEGIN", "SET default_transaction_isolation = 'repeatable read'"]
)
def test_no_call_misses_a_row_once_its_writer_has_committed(sealed, start):
    """The writer disables the trigger in the same transaction, which only a new plan shows."""
    reader = sealed.client()
    reader(start)
    with sealed.connection.transaction():
        sealed(f"ALTER TABLE app.a_m3 DISABLE TRIGGER USER; {INSERT}")
        for _ in range(7):
            assert reader(MISS, STRAY) == []
    assert_found(reader)


def test_a_planned_check_ends_with_a_new_trigger_function(sealed):
    reader = sealed.client()
    assert reader(MISS, STRAY) == reader(MISS, STRAY) == []
    sealed(COSTLY["function edited"][0])
    sealed(INSERT)
    assert_found(reader)


def test_a_change_that_is_rolled_back_leaves_no_doubt(sealed):
    reader = sealed.client()
    with sealed.connection.transaction(force_rollback=True):
        sealed("ALTER TABLE app.a_m3 DISABLE TRIGGER USER")
        assert sealed(MISS, ABSENT) == reader(MISS, ABSENT) == []
    for client in sealed, reader:
        assert client.visited(MISS, UNKNOWN) == OPEN


def test_a_check_planned_under_a_new_snapshot_does_not_serve_an_imported_one(sealed):
    exporter, reader = old_snapshot(sealed), sealed.client()
    name = exporter.value("SELECT pg_export_snapshot()")
    with sealed.connection.transaction():
        sealed("CREATE TEMP TABLE kept AS TABLE app.b_m3; TRUNCATE app.b_m3")
        at = sealed.value("SELECT min(at) FROM kept")
        with sealed.connection.cursor().copy(
            "COPY app.b_m3 (id, class, at) FROM STDIN (FREEZE)"
        ) as copy:
            copy.write_row((STRAY, "b", at))
    reader("SET default_transaction_isolation = 'repeatable read'")
    assert reader(MISS, ABSENT) == []
    reader(f"BEGIN; SET TRANSACTION SNAPSHOT '{name}'")
    assert_found(reader)


@pytest.mark.parametrize("loss", ["function edited", "rights revoked"])
def test_a_check_under_an_old_snapshot_does_not_vouch_for_a_changed_store(sealed, loss):
    (do, undo), reader = COSTLY[loss], old_snapshot(sealed)
    sealed(f"{do}; {INSERT}; {undo}")
    assert reader(MISS, ABSENT) == []
    reader("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert_found(reader)


def test_a_miss_waits_for_a_swap_under_any_of_many_branches(db):
    db("CREATE TABLE app.history (id uuid, class text, at timestamptz) PARTITION BY RANGE (at)")
    for n in range(-22, -2):
        branch = "app.a" if n == -3 else f"app.day{-n}"
        db(f"CREATE TABLE {branch} PARTITION OF app.history {bounds(n)} PARTITION BY RANGE (at)")
        db(f"CREATE TABLE {leaf('a', n)} PARTITION OF {branch} {bounds(n)}")
    db.seal(plain("app.history", seal=True))
    reader, id_ = db.client(), uuid4(1)
    db(LOADED.replace(str(STRAY), str(id_)))
    assert reader.visited(MISS, id_) == set()
    with db.connection.transaction():
        db(SWAP)
        call = in_thread(reader, MISS, id_)
        db.wait_until_blocked()
    assert len(call.result(30)) == 1


def test_a_cursor_that_is_opened_by_the_writing_statement(sealed):
    sealed(f"""
        CREATE FUNCTION app.opened(p_id uuid) RETURNS refcursor LANGUAGE plpgsql AS $$
        DECLARE c refcursor := 'c';
        BEGIN
          OPEN c FOR SELECT (SELECT count(*) FROM app.history WHERE id = p_id),
            (SELECT count(*) FROM app.history_lookup(p_id)) AS found;
          RETURN c;
        END $$;
        BEGIN; {INSERT} RETURNING app.opened(id)
    """)
    assert sealed.one("FETCH c") == (1, 1)


def test_an_answer_of_an_outdated_helper_is_not_kept(sealed):
    """A backend hears of a publication's functions one at a time."""
    current = sealed.value("SELECT pg_get_functiondef('app.history_seal_changes'::regproc)")
    sealed(current.replace("IF $1 <>", "IF $1 ="))
    assert sealed.visited(MISS, STRAY) > OPEN
    sealed(current)
    assert sealed.visited(MISS, STRAY) == OPEN
