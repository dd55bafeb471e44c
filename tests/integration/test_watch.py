"""The watcher follows changes that nobody tells it of."""

import json
import logging
import signal
import subprocess
import sys

import pytest

import leafprobe
from leafprobe import Config, ConfigError, Table, Watcher
from leafprobe.demo.server import Server
from leafprobe.watch import watcher as watch
from tests.integration.test_stats import MISS, send
from tests.support import HISTORY, bounds, config, eventually, plain, sole_database

OURS = "FROM pg_stat_activity WHERE application_name = 'leafprobe' AND datname = current_database()"


def becomes_current(db, what=None):
    return eventually(lambda: db.status(what).state == "current", 60)


def test_each_change_is_published_and_logged_in_one_line(db, caplog):
    caplog.set_level(logging.INFO, "leafprobe")
    published = []
    changes = {
        f"CREATE TABLE app.x PARTITION OF app.a {bounds(9)}": "a leaf added: app.x",
        "ALTER TABLE app.a DETACH PARTITION app.x": "a leaf gone: app.x",
        f"ALTER TABLE app.a ATTACH PARTITION app.x {bounds(8)}": "a leaf added: app.x",
        "DROP TABLE app.x": "a leaf gone: app.x",
        "ALTER TABLE app.tasks ALTER note TYPE varchar": "is now character varying",
        "ALTER TABLE app.history ENABLE ROW LEVEL SECURITY": "switched on",
        "CREATE INDEX ON app.a_0 (at, id)": "a change of indexes",
        "DROP FUNCTION app.history_detail": "is missing",
    }
    with Watcher(db.history().dsn, config(), interval=0.05, on_publish=published.append):
        eventually(lambda: published, 60)
        for count, change in enumerate(changes, 2):
            db(change)
            eventually(lambda count=count: len(published) == count, 60)
    assert len(caplog.messages) == 1 + len(changes)
    for message, reason in zip(caplog.messages[1:], changes.values(), strict=True):
        assert reason in message
        assert "\n" not in message
    eventually(lambda: not db(f"SELECT {OURS}"))


def test_an_idle_watcher_sends_one_query_an_interval(published, monkeypatch):
    monkeypatch.setattr(watch, "_COUNT_EVERY", 3600)
    admin = published.client("postgres")
    admin(f"ALTER ROLE owner IN DATABASE {published.name} SET log_statement = 'all'")
    log = published.server.directory / "log"
    start = log.stat().st_size

    def statements():
        return log.read_bytes()[start:].decode().split("LOG:  ")[1:]

    with Watcher(published.dsn, config(), interval=0.02):
        # The index keeper's first pass runs beside the first polls.
        eventually(lambda: sum("AS pulse" in s for s in statements()[-13:-1]) == 12)
        start = log.stat().st_size
        eventually(lambda: len(statements()) > 12)
    assert all("AS pulse" in statement for statement in statements()[:-1])


def test_one_failing_table_does_not_hold_up_another(db, caplog):
    both = Config([Table("app.t", "id"), Table(**HISTORY)])
    with Watcher(db.history().dsn, both, interval=0.05):
        becomes_current(db)
        db.leaf("a", 5)
        becomes_current(db)
        db("CREATE TABLE app.t (id int) PARTITION BY HASH (id)")
        becomes_current(db, plain())
    assert (
        sum("will try again: there is no table app.t" in message for message in caplog.messages)
        == 1
    )


def test_a_running_watcher_follows_a_config_that_someone_else_installs(db):
    theirs = config(lookup=[], provenance=["note"], skew="1s")
    published = []
    with Watcher(db.history().dsn, config(), interval=0.05, on_publish=published.append):
        eventually(lambda: published, 60)
        db.publish(theirs)
        db.leaf("a", 5)
        eventually(lambda: len(published) > 1, 60)
    assert published[1].reasons == ("a leaf added: app.a_5",)
    assert db.status(theirs).state == "current"


