"""A statement's locking clauses. A plan shows neither their modes nor the tables that they lock."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

from leafprobe.sqltext import tokens
from leafprobe.sqltext.tokens import Token

# Matched against one character a token.
_LETTERS = {"FOR": "F", "NO": "N", "KEY": "K", "UPDATE": "U", "SHARE": "S", "OF": "O"}
_LETTERS |= {"NOWAIT": "W", "SKIP": "P", "LOCKED": "L", ",": ","}
_CLAUSE = re.compile(r"F(?P<mode>NKU|U|KS|S)(?:O(?P<of>.(?:,.)*))?(?P<wait>W|PL)?")
_ARGUMENTS = {
    "NKU": "p_mode => 'no key update'",
    "S": "p_mode => 'share'",
    "KS": "p_mode => 'key share'",
    "W": "p_wait => 'nowait'",
    "PL": "p_wait => 'skip locked'",
}


@dataclass(frozen=True)
class _Clause:
    arguments: str
    of: frozenset[str | None]
    query: Sequence[Token]  # the one that it ends


def arguments(text: str, table: str, views: Set[str]) -> set[str]:
    """P_lock's arguments for each clause that may lock the table. Empty if it is not locked.

    `views` are the other names through which a statement could reach the table.
    """
    given, ways = tokens.of(text), {table, *views}
    clauses = list(_clauses(given))
    found = {
        clause.arguments
        for clause in clauses
        if _names(clause.query, ways) and (not clause.of or clause.of & _aliases(clause, ways))
    }
    # The clause may be inside a view.
    return found or ({""} if not clauses or _names(given, views) else set())


def _clauses(given: Sequence[Token]) -> Iterator[_Clause]:
    for match in _CLAUSE.finditer("".join(_LETTERS.get(token.word, "?") for token in given)):
        yield _Clause(
            ", ".join(
                _ARGUMENTS[part] for part in match.group("mode", "wait") if part in _ARGUMENTS
            ),
            frozenset(token.name for token in given[slice(*match.span("of"), 2)]),
            _query_before(given, match.start()),
        )


def _query_before(given: Sequence[Token], end: int) -> Sequence[Token]:
    depth = 0
    for place in reversed(range(end)):
        depth += {")": 1, "(": -1}.get(given[place].word, 0)
        if depth < 0:
            return given[place:end]
    return given[:end]


def _names(given: Sequence[Token], names: Set[str]) -> bool:
    return any(token.name in names for token in given)


def _aliases(clause: _Clause, ways: Set[str]) -> set[str | None]:
    """What OF may call the table: a name, its alias, or that of a sub-select."""
    query = (token for token in clause.query if token.word not in ("AS", "*"))
    return {*ways, *(b.name for a, b in pairwise(query) if a.name in ways or a.word == ")")}
