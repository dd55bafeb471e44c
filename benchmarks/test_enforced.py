"""Inserts with unique = "enforced", beside those with no check and with a side table's trigger."""

import itertools
from dataclasses import replace
from functools import cache
from time import perf_counter

import pytest

import leafprobe
from benchmarks.racing import Client, Contender, warm
from benchmarks.test_writes import SEALED
from leafprobe.sqltext.sqlfiles import query
from tests.support import Client as Admin

ENFORCED = leafprobe.Config([replace(SEALED, unique="enforced")])
SIDE_TABLE = """
CREATE TABLE app.keys AS SELECT task_id, class, ended_at FROM app.task_history;
ALTER TABLE app.keys ADD PRIMARY KEY (task_id);
CREATE FUNCTION app.note_key() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO app.keys VALUES (NEW.task_id, NEW.class, NEW.ended_at); RETURN NULL; END $$;
CREATE TRIGGER note_key AFTER INSERT ON app.task_history FOR EACH ROW EXECUTE FUNCTION app.note_key()
"""
INSERT = """
INSERT INTO app.task_history
SELECT app.new_id($1::int + n, now()), 'standard', 'task', 'COMPLETED', 'f', now(), now()
FROM generate_series(1, {}) AS n RETURNING 1
"""
NUMBERS = itertools.count(1_000_000, 2000)


@cache
def database(dataset, leaves, way):
    table = dataset("uuid7", leaves)
    name = way.replace(" ", "_")
    Admin(table.server.dsn())(f"CREATE DATABASE {name} TEMPLATE uuid7_{leaves}")
    db = Admin(table.server.dsn(name))
    leafprobe.uninstall(db.dsn, everything=True, at_once=True, timeout=600)
    if way == "side table":
        db(SIDE_TABLE)
    elif way == "enforced":
        assert leafprobe.seal(db.dsn, leafprobe.Config([SEALED]))[0].ok
        start = perf_counter()
        leafprobe.publish(db.dsn, ENFORCED, timeout=600)
        db.seconds = perf_counter() - start
    return db


def inserting(db, rows):
    return Contender(db.dsn, INSERT.format(rows), parameters=lambda _: [next(NUMBERS)]), range(20)


@pytest.mark.parametrize(("rows", "most"), [(1, 3), (2000, 5)])
def test_insert(dataset, medians, report, rows, most):
    ways = "no check", "side table", "enforced"
    entries = {way: inserting(database(dataset, 510, way), rows) for way in ways}
    title = f"insert {rows:,} to a statement"
    took = medians(title, entries, 100 if rows == 1 else 20, lambda *a: warm(*a, seconds=1))
    report.target(
        f"{title}: enforced / side table", took["enforced"] / took["side table"], most=most
    )


def test_a_large_statement(dataset, report):
    db = database(dataset, 510, "enforced")
    report.figure("turning enforcement on, with its publication", db.seconds, "s")
    with Client(inserting(db, 1)[0]) as client, client.connection.transaction(force_rollback=True):
        client.read(None)
        before = client.megabytes()
        client.cursor.execute(INSERT.format(200_000).removesuffix("RETURNING 1\n"), [2_000_000_000])
        locks = client.cursor.execute(query("bench/locks")).fetchone()[0]
        report.figure("200,000 rows: locks", locks, "")
        report.figure("200,000 rows: memory gained", client.megabytes() - before, "MB")


def test_scale(dataset, medians, report):
    entries = {str(n): inserting(database(dataset, n, "enforced"), 1) for n in (510, 5100)}
    took = medians("enforced insert, by leaves", entries, 100)
    report.target("enforced insert: 5,100 leaves / 510", took["5100"] / took["510"], most=1.5)
