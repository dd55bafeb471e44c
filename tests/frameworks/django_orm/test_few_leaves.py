"""What is rewritten visits few leaves, and what is not says why. Both agree with the plain twin."""

import copy
import pickle

import pytest
from asgiref.sync import async_to_sync
from django.core.exceptions import FieldError
from django.db import connection, transaction
from django.db.models import Count, Exists, F, FilteredRelation, OuterRef, Prefetch, Q, Sum, Window
from django.db.models.expressions import RawSQL
from django.db.models.functions import Rank, Upper

from leafprobe.contrib.django import assert_few_leaves, reads
from tests.frameworks.django_orm.project import plain, probed
from tests.frameworks.django_orm.twins import assert_same, changed, shown
from tests.support import day


async def get_change_save(m):
    event = await m.Event.objects.aget(pk=51)
    event.n += 1
    await event.asave()
    await event.arefresh_from_db()
    others = [other async for other in m.Event.objects.filter(run=5).order_by("id")]
    return event.n, others, await event.adelete()


def bulk_update(m):
    events = list(m.Event.objects.filter(pk__in=[50, 61]))
    for event in events:
        event.n = event.pk
    return m.Event.objects.bulk_update(events, ["n"])


def ranked(m):
    return m.Event.objects.annotate(r=Window(Rank(), order_by=F("n") + 1))


def sliced_prefetch(m):
    latest = m.Event.objects.select_related("cause").order_by("-at", "id")[1:3]
    runs = m.Run.objects.filter(pk__in=[5, 6]).order_by("id")
    return [run.latest for run in runs.prefetch_related(Prefetch("events", latest, "latest"))]


def pickled(m):
    rows = m.Event.objects.all()
    rows.query = pickle.loads(pickle.dumps(m.Event.objects.filter(pk=51).query))
    return changed(pickle.loads(pickle.dumps(copy.deepcopy(rows).get())), n=9)


