"""`publish` on the caller's connection."""

import psycopg
import pytest
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row
from psycopg.types.string import TextLoader

import leafprobe
from leafprobe import Outcome, State
from tests.support import config, day, uuid7

RENAME = "ALTER TABLE app.history RENAME at TO ended"
RENAMED = config(provenance=["ended"])


def state_of(connection):
    with psycopg.Cursor(connection, row_factory=psycopg.rows.tuple_row) as cursor:
        queries = (
            "SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'",
            "SELECT name FROM pg_prepared_statements",
        )
        on_server = {row for query in queries for row in cursor.execute(query, prepare=False)}
    names = "autocommit isolation_level read_only row_factory cursor_factory prepare_threshold"
    return on_server | {(name, getattr(connection, name)) for name in names.split()}


def test_it_joins_the_transaction_and_leaves_all_as_it_was(published):
    with psycopg.connect(
        published.dsn, row_factory=dict_row, cursor_factory=psycopg.ClientCursor
    ) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.adapters.register_loader("jsonb", TextLoader)
        connection.execute("SET search_path = app; SET LOCAL TimeZone = 'Asia/Tokyo'")
        connection.execute(f"SET statement_timeout = '7min'; {RENAME}; PREPARE mine AS SELECT 1")
        psycopg.Cursor(connection).execute("SELECT 2", prepare=True)
        before = state_of(connection)
        assert {("mine",), ("_pg3_0",)} < before

        with pytest.raises(leafprobe.ConfigError, match='no column "at"'):
            leafprobe.publish(connection, config())
        assert state_of(connection) == before
        assert leafprobe.publish(connection, RENAMED)[0].outcome is Outcome.PUBLISHED
        assert state_of(connection) == before
        assert "ended" not in str(published.functions())

        connection.commit()
        assert connection.execute("SHOW TimeZone").fetchone() != {"TimeZone": "Asia/Tokyo"}
        assert connection.execute("SHOW search_path").fetchone() == {"search_path": "app"}
    assert published.status(RENAMED).state is State.CURRENT
    assert published.where(uuid7(day(-1, 3, 30))).ended == day(-1, 3, 30)


@pytest.mark.parametrize("autocommit", [False, True])
def test_it_commits_only_in_autocommit(published, autocommit):
    published.leaf("a", 2)
    with psycopg.connect(published.dsn, autocommit=autocommit) as connection:
        leafprobe.publish(dsn=connection, config=config())
        assert (connection.info.transaction_status is TransactionStatus.IDLE) == autocommit
        connection.rollback()
    assert published.status().state is (State.CURRENT if autocommit else State.STALE)


def test_the_deadline_leaves_the_transaction_alive(published):
    rival = published.client()
    rival("BEGIN; LOCK app.history")
    with psycopg.connect(published.dsn) as connection:
        connection.execute("CREATE TABLE app.mine ()")
        before = state_of(connection)
        with pytest.raises(leafprobe.DeadlineError):
            leafprobe.publish(connection, config(), force=True, timeout=3)
        assert state_of(connection) == before
    assert published.value("SELECT count(*) FROM app.mine") == 0


def test_a_connection_that_cannot_be_used_is_named(db):
    with psycopg.connect(db.dsn) as connection:
        with connection.pipeline(), pytest.raises(leafprobe.ConfigError, match="pipeline"):
            leafprobe.publish(connection, config())
        with pytest.raises(psycopg.DataError):
            connection.execute("SELECT 1 / 0")
        with pytest.raises(leafprobe.DatabaseError, match="transaction has failed"):
            leafprobe.publish(connection, config())
    with pytest.raises(leafprobe.ConfigError, match="closed"):
        leafprobe.publish(connection, config())
