"""The database changes under a running program."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from django.db import (
    IntegrityError,
    InternalError,
    OperationalError,
    ProgrammingError,
    connection,
    connections,
    transaction,
)
from django.db.models import F
from django.db.models.expressions import RawSQL
from django.db.transaction import TransactionManagementError

import leafprobe
from leafprobe.codegen import kinds
from leafprobe.contrib import served
from leafprobe.contrib.django import assert_few_leaves
from leafprobe.contrib.django.apps import check_readers
from tests.conditions import PAUSE, between_plan_and_run
from tests.frameworks.django_orm.project import CONFIG, plain, point, probed
from tests.frameworks.django_orm.twins import assert_same, changed
from tests.support import bounds, day, in_thread

Event = probed.Event


def elsewhere(call):
    """On a connection of its own."""

    def run():
        try:
            return call()
        finally:
            connections.close_all()

    return in_thread(run)


def use_in_a_transaction():
    with transaction.atomic():
        assert Event.objects.filter(run=5).update(n=F("n")) == 4
        assert changed(Event.objects.get(pk=51), n=7).n == 7


def test_a_program_runs_through_uninstall(db, log, monkeypatch):
    monkeypatch.setattr(kinds, "REMEMBERED", 1)
    monkeypatch.setattr("leafprobe.commands.install._MARGIN", 2)
    served.forget()
    use_in_a_transaction()
    assert "with the condition" in log.text
    removal = in_thread(leafprobe.uninstall, db.dsn, CONFIG)
    while not removal.done():
        use_in_a_transaction()
    use_in_a_transaction()
    assert "function public.events_orm_offer(public.events)" in removal.result().removed
    assert db.value("SELECT count(*) FROM pg_proc WHERE proname ~ '^events_'") == 0


def test_functions_that_vanish_at_once_fail_no_statement_in_autocommit(db, log):
    assert Event.objects.get(pk=51).n == 1
    leafprobe.uninstall(db.dsn, CONFIG, at_once=True)
    assert changed(Event.objects.get(pk=51), n=7).n == 7
    assert log.text.count("sent again unchanged") == 1


@pytest.mark.parametrize(
    "change",
    [
        leafprobe.Table("public.events", "cause_id", unique=True),
        leafprobe.Table("public.events", "text", unique=True),
        leafprobe.Table("public.events", "id", scope=["n"], unique=True),
        leafprobe.Table("public.events", "id"),
        "ALTER TABLE events RENAME TO old; CREATE TABLE events AS TABLE old; DELETE FROM old",
        "DROP FUNCTION events_leaf_search, run_events_leaf_search",
    ],
)
def test_an_old_memory_costs_only_time(db, log, change):
    use_in_a_transaction()
    db(change) if isinstance(change, str) else db.publish(leafprobe.Config([change]))
    log.clear()
    use_in_a_transaction()
    assert Event.objects.filter(pk__in=[50, 61]).count() == 2
    assert "read through" in log.text
    assert "with the condition on id" in log.text


def test_tenants_with_schemas_of_their_own(db):
    db("""
        CREATE SCHEMA other; CREATE TABLE other.events AS TABLE events;
        CREATE TABLE app.events (LIKE events INCLUDING INDEXES) PARTITION BY RANGE (at)
    """)
    for n in range(-16, 1):
        db(f"CREATE TABLE app.events_{-n} PARTITION OF app.events {bounds(n)}")
    db(
        "INSERT INTO app.events TABLE events; UPDATE app.events SET n = 9; UPDATE other.events SET n = 8"
    )
    db.publish(leafprobe.Config([leafprobe.Table("app.events", "id", unique=True)]))
    served.forget()
    for schema, n in ("other", 8), ("app", 9), ("public", 1):
        with assert_few_leaves(), connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL search_path = {schema}, public")
            assert changed(Event.objects.get(pk=51)).n == n


@pytest.mark.parametrize(
    "grants",
    [
        "GRANT SELECT (id, n) ON events TO reader",
        "GRANT SELECT ON events TO reader; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC",
        "GRANT SELECT ON events TO reader; REVOKE ALL ON FUNCTION events_leaf_search FROM PUBLIC",
    ],
)
def test_a_switch_to_a_role_with_fewer_rights(db, grants):
    db(grants)
    db.client("postgres")("GRANT reader TO owner")
    try:
        assert Event.objects.get(pk=51).n == 1
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL ROLE reader")
            assert Event.objects.values_list("n").get(pk=51) == (1,)
            assert Event.objects.filter(pk__in=[51, 61]).count() == 2
    finally:
        db.client("postgres")("REVOKE reader FROM owner")


def test_an_update_in_a_pipeline(db, log):
    connection.ensure_connection()
    with connection.connection.pipeline():
        Event.objects.filter(pk=51).update(n=7)
    assert "with the condition" in log.text
    assert db.value("SELECT n FROM events WHERE id = 51") == 7


def test_a_wrapper_that_sets_the_tenant_before_each_statement(db, log):
    db("""
        ALTER TABLE events ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY own ON events USING (run_id::text = current_setting('app.run', TRUE))
    """)

    def as_a_tenant(execute, sql, *rest):
        return execute(f"SELECT set_config('app.run', '5', TRUE); {sql}", *rest)

    with connection.execute_wrapper(as_a_tenant):
        Event.objects.filter(pk__in=[51, 61]).update(n=7)
    assert "with the condition" in log.text
    assert db.client("postgres").column("SELECT id FROM events WHERE n = 7") == [51]


def test_an_operation_is_one_round_trip(db, tmp_path):
    event = Event.objects.get(pk=51)
    calls = [event.save, event.refresh_from_db, lambda: Event.objects.filter(run=5).update(n=7)]
    with (tmp_path / "trace").open("w+") as trace, transaction.atomic():
        event.save()
        connection.connection.pgconn.trace(trace.fileno())
        for call in calls:
            call()
        connection.connection.pgconn.untrace()
        trace.seek(0)
        assert trace.read().count("ReadyForQuery") == len(calls)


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


def test_save_finds_a_row_that_has_moved(db):
    event = Event.objects.get(pk=51)
    db("UPDATE events SET at = $1 WHERE id = 51", day(-12))
    changed(event, {"update_fields": ["n"]}, n=6)
    assert db("SELECT at, n FROM events WHERE id = 51") == [(day(-12), 6)]


@pytest.mark.parametrize("in_atomic", [False, True])
def test_a_row_moves_between_the_plan_and_the_run(db, log, in_atomic):
    db(PAUSE)

    def pausing(execute, sql, *rest):
        return execute(f"{sql} AND app.pause()" if "orm_match" in sql else sql, *rest)

    def update():
        with connection.execute_wrapper(pausing):
            return Event.objects.filter(pk=51).update(n=F("n") + 100)

    call = transaction.atomic(update) if in_atomic else update
    move = f"UPDATE events SET at = '{day(-9)}' WHERE id = 51"
    result = between_plan_and_run(db, lambda _: elsewhere(call).result(30), None, move)
    if in_atomic:
        assert result.exception(30).__cause__.sqlstate == "40001"
    else:
        assert result.result(30) == 1
        assert "sent again unchanged" in log.text
    assert db.value("SELECT n FROM events WHERE id = 51") == (1 if in_atomic else 101)


@pytest.mark.parametrize(
    "keeper",
    [
        "TRIGGER keep BEFORE DELETE ON events FOR EACH ROW EXECUTE FUNCTION tally()",
        "TRIGGER keep AFTER DELETE ON events EXECUTE FUNCTION tally()",
        "RULE keep AS ON DELETE TO events DO INSTEAD UPDATE alarms SET level = level + 1 WHERE event_ptr_id = 2",
        "RULE keep AS ON DELETE TO events DO ALSO UPDATE alarms SET level = level + 1 WHERE event_ptr_id = OLD.id - 59",
    ],
)
def test_a_trigger_or_a_rule_fires_once(db, keeper):
    db(f"""
        CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN UPDATE alarms SET level = level + 1 WHERE event_ptr_id = 2; RETURN NULL; END';
        CREATE {keeper}
    """)
    assert_same(lambda m: m.Event.objects.get(pk=61).delete())
    Event.objects.get(pk=61).delete()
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
    assert [c for c in check_readers(databases=["default"]) if "events" in c.msg] == []


def test_an_error_from_a_trigger_is_not_taken_for_ours(db):
    db("""
        CREATE SEQUENCE fired;
        CREATE FUNCTION deny() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN PERFORM nextval('fired'); RAISE insufficient_privilege; END $$;
        CREATE TRIGGER deny BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION deny()
    """)
    with pytest.raises(ProgrammingError):
        Event.objects.filter(pk=51).update(n=1)
    assert db.value("SELECT last_value FROM fired") == 1


def test_the_condition_would_make_the_parameters_too_many(db):
    point("default", db.dsn, server_side_binding=True)
    many = RawSQL(f"cardinality(ARRAY[{','.join(['%s::int'] * 56000)}]) / 1000", [1] * 56000)
    with transaction.atomic():
        assert Event.objects.filter(pk__in=range(9000)).update(n=many) == 66


def test_updates_that_filter_by_another_table(db):
    assert assert_same(lambda m: m.Run.objects.filter(pk=5, events__n=1).update(name="x")) == 1
    assert assert_same(lambda m: m.Alarm.objects.filter(pk=52, n=2).update(level=9)) == 1
