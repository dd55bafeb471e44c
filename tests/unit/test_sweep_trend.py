"""Which series of rates the watcher takes for a jump in sweeps."""

import pytest

from leafprobe.watch.watcher import Trend


@pytest.mark.parametrize(
    ("rates", "changes"),
    [
        ([0, 0, 50, 50, 50, 50, 50, 50, 0, 0, 0, 0], [(0, 50), (50, 0)]),
        ([0, 0, 900, 900, 0, 0, 900, 0], []),  # bursts
        ([0, 0.9, 0.9, 0.9, 0.9], []),
        ([40, 40, 40, 90, 90, 90, 90], []),  # high from the start, and a busy hour
        ([40, 40, 300, 300, 300], [(40, 300)]),
        ([0, 1, 1, 1, 0.9, 0.9, 0.9, 1, 1, 1], [(0, 1)]),  # hovering
        ([0, 2, 2, 2, 99, 99, 99], [(0, 2), (2, 99)]),
        ([0, *[9] * 100, 0, 0, 0, 9, 9, 9], [(0, 9), (9, 0), (0, 9)]),
    ],
)
def test_each_change_is_reported_once(rates, changes):
    assert list(filter(None, map(Trend().add, rates))) == changes
