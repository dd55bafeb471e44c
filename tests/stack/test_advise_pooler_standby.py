"""`advise` through PgBouncer, and on a standby."""

import pytest

import leafprobe
from tests.pooler import pgbouncer
from tests.server import Standby
from tests.support import Client, day

SETTINGS = "SELECT name, setting FROM pg_settings WHERE name <> 'application_name'"
SERVED = ["app.history_detail", "app.history_match", "app.history_match"]


@pytest.fixture
def statements(db, tmp_path):
    db.history(range(-20, 1))
    path = tmp_path / "statements.sql"
    path.write_text(f"""
        SELECT * FROM app.history WHERE id = $1;
        UPDATE app.history SET note = $2 WHERE id = $1;
        SELECT * FROM app.history WHERE id = $1 FOR UPDATE;
        SELECT * FROM app.history WHERE id = $1 AND at = '{day(0)}';
        SELECT nothing FROM app.history
    """)
    return path


def check(advice):
    assert [each.remedies[0].function for each in advice.statements] == SERVED
    assert (advice.left_out, advice.skipped) == ({"pruned": 1}, {"unplannable": 1})


def test_a_pooled_connection_is_left_as_it_was(db, statements):
    with pgbouncer(db, default_pool_size=1) as dsn:
        client = Client(dsn)
        settings = client(SETTINGS)
        check(leafprobe.advise(dsn, file=statements))
        assert client("SELECT name FROM pg_prepared_statements") == []
        assert client(SETTINGS) == settings
        client.connection.close()


def test_a_standby_plans_writes_too(db, statements):
    with Standby(db.server) as standby:
        check(leafprobe.advise(standby.dsn(db.name, "owner"), file=statements))
