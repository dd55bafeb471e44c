"""From a connection string, as people paste it, to libpq's parameters."""

import os
import re
from typing import Any
from urllib.parse import quote, unquote, unquote_plus, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from leafprobe.errors import ConfigError

# JDBC and SQLAlchemy name their driver in the scheme, and GeoDjango has one of its own.
_SHAPE = r"""(?s)(?P<jdbc>jdbc:)?(?:postgres(?:ql)?|postgis)(?:\+(?P<driver>\w+))?://
    (?P<address>(?P<login>{login})(?P<hosts>[^/?]*)(?P<path>[^?]*))(?:\?(?P<query>.*))?"""
# For libpq, the login ends at the first @ before any /, and so may hold a ?.
_LIBPQ_URL = re.compile(_SHAPE.format(login="[^@/]*@|"), re.VERBOSE)
# For SQLAlchemy, a user's name may also hold an @, and a password a /.
_SQLALCHEMY_URL = re.compile(_SHAPE.format(login=r"[^:/\[]*(?::[^@]*)?@"), re.VERBOSE)
_HOST_AND_PORT = re.compile(r"(?:\[([^]]*)]|([^:@]*))(?::(\d*))?")
_SOCKET_FILE = re.compile(r"(/.*)/\.s\.PGSQL\.(\d+)")
# These bear on neither where nor how safely we connect.
_NOT_OURS = {
    *("schema", "pgbouncer", "connection_limit", "pool_timeout"),  # Prisma
    "currentSchema",  # JDBC
    *("plugin", "async_fallback", "prepared_statement_cache_size"),  # SQLAlchemy
    *("statement_cache_size", "max_cached_statement_lifetime"),  # asyncpg
    *("max_cacheable_statement_size", "command_timeout"),  # asyncpg
    *("autocommit", "prepare_threshold"),  # psycopg
    "tcp_keepalive",  # pg8000
}
_RENAMED = {
    "database": "dbname",
    "timeout": "connect_timeout",
    "unix_sock": "host",
    "conninfo": "dsn",
}
_PATHS = {"host", "passfile", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslcrldir"}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_ALIASES = {
    "no-verify": "require",  # node-postgres
    "verify_ca": "verify-ca",  # asyncpg
    "verify_full": "verify-full",
}
_CREDENTIALS = re.compile(r"(?:password|pwd)\s*=|:/[^@]*:.*@", re.IGNORECASE | re.DOTALL)


def parameters(dsn: str | None) -> dict[str, Any]:
    return _read(_text(dsn))


def _read(text: str) -> dict[str, Any]:
    url = _cut(text)
    try:
        found = _from_url(url) if url else conninfo_to_dict(text)
    except (psycopg.Error, UnicodeError) as error:
        found = None
        unknown = re.search(r'invalid URI query parameter: "([\w.-]+)"', str(error))
        if unknown and url and not _may_be_of_password(url, unknown[1]):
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
    url = _cut(_text(dsn))
    if url and _login_may_end_later(url):
        return True
    found = parameters(dsn)
    if url and "dsn" in dict(_query(url)):  # a string within the string may hold one anywhere
        return True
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


def _cut(text: str) -> re.Match[str] | None:
    """The parts of a URL as libpq finds them, or as SQLAlchemy does if those cannot be meant."""
    url = _LIBPQ_URL.fullmatch(text)
    if url is None or url["jdbc"]:
        return url
    senseless = (
        not all(map(_HOST_AND_PORT.fullmatch, url["hosts"].split(",")))
        or _cut_short(url)
        or any("@" in key for key in re.findall("(?:^|&)([^=&]*)", url["query"] or ""))
        or (url["driver"] and not url["login"] and "@" in url["path"])
    )
    return (_SQLALCHEMY_URL.fullmatch(text) if senseless else None) or url


def _from_url(url: re.Match[str]) -> dict[str, Any]:
    user, _, password = url["login"][:-1].partition(":")
    named = {"user": user, "password": password, "dbname": url["path"][1:]}
    query = _query(url)
    options = {key: _decoded(url, raw) for key, raw in named.items() if raw} | dict(query)
    options |= _servers(url, query)
    if options.get("requiressl", "").startswith("1"):
        del options["requiressl"]
        options.setdefault("ssl", "require")
    if direct := options.pop("direct_tls", "").strip().lower():
        options.setdefault("sslnegotiation", "postgres" if direct in ("false", "0") else "direct")
    tls = {key: options.pop(key).strip().lower() for key in ("ssl", "sslmode") if key in options}
    if mode := _ssl_mode(url, tls.get("ssl"), tls.get("sslmode") or None):
        options["sslmode"] = mode
    # The drivers take a whole connection string as an option, and lay the others over it.
    beneath = _read(options.pop("dsn")) if "dsn" in options else {}
    # The zone of an IPv6 address follows a %, which SQLAlchemy does not encode.
    hosts = re.sub(r"(\[[\da-fA-F]*:[^]%]*)%(?!25)", r"\1%25", url["hosts"])
    found = conninfo_to_dict(f"postgresql://{hosts}/?{urlencode(options, quote_via=quote)}")
    if url["driver"] and "port" not in options and re.fullmatch(r"[^:]*,[^:]*:\d+", hosts):
        found["port"] = hosts.rpartition(":")[2]  # for SQLAlchemy, a,b:5433 is the port of both
    return beneath | found


