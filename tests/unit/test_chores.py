"""The loop in which the watcher's chores run."""

import threading

from leafprobe import Config
from leafprobe.watch.chores import Chore


def test_a_chore_survives_an_unexpected_exception_and_runs_again(caplog):
    failures = [ZeroDivisionError("a fault of ours")] * 2
    recovered = threading.Event()

    def work():
        if failures:
            raise failures.pop()
        recovered.set()
        return 3600

    class Faulty(Chore):
        _after_a_failure = 0.01

        def jobs(self):
            return [("events", work)]

    chore = Faulty(None, Config())
    chore.wake.set()  # only once: the clock must bring the later attempts
    thread = chore.start()
    try:
        assert recovered.wait(30)
    finally:
        chore.stop.set()
        chore.wake.set()
        thread.join(30)
    assert not thread.is_alive()
    assert caplog.messages == ["events: ZeroDivisionError('a fault of ours')"]
