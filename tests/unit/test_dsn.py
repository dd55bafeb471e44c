"""Reading connection strings. Nothing here connects."""

import itertools

import pytest

from leafprobe import ConfigError
from leafprobe.database.dsn import may_misplace_password, parameters
from tests.integration.test_cli import run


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
        "postgresql://u:123/hunter2@h/db",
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


def test_no_unescaped_password_gets_into_a_name_that_errors_show():
    pieces = ["@", "/", "?", ":", ",", "&", "=", "#", "1", "?user=", "hunter2"]
    shapes = ["postgres://u:{}@h/d", "postgres://u:{}@h:1", "postgres://h?password={}"]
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
