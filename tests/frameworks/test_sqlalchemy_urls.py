"""Our reading of a URL, against that of SQLAlchemy itself."""

import asyncio
import itertools

import pytest
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, NullPool, create_engine, make_url, text
from sqlalchemy.ext.asyncio import create_async_engine

from leafprobe.database import Deadline, connect
from leafprobe.database.dsn import parameters

LOGINS = ["", "u@", "u:@", "u:p+q@", "u:p/q@", "u:1/q?r@", "u: p q @", "u:5%@", "a@b:p@", "a@b@"]
HOSTS = ["", "h", "h:1", ":1", "[::1]", "[::1]:1", "[fe80::1%12]", "a,b:1"]
PATHS = ["/", "/d", "/d+e f", "/d/e", "/5%"]
QUERIES = [
    "",
    "host=a:1&host=b:2",
    "host=a%3A1&host=b&host=:3",
    "host=a&host=b",
    "host=a,b",
    "host=a,b,c&port=1,,3",
    "host=a,b&port=1&port=2",
    "host=a:2",
    "host=a:",
    "host=::1&port=2",
    "host=/cloudsql/a:b:c",
    "host=/a:1&host=/b:2",
    "port=2&dbname=e&user=v&password=a+b%2B",
    "options=-c+a=1 -c%20b%3D2",
    "host=&sslmode=&application_name",
    "sslmode=verify-full&sslrootcert=%2Fa+b&target_session_attrs=primary",
]
WHERE = "SELECT current_user::text, current_database()::text, current_setting('work_mem')"


def theirs(dsn):
    url = make_url(dsn)
    _, given = url.get_dialect()().create_connect_args(url)
    return {key: str(value) for key, value in given.items() if key != "context"}


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_url_means_what_it_does_to_sqlalchemy(driver):
    for login, host, path, query in itertools.product(LOGINS, HOSTS, PATHS, QUERIES):
        dsn = f"postgresql+{driver}://{login}{host}{path}?{query}"
        assert parameters(dsn) == theirs(dsn), dsn


def test_what_sqlalchemy_writes_is_read_back():
    for value in map("".join, itertools.product("a@:/?&=+% #,[é", repeat=2)):
        url = URL.create("postgresql+psycopg2", value, value, "h", 1, "d", {"options": value})
        dsn = url.render_as_string(hide_password=False)
        assert parameters(dsn) == theirs(dsn), dsn


async def through_asyncpg(dsn):
    async with create_async_engine(dsn, poolclass=NullPool).connect() as connection:
        return (await connection.execute(text(WHERE))).one()


@pytest.mark.parametrize(
    "shape",
    [
        "postgresql://owner:a/b@/postgres?host={host}&port={port}&options=-c+work_mem%3D7MB",
        "postgresql://owner@/postgres?host={host}/none:1&host={host}:{port}",
        "postgresql+psycopg2://owner@/postgres?host={host}:{port}&host={host}/none:1",
        "postgresql+psycopg://?conninfo=host%3D{host}+port%3D{port}+user%3Downer&dbname=postgres",
        "postgresql+asyncpg://owner@/postgres?host={host}/none:1&host={host}:{port}&ssl=disable",
        "postgresql+asyncpg://owner@/?host={host}/.s.PGSQL.{port}&database=postgres"
        "&prepared_statement_cache_size=0",
    ],
)
def test_both_reach_the_same_database(server, shape):
    dsn = shape.format(**conninfo_to_dict(server.dsn()))
    if "asyncpg" in dsn:
        expected = asyncio.run(through_asyncpg(dsn))
    else:
        with create_engine(dsn, poolclass=NullPool).connect() as connection:
            expected = connection.execute(text(WHERE)).one()
    with connect(dsn, Deadline(30)) as session:
        named = f"SELECT * FROM ({WHERE}) AS t (a, b, c)"
        assert tuple(session.connection.execute(named).fetchone()) == tuple(expected)
