"""The tokens of SQL text, divided as the server divides them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from leafprobe.sqltext.names import parse_identifier

# To the server, all that is not ASCII is a letter. Pasted text can hold such spaces by mistake.
_SPACES = r"\s\u200b\ufeff"
_LETTER = rf"(?:[A-Za-z_]|[^\x00-\x7f{_SPACES}])"
_TAG = r"\$(?![0-9])(?:\w|[^\x00-\x7f])*+\$"
_ESCAPED = r"'(?:[^'\\]++|\\.|'')*+'"
_LINE_BREAK = r"[ \t\f]*+(?:--[^\n\r]*+)?[\n\r](?:\s|--[^\n\r]*+)*"
_TOKEN = re.compile(
    rf"""[{_SPACES}]*+(?:(?P<remark>--[^\n\r]*+)|(?P<comment>/\*)
    |(?P<string>[eE]{_ESCAPED}(?:{_LINE_BREAK}{_ESCAPED})*|'(?:[^']++|'')*+'
        |(?P<tag>{_TAG}).*?(?P=tag))
    |(?P<quoted>"(?:[^"]++|"")++")
    |(?P<unclosed>(?:[eE]?'|"|{_TAG}).*)
    |(?P<parameter>\$[0-9]{{1,5}}+)|(?P<word>{_LETTER}(?:[\w$]++|{_LETTER})*+)|(?P<number>\d\w*+)
    |(?P<psql>\\[^\n\r]*+)|(?P<mark>::|.))""",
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


def spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Each token's kind, start and end, without the comments. It is quicker than `scan`."""
    place = 0
    while match := _TOKEN.match(text, place):
        kind = str(match.lastgroup)
        start, place = match.span(kind)
        if kind == "comment":
            end = _end_of_comment(text, start)
            place = end or len(text)
            kind = "unclosed" if not end else "more" if text[start:end] == _SQUASHED else kind
        if kind not in ("comment", "remark"):
            yield kind, start, place


def scan(text: str) -> Iterator[tuple[int, Token]]:
    """Each token and where it starts."""
    last = 0
    for kind, start, end in spans(text):
        yield start, Token(kind, text[start:end], start > last)
        last = end


def of(text: str) -> list[Token]:
    return [token for _, token in scan(text)]


def joined(tokens: Iterable[Token]) -> str:
    return "".join(" " * token.spaced + token.text for token in tokens).lstrip()


def _end_of_comment(text: str, start: int) -> int | None:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return None
