"""The servers of the tests. Run as a module, it starts one that stays up until Ctrl-C."""

import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from leafprobe.demo.server import Server
from tests.support import Client, eventually, sole_database

KEPT = os.environ.get("LEAFPROBE_TEST_SERVER")
_NAME = "leafprobe-tests"


@contextmanager
def started():
    with Server(autovacuum="off", cluster_name=_NAME) as server:
        with closing(Client(server.dsn()).connection) as admin:
            admin.execute(
                "CREATE ROLE owner LOGIN; CREATE ROLE reader LOGIN; CREATE ROLE other LOGIN"
            )
        yield server


@contextmanager
def kept():
    """The one that stays up, without the databases of the last run."""
    server = Server()
    server.directory = Path(KEPT)
    server.data = server.directory / "data"
    with closing(Client(server.dsn()).connection) as admin:
        name = admin.execute("SHOW cluster_name").fetchone()[0]
        assert name == _NAME, "LEAFPROBE_TEST_SERVER must name the directory of `make server`"
        old = "SELECT quote_ident(datname) FROM pg_database WHERE datdba = 'owner'::regrole"
        for (database,) in admin.execute(old).fetchall():
            admin.execute(f"DROP DATABASE {database} WITH (FORCE)")
    yield server


@contextmanager
def publisher_and_subscriber():
    """A database on each of two new servers, ready for logical replication."""
    with (
        Server(wal_level="logical") as first,
        Server() as second,
        sole_database(first) as source,
        sole_database(second) as copy,
    ):
        yield source, copy


def conda_programs(version):
    script = [Path(__file__).parents[1] / "scripts/install-postgres", str(version)]
    return Path(subprocess.check_output(script, text=True, timeout=280).strip())


class Standby(Server):
    def __init__(self, primary):
        super().__init__(primary.programs)
        self.primary = primary

    def initialise(self):
        self.run(
            "pg_basebackup", "-d", self.primary.dsn(), "-D", str(self.data), "-R", "-c", "fast"
        )


def replay(db, replica):
    lsn = db.value("SELECT pg_current_wal_insert_lsn()")
    db.client("postgres")("SELECT pg_switch_wal()")
    eventually(lambda: replica.value("SELECT pg_last_wal_replay_lsn() >= $1", lsn))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with started() as running, suppress(KeyboardInterrupt):
        print(f"export LEAFPROBE_TEST_SERVER={running.directory}", flush=True)
        signal.pause()
