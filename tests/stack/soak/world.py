"""The table, and what the soak's threads share."""

import random
import threading
import time
import uuid
from collections import Counter
from contextlib import closing
from pathlib import Path

import psycopg
from psycopg import errors
from psycopg.conninfo import make_conninfo

from tests.support import Client, bounds, day, leaf, uuid7

CONFIG = Path(__file__).with_name("leafprobe.toml")
DAYS = range(-5, 1)
ORDERED, RANDOM = "a", "b"
RUN, LATE = "sealer finished a run", "late write"
RIVALRY = errors.DeadlockDetected, errors.SerializationFailure
INSERT = "INSERT INTO {} SELECT * FROM unnest($1::uuid[], $2::int[], $3::text[], $4::timestamptz[])"


class World:
    def __init__(self, db, seed):
        self.db, self.seed = db, seed
        self.done = threading.Event()
        self.known = []  # each (id, run) that anyone has set out to write, the latest last
        self.present = []  # those that were in the table a moment ago
        self._counts, self._counting = Counter(), threading.Lock()

    def build(self):
        self.db("""
            CREATE TABLE app.tasks (id uuid PRIMARY KEY, note text);
            CREATE TABLE app.t (id uuid, run int, class text, at timestamptz, note text)
                PARTITION BY LIST (class);
            CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (run); CREATE INDEX ON app.t (at, id)
        """)
        rng = self.random("build")
        for branch in ORDERED, RANDOM:
            self.db(
                f"CREATE TABLE app.{branch} PARTITION OF app.t FOR VALUES IN ('{branch}') "
                "PARTITION BY RANGE (at)"
            )
            for n in DAYS:
                self.db(f"CREATE TABLE {leaf(branch, n)} PARTITION OF app.{branch} {bounds(n)}")
                self.db(INSERT.format("app.t"), *self.rows(rng, branch, n, 100))
        self.db("ANALYZE app.t")
        self.present = list(self.known)

    def random(self, name):
        return random.Random(f"{self.seed} {name}")

    def count(self, what, times=1):
        with self._counting:
            self._counts[what] += times

    def counts(self):
        with self._counting:
            return self._counts.copy()

    def await_more(self, what, times=1, seconds=240):
        """Pacing by what has happened keeps the mix the same on a slow machine."""
        wanted, end = self.counts()[what] + times, time.monotonic() + seconds
        while self.counts()[what] < wanted and time.monotonic() < end:
            if self.done.wait(0.02):
                return

    def may_write_late(self, rng):
        """Twice for each run of a sealer, or every leaf would be reopened all the time."""
        with self._counting:
            allowed = self._counts[LATE] <= 2 * self._counts[RUN] and rng.random() < 0.1
            self._counts[LATE] += allowed
            return allowed

    def new_ids(self, rng, branch, n):
        """An id and a run as that leaf's are. No id is used twice, so the parent has one answer."""
        if branch == ORDERED:
            born = day(n, seconds=rng.randrange(86400))
            return uuid7(born, rng.getrandbits(60)), 100 * n + rng.randrange(50)
        return uuid.UUID(int=rng.getrandbits(128), version=4), rng.randrange(-9000, 9000)

    def rows(self, rng, branch, n, count, like=None):
        """Arguments for INSERT. The ids are known before they are written, so reads race with that."""
        ids = [self.new_ids(rng, *like or (branch, n)) for _ in range(count)]
        self.known += ids
        times = [day(n, seconds=rng.randrange(86400)) for _ in ids]
        return *map(list, zip(*ids, strict=True)), [branch] * count, times

    def repeat(self, name, step, dsn=None):
        """Runs `step` until the end, on a connection that may be killed at any point."""
        rng = self.random(name)
        dsn = make_conninfo(dsn or self.db.dsn, application_name=f"soak {name}")
        while not self.done.is_set():
            try:
                client = Client(dsn)
            except psycopg.OperationalError as error:
                if "administrator command" not in str(error):
                    raise
                continue
            with closing(client.connection):
                while not self.done.is_set() and not client.connection.closed:
                    try:
                        step(client, rng)
                    except RIVALRY as error:
                        self.count(f"set aside: {type(error).__name__}")
                    except psycopg.OperationalError:
                        if not client.connection.closed:
                            raise
                        self.count("set aside: connection lost")


def any_leaf(rng, days=DAYS):
    return rng.choice((ORDERED, RANDOM)), rng.choice(days)
