"""Engines, pools and listeners, and a database that changes under a running program."""

import asyncio

import pytest
from sqlalchemy import (
    ColumnElement,
    Text,
    bindparam,
    column,
    create_engine,
    event,
    func,
    literal_column,
    select,
    table,
    text,
    update,
)
from sqlalchemy.exc import DBAPIError, IntegrityError, OperationalError
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session

import leafprobe
from leafprobe.contrib import served
from leafprobe.contrib.sqlalchemy import assert_few_leaves, attach
from leafprobe.contrib.sqlalchemy.compiler import recompile
from leafprobe.database.errors import diagnose
from tests.conditions import PAUSE
from tests.frameworks.sqlalchemy_orm.conftest import ASYNC
from tests.frameworks.sqlalchemy_orm.models import CONFIG, Bare, Event, events, seal_again
from tests.pooler import pgbouncer
from tests.server import Standby
from tests.support import day, in_thread

NOTE = select(Event.note).where(Event.id == 50)
PUBLIC = leafprobe.Config(CONFIG.tables[3:])


@pytest.fixture(autouse=True)
def _sealed(shared):
    seal_again(shared)


def is_quick(engine, statement=NOTE, expected="note 50"):
    with engine.connect() as connection:
        try:
            with assert_few_leaves(connection):
                found = connection.scalar(statement)
            quick = True
        except AssertionError:
            quick = False
    assert found == expected
    return quick


def test_only_the_attached_engine_is_affected(twins):
    attached, plain = twins
    before = attached.dialect.do_execute
    attach(attached)
    attach(attached.execution_options(logging_token="copy"))
    assert attached.dialect.do_execute is before
    assert is_quick(attached)
    assert not is_quick(plain)


def test_sqlite():
    attach(engine := create_engine("sqlite://"))
    Bare.metadata.create_all(engine)
    with Session(engine) as session:
        session.add(Bare(id=1, n=1))
        session.commit()
        session.get(Bare, 1).n = 2
        assert session.scalar(select(Bare.n).where(Bare.id == 1)) == 2
        with pytest.raises(TypeError, match="needs PostgreSQL"), assert_few_leaves(session):
            pass
    engine.dispose()


def test_wrong_arguments(shared, engines, refusals):
    with pytest.raises(TypeError, match="not Session"):
        attach(Session())
    with pytest.raises(TypeError, match="async with"), assert_few_leaves(AsyncSession()):
        pass
    assert not is_quick(engines(shared.dsn, paramstyle="format"))
    assert "paramstyle format is not supported" in refusals()[0]


def test_the_helper_refuses_a_block_that_commits(shared, engines):
    with (
        Session(engines(shared.dsn)) as session,
        pytest.raises(AssertionError, match="ended its transaction"),
        assert_few_leaves(session),
    ):
        session.commit()


@pytest.mark.parametrize("name", ASYNC)
async def test_async_sessions(shared, engines, name):
    engine = AsyncEngine(engines(shared.dsn, name))

    async def change(id_):
        async with AsyncSession(engine) as session, assert_few_leaves(session, most=4):
            found = await session.get(Event, id_)
            found.n = id_
            await session.flush()
            streamed = await session.stream_scalars(select(Event.n).where(Event.id == id_))
            return await streamed.all()

    assert await asyncio.gather(*map(change, (50, 61, 72))) == [[50], [61], [72]]
    async with engine.connect() as connection:
        with pytest.raises(AssertionError, match=r"15 leaves of app\.events"):
            async with assert_few_leaves(connection):
                await connection.execute(select(Event))


