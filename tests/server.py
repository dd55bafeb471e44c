"""The server of the tests. Run as a module, it starts one that stays up until Ctrl-C."""

import os
import signal
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from leafprobe.demo.server import Server
from tests.support import Client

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


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with started() as running, suppress(KeyboardInterrupt):
        print(f"export LEAFPROBE_TEST_SERVER={running.directory}", flush=True)
        signal.pause()
