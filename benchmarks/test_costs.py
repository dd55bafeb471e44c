"""What readers cost besides a call: the first one, memory, and publishing."""

import time
from statistics import median

import pytest

import leafprobe
from benchmarks.racing import Client, warm
from leafprobe.demo.tour import HISTORY


@pytest.mark.parametrize(("leaves", "share"), [(510, 1 / 4), (5100, 1 / 10)])
def test_first_call(dataset, benchmark, report, leaves, share):
    table = dataset("uuid7", leaves)
    contenders = table.contenders()
    samples = {name: [] for name in contenders}

    def connect_and_read():
        for name, contender in contenders.items():
            with Client(contender) as client:
                samples[name].append(client.time(table.floor_hits[0]))
                assert client.cursor.rowcount == 1

    benchmark.pedantic(connect_and_read, rounds=9 if leaves < 1000 else 5)
    found = {name: median(seconds) * 1000 for name, seconds in samples.items()}
    benchmark.extra_info.update(found)
    for name, milliseconds in found.items():
        report.figure(f"first call ({table}): {name}", milliseconds, "ms")
    parent = min(value for name, value in found.items() if name.startswith("parent"))
    report.target(
        f"first call ({table}): leafprobe / best parent", found["leafprobe"] / parent, most=share
    )


def read_everything(client, table):
    """A hit in every leaf, and a miss. The parent visits every leaf in each call."""
    warm(client, table.one_per_leaf, seconds=600 if "lookup" in client.contender.sql else 0)
    assert client.read(table.misses[0]) == []
    return client.megabytes()


@pytest.mark.parametrize(("leaves", "factor"), [(510, 2), (5100, 1.5)])
def test_memory(dataset, report, leaves, factor):
    table = dataset("uuid7", leaves)
    found = {}
    for name, contender in table.contenders().items():
        with Client(contender) as client:
            found[name] = read_everything(client, table)
        report.figure(f"memory ({table}): {name}", found[name], "MB")
    # The allocator keeps more after one way of planning than after the other.
    for name in "parent, prepared", "parent, generic plan":
        ratio = found["leafprobe"] / found[name]
        report.target(f"memory ({table}): leafprobe / {name}", ratio, most=factor)


def test_memory_over_publications(dataset, report):
    table = dataset("uuid7", 5100)
    sql = leafprobe.render(table.dsn, HISTORY)
    sizes = []
    with Client(table.contenders()["leafprobe"]) as client:
        for _ in range(50):
            table.column(sql)
            sizes.append(read_everything(client, table))
    for n in 1, 2, 10, 50:
        report.figure(f"memory ({table}): after publication {n}", sizes[n - 1], "MB")


@pytest.mark.parametrize("ids", ["uuid7", "bigint"])
def test_publishing(dataset, report, ids):
    small, large = dataset(ids, 510), dataset(ids, 5100)
    for table in small, large:
        report.figure(f"publish ({table})", table.publish_seconds, "s")
        report.figure(f"publish ({table})", table.publish_megabytes, "MB")
        start = time.perf_counter()
        (result,) = leafprobe.on_startup(table.dsn, HISTORY)
        report.figure(
            f"hook with nothing to do ({table})", (time.perf_counter() - start) * 1000, "ms"
        )
        assert result.outcome == "current"
    title = f"publish ({ids}): 5,100 leaves / 510"
    report.target(f"{title}, time", large.publish_seconds / small.publish_seconds, most=10)
    report.target(f"{title}, memory", large.publish_megabytes / small.publish_megabytes, most=10)
