"""Many rows to an id, and writes by id, beside the parent, a side table and an unpartitioned table."""

from dataclasses import replace
from functools import cache
from statistics import median

import pytest

import leafprobe
from benchmarks.racing import Client, Contender, warm
from benchmarks.test_reads import assert_same_rows, best_parent, rounds_for
from leafprobe.demo.tour import HISTORY
from tests.support import Client as Admin

VOUCHED = replace(HISTORY.tables[0], prefix="vouched", write=True, unique=True)
SEALED = replace(VOUCHED, prefix="sealed", unique=None, seal=True)
RUNS = leafprobe.Table("app.task_history", "run_id", "runs", unique=False)
SIZES = [510, 5100]

# A run has two rows on one day and two on the next.
ADD_RUNS = """
ALTER TABLE app.task_history ADD run_id int8;
UPDATE app.task_history AS h SET run_id = numbered.run_id FROM (
  SELECT task_id, ((extract(EPOCH FROM ended_at)::int8 / 172800) * 1000 + ascii(substr(class, 2))) * 10000
    + row_number() OVER (PARTITION BY tableoid ORDER BY ended_at) / 2 AS run_id
  FROM app.task_history
) AS numbered WHERE h.task_id = numbered.task_id;
CREATE INDEX ON app.task_history (run_id);
CREATE TABLE app.flat AS TABLE app.task_history; CREATE INDEX ON app.flat (run_id);
CREATE TABLE app.keys AS
  SELECT DISTINCT run_id, class, date_trunc('day', ended_at, 'UTC') AS day FROM app.task_history;
CREATE INDEX ON app.keys (run_id);
CREATE FUNCTION app.side_rows(p_id int8) RETURNS SETOF app.task_history LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan AS $$
DECLARE k record;
BEGIN
  FOR k IN SELECT class, day, day + interval '24h' AS next FROM app.keys WHERE run_id = p_id LOOP
    RETURN QUERY SELECT * FROM app.task_history
    WHERE run_id = p_id AND class = k.class AND ended_at >= k.day AND ended_at < k.next;
  END LOOP;
END $$
"""
ADD_PEERS = """
CREATE TABLE app.flat AS TABLE app.task_history;
CREATE INDEX ON app.flat (task_id); CREATE INDEX ON app.flat (enqueued_at);
CREATE TABLE app.keys AS SELECT task_id, class, ended_at FROM app.task_history;
ALTER TABLE app.keys ADD PRIMARY KEY (task_id)
"""
SIDE = """
CREATE FUNCTION app.side_{name}(p_id uuid) RETURNS SETOF app.task_history LANGUAGE plpgsql AS $$
DECLARE k record;
BEGIN
  {find};
  RETURN QUERY EXECUTE $s${statement}$s$ USING p_id, k.class, k.ended_at;
END $$
"""
SIDE_MANY = """
CREATE FUNCTION app.side_delete_many(p_ids uuid[]) RETURNS SETOF app.task_history
LANGUAGE plpgsql AS $$
DECLARE k record;
BEGIN
  WITH gone AS (DELETE FROM app.keys WHERE task_id = ANY(p_ids) RETURNING *)
  SELECT min(ended_at) AS low, max(ended_at) AS high INTO k FROM gone;
  RETURN QUERY EXECUTE
    'DELETE FROM app.task_history WHERE task_id = ANY($1) AND ended_at BETWEEN $2 AND $3 RETURNING *'
  USING p_ids, k.low, k.high;
END $$
"""
# For each write: the plain statement, and our call.
WRITES = {
    "lock": ("SELECT * FROM {table} WHERE {where} FOR UPDATE", "lock($1)"),
    "update": (
        "UPDATE {table} SET status = 'RETRIED' WHERE {where} RETURNING *",
        """update($1, '{"status": "RETRIED"}')""",
    ),
    "delete": ("DELETE FROM {table} WHERE {where} RETURNING *", "delete($1)"),
}


