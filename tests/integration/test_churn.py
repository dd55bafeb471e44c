"""Readers, publishers and a watcher, while partitions come and go and rows move."""

import itertools
import random
import signal
import subprocess
import sys
import threading

import psycopg
import pytest

import leafprobe
from tests.support import assert_agree, bounds, config, day, eventually, in_thread, uuid7

ROUNDS = 12
READERS = ["lookup($1)", "provenance($1)", "record($1)"]


class Churn:
    """Rows in `kept` are always somewhere, and those in `retired` have left for good."""

    def __init__(self, db, config):
        self.db, self.config = db, config
        self.kept = db.column("SELECT id FROM app.history")
        self.settled = list(self.kept)
        self.retired = [uuid7(1)]
        self.done = threading.Event()

    def until_done(self, step):
        count = 0
        while not self.done.is_set():
            step()
            count += 1
        return count

    def read(self, seed):
        client, rng = self.db.client(), random.Random(seed)
        client.connection.prepare_threshold = 5

        def step():
            for id_, rows in (rng.choice(self.kept[-3:]), 1), (rng.choice(self.retired), 0):
                sql = f"SELECT 1 FROM app.history_{rng.choice(READERS)}"
                assert len(client(sql, id_, prepare=True)) == rows, (sql, id_)
            some = rng.sample(self.settled, 5)
            assert client.column("SELECT id FROM app.history_detail($1)", some[0]) == some[:1]
            found = client.column("SELECT id FROM app.history_detail_many($1)", some + self.retired)
            assert sorted(found) == sorted(some)

        return self.until_done(step)

    def move(self):
        client, serial = self.db.client(), itertools.count(1)

        def step():
            id_, n = uuid7(day(0), next(serial)), -(len(self.kept) % 5)
            client("INSERT INTO app.tasks VALUES ($1)", id_)
            self.kept.append(id_)
            self.done.wait(0.01)
            client("""
                WITH moved AS (DELETE FROM app.tasks RETURNING id)
                INSERT INTO app.history SELECT id, 'a', $1 FROM moved
            """, day(n, 1))  # fmt: skip

        return self.until_done(step)

    def write(self):
        """Each step would miss a row, or find one too many, if a function did."""
        client, rng = self.db.client(), random.Random(0)
        by_note = "SELECT count(*) FROM app.by_note_rows('note') WHERE class = 'b'"
        noted = client.value("SELECT count(*) FROM app.history WHERE class = 'b' AND note = 'note'")

        def step():
            one, *some = rng.sample(self.settled, 4)
            assert client.value(by_note) == noted
            with client.connection.transaction(force_rollback=True):
                assert not client.value("SELECT app.history_claim($1)", one)
                assert client.value("SELECT app.history_claim($1)", self.retired[-1])
                for call in "lock($1)", """update($1, '{"note": "new"}')""", "delete($1)":
                    assert client.column(f"SELECT id FROM app.history_{call}", one) == [one]
                gone = client.column("SELECT id FROM app.history_delete_many($1)", some)
                assert sorted(gone) == sorted(some)
            self.done.wait(0.02)

        return self.until_done(step)

    def publish(self):
        return self.until_done(lambda: self.db.publish(self.config, force=True))

    def change(self, n):
        db, name, id_ = self.db, f"app.churn_{n}", uuid7(day(10 + n, 1))
        if n % 2:
            db(f"CREATE TABLE {name} PARTITION OF app.a {bounds(10 + n)}")
            db.add(day(10 + n, 1))
        else:
            db(f"CREATE TABLE {name} (LIKE app.history)")
            db(f"INSERT INTO {name} VALUES ($1, 'a', $2)", id_, day(10 + n, 1))
            db(f"ALTER TABLE app.a ATTACH PARTITION {name} {bounds(10 + n)}")
        assert db.where(id_).leaf == name
        db("""
            LOCK app.history;
            CREATE TEMP TABLE saved ON COMMIT DROP AS TABLE app.a_m2;
            TRUNCATE app.a_m2; INSERT INTO app.a_m2 TABLE saved
        """)
        db(f"ALTER TABLE app.a_m{1 + n % 4} DISABLE TRIGGER USER")
        self.done.wait(0.2)
        detach = f"ALTER TABLE app.a DETACH PARTITION {name}"
        match n % 4:
            case 0:
                db(detach)
            case 1:
                db(f"{detach} CONCURRENTLY")
            case 2:
                self.interrupt(f"{detach} CONCURRENTLY")
                self.done.wait(0.2)
                self.outlast_old_plans()
                db(f"{detach} FINALIZE")
        db(f"DROP TABLE {name}")
        self.retired = [*self.retired, id_]

    def outlast_old_plans(self):
        """The manual's way to FINALIZE, which can deadlock with any older snapshot or plan."""
        mark = self.db.value("SELECT xmin::text FROM pg_inherits WHERE inhdetachpending")
        older = """
            SELECT 1 FROM pg_stat_activity
            WHERE datname = current_database() AND age(backend_xmin) >= age($1::text::xid)"""
        eventually(lambda: not self.db(older, mark), 120)
        self.db("ALTER TABLE ONLY app.a ALTER at SET STATISTICS -1")

    def interrupt(self, sql):
        holder, detacher = self.db.client(), self.db.client()
        with holder.connection.transaction():
            holder("SELECT count(*) FROM app.a_0; LOCK ONLY app.a IN ACCESS SHARE MODE")
            call = in_thread(detacher, sql)
            eventually(lambda: self.db("SELECT 1 FROM pg_inherits WHERE inhdetachpending"))
            detacher.connection.cancel_safe()
            assert isinstance(call.exception(30), psycopg.errors.QueryCanceled)


