"""A page of 50 rows, by the partition key and by another column."""

import subprocess
from contextlib import contextmanager, nullcontext

import pytest

import leafprobe
from benchmarks.datasets import GENERIC
from benchmarks.racing import Client, Contender

FIRST = "SELECT * FROM app.task_history ORDER BY {0} DESC, task_id DESC LIMIT $1"
LATER = (
    "SELECT * FROM app.task_history WHERE {0} <= ($1::text[])[1]::timestamptz "
    "AND ({0}, task_id) < ($1[1]::timestamptz, $1[2]::uuid) "
    "ORDER BY {0} DESC, task_id DESC LIMIT 50"
)


@contextmanager
def commits(table):
    """1,000 a second. A commit during a call makes the reader look at the catalog."""
    script = table.server.directory / "commit.sql"
    script.write_text("SELECT pg_current_xact_id()")
    pgbench = [table.server.programs / "pgbench", "-n", "-R", "1000", "-T", "300", "-f", script]
    with subprocess.Popen([*pgbench, table.dsn], stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.mark.parametrize(("page", "busy"), [("first", False), ("later", False), ("later", True)])
@pytest.mark.parametrize(("column", "speedup"), [("enqueued_at", 1), ("ended_at", 10)])
def test_page(dataset, medians, report, column, speedup, page, busy):
    table = dataset("uuid7", 510)
    entry = leafprobe.Table("app.task_history", "task_id", column, list=leafprobe.Listing(column))
    leafprobe.index(table.dsn, leafprobe.Config([entry]))
    leafprobe.publish(table.dsn, leafprobe.Config([entry]))
    if page == "first":
        parent, ours, arguments = FIRST, f"SELECT * FROM app.{column}_list($1)", [50]
    else:
        parent = LATER
        ours = f"SELECT * FROM app.{column}_list(50, ($1::text[])[1]::timestamptz, $1[2]::uuid)"
        arguments = table.column(
            f"SELECT ARRAY[{column}::text, task_id::text] FROM app.task_history "
            "ORDER BY fingerprint LIMIT 1000"
        )
    contenders = {
        "parent, prepared": Contender(table.dsn, parent.format(column)),
        "parent, generic plan": Contender(table.dsn, parent.format(column), GENERIC),
        "leafprobe": Contender(table.dsn, ours),
    }
    with Client(contenders["leafprobe"]) as a, Client(contenders["parent, prepared"]) as b:
        assert a.read(arguments[0]) == b.read(arguments[0])
    title = f"{page} page by {column}{', beside commits' * busy}"
    with commits(table) if busy else nullcontext():
        found = medians(title, {name: (c, arguments) for name, c in contenders.items()}, 40)
    for name in "parent, prepared", "parent, generic plan":
        report.target(
            f"{title}: {name} / leafprobe", found[name] / found["leafprobe"], least=speedup
        )
    leafprobe.uninstall(table.dsn, leafprobe.Config([entry]), drop_indexes=True, at_once=True)
