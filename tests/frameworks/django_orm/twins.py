"""Running one operation on both sets of models, and generating such operations."""

import random
import re
from contextlib import ExitStack

from django.core.exceptions import MultipleObjectsReturned, ObjectDoesNotExist
from django.db import Error, ProgrammingError, connection, models, transaction
from django.db.models import Count, Exists, F, Max, OuterRef, Q, Sum, Value, signals
from django.db.models.expressions import RawSQL
from django.test.utils import CaptureQueriesContext

from tests.frameworks.django_orm.project import DAYS, plain, probed
from tests.support import day

_SIGNALS = ("pre_save", "post_save", "pre_delete", "post_delete")
_TABLES = ("events", "notes", "runs", "alarms", '"Shop".orders')
_CONTENTS = "SELECT " + ", ".join(f"ARRAY(SELECT t::text FROM {t} t ORDER BY 1)" for t in _TABLES)


def shown(value):
    """Comparable between the twins."""
    match value:
        case models.Model():
            fields = {k: v for k, v in vars(value).items() if not k.startswith("_")}
            related = {k: v and v.pk for k, v in value._state.fields_cache.items()}
            return type(value).__name__, shown(fields), related
        case models.QuerySet():
            rows = [shown(row) for row in value]
            return sorted(rows, key=repr)
        case dict():
            return {_unlabelled(key): shown(each) for key, each in value.items()}
        case list() | tuple():
            return [shown(each) for each in value]
    return value


def _unlabelled(text):
    return re.sub(r"\b(probed|plain)\.", "", str(text))


def outcome(operation, m, listen=True):
    """Its result or error, its signals, its number of queries and what it leaves. It is undone."""
    heard = []

    def hear(signal, sender, instance, created=None, **_):
        heard.append((id(signal), sender.__name__, instance.pk, created))

    with ExitStack() as stack:
        for name in _SIGNALS if listen else ():  # a listener rules out fast deletes
            getattr(signals, name).connect(hear)
            stack.callback(getattr(signals, name).disconnect, hear)
        stack.enter_context(transaction.atomic())
        try:
            with transaction.atomic(), CaptureQueriesContext(connection) as queries:
                result = shown(operation(m))
        except ProgrammingError:
            raise  # a fault in the test itself would be the same on both sides
        except (Error, ObjectDoesNotExist, MultipleObjectsReturned) as error:
            result = type(error).__name__, _unlabelled(error).partition("\n")[0]
        with connection.cursor() as cursor:
            cursor.execute(_CONTENTS)
            contents = cursor.fetchone()
        transaction.set_rollback(True)
    return result, heard, len(queries), contents


def assert_same(operation, listen=True):
    ours, theirs = (outcome(operation, m, listen) for m in (probed, plain))
    assert ours == theirs, operation
    return ours[0]


def changed(instance, save=None, **changes):
    for name, value in changes.items():
        setattr(instance, name, value)
    instance.save(**save or {})
    instance.refresh_from_db()
    return instance


