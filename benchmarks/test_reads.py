"""Hits, misses and batches.

pytest-benchmark times one thing at a time. To interleave contenders, a benchmark round is a whole
race, and the medians of its contenders go into the report and into `extra_info`.
"""

from statistics import median

import pytest

from benchmarks.racing import Client, warm

TABLES = [("uuid7", 510), ("bigint", 510), ("uuid4", 510), ("uuid7", 5100), ("bigint", 5100)]


def best_parent(found):
    return min(value for name, value in found.items() if name.startswith("parent"))


def assert_same_rows(contenders, arguments, skip=0):
    with Client(contenders["leafprobe"]) as ours, Client(contenders["parent, prepared"]) as parent:
        for argument in arguments:
            rows = sorted(repr(row[skip:]) for row in ours.read(argument))
            assert rows == sorted(map(repr, parent.read(argument)))


def rounds_for(table):
    return 100 if table.leaves < 1000 else 15


@pytest.mark.parametrize(("ids", "leaves"), TABLES)
def test_hit(dataset, medians, report, ids, leaves):
    table = dataset(ids, leaves)
    contenders = table.contenders()
    assert_same_rows(contenders, table.hits[:3], skip=1)
    entries = {name: (contender, table.hits) for name, contender in contenders.items()}
    entries["floor"] = (contenders["floor"], table.floor_hits)
    title = f"hit ({table})"
    found = medians(title, entries, rounds_for(table))
    if ids == "uuid4":
        report.figure(
            f"{title}: leafprobe / best parent", found["leafprobe"] / best_parent(found), "x"
        )
        return
    report.target(
        f"{title}: best parent / leafprobe", best_parent(found) / found["leafprobe"], least=50
    )
    if leaves == 510:
        report.target(f"{title}: leafprobe / floor", found["leafprobe"] / found["floor"], most=2)
    for name in "parent, generic plan", "leafprobe":
        with Client(contenders[name]) as client:
            some = table.hits[: 99 if name == "leafprobe" else 3]
            warm(client, some, seconds=60)
            locks = median(client.locks(id_) for id_ in some)
        if name == "leafprobe":
            report.target(f"{title}: locks, {name}", locks, "", most=16)
        else:
            report.figure(f"{title}: locks, {name}", locks, "")


@pytest.mark.parametrize("ids", ["uuid7", "bigint"])
def test_hit_at_scale(dataset, medians, report, ids):
    small, large = dataset(ids, 510), dataset(ids, 5100)
    for table in small, large:
        assert_same_rows(table.contenders(), table.hits[:1], skip=1)
    entries = {str(t): (t.contenders()["leafprobe"], t.hits) for t in (small, large)}
    found = medians("hit, leafprobe", entries, 100)
    report.target(
        f"hit ({ids}): 5,100 leaves / 510", found[str(large)] / found[str(small)], most=1.5
    )


@pytest.mark.parametrize(("ids", "leaves"), [("uuid7", 51), *TABLES[:4]])
def test_miss(dataset, medians, report, ids, leaves):
    table = dataset(ids, leaves)
    contenders = table.contenders()
    assert_same_rows(contenders, table.misses[:3])
    entries = {name: (contender, table.misses) for name, contender in contenders.items()}
    found = medians(f"miss ({table})", entries, rounds_for(table))
    ratio = found["leafprobe"] / best_parent(found)
    report.target(f"miss ({table}): leafprobe / best parent", ratio, most=1.5)


@pytest.mark.parametrize("ids", ["uuid7", "bigint"])
@pytest.mark.parametrize(("spread", "speedup"), [("one week", 5), ("scattered", 1)])
def test_batch(dataset, medians, report, ids, spread, speedup):
    table = dataset(ids, 510)
    batches = [
        table.week(n + 1) if spread == "one week" else table.hits[n * 1000 : (n + 1) * 1000]
        for n in range(10)
    ]
    contenders = table.batch_contenders()
    assert_same_rows(contenders, batches[:1])
    title = f"1,000 ids, {spread} ({ids})"
    found = medians(title, {name: (c, batches) for name, c in contenders.items()}, 20)
    ratio = best_parent(found) / found["leafprobe"]
    report.target(f"{title}: best parent / leafprobe", ratio, least=speedup)
