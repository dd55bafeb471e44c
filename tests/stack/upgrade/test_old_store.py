"""An old store gives way to today's under writes, and across a kill at any point."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

import leafprobe
from leafprobe.config import load
from leafprobe.database import Session
from leafprobe.seals import seal as seal_run
from tests.server import publisher_and_subscriber
from tests.support import day, eventually

from .observing import ABSENT, hidden, in_use, misses_skip, objects
from .programs import CONFIG

PATIENT = leafprobe.Config([replace(load(CONFIG).tables[0], seal_after="1min")])


def old_parts(db):
    return [name for name in objects(db) if "strays" in name]


def test_a_kill_after_each_step_changes_no_answer(old, unlinted, monkeypatch):
    """Each sealer dies just after the first transaction in which it has changed anything."""
    transaction, early = Session.transaction, old.client()
    written = "SELECT pg_current_xact_id_if_assigned() IS NOT NULL"

    @contextmanager
    def fatal(session, **options):
        with transaction(session, **options):
            yield
            ((wrote,),) = session.execute(written)
        if wrote:
            raise KeyboardInterrupt

    early("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    monkeypatch.setattr(Session, "transaction", fatal)
    kills = 0
    with in_use(old):
        while old_parts(old):
            assert (kills := kills + 1) < 100
            with pytest.raises(KeyboardInterrupt):
                # Or it would be for ever sealing what the application reopens.
                leafprobe.seal(old.dsn, PATIENT)
            assert hidden(old.client()) == []
    assert kills > 12
    assert hidden(early) == []
    early("COMMIT")
    monkeypatch.undo()
    assert leafprobe.seal(old.dsn, CONFIG)[0].ok
    assert misses_skip(old)


def test_the_old_store_stays_while_a_busy_leaf_has_its_trigger(old, monkeypatch):
    writer = old.client()
    writer("BEGIN; LOCK app.b_m2 IN ROW EXCLUSIVE MODE")
    monkeypatch.setattr(seal_run, "_ROUNDS", 1)
    assert not leafprobe.seal(old.dsn, CONFIG)[0].ok
    seals = old.status(CONFIG).seals
    assert (seals.sealed, seals.outdated, hidden(old)) == (9, 1, [])
    writer("COMMIT")
    assert leafprobe.seal(old.dsn, CONFIG)[0].ok
    assert old_parts(old) == []


def test_a_long_reader_does_not_hold_up_the_new_seals(old):
    old.client()("BEGIN; SELECT count(*) FROM app.history")
    assert len(leafprobe.seal(old.dsn, CONFIG)[0].leaves) == 10
    assert old_parts(old) == []


def test_a_subscriber_keeps_the_old_table_while_its_publisher_sends_it(release):
    with publisher_and_subscriber() as (source, copy):
        first = source.server
        for db in source, copy:
            release(db.history(range(-2, 0)), "seal")
        source.client("postgres")("CREATE PUBLICATION p FOR ALL TABLES")
        subscriber = copy.client("postgres")
        subscriber(
            f"CREATE SUBSCRIPTION s CONNECTION '{first.dsn()}' PUBLICATION p WITH (copy_data = false)"
        )
        assert "a subscription writes to it" in copy.seal(CONFIG).warnings[0]
        source.add(day(-2), id=ABSENT)
        eventually(lambda: copy("SELECT 1 FROM app.history_lookup($1)", ABSENT))
        source.seal(CONFIG)
        subscriber("ALTER SUBSCRIPTION s REFRESH PUBLICATION")
        copy.seal(CONFIG)
        assert old_parts(copy) == old_parts(source) == []