def test_a_statement_is_analysed_once(shared, engines, monkeypatch):
    calls, target = [], "leafprobe.contrib.sqlalchemy.engine.recompile"
    monkeypatch.setattr(target, lambda *a: calls.append(a) or recompile(*a))
    engine = engines(shared.dsn)
    for ids in [50], [61, 62], [72]:
        statement = select(Event.id).where(Event.id.in_(ids)).order_by(Event.id)
        assert is_quick(engine, statement, ids[0])
    assert len(calls) == 1
    # Nor does a failed look for readers lose what is known.
    with engine.connect() as connection:
        with pytest.raises(DBAPIError, match="division by zero"):
            connection.execute(text("SELECT 1 / 0"))
        served.forget()
        with pytest.raises(DBAPIError, match="transaction is aborted"):
            connection.execute(statement)
    assert is_quick(engine, statement, 72)
    assert len(calls) == 1
    for schema, note in [("app", "note 50"), ("public", "public 50")] * 2:
        translated = engine.execution_options(schema_translate_map={"app": schema})
        assert is_quick(translated, NOTE, note)
    assert len(calls) == 3
    assert is_quick(engine.execution_options(compiled_cache=None))


def test_a_construct_that_compiles_only_once(shared, engines, refusals):
    class Once(ColumnElement):
        inherit_cache, texts = False, ["true"]

    compiles(Once)(lambda element, *_, **__: element.texts.pop())
    assert not is_quick(engines(shared.dsn), NOTE.where(Once()))
    assert "could not be analysed" in refusals()[0]


def test_listeners(shared, engines):
    engine, heard, ending = engines(shared.dsn), [], " /* traced */"
    event.listen(engine, "do_execute", lambda *call: heard.append(call[1]))
    event.listen(engine, "before_cursor_execute", lambda *c: (c[2] + ending, c[3]), retval=True)
    assert is_quick(engine)
    assert heard[-1].endswith(ending)
    assert "orm_rows" not in heard[-1]
    with engine.connect() as connection:
        sent = connection.scalar(select(func.current_query()).where(events.c.id == 50))
        assert "events_orm_rows" in sent
        assert sent.endswith(ending)
        ending = " OR id = 51"
        assert len(connection.execute(NOTE).all()) == 2


def test_readers_come_and_go(db, engines, driver, said):
    engine = engines(db.dsn, driver, isolation_level="AUTOCOMMIT")
    note = select(Bare.note).where(Bare.id == 50)
    for _ in range(2):
        with engine.connect() as connection:
            assert connection.scalar(note) == "public 50"
            assert "read through" in said.messages[-1]
            leafprobe.uninstall(db.dsn, PUBLIC, at_once=True)
            assert connection.execute(update(Bare).where(Bare.id == 50).values(n=1)).rowcount == 1
            assert "sent again unchanged" in said.messages[-1]
        leafprobe.publish(db.dsn, PUBLIC)


def test_a_database_with_no_readers(new_db, engines):
    Bare.metadata.create_all(engine := engines(new_db().dsn))
    with Session(engine) as session:
        session.add(Bare(id=1, n=1))
        session.commit()
        session.get(Bare, 1).n = 2
        assert session.scalar(select(Bare.n).where(Bare.id == 1)) == 2


def test_the_search_path_changes(shared, engines):
    with engines(shared.dsn).connect() as connection:
        note = select(Bare.note).where(Bare.id == 50)
        for schema, expected in [("public", "public 50"), ("app", "note 50")] * 2:
            connection.execute(text(f"SET LOCAL search_path = {schema}"))
            with assert_few_leaves(connection):
                assert connection.scalar(note) == expected


def test_a_switch_to_a_role_that_may_read_only_some_columns(shared, engines):
    with engines(shared.server.dsn(shared.name)).connect() as connection:
        assert connection.scalar(NOTE) == "note 50"
        connection.execute(text("SET LOCAL ROLE reader"))
        assert connection.scalar(NOTE) == "note 50"


def test_an_update_in_a_pipeline(db, engines, said):
    with engines(db.dsn).begin() as connection, connection.connection.driver_connection.pipeline():
        connection.execute(update(events).where(events.c.id == 50).values(n=7))
    assert "with the condition" in said.text
    assert db.value("SELECT n FROM app.events WHERE id = 50") == 7


def test_many_updates_take_no_subtransaction(shared, engines, driver):
    with engines(shared.dsn, driver).connect() as connection:
        for n in range(70):
            connection.execute(update(events).where(events.c.run.in_([n % 9, 50])).values(n=n))
        writers = "SELECT DISTINCT xmin::text FROM app.events WHERE run BETWEEN 0 AND 8"
        assert len(connection.execute(text(writers)).all()) == 1


