"""SQLAlchemy's ORM with `attach`, beside the same program without it."""

import os
from contextlib import ExitStack
from datetime import datetime
from statistics import median
from uuid import UUID, uuid4

import psycopg
import pytest
from sqlalchemy import DateTime, create_engine, func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from benchmarks.racing import CORES
from leafprobe.commands.bench.race import race, warm
from leafprobe.contrib.sqlalchemy import attach
from tests.support import Client as Admin

LEAVES = 510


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


@pytest.fixture(scope="module")
def table(dataset):
    return dataset("uuid7", LEAVES)


@pytest.fixture(scope="module")
def engines(table):
    """On a copy, as rows are changed. Both clients and both servers run on one core."""
    Admin(table.server.dsn())(f"CREATE DATABASE sqlalchemy TEMPLATE uuid7_{LEAVES}")
    dsn, core = table.server.dsn("sqlalchemy"), {max(CORES)}
    Admin(dsn)(
        "CREATE TABLE app.flat AS TABLE app.task_history; CREATE INDEX ON app.flat (task_id); ANALYZE app.flat"
    )
    os.sched_setaffinity(0, core)
    made = {
        name: create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(dsn))
        for name in ("plain", "attached")
    }
    attach(made["attached"])
    for engine in made.values():
        with engine.connect() as connection:
            os.sched_setaffinity(connection.scalar(select(func.pg_backend_pid())), core)
    yield made
    for engine in made.values():
        engine.dispose()


def medians(benchmark, report, title, calls, arguments, rounds):
    for call in calls.values():
        warm(call, arguments, 5)
    entries = {name: (call, arguments) for name, call in calls.items()}
    samples = benchmark.pedantic(race, (entries, range(rounds)))
    benchmark.extra_info.update({name: median(s) * 1e6 for name, s in samples.items()})
    for name, microseconds in benchmark.extra_info.items():
        report.figure(f"{title}: {name}", microseconds, "us")
    return benchmark.extra_info


def test_get_change_commit(table, engines, benchmark, report):
    def program(engine, model=Ended):
        def call(task_id):
            with Session(engine) as session:
                session.get(model, task_id).status = uuid4().hex
                session.commit()

        return call

    title = f"SQLAlchemy, get, change and commit, {LEAVES} leaves"
    calls = {name: program(engine) for name, engine in engines.items()}
    calls["plain, on an unpartitioned copy"] = program(engines["plain"], Flat)
    took = medians(benchmark, report, title, calls, table.hits, 200)
    report.target(f"{title}: plain / attached", took["plain"] / took["attached"], least=10)


def test_another_table(table, engines, benchmark, report):
    """All in one transaction, so that BEGIN and COMMIT do not hide the difference."""
    title = "SQLAlchemy, a get on another table"
    with ExitStack() as stack:
        sessions = {name: stack.enter_context(Session(engine)) for name, engine in engines.items()}
        calls = {name: lambda id_, s=s: s.get_one(Live, id_) for name, s in sessions.items()}
        took = medians(
            benchmark, report, title, calls, table.column("SELECT id FROM app.tasks"), 300
        )
    report.target(f"{title}: slower by", 100 * (took["attached"] / took["plain"] - 1), "%", most=3)
