"""A reader returns what the parent would, whatever has happened since its publication."""

import psycopg
import pytest

from tests.changes import BEGIN_WRITING, CALLS, CHANGES, REWRITES, ROW
from tests.support import assert_agree, day, in_thread, plain, uuid7


@pytest.mark.parametrize("change", CHANGES)
def test_with_no_new_publication(published, change):
    before = published.column("SELECT id FROM app.history")
    assert_agree(published)
    published.client()(CHANGES[change])
    # Once with plans cached from before the change, and once without.
    assert_agree(published, before[::9])
    assert_agree(published.client(), before[::9])


def test_a_miss_that_reaches_the_helper_survives_a_new_column(published):
    published("BEGIN; TRUNCATE app.a_m1; ROLLBACK")
    published(BEGIN_WRITING)
    assert_agree(published, [uuid7(1)])
    published("COMMIT")
    published.client()("ALTER TABLE app.history ADD extra int")
    published(BEGIN_WRITING)
    assert_agree(published, [uuid7(1)])


def test_a_prepared_call_survives_a_new_column(published):
    published("PREPARE d AS SELECT note FROM app.history_detail($1)")
    published("PREPARE r AS SELECT to_jsonb(history) FROM app.history_record($1)")
    published(f"EXECUTE d('{ROW}'); EXECUTE r('{ROW}')")
    published.client()(
        "ALTER TABLE app.history ADD h int DEFAULT 5; ALTER TABLE app.tasks ADD l int"
    )
    assert published.value(f"EXECUTE d('{ROW}')") == "x" * 500
    assert published.value(f"EXECUTE r('{ROW}')")["h"] == 5


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE app.history RENAME id TO task_id",
        "ALTER TABLE app.history ALTER note TYPE varchar",
        "ALTER TABLE app.history RENAME TO old",
    ],
)
def test_a_change_to_what_a_reader_names_raises(published, change):
    published(change)
    with pytest.raises(psycopg.ProgrammingError):
        published("SELECT * FROM app.history_lookup($1)", ROW)


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("warm", [False, True])
def test_a_call_that_waits_behind_a_rewrite_finds_the_row(published, rewrite, warm):
    readers = {call: published.client() for call in CALLS}
    for call, reader in readers.items():
        reader(f"SELECT * FROM {call}" if warm else "SELECT $1::uuid", ROW)
    writer = published.client()
    with writer.connection.transaction():
        writer(REWRITES[rewrite])
        calls = [
            in_thread(reader, f"SELECT * FROM {call}", ROW) for call, reader in readers.items()
        ]
        published.wait_until_blocked(len(calls))
    assert [len(call.result(30)) for call in calls] == [1] * len(calls)


def test_a_call_that_waits_behind_a_reload_of_the_live_table_finds_the_row(published):
    new = uuid7(day(0, seconds=1))
    published("INSERT INTO app.tasks VALUES ($1)", new)
    writer, reader = published.client(), published.client()
    with writer.connection.transaction():
        writer(f"TRUNCATE app.tasks; INSERT INTO app.tasks VALUES ('{new}')")
        call = in_thread(reader.where, new)
        published.wait_until_blocked()
    assert call.result(30).location == "LIVE"


def test_a_cursor_that_is_read_after_its_own_transactions_reload_finds_the_row(published):
    published(f"BEGIN; DECLARE c CURSOR FOR SELECT id FROM app.history_detail('{ROW}')")
    published(REWRITES["reload"])
    assert published("FETCH ALL c") == [(ROW,)]


def test_a_miss_leaves_the_catalog_alone_while_nothing_can_have_changed(published):
    published("DROP FUNCTION app.history_recheck_catalog")
    published("""
        CREATE FUNCTION app.history_recheck_catalog(regclass) RETURNS tid[]
        LANGUAGE plpgsql AS $$ BEGIN RAISE 'asked'; END $$
    """)
    # No other test's commit shows at this level.
    published("BEGIN ISOLATION LEVEL REPEATABLE READ")
    for call in CALLS:
        assert published(f"SELECT 1 FROM {call}", uuid7(1)) == []
    published("SELECT pg_current_xact_id()")
    with pytest.raises(psycopg.errors.RaiseException, match="asked"):
        published.where(uuid7(1))


def test_a_row_that_moves_from_the_live_table_during_a_call_is_found(published):
    new = uuid7(day(-1, 1))
    published("INSERT INTO app.tasks VALUES ($1)", new)
    writer, reader = published.client(), published.client()
    with writer.connection.transaction():
        writer("LOCK app.tasks; DELETE FROM app.tasks")
        writer("INSERT INTO app.history VALUES ($1, 'a', $2)", new, day(-1, 2))
        call = in_thread(reader, "SELECT id FROM app.history_lookup($1)", new)
        published.wait_until_blocked()
    assert call.result(30) == [(new,)]


@pytest.mark.parametrize("aborted_ddl", [False, True])
def test_the_sweep_sees_what_its_statement_sees(published, aborted_ddl):
    if aborted_ddl:
        published("BEGIN; TRUNCATE app.a_m1; ROLLBACK")
    astray = published.add(day(-5), id=uuid7(day(1)))
    assert published.where(astray).stage == "sweep"
    sql = "WITH changed AS ({} RETURNING id) SELECT d.id FROM changed, app.history_detail(changed.id) d"
    assert published(sql.format("DELETE FROM app.history WHERE id = $1"), astray) == [(astray,)]
    assert published(sql.format("INSERT INTO app.history VALUES ($1, 'a', now())"), astray) == []


def test_repeatable_read_keeps_its_snapshot(published):
    reader = published.client()
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1")
    new = published.add(day(-1, 1))
    published("DELETE FROM app.history WHERE id = $1", ROW)
    assert_agree(reader, [ROW, new])
    assert reader.where(ROW).leaf == "app.a_m3"


def test_a_branchs_key_expression_may_fail_on_other_rows(db):
    db("""
        CREATE TABLE app.t (id int, kind int, code text) PARTITION BY LIST (kind);
        CREATE TABLE app.a PARTITION OF app.t FOR VALUES IN (1) PARTITION BY RANGE ((code::int));
        CREATE TABLE app.a1 PARTITION OF app.a FOR VALUES FROM (0) TO (9);
        CREATE TABLE app.rest PARTITION OF app.t DEFAULT; INSERT INTO app.t VALUES (1, 1, '5');
    """)
    db.publish(plain())
    db("DROP TABLE app.a; INSERT INTO app.t VALUES (1, 1, 'x'), (2, 1, '5'), (3, 1, 'y')")
    assert_agree(db, [4], table="app.t")
