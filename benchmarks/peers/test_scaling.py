"""Latency against the number of leaves, and its plot."""

from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.peers import plot
from benchmarks.peers.field import best_forms, rows
from benchmarks.racing import Client, race

SIZES = 12, 51, 510, 1530, 5100
PLOT = Path(__file__).parents[2] / "docs/latency.svg"


def measure(field, report):
    """Yields microseconds by way, for hits and then for misses.

    Both use the same connections, as horsies takes half a minute to start one at 5,100 leaves.
    """
    table = field.table
    with ExitStack() as stack:
        # An unprepared parent is never the best one.
        clients = {n: stack.enter_context(Client(c)) for n, c in field.main.items() if c.prepare}
        for name, client in clients.items():
            milliseconds = client.time(table.hits[0]) * 1000
            title = f"peers, one first call ({table.leaves:,} leaves): {name}"
            report.figure(title, milliseconds, "ms")
        for kind, ids, warm in [
            ("hit", table.hits, field.warm_for_hits),
            ("miss", table.misses, field.warm_for_misses),
        ]:
            for id_ in ids[:2]:
                first, *others = (rows(client, id_) for client in clients.values())
                assert len(first) == (kind == "hit")
                assert all(other == first for other in others)
            for client in clients.values():
                warm(client, ids)
            entries = {name: (client, ids) for name, client in clients.items()}
            samples = race(entries, 20 if table.leaves < 2000 else 5)
            found = {name: median(seconds) * 1e6 for name, seconds in samples.items()}
            yield kind, {way: found[name] for way, name in best_forms(found).items()}


def test_scaling(field_of, report):
    curves = {"hit": {}, "miss": {}}
    for leaves in SIZES:
        for kind, found in measure(field_of(leaves), report):
            for way, microseconds in found.items():
                name = "best parent" if way == "parent" else way
                report.figure(f"peers, {kind} ({leaves:,} leaves): {name}", microseconds, "us")
                curves[kind].setdefault(name, []).append(microseconds)
    plot.draw(SIZES, curves, PLOT)
