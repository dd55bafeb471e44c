"""Statements with the condition, beside the parent, `P_update` and a side table."""

from dataclasses import replace
from functools import cache
from statistics import median

import pytest

import leafprobe
from benchmarks.racing import Client, Contender, warm
from benchmarks.test_reads import best_parent
from benchmarks.test_writes import SEALED, SIDE, copy, parents
from leafprobe.sqltext.sqlfiles import query
from tests.conditions import SHAPES, pair
from tests.support import Client as Admin
from tests.support import bounds

UPDATE = "UPDATE {table} e SET status = 'RETRIED' WHERE {id} AND status <> 'GONE' AND {match} RETURNING 1"
ENTRY = {"table": "app.task_history", "id": "task_id", "prefix": "app.sealed"}
ONE_LEVEL = """
CREATE TABLE app.days (LIKE app.task_history INCLUDING ALL) PARTITION BY RANGE (ended_at);
{leaves};
INSERT INTO app.days
SELECT app.new_id(n, at), 'standard', 'task', 'COMPLETED', md5(n::text), at, at
FROM generate_series(1, 600000) AS n, LATERAL (
  SELECT now() - (now() - date_trunc('day', now(), 'UTC') + interval '12000h') * (n / 600001.0)
) AS born (at);
DROP TABLE app.task_history, app.flat, app.keys CASCADE; ALTER TABLE app.days RENAME TO task_history;
CREATE TABLE app.keys AS SELECT task_id, class, ended_at FROM app.task_history;
ALTER TABLE app.keys ADD PRIMARY KEY (task_id)
"""
LAYOUTS = {"three branches": 510, "one level": 508}


@cache
def prepared(dataset, layout, leaves=510):
    """With one level, there are 500 sealed leaves and 8 open ones."""
    table, db = copy(dataset, leaves, "writes" if layout == "three branches" else "days")
    if layout == "one level":
        leafprobe.uninstall(db.dsn, everything=True, at_once=True, timeout=600)
        days = (
            f'CREATE TABLE app."day {n}" PARTITION OF app.days {bounds(n)}' for n in range(-500, 8)
        )
        db(ONE_LEVEL.format(leaves=";".join(days)))
        db("VACUUM ANALYZE")
        assert leafprobe.seal(db.dsn, leafprobe.Config([replace(SEALED, seal_after="0s")]))[0].ok
    statement = "UPDATE app.task_history SET status = 'RETRIED' WHERE task_id = $1 AND status <> 'GONE' AND class = $2 AND ended_at = $3 RETURNING *"
    find = "SELECT class, ended_at INTO k FROM app.keys WHERE task_id = p_id"
    db(SIDE.format(name="conditional", find=find, statement=statement))
    return table, db


def ids(db, where="TRUE"):
    return db.column(
        f"SELECT task_id FROM app.task_history WHERE {where} ORDER BY fingerprint LIMIT 10000"
    )


def briefly(client, arguments):
    warm(client, arguments, seconds=3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_update(dataset, medians, report, layout):
    table, db = prepared(dataset, layout)
    ours, plain = pair(UPDATE, "$1::uuid", **ENTRY)
    condition, anywhere = Contender(db.dsn, ours), ids(db)
    contenders = parents(table, db, plain) | {
        "side table": Contender(db.dsn, "SELECT 1 FROM app.side_conditional($1)"),
        "P_update": Contender(
            db.dsn, """SELECT 1 FROM app.sealed_update($1, '{"status": "RETRIED"}')"""
        ),
        "leafprobe": condition,
        "leafprobe, unprepared": replace(condition, prepare=False),
    }
    for contender in contenders.values():
        with Client(contender) as client:
            assert client.read(anywhere[0]) == [(1,)]
    # Its guard has to search again, as it does when others commit between the plan and the run.
    written = replace(condition, opening="BEGIN; SELECT pg_current_xact_id()")
    apart = db.column("SELECT task_id FROM app.task_history ORDER BY fingerprint DESC LIMIT 10000")
    newest = ids(db, "ended_at >= (SELECT date_trunc('day', max(ended_at), 'UTC') FROM app.keys)")
    entries = {name: (c, anywhere) for name, c in contenders.items()} | {
        "leafprobe, in a transaction that has written": (written, list(set(apart) - set(newest))),
        "leafprobe, rows of the newest day": (condition, newest),
    }
    title = f"conditional update ({layout}, {LAYOUTS[layout]} leaves)"
    found = medians(title, entries, 60, briefly)
    report.target(
        f"{title}: best parent / leafprobe", best_parent(found) / found["leafprobe"], least=12
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_locks(dataset, report, layout):
    _, db = prepared(dataset, layout)
    some, most = ids(db)[:40], 0
    for shape in SHAPES.values():
        if "MERGE" in shape and db.connection.info.server_version < 150000:
            continue
        sql, _ = pair(shape, "$1::uuid", change="status = 'RETRIED'", **ENTRY)
        client = Admin(db.dsn)
        counts = []
        for id_ in some:
            with client.connection.transaction(force_rollback=True):
                client(sql, id_, prepare=True)
                counts.append(client.value(query("bench/locks")))
        client.connection.close()
        most = max(most, median(counts))
    report.target(f"the condition ({layout}): locks, in the worst shape", most, "", most=64)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("which", "least"), [("of the last week", 5), ("from all over", 1)])
def test_update_many(dataset, medians, report, layout, which, least):
    table, db = prepared(dataset, layout)
    some = ids(db, "ended_at > now() - interval '7 days'" if least > 1 else "TRUE")
    batches = [some[n : n + 100] for n in range(0, len(some) - 99, 100)]
    ours, plain = pair(UPDATE, "$1::uuid[]", many=True, **ENTRY)
    contenders = parents(table, db, plain) | {"leafprobe": Contender(db.dsn, ours)}
    with Client(contenders["leafprobe"]) as client:
        assert len(client.read(batches[0])) == 100
    title = f"update 100 ids {which} ({layout})"
    found = medians(title, {name: (c, batches) for name, c in contenders.items()}, 30, briefly)
    report.target(
        f"{title}: best parent / leafprobe", best_parent(found) / found["leafprobe"], least=least
    )


def test_scale(dataset, medians, report):
    entries = {}
    for leaves in 510, 5100:
        _, db = prepared(dataset, "three branches", *([leaves] if leaves > 510 else []))
        entries[str(leaves)] = Contender(db.dsn, pair(UPDATE, "$1::uuid", **ENTRY)[0]), ids(db)
    found = medians("conditional update, by leaves", entries, 100)
    report.target("conditional update: 5,100 leaves / 510", found["5100"] / found["510"], most=2)