@pytest.mark.parametrize("seal", [False, True], ids=["unsealed", "sealed"])
def test_churn(published, caplog, seal):
    options = {"seal": seal, "seal_after": "0s", "write": True}
    by_note = leafprobe.Table("app.history", "note", "by_note", unique=False, **options)
    what = leafprobe.Config([*config(**options).tables, by_note])
    published("CREATE INDEX ON app.history (note)")
    if seal:
        published.pad().seal(what)
    else:
        published.publish(what)
    churn, log = Churn(published, what), published.server.directory / "log"
    start = log.stat().st_size
    with leafprobe.Watcher(published.dsn, what, interval=0.05):
        workers = [in_thread(churn.read, seed) for seed in range(3)]
        workers += [
            in_thread(work) for work in (churn.move, churn.write, churn.publish, churn.publish)
        ]
        try:
            for n in range(ROUNDS):
                churn.change(n)
        finally:
            churn.done.set()
        assert all(worker.result(150) for worker in workers)
        eventually(
            lambda: (
                (s := published.status(what)).state == "current"
                and (not s.seals or s.seals.sealed == 10)
            ),
            90,
        )
    assert b"deadlock" not in log.read_bytes()[start:]
    assert not [record for record in caplog.records if record.exc_info]
    assert_agree(published, churn.retired)


def test_catalog_reads_survive_tables_being_dropped(published):
    done = threading.Event()

    def drop(client):
        while not done.is_set():
            client(f"""
                CREATE TABLE app.c PARTITION OF app.history FOR VALUES IN ('c') PARTITION BY LIST (lower(note));
                CREATE TABLE app.c1 PARTITION OF app.c DEFAULT;
                CREATE SCHEMA twin; CREATE TABLE twin.history (id uuid PRIMARY KEY);
                CREATE TABLE app.x PARTITION OF app.a {bounds(9)}
            """)
            client("DROP TABLE app.c; DROP TABLE app.x; DROP SCHEMA twin CASCADE")

    dropper = in_thread(drop, published.client())
    try:
        for _ in range(15):
            assert published.status().leaves in (14, 16)
            assert published.publish().leaves in (14, 16)
    finally:
        done.set()
    dropper.result(30)


@pytest.mark.parametrize("step", ["linting", "installing", "trying", "ready"])
def test_a_killed_publisher_leaves_the_old_readers_whole(published, step):
    before = published.functions()
    script = f"""
import logging, os, signal
from leafprobe import Config
from leafprobe import Live
from leafprobe import Table
from leafprobe import publish
log = logging.getLogger("leafprobe")
log.setLevel("DEBUG")
log.addFilter(lambda r: {step!r} in r.msg and os.kill(os.getpid(), signal.SIGKILL))
publish({published.dsn!r}, {config(lookup=[])!r})
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == -signal.SIGKILL
    assert published.functions() == before
    assert published.where(uuid7(day(-3, 4, 30))).stage == "likely"
    assert published.publish(config(lookup=[])).outcome == "published"
