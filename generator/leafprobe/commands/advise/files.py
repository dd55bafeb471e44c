"""Statements from a file: SQL, or a CSV export of pg_stat_statements."""

import csv
import io
import math
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from leafprobe.commands.advise import mending
from leafprobe.commands.advise.statements import Statement
from leafprobe.config.loading import encoding_of
from leafprobe.database import Deadline
from leafprobe.database.dsn import holds_password
from leafprobe.errors import ConfigError, DeadlineError
from leafprobe.sqltext import tokens
from leafprobe.sqltext.tokens import Token

_T = TypeVar("_T")

_MOST_MEGABYTES = 64
_TITLE_LINES = 5
_HIDDEN = "<insufficient privilege>"
# A value follows these. After any other word, `%`, `?` and `:` are PostgreSQL's own.
_BEFORE_A_VALUE = {
    *("SELECT", "WHERE", "AND", "OR", "NOT", "ON", "IN", "BETWEEN", "LIKE", "ILIKE", "LIMIT"),
    *("OFFSET", "CASE", "WHEN", "THEN", "ELSE", "FROM", "ZONE", "INTERVAL", "FIRST", "NEXT"),
}


def read(path: str | os.PathLike[str], deadline: Deadline) -> list[Statement]:
    """`-` stands for standard input."""
    name = os.fspath(path)
    # os.path.exists, because Path.exists raises on a name that is too long.
    if holds_password(name) and not os.path.exists(name):  # noqa: PTH110
        raise ConfigError("a connection string was given in place of the file", "it comes first")
    try:
        text = _text(name, deadline)
        header = _header(text)
        statements = _of_csv(text, *header) if header else _of_sql(text, deadline)
        found = list(_in_time(statements, deadline))
        if not any(
            each.hidden or mending.body(tokens.of(each.text or ""))
            for each in _in_time(found, deadline)
        ):
            raise ConfigError(
                "it has no SELECT, INSERT, UPDATE or DELETE",
                "give SQL statements that end in semicolons, or a CSV file with a column `query`",
            )
    except ConfigError as error:
        shown = "standard input" if name == "-" else name
        raise ConfigError(f"{shown}: {error.message}", error.hint) from None
    return found


def _in_time(items: Iterable[_T], deadline: Deadline) -> Iterator[_T]:
    for item in items:
        deadline.check()
        yield item


def _bytes(name: str, most: int) -> bytes:
    def drained(file: IO[bytes]) -> bytes:
        data = bytearray()
        while len(data) <= most and (piece := file.read(2**20)):
            data += piece
        return bytes(data)

    if name != "-":
        with Path(name).open("rb", buffering=0) as file:
            return drained(file)
    if sys.stdin is None:
        raise ConfigError("it is closed", "pipe the statements in, or name a file")
    # Unbuffered, as Python aborts at exit if a thread still holds the buffer's lock.
    return drained(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))


def _text(name: str, deadline: Deadline) -> str:
    most, outcome = _MOST_MEGABYTES * 2**20, Future[bytes]()

    def fetch() -> None:
        try:
            outcome.set_result(_bytes(name, most))
        except Exception as error:
            outcome.set_exception(error)

    # A pipe or a terminal may never end, and a pool's thread would be waited for at exit.
    threading.Thread(target=fetch, daemon=True).start()
    try:
        data = outcome.result(min(deadline.remaining, threading.TIMEOUT_MAX))
    except TimeoutError:
        raise DeadlineError(
            "time ran out while waiting for the end of the statements",
            "close the pipe, or allow more with --timeout",
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot read the file: {error.strerror}", "check the path") from None
    if len(data) > most:
        raise ConfigError(f"it is larger than {_MOST_MEGABYTES} MB", "keep the costliest part")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding_of(data)).read()
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise ConfigError("it is not UTF-8", "save the file as UTF-8")
    return text


def _of_sql(text: str, deadline: Deadline) -> Iterator[Statement]:
    own: list[Token] = []
    line, counted = 1, 0
    last = len(text), Token("mark", ";")
    for start, token in _in_time(chain(tokens.scan(text), [last]), deadline):
        if not own or token.kind == "unclosed":
            line, counted = line + text.count("\n", counted, start), start
        if token.kind == "unclosed":
            raise ConfigError(f"line {line} opens a quote or a comment that is never closed")
        if token.word != ";" and token.kind != "psql":
            own.append(token)
        elif own:
            yield Statement(tokens.joined(_numbered(own)), line=line)
            own = []


def _numbered(given: Sequence[Token]) -> list[Token]:
    """With `$n` for each `%s`, `%(name)s`, `?` and `:name`."""
    found: list[Token] = []
    number, place = mending.highest(given), 0
    while place < len(given):
        token = given[place]
        length = _placeholder(given[place : place + 5]) if _expects_a_value(found) else 0
        if length:
            number += 1
            token = Token("parameter", f"${number}", token.spaced)
        if length and found[-1].word == "IN":
            found += tokens.of(f" ({token.text} /*, ... */)")
        else:
            found.append(token)
        place += length or 1
    return found


def _expects_a_value(before: Sequence[Token]) -> bool:
    if not before:
        return False
    if before[-1].word == "[":
        return len(before) > 1 and before[-2].word == "ARRAY"
    mark = before[-1].kind == "mark" and before[-1].word not in (")", "]")
    return mark or before[-1].word in _BEFORE_A_VALUE


def _placeholder(ahead: Sequence[Token]) -> int:
    """How many tokens it takes up."""
    match [token.word or token.kind for token in ahead]:
        case ["?", *_]:
            return 1
        case ["%", "S", *_] | [":", _, *_]:
            return 2
        case ["%", "(", _, ")", "S"]:
            return 5
    return 0


def _header(text: str) -> tuple[int, str] | None:
    """In a CSV file, how many lines come before the columns' names, and what parts those."""
    for number, line in enumerate(text.lstrip("\n").split("\n", _TITLE_LINES)[:_TITLE_LINES]):
        if mending.is_plannable(tokens.of(line)):
            break
        for delimiter in ",;\t":
            if "query" in (cell.strip(' "').lower() for cell in line.split(delimiter)):
                return number + len(text) - len(text.lstrip("\n")), delimiter
    return None


def _of_csv(text: str, skipped: int, delimiter: str) -> Iterator[Statement]:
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


def _of_row(row: dict[str, str], line: int) -> Statement:
    calls, rows = (_number(row, name, whole=True) for name in ("calls", "rows"))
    times = [_number(row, name) for name in ("total_exec_time", "total_plan_time", "total_time")]
    known = [time for time in times if time is not None]
    return Statement(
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