@cache
def copy(dataset, leaves, purpose):
    """These change rows, so each works on a database of its own."""
    table = dataset("uuid7", leaves)
    name = f"{purpose}_{leaves}"
    Admin(table.server.dsn())(f"CREATE DATABASE {name} TEMPLATE uuid7_{leaves}")
    db = Admin(table.server.dsn(name))
    leafprobe.uninstall(db.dsn, everything=True, at_once=True, timeout=600)
    db(ADD_RUNS if purpose == "runs" else ADD_PEERS)
    db("VACUUM ANALYZE")
    if purpose == "runs":
        leafprobe.publish(db.dsn, leafprobe.Config([RUNS]))
        sealed = replace(RUNS, prefix="sealed_runs", seal=True)
        assert leafprobe.seal(db.dsn, leafprobe.Config([sealed]))[0].ok
    else:
        leafprobe.publish(db.dsn, leafprobe.Config([VOUCHED]))
        assert leafprobe.seal(db.dsn, leafprobe.Config([SEALED]))[0].ok
        db(SIDE_MANY)
    return table, db


def parents(table, db, sql):
    return {name: replace(way, dsn=db.dsn) for name, way in table.parents(sql).items()}


def taking_from(supply, contenders):
    """Each call gets ids that no other has had, as a row can be deleted only once."""
    return {n: replace(c, parameters=lambda _: [next(supply)]) for n, c in contenders.items()}


def assert_each_finds(contenders, rows):
    for contender in contenders.values():
        with Client(contender) as client:
            assert len(client.read(None)) == rows


@pytest.mark.parametrize("leaves", SIZES)
def test_rows(dataset, medians, report, leaves):
    table, db = copy(dataset, leaves, "runs")
    ids = db.column("""
        SELECT run_id FROM app.task_history GROUP BY 1
        HAVING count(*) = 4 AND count(DISTINCT tableoid) = 2 ORDER BY md5(run_id::text) LIMIT 5000
    """)
    contenders = parents(table, db, "SELECT * FROM app.task_history WHERE run_id = $1") | {
        "side table": Contender(db.dsn, "SELECT * FROM app.side_rows($1)"),
        "unpartitioned": Contender(db.dsn, "SELECT * FROM app.flat WHERE run_id = $1"),
        "unsealed": Contender(db.dsn, "SELECT * FROM app.runs_rows($1)"),
        "leafprobe": Contender(db.dsn, "SELECT * FROM app.sealed_runs_rows($1)"),
    }
    assert_same_rows(contenders, ids[:3])
    title = f"four rows in two leaves ({table})"
    floor = Contender(db.dsn, "SELECT * FROM app.floor($1)"), table.floor_hits
    entries = {name: (c, ids) for name, c in contenders.items()} | {"floor": floor}
    found = medians(title, entries, rounds_for(table))
    if leaves == 510:
        report.target(f"{title}: sealed / floor", found["leafprobe"] / found["floor"], most=6)
    best = best_parent(found)
    report.target(f"{title}: best parent / sealed", best / found["leafprobe"], least=15)
    report.target(f"{title}: unsealed / best parent", found["unsealed"] / best, most=1.25)


