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

from leafprobe.contrib import served
from leafprobe.contrib.django import assert_few_leaves
from tests.frameworks.django_orm.project import plain, probed, seal_again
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


def has_event(m):
    return Exists(m.Event.objects.filter(pk=OuterRef("event")))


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
    "an or": lambda m: m.Event.objects.filter(Q(pk=51) | Q(pk__in=[61, 62], n=1)),
    "a write under an or": lambda m: m.Event.objects.filter(Q(pk=51) | Q(pk=61)).update(n=7),
    "a distinct count": lambda m: m.Event.objects.filter(run=5).distinct().count(),
    "a sliced count": lambda m: m.Event.objects.filter(pk__in=[51, 61])[:1].count(),
    "a window's count": lambda m: ranked(m).filter(pk=51, r=1).count(),
    "a subquery": lambda m: m.Note.objects.filter(event__in=m.Event.objects.filter(run=5)),
    "a correlated subquery": lambda m: m.Note.objects.filter(has_event(m), pk__in=[50, 53]),
    "a union": lambda m: m.Event.objects.filter(pk=51).union(m.Event.objects.filter(run=6)),
    "an update across a relation": lambda m: m.Event.objects.filter(
        pk=51, run__name="run 5"
    ).update(n=7),
    "a delete across a relation": lambda m: m.Keyed.objects.filter(
        id=51, n__in=m.Run.objects.values("id")
    ).delete(),
    "a lock through a join": lambda m: m.Alarm.objects.select_for_update().get(pk=52),
    "iterator": lambda m: [
        list(m.Event.objects.filter(**where).order_by("id").iterator())
        for where in ({"pk": 51}, {"run": 5})
    ],
    "a system column": lambda m: m.Event.objects.annotate(x=RawSQL("TableOid", [])).get(pk=51),
    "a name in full": lambda m: m.Order.objects.annotate(x=RawSQL('"Shop".orders.total', [])).get(
        pk=(1, 5)
    ),
    "a whole row": lambda m: m.Event.objects.annotate(x=RawSQL("pg_typeof(events)::text", [])).get(
        pk=51
    ),
    "a group by the key": lambda m: m.Keyed.objects.filter(id=51).annotate(c=Count("n")),
    "a range of the key": lambda m: m.Event.objects.filter(pk=51, at__lt=day(0)),
    **{
        f"{name} of the two rows of {id_}": lambda m, id_=id_, use=use: use(
            m.Event.objects.filter(pk=id_)
        )
        for id_ in (71, 73)
        for name, use in {
            "a count": lambda rows: rows.count(),
            "an update": lambda rows: rows.update(n=7),
            "a delete": lambda rows: rows.delete(),
            "a join": lambda rows: rows.values("n", "cause__n"),
        }.items()
    },
    "a key that prunes": lambda m: changed(m.Keyed.objects.get(id=51), n=5),
}

UNCHANGED = [
    ("no = or IN", lambda m: m.Event.objects.filter(Q(pk=51) | Q(n=0))),
    ("no = or IN", lambda m: m.Event.objects.exclude(pk=51).update(n=1)),
    ("no = or IN", lambda m: m.Event.objects.filter(pk=F("cause") + 1)),
    ("no = or IN", lambda m: m.Event.objects.filter(pk__in=[F("cause") + 1, 50])),
    ("no = or IN", lambda m: m.Event.objects.filter(pk=51).extra(where=["n = 0) OR (n = 3"])),
    ("no = or IN", lambda m: ranked(m).filter(Q(run=5) | Q(r=1))),
    ("Order No with tenant", lambda m: m.Order.objects.filter(number=5)),
    ("Order No with tenant", lambda m: m.Order.objects.filter(pk__in=[(1, 5), (2, 6)])),
    ("pruned already", lambda m: m.Keyed.objects.get(pk=(51, day(-5, 1)))),
    ("own test of the", lambda m: m.Event.objects.filter(pk=51, at__lt=day(0)).update(n=1)),
    ("own test of the", lambda m: m.Keyed.objects.filter(at__in=m.Event.objects.filter(run=5).values("at"))),
    ("no = or IN", lambda m: m.Note.objects.filter(has_event(m))),
    ("by this join", lambda m: m.Note.objects.filter(event__n=1)),
    ("by this join", lambda m: m.Note.objects.select_related("event").order_by("event__at", "id")[:3]),
    ("by this join", lambda m: len(list(m.Note.objects.select_related("event").iterator()))),
    ("by this join", lambda m: m.Run.objects.annotate(Count("events"))),
]  # fmt: skip


def assert_few(operation, m=probed):
    with transaction.atomic():
        with assert_few_leaves():
            shown(operation(m))
        transaction.set_rollback(True)


@pytest.mark.parametrize("name", OPERATIONS)
def test_it_visits_few_leaves(shared, name):
    seal_again(shared)
    assert_same(OPERATIONS[name])
    assert_few(OPERATIONS[name])


def test_a_generic_relation(shared, log):
    seal_again(shared)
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
    assert "with the condition" not in log.text


def test_a_batch_past_the_limit(shared, log, monkeypatch):
    monkeypatch.setattr(served, "MOST_IDS", 100)  # Django takes seconds over the real number
    assert_same(lambda m: m.Event.objects.filter(pk__in=range(101)).update(n=5))
    assert "over 100 ids" in log.text


@pytest.mark.parametrize("id_", [71, 73])
def test_an_id_with_two_rows(shared, id_):
    assert assert_same(lambda m: m.Event.objects.get(pk=id_))[0] == "MultipleObjectsReturned"


def test_values_that_the_column_cannot_hold(shared):
    assert len(assert_same(lambda m: m.Event.objects.filter(pk__in=[51, 2**63]))) == 1
    assert assert_same(lambda m: m.Event.objects.filter(run__in=[5, 2**63]).update(n=1)) == 4
    assert assert_same(lambda m: m.Event.objects.filter(pk__in=[-(2**63) - 1])) == []
    assert assert_same(lambda m: m.Order.objects.filter(tenant__in=[2**31], number=5)) == []


def test_the_text_of_a_query_is_the_plain_one(shared):
    ours, theirs = (m.Note.objects.select_related("event").filter(pk=50) for m in (probed, plain))
    assert ours.get().event.pk == 50
    assert str(ours.query) == str(theirs.query)
    assert "orm_" not in ours.explain()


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
    assert ["events_orm_rows" in sql for sql in seen] == [True]
