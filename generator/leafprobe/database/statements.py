"""Telling a statement's own words from what is quoted in it."""

import re
from collections.abc import Sequence

from psycopg import sql

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*+|/\*.*?\*/)
    |[eE]'(?:[^'\\]++|\\.|'')*+'|'[^']*+'|"[^"]*+"
    |(?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?P=tag)
    |\$(?P<parameter>\d++)|(?P<word>\w[\w$]*+)|(?P<end>;)""",
    re.VERBOSE | re.DOTALL,
)


def words(text: str) -> list[list[str]]:
    """The bare words of each statement, in capitals."""
    found: list[list[str]] = [[]]
    for token in _TOKEN.finditer(text):
        if token["end"]:
            found.append([])
        elif token["word"]:
            found[-1].append(token["word"].upper())
    return [statement for statement in found if statement]


def split(text: str) -> list[str]:
    ends = [token.end() for token in _TOKEN.finditer(text) if token["end"]]
    pieces = (text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [piece for piece in pieces if words(piece)]


def with_values(text: str, values: Sequence[object]) -> str:
    """Each `$n` becomes a quoted constant, which all drivers send alike."""

    def constant(token: re.Match[str]) -> str:
        if not token["parameter"]:
            return token[0]
        return f"({sql.Literal(values[int(token['parameter']) - 1]).as_string(None)})"

    return _TOKEN.sub(constant, text) if values else text
