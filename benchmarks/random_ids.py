"""A narrow table of UUIDv4s in daily leaves, and the side table that a directory stands in for."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass

import leafprobe
from benchmarks.racing import CORES, Contender, in_new_process
from leafprobe.demo.server import Server
from tests.support import Client, bounds, day, leaf

CONFIG = """
[[table]]
name = "app.t"
id = "id"
seal = true
seal_after = "0s"
"""
_SCHEMA = f"""
CREATE SCHEMA app;
CREATE TABLE app.t (id uuid NOT NULL, at timestamptz NOT NULL) PARTITION BY RANGE (at);
CREATE TABLE app.today PARTITION OF app.t {bounds(0, 2)};
CREATE INDEX ON app.t (id);
CREATE FUNCTION app.new_id(n bigint) RETURNS uuid LANGUAGE sql RETURN
    overlay(overlay(md5(int8send(n)) PLACING '4' FROM 13) PLACING '8' FROM 17)::uuid
"""
_LEAF = """
CREATE TABLE {name} (LIKE app.t);
INSERT INTO {name} SELECT app.new_id(n), '{at}' FROM generate_series({first}, {last}) AS n;
CREATE INDEX ON {name} (id)
"""

# The quickest way to make a side table, and the way of one that is kept up as the leaves close.
SIDE_IN_BULK = """
CREATE TABLE app.keys AS SELECT id, at FROM app.t ORDER BY id;
ALTER TABLE app.keys ADD PRIMARY KEY (id)
"""
SIDE_BY_INSERT = """
CREATE TABLE app.kept_keys (id uuid PRIMARY KEY, at timestamptz);
INSERT INTO app.kept_keys SELECT id, at FROM app.t
"""
# The leaf `app.t_m3` is three days old.
SIDE_READERS = f"""
CREATE FUNCTION app.through_parent(p_id uuid) RETURNS SETOF app.t LANGUAGE plpgsql STABLE AS $$
DECLARE
  v_at timestamptz;
BEGIN
  SELECT at INTO v_at FROM app.keys WHERE id = p_id;
  IF FOUND THEN
    RETURN QUERY SELECT * FROM app.t WHERE id = p_id AND at = v_at;
  END IF;
END $$;
CREATE FUNCTION app.naming_leaf(p_id uuid) RETURNS SETOF app.t LANGUAGE plpgsql STABLE AS $$
DECLARE
  v_at timestamptz;
BEGIN
  SELECT at INTO v_at FROM app.keys WHERE id = p_id;
  IF FOUND THEN
    RETURN QUERY EXECUTE format(
      'SELECT * FROM app.t_m%s WHERE id = $1', date '{day(0):%F}' - (v_at AT TIME ZONE 'UTC')::date
    ) USING p_id;
  END IF;
END $$
"""


@dataclass
class RandomIds:
    """One database. The leaf that is `age` days old holds the ids numbered from `age * per_leaf`."""

    server: Server
    name: str
    leaves: int
    per_leaf: int

    def __str__(self):
        return f"{self.rows:,} UUIDv4s"

    @property
    def rows(self):
        return self.leaves * self.per_leaf

    @property
    def dsn(self):
        return self.server.dsn(self.name)

    @property
    def config(self):
        return self.server.directory / "leafprobe.toml"

    @property
    def reader(self):
        return Contender(self.dsn, "SELECT * FROM app.t_detail($1)")

    def __call__(self, sql, *values):
        with closing((client := Client(self.dsn)).connection):
            return client(sql, *values)

    def load(self):
        def fill(age):
            name, first = leaf("t", -age), age * self.per_leaf
            self(
                _LEAF.format(
                    name=name, at=day(-age, 12), first=first, last=first + self.per_leaf - 1
                )
            )
            self(f"VACUUM ANALYZE {name}")
            self.attach(age)

        self(_SCHEMA)
        with ThreadPoolExecutor(len(CORES)) as pool:
            list(pool.map(fill, range(self.leaves, 0, -1)))

    def attach(self, age):
        self(f"ALTER TABLE app.t ATTACH PARTITION {leaf('t', -age)} {bounds(-age)}")

    def copy(self, name):
        self.server.run("createdb", "--maintenance-db", self.server.dsn(), "-T", self.name, name)
        return RandomIds(self.server, name, self.leaves, self.per_leaf)

    def ids(self, first, last, count):
        sql = "SELECT app.new_id(n) FROM generate_series($1::int8, $2::int8, $3::int8) n ORDER BY 1"
        return [row[0] for row in self(sql, first, last, max(1, (last - first) // count))]

    def hits(self, youngest=1, count=20_000):
        return self.ids(youngest * self.per_leaf, self.rows + self.per_leaf - 1, count)

    def misses(self):
        return self.ids(-500, -1, 500)

    def seals(self):
        return leafprobe.status(self.dsn, self.config)[0].seals

    def seal(self):
        assert leafprobe.seal(self.dsn, self.config)[0].ok

    def seal_in_new_process(self):
        code = "assert leafprobe.seal(dsn, config, timeout=3000)[0].ok"
        return in_new_process(code, self.dsn, self.config)

    def wal(self, work):
        """Bytes of WAL, and what `work` gives. After a checkpoint, so whole pages count."""
        self("CHECKPOINT")
        ((start,),) = self("SELECT pg_current_wal_insert_lsn()")
        result = work()
        ((written,),) = self("SELECT (pg_current_wal_insert_lsn() - $1::pg_lsn)::int8", start)
        return written, result


@contextmanager
def loaded(rows, leaves):
    os.sched_setaffinity(0, CORES)
    settings = {"autovacuum": "off", "max_wal_size": "16GB", "checkpoint_timeout": "1h"}
    with Server(shared_buffers="1GB", **settings) as server:
        server.run("createdb", "--maintenance-db", server.dsn(), "loaded")
        table = RandomIds(server, "loaded", leaves, rows // leaves)
        table.config.write_text(CONFIG)
        table.load()
        yield table
