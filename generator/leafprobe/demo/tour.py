"""What the demo does: load a sample table, and then time statements on it or serve it."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any
from urllib.parse import quote

import psycopg
from psycopg.rows import dict_row

from leafprobe.commands.bench import Benchmark, bench, race, warm
from leafprobe.config import Config, Live, Table
from leafprobe.demo.server import Server
from leafprobe.errors import LeafprobeError, log
from leafprobe.seals.seal import seal
from leafprobe.sqltext.sqlfiles import query, template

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
Client = psycopg.Connection[dict[str, Any]]

_ROUNDS = 15
_GENERIC = "-c plan_cache_mode=force_generic_plan"
_TASKS = dataclasses.replace(HISTORY.tables[0], seal=True)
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


@dataclass(frozen=True)
class Timed:
    sql: str
    microseconds: float


@dataclass(frozen=True)
class Comparison:
    what: str
    plain: Timed
    leafprobe: Timed
    rows: list[dict[str, str]]  # what both return for the first id


def connect(dsn: str, options: str = "") -> Client:
    return psycopg.connect(
        dsn,
        autocommit=True,
        cursor_factory=psycopg.RawCursor,
        row_factory=dict_row,
        prepare_threshold=0,
        options=options,
    )


def rows_of(client: Client, sql: str, id_: object) -> list[dict[str, str]]:
    rows = client.execute(sql.encode(), [id_])
    return [{name: str(value) for name, value in row.items()} for row in rows]


def compare(dsn: str, what: str, plain: str, ours: str, ids: Sequence[object]) -> Comparison:
    """The plain statement is prepared, and gets the quicker of the server's and a generic plan."""
    ways = {"plain": (plain, ""), "generic": (plain, _GENERIC), "ours": (ours, "")}
    with ExitStack() as stack:
        calls = {
            way: partial(rows_of, stack.enter_context(connect(dsn, options)), sql)
            for way, (sql, options) in ways.items()
        }
        expected, rows = (sorted(calls[way](ids[0]), key=str) for way in ("plain", "ours"))
        if rows != expected:
            raise LeafprobeError(f"{ours} returned {rows}, and the plain statement {expected}")
        for call in calls.values():
            warm(call, ids, seconds=1)
        samples = race({way: (call, ids) for way, call in calls.items()}, range(_ROUNDS))
    took = {way: round(median(seconds) * 1e6, 1) for way, seconds in samples.items()}
    best = min(took["plain"], took["generic"])
    return Comparison(what, Timed(plain, best), Timed(ours, took["ours"]), rows)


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
        load_history(dsn, days, rows)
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
