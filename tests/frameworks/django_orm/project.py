"""Django's settings, and two sets of models on the same tables: one probed, and its plain twin."""

import sys
from types import SimpleNamespace

import django
from django.apps import AppConfig
from django.conf import settings
from django.db import connections, models
from psycopg.conninfo import conninfo_to_dict

import leafprobe
from tests.support import bounds, day

_POSTGRESQL = {"ENGINE": "django.db.backends.postgresql", "NAME": "unset", "HOST": "/nonexistent"}
settings.configure(
    INSTALLED_APPS=[
        "django.contrib.contenttypes",
        "leafprobe.contrib.django",
        *(AppConfig(label, sys.modules[__name__]) for label in ("probed", "plain")),
    ],
    DATABASES={
        "default": dict(_POSTGRESQL),
        "other": dict(_POSTGRESQL),
        "sqlite": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
    },
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    TIME_ZONE="UTC",
)
django.setup()

DAYS = 16
_SEALED = {"seal": True, "seal_after": "0s"}
CONFIG = leafprobe.Config(
    [
        leafprobe.Table("public.events", "id", **_SEALED),
        leafprobe.Table("public.events", "run_id", "run_events", unique=False, **_SEALED),
        leafprobe.Table('"Shop".orders', '"Order No"', scope=["tenant"], **_SEALED),
    ]
)


def build(db):
    """Events 10n to 10n + 3 are n days old, and run n has two of that day and two of the day before.

    The ids 71 and 73 have two rows each: in two leaves, and in one.
    """
    db("""
        CREATE TABLE runs (id int8 PRIMARY KEY, name text);
        CREATE TABLE events (
            id int8, run_id int8, at timestamptz, n int NOT NULL CHECK (n < 1000), text varchar(20),
            cause_id int8, PRIMARY KEY (id, at)
        ) PARTITION BY RANGE (at);
        CREATE INDEX ON events (run_id);
        CREATE TABLE notes (id int8 PRIMARY KEY, event_id int8, text text);
        CREATE TABLE alarms (event_ptr_id int8 PRIMARY KEY, level int);
        CREATE SCHEMA "Shop";
        CREATE TABLE "Shop".orders (tenant int, "Order No" int, "on" timestamptz, total int)
            PARTITION BY RANGE ("on");
        CREATE INDEX ON "Shop".orders ("Order No", tenant);
        CREATE TABLE lines (id int8 PRIMARY KEY, tenant int, number int);
        CREATE TABLE django_content_type (id int PRIMARY KEY, app_label text, model text);
        INSERT INTO django_content_type VALUES (1, 'probed', 'tagged'), (2, 'plain', 'tagged');
        CREATE TABLE tags (id int8, content_type_id int, object_id int8)
    """)
    for n in range(-1, DAYS):
        db(f"CREATE TABLE events_{n + 1} PARTITION OF events {bounds(-n)}")
        db(f'CREATE TABLE orders_{n + 1} PARTITION OF "Shop".orders {bounds(-n)}')
    at, days = (
        f"'{day(0, 1)}'::timestamptz - n * interval '24h'",
        f"generate_series(0, {DAYS - 1}) n",
    )
    db(f"""
        INSERT INTO runs SELECT n, 'run ' || n FROM generate_series(-1, {DAYS}) n;
        INSERT INTO events SELECT 10 * n + i, n - i / 2, {at}, i, 'text ' || i, nullif(10 * n, 10 * n + i)
        FROM {days}, generate_series(0, 3) i;
        INSERT INTO notes SELECT 10 * n + i, CASE WHEN i < 3 THEN 10 * n + i / 2 END, 'note ' || i
        FROM {days}, generate_series(0, 3) i;
        INSERT INTO alarms SELECT 10 * n + 2, n FROM {days};
        INSERT INTO "Shop".orders SELECT t, n + t, {at}, n FROM {days}, generate_series(1, 2) t;
        INSERT INTO lines SELECT n, 1 + n % 2, n + 2 FROM {days};
        INSERT INTO tags VALUES (1, 1, 51), (1, 2, 51);
        ANALYZE
    """)
    assert all(done.ok for done in leafprobe.seal(db.dsn, CONFIG))
    db(f"INSERT INTO events VALUES (71, 7, '{day(-11, 1)}', 5), (73, 7, '{day(-7, 2)}', 5)")
    assert all(done.ok for done in leafprobe.seal(db.dsn, CONFIG))


