"""Runs the recipes of the condition, each with its real driver.

A program in recipe_callers/ keeps one connection. For each line `one STATUS ID` or
`many STATUS ID...` it calls its recipe, and prints the row count or `error SQLSTATE`.
"""

import os
import re
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import pytest

from leafprobe.demo.server import Server
from leafprobe.demo.tour import load_history
from tests.stack.test_recipes import ABSENT, CONFIG, PATIENCE, RECIPES
from tests.support import Client, day, in_thread, sole_database

CALLERS = Path(__file__).with_name("recipe_callers")
DRIVERS = ["psycopg", "kysely", "active_record", "jdbc"]
DAYS = 30
# An id's day and the two that take new rows, in each of the three classes.
FEW = 9
WAITERS_LEAVES = """
    SELECT DISTINCT c.relname FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid IN (SELECT pid FROM pg_locks WHERE NOT granted)
        AND c.relispartition AND c.relkind = 'r' AND l.mode = 'RowExclusiveLock'
"""
_statuses = (f"S{n}" for n in count())


class LoopbackServer(Server):
    """JDBC cannot use a Unix socket. Only `owner` is let in over TCP."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        super().__init__(
            listen_addresses="127.0.0.1",
            port=port,
            autovacuum="off",
            log_statement="mod",
            log_line_prefix="%e ",
        )

    def initialise(self):
        super().initialise()
        rules = "local all all trust\nhost all owner 127.0.0.1/32 trust\n"
        (self.data / "pg_hba.conf").write_text(rules)


@pytest.fixture(scope="module")
def tasks():
    with LoopbackServer() as server, sole_database(server) as db:
        load_history(db.dsn, days=DAYS, rows=6000)
        db.publish(CONFIG)
        yield db


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    sources = RECIPES / "JdbcCondition.java", CALLERS / "Call.java"
    subprocess.run(["javac", "-d", classes, *sources], check=True, timeout=PATIENCE)
    return {
        "psycopg": [sys.executable, CALLERS / "call.py"],
        "kysely": ["node", CALLERS / "call.mjs"],
        "active_record": ["ruby", CALLERS / "call.rb"],
        "jdbc": ["java", "-cp", f"{classes}:/usr/share/java/postgresql.jar", "Call"],
    }


@pytest.fixture(scope="module", params=DRIVERS)
def driver(request):
    return request.param


@pytest.fixture(scope="module")
def call(tasks, commands, driver):
    """Takes an id or a list of them, and a status. Returns the caller's answer."""
    url = f"postgresql://127.0.0.1:{tasks.server.settings['port']}/{tasks.name}?user=owner"
    paths = os.pathsep.join(filter(None, [str(RECIPES), os.environ.get("PYTHONPATH")]))
    env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    env |= {"DATABASE_URL": url, "PYTHONPATH": paths, "PGUSER": "owner"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(commands[driver], env=env, **pipes) as process:

        def ask(ids, status):
            words = ["many", status, *ids] if isinstance(ids, list) else ["one", status, ids]
            print(*words, file=process.stdin, flush=True)
            return in_thread(process.stdout.readline).result(PATIENCE).strip()

        try:
            yield ask
        finally:
            process.kill()


@contextmanager
def rival(db):
    """Another connection, in a transaction that commits as the block ends."""
    with closing((client := Client(db.dsn)).connection), client.connection.transaction():
        yield client


@contextmanager
def logged(db):
    """Gains the lines that the server logs during the block."""
    lines = []
    with (db.server.directory / "log").open() as log:
        log.seek(0, os.SEEK_END)
        yield lines
        lines.extend(log)


def errors(lines):
    return [line for line in lines if re.match(r"\w{5} ERROR: ", line)]


def ids_of_day(db, n):
    """Of tasks that began and ended on that day, and have not been moved."""
    return db.column(
        "SELECT task_id FROM app.task_history "
        "WHERE enqueued_at >= $1 AND ended_at BETWEEN $1 AND $2 ORDER BY 1",
        day(n, 1),
        day(n, 23),
    )


def having(db, status):
    return db.column("SELECT task_id FROM app.task_history WHERE status = $1 ORDER BY 1", status)


def locked_by(db, id_, write, *arguments):
    """The leaves that a write of this id locks. It has them all when it waits for the row."""
    with rival(db) as other:
        other("SELECT FROM app.task_history WHERE task_id = $1 FOR UPDATE", id_)
        done = in_thread(write, *arguments)
        db.wait_until_blocked()
        leaves = db.column(WAITERS_LEAVES)
    done.result(PATIENCE)
    return leaves


def test_a_plain_update_locks_every_leaf(tasks):
    id_, sql = (
        ids_of_day(tasks, -20)[0],
        "UPDATE app.task_history SET status = '' WHERE task_id = $1",
    )
    assert len(locked_by(tasks, id_, tasks.client(), sql, id_)) == 3 * DAYS


def test_it_changes_the_rows_of_its_ids(tasks, call):
    everything = tasks.column("SELECT task_id FROM app.task_history ORDER BY 1")
    first, last, spread = everything[0], everything[-1], everything[::100]
    live = tasks.value("SELECT id FROM app.tasks LIMIT 1")
    for ids, changed in [
        (first, [first]),
        (last, [last]),
        (ABSENT, []),
        (live, []),
        ([], []),
        ([ABSENT], []),
        ([last, ABSENT, first, last], [first, last]),
        (spread, spread),
    ]:
        status = next(_statuses)
        assert call(ids, status) == str(len(changed))
        assert having(tasks, status) == changed


@pytest.mark.parametrize("size", [None, 5], ids=["one", "many"])
def test_it_still_prunes_after_a_hundred_runs(tasks, driver, call, size):
    known, status = ids_of_day(tasks, -20), next(_statuses)
    for n in range(100):
        assert call(known[n : n + size] if size else known[n], "WARM") == str(size or 1)
    with logged(tasks) as lines:
        leaves = locked_by(tasks, known[0], call, known[:size] if size else known[0], status)
    assert having(tasks, status) == known[: size or 1]
    assert 0 < len(leaves) <= FEW
    is_prepared = any(re.search(r"execute \w+: UPDATE", line, re.IGNORECASE) for line in lines)
    assert is_prepared == (driver in ("psycopg", "jdbc"))


@pytest.mark.parametrize("size", [None, 3], ids=["one", "many"])
@pytest.mark.parametrize(
    ("hold", "message"),
    [
        ("SELECT FROM {leaf} FOR UPDATE", "already moved to another partition"),
        # The statement has chosen its leaves when it waits for this, but has no snapshot yet.
        ("LOCK {leaf} IN SHARE MODE", "outside the partitions that this statement was planned for"),
    ],
    ids=["waiting", "planning"],
)
def test_it_retries_when_a_rival_moves_the_row(tasks, call, size, hold, message):
    ids, status = ids_of_day(tasks, -10)[: size or 1], next(_statuses)
    leaf = tasks.value("SELECT tableoid::regclass FROM app.task_history WHERE task_id = $1", ids[0])
    with logged(tasks) as lines:
        with rival(tasks) as other:
            other(hold.format(leaf=leaf))
            answer = in_thread(call, ids if size else ids[0], status)
            tasks.wait_until_blocked()
            other("UPDATE app.task_history SET ended_at = $1 WHERE task_id = $2", day(-5), ids[0])
        assert answer.result(PATIENCE) == str(len(ids))
    (error,) = errors(lines)
    assert re.match(f"40001 .*{message}", error)
    assert having(tasks, status) == ids


@pytest.mark.parametrize(("sqlstate", "attempts"), [("40001", 5), ("23514", 1)])
def test_it_gives_up(tasks, call, sqlstate, attempts):
    id_ = ids_of_day(tasks, -20)[0]
    tasks(f"""
        CREATE FUNCTION app.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE '{sqlstate}'; END $$;
        CREATE TRIGGER refuse AFTER UPDATE ON app.task_history EXECUTE FUNCTION app.refuse()
    """)
    try:
        with logged(tasks) as lines:
            assert call(id_, "REFUSED") == f"error {sqlstate}"
    finally:
        tasks("DROP FUNCTION app.refuse CASCADE")
    assert len(errors(lines)) == attempts
    assert call(id_, "TAKEN") == "1"
