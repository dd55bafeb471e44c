"""Each test runs in a greenlet, as AsyncSession.run_sync would run it, so one test fits all drivers."""

import asyncio
import inspect
import logging
from contextlib import closing

import pytest
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, create_engine
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.util import greenlet_spawn

from leafprobe.contrib import served
from leafprobe.contrib.sqlalchemy import attach
from tests.frameworks.sqlalchemy_orm.models import build
from tests.support import Database

ASYNC = ["psycopg_async", "asyncpg"]
DRIVERS = ["psycopg", "psycopg2", *ASYNC]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test, fixtures = pyfuncitem.obj, pyfuncitem.funcargs
    given = {name: fixtures[name] for name in inspect.signature(test).parameters}
    is_async = inspect.iscoroutinefunction(test)
    fixtures["runner"].run(test(**given) if is_async else greenlet_spawn(test, **given))
    return True


@pytest.fixture(scope="package", autouse=True)
def runner():
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as running:
        yield running


@pytest.fixture(scope="package")
def original(server):
    server.run("psql", "-X", server.dsn(), "-c", "CREATE DATABASE sqlalchemy OWNER owner")
    with closing(Database(server, "sqlalchemy")) as db:
        db("CREATE SCHEMA app")
        build(db)
    return "TEMPLATE sqlalchemy"


@pytest.fixture(scope="package")
def shared(server, original):
    """For tests that commit nothing."""
    command = f"CREATE DATABASE sqlalchemy_shared OWNER owner {original}"
    server.run("psql", "-X", server.dsn(), "-c", command)
    with closing(Database(server, "sqlalchemy_shared")) as db:
        yield db


@pytest.fixture
def db(new_db, original):
    return new_db(original)


@pytest.fixture(scope="package", params=DRIVERS)
def driver(request):
    return request.param


class Engines:
    def __init__(self):
        self.made = []

    def __call__(self, dsn, driver="psycopg", attached=True, **options):
        """For an async driver, this is the AsyncEngine's `sync_engine`."""
        parts = conninfo_to_dict(dsn)
        where = {"host": parts["host"], "port": parts["port"]}
        url = URL.create(
            f"postgresql+{driver}", parts["user"], database=parts["dbname"], query=where
        )
        engine = (create_async_engine if driver in ASYNC else create_engine)(url, **options)
        if attached:
            attach(engine)
        self.made.append(getattr(engine, "sync_engine", engine))
        return self.made[-1]

    def close(self):
        for engine in self.made:
            engine.dispose()


@pytest.fixture
def engines(runner):
    yield (made := Engines())
    runner.run(greenlet_spawn(made.close))


@pytest.fixture(scope="package")
def twins(runner, shared, driver):
    """An engine with the integration, and a plain one."""
    made = Engines()
    yield made(shared.dsn, driver), made(shared.dsn, driver, attached=False)
    runner.run(greenlet_spawn(made.close))


@pytest.fixture(autouse=True)
def said(caplog, request):
    """A statement that cannot be analysed is sent unchanged, and only a warning tells."""
    caplog.set_level(logging.DEBUG, "leafprobe.contrib")
    yield caplog
    if "refusals" not in request.fixturenames:
        assert not _warnings(caplog.get_records("call"))


@pytest.fixture
def refusals(said):
    """For a test that expects such warnings."""
    return lambda: _warnings(said.records)


def _warnings(records):
    return [
        r.message for r in records if r.name == served.log.name and r.levelno >= logging.WARNING
    ]
