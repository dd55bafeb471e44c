"""Run by tests/frameworks/test_django_migrate.py: LEAFPROBE_MODELS serves another package's model."""

import json
import os

import django
import pytest
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.test import override_settings
from psycopg.conninfo import make_conninfo

import leafprobe
from leafprobe.codegen import lint
from tests.support import Client, bounds, day

SHOP = json.loads(os.environ["SHOP"])
TABLE = "django_celery_results_taskresult"
SEALED = {"seal": True, "seal_after": "0s"}
CONFIG = leafprobe.Config(
    [
        leafprobe.Table(TABLE, "id", "result", **SEALED),
        leafprobe.Table(TABLE, "task_id", "task", **SEALED),
    ]
)

settings.configure(
    INSTALLED_APPS=["django_celery_results", "leafprobe.contrib.django"],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **SHOP}},
    TIME_ZONE="UTC",
    LEAFPROBE_CONFIG=None,
    LEAFPROBE_MODELS=["django_celery_results.TaskResult"],
)
django.setup()
lint.problem = lambda shape: None  # as the fixture `unlinted` does

from django_celery_results.models import TaskResult  # noqa: E402

from leafprobe.contrib.django import assert_few_leaves  # noqa: E402

db = Client(
    make_conninfo(dbname=SHOP["NAME"], host=SHOP["HOST"], port=SHOP["PORT"], user=SHOP["USER"])
)


def store(task_id, status):
    return TaskResult.objects.store_result("application/json", "utf-8", task_id, "1", status)


call_command("migrate", verbosity=0)
db(f"""
    ALTER TABLE {TABLE} RENAME TO unpartitioned;
    CREATE TABLE {TABLE} (LIKE unpartitioned INCLUDING IDENTITY) PARTITION BY RANGE (date_created);
    CREATE INDEX ON {TABLE} (id); CREATE INDEX ON {TABLE} (task_id)
""")
for n in range(-30, 2):
    db(f"CREATE TABLE results_{n + 30} PARTITION OF {TABLE} {bounds(n)}")
for n in range(30):
    TaskResult.objects.filter(pk=store(f"task {n}", "STARTED").pk).update(
        date_created=day(n - 30, 1)
    )
assert all(done.ok for done in leafprobe.seal(db.dsn, CONFIG))

with assert_few_leaves():
    assert TaskResult.objects.get_task("task 7").status == "STARTED"
    store("task 7", "SUCCESS")
    store("a new task", "FAILURE")
    assert TaskResult.objects.get_task("unknown").pk is None
with assert_few_leaves():
    assert TaskResult.objects.get(task_id="task 20").delete()[0] == 1
assert db(f"SELECT task_id, status FROM {TABLE} WHERE status <> 'STARTED' ORDER BY id") == [
    ("task 7", "SUCCESS"),
    ("a new task", "FAILURE"),
]
assert TaskResult.objects.count() == 30
call_command("makemigrations", check=True, dry_run=True)

for mistake in "shop.Order", ["django_celery_results.Missing"], ["TaskResult"]:
    with override_settings(LEAFPROBE_MODELS=mistake), pytest.raises(ImproperlyConfigured):
        apps.get_app_config("leafprobe").ready()
connection.close()