OPERATIONS = {
    "get": lambda m: m.Event.objects.get(pk=51),
    "a miss": lambda m: m.Event.objects.filter(pk=59).first(),
    "first": lambda m: m.Event.objects.filter(id=51, n__gt=0).first(),
    "exists": lambda m: m.Event.objects.filter(id=51).exists(),
    "values": lambda m: m.Event.objects.filter(id=51).values("n", upper=Upper("text")),
    "an aggregate": lambda m: m.Event.objects.annotate(Count("notes")).get(pk=50),
    "in_bulk": lambda m: m.Event.objects.in_bulk([51, 62]),
    "pk__in": lambda m: m.Event.objects.filter(pk__in=[51, 62, None]),
    "an id out of range": lambda m: m.Event.objects.filter(pk__in=[51, 2**63]),
    "a second id out of range": lambda m: m.Event.objects.filter(run=-(2**63) - 1),
    "a write out of range": lambda m: m.Event.objects.filter(run__in=[5, 2**63]).update(n=1),
    "a scope out of range": lambda m: m.Order.objects.filter(tenant__in=[2**31], number=5),
    "a deferred field": lambda m: m.Event.objects.only("n").get(pk=51).text,
    "a custom manager": lambda m: m.Event.busy.filter(pk__in=[50, 51]),
    "a proxy": lambda m: changed(m.Recent.objects.get(pk=51), n=8),
    "a child": lambda m: changed(m.Alarm.objects.get(pk=52), n=8, level=1),
    "a child's update": lambda m: m.Alarm.objects.filter(pk=52).update(n=8, level=1),
    "a second id": lambda m: m.Event.objects.filter(run=5),
    "a reverse relation": lambda m: m.Run.objects.get(pk=5).events.filter(n__lt=3),
    "a reverse count": lambda m: m.Run.objects.get(pk=5).events.count(),
    "a reverse join": lambda m: m.Run.objects.annotate(Sum("events__n")).get(pk=5),
    "a reverse prefetch": lambda m: m.Run.objects.prefetch_related("events").get(pk=5).events.all(),
    "a sliced prefetch": sliced_prefetch,
    "a window": lambda m: ranked(m).filter(run=5, r__lt=4).values("n").order_by("-id")[:2],
    "a window in a schema": lambda m: m.Order.objects.annotate(r=Window(Rank())).filter(
        pk=(1, 5), r=1
    ),
    "a reverse add": lambda m: m.Run.objects.get(pk=5).events.add(m.Event.objects.get(pk=61)),
    "an attribute": lambda m: m.Note.objects.get(pk=50).event,
    "select_related": lambda m: m.Note.objects.select_related("event__cause").filter(
        pk__in=[52, 53]
    ),
    "select_related of a page": lambda m: m.Note.objects.select_related("event").order_by("id")[:5],
    "select_related of a filtered relation": lambda m: (
        m.Note.objects.annotate(first=FilteredRelation("event", condition=Q(event__n=0)))
        .select_related("first")
        .get(pk=50)
        .first
    ),
    "a join with a second id": lambda m: m.Note.objects.filter(event__run=5),
    "prefetch_related": lambda m: m.Note.objects.prefetch_related("event").filter(pk__in=[50, 60]),
    "save": lambda m: changed(m.Event.objects.get(pk=51), n=F("n") + 5),
    "save of some fields": lambda m: changed(
        m.Event.objects.get(pk=51), {"update_fields": ["n"]}, n=5
    ),
    "save of a new key": lambda m: changed(changed(m.Event.objects.get(pk=51), at=day(-6)), n=4),
    "save without loading": lambda m: changed(m.Event(pk=51, at=day(-6))),
    "save of a new row": lambda m: changed(m.Event(pk=59, at=day(-5))),
    "delete": lambda m: m.Event.objects.get(pk=50).delete(),
    "delete of a queryset": lambda m: m.Event.objects.filter(pk__in=[50, 61]).delete(),
    "a cascade": lambda m: m.Run.objects.get(pk=5).delete(),
    "update": lambda m: m.Event.objects.filter(pk=51).update(n=F("n") + 1),
    "update by a second id": lambda m: m.Event.objects.filter(run=5).update(n=F("n") + 1),
    "bulk_update": bulk_update,
    "select_for_update": lambda m: m.Event.objects.select_for_update().get(pk=51),
    "get_or_create": lambda m: [
        m.Event.objects.get_or_create(pk=id_, defaults={"at": day(-5)}) for id_ in (51, 59)
    ],
    "update_or_create": lambda m: m.Event.objects.update_or_create(pk=51, defaults={"n": 5}),
    "async": async_to_sync(get_change_save),
    "pickled": pickled,
    "a schema and a scope": lambda m: changed(m.Order.objects.get(tenant=1, number=5), total=1),
    "composite keys": lambda m: m.Order.objects.filter(pk__in=[(1, 5), (1, 6)]),
    "a composite join": lambda m: m.Line.objects.values("order__total").get(pk=5),
    "a composite attribute": lambda m: m.Line.objects.get(pk=5).order,
    "a composite prefetch": lambda m: m.Line.objects.prefetch_related("order").filter(
        pk__in=[3, 5]
    ),
    "a composite delete": lambda m: m.Order.objects.get(pk=(2, 5)).delete(),
    "a key that prunes": lambda m: changed(m.Keyed.objects.get(id=51), n=5),
}