def test_a_row_that_another_transaction_moved(db, engines, driver):
    with Session(engines(db.dsn, driver)) as session:
        first, second = session.get(Event, 50), session.get(Event, 51)
        db("UPDATE app.events SET at = $1 WHERE id IN (50, 51)", day(-2))
        first.n = 7
        session.delete(second)
        session.commit()
    assert db("SELECT at, n FROM app.events WHERE id IN (50, 51)") == [(day(-2), 7)]


def test_a_row_that_moves_between_the_plan_and_the_run_in_autocommit(db, engines, driver, said):
    db(PAUSE)
    engine = engines(db.dsn, driver, attached=False, isolation_level="AUTOCOMMIT")
    send = engine.dialect.do_execute

    def pausing(cursor, statement, *rest):
        send(
            cursor, f"{statement} AND app.pause()" if "orm_match" in statement else statement, *rest
        )

    def move():
        db.wait_until_blocked()
        db("UPDATE app.events SET at = $1 WHERE id = 50", day(-9))
        db("SELECT pg_advisory_unlock(1)")

    engine.dialect.do_execute = pausing
    attach(engine)
    db("SELECT pg_advisory_lock(1)")
    moved = in_thread(move)
    with engine.connect() as connection:
        increment = update(events).where(events.c.id == 50).values(n=events.c.n + 1)
        assert connection.execute(increment).rowcount == 1
    moved.result(30)
    assert "sent again unchanged" in said.text
    assert db("SELECT at, n FROM app.events WHERE id = 50") == [(day(-9), 1)]


def test_locks_hold_and_are_waited_for(shared, engines):
    engine = engines(shared.dsn)
    with Session(engine) as first, Session(engine) as second:
        first.get(Event, 50, with_for_update=True)
        assert second.get(Event, 50, with_for_update={"skip_locked": True}) is None
        with pytest.raises(OperationalError) as raised:
            second.get(Event, 50, with_for_update={"nowait": True})
        assert diagnose(raised.value.orig).sqlstate == "55P03"


def test_a_statement_trigger_fires_once_for_a_moved_row(db, engines):
    db("""
        CREATE TABLE fired ();
        CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO fired DEFAULT VALUES; RETURN NULL; END';
        CREATE TRIGGER fire AFTER DELETE ON app.events EXECUTE FUNCTION fire()
    """)
    with Session(engines(db.dsn)) as session:
        session.delete(session.get(Event, 50))
        db("UPDATE app.events SET at = $1 WHERE id = 50", day(-2))
        session.commit()
    assert db.value("SELECT count(*) FROM fired") == 1


