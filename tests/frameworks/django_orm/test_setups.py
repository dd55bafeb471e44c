"""Other databases, other ways to reach them, and other ways to declare a model."""

import pytest
from django.db import NotSupportedError, connections, models
from django.db.migrations.state import ModelState
from django.test.utils import isolate_apps, override_settings

from leafprobe.contrib.django import ProbedModel, assert_few_leaves
from tests.frameworks.django_orm.project import point, probed
from tests.frameworks.django_orm.twins import assert_generated_agree, assert_same, changed
from tests.pooler import pgbouncer
from tests.server import Standby
from tests.support import day, eventually, plain

Event = probed.Event


class ReadFromOther:
    def db_for_read(self, model, **hints):
        return "other"

    def db_for_write(self, model, **hints):
        return "default"


def test_it_adds_nothing_to_a_migration():
    def state(base):
        with isolate_apps("leafprobe.contrib.django"):
            meta = type("Meta", (), {"app_label": "shop"})
            fields = {"__module__": __name__, "Meta": meta, "n": models.IntegerField()}
            return ModelState.from_model(type("Thing", (base,), fields))

    assert state(ProbedModel) == state(models.Model)


def test_sqlite():
    with connections["sqlite"].schema_editor() as editor:
        editor.create_model(Event)
    Event.objects.using("sqlite").create(pk=1, at=day(0))
    assert changed(Event.objects.using("sqlite").get(pk=1), n=2).n == 2
    with pytest.raises(NotSupportedError, match="'sqlite' is SQLite"), assert_few_leaves("sqlite"):
        pass


def test_one_database_has_readers_and_another_has_none(db, new_db, log):
    point("other", new_db().dsn)
    with connections["other"].schema_editor() as editor:
        editor.create_model(Event)
    Event.objects.get(pk=51).save(using="other")
    assert "read through" in log.text
    log.clear()
    assert changed(Event.objects.using("other").get(pk=51), n=2).n == 2
    assert {record.args[1].args[0] for record in log.records} == {
        "it has no entry with seals or unique = true that this login may use"
    }
    assert Event.objects.get(pk=51).n == 1


def test_reads_from_a_replica_and_writes_to_the_primary(db, log):
    with Standby(db.server) as standby, override_settings(DATABASE_ROUTERS=[ReadFromOther()]):
        point("other", standby.dsn(db.name, "owner"))
        event = Event.objects.get(pk=51)
        event.n = 7
        with assert_few_leaves():
            event.save()
        eventually(lambda: Event.objects.get(pk=51).n == 7)
        with assert_few_leaves(using="other"):
            assert probed.Note.objects.select_related("event").get(pk=52).event.n == 7
    assert "unchanged" not in log.text


def test_pgbouncer(db, log):
    with pgbouncer(db, port=6433, default_pool_size=2, server_round_robin=1) as dsn:
        point("default", dsn)
        assert changed(Event.objects.get(pk=51), n=7).n == 7
        assert Event.objects.filter(run=5).update(n=8) == 4
        assert "unchanged" not in log.text
        assert_generated_agree(range(3000, 3015))
    assert db.value("SELECT count(*) FROM events WHERE n = 8") == 4


def test_djangos_pool(db, log):
    point("default", db.dsn, pool={"min_size": 2})
    try:
        for n in range(3):
            assert changed(Event.objects.get(pk=51), n=n).n == n
            assert Event.objects.filter(run=5).update(n=7) == 4
            connections["default"].close()
        assert connections["default"].pool.get_stats()["requests_num"] == 3
    finally:
        connections["default"].close()
        connections["default"].close_pool()
        point("default", db.dsn)
    assert "read through" in log.text
    assert "unchanged" not in log.text
    assert db.value("SELECT count(*) FROM events WHERE n = 7") == 4


def test_odd_names_and_keys(db, log):
    db("""
        CREATE TABLE app."o%sd" ("i%s" int, "k%" text, n int) PARTITION BY LIST ("k%");
        CREATE INDEX ON app."o%sd" ("i%s");
        CREATE TABLE app.a PARTITION OF app."o%sd" FOR VALUES IN ('5%s ''\\');
        CREATE TABLE app.b PARTITION OF app."o%sd" FOR VALUES IN (NULL);
        INSERT INTO app."o%sd" VALUES (1, '5%s ''\\', 0), (2, NULL, 0)
    """)
    db.publish(plain('app."o%sd"', '"i%s"', unique=True))
    rows = assert_same(lambda m: [changed(m.Odd.objects.get(pk=id_), n=5).n for id_ in (1, 2)])
    assert rows == [5, 5]
    assert log.text.count("with the condition") == 2
    assert assert_same(lambda m: m.Odd.objects.filter(pk__in=[1, 2]).update(n=6)) == 2
    assert "unchanged" not in log.text


def test_a_table_that_is_partitioned_by_an_expression(db):
    db("""
        CREATE TABLE app."o%sd" ("i%s" int, "k%" text, n int) PARTITION BY RANGE ((n / 10));
        CREATE INDEX ON app."o%sd" ("i%s")
    """)
    for n in range(30):
        db(f'CREATE TABLE app.o{n} PARTITION OF app."o%sd" FOR VALUES FROM ({n}) TO ({n + 1})')
    db('INSERT INTO app."o%sd" SELECT n, NULL, n FROM generate_series(0, 299) n; ANALYZE')
    db.publish(plain('app."o%sd"', '"i%s"', unique=True))
    with assert_few_leaves():
        assert changed(probed.Odd.objects.get(pk=55), key="new").key == "new"
