"""SQL text as tokens and statements, in which its own words stand apart from what is quoted."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from psycopg import sql

from leafprobe.errors import ConfigError
from leafprobe.sqltext import parser
from leafprobe.sqltext.names import parse_identifier

_SQUASHED = "/*, ... */"  # what PostgreSQL 18 leaves of a list, after its first element
# Stands for what follows a misread quote, as with standard_conforming_strings off.
UNREADABLE = "?"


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


def _spans(text: str) -> Iterator[parser.TokenSpan]:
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
    for kind, start, end in _spans(text):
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


@lru_cache(maxsize=1)  # a migration asks several times about each text, which can be long
def words(text: str) -> list[list[str]]:
    """The bare words of each statement, in capitals."""
    found = (_words(token for _, token in own) for own in statements(scan(text)))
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
    last = (own[-1] for own in statements(scan(text)))
    ends = [start + 1 for start, token in last if token.word == ";"]
    pieces = (text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [piece for piece in pieces if words(piece)]


def with_values(text: str, values: Sequence[object]) -> str:
    """Each `$n` becomes a quoted constant, which all drivers send alike."""
    pieces, place = [], 0
    for kind, start, end in _spans(text) if values else ():
        if kind == "parameter":
            constant = sql.Literal(values[int(text[start + 1 : end]) - 1]).as_string(None)
            pieces.append(f"{text[place:start]}({constant})")
            place = end
    return "".join(pieces) + text[place:]


def check_fragment(text: str) -> None:
    """The server gets it as one statement in any case. This gives the clearer message."""
    hint = "write one piece of SQL, with nothing before or after it"
    if not text.strip():
        raise ConfigError("is empty", hint)
    if "\0" in text:
        raise ConfigError(f"{text!r} holds a NUL", hint)
    depth = 0
    for token in of(text):
        if token.kind in ("unclosed", "psql"):
            raise ConfigError(
                f"{text!r} has a backslash, or a quote or a comment that is not closed", hint
            )
        if token.word == ";":
            raise ConfigError(f"{text!r} holds a semicolon", hint)
        depth += (token.word == "(") - (token.word == ")")
        if depth < 0:
            break
    if depth:
        raise ConfigError(f"{text!r} has unbalanced parentheses", hint)
