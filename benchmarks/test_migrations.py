"""How long reads wait for a migration. Run as a module, this is the Django that migrates."""

import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

import django
import psycopg
import pytest
from django.conf import settings
from django.db import connection, transaction
from psycopg.conninfo import conninfo_to_dict

import leafprobe
from benchmarks.datasets import SEALED

OLDEST_LEAF = """
SELECT min(inhrelid::regclass::text) FROM pg_inherits WHERE inhparent = 'app.history_audit'::regclass
"""
# Only reads in the leaf's own branch wait for it to be dropped.
IDS = "SELECT task_id FROM app.history_audit ORDER BY ended_at DESC LIMIT 20"


@pytest.fixture
def table(dataset):
    return dataset("uuid7", 510)


def longest_wait(table, dsn, statement):
    """In seconds, of reads that follow one another until the migrating process has ended."""
    with psycopg.connect(dsn, autocommit=True) as reader:
        ids, waits = cycle(table.column(IDS)), []

        def read():
            start = time.perf_counter()
            reader.execute("SELECT * FROM app.sealed_detail(%s)", [next(ids)]).fetchall()
            return time.perf_counter() - start

        for _ in range(200):
            read()
        command = [sys.executable, "-m", "benchmarks.test_migrations", dsn, statement]
        with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as migration:
            while migration.poll() is None:
                waits.append(read())
                time.sleep(0.002)
    assert migration.returncode == 0
    assert leafprobe.status(dsn, SEALED)[0].state is leafprobe.State.CURRENT
    return max(waits)


def test_dropping_a_leaf(table, report):
    with table.sealed_copy() as dsn:
        # The dataset's other entry would be one more to look at under the lock.
        leafprobe.uninstall(dsn, table.server.directory / "leafprobe.toml")
        (leaf,) = table.column(OLDEST_LEAF)
        wait = longest_wait(table, dsn, f"DROP TABLE {leaf}")
    report.target(f"{table}, sealed: longest read as Django drops a leaf", wait, "s", most=0.25)


def migrate(dsn, statement):
    """As `pgpartition` does it."""
    given = conninfo_to_dict(dsn)
    database = {key.upper(): given[key] for key in ("host", "port", "user")}
    database |= {"ENGINE": "django.db.backends.postgresql", "NAME": given["dbname"]}
    settings.configure(
        DATABASES={"default": database},
        INSTALLED_APPS=["leafprobe.contrib.django"],
        LEAFPROBE_CONFIG=SEALED,
    )
    django.setup()
    with transaction.atomic(), connection.schema_editor() as editor:
        editor.execute(statement)


if __name__ == "__main__":
    migrate(*sys.argv[1:])
