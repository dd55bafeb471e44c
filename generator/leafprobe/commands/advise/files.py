"""Statements from a file: SQL, or a CSV export of pg_stat_statements."""

import csv
import io
import math
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, TypeVar

import webencodings

from leafprobe.commands.advise import mending, placeholders
from leafprobe.commands.advise.statements import Statement
from leafprobe.database import Deadline
from leafprobe.database.dsn import holds_password
from leafprobe.errors import ConfigError, DeadlineError
from leafprobe.sqltext import parser, tokens
from leafprobe.sqltext.tokens import Token

_T = TypeVar("_T")

_MOST_MEGABYTES = 64
_MOST_STATEMENTS = 50_000
_MOST_TOKENS = 2_000_000  # of all statements together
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


def read(path: str | os.PathLike[str], deadline: Deadline) -> list[Statement]:
    """`-` stands for standard input."""
    name = os.fspath(path)
    # os.path.exists, because Path.exists raises on a name that is too long.
    if holds_password(name) and not os.path.exists(name):  # noqa: PTH110
        raise ConfigError("a connection string was given in place of the file", "it comes first")
    try:
        text = _text(name, deadline)
        found = list(
            _at_most(_statements(text, deadline), _MOST_STATEMENTS, "statements", deadline)
        )
        if long := next((each for each in found if len(each.text or "") > _LONGEST), None):
            raise ConfigError(
                f"the statement on line {long.line} is over 1 MB long", "leave it out"
            )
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


def _at_most(items: Iterable[_T], most: int, what: str, deadline: Deadline) -> Iterator[_T]:
    for count, item in enumerate(items):
        if count >= most:
            raise ConfigError(f"it has over {most:,} {what}", "keep the costliest part")
        if not count % 100:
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
        text: str | None = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise ConfigError("it is not UTF-8", "save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _statements(text: str, deadline: Deadline) -> Iterator[Statement]:
    if header := _header(text[:_HEAD]):
        return _of_csv(text, *header)
    if _LOG_LINE.search(text, 0, _HEAD) and not _is_sql(text[:_HEAD]):
        return _of_log(text, deadline)
    if _OTHER_LOG.search(text, 0, _HEAD) and not _is_sql(text[:_HEAD]):
        raise ConfigError(
            "it is a server's log in CSV or JSON",
            "give one that log_destination = stderr has written, or use pg_stat_statements",
        )
    return _of_sql(_COPIED.sub(lambda copy: copy[1] + "\n" * copy[0].count("\n"), text), deadline)


def _is_sql(head: str) -> bool:
    return mending.is_plannable(tokens.of(head))


def _of_log(text: str, deadline: Deadline) -> Iterator[Statement]:
    line, counted = 1, 0
    lines, calls = dict[str, int](), Counter[str]()
    for entry in _LOGGED.finditer(text):
        line, counted = line + text.count("\n", counted, entry.start()), entry.start()
        lines.setdefault(entry[1], line)
        calls[entry[1]] += 1
    for logged, line in lines.items():
        with suppress(ConfigError):  # the server may have cut it short
            for statement in _of_sql(logged.replace("\n\t", "\n"), deadline):
                yield replace(statement, line=line, calls=calls[logged])
    if not lines:
        raise ConfigError(
            "it is a server's log, and has no statements",
            "set log_min_duration_statement = 0 for a while, or use pg_stat_statements",
        )


def _of_sql(text: str, deadline: Deadline) -> Iterator[Statement]:
    line, counted = 1, 0
    for own in tokens.statements(
        _at_most(tokens.scan(text), _MOST_TOKENS, "words and marks", deadline)
    ):
        last, token = own[-1]
        if token.kind == "unclosed":
            line += text.count("\n", counted, last)
            raise ConfigError(f"line {line} opens a quote or a comment that is never closed")
        if token.word == ";" or token.kind == "psql":
            own.pop()
        for piece in _by_lines(own, deadline) if own else ():
            (start, _), (last, token) = piece[0], piece[-1]
            line, counted = line + text.count("\n", counted, start), start
            source = text[start : last + len(token.text)]
            yield Statement(_as_sql(piece), line=line, source=source)


def _as_sql(piece: Sequence[tuple[int, Token]]) -> str:
    return tokens.joined(placeholders.numbered([token for _, token in piece]))


def _by_lines(
    own: list[tuple[int, Token]], deadline: Deadline
) -> Iterator[list[tuple[int, Token]]]:
    """A line starts a statement if the one before cannot take it in."""
    depths = accumulate((token.word == "(") - (token.word == ")") for _, token in own)
    pairs = enumerate(zip(own, depths, strict=True))
    starts = [
        n for n, ((_, t), depth) in pairs if n and not depth and t.word in _VERBS and "\n" in t.gap
    ]
    start = 0
    if starts and parser.judge(_as_sql(own)) != "whole":
        for cut, end in _in_time(pairwise([*starts, len(own)]), deadline):
            before, both = (parser.judge(_as_sql(own[start:n])) for n in (cut, end))
            # What the parser cannot read may still be a statement that goes on.
            goes_on = before == "wrong" and own[cut][1].word == "SET"
            if before != "unfinished" and both == "wrong" and not goes_on:
                yield own[start:cut]
                start = cut
    yield own[start:]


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