def test_autocommit(db, engines, driver):
    change = update(events).where(events.c.id == bindparam("which"))
    left = []
    for id_, attached in (50, True), (60, False):
        engine = engines(db.dsn, driver, attached, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.execute(update(events).where(events.c.id.in_([id_, id_ + 1])).values(n=5))
            with pytest.raises(IntegrityError):
                connection.execute(change, [{"which": id_, "n": 6}, {"which": id_ + 1, "n": 1000}])
            connection.execute(change, [{"which": id_ + 2, "n": 7}, {"which": id_ + 3, "n": 8}])
            left.append(
                db.column("SELECT n FROM app.events WHERE id / 10 = $1 ORDER BY id", id_ // 10)
            )
    assert left[0] == left[1] == [6 if driver == "psycopg2" else 5, 5, 7, 8]


def test_a_call_that_waits_behind_a_migration(db, engines, driver):
    engine, migrator = engines(db.dsn, driver), db.client()
    statement = select(Event.n).where(Event.id == 51)

    def commit_once_waited_for():
        db.wait_until_blocked()
        migrator("COMMIT")

    for change in "ADD extra int", "DROP extra", "ALTER note TYPE varchar(40)":
        with engine.connect() as connection:
            for _ in range(7):  # until the driver has prepared it
                connection.scalar(statement)
            connection.commit()
            migrator(f"BEGIN; ALTER TABLE app.events {change}")
            committed = in_thread(commit_once_waited_for)
            assert connection.scalar(statement) == 1
            committed.result(30)


def test_a_replica(shared, engines):
    with Standby(shared.server) as standby:
        replica = engines(standby.dsn(shared.name, "owner"))
        assert is_quick(replica)
        assert is_quick(engines(shared.dsn))
        with Session(replica) as session:
            session.get(Event, 50).n = 1
            with pytest.raises(Exception, match="read-only transaction") as raised:
                session.flush()
            assert diagnose(raised.value.orig).sqlstate == "25006"
        replica.dispose()


def test_pgbouncer(db, engines, driver):
    """The server's session is reset after each transaction, so nothing can be kept in it."""
    unprepared = {
        "psycopg2": {},
        "asyncpg": {"prepared_statement_cache_size": 0, "statement_cache_size": 0},
    }.get(driver, {"prepare_threshold": None})
    with pgbouncer(db, default_pool_size=1, server_reset_query_always=1) as dsn:
        engine = engines(dsn, driver, connect_args=unprepared)
        with Session(engine) as session:
            for _ in range(2):
                with assert_few_leaves(session):
                    session.get(Event, 50).n += 1
                    session.execute(update(Event).where(Event.run == 5).values(n=Event.n + 1))
                session.commit()
        engine.dispose()
    assert db.value("SELECT n FROM app.events WHERE id = 50") == 4


@pytest.mark.parametrize(
    "order", [text("ctid"), column("ctid"), text("app.events.n"), literal_column("app.events.n")]
)
def test_text_that_needs_the_table_itself(shared, engines, order):
    with engines(shared.dsn).connect() as connection:
        assert connection.scalars(select(events.c.id).filter_by(id=50).order_by(order)).all() == [
            50
        ]


def test_collations(db, engines, driver):
    db("""
        CREATE TABLE docs (id text COLLATE "C", n int) PARTITION BY LIST (n);
        CREATE TABLE docs_1 PARTITION OF docs FOR VALUES IN (1); CREATE TABLE docs_2 PARTITION OF docs DEFAULT;
        CREATE TABLE keys (id text, n int) PARTITION BY LIST (n);
        CREATE TABLE keys_1 PARTITION OF keys FOR VALUES IN (1); CREATE TABLE keys_2 PARTITION OF keys DEFAULT;
        INSERT INTO docs VALUES ('abc', 1); INSERT INTO keys TABLE docs;
        CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE refs (id text COLLATE blind); INSERT INTO refs VALUES ('ABC')
    """)
    entries = [leafprobe.Table(name, "id", unique=True) for name in ("docs", "keys")]
    leafprobe.publish(db.dsn, leafprobe.Config(entries))
    docs = table("docs", column("id", Text(collation="C")), column("n"))
    keys, refs = table("keys", column("id", Text), column("n")), table("refs", column("id", Text))
    with engines(db.dsn, driver).connect() as connection:
        assert connection.scalar(select(docs.c.n).filter_by(id="abc")) == 1
        assert connection.execute(update(docs).filter_by(id="abc").values(n=2)).rowcount == 1
        joined = refs.join(keys, keys.c.id == refs.c.id)
        assert connection.scalar(select(keys.c.n).select_from(joined)) == 1


def test_a_second_row_of_an_enforced_id(db, engines, driver):
    db("""
        CREATE TABLE keys (id int, n int) PARTITION BY LIST (n);
        CREATE TABLE keys_1 PARTITION OF keys FOR VALUES IN (1); CREATE TABLE keys_2 PARTITION OF keys DEFAULT
    """)
    leafprobe.publish(db.dsn, leafprobe.Config([leafprobe.Table("keys", "id", unique="enforced")]))
    with engines(db.dsn, driver).connect() as connection, pytest.raises(IntegrityError):
        connection.execute(text("INSERT INTO keys VALUES (7, 1), (7, 2)"))
