"""What the demo does: load, publish, read, measure and write."""

import dataclasses
import logging
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import dict_row

from leafprobe.commands.bench.bench import Benchmark, bench
from leafprobe.config import Config, Table
from leafprobe.demo import history
from leafprobe.demo.server import Server
from leafprobe.readers.publish import publish
from leafprobe.sqltext.sqlfiles import query

log = logging.getLogger("leafprobe")

_LOOKUP = "SELECT * FROM app.task_lookup($1)"
_PROVENANCE = "SELECT * FROM app.task_provenance($1)"
_CHILDREN = "SELECT task_id, ended_at FROM app.children_rows($1)"
_UPDATE = """SELECT task_id, status FROM app.task_update($1, '{"status": "CANCELLED"}')"""

(_TASKS,) = history.CONFIG.tables
_WIDER = Config(
    [
        dataclasses.replace(_TASKS, write=True),
        Table(_TASKS.name, "parent_id", prefix="children", unique=False),
    ]
)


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
        with psycopg.connect(
            dsn, autocommit=True, cursor_factory=psycopg.RawCursor, row_factory=dict_row
        ) as client:
            (row,) = client.execute(query("demo/ids").encode(), [1])
            queries = _show(client, row["task_id"], _LOOKUP, _PROVENANCE)
            # Before the second index is there, which would slow the parent query further.
            (benchmark,) = bench(dsn, history.CONFIG, seconds=2)
            log.info("adding a parent's id with unique = false, and write = true")
            client.execute(query("demo/parents").encode())
            publish(dsn, _WIDER)
            queries += _show(client, row["task_id"], _CHILDREN, _UPDATE)
    return Tour(queries, benchmark)


def _show(
    connection: psycopg.Connection[dict[str, Any]], id_: object, *statements: str
) -> list[Shown]:
    """One for each row that the statements return."""
    return [
        Shown(sql.replace("$1", f"'{id_}'"), {name: str(value) for name, value in row.items()})
        for sql in statements
        for row in connection.execute(sql.encode(), [id_])
    ]
