"""From a connection string, as people paste it, to libpq's parameters."""

import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from leafprobe.errors import ConfigError

# JDBC and SQLAlchemy name their driver in the scheme, and GeoDjango has one of its own.
_SCHEME = re.compile(r"^(?:jdbc:)?(?:postgres(?:ql)?|postgis)(?:\+\w+)?://")
# What Prisma and JDBC add to a URL for their own use.
_NOT_OURS = {"schema", "pgbouncer", "connection_limit", "pool_timeout", "currentSchema"}


def parameters(dsn: str | None) -> dict[str, Any]:
    if not isinstance(dsn, str | None):
        raise ConfigError(
            f"the connection string must be a str, not a {type(dsn).__name__}",
            "it comes before the config; for SQLAlchemy, pass url.render_as_string(False)",
        )
    text = _tidied(dsn or os.environ.get("LEAFPROBE_DSN") or os.environ.get("DATABASE_URL") or "")
    try:
        found = conninfo_to_dict(text)
    except (psycopg.Error, UnicodeError) as error:
        found = None
        # With an @ after the ?, that name could be a piece of the password.
        unknown = re.search(r'invalid URI query parameter: ("\w+")', str(error))
        if unknown and not re.search(r"\?.*@|password=", text):
            problem = f"the connection string has an option that libpq does not know: {unknown[1]}"
            raise ConfigError(problem, "leave it out") from None
    # libpq's own message would quote the string, password and all.
    if found is None or _password_spilled(text, found):
        raise ConfigError(
            "the connection string is malformed",
            'write postgresql://user:password@host:5432/dbname or "host=... dbname=..."; '
            "in a URL, percent-encode any @, / or % in the password",
        )
    return found


def _tidied(text: str) -> str:
    text = text.strip()
    # Docker's --env-file keeps the quotes.
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    if not _SCHEME.match(text):
        return text
    address, _, query = _SCHEME.sub("postgresql://", text).partition("?")
    options = [option for option in query.split("&") if option.partition("=")[0] not in _NOT_OURS]
    # asyncpg and JDBC say ssl. libpq knows only ssl=true.
    options = ["ssl=disable" if option == "ssl=false" else option for option in options]
    query = "&".join(re.sub("^ssl=(?!true$)", "sslmode=", option) for option in options)
    return f"{address}?{query}" if query else address


def _password_spilled(text: str, found: dict[str, Any]) -> bool:
    """An unescaped @ or / moves part of a URL's password into fields that errors print."""
    if not re.fullmatch(r"[\d,]*", found.get("port", "")):
        return True
    address = re.match(r"postgres(?:ql)?://([^?]*)", text)
    return bool(address and re.search("[@/].*@", address[1]))
