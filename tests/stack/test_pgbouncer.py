"""PgBouncer in transaction mode, with a pool so small that anything left behind shows."""

import json
import logging

import pytest

import leafprobe
from tests.cli import TABLE, run
from tests.conditions import SHAPES, assert_conditions_agree, many_days, pair, shapes
from tests.pooler import pgbouncer
from tests.support import Client, assert_agree, config, eventually, in_thread

STATE = """
    SELECT pg_backend_pid(),
        ARRAY(SELECT name || setting FROM pg_settings WHERE name !~ '^(application_name|plpgsql)'),
        ARRAY(SELECT objid FROM pg_locks WHERE locktype = 'advisory'),
        ARRAY(SELECT pg_listening_channels()),
        ARRAY(SELECT name FROM pg_prepared_statements)
"""


def states(dsn):
    """Of both server connections, which two open transactions cannot share."""
    clients = [Client(dsn), Client(dsn)]
    for client in clients:
        client("BEGIN")
    found = sorted(client.one(STATE) for client in clients)
    for client in clients:
        client("COMMIT")
        client.connection.close()
    return found


@pytest.fixture
def pooled(db):
    """A client whose `dsn` leads through the pooler."""
    with pgbouncer(db.history(), default_pool_size=2) as dsn:
        client = Client(dsn)
        before = states(dsn)
        yield client
        assert states(dsn) == before
        client.connection.close()


def test_every_command(pooled):
    options = [*TABLE, "--json", "--dsn", pooled.dsn]
    pooled("DROP INDEX app.history_id_idx")
    for command in (
        "install",
        "index",
        "plans",
        "render",
        "publish --dry-run",
        "publish",
        "status",
        "verify",
        "bench --seconds 0.1",
        "init --dry-run",
        "seal",
        "unseal",
        "seal",
    ):
        result = run(*command.split(), *options)
        assert (result.exit_code, bool(json.loads(result.stdout))) == (0, True), command
    assert_agree(pooled)
    assert run("publish", *options, "--id", "nope").exit_code == 2
    assert "schema leafprobe" in run("uninstall", "--at-once", *options).stdout


def test_the_condition(db, pooled):
    many_days(db, seal=True)
    assert_conditions_agree(pooled, [30, 99, [30, 31, 99]], shapes(pooled).values())
    for value, many in (30, False), ([30, 99], True):
        update, _ = pair(SHAPES["update"], "$1::int[]" if many else "$1::int", many)
        for _ in range(20):
            assert len(pooled(update, value)) == 1
        assert (
            {"t_m30"} <= pooled.visited(update, value) <= {"t_m31", "t_m30", "t_m1", "t_0", "t_1"}
        )


def test_many_workers(pooled):
    calls = [in_thread(leafprobe.on_startup, pooled.dsn, config()) for _ in range(10)]
    assert sorted(call.result(120)[0].outcome for call in calls) == ["current"] * 9 + ["published"]


def test_the_watcher_polls_and_does_not_listen(db, pooled, caplog):
    caplog.set_level(logging.INFO, "leafprobe")
    leafprobe.install(db.client("postgres").dsn, event_trigger=True)
    published = []
    with leafprobe.Watcher(pooled.dsn, config(), interval=1, on_publish=published.append):
        eventually(lambda: published, 60)
        db.leaf("a", 5)
        eventually(lambda: len(published) == 2, 60)
        eventually(
            lambda: (
                "A number that changes"
                in str(db("SELECT query FROM pg_stat_activity WHERE state = 'idle'"))
            )
        )
    assert "listening" not in caplog.text
