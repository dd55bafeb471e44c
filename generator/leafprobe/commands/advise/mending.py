"""Making a recorded text fit to prepare.

pg_stat_statements puts `$n` for every constant, also where the grammar allows no parameter, and
it does not record their types. The server's errors say where to mend.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import psycopg
from psycopg import errors

from leafprobe.sqltext import tokens
from leafprobe.sqltext.tokens import Token

_PLANNABLE = {"SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "TABLE", "VALUES"}
_UNITS = {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND", "TO"}
_LONG_TYPES = re.compile(
    r"(TIME(STAMP)?( \( \))? WITH(OUT)? TIME ZONE|DOUBLE PRECISION|(CHARACTER|BIT) VARYING"
    r"|\S+ \( (, )?\)|\S+ \. \S+|\S+)$"
)
# No numeric and no float: one of those beside an integer column would cast the column.
_GUESSES = ("integer", "interval", "text", "timestamptz", "uuid", "bool", "uuid[]", "bigint[]")
_OF_TYPES = (errors.AmbiguousFunction, errors.UndefinedFunction, errors.DatatypeMismatch)
_NEAREST = 3


@dataclass(frozen=True)
class Draft:
    tokens: Sequence[Token]
    types: Mapping[int, str] = field(default_factory=dict)  # by parameter; others are inferred

    @classmethod
    def of(cls, given: Sequence[Token]) -> "Draft":
        found: list[Token] = []
        number = highest(given)
        for token in given:
            if token.kind == "more":
                number += 1
                found += tokens.of(f", ${number}")
            elif token.kind == "parameter" and [t.word for t in found[-2:]] == ["EXTRACT", "("]:
                found.append(Token("string", "'epoch'"))
            else:
                found.append(token)
        return cls(found)

    @property
    def declared(self) -> list[str]:
        """A parameter that no longer occurs needs a type too."""
        used = {_number(token) for token in self.tokens}
        return [
            self.types.get(n, "unknown" if n in used else "text")
            for n in range(1, highest(self.tokens) + 1)
        ]

    def place(self, offset: int) -> int:
        """Which token is at this offset of the joined text."""
        lengths = (len(t.text) + bool(t.gap and n) for n, t in enumerate(self.tokens))
        ends = enumerate(accumulate(lengths))
        return next((n for n, end in ends if end > offset), len(self.tokens) - 1)

    def mended(self, error: psycopg.Error, place: int | None) -> "Draft | None":
        """For an error that has one remedy."""
        if isinstance(error, errors.IndeterminateDatatype):
            named = re.search(r"\$(\d+)", error.diag.message_primary or "")
            return self.typed({int(named[1]): "text"}) if named else None
        if isinstance(error, errors.GroupingError | errors.InvalidColumnReference):
            return self._with_twins_joined()
        if place is None or self.tokens[place].kind != "parameter":
            return None
        if isinstance(error, errors.SyntaxError):
            return self._with_cast(place)
        if isinstance(error, errors.AmbiguousParameter):
            own = Token("parameter", f"${highest(self.tokens) + 1}")
            return replace(self, tokens=[*self.tokens[:place], own, *self.tokens[place + 1 :]])
        return None

    def guesses(self, error: psycopg.Error, place: int | None) -> Iterator["Draft"]:
        """Types for the parameters around an operator or a function that the server cannot find."""
        if place is None or not isinstance(error, _OF_TYPES):
            return
        spots = [(n, _number(t)) for n, t in enumerate(self.tokens) if t.kind == "parameter"]
        spots.sort(key=lambda spot: (spot[0] - place) * (1 if spot[0] >= place else -3))
        near = [number for _, number in spots if number not in self.types][:_NEAREST]
        groups = [[number] for number in near] + [near[:n] for n in range(2, len(near) + 1)]
        for group in groups:
            for guess in _GUESSES:
                yield self.typed(dict.fromkeys(group, guess))

    def is_further(self, place: int | None, before: "Draft", former: int | None) -> bool:
        """Whether an error at `place` lies past the `former` one, and is not the guess's doing."""
        if place is None or place <= (former or 0):
            return False
        guessed = self.types.keys() - before.types.keys()
        return guessed.isdisjoint(map(_number, self.tokens[place - 1 : place + 2]))

    def typed(self, types: Mapping[int, str]) -> "Draft":
        return replace(self, types={**self.types, **types})

    def _with_cast(self, place: int) -> "Draft | None":
        """`interval $1 day` becomes `CAST($1 AS interval)`."""
        before = [n for n in range(max(0, place - 8), place) if self.tokens[n].kind != "number"]
        named = _LONG_TYPES.search(" ".join(self.tokens[n].word or "?" for n in before))
        if not named or self.tokens[start := before[-len(named[0].split())]].name is None:
            return None
        end = place + 1
        while end < len(self.tokens) and self.tokens[end].word in _UNITS:
            end += 1
        cast = f" CAST({self.tokens[place].text} AS {tokens.joined(self.tokens[start:place])})"
        return replace(self, tokens=[*self.tokens[:start], *tokens.of(cast), *self.tokens[end:]])

    def _with_twins_joined(self) -> "Draft":
        """GROUP BY repeats an expression, whose constant is kept there or has another number."""

        def setting(place: int) -> tuple[str, ...]:
            return tuple(t.text.lower() for t in self.tokens[max(0, place - 2) : place])

        first: dict[tuple[str, ...], Token] = {}
        for kinds in ("string", "number"), ("parameter",):
            for place, token in enumerate(self.tokens):
                if token.kind in kinds:
                    first.setdefault(setting(place), token)
        found = [
            first[setting(place)]._replace(gap=" ") if token.kind == "parameter" else token
            for place, token in enumerate(self.tokens)
        ]
        return replace(self, tokens=found)


