"""SQL text as a list of tokens, which can be changed and joined again."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from leafprobe.sqltext import parser
from leafprobe.sqltext.names import parse_identifier

_SQUASHED = "/*, ... */"  # what PostgreSQL 18 leaves of a list, after its first element


class Token(NamedTuple):
    kind: str
    text: str
    gap: str = " "  # the white space before it
    spelt: str | None = None  # as the user has it, if that is not SQL

    @property
    def word(self) -> str:
        """A keyword in capitals, or a mark as it is."""
        return self.text.upper() if self.kind in ("word", "mark") else ""

    @property
    def name(self) -> str | None:
        if self.kind == "word" and self.text.isascii():
            return self.text.lower()[:63]
        usable = self.kind in ("word", "quoted") and "\0" not in self.text
        return parse_identifier(self.text) if usable and self.text[1:3] != '&"' else None


def spans(text: str) -> Iterator[parser.Span]:
    """Without the comments. An operator comes apart, as a placeholder may be stuck to it."""
    for kind, start, end in parser.spans(text):
        if kind == "mark":
            yield from ((kind, place, place + 1) for place in range(start, end))
        elif kind == "comment":
            if text[start:end] == _SQUASHED:
                yield "more", start, end
        else:
            is_quoted = kind == "word" and text[end - 1] == '"'
            yield "mark" if kind == "cast" else "quoted" if is_quoted else kind, start, end


def scan(text: str) -> Iterator[tuple[int, Token]]:
    """Each token and where it starts."""
    last = 0
    for kind, start, end in spans(text):
        gap = text[last:start]
        if gap.strip(" \t\r\n"):
            indent = gap.rpartition("\n")[2]
            gap = "\n" + indent * indent.isspace() if "\n" in gap else " "
        yield start, Token(kind, text[start:end], gap)
        last = end


def of(text: str) -> list[Token]:
    return [token for _, token in scan(text)]


def statements(scanned: Iterable[tuple[int, Token]]) -> Iterator[list[tuple[int, Token]]]:
    """Each with its semicolon. One inside a BEGIN ATOMIC, or in a rule's brackets, ends nothing."""
    own: list[tuple[int, Token]] = []
    depth, last = 0, ""
    for start, token in scanned:
        word = token.word
        if token.kind == "psql" and own:
            yield own
            own = []
        own.append((start, token))
        if own[0][1].word == "CREATE":
            depth += word == "(" or (last, word) == ("BEGIN", "ATOMIC")
            depth -= word == ")" or (word == "END" and last in (";", "ATOMIC"))
        if token.kind == "psql" or (word == ";" and depth <= 0):
            yield own
            own, depth = [], 0
        last = word
    if own:
        yield own


def joined(tokens: Iterable[Token]) -> str:
    """On one line."""
    return "".join(" " + token.text if token.gap else token.text for token in tokens).lstrip()
