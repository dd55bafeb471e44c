"""The two worked examples: what each index saves on reads, and what it costs on writes."""

import time
from pathlib import Path
from statistics import median

import pytest

import leafprobe
from benchmarks.datasets import GENERIC
from benchmarks.racing import Contender
from leafprobe.config import load
from leafprobe.demo.server import Server
from leafprobe.demo.tour import load_history
from tests.support import Client

EXAMPLES = load(Path(__file__).parents[1] / "examples/indexes.toml")
RUNS = """
CREATE TABLE app.runs (
    id bigint PRIMARY KEY, task_name text, status text,
    completed_at timestamptz, failed_at timestamptz, updated_at timestamptz
);
CREATE INDEX ON app.runs (task_name);
"""
ADD_RUNS = """
INSERT INTO app.runs
SELECT n, 'task_' || n % 20, status,
    CASE WHEN status = 'COMPLETED' THEN at END, CASE WHEN status = 'FAILED' THEN at END, at
FROM generate_series($1::int + 1, $1::int + $2::int) AS n, LATERAL (
    SELECT timestamptz '2026-01-01' + n * interval '1 second',
        CASE n % 47 WHEN 0 THEN 'FAILED' WHEN 1 THEN 'RUNNING' ELSE 'COMPLETED' END
) AS run (at, status)
"""
ADD_HISTORY = """
INSERT INTO app.task_history
SELECT app.new_id(n, clock_timestamp()), 'standard', 'task_' || n % 20, 'COMPLETED', md5(n::text),
    clock_timestamp(), date_trunc('day', now(), 'UTC')
FROM generate_series($1::int + 1, $1::int + $2::int) AS n
"""
QUERIES = {
    "name_enqueued": "SELECT * FROM app.task_history WHERE task_name = $1 "
    "ORDER BY enqueued_at DESC LIMIT 20",
    "latest_finished": "SELECT * FROM app.runs WHERE task_name = $1 "
    "AND status IN ('COMPLETED', 'FAILED', 'CANCELLED') "
    "ORDER BY COALESCE(completed_at, failed_at, updated_at) DESC LIMIT 1",
}


@pytest.fixture(scope="module", params=[20, 1000])
def names(request):
    """How many task names the history has, which decides whether the planner wants the index."""
    return request.param


@pytest.fixture(scope="module")
def twins(names):
    """The same tables twice: 90 leaves of 600,000 rows, and 1.2 million runs."""
    with Server(shared_buffers="1GB", autovacuum="off") as server:
        load_history(server.dsn(), 30, 600_000)
        first = Client(server.dsn())
        first(RUNS)
        first(ADD_RUNS, 0, 1_200_000)
        rename = "UPDATE app.task_history SET task_name = 'task_' || (result ->> 'n')::int % $1"
        first(rename, names)
        first("VACUUM FULL app.task_history")
        first("VACUUM ANALYZE")
        first("CREATE DATABASE indexed TEMPLATE postgres")
        second = Client(server.dsn("indexed"))
        assert leafprobe.index(second.dsn, EXAMPLES).ok
        second("VACUUM ANALYZE")
        yield {"without": first, "with": second}


@pytest.mark.parametrize("index", QUERIES)
def test_reads(twins, names, medians, index):
    name = "task_7"
    assert twins["with"](QUERIES[index], name) == twins["without"](QUERIES[index], name)
    entries = {
        f"{twin}, {plan}": (Contender(db.dsn, QUERIES[index], settings), [name])
        for twin, db in twins.items()
        for plan, settings in [("prepared", ""), ("generic plan", GENERIC)]
    }
    medians(f"{index}, read among {names} names", entries, 20)


@pytest.mark.parametrize(
    ("index", "insert"), [("name_enqueued", ADD_HISTORY), ("latest_finished", ADD_RUNS)]
)
def test_inserts(twins, report, index, insert):
    rows, samples = 2000, {name: [] for name in twins}
    for batch in range(30):
        for name, db in twins.items():
            start = time.perf_counter()
            db(insert, 2_000_000 + batch * rows, rows)
            samples[name].append((time.perf_counter() - start) / rows)
    for name, seconds in samples.items():
        report.figure(f"{index}, insert of a row: {name}", median(seconds) * 1e6, "us")
    sizes = leafprobe.index_status(twins["with"].dsn, EXAMPLES)
    (size,) = (i.bytes for table in sizes for i in table.indexes if i.name == index)
    report.figure(f"{index}, size", size / 1e6, "MB")