class Generated:
    """An operation made from a seed."""

    def __init__(self, seed):
        self.seed = seed

    def __repr__(self):
        return f"Generated({self.seed})"

    def __call__(self, m):
        pick = random.Random(self.seed).choice

        def id_():
            return 10 * pick([7, 7, *range(DAYS + 1)]) + pick(range(5))

        def run():
            return pick(range(-2, DAYS + 1))

        def by_id():
            return pick([
                Q(pk=id_()), Q(id=str(id_())), Q(pk__in=[id_(), None, id_(), id_()]), Q(pk__in=[id_()]),
                Q(pk=id_()) | Q(pk=id_(), n=1),
                Q(run=run()), Q(run__in=[run(), run()]), Q(run=m.Run(pk=run())),
            ])  # fmt: skip

        def further():
            return pick([
                Q(), Q(), Q(n__gte=pick(range(3))), Q(text__contains="t 1"), ~Q(n=1), ~by_id(), by_id(),
                Q(at__lt=day(-5)), Q(at=day(-run(), 1)), Q(run__name__endswith="1"), Q(cause__n=0),
                Q(notes__text="note 0"), Q(cause=None), Q(id=F("cause")), Q(pk=Value(id_())),
                Q(Exists(m.Note.objects.filter(event=OuterRef("pk")))), Q(pk__in=[]),
                Q(pk__in=m.Note.objects.values("event")),
            ])  # fmt: skip

        where = pick([by_id() & further()] * 5 + [by_id() | further(), by_id() ^ by_id()])
        rows = pick([m.Event.objects, m.Event.busy, m.Recent.objects, m.Alarm.objects]).filter(
            where
        )
        notes = m.Note.objects.filter(
            pick([Q(pk=id_()), Q(event=id_()), Q(event__run=run()), Q(event__n=1), Q(event=None)])
        )
        orders = m.Order.objects.filter(
            pick([
                Q(pk=(pick([1, 2]), run())), Q(tenant=1, number__in=[run(), run()]), Q(number=run()),
                Q(pk__in=[(1, run()), (pick([1, 2]), run())]), Q(tenant__in=[1, 2], number=run()),
            ])
        )  # fmt: skip
        changes = pick([{"n": F("n") + 1}, {"at": day(-run())}, {"text": "50%s"}, {"n": 1000}])
        if "at" in changes and not day(-DAYS) < changes["at"] < day(2):
            changes = {"run": None}
        return pick([
            lambda: rows, rows.get, rows.order_by("id", "at").first, rows.exists, rows.count,
            lambda: rows.order_by("-n", "id", "at")[1:3],
            lambda: rows.values("n").distinct().order_by("n"),
            lambda: rows.distinct().count(), lambda: rows[:2].count(),
            lambda: m.Note.objects.filter(event__in=rows),
            lambda: rows.values("n").annotate(Count("id")).order_by("n"),
            lambda: rows.annotate(c=Count("notes"), v=Value("%s")).order_by("id"),
            lambda: rows.annotate(r=RawSQL("%s + 1", [1])).values("r", "cause__text").order_by("id"),
            lambda: rows.aggregate(Sum("n", default=0), Max("at")),
            lambda: rows.select_related("run", "cause__cause"),
            lambda: [(e, e.text, e.notes.all()) for e in rows.only("n").prefetch_related("notes").order_by("id")],
            lambda: rows.order_by().union(rows.model.objects.filter(by_id()).order_by()).order_by("id"),
            lambda: rows.select_for_update(of=["self"], skip_locked=pick([True, False])),
            lambda: rows.update(**changes), lambda: rows.update(**changes), rows.delete,
            lambda: [changed(e, **changes) for e in rows.order_by("id", "at")[:2]],
            lambda: [e.delete() for e in rows.order_by("id", "at")[:2]],
            lambda: m.Event.objects.update_or_create(pk=id_(), defaults={"at": day(-3), "n": 7}),
            lambda: notes.select_related("event__run", "event__cause"),
            lambda: notes.values("id", "event__n").order_by("event__at", "id"),
            lambda: notes.prefetch_related("event"),
            lambda: m.Run.objects.filter(pk=run()).annotate(Count("events")),
            lambda: m.Run.objects.filter(pk=run()).delete(),
            lambda: m.Run.objects.filter(pk=run(), events__n=1).update(name="x"),
            lambda: m.Alarm.objects.filter(where).update(level=9, **pick([{}, changes])),
            lambda: orders, lambda: orders.update(total=F("total") + 1), orders.delete,
            lambda: [changed(order, on=day(-2)) for order in orders.order_by("pk")],
            lambda: m.Line.objects.filter(pk=run()).values("id", "order__total"),
        ])()  # fmt: skip


def assert_generated_agree(seeds):
    for seed in seeds:
        assert_same(Generated(seed), listen=seed % 2)
