"""Django with ProbedModel, beside the plain ORM."""

import os
from statistics import median

import django
import pytest
from django.conf import settings
from django.db import connection, models, transaction
from django.db.models.sql import Query
from psycopg.conninfo import conninfo_to_dict

from leafprobe.commands.bench.race import race, warm
from tests.support import Client as Admin

# Before ProbedModel is imported, which wraps it for the whole process.
PLAIN_GET_COMPILER = Query.get_compiler


@pytest.fixture(scope="module")
def table(dataset):
    """Django is connected to a copy, since rows are changed. Client and server share a core."""
    table = dataset("uuid7", 510)
    Admin(table.server.dsn())("CREATE DATABASE django TEMPLATE uuid7_510")
    given = conninfo_to_dict(table.server.dsn())
    database = {key.upper(): given[key] for key in ("host", "port", "user")}
    database |= {"ENGINE": "django.db.backends.postgresql", "NAME": "django"}
    settings.configure(DATABASES={"default": database}, TIME_ZONE="UTC")
    django.setup()
    connection.ensure_connection()
    for pid in 0, connection.connection.info.backend_pid:
        os.sched_setaffinity(pid, {max(os.sched_getaffinity(0))})
    yield table
    connection.close()


def model(name, base, db_table, **fields):
    meta = type("Meta", (), {"app_label": "bench", "db_table": db_table, "managed": False})
    return type(name, (base,), {"__module__": __name__, "Meta": meta, **fields})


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


def medians(benchmark, report, title, entries, rounds):
    for call, arguments in entries.values():
        warm(call, arguments, 5)
    samples = benchmark.pedantic(race, (entries, range(rounds)))
    benchmark.extra_info.update({name: median(s) * 1e6 for name, s in samples.items()})
    for name, microseconds in benchmark.extra_info.items():
        report.figure(f"Django, {title}: {name}", microseconds, "us")
    return benchmark.extra_info


def test_get_change_save(table, benchmark, report):
    from leafprobe.contrib.django import ProbedModel

    def get_change_save(model):
        def call(id_):
            task = model.objects.get(pk=id_)
            task.status = "RETRIED"
            task.save()

        return call

    entries = {}
    for name, base in ("plain", models.Model), ("probed", ProbedModel):
        call = get_change_save(history(name, base))
        entries[name] = (call, table.hits)
        entries[f"{name}, in atomic"] = (transaction.atomic(call), table.hits[::-1])
    took = medians(benchmark, report, "get, change, save", entries, 100)
    for how in "", ", in atomic":
        ratio = took[f"plain{how}"] / took[f"probed{how}"]
        report.target(f"Django, get, change, save{how}: faster by", ratio, least=20)


def test_another_table(table, benchmark, report):
    from leafprobe.contrib.django import ProbedModel  # noqa: F401

    hooked = Query.get_compiler
    assert hooked is not PLAIN_GET_COMPILER
    task = model(
        "Task",
        models.Model,
        '"app"."tasks"',
        id=models.UUIDField(primary_key=True),
        same=models.ForeignObject("self", models.DO_NOTHING, ["id"], ["id"]),
        status=models.TextField(),
    )
    ids = list(task.objects.values_list("pk", flat=True))

    def under(get_compiler, rows):
        def call(id_):
            # To assign it empties Python's caches for the class, so only as a turn begins.
            if Query.get_compiler is not get_compiler:
                Query.get_compiler = get_compiler
            rows.get(pk=id_)

        return call, ids

    shapes = {"get": task.objects.all(), "join": task.objects.select_related("same")}
    entries = {}
    for shape, rows in shapes.items():
        entries[f"{shape}, plain"] = under(PLAIN_GET_COMPILER, rows)
        entries[f"{shape}, with leafprobe"] = under(hooked, rows)
    try:
        took = medians(benchmark, report, "another table", entries, 200)
    finally:
        Query.get_compiler = hooked
    for shape in shapes:
        slower = 100 * (took[f"{shape}, with leafprobe"] / took[f"{shape}, plain"] - 1)
        report.target(f"Django, another table, {shape}: slower by", slower, "%", most=3)
