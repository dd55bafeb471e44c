"""What the one search behind every function costs: beside the floor, in memory, and in a publication."""

from dataclasses import replace
from statistics import quantiles

from benchmarks.datasets import GENERIC
from benchmarks.racing import Client, Contender, in_new_process, warm
from benchmarks.test_seals import NEW_LEAF, SEALED_ENTRY, config_file, execute
from benchmarks.test_writes import WRITES, copy
from tests.support import in_thread

NEWEST = """
SELECT task_id FROM app.task_history WHERE ended_at > now() - interval '48 hours' ORDER BY fingerprint
"""
DETAIL_FLOOR = """
CREATE OR REPLACE FUNCTION app.detail_floor(p_id uuid) RETURNS SETOF app.task_history LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY SELECT * FROM {} AS h WHERE h.task_id = p_id;
END $$
"""


def test_hits_beside_the_floor(dataset, medians, report):
    table = dataset("uuid7", 510)
    assert table.sealed
    table.column(DETAIL_FLOOR.format(table.floor_leaf))
    sealed, unsealed, floor = (
        Contender(table.dsn, f"SELECT * FROM app.{name}($1)")
        for name in ("sealed_detail", "task_detail", "detail_floor")
    )
    targets = {
        "newest two days, sealed": (sealed, table.column(NEWEST), 1.5),
        "any leaf, sealed": (sealed, table.hits, 2.3),
        "any leaf, unsealed": (unsealed, table.hits, 2.3),
    }
    entries = {name: target[:2] for name, target in targets.items()}
    found = medians("P_detail", entries | {"floor": (floor, table.floor_hits)}, 100)
    for name, (*_, most) in targets.items():
        report.target(f"P_detail, {name} / floor", found[name] / found["floor"], most=most)


def test_memory_of_five_functions(dataset, report):
    table, db = copy(dataset, 510, "writes")
    ids = db.column("SELECT DISTINCT ON (tableoid) task_id FROM app.task_history")
    plain = ["SELECT * FROM {table} WHERE {where}", WRITES["lock"][0], WRITES["update"][0]]
    ours = ["lookup($1)", "detail($1)", "provenance($1)", WRITES["lock"][1], WRITES["update"][1]]
    ways = {
        "three generic plans": (
            [s.format(table="app.task_history", where="task_id = $1") for s in plain],
            ids[:9],
        ),
        "five functions": ([f"SELECT * FROM app.sealed_{call}" for call in ours], ids),
    }
    found = {}
    for name, (statements, asked) in ways.items():
        with Client(Contender(db.dsn, "", GENERIC * name.endswith("plans"))) as client:
            for sql in statements:
                client.contender = replace(client.contender, sql=sql)
                assert all(client.read(id_) for id_ in asked)
            found[name] = client.megabytes()
        report.figure(f"memory ({table}): {name}", found[name], "MB")
    ratio = found["five functions"] / found["three generic plans"]
    report.target("memory: five functions / three generic plans", ratio, most=2)


def test_calls_during_a_publication(dataset, report, tmp_path):
    """From the new leaf to 1,000 calls after its publication. Hits are spread over all leaves."""
    table, config = dataset("uuid7", 510), config_file(tmp_path, SEALED_ENTRY)
    code = "assert leafprobe.publish(dsn, config)[0].outcome == 'published'"
    with table.sealed_copy() as dsn, Client(replace(table.sealed, dsn=dsn)) as client:
        warm(client, table.hits)
        before, during = [client.time(id_) for id_ in table.hits], []
        execute(dsn, NEW_LEAF)
        publication = in_thread(in_new_process, code, dsn, config)
        while not publication.done():
            during.append(client.time(table.hits[len(during) % len(table.hits)]))
        publication.result()
        after = [client.time(id_) for id_ in table.hits[:1000]]
    p99 = [quantiles(calls, n=100)[-1] * 1e6 for calls in (before, during + after, after)]
    for when, microseconds in zip(("before", "during", "just after"), p99, strict=True):
        report.figure(f"p99 of hits {when} a publication", microseconds, "us")
    report.figure("the slowest of those hits", max(during + after) * 1000, "ms")
    report.target("p99 during a publication / before", p99[1] / p99[0], most=20)
    report.target("p99 of the 1,000 calls just after it / before", p99[2] / p99[0], most=20)
