"""A standby has counters of its own."""

from contextlib import closing

import leafprobe
from tests.integration.test_stats import MISS, send
from tests.server import Standby
from tests.support import Client, config, eventually


def test_a_standby_counts_its_own_sweeps(published):
    send(published, *[MISS] * 9)
    with Standby(published.server) as standby:
        dsn = standby.dsn(published.name, "owner")
        with closing((replica := Client(dsn)).connection):
            for _ in range(4):
                replica(MISS)
        eventually(lambda: leafprobe.stats(dsn, config())[0].traffic.sweeps == 4)
        assert "standby" in leafprobe.stats(dsn, config())[0].notes[0]
    assert leafprobe.stats(published.dsn, config())[0].traffic.sweeps == 9
