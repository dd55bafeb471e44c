"""What the demo does: load, publish, read and measure."""

import logging
import statistics
import time
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import dict_row

from leafprobe.demo import history
from leafprobe.demo.server import Server
from leafprobe.publishing.publish import publish
from leafprobe.sqlfiles import query

log = logging.getLogger("leafprobe")

_PARENT = "SELECT task_id, class, ended_at, fingerprint FROM app.task_history WHERE task_id = $1"
_LOOKUP = "SELECT * FROM app.task_lookup($1)"
_PROVENANCE = "SELECT * FROM app.task_provenance($1)"


@dataclass(frozen=True)
class Shown:
    sql: str
    row: dict[str, str]


@dataclass(frozen=True)
class Timing:
    name: str
    microseconds: float
    locks: int


@dataclass(frozen=True)
class Tour:
    leaves: int
    queries: list[Shown]
    timings: list[Timing]


def run(days: int, rows: int) -> Tour:
    log.info("starting a throwaway PostgreSQL")
    with Server() as server:
        dsn = server.dsn()
        log.info("loading %s tasks into %d leaves", f"{rows:,}", days * 3)
        history.load(dsn, days, rows)
        log.info("publishing readers")
        (published,) = publish(dsn, history.CONFIG)
        with _connect(dsn) as connection:
            ids = [row["task_id"] for row in connection.execute(query("demo/ids").encode(), [50])]
            queries = [_show(connection, sql, ids[0]) for sql in (_LOOKUP, _PROVENANCE)]
        log.info("timing")
        timings = [
            _time(dsn, "the parent", _PARENT, ids, "auto"),
            _time(dsn, "the parent, with a generic plan", _PARENT, ids, "force_generic_plan"),
            _time(dsn, "app.task_lookup", _LOOKUP, ids, "auto"),
        ]
    return Tour(published.leaves, queries, timings)


def _connect(dsn: str, options: str = "") -> psycopg.Connection[dict[str, Any]]:
    return psycopg.connect(
        dsn,
        autocommit=True,
        cursor_factory=psycopg.RawCursor,
        row_factory=dict_row,
        options=options,
    )


def _show(connection: psycopg.Connection[dict[str, Any]], sql: str, id_: object) -> Shown:
    (row,) = connection.execute(sql.encode(), [id_])
    return Shown(sql.replace("$1", f"'{id_}'"), {name: str(value) for name, value in row.items()})


def _time(dsn: str, name: str, sql: str, ids: list[object], plan_cache_mode: str) -> Timing:
    with _connect(dsn, f"-c plan_cache_mode={plan_cache_mode}") as connection:

        def read(id_: object) -> float:
            start = time.perf_counter()
            connection.execute(sql.encode(), [id_], prepare=True).fetchall()
            return time.perf_counter() - start

        # The first round fills the connection's caches.
        seconds = [read(id_) for id_ in ids * 2][len(ids) :]
        with connection.transaction():
            read(ids[0])
            (held,) = connection.execute(query("demo/locks").encode())
    return Timing(name, statistics.median(seconds) * 1e6, held["locks"])
