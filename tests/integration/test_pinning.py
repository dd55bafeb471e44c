"""What the ORM integrations share, on a bare connection."""

import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from leafprobe.contrib import pinning
from leafprobe.contrib.served import Directory
from leafprobe.contrib.visits import Visits
from leafprobe.contrib.wire import RefusedError, Wire
from tests.support import bounds, day, eventually, in_thread


class Writer:
    """Adds 1 to n where a condition holds. `before` runs ahead of each attempt, once it is pinned."""

    def __init__(self, connection):
        self.connection = connection
        self.wire, self.directory = Wire(connection), Directory()
        self.table = self.directory.tables(self.wire)["app", "t"]
        self.sent = []

    def __call__(self, column, ids, further="true", before=lambda: None):
        (served,) = (each for each in self.table.ids if each.column == column)
        counts = []

        def send(pins):
            before()
            self.sent.append(pins)
            where = f"{column} = ANY(%s) AND {further} AND {pins.sql('t') if pins else 'true'}"
            statement = f"UPDATE app.t SET n = n + 1 WHERE {where}"
            counts.append(self.connection.execute(statement, [ids]).rowcount)
            return counts[-1]

        wanted = pinning.Wanted(self.table, served, ids)
        pinning.send_pinned(self.wire, self.directory, wanted, send, is_select=False)
        return counts[-1]


@pytest.fixture(params=["autocommit", "transaction"])
def write(writable, request):
    with psycopg.connect(writable.dsn, autocommit=request.param == "autocommit") as connection:
        yield Writer(connection)


def changed(write):
    return dict(write.connection.execute("SELECT id, n FROM app.t WHERE n > 0").fetchall())


def test_a_write_is_sent_once_and_visits_few_leaves(write):
    with write.connection.transaction():
        visits = Visits(write.wire)
        assert write("id", [51]) == 1
        assert write("id", [51], "n = 7") == 0
        assert write("id", [50, 61]) == 2
        assert write("run", [5], "id <> 50") == 3
        assert write("id", [9999]) == 0
        assert len(write.sent) == 5
        visits.assert_at_most(8)
        assert changed(write) == {50: 1, 51: 2, 61: 1, 62: 1, 63: 1}
        with pytest.raises(AssertionError, match=r"visited 14 leaves of app\.t"):
            visits.assert_at_most(8)


@pytest.mark.parametrize("ids", [[51], [51, 80]])
@pytest.mark.parametrize("moves", [1, 99])
def test_a_row_that_moves_once_it_is_found_is_written_once(writable, write, ids, moves):
    days = iter(range(-12, -12 + min(moves, pinning.ATTEMPTS)))

    def move():
        if (n := next(days, None)) is not None:
            writable("UPDATE app.t SET at = $1 WHERE id = 51", day(n, 2))

    assert write("id", ids, before=move) == len(ids)
    assert changed(write) == dict.fromkeys(ids, 1)
    assert (write.sent[-1] is None) == (moves > 1)


@pytest.mark.parametrize("ids", [[51], [51, 80]])
def test_a_row_whose_key_changes_while_the_write_waits_is_not_passed_over(writable, write, ids):
    with writable.connection.transaction():
        writable("UPDATE app.t SET at = at + interval '1s' WHERE id = 51")
        count = in_thread(write, "id", ids)
        eventually(lambda: writable("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert count.result(30) == len(ids)
    assert changed(write) == dict.fromkeys(ids, 1)


def test_a_write_goes_on_when_the_readers_have_gone(writable, write, caplog):
    write.connection.commit()
    assert write("id", [50]) == 1
    writable("DROP FUNCTION app.t_detail")
    assert write("id", [51]) == 1
    assert changed(write) == {50: 1, 51: 1}
    assert "the plain one was sent" in caplog.text


def test_deleted_rows_are_not_looked_for_in_every_leaf(published):
    ids = published.column("SELECT id FROM app.a_m3 LIMIT 2")
    with psycopg.connect(published.dsn) as connection:
        wire, directory = Wire(connection), Directory()
        table, visits = directory.tables(wire)["app", "history"], Visits(wire)

        def send(pins):
            statement = f"DELETE FROM app.history h WHERE id = ANY(%s) AND {pins.sql('h')}"
            return connection.execute(statement, [ids]).rowcount

        wanted = pinning.Wanted(table, table.ids[0], ids)
        pinning.send_pinned(wire, directory, wanted, send, is_select=False)
        visits.assert_at_most(4)
    assert published("SELECT 1 FROM app.history WHERE id = ANY($1)", ids) == []


def test_a_key_that_writes_cannot_prune_by_is_named(writable, caplog):
    writable(f"CREATE TABLE app.x PARTITION OF app.t {bounds(5)} PARTITION BY LIST (lower(note))")
    with psycopg.connect(writable.dsn) as connection:
        assert Writer(connection)("id", [51]) == 1
    assert "app.t has a key that is an expression" in caplog.text


def test_a_failed_write_has_its_usual_effect(write):
    with pytest.raises(psycopg.errors.DivisionByZero):
        write("id", [50, 61], "1 / n > 0")
    status = write.connection.info.transaction_status.name
    assert status == ("IDLE" if write.connection.autocommit else "INERROR")


def test_a_timeout_is_not_taken_back(write):
    write.connection.execute("SET statement_timeout = 20")
    with pytest.raises(psycopg.errors.QueryCanceled):
        write.wire.attempt(lambda: write.wire.rows("SELECT pg_sleep(5)"))


def test_a_transaction_that_idled_too_long_says_so(writable):
    options = "-c idle_in_transaction_session_timeout=20"
    with closing(psycopg.connect(writable.dsn, options=options)) as connection:
        wire, pid = Wire(connection), connection.info.backend_pid
        wire.rows("SELECT 1")
        eventually(lambda: not writable("SELECT 1 FROM pg_stat_activity WHERE pid = $1", pid))
        with pytest.raises(psycopg.errors.IdleInTransactionSessionTimeout):
            wire.attempt(lambda: wire.rows("SELECT 1"))


def test_a_reader_never_stands_in_for_another_table_of_its_name(writable):
    writable("CREATE SCHEMA tenant; CREATE TABLE tenant.t (LIKE app.t)")
    with psycopg.connect(writable.dsn, options="-c search_path=app") as connection:
        wire = Wire(connection)
        statement = f"SELECT t.id FROM {Directory().tables(wire)[None, 't'].ids[0].source('51')} t"
        assert wire.attempt(lambda: wire.rows(statement)) == [(51,)]
        connection.execute("SET LOCAL search_path = tenant, app")
        with pytest.raises(RefusedError):
            wire.attempt(lambda: wire.rows(statement))
        assert wire.rows("SHOW search_path") == [("tenant, app",)]


def test_importing_leafprobe_imports_no_framework():
    code = "import sys, leafprobe.contrib.pinning; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "leafprobe" in modules
    assert not {"django", "sqlalchemy", "alembic"} & set(modules)
