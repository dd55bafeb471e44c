"""Each kind of operation, beside its plain twin."""

import pytest
from sqlalchemy import (
    ARRAY,
    BigInteger,
    Float,
    Numeric,
    any_,
    bindparam,
    cast,
    column,
    delete,
    exists,
    func,
    insert,
    lambda_stmt,
    literal,
    literal_column,
    or_,
    select,
    table,
    text,
    tuple_,
    union_all,
    update,
)
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import (
    aliased,
    defer,
    joinedload,
    lazyload,
    selectinload,
    subqueryload,
    with_loader_criteria,
    with_polymorphic,
)
from sqlalchemy.orm.exc import StaleDataError

from leafprobe.contrib import served
from tests.frameworks.sqlalchemy_orm.comparing import assert_same
from tests.frameworks.sqlalchemy_orm.models import (
    Bare,
    Click,
    Counted,
    Event,
    Item,
    Keyed,
    NegatedEvent,
    Order,
    Run,
    Stamped,
    TaggedEvent,
    events,
    seal_again,
)
from tests.support import day

MOST = 7  # of 15
other = aliased(Event)
by_id = select(Event).where(Event.id == 50)
gone = delete(events).where(events.c.id == 51).returning(events.c.id).cte()
pairs = tuple_(Item.tenant, Item.id)


def running(statement, *parameters, **options):
    return lambda s: s.execute(statement, *parameters, execution_options=options)


def changing(model, *ids, **changes):
    def operation(s):
        found = [s.get(model, id_) for id_ in ids]
        for name, value in changes.items():
            for instance in found:
                setattr(instance, name, value)
        s.flush()
        for instance in found:
            s.refresh(instance)
        return found

    return operation


def deleting(model, *ids):
    return lambda s: [s.delete(each) for each in [s.get(model, id_) for id_ in ids]]


def expired(s):
    s.expire(found := s.get(Event, 50))
    return found.note


def changed_unloaded(s):
    s.expire(found := s.get(Event, 50))
    found.n = 7


def behind_its_back(model, statement, *ids):
    def operation(s):
        found = [s.get(model, id_) for id_ in ids]
        s.connection().execute(statement)
        for instance in found:
            instance.note = "mine"

    return operation


def after_a_failed_flush(s):
    def add_and_change(n):
        with s.begin_nested():
            s.add(added := Bare(id=9, at=day(0, 1), n=1))
            s.flush()
            added.n = n

    with pytest.raises(IntegrityError):
        add_and_change(1000)
    add_and_change(2)


def related(model, id_, relation, loader, limit=None):
    statement = select(model).where(model.id == id_).options(loader(relation)).limit(limit)
    return lambda s: getattr(s.scalars(statement).unique().one(), relation.key)


def by_lambda(s):
    def find(id_):
        return s.scalar(lambda_stmt(lambda: select(Event).where(Event.id == id_)))

    return [find(50), find(61)]


