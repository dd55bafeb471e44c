"""Run by tests/frameworks/test_django_migrate.py: django-postgres-extra makes and drops leaves."""

import json
import os
from datetime import UTC, datetime, timedelta

import django
from dateutil.relativedelta import relativedelta
from django.conf import settings
from django.core.management import call_command
from django.db import connection, models
from psycopg.conninfo import make_conninfo

import leafprobe
from leafprobe.codegen import lint
from tests.migrated import publications, sealed_leaves
from tests.support import Client

SHOP = json.loads(os.environ["SHOP"])
CONFIG = leafprobe.Config([leafprobe.Table("t", "id", unique=True, seal=True, seal_after="0s")])
TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)

settings.configure(
    INSTALLED_APPS=["psqlextra", "leafprobe.contrib.django"],
    DATABASES={"default": {"ENGINE": "psqlextra.backend", **SHOP}},
    TIME_ZONE="UTC",
    LEAFPROBE_CONFIG=CONFIG,
)
django.setup()
lint.problem = lambda shape: None  # as the fixture `unlinted` does

from psqlextra import partitioning  # noqa: E402
from psqlextra.models import PostgresPartitionedModel  # noqa: E402

from leafprobe.contrib.django import ProbedModel, assert_few_leaves  # noqa: E402


class Event(PostgresPartitionedModel, ProbedModel):
    id = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField()

    class Meta:
        app_label = "shop"
        db_table = "t"

    class PartitioningMeta:
        key = ["at"]  # noqa: RUF012


class Days(partitioning.PostgresCurrentTimePartitioningStrategy):
    """Its days begin in the past, so that there are leaves to seal and to drop."""

    def get_start_datetime(self):
        return TODAY - timedelta(days=20)


def pgpartition(count, max_age=None):
    strategy = Days(partitioning.PostgresTimePartitionSize(days=1), count, max_age)
    config = partitioning.PostgresPartitioningConfig(Event, strategy)
    settings.PSQLEXTRA_PARTITIONING_MANAGER = partitioning.PostgresPartitioningManager([config])
    call_command("pgpartition", yes=True)


def client(user):
    return Client(
        make_conninfo(dbname=SHOP["NAME"], host=SHOP["HOST"], port=SHOP["PORT"], user=user)
    )


def add(days):
    Event.objects.bulk_create(Event(id=n, at=TODAY + timedelta(days=n - 20)) for n in days)


db = client(SHOP["USER"])
with connection.schema_editor() as editor:
    editor.create_partitioned_model(Event)
leafprobe.publish(db.dsn, CONFIG)

pgpartition(21)
assert sealed_leaves(db, CONFIG) == [0]
add(range(21))
leafprobe.seal(db.dsn, CONFIG)
(sealed,) = sealed_leaves(db, CONFIG)
assert sealed >= 19

seen = publications(client("postgres"))
Days.get_start_datetime = lambda _: TODAY
pgpartition(3, relativedelta(days=18))
assert seen() == ["quick"]
assert sealed_leaves(db, CONFIG) == [sealed - 3]
add([21, 22])
for n in range(25):
    expected = db("SELECT * FROM t WHERE id = $1", n)
    assert len(expected) == (3 <= n <= 22)
    assert db("SELECT * FROM t_detail($1)", n) == expected
    with assert_few_leaves():
        assert list(Event.objects.filter(id=n).values_list("id", "at")) == expected
