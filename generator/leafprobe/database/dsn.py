"""From a connection string, as people paste it, to libpq's parameters."""

import os
import re
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from leafprobe.errors import ConfigError

# JDBC and SQLAlchemy name their driver in the scheme, and GeoDjango has one of its own. The rest
# is cut as libpq cuts it: the login ends at the first @ before any /, and so may hold a ?.
_URL = re.compile(
    r"""(?P<jdbc>jdbc:)?(?:postgres(?:ql)?|postgis)(?:\+(?P<driver>\w+))?://
    (?P<address>(?P<login>[^@/]*@|)(?P<hosts>[^/?]*)(?P<path>[^?]*))(?:\?(?P<query>.*))?""",
    re.VERBOSE | re.DOTALL,
)
# What Prisma and JDBC add to a URL for their own use.
_NOT_OURS = {"schema", "pgbouncer", "connection_limit", "pool_timeout", "currentSchema"}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_ALIASES = {"no-verify": "require"}  # from node-postgres
_CREDENTIALS = re.compile(r"(?:password|pwd)\s*=|:/[^@]*:.*@", re.IGNORECASE | re.DOTALL)


def parameters(dsn: str | None) -> dict[str, Any]:
    text = _text(dsn)
    url = _URL.fullmatch(text)
    try:
        found = conninfo_to_dict(_for_libpq(url) if url else text)
    except (psycopg.Error, UnicodeError) as error:
        found = None
        unknown = re.search(r'invalid URI query parameter: "(\w+)"', str(error))
        # That name could be a piece of the password.
        if unknown and url and not _login_may_end_later(url) and "password=" not in text:
            raise _unknown_option(unknown[1]) from None
    # libpq's own message would quote the string, password and all.
    if found is None or _password_spilled(url, found):
        raise ConfigError(
            "the connection string is malformed",
            'write postgresql://user:password@host:5432/dbname or "host=... dbname=..."; '
            "in a URL, percent-encode any @, /, ?, & or % in the password",
        )
    return found


def may_misplace_password(dsn: str | None) -> bool:
    """Whether the string is valid, and yet a host, user or database may be part of a password."""
    url = _URL.fullmatch(_text(dsn))
    if url and _login_may_end_later(url):
        return True
    found = parameters(dsn)
    # A login that was percent-encoded as a whole has become the user's name.
    return ":" in unquote(found.get("user", "")) or any(map(holds_password, found.values()))


def holds_password(text: str) -> bool:
    """Whether this looks like a connection string, or a piece of one, with a password in it."""
    return bool(_CREDENTIALS.search(text) or _CREDENTIALS.search(unquote(text)))


def _text(dsn: str | None) -> str:
    if not isinstance(dsn, str | None):
        raise ConfigError(
            f"the connection string must be a str, not a {type(dsn).__name__}",
            "it comes before the config; for SQLAlchemy, pass url.render_as_string(False)",
        )
    text = (dsn or os.environ.get("LEAFPROBE_DSN") or os.environ.get("DATABASE_URL") or "").strip()
    # Docker's --env-file keeps the quotes.
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else text


def _for_libpq(url: re.Match[str]) -> str:
    options, tls = [], {}
    for option in filter(None, (url["query"] or "").split("&")):
        key, _, value = (unquote(part).strip() for part in option.partition("="))
        if key in ("ssl", "sslmode"):
            tls[key] = value.lower()
        elif key == "requiressl" and value.startswith("1"):
            tls.setdefault("ssl", "require")
        elif key not in _NOT_OURS:
            options.append(option)
    if mode := _ssl_mode(url, tls.get("ssl"), tls.get("sslmode") or None):
        options.append(f"sslmode={mode}")
    return f"postgresql://{url['address']}{'?' if options else ''}{'&'.join(options)}"


def _ssl_mode(url: re.Match[str], ssl: str | None, sslmode: str | None) -> str | None:
    """The sslmode that is no weaker than what the URL's own driver would make of these two."""
    if ssl in ("true", "1", ""):
        through_libpq = not url["jdbc"] and (url["driver"] or "psycopg").startswith("psycopg")
        # JDBC leaves it to an sslmode whether the server is checked.
        unchecked = through_libpq or (url["jdbc"] and sslmode) or sslmode in _ALIASES
        ssl = "require" if unchecked else "verify-full"
    elif ssl in ("false", "0"):
        # JDBC still prefers TLS then.
        ssl = None if url["jdbc"] else "disable"
    given = [_ALIASES.get(mode, mode) for mode in (sslmode, ssl) if mode is not None]
    if not set(given) <= set(_SSL_MODES):
        raise ConfigError(
            "the connection string has an ssl or sslmode that is not known",
            f"set sslmode to one of {', '.join(_SSL_MODES)}",
        )
    return max(given, key=_SSL_MODES.index, default=None)


def _unknown_option(name: str) -> ConfigError:
    # Merely leaving such an option out could make the connection weaker than was meant.
    guards = re.match("ssl|gss|channel|requireauth", name, re.IGNORECASE)
    return ConfigError(
        f'the connection string has an option that libpq does not know: "{name}"',
        "use libpq's own in its place, such as sslmode and sslrootcert"
        if guards
        else "leave it out",
    )


def _login_may_end_later(url: re.Match[str]) -> bool:
    """Whether an @ that libpq takes for data could be the end of a password."""
    before, _, _ = url.string[url.start("address") :].rpartition("@")
    return len(before) >= len(url["login"]) and ":" in before


def _password_spilled(url: re.Match[str] | None, found: dict[str, Any]) -> bool:
    """Whether part of a password has plainly moved into the address, which would be looked up."""
    if not re.fullmatch(r"[\d,]*", found.get("port", "")):
        return True
    hosts = ",".join(host for host in found.get("host", "").split(",") if host[:1] != "/")
    # The second is a login that was percent-encoded along with its @.
    if holds_password(hosts) or re.match("[^@]*:.*[^,]@", hosts):
        return True
    if url is None:
        return False
    # A database may be called db@x, but ss@host/db is the rest of a URL.
    cut_short = _login_may_end_later(url) and re.search("@.*[/:]", url["path"])
    # With no / before the ?, libpq takes the options up to their first @ for the login.
    in_options = holds_password(url["login"].partition("?")[2])
    return "@" in url["hosts"] or bool(cut_short) or in_options