RELATIONS = [(Order, 50, Order.event), (Order, 50, Order.linked), (Order, 1001, Order.item)]
FEW = {
    "get": lambda s: [s.get(Event, 50), s.get(Event, 61)],
    "get absent": lambda s: [s.get(Event, 58)],
    "filters": running(select(Event.note, Event.n + 1).where(Event.id == 51, Event.n > 0)),
    "in": running(select(Event).where(Event.id.in_([50, 61, 50, None]), Event.n.in_([0, 1]))),
    "core": running(select(events).where(events.c.id == bindparam("a%.b")), {"a%.b": 50}),
    "named list": running(
        select(events).where(events.c.id.in_(bindparam("i.d", expanding=True))), {"i.d": [50, 51]}
    ),
    "light table": running(
        select((light := table("events", column("id"), schema="app")).c.id).where(light.c.id == 50)
    ),
    "expired": expired,
    "deferred": lambda s: s.get(Event, 50, options=[defer(Event.note)]).note,
    "legacy": lambda s: [
        (query := s.query(Event).filter_by(id=50)).first(),
        query.count(),
        s.query(query.exists()).scalar(),
        query.update({"n": 4}),
        query.delete(),
    ],
    "lambda": by_lambda,
    "lambda condition": running(select(Event).where(lambda: Event.id == 50)),
    "loader criteria": running(select(Event).options(with_loader_criteria(Event, Event.id == 50))),
    "second id": running(select(Event).where(Event.run == 5)),
    "grouped": running(
        select(Event.run, func.count()).where(Event.run.in_([5, 6])).group_by(Event.run)
    ),
    "ordered by text": running(select(Event.id).where(Event.run == 5).order_by(text("n")).limit(9)),
    **{
        f"{loader.__name__} {relation}": related(model, id_, relation, loader)
        for model, id_, relation in [*RELATIONS, (Run, 5, Run.events)]
        for loader in (lazyload, selectinload, joinedload, subqueryload)
    },
    "joinedload with limit": related(Run, 5, Run.events, joinedload, 1),
    "joinedload from it with limit": related(Event, 50, Event.orders, joinedload, 1),
    "joinedload of nothing": running(
        select(Order).where(Order.id >= 1000).options(joinedload(Order.event))
    ),
    "has": running(select(Order).where(Order.id == 50, Order.event.has(Event.n == 0))),
    "self-join": running(
        select(Event.id, other.id).join(other, other.run == Event.run).where(Event.id == 50)
    ),
    "union": running(union_all(*(select(events).where(events.c.id == n) for n in (50, 61)))),
    "cte": running(select(by_id.cte())),
    "inherited": lambda s: [s.get(Click, 53), s.get(Event, 63).x],
    "by a subclass's id": running(select(Click).where(Click.id == 53)),
    "by a subclass's ids, locked": running(
        select(Click).where(Click.id.in_([53, 63])).with_for_update()
    ),
    "by the id of a joined table": running(select(Event).join(Run).where(Run.id == 5)),
    "update() by the id of a joined table": running(
        update(events).where(events.c.run == Run.id, Run.id == 5).values(n=7)
    ),
    "polymorphic": running(select(both := with_polymorphic(Event, "*")).where(both.run == 5)),
    "scope": lambda s: [s.get(Item, ("a", 50)), s.get(Item, ("b", 50))],
    "tuples": running(select(Item).where(pairs.in_([("a", 50), ("a", 50), ("a", 52)]))),
    "tuples with no scope": running(select(Event).where(tuple_(Event.n, Event.id).in_([(0, 50)]))),
    "type decorator": changing(TaggedEvent, "e50", n=5),
    "bind expression": running(select(NegatedEvent).where(NegatedEvent.id.in_([-50, -51]))),
    "no schema": changing(Bare, 50, n=5),
    "translated": running(by_id, schema_translate_map={"app": "public"}),
    "translated to the default": running(by_id, schema_translate_map={"app": None}),
    "translated from none": running(
        update(Bare).where(Bare.id == 50).values(n=9), schema_translate_map={None: "app"}
    ),
    "streamed": running(select(Event).where(Event.run == 5), yield_per=2),
    "flush": changing(Event, 50, n=5),
    "flush of several": changing(Event, 50, 51, 60, n=5),
    "flush of the key": changing(Event, 50, when=day(-3)),
    "flush of the id": changing(Bare, 0, id=9),
    "flush of an expression": changing(Event, 50, n=Event.n + 2),
    "flush unloaded": changed_unloaded,
    "flush inherited": changing(Click, 53, n=5, x=1),
    "flush in scope": changing(Item, ("a", 50), ("b", 50), n=5),
    "flush of a moved row": behind_its_back(
        Event, update(events).where(events.c.id == 50).values(at=day(-4)), 50, 51
    ),
    "flush after a failed one": after_a_failed_flush,
    "version": changing(Counted, 50, 51, n=5),
    "xmin": changing(Stamped, 50, n=5),
    "delete": deleting(Event, 50),
    "delete several": deleting(Event, 50, 53, 60),
    "update()": running(update(Event).where(Event.id == 50).values(n=Event.n + 1)),
    "update() ruled out": running(update(Event).where(Event.id == 50, Event.n > 5).values(n=1)),
    "update() to text": running(update(Event).where(Event.id == 50).values(n=text("n + 1"))),
    "update() returning": running(update(Event).where(Event.run == 5).values(n=8).returning(Event)),
    "update() from": running(
        update(events).where(events.c.id == 50, Order.event_id == events.c.id).values(n=Order.id)
    ),
    "update() of an alias": running(
        update(alias := events.alias()).where(alias.c.id == 50).values(n=3)
    ),
    "update() in bulk": lambda s: [
        s.execute(update(Event), [{"id": 50, "n": 4}, {"id": 61, "n": 5}]).close()
    ],
    "executemany": lambda s: s.connection().execute(
        update(events).where(events.c.run == bindparam("r")), [{"r": 5, "n": 4}, {"r": 6, "n": 5}]
    ),
    "delete()": running(delete(Event).where(Event.id.in_([50, 58, None, 61]))),
    "update() of tuples": running(
        update(Item).where(pairs.in_([("a", 50), ("a", 51)])).values(n=1)
    ),
    "or": running(
        select(Event).where(or_(Event.id == 50, Event.id.in_([61, 62]) & (Event.n == 1)))
    ),
    "any": running(select(Event).where(Event.id == any_(literal([50, 61], ARRAY(BigInteger))))),
    "any of a cast": running(
        delete(events).where(events.c.run == any_(cast([5], ARRAY(BigInteger))))
    ),
    "any of nothing": running(
        select(Event).where(Event.id == any_(literal([], ARRAY(BigInteger))))
    ),
    "distinct count": lambda s: s.query(Event).filter_by(run=5).distinct().limit(3).count(),
    "writing cte": running(by_id.add_cte(gone)),
    "subquery of a write": running(update(Order).where(exists(by_id)).values(item_id=1)),
    "insert from select": running(
        insert(Run).from_select(["id"], select(events.c.id + 100).where(events.c.run == 5))
    ),
    "lock in a subquery": running(select(by_id.with_for_update().subquery())),
    "lock of a subquery": running(select(by_id.subquery()).with_for_update()),
    "streamed lock": running(by_id.with_for_update(), yield_per=2),
    "grouped by the key": running(by_id.group_by(Event.id, Event.when)),
    "system column": running(select(Stamped.id).where(Stamped.id == 50, Stamped.xmin.is_not(None))),
    "system column as text": running(select(literal_column("ctid::text")).where(events.c.id == 40)),
    "flush through a bind expression": changing(NegatedEvent, -50, n=5),
    "a range of the key": running(by_id.where(Event.when < day(0))),
    **{
        f"{name} of the two rows of {id_}": running(statement.where(events.c.id == id_))
        for id_ in (111, 112)
        for name, statement in {
            "read": select(events),
            "update": update(events).values(n=7),
            "delete": delete(events),
        }.items()
    },
    "for update": lambda s: s.get(Event, 50, with_for_update=True),
    "for share of": running(
        select(Event).where(Event.run == 5).with_for_update(read=True, of=Event, skip_locked=True)
    ),
}

