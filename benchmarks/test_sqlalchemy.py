"""SQLAlchemy's ORM with `attach`, beside the same program without it."""

import os
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from statistics import median
from uuid import UUID, uuid4

import psycopg
import pytest
from sqlalchemy import DateTime, create_engine, delete, func, select, update
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from benchmarks.link import delayed
from benchmarks.orms import LINKS, compare, medians, sealed_copy, ten_ids
from benchmarks.racing import CORES
from leafprobe.contrib.sqlalchemy import attach
from leafprobe.sqltext.sqlfiles import query


class Base(DeclarativeBase):
    pass


class Task:
    __table_args__ = ({"schema": "app"},)
    task_id: Mapped[UUID] = mapped_column(primary_key=True)
    class_: Mapped[str] = mapped_column("class")
    ended_at: Mapped[datetime] = mapped_column(DateTime(timezone=True))
    status: Mapped[str]


class Ended(Task, Base):
    __tablename__ = "task_history"


class Flat(Task, Base):
    __tablename__ = "flat"


class Live(Base):
    __tablename__ = "tasks"
    __table_args__ = ({"schema": "app"},)
    id: Mapped[UUID] = mapped_column(primary_key=True)
    status: Mapped[str]


@contextmanager
def engines(dsn, delay=0):
    """Both clients and both servers run on one core."""
    core = {max(CORES)}
    with ExitStack() as stack:
        dsn = stack.enter_context(delayed(dsn, delay)) if delay else dsn
        os.sched_setaffinity(0, core)
        made = {
            name: create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(dsn))
            for name in ("plain", "ours")
        }
        attach(made["ours"])
        for engine in made.values():
            stack.callback(engine.dispose)
            with engine.connect() as connection:
                os.sched_setaffinity(connection.scalar(select(func.pg_backend_pid())), core)
        yield made


def operations(ids):
    tens = ten_ids(ids)

    def get_change(session, id_, model=Ended):
        session.get(model, id_).status = uuid4().hex
        session.flush()

    def delete_if(session, id_):
        """A rollback would make psycopg drop its prepared statements, so its test spares the row."""
        session.execute(delete(Ended).where(Ended.task_id == id_, Ended.status == "none"))

    return {
        "get, change, commit": get_change,
        "get": lambda session, id_: session.get_one(Ended, id_),
        "update": lambda session, id_: session.execute(
            update(Ended).where(Ended.task_id == id_).values(status="RETRIED")
        ),
        "lock": lambda session, id_: session.get_one(Ended, id_, with_for_update=True),
        "delete": delete_if,
        "ten ids": lambda session, id_: session.scalars(
            select(Ended).where(Ended.task_id.in_(tens[id_]))
        ).all(),
    }


def committed(engine, operation, id_):
    with Session(engine) as session, session.begin():
        operation(session, id_)


@pytest.mark.parametrize("link", LINKS)
def test_operations(dataset, benchmark, report, link):
    leaves, delay = LINKS[link]
    table, dsn = sealed_copy(dataset, leaves)
    with engines(dsn, delay) as made:
        calls = operations(table.hits)
        each = {
            name: {side: partial(committed, engine, call) for side, engine in made.items()}
            for name, call in calls.items()
        }
        flat = partial(calls["get, change, commit"], model=Flat)
        each["get, change, commit"]["unpartitioned"] = partial(committed, made["plain"], flat)
        compare(benchmark, report, f"SQLAlchemy, {link}", each, table.hits, 1 if delay else 8)


def test_locks(dataset, report):
    table, dsn = sealed_copy(dataset, 510)

    def locks(engine, call, id_):
        with Session(engine) as session:
            call(session, id_)
            return session.connection().exec_driver_sql(query("bench/locks")).scalar()

    with engines(dsn) as made:
        for name, call in operations(table.hits).items():
            taken = median(locks(made["ours"], call, id_) for id_ in table.hits[:21])
            report.target(f"SQLAlchemy, {name}: locks", taken, "", most=64)


def test_another_table(dataset, benchmark, report):
    """All in one transaction, so that BEGIN and COMMIT do not hide the difference."""
    title = "SQLAlchemy, a get on another table"
    table, dsn = sealed_copy(dataset, 510)
    ids = table.column("SELECT id FROM app.tasks")
    with engines(dsn) as made, ExitStack() as stack:
        sessions = {name: stack.enter_context(Session(engine)) for name, engine in made.items()}
        entries = {name: (partial(s.get_one, Live), ids) for name, s in sessions.items()}
        took = medians(benchmark, report, title, entries, 300)
    report.target(f"{title}: slower by", 100 * (took["ours"] / took["plain"] - 1), "%", most=3)
