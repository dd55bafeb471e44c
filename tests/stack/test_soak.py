"""Every function beside the parent, while writers, DDL, sealers and kills disturb a sealed table.

LEAFPROBE_SOAK_CALLS sets how many calls to compare. LEAFPROBE_SOAK_SEED fixes what each thread
chooses to do, though not how the threads interleave.
"""

import os
import time
from collections import Counter
from functools import partial

import pytest

import leafprobe
from leafprobe.demo.server import Server
from tests.server import Standby
from tests.stack.soak import comparing, disturbing, racing
from tests.stack.soak.world import CONFIG, World
from tests.support import in_thread, sole_database
from tests.writable import ENFORCED, REPEATS, build_writable

CALLS = int(os.environ.get("LEAFPROBE_SOAK_CALLS", 10_000))
SEED = int(os.environ.get("LEAFPROBE_SOAK_SEED", 1))
# A slow machine takes longer, and does not compare less.
PATIENCE = 180 + CALLS / 500
LEAST_SERVED = 0.2
SETTINGS = {"autovacuum": "off", "deadlock_timeout": "100ms", "jit": "off"}


def lacking(counts):
    wanted = dict.fromkeys([*disturbing.DISTURBANCES, *comparing.CASES], 1)
    wanted |= {"calls": CALLS, "rows": CALLS // 4, comparing.CONDITION: CALLS // 50}
    for where in "primary", "standby":
        calls = sum(counts[case] for case in comparing.CASES if case[0] == where)
        wanted[f"calls with seals in force: {where}"] = LEAST_SERVED * calls
    return {what: (counts[what], least) for what, least in wanted.items() if counts[what] < least}


def soak(world, standby):
    write = partial(disturbing.write, world)

    def compare(where, client, rng):
        comparing.compare(world, where, client, rng)
        # With calls enough, leave the cores to the disturbances that are still to come.
        world.done.wait(0.25 * (world.counts()["calls"] >= CALLS))

    def match(client, rng):
        comparing.compare_condition(world, client, rng)
        world.done.wait(0.005)

    on_primary, on_standby = partial(compare, "primary"), partial(compare, "standby")
    workers = [
        in_thread(world.repeat, "writer 1", write),
        in_thread(world.repeat, "writer 2", write),
        in_thread(world.repeat, "reader 1", on_primary),
        in_thread(world.repeat, "reader 2", on_primary),
        in_thread(world.repeat, "reader 3", on_standby, standby.dsn(user="owner")),
        in_thread(world.repeat, "condition 1", match),
        in_thread(world.repeat, "condition 2", match, standby.dsn(user="owner")),
        in_thread(disturbing.Tree(world).run),
        in_thread(disturbing.seal, world),
        in_thread(disturbing.kill_backends, world),
    ]
    end = time.monotonic() + PATIENCE
    try:
        while lacking(counts := world.counts()) and time.monotonic() < end:
            if any(worker.done() for worker in workers):
                break
            time.sleep(0.2)
    finally:
        world.done.set()
        for what in sorted(what for what in counts if isinstance(what, str)):
            print(f"{counts[what]:>10,} {what}")
        print("lacking:", lacking(counts) or "nothing")
    for worker in workers:
        worker.result(90)
    return counts


@pytest.mark.timeout(PATIENCE + 240)
def test_soak(unlinted):
    with Server(**SETTINGS) as server, sole_database(server) as db:
        server.run("psql", "-X", server.dsn(), "-c", "CREATE ROLE other")
        world = World(db, SEED)
        world.build()
        assert all(result.ok for result in leafprobe.seal(db.dsn, CONFIG))
        standby = Standby(server)
        standby.settings |= SETTINGS | {"hot_standby_feedback": "on"}
        standby.settings["max_standby_streaming_delay"] = "1s"
        with standby:
            counts = soak(world, standby)
        assert not lacking(counts)
        # Whatever the kills left half done, one more run puts right.
        assert all(result.ok for result in leafprobe.seal(db.dsn, CONFIG))
        for status in leafprobe.status(db.dsn, CONFIG):
            assert (status.state, status.seals.sealed) == ("current", status.seals.closed)


@pytest.mark.timeout(PATIENCE + 240)
def test_racing_writers(unlinted):
    with Server(**SETTINGS) as server, sole_database(server) as db:
        build_writable(db, ENFORCED)
        world = World(db, SEED)
        steps = [racing.write] * 4 + [racing.look, racing.disturb]
        workers = [
            in_thread(world.repeat, f"racer {n}", partial(step, world))
            for n, step in enumerate(steps)
        ]
        wanted = dict.fromkeys(racing.EVENTS, 2) | {"writes": CALLS // 10, "refused": CALLS // 200}
        end = time.monotonic() + PATIENCE
        while not Counter(wanted) <= (counts := world.counts()) and time.monotonic() < end:
            if any(worker.done() for worker in workers):
                break
            time.sleep(0.2)
        world.done.set()
        print(dict(counts))
        for worker in workers:
            worker.result(90)
        assert Counter(wanted) <= counts
        assert db(REPEATS) == []
