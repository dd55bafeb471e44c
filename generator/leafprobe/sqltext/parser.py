"""PostgreSQL's own scanner and parser. No other module knows the library that wraps them.

It is imported on first use, which a worker's start-up must not pay for.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

_WINDOW = 8192  # characters to scan at a time
_LONGEST = 100_000  # to parse: the library recurses, and has no limit of its own
# Pasted text can hold these by mistake. To the server, all that is not ASCII is a letter.
_SPACES = re.compile(r"[^\S\x00-\x7f]|[\u200b\ufeff]")
_LETTERS = re.compile(r"[^\x01-\x7f]")
_KINDS = {
    **dict.fromkeys(("SCONST", "USCONST", "BCONST", "XCONST"), "string"),
    **dict.fromkeys(("ICONST", "FCONST"), "number"),
    **dict.fromkeys(("SQL_COMMENT", "C_COMMENT"), "comment"),
    **dict.fromkeys(("IDENT", "UIDENT"), "word"),
    "PARAM": "parameter",
    "TYPECAST": "cast",
}
_POSITIONS = ("location", "_start", "_end", "stmt_len")

TokenSpan = tuple[str, int, int]


@dataclass(frozen=True, eq=False)
class Node:
    """Of a parse tree, with PostgreSQL's names. A field that is not set reads as an empty tuple."""

    kind: str
    values: Mapping[str, Any]
    offset: int | None  # of one of its tokens, in bytes

    def __getattr__(self, name: str) -> Any:
        return self.values.get(name, ())

    def walk(self) -> Iterator["Node"]:
        yield self
        for value in self.values.values():
            for child in value if isinstance(value, tuple) else (value,):
                if isinstance(child, Node):
                    yield from child.walk()

    def __repr__(self) -> str:
        """The same wherever it stands in a text."""
        return f"{self.kind}{self.values}"


def spans(text: str) -> Iterator[TokenSpan]:
    """Each token's kind, start and end. A psql command is one token, and so is what is unclosed."""
    text, place, size = _ascii(text), 0, _WINDOW
    while place < len(text):
        is_last = place + size >= len(text)
        found, failed_at = _scan(text[place : place + size])
        # The last ones may go on past the window.
        for kind, start, end in found if is_last or failed_at is not None else found[:-2]:
            if text[place + start] == "\\":
                line_end = text.find("\n", place + start) % (len(text) + 1)
                yield "psql", place + start, line_end
                place, size = line_end, _WINDOW
                break
            yield kind, place + start, place + end
        else:
            if is_last and failed_at is None:
                return
            if step := (found[-2][1] if found[2:] else 0) if failed_at is None else failed_at:
                place, size = place + step, _WINDOW
            elif junk := re.compile(r'\$?[\d.]+\w+|""').match(text, place):
                yield "number", place, (place := junk.end())
            elif is_last:
                yield "unclosed", place, len(text)
                return
            else:
                size *= 4


def judge(text: str) -> Literal["whole", "unfinished", "wrong"]:
    import postgast

    try:
        postgast.split(_ascii(text))
    except postgast.PgQueryError as error:
        return "unfinished" if error.cursorpos > len(text) else "wrong"
    return "whole"


def parse(text: str) -> Node | None:
    """One statement, or None if it is not valid, or is too long or too deep."""
    import postgast
    from google.protobuf.message import DecodeError

    try:
        found = postgast.parse(text).stmts if len(text) <= _LONGEST else []
    except (postgast.PgQueryError, DecodeError):
        return None
    return _node(found[0].stmt) if len(found) == 1 else None


def _ascii(text: str) -> str:
    """The library counts bytes, and stops at a NUL."""
    return _LETTERS.sub("_", _SPACES.sub(" ", text))


def _scan(text: str) -> tuple[list[TokenSpan], int | None]:
    """The tokens up to the first that cannot be read, and where that starts."""
    import postgast

    try:
        tokens = postgast.scan(text).tokens
    except postgast.PgQueryError as error:
        found, earlier = _scan(text[: min(max(error.cursorpos - 1, 0), len(text) - 1)])
        return found, max(error.cursorpos - 1, 0) if earlier is None else earlier
    kinds = _kinds()
    return [
        ("word" if t.keyword_kind else kinds.get(t.token, "mark"), t.start, t.end) for t in tokens
    ], None


@cache
def _kinds() -> dict[int, str]:
    from postgast.pg_query_pb2 import Token

    return {Token.Value(name): kind for name, kind in _KINDS.items()}


def _node(message: Any) -> Node | None:
    if message.DESCRIPTOR.name == "Node":
        return next((_node(inner) for _, inner in message.ListFields()), None)
    fields, offset = {}, None
    for field, value in message.ListFields():
        if field.name.endswith(_POSITIONS):
            offset = value if field.name == "location" and value >= 0 else offset
        elif field.message_type:
            is_one = hasattr(value, "DESCRIPTOR")
            fields[field.name] = _node(value) if is_one else tuple(map(_node, value))
        else:
            fields[field.name] = (
                field.enum_type.values_by_number[value].name if field.enum_type else value
            )
    return Node(message.DESCRIPTOR.name, fields, offset)
