"""Telling a statement's own words from what is quoted in it."""

from collections.abc import Sequence
from functools import lru_cache

from psycopg import sql

from leafprobe.sqltext import tokens

# Stands for what follows a misread quote, as with standard_conforming_strings off.
UNREADABLE = "?"


@lru_cache(maxsize=1)  # a migration asks several times about each text, which can be long
def words(text: str) -> list[list[str]]:
    """The bare words of each statement, in capitals."""
    found: list[list[str]] = [[]]
    for kind, start, end in tokens.spans(text):
        if kind == "word":
            found[-1].append(text[start:end].upper())
        elif text[start] == ";":
            found.append([])
        elif kind in ("unclosed", "psql"):
            found.append([UNREADABLE])
    return [statement for statement in found if statement]


def split(text: str) -> list[str]:
    ends = [end for _, start, end in tokens.spans(text) if text[start] == ";"]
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