shadow = select(literal(50).label("id")).cte("events")
ordered = Event.id == Order.event_id, Order.id == 51
series = (
    func.generate_series(0, events.c.n).table_valued("i", joins_implicitly=True).render_derived()
)
old = select(events.c.id, events.c.at.label("x")).where(events.c.run == 5).subquery()
UNCHANGED = {
    "no = or IN": [
        running(select(Event).where(or_(Event.id == 50, Event.n == 1))),
        running(select(Event).where(Event.id.not_in([50]))),
        running(select(Event).where(Event.id == literal(50.0, Float))),
        running(select(Item).where(Item.id == 50)),
        running(select(Item).where(Item.id == 50, Item.tenant.in_(["a", "b"]))),
        running(select(Order.id, Event.id).join(Order.event, full=True)),
        running(select(Event.id).outerjoin(Order, (Event.id == 50) & (Order.id == 50))),
        running(select(Event.id).outerjoin(Run, (Event.run == Run.id) & (Run.id == 5))),
        running(select(Event.id).join(Event.orders).where(Order.id == 50)),
        running(update(Event).where(Event.n == 1).values(n=2)),
        running(select(literal_column("*")).select_from(events, Order).where(*ordered)),
        running(select(events.c.id, series.c.i).where(*ordered)),
    ],
    "pruned already": [changing(Keyed, (50, day(-5, 1)), n=5)],
    "own test of the partition key": [
        running(delete(events).where(events.c.id == 50, events.c.at < day(0))),
        running(select(old).where(old.c.x < day(0))),
    ],
    "range of its partition key": [
        running(select(Order.id).join(Order.event).where(Event.when > day(-2)))
    ],
    "SQL text": [
        running(select(old).where(text("x < now()"))),
        running(by_id.where(text("n = 0 OR n = 1"))),
        running(by_id.where(literal_column("n = 0 OR n") == 1)),
        running(delete(events).where(events.c.id == 50, text("n = 0 OR n = 1"))),
    ],
    "name of the table": [
        running(select(Bare.note, Event.note).where(Bare.id == 50, Event.id == Bare.id)),
        running(
            select((named := table("events", column("id"))).c.id)
            .where(named.c.id == 50)
            .add_cte(shadow)
        ),
    ],
    "suffix": [running(by_id.suffix_with("FOR UPDATE"))],
    "literal_execute": [
        running(select(Event).where(Event.id == literal(50, literal_execute=True)))
    ],
    "empty": [
        running(select(Event).where(Event.id.in_([]))),
        running(delete(Item).where(pairs.in_([]))),
    ],
    "several scopes": [running(delete(Item).where(pairs.in_([("a", 50), ("b", 51)])))],
    "leafprobe=False": [running(by_id, leafprobe=False)],
}


