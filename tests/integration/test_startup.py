"""The worker hook."""

import asyncio
import os
import signal
import subprocess
import sys

import pytest

import leafprobe
from leafprobe import BusyError, DatabaseError, DeadlineError
from tests.support import config, eventually, in_thread

READ_ONLY = " options=-cdefault_transaction_read_only=on"
OURS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'leafprobe'"


def outcome(dsn, what=None, **options):
    return leafprobe.on_startup(dsn, what or config(), **options)[0].outcome


def hold_lock(db):
    holder = db.client()
    holder("BEGIN")
    holder("SELECT pg_advisory_xact_lock($1)", db.script().entry.lock_key)
    return holder


def test_fifty_workers_make_one_publication(db):
    db.history()
    calls = [in_thread(outcome, db.dsn, timeout=120) for _ in range(50)]
    assert sorted(call.result(150) for call in calls) == ["current"] * 49 + ["published"]


def test_with_nothing_to_do_it_neither_renders_nor_imports_much(published):
    script = f"""
import sys, leafprobe
from leafprobe import Config
from leafprobe import Live
from leafprobe import Table
from leafprobe.codegen import script
del script.ReaderScript.sql
assert leafprobe.on_startup({published.dsn!r}, {config()!r})[0].outcome == "current"
assert not {{"sqlfluff", "click", "rich"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


def test_a_held_lock_does_not_stop_a_worker_that_has_readers(published, caplog):
    published.leaf("a", 5)
    hold_lock(published)
    assert outcome(published.dsn) == "kept"
    assert "starting with stale readers: another session holds a lock" in caplog.text


def test_a_held_lock_cannot_hang_a_worker_that_has_none(db):
    hold_lock(db.history())
    with pytest.raises(BusyError, match="gave up after 4 s: another session holds a lock"):
        outcome(db.dsn, timeout=4)


def test_without_the_right_to_publish(db):
    db.history()
    for dsn in db.dsn + READ_ONLY, db.client("reader").dsn:
        with pytest.raises(DatabaseError, match=r"read-only|permission denied"):
            outcome(dsn)
    db.publish()
    db.leaf("a", 5)
    assert outcome(db.dsn + READ_ONLY) == outcome(db.client("reader").dsn) == "kept"


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ("DROP FUNCTION app.history_detail", config()),
        ("ALTER TABLE app.history ALTER note TYPE varchar", config()),
        ("SELECT", config(provenance=["at", "note"])),
    ],
)
def test_readers_that_would_fail_the_worker_are_not_usable(published, change, wanted):
    published(change)
    with pytest.raises(DatabaseError, match="read-only"):
        outcome(published.dsn + READ_ONLY, wanted)
    assert outcome(published.dsn, wanted) == "published"


def test_a_server_that_stops_answering_cannot_hang_it(db):
    hold_lock(db.history())
    call = in_thread(outcome, db.dsn, timeout=6)
    (pid,) = eventually(lambda: db.column("SELECT pid FROM pg_locks WHERE NOT granted"))
    os.kill(pid, signal.SIGSTOP)
    try:
        assert isinstance(call.exception(30), DeadlineError)
    finally:
        os.kill(pid, signal.SIGCONT)


def test_async(db):
    (result,) = asyncio.run(leafprobe.on_startup_async(db.history().dsn, config()))
    assert result.outcome == "published"


def test_cancelling_the_task_stops_its_thread(db):
    hold_lock(db.history())

    async def start_and_cancel():
        task = asyncio.create_task(leafprobe.on_startup_async(db.dsn, config(), timeout=250))
        await asyncio.to_thread(db.wait_until_blocked)
        task.cancel()

    in_thread(asyncio.run, start_and_cancel()).result(30)
    eventually(lambda: not db(OURS))


def test_in_a_rolling_deploy_the_wider_config_stays(published):
    old, new = config(), config(provenance=["at", "note"])
    assert outcome(published.dsn, new) == "published"
    assert outcome(published.dsn, old) == "current"
    published.leaf("a", 5)
    assert outcome(published.dsn, old) == "published"
    assert published.status(new).state == "current"
    assert published.publish(old).outcome == "published"
    assert published.status(old).state == "current"


def test_the_wider_config_gives_way_once_its_column_is_dropped(published):
    published("ALTER TABLE app.history ADD extra int")
    published.publish(config(provenance=["at", "extra"]))
    published("ALTER TABLE app.history DROP extra")
    assert outcome(published.dsn) == "published"
    assert published.status().state == "current"


@pytest.mark.parametrize("field", ["format", "revision"])
def test_a_newer_releases_readers_are_left_alone(published, field):
    sql = leafprobe.render(published.dsn, config())
    for name, _, stamp in published.functions():
        newer = stamp.replace(f'"{field}": ', f'"{field}": 99')
        published(f"COMMENT ON FUNCTION app.{name} IS $x${newer}$x$")
    published.leaf("a", 5)
    before = published.functions()
    assert outcome(published.dsn) == published.publish(force=True).outcome == "newer"
    with pytest.raises(Exception, match="made by a newer leafprobe"):
        published(sql)
    assert published.functions() == before


def test_a_connection_string_that_is_no_string(tmp_path):
    with pytest.raises(leafprobe.ConfigError, match="must be a str, not a PosixPath"):
        leafprobe.on_startup(tmp_path, config())
