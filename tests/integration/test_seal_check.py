"""The check of the seals is planned once, and routine changes cost no seal."""

import uuid

import psycopg
import pytest

import leafprobe
from tests.integration.test_seal_writes import (
    ABSENT,
    ALL_BROKEN,
    INSERT,
    MISS,
    OPEN,
    STRAY,
    assert_found,
    old_snapshot,
)
from tests.support import SEALED

CATALOG_SCANS = """
    SELECT sum(pg_stat_get_xact_numscans(oid))::int FROM pg_class
    WHERE relname ~ '^pg_(trigger|inherits)' AND relnamespace = 'pg_catalog'::regnamespace
"""


def scans_for_a_miss(client):
    """Of the catalogs that have a row for each leaf, in the open transaction."""
    for _ in range(2):
        before = client.value(CATALOG_SCANS)
        assert client(MISS, uuid.uuid4()) == []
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


def test_a_transaction_that_has_written_strays_also_visits_only_their_leaves(sealed):
    sealed(f"BEGIN; {INSERT}; UPDATE app.b_m3 SET note = ''")
    assert sealed.visited(MISS, uuid.uuid4()) == OPEN | {"a_m3", "b_m3"}


def test_a_stray_of_another_entry_costs_no_probe(sealed):
    sealed("BEGIN; SET LOCAL leafprobe.strayed = ' 12345 '")
    assert sealed.visited(MISS, uuid.uuid4()) == OPEN


def test_a_planned_check_ends_with_a_new_trigger_function(sealed):
    reader = sealed.client()
    assert reader(MISS, STRAY) == reader(MISS, STRAY) == []
    sealed(ALL_BROKEN["trigger function edited"][0])
    sealed(INSERT)
    assert_found(reader)


def test_a_change_that_is_rolled_back_leaves_no_doubt(sealed):
    reader = sealed.client()
    with sealed.connection.transaction(force_rollback=True):
        sealed("ALTER TABLE app.a_m3 DISABLE TRIGGER USER")
        assert sealed(MISS, ABSENT) == reader(MISS, ABSENT) == []
    for client in sealed, reader:
        assert client.visited(MISS, uuid.uuid4()) == OPEN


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


ROUTINE = [
    "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA app TO reader",
    "GRANT SELECT (id), UPDATE (id) ON app.history TO reader",
    "ALTER TABLE app.history ALTER id SET STATISTICS 500",
    "ALTER TABLE app.history ALTER id SET DEFAULT gen_random_uuid()",
    f"""ALTER TABLE app.history RENAME id TO x; ALTER TABLE app.history RENAME note TO id; {INSERT};
    ALTER TABLE app.history RENAME id TO note; ALTER TABLE app.history RENAME x TO id""",
]


def test_routine_changes_cost_a_publication_and_no_seal(db):
    """Not on a copy of a database, whose functions may have had other owners for all that one can tell."""
    db.history().pad().seal()
    db.add(db.value("SELECT min(at) FROM app.b_m3"), "b", id=ABSENT)
    for change in ROUTINE:
        db(change)
        assert_found(db, ABSENT)
        db.publish(SEALED)
        assert db.visited(MISS, uuid.uuid4()) == OPEN
    assert db.seal().leaves == ()
    assert_found(db)


def test_a_copy_of_the_database_does_not_mend_a_seal(sealed, new_db):
    admin = sealed.client("postgres")
    admin(f"ALTER FUNCTION app.history_strays_add OWNER TO other; {INSERT}")
    admin("ALTER FUNCTION app.history_strays_add OWNER TO owner")
    sealed.close()
    copy = new_db(f"TEMPLATE {sealed.name}")
    copy.publish(SEALED)
    assert_found(copy)


def test_a_function_that_lacks_its_owners_rights_fails_the_write(sealed):
    sealed("GRANT USAGE ON SCHEMA app TO other; GRANT INSERT ON app.history TO other")
    sealed("ALTER FUNCTION app.history_strays_add SECURITY INVOKER")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="does not run as the owner"):
        sealed.client("other")(INSERT)


def test_a_superusers_function_that_is_given_away_fails_the_write(db):
    """Nothing would show afterwards that it had been."""
    admin = db.history().client("postgres")
    assert leafprobe.seal(admin.dsn, SEALED)[0].ok
    admin("ALTER FUNCTION app.history_strays_add OWNER TO other")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="does not run as the owner"):
        admin(INSERT)
