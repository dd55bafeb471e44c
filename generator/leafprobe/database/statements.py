"""Telling a statement's own words from what is quoted in it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from psycopg import sql

from leafprobe.sqltext import tokens
from leafprobe.sqltext.tokens import Token

# Stands for what follows a misread quote, as with standard_conforming_strings off.
UNREADABLE = "?"


@lru_cache(maxsize=1)  # a migration asks several times about each text, which can be long
def words(text: str) -> list[list[str]]:
    """The bare words of each statement, in capitals."""
    found = (_words(token for _, token in own) for own in tokens.statements(tokens.scan(text)))
    return [statement for statement in found if statement]


def _words(statement: Iterable[Token]) -> list[str]:
    found = []
    for token in statement:
        if token.kind in ("unclosed", "psql"):
            return [UNREADABLE]
        if token.kind == "word":
            found.append(token.word)
    return found


def split(text: str) -> list[str]:
    last = (own[-1] for own in tokens.statements(tokens.scan(text)))
    ends = [start + 1 for start, token in last if token.word == ";"]
    pieces = (text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [piece for piece in pieces if words(piece)]


def with_values(text: str, values: Sequence[object]) -> str:
    """Each `$n` becomes a quoted constant, which all drivers send alike."""
    pieces, place = [], 0
    for kind, start, end in tokens.spans(text) if values else ():
        if kind == "parameter":
            constant = sql.Literal(values[int(text[start + 1 : end]) - 1]).as_string(None)
            pieces.append(f"{text[place:start]}({constant})")
            place = end
    return "".join(pieces) + text[place:]
