"""Writers, DDL, sealers and kills. Each counts what it did once that has taken effect."""

import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from psycopg import errors
from psycopg.conninfo import make_conninfo

from tests.stack.soak.world import CONFIG, DAYS, INSERT, LATE, RIVALRY, RUN, any_leaf
from tests.support import bounds, day, eventually, in_thread, leaf

WRITES = "insert", "stray", "id change", "row move", "delete", "live row", "live row ended"
ROUTINE = {
    "grant on tables": "GRANT SELECT ON ALL TABLES IN SCHEMA app TO other",
    "grant on functions": "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA app TO other",
    "grant on sequences": "GRANT ALL ON ALL SEQUENCES IN SCHEMA app TO other",
    "grant on a column": "GRANT SELECT (id, run) ON app.t TO other",
    "refresh": "DO $$ BEGIN EXECUTE coalesce((SELECT format('REFRESH MATERIALIZED VIEW app.%I', matviewname) FROM pg_matviews LIMIT 1), 'SELECT'); EXCEPTION WHEN undefined_table THEN END $$",
    "analyze": "ANALYZE",
    "vacuum": "VACUUM",
}
DDL = "drop", "create", "detach", "attach", "swap", "truncate", "disabled trigger", *ROUTINE
SEALING = "sealed a range", "sealed a directory", "published"
KILLS = "killed a sealer", "killed a sealer's backend", "killed another backend"
DISTURBANCES = *WRITES, LATE, *DDL, *SEALING, *KILLS

_LOST_A_RACE = re.compile("tuple concurrently|cache lookup failed")
_END_LIVE_ROW = """
    WITH moved AS (DELETE FROM app.tasks WHERE id = (SELECT id FROM app.tasks LIMIT 1) RETURNING id)
    INSERT INTO app.t SELECT id, 0, $1, $2 FROM moved
"""
_TERMINATE = """
    SELECT pg_terminate_backend(pid) FROM (
        SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND application_name LIKE $1 AND xact_start IS NOT NULL
        ORDER BY md5(pid || $2::text) LIMIT 1
    ) AS victim
"""


def write(world, client, rng):
    days = DAYS if world.may_write_late(rng) else DAYS[-1:]
    kind, (branch, n) = rng.choice(WRITES), any_leaf(rng, days)
    old, at = rng.choice(world.present), day(n, seconds=rng.randrange(86400))
    if kind in ("insert", "stray"):
        like = any_leaf(rng, range(-40, -10)) if kind == "stray" else None
        sql, values = INSERT.format("app.t"), world.rows(rng, branch, n, 1, like)
    elif kind in ("id change", "live row"):
        world.known.append(new := world.new_ids(rng, *any_leaf(rng)))
        sql = "UPDATE app.t SET id = $1, run = $2 WHERE id = $3 AND at >= $4"
        values = *new, old[0], day(days[0])
        if kind == "live row":
            sql, values = "INSERT INTO app.tasks VALUES ($1, 'live')", new[:1]
    elif kind == "row move":
        world.known.append(old)
        sql, values = "UPDATE app.t SET class = $1, at = $2 WHERE id = $3", (branch, at, old[0])
    elif kind == "delete":
        world.known.append(old)
        sql, values = "DELETE FROM app.t WHERE id = $1", old[:1]
    else:
        sql, values = _END_LIVE_ROW, (branch, at)
    try:
        with client.connection.transaction():
            written = client.connection.execute(sql, values).rowcount
            # Some writes are still open when a sealer comes to their leaf.
            world.done.wait(0.05 * (rng.random() < 0.1))
        world.count(kind, written)
    except errors.CheckViolation:
        world.count("set aside: no leaf for the row")
    if rng.random() < 0.05:
        world.present = client("SELECT id, run FROM app.t")
    world.done.wait(0.03)