@pytest.mark.parametrize("leaves", SIZES)
def test_delete_many(dataset, medians, report, leaves):
    table, db = copy(dataset, leaves, "writes")
    batches = db.column("""
        SELECT array_agg(task_id) FROM (
          SELECT task_id, week, (row_number() OVER (PARTITION BY week ORDER BY fingerprint) - 1) / 1000 AS n
          FROM app.task_history, LATERAL (SELECT extract(EPOCH FROM enqueued_at)::int8 / 604800) w (week)
        ) AS batched GROUP BY n, week HAVING count(*) = 1000 ORDER BY n, week LIMIT 200
    """)
    plain = "DELETE FROM {} WHERE task_id = ANY($1::uuid[]) RETURNING *"
    partitioned = parents(table, db, plain.format("app.task_history")) | {
        "side table": Contender(db.dsn, "SELECT * FROM app.side_delete_many($1::uuid[])"),
        "unique = true": Contender(db.dsn, "SELECT * FROM app.vouched_delete_many($1::uuid[])"),
        "leafprobe": Contender(db.dsn, "SELECT * FROM app.sealed_delete_many($1::uuid[])"),
    }
    flat = {"unpartitioned": Contender(db.dsn, plain.format("app.flat"))}
    contenders = taking_from(iter(batches), partitioned) | taking_from(iter(batches), flat)
    assert_each_finds(contenders, 1000)
    title = f"delete 1,000 ids from one week ({table})"
    found = medians(title, {name: (c, [None] * 7) for name, c in contenders.items()}, 7)
    report.target(
        f"{title}: best parent / leafprobe", best_parent(found) / found["leafprobe"], least=10
    )


@pytest.mark.parametrize("leaves", SIZES)
@pytest.mark.parametrize("write", WRITES)
def test_write(dataset, medians, report, write, leaves):
    table, db = copy(dataset, leaves, "writes")
    statement, call = WRITES[write]
    pinned = "task_id = $1 AND class = $2 AND ended_at = $3"
    find = "SELECT class, ended_at INTO k FROM app.keys WHERE task_id = p_id"
    if write == "delete":
        find = "DELETE FROM app.keys WHERE task_id = p_id RETURNING class, ended_at INTO k"
    db(
        SIDE.format(
            name=write,
            find=find,
            statement=statement.format(table="app.task_history", where=pinned),
        )
    )

    def supply(of):
        return iter(db.column(f"SELECT task_id FROM {of} ORDER BY fingerprint LIMIT 150000"))

    def plain(of):
        return statement.format(table=of, where="task_id = $1")

    partitioned = parents(table, db, plain("app.task_history")) | {
        "side table": Contender(db.dsn, f"SELECT * FROM app.side_{write}($1)"),
        "unique = true": Contender(db.dsn, f"SELECT * FROM app.vouched_{call}"),
        "leafprobe": Contender(db.dsn, f"SELECT * FROM app.sealed_{call}"),
    }
    contenders = taking_from(supply("app.task_history"), partitioned) | taking_from(
        supply("app.flat"), {"unpartitioned": Contender(db.dsn, plain("app.flat"))}
    )
    assert_each_finds(contenders, 1)
    title = f"{write} ({table})"
    entries = {name: (c, [None] * 10_000) for name, c in contenders.items()}
    found = medians(title, entries, rounds_for(table), lambda c, given: warm(c, given, seconds=3))
    report.target(
        f"{title}: best parent / leafprobe", best_parent(found) / found["leafprobe"], least=20
    )
    with Client(contenders["leafprobe"]) as client:
        warm(client, [None] * 10_000)
        report.target(f"{title}: locks", median(map(client.locks, [None] * 99)), "", most=64)


@pytest.mark.parametrize("leaves", SIZES)
def test_claim(dataset, medians, report, leaves):
    table, db = copy(dataset, leaves, "writes")
    new = db.column("SELECT app.new_id(2000000 + n, now()) FROM generate_series(1, 500) AS n")
    contenders = {
        "sealed miss": Contender(db.dsn, "SELECT * FROM app.sealed_lookup($1)"),
        "claim": Contender(db.dsn, "SELECT app.sealed_claim($1)"),
        "side table, miss": Contender(db.dsn, "SELECT 1 FROM app.keys WHERE task_id = $1"),
        "unpartitioned, miss": Contender(db.dsn, "SELECT 1 FROM app.flat WHERE task_id = $1"),
    }
    assert db.value(contenders["claim"].sql, new[0])
    title = f"a new id ({table})"
    found = medians(title, {name: (c, new) for name, c in contenders.items()}, 100)
    report.target(f"{title}: claim / sealed miss", found["claim"] / found["sealed miss"], most=1.5)
