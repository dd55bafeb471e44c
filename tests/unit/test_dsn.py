"""Reading connection strings. Nothing here connects."""

import itertools

import pytest
from psycopg.conninfo import conninfo_to_dict

from leafprobe import ConfigError
from leafprobe.database.dsn import may_misplace_password, parameters
from tests.cli import run


@pytest.mark.parametrize(
    ("scheme", "query", "mode"),
    [
        ("jdbc:postgresql", "ssl=true", "verify-full"),
        ("jdbc:postgresql", "ssl=TRUE", "verify-full"),
        ("jdbc:postgresql", "ssl", "verify-full"),
        ("jdbc:postgresql", "ssl=false", None),
        ("jdbc:postgresql", "sslmode=verify-full&ssl=true", "verify-full"),
        ("jdbc:postgresql", "sslmode=verify-full&ssl=false", "verify-full"),
        ("jdbc:postgresql", "ssl=true&sslmode=REQUIRE", "require"),
        ("jdbc:postgresql", "sslmode=disable&ssl=true", "require"),
        ("jdbc:postgresql", "sslmode=prefer&ssl=true", "require"),
        ("jdbc:postgresql", "sslmode=disable&requiressl=1", "require"),
        ("jdbc:postgresql", "sslmode=disable&ssl=false", "disable"),
        ("postgres", "sslmode=no-verify&ssl=true", "require"),
        ("postgres", "sslmode=require &connect_timeout=3", "require"),
        ("postgres", "connect_timeout=3& sslmode=verify-ca&ssl=true", "verify-ca"),
        ("postgresql+asyncpg", "sslmode=no-verify&ssl=true", "require"),
        ("postgresql+asyncpg", "ssl=true", "verify-full"),
        ("postgresql+asyncpg", "ssl=require", "require"),
        ("postgresql+asyncpg", "ssl=false", "disable"),
        ("postgresql+asyncpg", "ssl=verify_full", "verify-full"),
        ("postgresql+asyncpg", "ssl=true&sslmode=verify_ca", "verify-full"),
        ("postgresql+asyncpg", "dsn=sslmode%3Dverify-ca", "verify-ca"),
        ("postgresql+asyncpg", "ssl=verify-ca&sslmode=prefer", "verify-ca"),
        ("postgresql+psycopg2", "ssl=true", "require"),
        ("postgres", "ssl=true", "require"),
        ("postgres", "sslmode=verify-full&ssl=true", "verify-full"),
        ("postgres", "sslmode=verify-full&%73sl=true", "verify-full"),
        ("postgres", "sslmode=verify-ca&ssl=false", "verify-ca"),
        ("postgres", "sslmode=disable&requiressl=1", "require"),
        ("postgres", "", None),
    ],
)
def test_tls_is_no_weaker_than_with_the_own_driver(scheme, query, mode):
    assert parameters(f"{scheme}://u@h/d?{query}").get("sslmode") == mode


@pytest.mark.parametrize(
    ("query", "message"), [("ssl=maybe", "verify-full"), ("sslaccept=strict", "such as sslmode")]
)
def test_an_unknown_tls_option_is_refused(query, message):
    with pytest.raises(ConfigError, match=message):
        parameters(f"postgres://h/d?{query}")


@pytest.mark.parametrize(
    ("dsn", "expected"),
    [
        ("postgresql://h/db@x", {"host": "h", "dbname": "db@x"}),
        ("postgresql://u:p@h:5432/db@x", {"password": "p", "port": "5432", "dbname": "db@x"}),
        ("postgresql://u:p?a@h/db", {"password": "p?a", "host": "h"}),
        ("postgresql://u:p?schema=1&ssl=x@h/db", {"password": "p?schema=1&ssl=x"}),
        ("postgresql://u:p%40%2F@[::1],h:1/db", {"password": "p@/", "host": "::1,h"}),
        ("jdbc:postgresql://h:5432/db?user=me@corp&password=a@b", {"user": "me@corp"}),
        ("postgresql:///db?host=@abstract", {"host": "@abstract"}),
        ("host=::1,@abstract", {"host": "::1,@abstract"}),
    ],
)
def test_what_libpq_accepts_is_accepted(dsn, expected):
    assert parameters(dsn).items() >= expected.items()


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://u:p?a@hunter2@h/db",
        "postgresql://u:1/a@hunter2@h/db",
        "postgresql+asyncpg://u:p@hunter2@h/db",
        "postgresql+asyncpg://h:x/db?password=a@hunter2",
        "postgresql+asyncpg://h/db?password=a&hunter2=b",
        "postgresql+asyncpg://u:hunter2%00@h/db",
        "postgresql+asyncpg://u:hunter2%ff@h/db",
        "postgresql+asyncpg:///?dsn=postgresql%3A%2F%2Fu%3Ap%40hunter2%40h",
        "postgresql:///u:hunter2@h/db",
        "postgresql://h?user=me@corp&password=hunter2",
        "jdbc:postgresql://h:5432?user=u&password=a@hunter2",
        "postgresql://u%3Ahunter2%40h/db",
        "host=h;user=u;password=hunter2",
        "host=postgresql://u:hunter2@h/db",
    ],
)
def test_a_password_is_not_taken_for_an_address(dsn):
    with pytest.raises(ConfigError, match="malformed") as caught:
        parameters(dsn)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "u:a+b@h/c+d?application_name=e+f&password=g+h",
        "/d?host=a&host=b&port=1&port=2",
        "a,b:5433/d",
        "h:5433/d?host=a,b",
        "h/d?host=",
        "h:5432/d@x",
        "%2Frun%2Fpg:5433/d",
        "[fe80::1%25eth0]:1/d",
        "/d?host=/run/pg:1",
        "/d?host=::1",
        "h/d?options=-cTimeZone%3DEtc/GMT+3",
        "h/d?options=-c%20application_name%3Da+-c",
        "h/d?options=-capplication_name%3Da%2b-c",
    ],
)
def test_a_plain_url_means_what_it_does_to_libpq(rest):
    assert parameters(f"postgresql://{rest}") == conninfo_to_dict(f"postgresql://{rest}")