class Tree:
    """Each change leaves the tree with all its leaves again."""

    def __init__(self, world):
        self.world, self.client, self.rng = world, world.db.client(), world.random("tree")

    def run(self):
        changes = [self.drop, self.detach, self.swap, self.truncate, self.disable, *ROUTINE]
        while True:
            for change in self.rng.sample(changes, len(changes)):
                if self.world.done.is_set():
                    return
                if change in ROUTINE:
                    self.execute(ROUTINE[change])
                    self.did(change)
                else:
                    branch, n = any_leaf(self.rng, DAYS[:-1])
                    change(leaf(branch, n), branch, n)
                    # Or the seals would be broken more often than mended, and seldom serve a call.
                    self.world.await_more(RUN, seconds=3)

    def execute(self, sql, *values):
        def attempt():
            try:
                self.client(sql, *values)
            except RIVALRY:
                return False
            except errors.InternalError_ as error:
                # GRANT locks nothing, and so fails if a sealer changes the same catalog row.
                if not (sql.startswith("GRANT") and _LOST_A_RACE.match(str(error))):
                    raise
                return False
            return True

        eventually(attempt, 60)

    def did(self, kind):
        self.world.count(kind)
        self.world.done.wait(self.rng.uniform(0, 0.4))

    def fill(self, name, branch, n, count=100, like=None):
        self.execute(INSERT.format(name), *self.world.rows(self.rng, branch, n, count, like))

    def add_strays(self, name, branch, n):
        self.fill(name, branch, n, 3, any_leaf(self.rng, range(-40, -10)))

    def drop(self, name, branch, n):
        self.execute(f"DROP TABLE {name}")
        self.did("drop")
        self.execute(f"CREATE TABLE {name} PARTITION OF app.{branch} {bounds(n)}")
        self.fill(name, branch, n)
        self.did("create")

    def detach(self, name, branch, n):
        self.execute(f"ALTER TABLE app.{branch} DETACH PARTITION {name}")
        self.did("detach")
        self.add_strays(name, branch, n)
        self.execute(f"ALTER TABLE app.{branch} ATTACH PARTITION {name} {bounds(n)}")
        self.did("attach")

    def swap(self, name, branch, n):
        self.execute("CREATE TABLE app.spare (LIKE app.t)")
        self.fill("app.spare", branch, n)
        self.add_strays("app.spare", branch, n)
        self.execute(f"""
            LOCK app.t; DROP TABLE {name};
            ALTER TABLE app.spare RENAME TO {name.removeprefix("app.")};
            ALTER TABLE app.{branch} ATTACH PARTITION {name} {bounds(n)}
        """)
        self.did("swap")

    def truncate(self, name, branch, n):
        self.execute(f"TRUNCATE {name}")
        self.fill(name, branch, n)
        self.did("truncate")

    def disable(self, name, branch, n):
        """In three transactions: one that both disables and writes is outside the promise."""
        self.execute(f"ALTER TABLE {name} DISABLE TRIGGER USER")
        self.add_strays(name, branch, n)
        disabled = self.client.column(
            "SELECT quote_ident(tgname) FROM pg_trigger WHERE tgrelid = $1::regclass AND tgenabled = 'D'",
            name,
        )
        for trigger in disabled if self.rng.random() < 0.5 else ():
            # A sealer may have dropped it by now.
            with suppress(errors.UndefinedObject):
                self.execute(f"ALTER TABLE {name} ENABLE ALWAYS TRIGGER {trigger}")
        self.did("disabled trigger" if disabled else "set aside: no trigger to disable")


def seal(world):
    """One sealer after another. Each loses its backend in one run, and is killed in a later one."""
    client, rng = world.db.client(), world.random("sealer")
    dsn = make_conninfo(world.db.dsn, application_name="sealer")
    command = [sys.executable, Path(__file__).with_name("sealer.py"), dsn, CONFIG]

    def listen(lines):
        for line in lines:
            world.count(line.strip())

    def let_it_work():
        world.await_more(RUN, rng.randrange(1, 4), seconds=30)
        world.done.wait(rng.uniform(0, 0.5))

    while not world.done.is_set():
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                listener = in_thread(listen, process.stdout)
                let_it_work()
                _terminate(world, client, rng, "sealer", "killed a sealer's backend")
                let_it_work()
            finally:
                process.kill()
            listener.result(30)
        assert process.returncode == -signal.SIGKILL, "the sealer crashed"
        if not world.done.is_set():
            world.count("killed a sealer")


def kill_backends(world):
    client, rng = world.db.client(), world.random("kills")
    while not world.done.wait(rng.uniform(0, 6)):
        _terminate(world, client, rng, "soak %", "killed another backend")


def _terminate(world, client, rng, name, kind):
    """Ends one backend of that application, within a transaction."""
    for _ in range(100):
        if any(client.column(_TERMINATE, name, str(rng.random()))):
            world.count(kind)
            return
        world.done.wait(0.01)
