"""The sample tables: a task history for the tour, and the tutorial's slow table."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import psycopg

from leafprobe.config import Config, Live, Table
from leafprobe.demo.server import Server
from leafprobe.errors import log
from leafprobe.sqltext.sqlfiles import template

HISTORY = Config(
    [
        Table(
            name="app.task_history",
            id="task_id",
            prefix="task",
            lookup=["fingerprint"],
            provenance=["status", "ended_at"],
            live=Live("app.tasks", "id"),
        )
    ]
)


def load_history(dsn: str, days: int, rows: int, ids: str = "uuid7") -> None:
    """`ids` is uuid7, uuid4 or bigint."""
    with psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute(template("demo/history", days=days, rows=rows, ids=ids).encode())
        connection.execute("VACUUM ANALYZE")


@contextmanager
def serving(days: int, rows: int) -> Iterator[str]:
    """Gives its URL, in a form that both libpq and SQLAlchemy read."""
    log.info("starting a throwaway PostgreSQL")
    with Server(shared_preload_libraries="pg_stat_statements") as server:
        log.info("loading %s events of %d days into app.events", f"{rows:,}", days)
        with psycopg.connect(server.dsn(), autocommit=True) as connection:
            connection.execute(template("demo/events", days=days, rows=rows).encode())
            connection.execute("VACUUM ANALYZE")
            connection.execute("CREATE EXTENSION pg_stat_statements")
            connection.execute("SELECT pg_stat_statements_reset()")
        yield f"postgresql://postgres@/postgres?host={quote(str(server.directory))}&port=5432"
