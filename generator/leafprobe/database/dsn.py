"""From a connection string, as people paste it, to libpq's parameters."""

import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from leafprobe.errors import ConfigError

# SQLAlchemy names its driver in the scheme.
_DRIVER = re.compile(r"^(postgres(?:ql)?)\+\w+://")


def parameters(dsn: str | None) -> dict[str, Any]:
    text = dsn or os.environ.get("LEAFPROBE_DSN") or os.environ.get("DATABASE_URL") or ""
    text = _DRIVER.sub(r"\1://", text.strip())
    try:
        found = conninfo_to_dict(text)
    except (psycopg.Error, UnicodeError):
        found = None
    # libpq's own message would quote the string, password and all.
    if found is None or _password_spilled(text, found):
        raise ConfigError(
            "the connection string is malformed",
            'write postgresql://user:password@host:5432/dbname or "host=... dbname=..."; '
            "in a URL, percent-encode any @, / or % in the password",
        )
    return found


def _password_spilled(text: str, found: dict[str, Any]) -> bool:
    """An unescaped @ or / moves part of a URL's password into fields that errors print."""
    if not re.fullmatch(r"[\d,]*", found.get("port", "")):
        return True
    address = re.match(r"postgres(?:ql)?://([^?]*)", text)
    return bool(address and re.search("[@/].*@", address[1]))
