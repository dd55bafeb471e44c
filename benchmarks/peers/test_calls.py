"""One connection: hits, misses, locks, the first call and memory."""

from statistics import median

import pytest

from benchmarks.peers import time_bound, twin
from benchmarks.peers.field import rows, way
from benchmarks.racing import Client, warm

STORED = "SELECT task_id, command_fingerprint, ended_at FROM app.task_history"
OURS = "leafprobe", "sealed leafprobe"


def is_within(name, id_, ended_at):
    _, start, end = time_bound.bounded(time_bound.WIDTHS[name])(id_)
    return start <= ended_at < end


@pytest.fixture(scope="module")
def contenders(field):
    """Checked first, on ordinary rows, on rows that ended late and on absent ids."""
    first = "ORDER BY command_fingerprint LIMIT 10"
    stored = twin.execute(field.dsn, f"{STORED} {first}")
    stored += twin.execute(field.dsn, f"{STORED} WHERE ended_at - enqueued_at > '1 day' {first}")
    assert len(stored) == 20
    for name, contender in field.everyone.items():
        with Client(contender) as client:
            for id_, fingerprint, ended_at in stored:
                lost = way(name) == time_bound.TIGHT and not is_within(way(name), id_, ended_at)
                assert rows(client, id_) == ([] if lost else [(id_, fingerprint)]), name
            assert not any(map(client.read, field.table.misses[:5])), name
    return field.everyone


def against_horsies(report, title, found, *factors):
    for name, least in zip(OURS, factors, strict=True):
        report.target(f"{title}: horsies / {name}", found["horsies"] / found[name], least=least)


def test_hit(field, contenders, medians, report):
    entries = {name: (contender, field.table.hits) for name, contender in contenders.items()}
    found = medians("peers, hit", entries, 40, field.warm_for_hits)
    against_horsies(report, "peers, hit", found, 2, 2)


def test_miss(field, contenders, medians, report):
    entries = {name: (contender, field.table.misses) for name, contender in contenders.items()}
    found = medians("peers, miss", entries, 25, field.warm_for_misses)
    against_horsies(report, "peers, miss", found, 1, 15)


def test_locks(field, contenders, report):
    for kind, ids in [("hit", field.table.hits[:25]), ("miss", field.table.misses[:3])]:
        for name, contender in contenders.items():
            with Client(contender) as client:
                # Planning locks more than a cached plan does.
                warm(client, ids * 7, seconds=0.3 if way(name) == "parent" else 60)
                locks = median(map(client.locks, ids))
            report.figure(f"peers, locks for a {kind}: {name}", locks, "")


def test_first_call(field, contenders, report):
    samples = {name: [] for name in contenders}
    for id_ in field.table.hits[:7]:
        for name, contender in contenders.items():
            with Client(contender) as client:
                samples[name].append(client.time(id_))
    found = {name: median(seconds) * 1000 for name, seconds in samples.items()}
    for name, milliseconds in found.items():
        report.figure(f"peers, first call: {name}", milliseconds, "ms")
    against_horsies(report, "peers, first call", found, 10, 10)


def test_memory(field, contenders, report):
    """After a hit in every leaf and a miss. The parent visits every leaf in each call."""
    found = {}
    for name, contender in contenders.items():
        with Client(contender) as client:
            warm(client, field.table.one_per_leaf, seconds=0 if way(name) == "parent" else 600)
            client.read(field.table.misses[0])
            found[name] = client.megabytes()
        report.figure(f"peers, memory: {name}", found[name], "MB")
    against_horsies(report, "peers, memory", found, 1, 1)


def test_settled_memory(field, report):
    """After enough calls that every statement has its lasting plan."""
    found = {}
    for name in "horsies", *OURS:
        with Client(field.main[name]) as client:
            field.warm_for_hits(client, field.table.hits)
            field.warm_for_misses(client, field.table.misses)
            found[name] = client.megabytes()
        report.figure(f"peers, settled memory: {name}", found[name], "MB")
    against_horsies(report, "peers, settled memory", found, 1, 1)


def test_rows_that_bounds_lose(field, report):
    stored = twin.execute(field.dsn, "SELECT task_id, ended_at FROM app.task_history")
    lost = {name: sum(not is_within(name, *row) for row in stored) for name in time_bound.WIDTHS}
    for name, count in lost.items():
        report.figure(f"peers, rows lost: {name}", count / len(stored) * 1000, "in 1,000")
    assert lost[time_bound.WIDE] == 0
