"""What the demo does: load, publish, read and measure."""

import logging
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import dict_row

from leafprobe.commands.bench.bench import Benchmark, bench
from leafprobe.demo import history
from leafprobe.demo.server import Server
from leafprobe.readers.publish import publish
from leafprobe.sqltext.sqlfiles import query

log = logging.getLogger("leafprobe")

_LOOKUP = "SELECT * FROM app.task_lookup($1)"
_PROVENANCE = "SELECT * FROM app.task_provenance($1)"


@dataclass(frozen=True)
class Shown:
    sql: str
    row: dict[str, str]


@dataclass(frozen=True)
class Tour:
    queries: list[Shown]
    benchmark: Benchmark


def run(days: int, rows: int) -> Tour:
    log.info("starting a throwaway PostgreSQL")
    with Server() as server:
        dsn = server.dsn()
        log.info("loading %s tasks into %d leaves", f"{rows:,}", days * 3)
        history.load(dsn, days, rows)
        log.info("publishing readers")
        publish(dsn, history.CONFIG)
        with psycopg.connect(dsn, cursor_factory=psycopg.RawCursor, row_factory=dict_row) as client:
            (row,) = client.execute(query("demo/ids").encode(), [1])
            queries = [_show(client, sql, row["task_id"]) for sql in (_LOOKUP, _PROVENANCE)]
        (benchmark,) = bench(dsn, history.CONFIG, seconds=2)
    return Tour(queries, benchmark)


def _show(connection: psycopg.Connection[dict[str, Any]], sql: str, id_: object) -> Shown:
    (row,) = connection.execute(sql.encode(), [id_])
    return Shown(sql.replace("$1", f"'{id_}'"), {name: str(value) for name, value in row.items()})