def is_plannable(given: Sequence[Token]) -> bool:
    return next((token.word for token in given if token.word != "("), "") in _PLANNABLE


def body(given: Sequence[Token]) -> Sequence[Token]:
    """What can be planned: the statement, or the query that it wraps, or nothing."""
    words = [token.word for token in given]
    opener = {"PREPARE": "AS", "DECLARE": "FOR"}.get(words[0] if words else "")
    end = len(words) - (words[-1:] == [";"])
    if words[:1] == ["CREATE"] and "TABLE" in words[1:4]:
        opener = "AS"
        end -= 2 * (words[end - 2 : end] == ["WITH", "DATA"])
        if words[end - 3 : end] == ["WITH", "NO", "DATA"]:
            return ()
    outer = _outer_words(words)
    start = outer.index(opener) + 1 if opener and opener in outer else 0
    if words[:2] == ["COPY", "("] and "TO" in outer:
        start, end = 2, outer.index("TO") - 1
    found = given[start:end]
    return _without_into(found) if is_plannable(found) else ()


def is_wrapped(given: Sequence[Token]) -> bool:
    return len(body(given)) < len(given) - (given[-1].word == ";")


def _outer_words(words: Sequence[str]) -> list[str]:
    """With a blank for each one that is in parentheses."""
    depths = accumulate((word == "(") - (word == ")") for word in words)
    return ["" if depth else word for word, depth in zip(words, depths, strict=True)]


def _without_into(given: Sequence[Token]) -> Sequence[Token]:
    """SELECT INTO gets no generic plan, so the NULLs for its values would leave no scan."""
    outer = _outer_words([token.word for token in given])
    into = outer.index("INTO") if "INTO" in outer else 0
    if "SELECT" in outer[:into] and outer[into - 1] not in ("AS", ".") and "FROM" in outer[into:]:
        return [*given[:into], *given[outer.index("FROM", into) :]]
    return given


def outline(given: Sequence[Token]) -> str:
    """Equal for texts that differ only in their parameters' numbers and their lists' lengths."""
    text = " ".join("\0" if token.kind == "parameter" else token.text for token in given)
    return re.sub(r"((?:\b[Ii][Nn] \(|ARRAY \[) (\0(?: :: \w+)?) , )(?:\2 , )+", r"\1", text)


def highest(given: Sequence[Token]) -> int:
    return max(map(_number, given), default=0)


def _number(token: Token) -> int:
    return int(token.text[1:]) if token.kind == "parameter" else 0
