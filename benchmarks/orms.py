"""What the benchmarks of both ORMs share."""

from functools import cache
from statistics import median

import leafprobe
from benchmarks.test_writes import SEALED
from leafprobe.commands.bench import race, warm
from tests.support import Client as Admin

DELAY = 0.001
LINKS = {
    "510 leaves": (510, 0),
    "510 leaves, 1 ms away": (510, DELAY),
    "51 leaves, 1 ms away": (51, DELAY),
}


@cache
def sealed_copy(dataset, leaves):
    """Rows are changed, so this is a database of its own. Nobody vouches for its ids."""
    table = dataset("uuid7", leaves)
    Admin(table.server.dsn())(f"CREATE DATABASE orms TEMPLATE uuid7_{leaves}")
    dsn = table.server.dsn("orms")
    leafprobe.uninstall(dsn, everything=True, at_once=True, timeout=600)
    Admin(dsn)("""
        CREATE TABLE app.flat AS TABLE app.task_history; CREATE INDEX ON app.flat (task_id);
        ANALYZE app.flat
    """)
    assert leafprobe.seal(dsn, leafprobe.Config([SEALED]))[0].ok
    return table, dsn


def medians(benchmark, report, title, entries, rounds):
    for call, arguments in entries.values():
        warm(call, arguments, 2)
    samples = benchmark.pedantic(race, (entries, range(rounds)))
    benchmark.extra_info.update({name: median(s) * 1e6 for name, s in samples.items()})
    for name, microseconds in benchmark.extra_info.items():
        report.figure(f"{title}: {name}", microseconds, "us")
    return benchmark.extra_info


def compare(benchmark, report, title, operations, ids, least):
    """`operations` has a plain call and a served one by name. The first must gain `least`."""
    entries = {
        f"{name}, {side}": (call, ids[n :: len(operations)])
        for n, (name, calls) in enumerate(operations.items())
        for side, call in calls.items()
    }
    took = medians(benchmark, report, title, entries, 40)
    for n, name in enumerate(operations):
        gain = took[f"{name}, plain"] / took[f"{name}, ours"]
        report.target(f"{title}: {name}: plain / ours", gain, least=1 if n else least)


def ten_ids(ids):
    """For each id, itself and nine from all over the table."""
    return {id_: [id_, *ids[n % 1000 * 9 :][:9]] for n, id_ in enumerate(ids)}
