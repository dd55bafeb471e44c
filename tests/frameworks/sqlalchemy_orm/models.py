"""The tables of these tests, and their mappings. Ids 10n to 10n + 3 are n days old."""

from datetime import datetime

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    FetchedValue,
    ForeignKey,
    Integer,
    Table,
    Text,
    TypeDecorator,
    func,
    types,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

import leafprobe
from tests.support import bounds, day

DAYS = 14
_SEALED = {"seal": True, "seal_after": "0s"}
CONFIG = leafprobe.Config(
    [
        leafprobe.Table("app.events", "id", **_SEALED),
        leafprobe.Table("app.events", "run", "runs", unique=False, **_SEALED),
        leafprobe.Table('"Odd %s"."It%ems"', '"the %d"', "items", scope=["tenant"], unique=True),
        leafprobe.Table("public.events", "id", unique=True),
    ]
)
_EVENTS = """(
    id int8, run int, at timestamptz, n int DEFAULT 0 CHECK (n < 1000), note varchar(20),
    kind text DEFAULT 'event', version int DEFAULT 1, PRIMARY KEY (id, at)
) PARTITION BY RANGE (at)"""
_ROWS = f"""
    SELECT 10 * d + i AS id, d - i / 2 AS run, '{day(0, 1)}'::timestamptz - d * interval '24h' AS at, i
    FROM generate_series(0, {DAYS - 1}) d, generate_series(0, 3) i
"""


def build(db):
    """Run n has two rows of day n and two of the day before. Each tenant has every id.

    The ids 111 and 112 have two rows each: in two leaves, and in one.
    """
    db(f"""
        CREATE TABLE app.events {_EVENTS}; CREATE INDEX ON app.events (run);
        CREATE TABLE public.events {_EVENTS};
        CREATE SCHEMA "Odd %s";
        CREATE TABLE "Odd %s"."It%ems" (tenant text, "the %d" int, "a%t" timestamptz, n int)
            PARTITION BY RANGE ("a%t");
        CREATE INDEX ON "Odd %s"."It%ems" ("the %d");
    """)
    for n in range(1 - DAYS, 2):
        db(f"""
            CREATE TABLE app.events_{n + DAYS} PARTITION OF app.events {bounds(n)};
            CREATE TABLE public.events_{n + DAYS} PARTITION OF public.events {bounds(n)};
            CREATE TABLE "Odd %s".items_{n + DAYS} PARTITION OF "Odd %s"."It%ems" {bounds(n)}
        """)
    db(f"""
        INSERT INTO app.events SELECT id, run, at, i, 'note ' || id, CASE i WHEN 3 THEN 'click' ELSE 'event' END FROM ({_ROWS}) r;
        INSERT INTO public.events SELECT id, run, at, i, 'public ' || id FROM ({_ROWS}) r;
        INSERT INTO "Odd %s"."It%ems" SELECT t, id, at, ascii(t) FROM ({_ROWS}) r, unnest('{{a,b}}'::text[]) t;
        CREATE TABLE clicks AS SELECT id, id * 2 AS x FROM app.events WHERE kind = 'click';
        CREATE TABLE runs AS SELECT DISTINCT run AS id FROM app.events;
        CREATE TABLE orders AS SELECT id::int, id AS event_id, 'a' AS tenant, id::int AS item_id FROM app.events;
        INSERT INTO orders VALUES (1000, NULL, NULL, NULL), (1001, 58, 'b', 50);
        CREATE TABLE links AS SELECT id AS order_id, event_id + i AS event_id FROM orders, generate_series(0, 1) i WHERE id % 10 = 0;
        ALTER TABLE orders ADD PRIMARY KEY (id); ALTER TABLE runs ADD PRIMARY KEY (id);
        GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT (id, note) ON app.events TO reader;
        ANALYZE
    """)
    seal(db)
    leafprobe.publish(db.dsn, CONFIG)
    db(f"INSERT INTO app.events VALUES (111, 11, '{day(-13, 1)}'), (112, 10, '{day(-11, 2)}')")
    seal(db)


