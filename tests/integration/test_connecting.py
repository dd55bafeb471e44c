"""Connections: the deadline, the role's timeouts, TLS, and what a failure tells."""

import logging
import socket
import subprocess
import threading
import time
import traceback
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

import leafprobe
from leafprobe.database import Deadline, connect
from leafprobe.database import connector as hosts
from leafprobe.demo.server import Server
from leafprobe.errors import DatabaseError, DeadlineError
from tests.support import config, eventually, in_thread


@pytest.fixture
def silent(tmp_path_factory):
    """Four socket directories in which something listens, and never answers."""
    with ExitStack() as stack:
        listeners = {}
        for _ in range(4):
            directory = tmp_path_factory.mktemp("s")
            listener = listeners[str(directory)] = stack.enter_context(
                socket.socket(socket.AF_UNIX)
            )
            listener.bind(f"{directory}/.s.PGSQL.5432")
            listener.listen()
            listener.settimeout(30)
        yield listeners


def user(dsn, deadline):
    with connect(dsn, deadline) as session:
        return session.connection.info.user


@pytest.mark.parametrize("own", ["", "connect_timeout=3600", "connect_timeout=0"])
def test_the_deadline_holds_over_hosts_that_do_not_answer(silent, own):
    with pytest.raises(DeadlineError, match=r"cannot connect.*gave up after 0\.2 s"):
        user(f"host={','.join(silent)} port=5432 {own}", Deadline(0.2))


def test_a_stop_ends_the_wait_for_a_host(silent):
    (host, listener), stop = next(iter(silent.items())), threading.Event()
    call = in_thread(user, f"host={host} port=5432 connect_timeout=3600", Deadline(3600, stop))
    with closing(listener.accept()[0]):
        stop.set()
        assert "asked to stop" in str(call.exception(30))


def test_a_silent_host_leaves_time_for_the_next(server, silent):
    listed = ",".join([next(iter(silent)), *[str(server.directory)] * 29])
    dsn = f"{server.dsn()} host={listed} connect_timeout=3600"
    assert user(dsn, Deadline(60)) == "postgres"


def test_the_host_that_answered_comes_first_for_a_while(server, silent, monkeypatch):
    host, listener = next(iter(silent.items()))
    dsn = f"{server.dsn()} host={host},{server.directory} port=5432,5432 connect_timeout=2"
    assert [user(dsn, Deadline(60)) for _ in range(3)] == ["postgres"] * 3
    listener.accept()[0].close()
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()
    later = time.monotonic() + 61
    monkeypatch.setattr(hosts, "time", SimpleNamespace(monotonic=lambda: later))
    listener.settimeout(30)
    call = in_thread(user, dsn, Deadline(60))
    listener.accept()[0].close()
    assert call.result(30) == "postgres"


def limit_role(db):
    """Every timeout that the server has, but for the one on locks."""
    names = db.column(
        "SELECT name FROM pg_settings WHERE name ~ '^(statement|transaction|idle_.*session)_timeout$'"
    )
    for name in names:
        db(f"ALTER ROLE owner IN DATABASE {db.name} SET {name} = '1s'")


def test_the_timeouts_of_the_role_do_not_end_a_transaction(db, monkeypatch):
    limit_role(db)
    # Behind a pooler this does nothing, and the transaction must see to itself.
    monkeypatch.setattr(leafprobe.database.Session, "lift_timeouts", lambda _: None)
    with connect(db.dsn, Deadline(60)) as session, session.transaction():
        with session.scratch():
            session.execute("SELECT pg_sleep(1.1)")
        time.sleep(1.1)
        assert session.execute("SELECT 1 AS one")[0].one == 1


def test_nor_a_statement_outside_one_nor_a_pause(db):
    limit_role(db)
    with connect(db.dsn, Deadline(60)) as session:
        time.sleep(1.1)
        assert len(session.execute("SELECT pg_sleep(1.1)")) == 1


def test_nothing_is_lifted_for_a_server_process_that_is_not_ours(db):
    db("SET statement_timeout = '1h'")
    db(leafprobe.sqltext.sqlfiles.query("session/untimed"), -1, ["statement_timeout"])
    assert db.value("SHOW statement_timeout") == "1h"


def test_a_watcher_outlasts_the_idle_timeout(published, caplog):
    limit_role(published)
    polls = (
        "SELECT 1 FROM pg_stat_activity "
        "WHERE application_name = 'leafprobe' AND datname = current_database() "
        "AND state = 'idle' AND state_change < clock_timestamp() - interval '1.1 s'"
    )
    with leafprobe.Watcher(published.dsn, config(), interval=60, indexes=False):
        eventually(lambda: published(polls))
    assert "will try again" not in caplog.text


@pytest.mark.parametrize("busy", ["client", "server"])
def test_our_own_deadline_is_not_blamed_on_the_server(db, caplog, monkeypatch, busy):
    caplog.set_level(logging.WARNING)
    stop = threading.Event()
    sessions = "SELECT 1 FROM pg_stat_activity WHERE pid = $1"

    def work():
        with connect(db.dsn, Deadline(60, stop)) as session, session.transaction():
            # As when a pooler or the network loses the request to cancel.
            monkeypatch.setattr(session, "cancel", lambda: None)
            with session.scratch():
                if busy == "client":
                    pid = session.connection.info.backend_pid
                    stop.set()
                    eventually(lambda: not db(sessions, pid))
                threading.Timer(0.1, stop.set).start()
                session.execute("SELECT pg_sleep(60)")

    with pytest.raises(DeadlineError, match="asked to stop") as caught:
        work()
    assert "abnormally" not in "".join(traceback.format_exception(caught.value))
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("dsn", "cause"),
    [
        ("postgres://owner:a@/hunter2@h?host={}&port=5432", "database does not exist"),
        ("postgres://owner@/postgres&password=hunter2?host={}&port=5432", "database does not"),
        ("postgres://owner%3Ahunter2@/postgres?host={}&port=5432", "role does not exist"),
        ("host={} port=5432 user= password=hunter2", "role does not exist"),
        ("host={} port=5432 user=owner dbname=postgres://u:hunter2@h/d", "database does not"),
    ],
)
def test_a_name_that_may_be_a_password_is_not_shown(server, dsn, cause):
    with pytest.raises(DatabaseError, match=cause) as caught:
        user(dsn.format(server.directory), Deadline(60))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_other_names_are(server):
    with pytest.raises(DatabaseError, match='database "db@x" does not exist'):
        user(f"postgres://owner@/db@x?host={server.directory}&port=5432", Deadline(60))


def test_a_jdbc_url_verifies_the_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Server() as server:
        for name in "server", "stranger":
            make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
            files = f"-subj /CN=127.0.0.1 -keyout data/{name}.key -out data/{name}.crt"
            subprocess.run(f"{make} {files}".split(), check=True, timeout=60, **server.launch())
        server.stop()
        server.settings |= {"ssl": "on", "listen_addresses": "127.0.0.1", "port": str(port)}
        server.start()
        url = f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=postgres&ssl=true"
        url += f"&sslrootcert={server.data}/"
        assert user(url + "server.crt", Deadline(60)) == "postgres"
        for authority in "stranger.crt", "absent.crt":
            with pytest.raises(DatabaseError, match=r"certificate.*\nhint: sslrootcert"):
                user(url + authority, Deadline(60))
