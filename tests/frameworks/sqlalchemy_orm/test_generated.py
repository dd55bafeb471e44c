"""Seeded statements and changes, with the integration and without."""

import random

from sqlalchemy import and_, delete, func, not_, or_, select, tuple_, update
from sqlalchemy.orm import aliased

from tests.frameworks.sqlalchemy_orm.comparing import assert_same
from tests.frameworks.sqlalchemy_orm.models import Counted, Event, Item, Order, events
from tests.support import day

SEEDS = 12


def an_id(draw):
    return draw.randrange(4, 8) * 10 + draw.randrange(5)  # one in five is absent


def some_ids(draw):
    return [an_id(draw) for _ in range(draw.randrange(5))]


def by_id(draw, of):
    return draw.choice(
        [
            of.id == an_id(draw),
            of.id.in_(some_ids(draw)),
            of.run == draw.randrange(3, 8),
            of.run.in_([id_ // 10 for id_ in some_ids(draw)]),
            tuple_(of.id, of.n).in_([(id_, draw.randrange(4)) for id_ in some_ids(draw)]),
        ]
    )


def condition(draw, of):
    further = draw.choice([of.n > 0, of.note.is_(None), of.note.like("%1"), by_id(draw, of)])
    first = by_id(draw, of)
    return draw.choice(
        [first, first, first, and_(further, first), or_(first, further), and_(first, not_(further))]
    )


def query(draw):
    of = draw.choice([Event, aliased(Event)])
    where, other = condition(draw, of), aliased(Event)
    kind = draw.choice([{}, {"isouter": True}, {"full": True}])
    on = draw.choice([of.id == Order.event_id, or_(of.id == Order.event_id, of.id == 40)])
    joined = select(Order.id, of.id, of.note).select_from(Order)
    return draw.choice(
        [
            select(of).where(where).order_by(of.id.desc()).limit(3).offset(draw.randrange(2)),
            select(of.n, func.count()).where(where).group_by(of.n),
            select(of.id).where(where).with_for_update(),
            joined.join(of, on, **kind).where(where),
            joined.join(of, and_(on, where), **kind).where(Order.id.in_(some_ids(draw))),
            select(of.id, other.id).join(other, other.id == of.run, **kind).where(where),
            select(of.id, Order.id).join(Order, and_(on, where), **kind),
            select(of.id, other.id).where(of.run == other.id, other.run == of.n, where),
            select(Order.id).where(Order.event_id.in_(select(of.id).where(where))),
        ]
    )


def step(draw):
    """One thing that a program might do with a session."""
    id_, n, when = an_id(draw), draw.randrange(1100), day(-draw.randrange(14))
    model, key = draw.choice([(Event, id_), (Counted, id_), (Item, (draw.choice("ab"), id_))])
    name, value = draw.choice([("n", n), ("when" if model is Event else "at", when)])
    where = condition(draw, events.c)
    statement = draw.choice(
        [
            query(draw),
            query(draw),
            update(events).where(where).values(n=events.c.n + 1).returning(events.c.id),
            update(events).where(where).values(at=when),
            delete(events).where(where),
        ]
    )

    def change(session, held):
        if found := session.get(model, key):
            held.append(found)
            setattr(found, name, value)

    def remove(session, held):
        if found := session.get(model, key):
            session.delete(found)

    def execute(session, held):
        return session.execute(statement)

    return draw.choice([change, change, remove, execute, execute, execute, execute])


def test_programs_agree(twins, said, subtests):
    for seed in range(SEEDS):
        draw = random.Random(f"{twins[0].driver} {twins[0].dialect.is_async} {seed}")
        steps = [step(draw) for _ in range(3)]

        def program(session, steps=steps):
            held = []
            return [[each(session, held) for each in steps], held]

        with subtests.test(seed=seed):
            assert_same(twins, program)
    for done in "read through", "with the condition", "unchanged":
        assert any(done in message for message in said.messages), done