def seal(db):
    assert all(done.ok for done in leafprobe.seal(db.dsn, leafprobe.Config(CONFIG.tables[:2])))


def seal_again(db):
    """A late write reopens its leaf even if it is rolled back."""
    if any(s.seals.reopened for s in leafprobe.status(db.dsn, leafprobe.Config(CONFIG.tables[:2]))):
        seal(db)


class Base(DeclarativeBase):
    pass


links = Table(
    "links",
    Base.metadata,
    Column("order_id", ForeignKey("orders.id")),
    Column("event_id", ForeignKey("app.events.id")),
)


class Run(Base):
    __tablename__ = "runs"
    id: Mapped[int] = mapped_column(primary_key=True)
    events: Mapped[list["Event"]] = relationship(order_by="Event.id")


class Event(Base):
    __tablename__ = "events"
    __table_args__ = ({"schema": "app"},)
    __mapper_args__ = {"polymorphic_on": "kind", "polymorphic_identity": "event"}  # noqa: RUF012
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    run: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    when: Mapped[datetime] = mapped_column("at", DateTime(timezone=True))
    n: Mapped[int]
    note: Mapped[str | None]
    kind: Mapped[str]
    orders: Mapped[list["Order"]] = relationship(viewonly=True, order_by="Order.id")


class Click(Event):
    __tablename__ = "clicks"
    __mapper_args__ = {"polymorphic_identity": "click"}  # noqa: RUF012
    id: Mapped[int] = mapped_column(ForeignKey("app.events.id"), primary_key=True)
    x: Mapped[int]


class Item(Base):
    __tablename__ = "It%ems"
    __table_args__ = ({"schema": "Odd %s"},)
    tenant: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column("the %d", primary_key=True)
    at: Mapped[datetime] = mapped_column("a%t", DateTime(timezone=True))
    n: Mapped[int]


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    event_id: Mapped[int | None] = mapped_column(ForeignKey("app.events.id"))
    tenant: Mapped[str | None]
    item_id: Mapped[int | None]
    event: Mapped[Event | None] = relationship()
    linked: Mapped[list[Event]] = relationship(secondary=links, order_by=Event.id, viewonly=True)
    item: Mapped[Item | None] = relationship(
        primaryjoin="and_(foreign(Order.tenant) == Item.tenant, foreign(Order.item_id) == Item.id)"
    )


class Tagged(TypeDecorator):
    """The id 5 is "e5" in Python."""

    impl, cache_ok = BigInteger, True

    def process_bind_param(self, value, dialect):
        return int(value[1:])

    def process_result_value(self, value, dialect):
        return f"e{value}"


class Negated(TypeDecorator):
    """The id 5 is -5 in Python, and the server converts it."""

    impl, cache_ok = BigInteger, True

    def bind_expression(self, value):
        return func.abs(value)

    def column_expression(self, column):
        return -column


class Xid(types.UserDefinedType):
    cache_ok = True


def _mapping(id_type=BigInteger, schema="app", key=("id",), version=None, **options):
    """Another mapping of a table of events."""

    class Own(DeclarativeBase):
        pass

    table = Table(
        "events",
        Own.metadata,
        Column("id", id_type, primary_key=True),
        Column("at", DateTime(timezone=True), primary_key="at" in key),
        Column("n", Integer),
        Column("note", Text),
        *([] if version is None else [version]),
        schema=schema,
    )
    arguments = {"version_id_col": version, **options}
    return type("Mapping", (Own,), {"__table__": table, "__mapper_args__": arguments})


Counted = _mapping(version=Column("version", Integer))
Stamped = _mapping(
    version=Column("xmin", Xid, system=True, server_default=FetchedValue()),
    version_id_generator=False,
)
Keyed = _mapping(key=("id", "at"))
Bare = _mapping(schema=None)
TaggedEvent = _mapping(Tagged)
NegatedEvent = _mapping(Negated)
events = Event.__table__
