"""The check of the seals lives in a plan, and must not outlast what it found."""

import pytest
from psycopg.errors import InsufficientPrivilege

from tests.integration.test_seal_writes import ABSENT, INSERT, MISS, OPEN, STRAY, assert_found
from tests.support import SEALED

RENAMED = "ALTER TABLE app.history_strays RENAME TO x"
LOSSES = {
    "guard disabled": (
        "ALTER TABLE app.history_strays DISABLE TRIGGER keep_strays",
        f"{INSERT}; DELETE FROM app.history_strays WHERE turn IS NULL",
    ),
    "strays renamed and back": (
        f"{RENAMED}; {INSERT}; ALTER TABLE app.x RENAME TO history_strays",
        "SELECT 1",
    ),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_check_under_an_old_snapshot_does_not_vouch_for_a_changed_store(sealed, name):
    before, after = LOSSES[name]
    reader = sealed.client()
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    sealed(before)
    assert reader(MISS, ABSENT) == []
    sealed(after)
    reader("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert_found(reader)


def test_a_trigger_function_that_is_given_to_a_built_in_role_breaks_the_seals(sealed):
    sealed.client("postgres")("ALTER FUNCTION app.history_strays_add OWNER TO postgres")
    sealed(INSERT)
    sealed.publish(SEALED)
    assert_found(sealed)


def test_a_cursor_that_is_opened_between_a_row_and_its_stray(sealed):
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


def test_a_store_of_a_built_in_role_loses_no_stray_while_its_function_is_away(sealed):
    """No catalog row notes what such a role owns, so nothing would show that it was ever away."""
    admin, give = sealed.client("postgres"), "ALTER {} app.history_strays{} OWNER TO {}".format
    admin(give("TABLE", "", "pg_database_owner"))
    for function in "_add", "_keep", "_find", "_done":
        admin(give("FUNCTION", function, "pg_database_owner"))
    admin("GRANT USAGE ON SCHEMA app TO pg_database_owner")
    admin(give("FUNCTION", "_add", "other"))
    with pytest.raises(InsufficientPrivilege, match="does not run as the owner"):
        sealed(INSERT)
