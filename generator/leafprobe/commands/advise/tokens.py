"""A statement's tokens. They serve to split, mend and show it, and never to judge it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from leafprobe.database.dsn import holds_password
from leafprobe.sqltext.names import parse_identifier

_TOKEN = re.compile(
    r"""(?P<space>\s++|--[^\n\r]*+)|(?P<comment>/\*)
    |(?P<string>[eE]'(?:[^'\\]++|\\.|'')*+'(?:\s*?\n\s*+'(?:[^'\\]++|\\.|'')*+')*+
        |'(?:[^']++|'')*+'|(?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?P=tag))
    |(?P<quoted>"(?:[^"]++|"")++")
    |(?P<unclosed>(?:[eE]?'|"|\$(?:[^\W\d]\w*+)?\$).*)
    |(?P<parameter>\$[0-9]{1,5}+)|(?P<word>[^\W\d][\w$]*+)|(?P<number>\d\w*+)
    |(?P<psql>\\[^\n\r]*+)|(?P<mark>::|.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_SQUASHED = "/*, ... */"  # what PostgreSQL 18 leaves of a list, after its first element


class Token(NamedTuple):
    kind: str
    text: str
    spaced: bool = True  # whether anything parted it from the one before

    @property
    def word(self) -> str:
        """A keyword in capitals, or a mark as it is."""
        return self.text.upper() if self.kind in ("word", "mark") else ""

    @property
    def name(self) -> str | None:
        if self.kind == "word" and self.text.isascii():
            return self.text.lower()[:63]
        usable = self.kind in ("word", "quoted") and "\0" not in self.text
        return parse_identifier(self.text) if usable else None


def scan(text: str) -> Iterator[tuple[int, Token]]:
    """Each token and where it starts, without the comments."""
    place, spaced = 0, False
    while match := _TOKEN.match(text, place):
        start, place, kind = match.start(), match.end(), str(match.lastgroup)
        if kind == "comment":
            end = _end_of_comment(text, start)
            place = end or len(text)
            kind = "unclosed" if not end else "more" if text[start:end] == _SQUASHED else "space"
        if kind != "space":
            yield start, Token(kind, text[start:place], spaced)
        spaced = kind == "space"


def of(text: str) -> list[Token]:
    return [token for _, token in scan(text)]


def joined(tokens: Iterable[Token]) -> str:
    return "".join(" " * token.spaced + token.text for token in tokens).lstrip()


def shown(tokens: Iterable[Token]) -> str:
    """On one line, with no string's content, as that may be a password."""

    def discreet(token: Token) -> Token:
        secret = token.kind == "quoted" and holds_password(token.text)
        hidden = secret or token.kind in ("string", "unclosed", "psql")
        return token._replace(text="'...'") if hidden else token

    return printable(joined(map(discreet, tokens)))


def printable(text: str) -> str:
    """Without anything that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def _end_of_comment(text: str, start: int) -> int | None:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return None
