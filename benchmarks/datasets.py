"""The tables that are measured, and who reads them."""

import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import psycopg

import leafprobe
from benchmarks.racing import Contender, in_new_process
from leafprobe.demo.tour import HISTORY, load_history
from leafprobe.sqltext.sqlfiles import query

ROWS = 600_000
GENERIC = "-c plan_cache_mode=force_generic_plan"
PARENT = "SELECT task_id, class, ended_at, fingerprint FROM app.task_history WHERE task_id = $1"
PARENT_MANY = "SELECT * FROM app.task_history WHERE task_id = ANY($1::{}[])"

SEALED = leafprobe.Config([replace(HISTORY.tables[0], prefix="sealed", seal=True)])
CONFIG = """
[[table]]
name = "app.task_history"
id = "task_id"
prefix = "task"
lookup = ["fingerprint"]
provenance = ["status", "ended_at"]
live = { name = "app.tasks", id = "id" }
"""

FLOOR = """
CREATE FUNCTION app.floor(p_id {type})
RETURNS TABLE (location text, task_id {type}, class text, ended_at timestamptz, fingerprint text)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY SELECT 'HISTORY', h.task_id, h.class, h.ended_at, h.fingerprint
  FROM {leaf} AS h WHERE h.task_id = p_id;
END $$
"""
LIVE_FLOOR = """
CREATE FUNCTION app.live_floor(p_id {type})
RETURNS TABLE (location text, task_id {type}, class text, ended_at timestamptz, fingerprint text)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY SELECT 'LIVE', l.id, NULL::text, NULL::timestamptz, l.fingerprint
  FROM app.tasks AS l WHERE l.id = p_id;
  IF NOT FOUND THEN
    RETURN QUERY SELECT 'HISTORY', h.task_id, h.class, h.ended_at, h.fingerprint
    FROM {leaf} AS h WHERE h.task_id = p_id;
  END IF;
END $$
"""


@contextmanager
def copy_of(server, name):
    """Gives the DSN of a copy of a database. It has the same row versions, so seals hold in it."""
    server.run("psql", "-X", server.dsn(), "-c", f"CREATE DATABASE {name}_copy TEMPLATE {name}")
    try:
        yield server.dsn(f"{name}_copy")
    finally:
        server.run("psql", "-X", server.dsn(), "-c", f"DROP DATABASE {name}_copy WITH (FORCE)")


@dataclass
class Dataset:
    server: object
    ids: str
    leaves: int

    def __str__(self):
        return f"{self.ids}, {self.leaves:,} leaves"

    @property
    def dsn(self):
        return self.server.dsn(f"{self.ids}_{self.leaves}")

    @property
    def type(self):
        return "bigint" if self.ids == "bigint" else "uuid"

    def build(self):
        with psycopg.connect(self.server.dsn(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {self.ids}_{self.leaves}")
        load_history(self.dsn, self.leaves // 3, ROWS, self.ids)
        self.column(FLOOR.format(type=self.type, leaf=self.floor_leaf))
        self.column(LIVE_FLOOR.format(type=self.type, leaf=self.floor_leaf))
        self.publish_seconds, self.publish_megabytes = self._publish()

    def _publish(self):
        config = self.server.directory / "leafprobe.toml"
        config.write_text(CONFIG)
        return in_new_process("leafprobe.publish(dsn, config)", self.dsn, config)

    @cached_property
    def sealed(self):
        """A second set of readers on the same table, which has seals."""
        start = time.perf_counter()
        assert leafprobe.seal(self.dsn, SEALED)[0].ok
        self.seal_seconds = time.perf_counter() - start
        return Contender(self.dsn, "SELECT * FROM app.sealed_lookup($1)")

    @property
    def live_floor(self):
        """Reads the live table and then one named leaf, which is the least that `P_lookup` can do."""
        return Contender(self.dsn, "SELECT * FROM app.live_floor($1)")

    def sealed_copy(self):
        assert self.sealed
        return copy_of(self.server, f"{self.ids}_{self.leaves}")

    def column(self, sql, *values):
        with psycopg.connect(self.dsn, cursor_factory=psycopg.RawCursor) as connection:
            cursor = connection.execute(sql, values or None)
            return [row[0] for row in cursor] if cursor.description else None

    @cached_property
    def floor_leaf(self):
        return self.column(
            "SELECT inhrelid::regclass FROM pg_inherits "
            "WHERE inhparent = 'app.history_standard'::regclass ORDER BY 1 LIMIT 6"
        )[-1]

    @cached_property
    def hits(self):
        return self.column(query("demo/ids"), 20_000)

    @cached_property
    def floor_hits(self):
        return self.column(f"SELECT task_id FROM {self.floor_leaf} ORDER BY fingerprint")

    @cached_property
    def misses(self):
        """Ids of the same kind and age as those in the table."""
        return self.column(
            "SELECT app.new_id($1 + 2000 + row_number() OVER (), enqueued_at) "
            "FROM (SELECT * FROM app.task_history ORDER BY fingerprint LIMIT 500) AS h",
            ROWS,
        )

    @cached_property
    def one_per_leaf(self):
        return self.column("SELECT DISTINCT ON (tableoid) task_id FROM app.task_history")

    def week(self, weeks_ago):
        return self.column(
            "SELECT task_id FROM app.task_history WHERE (now() - enqueued_at) / 7 "
            "BETWEEN $1::int * interval '1 day' AND ($1::int + 1) * interval '1 day' "
            "ORDER BY fingerprint LIMIT 1000",
            weeks_ago,
        )

    def parents(self, sql=PARENT):
        """Small leaves are scanned whole by default, so the parent also runs without that."""
        return {
            "parent, unprepared": Contender(self.dsn, sql, prepare=False),
            "parent, prepared": Contender(self.dsn, sql),
            "parent, generic plan": Contender(self.dsn, sql, GENERIC),
            "parent, generic plan, indexes only": Contender(
                self.dsn, sql, f"{GENERIC} -c enable_seqscan=off -c jit=off"
            ),
        }

    def contenders(self):
        return self.parents() | {
            "floor": Contender(self.dsn, "SELECT * FROM app.floor($1)"),
            "leafprobe": Contender(self.dsn, "SELECT * FROM app.task_lookup($1)"),
        }

    def batch_contenders(self):
        many = f"SELECT * FROM app.task_detail_many($1::{self.type}[])"
        return self.parents(PARENT_MANY.format(self.type)) | {
            "leafprobe": Contender(self.dsn, many)
        }
