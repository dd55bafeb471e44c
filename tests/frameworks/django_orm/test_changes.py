"""The database changes under a running program."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from django.db import (
    IntegrityError,
    InternalError,
    OperationalError,
    connection,
    connections,
    transaction,
)
from django.db.models import F
from django.db.transaction import TransactionManagementError

import leafprobe
from leafprobe.contrib import served
from leafprobe.contrib.django import checks
from tests.frameworks.django_orm.project import CONFIG, plain, point, probed
from tests.frameworks.django_orm.twins import changed
from tests.support import day, in_thread

Event = probed.Event


def elsewhere(call):
    """On a connection of its own."""

    def run():
        try:
            return call()
        finally:
            connections.close_all()

    return in_thread(run)


@pytest.mark.parametrize("first", ["read", "write"])
def test_uninstall_is_not_seen_by_a_transaction_in_flight(db, log, first):
    assert Event.objects.get(pk=51).n == 1
    with transaction.atomic():
        probed.Run.objects.create(pk=99, name="kept")
        leafprobe.uninstall(db.dsn, CONFIG)
        if first == "write":
            assert Event.objects.filter(run=5).update(n=F("n")) == 4
        assert changed(Event.objects.get(pk=51), n=7).n == 7
    assert db("SELECT n, name FROM events, runs WHERE (events.id, runs.id) = (51, 99)") == [
        (7, "kept")
    ]
    assert "a rewritten statement failed with SQLSTATE" in log.text
    served.forget()
    assert changed(Event.objects.get(pk=51), n=8).delete()[1]["probed.Event"] == 1
    assert "it has no readers" in log.text


def test_another_search_path_or_role(db):
    db("CREATE TABLE app.events AS SELECT * FROM events; UPDATE app.events SET n = 9")
    db("GRANT SELECT ON events TO reader; REVOKE ALL ON FUNCTION events_detail FROM PUBLIC")
    db.client("postgres")("GRANT reader TO owner")
    try:
        for setting, n in ("search_path = app, public", 9), ("ROLE reader", 1):
            served.forget()
            assert Event.objects.get(pk=51).n == 1
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL {setting}")
                assert Event.objects.get(pk=51).n == n
    finally:
        db.client("postgres")("REVOKE reader FROM owner")


def test_a_call_waits_behind_a_change_of_columns(db, log):
    changes = ["ADD extra int", "DROP extra", "ALTER text TYPE varchar(40)", "ALTER n TYPE int8"]
    calls = [
        lambda: Event.objects.get(pk=51).n,
        transaction.atomic(lambda: Event.objects.filter(pk=61).update(n=2)),
        lambda: probed.Note.objects.select_related("event").get(pk=52).event.n,
    ]
    with ExitStack() as stack:
        # Each keeps its connection, which then knows the row type without having to wait for it.
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in calls]
        for thread in threads:
            stack.callback(thread.submit, connections.close_all)

        def start():
            return [thread.submit(call) for thread, call in zip(threads, calls, strict=True)]

        assert [call.result(30) for call in start()] == [1, 1, 1]
        for change in changes:
            with db.connection.transaction():
                db(f"ALTER TABLE events {change}")
                waiting = start()
                db.wait_until_blocked(len(calls))
            assert [call.result(30) for call in waiting] == [1, 1, 1], change
            assert "unchanged" not in log.text, change


def test_save_tries_the_loaded_key_and_then_finds_a_row_that_has_moved(db, log):
    event = Event.objects.get(pk=51)
    for at in day(-7), day(-8):
        log.clear()
        changed(event, at=at)
        assert "loaded with" in log.text
    db("UPDATE events SET at = $1 WHERE id = 51", day(-12))
    log.clear()
    changed(event, {"update_fields": ["n"]}, n=6)
    assert "pinned to the leaves of its id" in log.text
    assert db("SELECT at, n FROM events WHERE id = 51") == [(day(-12), 6)]


@pytest.mark.parametrize(("where", "count"), [({"pk": 51}, 1), ({"run": 5}, 4)])
def test_a_row_moves_between_being_found_and_written(db, where, count):
    moves = [day(-9)]

    def move(execute, *statement):
        if moves:
            db("UPDATE events SET at = $1 WHERE id = 51", moves.pop())
        return execute(*statement)

    with connection.execute_wrapper(move):
        assert Event.objects.filter(**where).update(n=F("n") + 100) == count
    assert db.value("SELECT count(*) FROM events WHERE n BETWEEN 100 AND 199") == count


def test_a_statement_trigger_fires_once_for_a_stale_instance(db):
    db("""
        CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN UPDATE alarms SET level = level + 1 WHERE event_ptr_id = 2; RETURN NULL; END'
    """)
    event = Event.objects.get(pk=51)
    db("UPDATE events SET at = $1 WHERE id = 51", day(-12))
    db("CREATE TRIGGER tally AFTER UPDATE ON events EXECUTE FUNCTION tally()")
    served.forget()
    event.save()
    assert db.value("SELECT level FROM alarms WHERE event_ptr_id = 2") == 1


def test_select_for_update_locks_the_row(db):
    def lock(**how):
        return transaction.atomic(
            lambda: list(Event.objects.select_for_update(**how).filter(pk=51))
        )

    with transaction.atomic():
        Event.objects.select_for_update().filter(run=5).first()
        assert elsewhere(lock(skip_locked=True)).result(30) != []
        Event.objects.select_for_update().get(pk=51)
        assert elsewhere(lock(skip_locked=True)).result(30) == []
        with pytest.raises(OperationalError, match="could not obtain lock"):
            elsewhere(lock(nowait=True)).result(30)


@pytest.mark.parametrize("m", [probed, plain], ids=["probed", "plain"])
def test_errors_are_djangos_and_break_a_transaction_as_usual(db, m):
    with pytest.raises(IntegrityError):
        m.Event.objects.filter(run=5).update(n=1000)
    with pytest.raises(TransactionManagementError, match="outside of a transaction"):
        m.Event.objects.select_for_update().get(pk=51)
    with transaction.atomic():
        with pytest.raises(IntegrityError):
            changed(m.Event.objects.get(pk=51), n=1000)
        with pytest.raises(TransactionManagementError):
            m.Event.objects.get(pk=51)
    with transaction.atomic(), connection.cursor() as cursor:
        with pytest.raises(IntegrityError):
            cursor.execute("UPDATE events SET n = 1000")
        with pytest.raises(InternalError, match="transaction is aborted"):
            m.Event.objects.filter(pk=51).update(n=2)
    point("default", db.dsn, options="-c lock_timeout=20ms")
    with db.connection.transaction():
        db("LOCK events")
        with pytest.raises(OperationalError, match="lock timeout"):
            m.Event.objects.filter(pk=51).update(n=2)
    assert m.Event.objects.get(pk=51).n == 1


def test_a_migration_makes_the_table_plain(db):
    assert Event.objects.get(pk=51).n == 1
    with connection.schema_editor() as editor:
        editor.execute("CREATE TABLE copy AS TABLE events")
        editor.execute("DROP TABLE events")
        editor.execute("ALTER TABLE copy RENAME TO events")
    assert db.value("SELECT n FROM events_detail(51)") == 1
    for n in 7, 8:  # while the old table is remembered, and after
        assert changed(Event.objects.get(pk=51), n=n).n == n
        assert Event.objects.filter(run=5).update(n=F("n")) == 4
        served.forget()
    assert db.value("SELECT n FROM events WHERE id = 51") == 8
    assert [c for c in checks.check_readers(databases=["default"]) if "events" in c.msg] == []
