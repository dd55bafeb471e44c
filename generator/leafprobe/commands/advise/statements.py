"""Where statements come from: pg_stat_statements, a CSV export of it, a server's log, or SQL."""

import csv
import io
import math
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import psycopg
import webencodings

from leafprobe.commands.advise.text import depths, is_plannable, numbered, query_in
from leafprobe.database import Deadline, Session
from leafprobe.database.deadline import in_background
from leafprobe.database.dsn import holds_password
from leafprobe.errors import ConfigError, DeadlineError
from leafprobe.sqltext import parser, tokens
from leafprobe.sqltext.names import spell
from leafprobe.sqltext.tokens import Token

_PRELOAD = (
    "add pg_stat_statements to shared_preload_libraries in postgresql.conf, restart the server"
)
_CREATE = "run CREATE EXTENSION pg_stat_statements in this database as a superuser"
_OTHERWISE = "let the application run for a while; or give its statements with --file"

_MOST_MEGABYTES = 64
_MOST_STATEMENTS = 50_000
_MOST_TOKENS = 2_000_000  # of a file of SQL, or of one entry of a log
_LONGEST = 1_000_000  # characters in one
_TITLE_LINES = 5
_HIDDEN = "<insufficient privilege>"
_VERBS = {"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "WITH"}
_VERBS |= {"BEGIN", "COMMIT", "ROLLBACK", "SET", "CREATE", "ALTER", "DROP", "CALL", "EXPLAIN"}
_COPIED = re.compile(r"^(COPY .* FROM stdin.*;)\n(?s:.*?)^\\\.$", re.MULTILINE | re.IGNORECASE)
# An entry of the server's log goes on in the lines that start with a tab.
_LOG_LINE = re.compile(r"^[^\n]{0,200}?\b(?:LOG|ERROR|DETAIL|STATEMENT):  ", re.MULTILINE)
_LOGGED = re.compile(
    r"\bLOG:  (?:duration: [\d.]+ ms  )?(?:statement|execute [^:\n]*): (.*(?:\n\t.*)*)"
)
_OTHER_LOG = re.compile(r'[,:]"(?:duration: [\d.]+ ms  )?(?:statement|execute [^:\n]*): ')
_HEAD = 10_000  # characters that say what kind of file it is

_Placed = Sequence[tuple[int, Token]]  # tokens, each with where it starts


@dataclass(frozen=True)
class GivenStatement:
    text: str | None  # None where the server has lost it
    calls: int | None = None
    total_ms: float | None = None
    rows: int | None = None
    line: int | None = None  # where it starts in a file
    has_placeholders: bool = False  # perhaps, of a driver's
    is_own: bool = False  # written by the user, and not recorded by a server
    hidden: bool = False  # from this role
    nested: bool = False  # run by a function or a trigger
    role: str | None = None  # who ran it, if a schema has that name
    search_path: str | None = None  # the one that is configured for who ran it


def recorded(session: Session) -> list[GivenStatement]:
    """Those that ran in this database."""
    found = session.row("advise/extension")
    if not (found.nspname and found.loaded):
        database = spell(session.connection.info.dbname)
        steps = [_PRELOAD] * (not found.loaded) + [_CREATE] * (not found.nspname)
        raise ConfigError(
            "pg_stat_statements is not loaded by the server"
            if found.nspname
            else f"the database {database} does not have the extension pg_stat_statements",
            f"{', '.join(steps)}, and {_OTHERWISE}",
        )
    try:
        rows = session.run("advise/statements", schema=found.nspname)
    except psycopg.errors.InsufficientPrivilege:
        raise ConfigError(
            f"this role may not read {spell(found.nspname)}.pg_stat_statements",
            "grant it USAGE on that schema and SELECT on the view, or use --file",
        ) from None
    return [GivenStatement(**row._asdict()) for row in rows]


def costliest_first(statements: Iterable[GivenStatement]) -> list[GivenStatement]:
    """The server counts a text apart for each role, and for each set of parameter types."""
    merged: dict[object, GivenStatement] = {}
    for number, new in enumerate(statements):
        known = new.text is not None and not new.hidden
        key = (new.text, new.nested, new.role, new.search_path) if known else number
        if old := merged.get(key):
            sums = {
                name: getattr(old, name) + getattr(new, name)
                for name in ("calls", "total_ms", "rows")
                if None not in (getattr(old, name), getattr(new, name))
            }
            new = replace(old, **sums)
        merged[key] = new
    return sorted(merged.values(), key=lambda each: (-(each.total_ms or 0), -(each.calls or 0)))


def of_file(path: str | os.PathLike[str], deadline: Deadline) -> list[GivenStatement]:
    """`-` stands for standard input."""
    name = os.fspath(path)
    # os.path.exists, because Path.exists raises on a name that is too long.
    if holds_password(name) and not os.path.exists(name):  # noqa: PTH110
        raise ConfigError("a connection string was given in place of the file", "it comes first")
    try:
        return _checked(_statements(_text(name, deadline), deadline), deadline)
    except ConfigError as error:
        shown = "standard input" if name == "-" else name
        raise ConfigError(f"{shown}: {error.message}", error.hint) from None


def _checked(statements: Iterable[GivenStatement], deadline: Deadline) -> list[GivenStatement]:
    found, has_a_query = list[GivenStatement](), False
    for each in statements:
        deadline.check()
        if len(found) >= _MOST_STATEMENTS:
            raise _too_much(f"it has over {_MOST_STATEMENTS:,} statements")
        if len(text := each.text or "") > _LONGEST:
            raise ConfigError(
                f"the statement on line {each.line} is over 1 MB long", "leave it out"
            )
        has_a_query = has_a_query or each.hidden or bool(query_in(tokens.of(text)))
        found.append(each)
    if not has_a_query:
        raise ConfigError(
            "it has no SELECT, INSERT, UPDATE or DELETE",
            "give SQL statements that end in semicolons, or a CSV file with a column `query`",
        )
    return found


def _too_much(message: str) -> ConfigError:
    return ConfigError(message, "keep the costliest part")


def _text(name: str, deadline: Deadline) -> str:
    outcome = in_background("statements", lambda: _bytes(name))  # a pipe may never end
    try:
        data = outcome.result(min(deadline.remaining, threading.TIMEOUT_MAX))
    except TimeoutError:
        raise DeadlineError(
            "time ran out while waiting for the end of the statements",
            "close the pipe, or allow more with --timeout",
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot read the file: {error.strerror}", "check the path") from None
    try:
        text: str | None = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise ConfigError("it is not UTF-8", "save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _bytes(name: str) -> bytes:
    if name == "-" and sys.stdin is None:
        raise ConfigError("it is closed", "pipe the statements in, or name a file")
    data = bytearray()
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
        # Unbuffered, as Python aborts at exit if a thread still holds the buffer's lock.
        while piece := getattr(file, "raw", file).read(2**20):
            data += piece
            if len(data) > _MOST_MEGABYTES * 2**20:
                raise _too_much(f"it is larger than {_MOST_MEGABYTES} MB")
    return bytes(data)


def _statements(text: str, deadline: Deadline) -> Iterator[GivenStatement]:
    if header := _header(head := text[:_HEAD]):
        return _of_csv(text, *header)
    if not is_plannable(tokens.of(head)):
        if _LOG_LINE.search(head):
            return _of_log(text, deadline)
        if _OTHER_LOG.search(head):
            raise ConfigError(
                "it is a server's log in CSV or JSON",
                "give one that log_destination = stderr has written, or use pg_stat_statements",
            )
    return _of_sql(_COPIED.sub(lambda copy: copy[1] + "\n" * copy[0].count("\n"), text), deadline)


def _of_log(text: str, deadline: Deadline) -> Iterator[GivenStatement]:
    line, counted = 1, 0
    lines, calls = dict[str, int](), Counter[str]()
    for entry in _LOGGED.finditer(text):
        line, counted = line + text.count("\n", counted, entry.start()), entry.start()
        lines.setdefault(entry[1], line)
        calls[entry[1]] += 1
    for logged, line in lines.items():
        # One that the server has cut short is given too, and is counted as it cannot be planned.
        for own in _split(sql := logged.replace("\n\t", "\n"), deadline):
            yield GivenStatement(_source(sql, own), calls[logged], line=line)
    if not lines:
        raise ConfigError(
            "it is a server's log, and has no statements",
            "set log_min_duration_statement = 0 for a while, or use pg_stat_statements",
        )


def _of_sql(text: str, deadline: Deadline) -> Iterator[GivenStatement]:
    line, counted = 1, 0
    is_own = "LOG:  " not in text  # a log that starts amid a statement passes for SQL
    for own in _split(text, deadline):
        last, token = own[-1]
        if token.kind == "unclosed":
            line += text.count("\n", counted, last)
            raise ConfigError(f"line {line} opens a quote or a comment that is never closed")
        for piece in _by_lines(own, deadline):
            line, counted = line + text.count("\n", counted, piece[0][0]), piece[0][0]
            source = _source(text, piece)
            yield GivenStatement(source, line=line, has_placeholders=True, is_own=is_own)


def _split(text: str, deadline: Deadline) -> Iterator[_Placed]:
    """At semicolons and psql's commands, which are left out."""

    def scanned() -> Iterator[tuple[int, Token]]:
        for count, item in enumerate(tokens.scan(text)):
            if count >= _MOST_TOKENS:
                raise _too_much(f"it has over {_MOST_TOKENS:,} words and marks")
            if not count % 100:
                deadline.check()
            yield item

    for own in tokens.statements(scanned()):
        _, last = own[-1]
        if kept := own[:-1] if last.word == ";" or last.kind == "psql" else own:
            yield kept


def _source(text: str, own: _Placed) -> str:
    (start, _), (last, token) = own[0], own[-1]
    return text[start : last + len(token.text)]


def _by_lines(own: _Placed, deadline: Deadline) -> Iterator[_Placed]:
    """A line starts a statement if the one before cannot take it in."""
    given, start = [token for _, token in own], 0

    def up_to(end: int) -> str:
        deadline.check()
        return parser.judge(tokens.joined(numbered(given[start:end])))

    pairs = enumerate(zip(given, depths(given), strict=True))
    starts = [
        n for n, (t, depth) in pairs if n and not depth and "\n" in t.gap and t.word in _VERBS
    ]
    if starts and up_to(len(given)) != "whole":
        for cut, end in pairwise([*starts, len(given)]):
            before, both = up_to(cut), up_to(end)
            # What the parser cannot read may still be a statement that goes on.
            goes_on = before == "wrong" and given[cut].word == "SET"
            if before != "unfinished" and both == "wrong" and not goes_on:
                yield own[start:cut]
                start = cut
    yield own[start:]


def _header(text: str) -> tuple[int, str] | None:
    """In a CSV file, how many lines come before the columns' names, and what parts those."""
    for number, line in enumerate(text.lstrip("\n").split("\n", _TITLE_LINES)[:_TITLE_LINES]):
        if is_plannable(tokens.of(line)):
            break
        for delimiter in ",;\t":
            if "query" in (cell.strip(' "').lower() for cell in line.split(delimiter)):
                return number + len(text) - len(text.lstrip("\n")), delimiter
    return None


def _of_csv(text: str, skipped: int, delimiter: str) -> Iterator[GivenStatement]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text).readlines()[skipped:]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        names = ["_".join(cell.lower().split()) for cell in next(reader)]
        line += 1
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise ConfigError("it has more cells than the header", "put the query in quotes")
            if any(cell.strip() for cell in cells):
                yield _of_row(dict(zip(names, map(str.strip, cells), strict=False)), line)
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise ConfigError(f"line {line} is not valid CSV: {error}") from None
    except ConfigError as error:
        raise ConfigError(f"line {line}: {error.message}", error.hint) from None


def _of_row(row: dict[str, str], line: int) -> GivenStatement:
    calls, rows = (_number(row, name, whole=True) for name in ("calls", "rows"))
    times = [_number(row, name) for name in ("total_exec_time", "total_plan_time", "total_time")]
    known = [time for time in times if time is not None]
    return GivenStatement(
        row.get("query") or None,
        calls=None if calls is None else int(calls),
        total_ms=sum(known) if known else None,
        rows=None if rows is None else int(rows),
        line=line,
        hidden=row.get("query") == _HIDDEN,
        nested=row.get("toplevel", "").lower() in ("f", "false"),
    )


def _number(row: dict[str, str], name: str, *, whole: bool = False) -> float | None:
    if not row.get(name):
        return None
    try:
        value = float(row[name])
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf or (whole and not value.is_integer()):
        # The cell is not quoted, as it may be a piece of a statement.
        raise ConfigError(
            f"{name} is not a {'whole' if whole else 'plain'} number",
            "write it as PostgreSQL does, with a decimal point and no thousands separator",
        )
    return value