UNCHANGED = [
    ("no top-level = or IN", lambda m: m.Event.objects.filter(Q(pk=51) | Q(n=0))),
    ("no top-level = or IN", lambda m: m.Event.objects.exclude(pk=51).update(n=1)),
    ("no top-level = or IN", lambda m: m.Event.objects.filter(pk=F("cause") + 1)),
    ("no top-level = or IN", lambda m: m.Event.objects.filter(pk__in=[F("cause") + 1, 50])),
    ("Order No with tenant", lambda m: m.Order.objects.filter(number=5)),
    ("Order No with tenant", lambda m: m.Order.objects.filter(pk__in=[(1, 5), (2, 6)])),
    ("pruned already", lambda m: m.Keyed.objects.get(pk=(51, day(-5, 1)))),
    ("extra()", lambda m: m.Event.objects.filter(pk=51).extra(where=["n = 0) OR (n = 3"])),
    ("extra()", lambda m: m.Event.objects.filter(pk=51).extra(tables=["runs"]).count()),
    ("system column", lambda m: m.Event.objects.filter(pk=51).annotate(x=RawSQL("TableOid", []))),
    ("explain()", lambda m: "events_9" in m.Event.objects.filter(pk=51).explain()),
    ("server-side cursor", lambda m: list(m.Event.objects.filter(pk=51).iterator())),
    ("union", lambda m: m.Event.objects.filter(pk=51).union(m.Event.objects.filter(pk=61))),
    ("no top-level = or IN", lambda m: ranked(m).filter(Q(run=5) | Q(r=1))),
    ("subquery", lambda m: ranked(m).filter(run=5, r=1).count()),
    ("subquery", lambda m: m.Note.objects.filter(Exists(m.Event.objects.filter(pk=OuterRef("event"))))),
    ("by this join", lambda m: m.Note.objects.filter(event__n=1)),
    ("by this join", lambda m: m.Note.objects.select_related("event").order_by("event__at", "id")[:3]),
    ("by this join", lambda m: m.Run.objects.annotate(Count("events"))),
    ("through a join", lambda m: m.Note.objects.filter(pk=50, event__n=0).select_for_update()),
    ("no conditions", lambda m: m.Event.objects.update(n=1)),
]  # fmt: skip


def assert_few(operation, m=probed):
    with transaction.atomic():
        with assert_few_leaves():
            shown(operation(m))
        transaction.set_rollback(True)


@pytest.mark.parametrize("name", OPERATIONS)
def test_it_visits_few_leaves(shared, name):
    assert_same(OPERATIONS[name])
    assert_few(OPERATIONS[name])


def test_a_generic_relation(shared, log):
    with assert_few_leaves():
        assert probed.Tagged.objects.values_list("n", "tags__id").get(pk=51) == (1, 1)
        assert probed.Tag.objects.values_list("tagged__n").get(content_type=1) == (1,)
    assert "unchanged" not in log.text


def test_the_helper_fails_on_the_plain_twin(shared):
    with pytest.raises(AssertionError, match=r"visited 17 leaves of events .* 8 were allowed"):
        assert_few(OPERATIONS["get"], plain)


@pytest.mark.parametrize(("reason", "operation"), UNCHANGED)
def test_it_is_sent_unchanged(shared, log, reason, operation):
    assert_same(operation)
    assert reason in log.text
    assert "read through" not in log.text
    assert "pinned" not in log.text


def test_a_batch_past_the_limit(shared, log, monkeypatch):
    monkeypatch.setattr(reads, "MOST_IDS", 1000)  # Django takes seconds over the real number
    rows = probed.Event.objects.filter(pk__in=range(1001))
    assert rows.count() == 64
    assert_same(lambda m: m.Event.objects.filter(pk__in=range(1001)).update(n=5))
    assert "no reader takes 1,001 ids" in log.text
    assert "over 1,000 ids" in log.text


def test_the_text_of_a_query_is_the_plain_one(shared):
    ours, theirs = (m.Note.objects.select_related("event").filter(pk=50) for m in (probed, plain))
    assert ours.get().event.pk == 50
    assert str(ours.query) == str(theirs.query)


def test_a_mistake_in_select_related_is_djangos_to_report(shared):
    for name in "nope", "text", "text__nope":
        with pytest.raises(FieldError, match="in select_related"):
            probed.Note.objects.select_related(name).get(pk=50)


def test_a_wrapper_may_edit_the_statement(shared):
    seen = []

    def comment(execute, sql, *rest):
        seen.append(sql)
        return execute(f"{sql} /* a view */", *rest)

    with connection.execute_wrapper(comment):
        assert probed.Event.objects.get(pk=51).n == 1
        assert connection.execute_wrappers == [comment]
    assert ["events_detail" in sql for sql in seen] == [True]


def test_a_window_leaves_no_mark_on_a_query_that_another_thread_may_copy(shared):
    copies = []

    class Copying(Rank):
        def as_sql(self, *args, **kwargs):
            copies.append(rows.all())
            return super().as_sql(*args, **kwargs)

    rows = probed.Event.objects.annotate(r=Window(Copying())).filter(pk=51, r=1)
    assert [event.pk for event in rows] == [51]
    assert vars(copies[-1].query).keys() == vars(rows.all().query).keys()
