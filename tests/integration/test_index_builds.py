"""Builds beside writers, other builds, DDL and failures."""

import logging
import subprocess
import sys

import psycopg
import pytest

import leafprobe
from leafprobe import Config, DeadlineError, Index, Table, Watcher
from tests.integration.test_indexes import NOTES, declared, index, ours, outcomes
from tests.support import HISTORY, config, day, eventually, in_thread

BUILDERS = "SELECT pid FROM pg_stat_progress_create_index WHERE phase ~ 'waiting'"
INVALID = "SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid"


@pytest.fixture
def writer(db):
    """An open transaction on the only leaf, which keeps a build waiting until it ends."""
    client = db.history(days=[0], classes="a").client()
    client("BEGIN; LOCK app.a_0 IN ROW EXCLUSIVE MODE")
    return client


def builder(db):
    return eventually(lambda: db.column(BUILDERS))[0]


def covered(db, what):
    return all(status.ok for status in leafprobe.index_status(db.dsn, what))


def test_writes_go_on_and_progress_is_shown(db, writer, caplog):
    caplog.set_level(logging.INFO, "leafprobe")
    db(f"ALTER ROLE owner IN DATABASE {db.name} SET statement_timeout = '1s'")
    call = in_thread(index, db, declared(NOTES))
    builder(db)
    db("SET lock_timeout = '1s'")
    db.add(day(0, 1))
    eventually(
        lambda: f"the transaction of process {writer.connection.info.backend_pid}" in caplog.text
    )
    assert "leaf 1 of 1, app.a_0: building" in caplog.text
    writer("COMMIT")
    assert outcomes(call.result(30)) == [("missing", "done")]


@pytest.mark.parametrize("how", ["deadline", "terminate"])
def test_the_next_run_repairs_an_interrupted_build(db, writer, how):
    call = in_thread(index, db, declared(NOTES), timeout=6 if how == "deadline" else 60)
    if how == "terminate":
        db("SELECT pg_terminate_backend($1)", builder(db))
    assert isinstance(
        call.exception(30), DeadlineError if how == "deadline" else leafprobe.DatabaseError
    )
    writer("COMMIT")
    eventually(lambda: not db(BUILDERS))
    assert leafprobe.index_status(db.dsn, declared(NOTES))[0].indexes[0].invalid == 1
    assert outcomes(index(db, declared(NOTES))) == [("invalid", "done"), ("missing", "done")]
    assert (db(INVALID), index(db, declared(NOTES)).actions) == ([], ())


def test_a_cancelled_build_fails_and_is_cleared_away(db, writer):
    call = in_thread(index, db, declared(NOTES))
    db("SELECT pg_cancel_backend($1)", builder(db))
    eventually(lambda: not db(BUILDERS))
    writer("COMMIT")
    assert outcomes(call.result(30)) == [("missing", "failed"), ("invalid", "done")]
    assert index(db, declared(NOTES)).ok


def test_a_build_that_outlives_its_client_is_left_alone(db, writer):
    script = f"from leafprobe import *; index({db.dsn!r}, {declared(NOTES)!r})"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        builder(db)
        process.kill()
    eventually(lambda: not db("SELECT FROM pg_locks WHERE locktype = 'advisory'"))
    assert {action.outcome for action in index(db, declared(NOTES)).actions} == {"skipped"}
    writer("COMMIT")
    assert eventually(lambda: covered(db, declared(NOTES)))


def test_someone_elses_invalid_index_is_reported_and_kept(db):
    db.history(days=[0])
    with pytest.raises(psycopg.errors.UniqueViolation):
        db("CREATE UNIQUE INDEX CONCURRENTLY theirs ON app.a_0 (note)")
    result = index(db, declared(Index("app.history", "x", "note")), prune=True)
    assert outcomes(result) == [("missing", "done")] * 2
    assert "left alone: app.theirs" in result.warnings[0]
    assert db.column(INVALID) == ["app.theirs"]


def test_runs_at_once(db):
    what = declared(NOTES, Index("app.history", "lower", "lower(note)"))
    calls = [in_thread(index, db.history() if n == 0 else db, what) for n in range(3)]
    results = [call.result(120) for call in calls]
    assert all(result.ok for result in results)
    assert (
        sum(outcomes(result).count(("missing", "done")) for result in results)
        == len(ours(db))
        == 28
    )
    assert db(INVALID) == []


def test_a_build_gives_way_to_ddl_and_copes_with_the_loss_of_its_leaf(db, writer):
    call = in_thread(index, db, declared(NOTES))
    builder(db)
    drop = in_thread(db.client(), "DROP TABLE app.a_0")
    eventually(lambda: not db(BUILDERS))
    writer("COMMIT")
    drop.result(30)
    result = call.result(30)
    assert (result.ok, result.actions[-1].detail) == (True, "the leaf has gone")


@pytest.mark.parametrize("mode", ["SHARE", "SHARE ROW EXCLUSIVE", "EXCLUSIVE"])
def test_a_build_gives_way_to_any_lock_that_writes_would_queue_behind(db, writer, mode):
    call = in_thread(index, db, declared(NOTES))
    builder(db)
    lock = in_thread(db.client(), f"BEGIN; LOCK app.history IN {mode} MODE; COMMIT")
    eventually(lambda: not db(BUILDERS))
    writer("COMMIT")
    lock.result(30)
    assert outcomes(call.result(30)) == [("invalid", "done"), ("missing", "done")]


def test_one_doomed_leaf_does_not_stop_the_others(db):
    db.history(days=[0, 1], classes="a").add(day(1), note="x")
    result = index(db, declared(Index("app.history", "n", "(note::int)")))
    assert outcomes(result) == [("missing", "failed"), ("invalid", "done"), ("missing", "done")]


def test_the_watcher_indexes_new_leaves_and_gives_up_on_a_doomed_build(db, caplog):
    caplog.set_level(logging.INFO, "leafprobe")
    db.history(days=[0], classes="a")("DROP INDEX app.history_id_idx")
    db("INSERT INTO app.tasks VALUES (gen_random_uuid(), 'x')")
    good = Config([Table(**HISTORY)], [NOTES])
    with Watcher(
        db.dsn, Config(good.tables, [Index("app.tasks", "n", "(note::int)"), NOTES]), interval=0.05
    ):
        for n in range(1, 7):
            db.leaf("a", n)
            eventually(lambda: covered(db, good), 60)
    assert caplog.text.count("invalid input syntax") == 1
    assert caplog.text.count("app.tasks: dropped") == 3


def test_the_watcher_follows_a_table_that_has_only_indexes(db):
    with Watcher(db.history(days=[]).dsn, declared(NOTES), interval=0.05):
        for n in range(2):
            db.leaf("a", n)
            assert eventually(lambda: covered(db, declared(NOTES)))


def test_the_hook_does_not_wait_for_its_builds(db, writer):
    what = Config(config().tables, [NOTES])
    assert leafprobe.on_startup(db.dsn, what, indexes=True)[0].outcome == "published"
    builder(db)
    writer("COMMIT")
    assert eventually(lambda: covered(db, what))
