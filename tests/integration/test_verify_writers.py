"""`verify` on the readers of many rows, and on the writers."""

from contextlib import closing

import pytest

import leafprobe
from leafprobe import Config, Table
from tests.support import Database, bounds, day

ENTRIES = Config(
    [
        Table("app.t", "id", write=True),
        Table("app.t", "run_id", prefix="runs", unique=False, write=True),
    ]
)


@pytest.fixture(scope="module")
def original(server):
    name = "verify_writers"
    server.run("psql", "-X", server.dsn(), "-c", f"CREATE DATABASE {name} OWNER owner")
    with closing(Database(server, name)) as db:
        db(f"""
            CREATE SCHEMA app;
            CREATE TABLE app.t (id int, run_id int, at timestamptz) PARTITION BY RANGE (at);
            CREATE TABLE app.t0 PARTITION OF app.t {bounds(-2)};
            CREATE TABLE app.t1 PARTITION OF app.t {bounds(-1)};
            CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (run_id);
            INSERT INTO app.t SELECT n, n % 10, '{day(-2)}'::timestamptz + n * interval '1h'
            FROM generate_series(0, 47) n
        """)
        db.publish(ENTRIES)
    return name


@pytest.fixture
def db(new_db, original):
    return new_db(f"TEMPLATE {original}")


def problems(db, config=ENTRIES):
    results = leafprobe.verify(db.dsn, config)
    return {(m.reader, m.problem) for result in results for m in result.mismatches}


def replace_body(db, function, body):
    head = db.value("SELECT pg_get_functiondef($1::regproc)", function).partition("\nAS $")[0]
    db(f"{head} AS $$ BEGIN {body}; END $$")


def test_no_row_is_changed_or_locked(db):
    versions = "SELECT array_agg((tableoid, ctid, xmin, xmax)::text ORDER BY id) FROM app.t"
    before = db.value(versions)
    holder = db.client()
    with holder.connection.transaction():
        # This lets in plain reads, and nothing that locks or changes a row.
        holder("LOCK app.t IN EXCLUSIVE MODE")
        results = leafprobe.verify(db.dsn, ENTRIES, timeout=20)
    assert [(r.prefix, r.ok, r.compared["sampled"]) for r in results] == [("t", True, 48), ("runs", True, 10)]  # fmt: skip
    assert db.value(versions) == before


@pytest.mark.parametrize(
    ("function", "query", "problem"),
    [
        ("runs_rows", "SELECT * FROM app.t0 WHERE run_id = $1", "returned 2 rows where the parent has 5"),
        ("runs_rows", "SELECT 0, run_id, at FROM app.t WHERE run_id = $1", "returned other rows than the parent has"),
        ("runs_rows_many", "SELECT t.* FROM app.t, unnest($1 || $1) i WHERE run_id = i", "returned 10 rows where the parent has 5"),
    ],
)  # fmt: skip
def test_a_wrong_function_is_caught(db, function, query, problem):
    replace_body(db, f"app.{function}", f"RETURN QUERY {query}")
    found = problems(db)
    assert {reader for reader, _ in found} == {f"app.{function}"}
    assert (f"app.{function}", problem) in found


def test_a_writer_that_is_missing_or_edited_is_reported(db):
    gone = ["app.t_claim", "app.runs_update", "app.t_write_own"]
    db(f"DROP FUNCTION {', '.join(gone)}")
    replace_body(db, "app.t_delete", "RETURN")
    assert problems(db) == {(name, "is not published") for name in gone}
    (warning,) = leafprobe.verify(db.dsn, ENTRIES)[0].warnings
    assert warning.startswith("app.t_delete was edited by hand")


def test_writers_that_only_the_config_has_are_reported(db):
    db.publish(Config([Table("app.t", "id")]))
    kinds = "lock", "update", "delete", "delete_many", "claim"
    assert problems(db) == {(f"app.t_{kind}", "is not published") for kind in kinds}


def test_ids_with_very_many_rows_are_compared_fewer_at_a_time(db):
    db("INSERT INTO app.t SELECT -n, n % 10, $1 FROM generate_series(1, 25000) n", day(-1))
    (result,) = leafprobe.verify(db.dsn, Config(ENTRIES.tables[1:]))
    assert (result.ok, result.warnings, result.compared["sampled"]) == (True, (), 3)
    assert result.compared["absent"] > 0
