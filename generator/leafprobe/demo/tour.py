"""What the demo does: load, publish, seal, and time four statements beside the plain ones."""

import dataclasses
import logging
from dataclasses import dataclass

from leafprobe.commands.bench.bench import Benchmark, bench
from leafprobe.config import Config, Table
from leafprobe.demo import history
from leafprobe.demo.comparing import Comparison, compare, connect, rows_of
from leafprobe.demo.server import Server
from leafprobe.seals.seal import seal
from leafprobe.sqltext.sqlfiles import query

log = logging.getLogger("leafprobe")

_TASKS = dataclasses.replace(history.CONFIG.tables[0], seal=True)
_CHILDREN = Table(_TASKS.name, "parent_id", prefix="children", unique=False, seal=True)

_READ = (
    "SELECT task_id, status FROM app.task_history WHERE task_id = $1",
    "SELECT task_id, status FROM app.task_detail($1)",
)
_ROWS = (
    "SELECT task_id, status FROM app.task_history WHERE parent_id = $1",
    "SELECT task_id, status FROM app.children_rows($1)",
)
_CANCEL = "UPDATE app.task_history h SET status = 'CANCELLED' WHERE task_id = $1{} RETURNING status"
_UPDATE = _CANCEL.format(""), _CANCEL.format(" AND app.task_match(h, $1)")
_OTHER_READERS = "SELECT * FROM app.task_lookup($1)", "SELECT * FROM app.task_provenance($1)"


@dataclass(frozen=True)
class Shown:
    sql: str
    row: dict[str, str]


@dataclass(frozen=True)
class Tour:
    queries: list[Shown]
    benchmark: Benchmark
    comparisons: list[Comparison]


def run(days: int, rows: int) -> Tour:
    log.info("starting a throwaway PostgreSQL")
    with Server() as server, connect(dsn := server.dsn()) as client:
        log.info("loading %s tasks into %d leaves", f"{rows:,}", days * 3)
        history.load(dsn, days, rows)
        client.execute(query("demo/parents").encode(), prepare=False)
        client.execute("VACUUM ANALYZE")
        (ids,) = client.execute(query("demo/arguments").encode())
        log.info("sealing the closed leaves, and publishing the functions")
        seal(dsn, Config([_TASKS, _CHILDREN]))
        task = ids["tasks"][0]
        queries = [
            Shown(sql.replace("$1", f"'{task}'"), row)
            for sql in _OTHER_READERS
            for row in rows_of(client, sql, task)
        ]
        log.info("timing")
        (benchmark,) = bench(dsn, Config([_TASKS]), seconds=2)
        comparisons = [
            compare(dsn, "A read", *_READ, ids["tasks"]),
            compare(dsn, "A miss", *_READ, ids["absent"]),
            compare(dsn, "The rows of a parent", *_ROWS, ids["parents"]),
            compare(dsn, "An update", *_UPDATE, ids["tasks"]),
        ]
    return Tour(queries, benchmark, comparisons)
