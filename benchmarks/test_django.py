"""Django with ProbedModel, beside the plain ORM."""

import os
from contextlib import nullcontext
from functools import cache, partial
from statistics import median

import django
import pytest
from django.conf import settings
from django.db import connection, models, transaction
from django.db.models.sql import Query
from django.db.models.sql.compiler import SQLCompiler
from psycopg.conninfo import conninfo_to_dict

from benchmarks.link import delayed
from benchmarks.orms import LINKS, compare, medians, sealed_copy, ten_ids
from leafprobe.sqltext.sqlfiles import query

# Before ProbedModel is imported, which wraps them for the whole process.
PLAIN = Query.get_compiler, SQLCompiler.execute_sql


def connect(dsn):
    """Client and server share a core."""
    if not settings.configured:
        database = {"ENGINE": "django.db.backends.postgresql"}
        settings.configure(DATABASES={"default": database}, TIME_ZONE="UTC")
        django.setup()
    given = conninfo_to_dict(dsn)
    connection.close()
    connection.settings_dict.update(
        NAME=given["dbname"], HOST=given["host"], PORT=given["port"], USER=given["user"]
    )
    connection.ensure_connection()
    for pid in 0, connection.connection.info.backend_pid:
        os.sched_setaffinity(pid, {max(os.sched_getaffinity(0))})


def model(name, base, db_table, **fields):
    meta = type("Meta", (), {"app_label": "bench", "db_table": db_table, "managed": False})
    return type(name, (base,), {"__module__": __name__, "Meta": meta, **fields})


@cache
def history(name, base):
    return model(
        name,
        base,
        '"app"."task_history"',
        task_id=models.UUIDField(primary_key=True),
        kind=models.TextField(db_column="class"),
        task_name=models.TextField(),
        status=models.TextField(),
        fingerprint=models.TextField(),
        enqueued_at=models.DateTimeField(),
        ended_at=models.DateTimeField(),
        result=models.JSONField(null=True),
    )


def operations(ids):
    from leafprobe.contrib.django import ProbedModel

    tens = ten_ids(ids)

    def get_change_save(rows, id_):
        task = rows.get(pk=id_)
        task.status = "RETRIED"
        task.save()

    @transaction.atomic
    def delete(rows, id_):
        assert rows.filter(pk=id_).delete()[0] == 1
        transaction.set_rollback(True)

    calls = {
        "get, change, save": get_change_save,
        "the same in atomic": transaction.atomic(get_change_save),
        "get": lambda rows, id_: rows.get(pk=id_),
        "update": lambda rows, id_: rows.filter(pk=id_).update(status="RETRIED"),
        "lock": transaction.atomic(lambda rows, id_: rows.select_for_update().get(pk=id_)),
        "delete": delete,
        "ten ids": lambda rows, id_: rows.in_bulk(tens[id_]),
    }
    sides = {"plain": history("plain", models.Model), "ours": history("probed", ProbedModel)}
    return {
        name: {side: partial(call, model.objects) for side, model in sides.items()}
        for name, call in calls.items()
    }


@pytest.mark.parametrize("link", LINKS)
def test_operations(dataset, benchmark, report, link):
    leaves, delay = LINKS[link]
    table, dsn = sealed_copy(dataset, leaves)
    with delayed(dsn, delay) if delay else nullcontext(dsn) as dsn:
        connect(dsn)
        each = operations(table.hits)
        compare(benchmark, report, f"Django, {link}", each, table.hits, 1 if delay else 20)
        connection.close()


def test_locks(dataset, report):
    table, dsn = sealed_copy(dataset, 510)
    connect(dsn)

    def locks(call, id_):
        with transaction.atomic():
            call(id_)
            return connection.connection.execute(query("bench/locks")).fetchone()[0]

    for name, calls in operations(table.hits).items():
        if name != "delete":  # its rollback gives the locks back, and it takes an update's
            taken = median(locks(calls["ours"], id_) for id_ in table.hits[:21])
            report.target(f"Django, {name}: locks", taken, "", most=64)


def test_another_table(dataset, benchmark, report):
    connect(sealed_copy(dataset, 510)[1])
    from leafprobe.contrib.django import ProbedModel  # noqa: F401

    hooked = Query.get_compiler, SQLCompiler.execute_sql
    assert not set(hooked) & set(PLAIN)
    task = model(
        "Task",
        models.Model,
        '"app"."tasks"',
        id=models.UUIDField(primary_key=True),
        same=models.ForeignObject("self", models.DO_NOTHING, ["id"], ["id"]),
        status=models.TextField(),
    )
    ids = list(task.objects.values_list("pk", flat=True))

    def under(methods, rows):
        def call(id_):
            # To assign it empties Python's caches for the class, so only as a turn begins.
            if Query.get_compiler is not methods[0]:
                Query.get_compiler, SQLCompiler.execute_sql = methods
            rows.get(pk=id_)

        return call, ids

    shapes = {"get": task.objects.all(), "join": task.objects.select_related("same")}
    entries = {}
    for shape, rows in shapes.items():
        entries[f"{shape}, plain"] = under(PLAIN, rows)
        entries[f"{shape}, with leafprobe"] = under(hooked, rows)
    try:
        took = medians(benchmark, report, "Django, another table", entries, 200)
    finally:
        Query.get_compiler, SQLCompiler.execute_sql = hooked
    for shape in shapes:
        slower = 100 * (took[f"{shape}, with leafprobe"] / took[f"{shape}, plain"] - 1)
        report.target(f"Django, another table, {shape}: slower by", slower, "%", most=3)