def test_these_visit_few_leaves(shared, twins, subtests):
    cases = list(FEW.items())
    if twins[0].driver == "psycopg":
        # Its sync and async dialects send the same SQL, so each takes half.
        cases = cases[twins[0].dialect.is_async :: 2]
    for name, operation in cases:
        seal_again(shared)
        with subtests.test(name):
            result = assert_same(twins, operation, MOST)
            assert not isinstance(result, type), "it raised"


def test_these_are_left_alone_and_the_log_says_why(shared, engines, said, subtests):
    twins = engines(shared.dsn), engines(shared.dsn, attached=False)
    for reason, operations in UNCHANGED.items():
        for n, operation in enumerate(operations):
            with subtests.test(reason, n=n):
                start = len(said.records)
                assert not isinstance(assert_same(twins, operation), type), "it raised"
                assert any("unchanged" in m and reason in m for m in said.messages[start:])


def test_a_batch_past_the_readers_limit(twins, said, monkeypatch):
    monkeypatch.setattr(served, "MOST_IDS", 2)
    assert len(assert_same(twins, running(select(Event.id).where(Event.id.in_([0, 1, 2]))))) == 3
    assert "has over 2 values" in said.messages[-1]


def test_stale_rows_are_noticed(twins):
    bump = update(Counted).where(Counted.id == 51).values(version=5)
    assert assert_same(twins, behind_its_back(Counted, bump, 50, 51)) is StaleDataError
    assert assert_same(twins, behind_its_back(Stamped, bump, 51)) is StaleDataError
    remove = delete(events).where(events.c.id == 51)
    assert assert_same(twins, behind_its_back(Event, remove, 51)) is StaleDataError
    # asyncpg has no row count for several, with or without the integration.
    several = assert_same(twins, behind_its_back(Event, remove, 50, 51))
    assert (several is StaleDataError) == (twins[0].driver != "asyncpg")


@pytest.mark.parametrize(
    "operation",
    [
        running(select(1 // Event.n).where(Event.id == 50)),
        changing(Event, 50, n=1000),
        changing(Event, 50, 51, when=day(9)),
        running(update(Event).where(Event.run == 5).values(n=1000)),
    ],
)
def test_errors_are_the_same(twins, operation):
    assert issubclass(assert_same(twins, operation), Exception)


def test_an_id_that_the_column_cannot_hold(twins):
    too_large = running(select(Event).where(Event.run == literal(2**40)))
    assert assert_same(twins, too_large) == []
    assert (
        assert_same(twins, running(select(Event).where(Event.id == literal(2**70, Numeric)))) == []
    )
