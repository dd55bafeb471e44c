"""A throwaway server that stays up, with the slow table that the tutorial starts from."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import psycopg

from leafprobe.demo.server import Server
from leafprobe.sqltext.sqlfiles import template

log = logging.getLogger("leafprobe")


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