def seal_again(dsn):
    """A late write reopens its leaf even if it is rolled back."""
    if sum(status.seals.reopened for status in leafprobe.status(dsn, CONFIG)) > 1:
        assert all(done.ok for done in leafprobe.seal(dsn, CONFIG))


def point(alias, dsn, **options):
    """Have this alias lead to that database."""
    connections[alias].close()
    given = conninfo_to_dict(dsn)
    connections[alias].settings_dict.update(
        NAME=given["dbname"],
        USER=given["user"],
        HOST=given["host"],
        PORT=given["port"],
        OPTIONS=options,
    )


class Busy(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(n__gt=0)


def _models(label, base):
    from django.contrib.contenttypes import fields  # it needs the settings

    def meta(table=None, **options):
        named = {"db_table": table} if table else {}
        return type("Meta", (), {"app_label": label, **named, **options})

    def key(to, on_delete=models.CASCADE, **options):
        return models.ForeignKey(to, on_delete, null=True, db_constraint=False, **options)

    class Run(models.Model):
        name = models.TextField()
        Meta = meta("runs")

    class Event(base):
        run = key(Run, related_name="events")
        at = models.DateTimeField()
        n = models.IntegerField(default=0)
        text = models.CharField(max_length=20, null=True)
        cause = key("self", models.DO_NOTHING, related_name="+")
        objects = models.Manager()
        busy = Busy()
        Meta = meta("events", managed=False)

    class Recent(Event):
        Meta = meta(proxy=True, ordering=["-at", "id"])

    class Alarm(Event):
        level = models.IntegerField()
        Meta = meta("alarms", managed=False)

    class Note(models.Model):
        event = key(Event, related_name="notes")
        text = models.TextField()
        Meta = meta("notes")

    class Order(base):
        pk = models.CompositePrimaryKey("tenant", "number")
        tenant = models.IntegerField()
        number = models.IntegerField(db_column="Order No")
        on = models.DateTimeField()
        total = models.IntegerField()
        Meta = meta('"Shop"."orders"')

    class Line(models.Model):
        tenant = models.IntegerField()
        number = models.IntegerField()
        order = models.ForeignObject(
            Order, models.DO_NOTHING, ["tenant", "number"], ["tenant", "number"], null=True
        )
        Meta = meta("lines")

    class Keyed(base):
        """Its primary key is the table's."""

        pk = models.CompositePrimaryKey("id", "at")
        id = models.BigIntegerField()
        at = models.DateTimeField()
        n = models.IntegerField()
        Meta = meta("events")

    class Odd(base):
        id = models.IntegerField(primary_key=True, db_column="i%%s")
        key = models.TextField(null=True, db_column="k%%")
        n = models.IntegerField()
        Meta = meta('app"."o%%sd')

    class Tag(models.Model):
        content_type = key("contenttypes.ContentType", related_name="+")
        object_id = models.BigIntegerField()
        target = fields.GenericForeignKey()
        Meta = meta("tags")

    class Tagged(base):
        n = models.IntegerField()
        tags = fields.GenericRelation(Tag, related_query_name="tagged")
        Meta = meta("events")

    made = Run, Event, Recent, Alarm, Note, Order, Line, Keyed, Odd, Tag, Tagged
    for model in made:  # where pickle looks for it
        model.__qualname__ = f"{label}.{model.__name__}"
    return SimpleNamespace(**{model.__name__: model for model in made})


probed = _models("probed", leafprobe.contrib.django.ProbedModel)
plain = _models("plain", models.Model)
