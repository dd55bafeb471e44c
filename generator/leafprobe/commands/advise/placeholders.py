"""Taking the placeholders of drivers and SQL generators for PostgreSQL's own."""

import re
from collections.abc import Sequence
from functools import cache

from leafprobe.commands.advise import mending
from leafprobe.sqltext import tokens
from leafprobe.sqltext.tokens import Token

_POSITIONAL = r"\?(?!\d)|%[sbt]\b"
_NAME = r"[\w.,:=^~#\ ]+"  # with its options
_PLACEHOLDER = re.compile(
    rf"""{_POSITIONAL} | \?\d+ | %\(\w+\)[sbt] | :'\w+' | [:@]\w+
    | sqlc\.(?:arg|narg|slice)\([\w'" ]+\)
    | [#$]\{{{_NAME}}} | \$(?:\({_NAME}\)|\[{_NAME}]|<{_NAME}>|/{_NAME}/) | \$\d+:\w+""",
    re.VERBOSE,
)
_FIRST = {"?", "%", ":", "@", "#", "$", "SQLC"}
_MOST_TOKENS = 24
# A value follows these. After any other word, `%`, `?`, `@` and `:` are PostgreSQL's own.
_BEFORE_A_VALUE = {
    *("SELECT", "WHERE", "AND", "OR", "NOT", "ON", "IN", "BETWEEN", "LIKE", "ILIKE", "LIMIT"),
    *("OFFSET", "CASE", "WHEN", "THEN", "ELSE", "FROM", "ZONE", "INTERVAL", "FIRST", "NEXT"),
    "ESCAPE",
}


def numbered(given: Sequence[Token]) -> list[Token]:
    """With a `$n` for each, which remembers how it was spelt."""
    found: list[Token] = []
    numbers: dict[object, int] = {}
    highest, place = mending.highest(given), 0
    while place < len(given):
        token = given[place]
        if token.word in ("%", "?") and given[place + 1 : place + 2] == [token._replace(gap="")]:
            found.append(token._replace(spelt=token.text * 2))  # a driver's way to write one
            place += 2
            continue
        may_be = token.word in _FIRST or token.kind == "parameter"
        length = (
            _length(given[place : place + _MOST_TOKENS]) if may_be and _expects(found, token) else 0
        )
        if not length:
            found.append(token)
            place += 1
            continue
        spelt = tokens.joined(given[place : (place := place + length)])
        number = numbers.setdefault(
            place if is_positional(spelt) else spelt, highest + len(numbers) + 1
        )
        value = Token("parameter", f"${number}", token.gap, spelt)
        # In a list, one placeholder may stand for many values.
        opening, more, closing = _around_a_list()
        if found[-1].word == "IN":
            found += opening, value, more, closing
        else:
            is_list = [t.word for t in (*found[-2:], *given[place : place + 1])] == ["IN", "(", ")"]
            found += [value, more] if is_list else [value]
    return found


def is_positional(spelt: str | None) -> bool:
    return bool(spelt and re.fullmatch(_POSITIONAL, spelt))


@cache
def _around_a_list() -> tuple[Token, ...]:
    return tuple(token._replace(spelt="") for token in tokens.of("(/*, ... */)"))


def _expects(before: Sequence[Token], token: Token) -> bool:
    """Whether a value comes next."""
    last = before[-1].word if before else ""
    if last == "[":
        return len(before) > 1 and before[-2].word == "ARRAY"
    if not token.gap and last + token.word in ("<@", "@@", "@?", "^@", "<%"):
        return False
    return last in _BEFORE_A_VALUE or (
        bool(last) and before[-1].kind == "mark" and last not in ")]"
    )


def _length(ahead: Sequence[Token]) -> int:
    """How many tokens a placeholder takes up."""
    if match := _PLACEHOLDER.match(tokens.joined(ahead)):
        ends = (n for n in range(1, len(ahead) + 1) if tokens.joined(ahead[:n]) == match[0])
        return next(ends, 0)
    return 0
