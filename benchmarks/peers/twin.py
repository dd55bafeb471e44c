"""A copy of a dataset for the peers, so that they pay for no seal and change no shared table."""

import json
import subprocess
from pathlib import Path

import psycopg

INSTALL = Path(__file__).parents[2] / "scripts/install-horsies"
RENDER = Path(__file__).with_name("horsies_lookup.py")

# The names that horsies expects. No row is rewritten, so the pages are the same as the dataset's.
# A default would cost each connection some memory and time for each leaf.
ADAPT = """
DROP FUNCTION IF EXISTS sealed_strays_add CASCADE;
ALTER TABLE task_history RENAME fingerprint TO command_fingerprint;
ALTER TABLE task_history ADD command_fingerprint_version smallint NOT NULL DEFAULT 1;
ALTER TABLE task_history ALTER command_fingerprint_version DROP DEFAULT;
ALTER TABLE tasks RENAME fingerprint TO command_fingerprint;
ALTER TABLE tasks ADD command_fingerprint_version smallint NOT NULL DEFAULT 1;
ALTER TABLE tasks RENAME TO horsies_tasks;
"""
LEAVES = """
SELECT t.relid::text, t.parentrelid::text, bound, split_part(bound, '''', 2),
    split_part(bound, '''', 4)
FROM pg_partition_tree('task_history') AS t
JOIN pg_class AS c ON c.oid = t.relid, pg_get_expr(c.relpartbound, c.oid) AS bound
WHERE t.isleaf
"""
# An index scan, unlike a sequential one, leaves all that it reads in the shared buffers.
PREWARM = """
SET enable_seqscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0;
SELECT count(h.*) FROM {} AS h WHERE task_id > '00000000-0000-0000-0000-000000000000'
"""


def execute(dsn, sql, *values):
    with psycopg.connect(dsn, autocommit=True, cursor_factory=psycopg.RawCursor) as connection:
        cursor = connection.execute(sql, values or None)
        return cursor.fetchall() if cursor.description else None


def prewarm(dsn, table="app.task_history"):
    execute(dsn, PREWARM.format(table))


def copy(table):
    """Gives the DSN of the copy, which has horsies' lookup."""
    admin, name = table.server.dsn(), f"{table.ids}_{table.leaves}"
    execute(admin, f"CREATE DATABASE {name}_peers TEMPLATE {name}")
    execute(admin, f"ALTER DATABASE {name}_peers SET search_path = app")
    dsn = table.server.dsn(f"{name}_peers")
    execute(dsn, ADAPT)
    assert execute(dsn, "SELECT count(*) FROM pg_trigger") == [(0,)]
    # The check would compile the body, which takes half a minute at 5,100 leaves.
    execute(dsn, "SET check_function_bodies = off;" + _lookup(execute(dsn, LEAVES)))
    # Only the catalogs: their dead rows would slow down a first call.
    execute(dsn, "VACUUM ANALYZE pg_class, pg_attribute, pg_attrdef, pg_depend, pg_trigger")
    execute(admin, "CHECKPOINT")
    return dsn


def _lookup(leaves):
    programs = Path(subprocess.check_output([INSTALL], text=True, timeout=900).strip())
    command = [programs / "python", "-I", RENDER]
    return subprocess.check_output(command, input=json.dumps(leaves), text=True, timeout=120)