def test_a_table_that_is_dropped_and_made_again(db):
    create = "CREATE TABLE app.t (id int) PARTITION BY LIST (id)"
    db(create)
    with Watcher(db.dsn, plain(), interval=0.05):
        becomes_current(db, plain())
        db(f"DROP TABLE app.t CASCADE; {create}")
        becomes_current(db, plain())
        db("CREATE TABLE app.t1 PARTITION OF app.t FOR VALUES IN (1)")
        assert becomes_current(db, plain())


def test_it_reconnects_after_a_restart(caplog):
    with (
        Server() as server,
        sole_database(server) as db,
        Watcher(db.history().dsn, config(), interval=0.05),
    ):
        becomes_current(db)
        server.stop()
        eventually(lambda: "cannot connect" in caplog.text)
        server.start()
        db.client()("DROP TABLE app.a_1")
        assert becomes_current(db)


def test_it_stops_while_it_waits_for_a_lock(db):
    holder = db.history().client()
    holder("BEGIN; LOCK app.history")
    with Watcher(db.dsn, config()):
        db.wait_until_blocked()
    eventually(lambda: not db(f"SELECT {OURS}"))
    assert db.functions() == []


def test_mistakes_raise_at_once():
    for options in {"interval": 0}, {"timeout": float("nan")}, {"dsn": "nonsense"}:
        with pytest.raises(ConfigError):
            Watcher(config=config(), **options)


def test_the_command_exits_with_0_on_sigterm(db):
    command = [sys.executable, "-m", "leafprobe", "watch", "--json", "--dsn", db.history().dsn]
    command += ["--table", "app.history", "--id", "id", "--interval", "0.1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["outcome"] == "published"
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("comes_back", [False, True])
def test_the_command_waits_for_the_published_settings(published, comes_back):
    admin = published.client("postgres")
    admin(f"ALTER DATABASE {published.name} CONNECTION LIMIT 0")
    command = [sys.executable, "-m", "leafprobe", "watch", "--dsn", published.dsn]
    command += ["--table", "app.history", "--id", "id"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "will try again" in process.stderr.readline()
            if comes_back:
                admin(f"ALTER DATABASE {published.name} CONNECTION LIMIT -1")
                assert "using the published settings for lookup" in process.stderr.readline()
                assert "watching app.history" in process.stderr.readline()
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_the_event_trigger_wakes_it(published, caplog):
    caplog.set_level(logging.INFO, "leafprobe")
    leafprobe.install(published.client("postgres").dsn, event_trigger=True)
    with Watcher(published.dsn, config(), interval=3600):
        eventually(lambda: "listening" in caplog.text, 60)
        for change in f"CREATE TABLE app.x PARTITION OF app.a {bounds(9)}", "DROP TABLE app.x":
            published(change)
            assert becomes_current(published)


def test_a_jump_in_sweeps_is_logged_once_and_so_is_its_end(published, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "leafprobe")
    watcher = Watcher(published.dsn, config(), interval=0.01)
    counted, count_sweeps = [], watcher._count_sweeps
    periods = [0, 0, 0, 30, 30, 30, 30, 30, 0, 0, 0, 0]

    def count_after_a_period(session):
        if len(counted) < len(periods):
            send(published, *[MISS] * periods[len(counted)])
            count_sweeps(session)
            counted.append(len(caplog.messages))

    monkeypatch.setattr(watch, "_COUNT_EVERY", 0)
    monkeypatch.setattr(watcher, "_count_sweeps", count_after_a_period)
    with watcher:
        eventually(lambda: len(counted) == len(periods), 120)
    assert counted == [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2]
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]
    assert caplog.messages[0].startswith("app.history: sweeps have jumped from about 0.0 to ")
    assert "seal = true" in caplog.messages[0]
    assert "back to normal" in caplog.messages[1]


def test_a_failure_to_count_sweeps_stops_no_publication(published, caplog, monkeypatch):
    published.client("postgres")("REVOKE ALL ON FUNCTION pg_stat_get_tuples_returned FROM PUBLIC")
    monkeypatch.setattr(watch, "_COUNT_EVERY", 0)
    with Watcher(published.dsn, config(), interval=0.02):
        eventually(lambda: "the count of sweeps: will try again" in caplog.text)
        published.leaf("a", 5)
        becomes_current(published)
    assert sum("permission denied" in message for message in caplog.messages) == 1