@pytest.mark.parametrize("scheme", ["postgresql", "postgresql+asyncpg"])
@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("h?prepared_statement_cache_size=0&command_timeout=5&plugin=a&plugin=b", "host=h"),
        ("?host=a:1&host=b&host=[::1]:3", "host=a,b,::1 port=1,,3"),
        ("h:1?host=a:2", "host=a port=2"),
        ("?options=-c+a%3D1+-c+b=2%2B3", "options='-c a=1 -c b=2+3'"),
        ("?options=-ca%3D1+--b%3D2", "options='-ca=1 --b=2'"),
        ("u:123/a b%@h/d", "user=u password='123/a b%' host=h dbname=d"),
        ("me@corp:p@h", "user=me@corp password=p host=h"),
        ("h/d?database=e&timeout=2.5", "host=h dbname=e connect_timeout=2.5"),
        ("?unix_sock=/cloudsql/a:b:c/.s.PGSQL.5433", "host=/cloudsql/a:b:c port=5433"),
        ("?host=/run/pg/.s.PGSQL.5433", "host=/run/pg port=5433"),
        ("/d?dsn=postgresql%3A%2F%2Fh%2Fe", "host=h dbname=d"),
    ],
)
def test_what_only_sqlalchemy_can_read_is_read_its_way(scheme, rest, expected):
    assert parameters(f"{scheme}://{rest}") == conninfo_to_dict(expected)


def test_direct_tls_is_kept():
    found = parameters("postgresql+asyncpg://h?ssl=require&direct_tls=True")
    assert found == {"host": "h", "sslmode": "require", "sslnegotiation": "direct"}


def test_a_plus_in_a_path_is_a_space_if_only_that_exists(tmp_path):
    for name in "a b", "a+b":
        (tmp_path / name).touch()
        found = parameters(f"postgresql://h?sslrootcert={tmp_path}/a+b")
        assert found["sslrootcert"] == str(tmp_path / name)


@pytest.mark.parametrize("name", ["prepared_statment_cache_size", "ssl-mode", "ssl_context"])
def test_an_unknown_option_is_named(name):
    with pytest.raises(ConfigError, match=f'"{name}"') as caught:
        parameters(f"postgresql+asyncpg://u:hunter2@h/d?{name}=1&password=hunter2")
    assert "hunter2" not in str(caught.value)


def test_no_unescaped_password_gets_into_a_name_that_errors_show():
    pieces = ["@", "/", "?", ":", ",", "&", "=", "#", "1", "?user=", "hunter2"]
    shapes = ["postgres://u:{}@h/d", "postgres://u:{}@h:1", "postgres://h?password={}"]
    shapes += ["postgres://me@corp:{}@h/d", "postgres://h:1/d?password={}"]
    shapes += [shape.replace("postgres", "postgresql+asyncpg") for shape in shapes]
    for shape, parts in itertools.product(shapes, itertools.product(pieces, repeat=3)):
        dsn = shape.format("".join(parts) + "hunter2")
        try:
            shown = {**parameters(dsn), "password": ""} if not may_misplace_password(dsn) else ""
        except ConfigError as error:
            shown = error
        assert "hunter2" not in str(shown), dsn


def test_a_url_in_the_place_of_a_command_is_not_echoed():
    result = run("postgresql://u:secret@h/db")
    assert (result.exit_code, "secret" in result.output) == (2, False)