def _query(url: re.Match[str]) -> list[tuple[str, str]]:
    """The options that bear on us, decoded, in their order and with their repeats."""
    found = []
    for option in filter(None, (url["query"] or "").split("&")):
        name, equals, raw = option.partition("=")
        name = unquote(name).strip()
        key = _RENAMED.get(name, name)
        # SQLAlchemy drops an option without a value. A lone ssl asks for TLS, and so stays.
        dropped = not raw and key != "ssl" and (url["driver"] or key != name)
        if dropped or key in _NOT_OURS:
            continue
        if not equals and key not in ("ssl", "sslmode"):
            raise psycopg.ProgrammingError  # as libpq would
        spaced = url["driver"] or _plus_is_space(key, raw)
        found.append((key, _decoded(url, raw.replace("+", " ") if spaced else raw)))
    return found


def _decoded(url: re.Match[str], raw: str) -> str:
    # libpq trims a value, and SQLAlchemy does not.
    return unquote(raw if url["driver"] else raw.strip(" "), errors="strict")


def _plus_is_space(key: str, raw: str) -> bool:
    """Whether this value works only if a + is a space, as for SQLAlchemy but not for libpq."""
    if key in _PATHS and "+" in raw:
        # os.path.exists, because Path.exists raises on a name that is too long.
        return not os.path.exists(unquote(raw)) and os.path.exists(unquote_plus(raw))  # noqa: PTH110
    # A + after -c, or between switches that nothing else parts. Not that of Etc/GMT+3.
    parts = r"(?:^|[ +])-c\+|^\S*(?:\+-[c-]|\\\+)\S*$"
    return key == "options" and bool(re.search(parts, unquote(re.sub("%2[Bb]", "_", raw))))


def _servers(url: re.Match[str], query: list[tuple[str, str]]) -> dict[str, str]:
    """libpq's lists of hosts and ports, for the ways in which SQLAlchemy's options give them."""
    hosts, ports = ([value for key, value in query if key == name] for name in ("host", "port"))
    servers = [_server(one, len(hosts) > 1) for host in hosts for one in host.split(",")]
    if not servers or not (url["driver"] or any(port is not None for _, port in servers)):
        return {}  # libpq can read these, and keeps the last of a repeated option
    found = {"host": ",".join(host for host, _ in servers)}
    if any(port for _, port in servers) or (len(servers) > 1 and not ports):
        found["port"] = ",".join(port or ",".join(ports) for _, port in servers)
    elif ports:
        found["port"] = ",".join(ports)
    return found


def _server(text: str, repeated: bool) -> tuple[str, str | None]:
    if socket := _SOCKET_FILE.fullmatch(text):
        return socket[1], socket[2]
    parts = _HOST_AND_PORT.fullmatch(text)
    # The name of a directory may end in :1.
    if not parts or (text.startswith("/") and not repeated):
        return text, None
    return parts[1] or parts[2] or "", parts[3]


def _ssl_mode(url: re.Match[str], ssl: str | None, sslmode: str | None) -> str | None:
    """The sslmode that is no weaker than what the URL's own driver would make of these two."""
    if ssl in ("true", "1", ""):
        through_libpq = not url["jdbc"] and (url["driver"] or "psycopg").startswith("psycopg")
        # JDBC leaves it to an sslmode whether the server is checked.
        unchecked = through_libpq or (url["jdbc"] and sslmode) or sslmode == "no-verify"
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
        else "correct its name, or leave it out",
    )


def _login_may_end_later(url: re.Match[str]) -> bool:
    """Whether an @ that libpq takes for data could be the end of a password."""
    before, _, _ = url.string[url.start("address") :].rpartition("@")
    return len(before) >= len(url["login"]) and ":" in before


def _may_be_of_password(url: re.Match[str], name: str) -> bool:
    """Whether the name of this option could be a piece of a password with an & or a ? in it."""
    return _login_may_end_later(url) or "password=" in unquote(url.string).rpartition(name)[0]


def _cut_short(url: re.Match[str]) -> bool:
    """A database may be called db@x, but ss@host/db is the rest of a URL."""
    return _login_may_end_later(url) and bool(re.search("@.*[/:]", url["path"]))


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
    # With no / before the ?, libpq takes the options up to their first @ for the login.
    in_options = holds_password(url["login"].partition("?")[2])
    return "@" in url["hosts"] or _cut_short(url) or in_options
