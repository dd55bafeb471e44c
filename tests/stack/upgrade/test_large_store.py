"""A store of format 1 whose leaves have too many strays for plain rows."""

import pytest

import leafprobe
from leafprobe.seals import run as seal_run
from leafprobe.seals.packing import Packer
from tests.support import day

from .observing import ABSENT, RANDOM, hidden, in_use, misses_skip
from .programs import CONFIG

LOAD = "INSERT INTO app.history SELECT gen_random_uuid(), 'b', $1 FROM generate_series(1, 200)"
RUNS = "SELECT count(*) FROM pg_class WHERE relkind = 'm'"
LOOKUP = "SELECT * FROM app.history_lookup($1)"
OLD_SEALS = "SELECT seal FROM app.history_strays GROUP BY 1 HAVING count(hash) > 128"


def test_it_is_packed_under_writes_and_across_a_kill(old, monkeypatch):
    for n in -5, -4, -3:
        old(LOAD, day(n))
    assert len(before := old.column(OLD_SEALS)) == 3
    switch = Packer._switch

    def killed_at_the_second_run(self, parts, *rest):
        switch(self, parts, *rest)
        if parts.runs:
            old.client("postgres")(
                "SELECT pg_terminate_backend($1, 10000)",
                self.sealer.session.connection.info.backend_pid,
            )
            raise KeyboardInterrupt

    monkeypatch.setattr(seal_run, "_BATCH_LEAVES", 1)
    early = old.client()
    with in_use(old):
        early("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Packer, "_switch", killed_at_the_second_run)
            with pytest.raises(KeyboardInterrupt):
                leafprobe.seal(old.dsn, CONFIG)
        assert (old.value(RUNS), hidden(old)) == (1, [])
        assert hidden(early) == []
        early("COMMIT")
        assert leafprobe.seal(old.dsn, CONFIG)[0].ok
    assert old.value(RUNS) == 3
    assert old("SELECT 1 FROM app.history_strays WHERE seal = ANY($1::int8[])", before) == []
    assert misses_skip(old)


def test_a_busy_leaf_keeps_its_strays_while_readers_trust_them(old, monkeypatch):
    """Without the comment a sealer takes the old seals for broken, which no reader notices."""
    leafprobe.publish(old.dsn, CONFIG)
    old("COMMENT ON TRIGGER keep_strays ON app.history_strays IS NULL")
    old.client()("BEGIN; LOCK app.b_m2 IN ROW EXCLUSIVE MODE")
    forget, found = Packer.forget, []

    def between_reads(self):
        for _ in range(7):
            old(LOOKUP, ABSENT)
        gone = forget(self)
        self.sealer.session.execute("COMMIT; BEGIN")
        found.extend(old(LOOKUP, RANDOM))
        return gone

    monkeypatch.setattr(seal_run, "_ROUNDS", 1)
    monkeypatch.setattr(Packer, "forget", between_reads)
    assert not leafprobe.seal(old.dsn, CONFIG)[0].ok
    assert [row.id for row in found] == [RANDOM]
