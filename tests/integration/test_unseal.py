"""Removing a seal drops its own trigger, and no other."""

import pytest

import leafprobe
from leafprobe.database import Session
from leafprobe.seals import store
from tests.integration.test_seal_ddl_races import CALLED, CREATE, DROP, NAMESAKE, RIVAL, run_before
from tests.support import SEALED, eventually, in_thread

DISARM = "DROP TRIGGER leafprobe_history_seal ON app.a_m3"
WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted"


def test_unsealing_drops_no_trigger_from_a_table_that_takes_the_name_of_a_leaf(sealed, monkeypatch):
    run_before(sealed, monkeypatch, f"{NAMESAKE}; {RIVAL}", Session, "execute", 'ONLY "app"."a_m3"')
    leafprobe.unseal(sealed.dsn, SEALED)
    assert sealed.column(CALLED) == ["app.theirs"]
    assert sealed.column(CALLED.replace("a_m3", "moved")) == []


def test_unsealing_keeps_a_trigger_that_has_taken_the_place_of_a_seal(sealed, monkeypatch):
    theirs = f"{DISARM}; {RIVAL}"
    run_before(sealed, monkeypatch, theirs, Session, "execute", "DROP TRIGGER")
    leafprobe.unseal(sealed.dsn, SEALED)
    assert sealed.column(CALLED) == ["app.theirs"]


@pytest.mark.parametrize(
    "theirs",
    [
        pytest.param(f"{DROP}; {CREATE}; {RIVAL}", id="the leaf"),
        pytest.param(f"{DISARM}; {RIVAL}", id="the trigger"),
        pytest.param(RIVAL.replace("CREATE TRIGGER", "CREATE OR REPLACE TRIGGER"), id="in place"),
    ],
)
def test_unsealing_keeps_a_trigger_that_is_committed_while_it_waits(sealed, monkeypatch, theirs):
    monkeypatch.setattr(store, "BRIEFLY", "60s")
    other = sealed.client()
    with other.connection.transaction():
        other(theirs)
        unsealing = in_thread(leafprobe.unseal, sealed.dsn, SEALED)
        eventually(lambda: sealed(WAITING))
    unsealing.result(60)
    assert sealed.column(CALLED) == ["app.theirs"]
    assert sealed.value("SELECT to_regclass('app.history_seal_fuse')") is None


def test_a_reader_that_goes_on_to_drop_the_leaf_meets_no_deadlock(sealed, monkeypatch):
    monkeypatch.setattr(store, "BRIEFLY", "60s")
    other = sealed.client()
    with other.connection.transaction():
        other("TABLE app.a_m3")
        unsealing = in_thread(leafprobe.unseal, sealed.dsn, SEALED)
        eventually(lambda: sealed(WAITING))
        other(DROP)
    assert unsealing.result(60)[0].removed


def test_an_owner_that_may_not_write_can_unseal(sealed, monkeypatch):
    sealed("REVOKE ALL ON app.a_m3 FROM owner")
    run_before(sealed, monkeypatch, f"{NAMESAKE}; {RIVAL}", Session, "execute", 'ON "app"."a_m3"')
    leafprobe.unseal(sealed.dsn, SEALED)
    assert sealed.column(CALLED) == ["app.theirs"]
    assert sealed.column(CALLED.replace("a_m3", "moved")) == []


def test_the_error_of_an_event_trigger_is_reported_as_it_is(sealed):
    sealed.client("postgres")("""
        CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN TRUNCATE log; END';
        CREATE EVENT TRIGGER audit ON sql_drop EXECUTE FUNCTION audit()
    """)
    with pytest.raises(leafprobe.DatabaseError, match='"log" does not exist'):
        leafprobe.unseal(sealed.dsn, SEALED, timeout=10)
