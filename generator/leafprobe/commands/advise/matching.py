"""The condition in a statement's text: the calls that it has, and whether one would prune.

A generic plan never prunes by the condition, so a call is judged by its text and by its place.
"""

import re
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass

from leafprobe.codegen import kinds
from leafprobe.codegen.stamps import Stamp
from leafprobe.commands.advise.conditions import FIRST_MARK
from leafprobe.commands.advise.visits import Visit
from leafprobe.database import Session
from leafprobe.explain import match
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.sqlfiles import template
from leafprobe.sqltext.tokens import Token

_TYPE = r"(?:::|AS) \w+(?: \. \w+| PRECISION| VARYING| WITH(?:OUT)? TIME ZONE)?"
_LISTS = ("SELECT", "RETURNING", "BY", "INTO", "SET")
_TESTS = ("FROM", "WHERE", "ON", "USING", "HAVING", "SELECT", "WITH")
_FOLDED = {"ARRAY", "CAST", "NULL", "COALESCE", "NULLIF"}


@dataclass(frozen=True)
class Call:
    function: Name
    stamp: Stamp
    arguments: Sequence[Sequence[Token]]
    start: int
    end: int

    def obstacle(
        self, session: Session, visit: Visit, text: str, immutable: Set[str]
    ) -> str | None:
        """Why it prunes nothing for this visit."""
        if why := match.obstacle(self.stamp):
            return why
        if not all(_is_constant(argument, immutable) for argument in self.arguments[1:]):
            return (
                "the planner does not know its id; compute that first, and pass it as a parameter"
            )
        if re.search(r"(TEXT|VARCHAR) \)? ?(::|AS) \w+ \[", _words(self.arguments[1])):
            return "its ids are cast from text; pass them as an array"
        if not visit.conditions.matched:
            return (
                "it does not filter the table, as under NOT or OR, or on the kept side of an "
                "outer join; add it to the WHERE with AND"
            )
        prefix = parse_identifier(self.stamp.config.prefix or "")
        judge = Name(self.function.schema, kinds.MATCH_DOUBT.function_name(prefix))
        ask = template("advise/doubt", function=judge)
        if why := session.transact(lambda: session.execute(ask, text), one_snapshot=True)[0].doubt:
            return str(why)
        # This follows `planning` in sql/readers/match.sql.j2.
        literal = any(token.kind in ("string", "number") for token in self.arguments[1])
        if literal and tokens.of(text)[0].word == "PREPARE":
            return "a prepared statement would keep the leaves of a literal id; pass a parameter"
        return None


def calls(given: Sequence[Token], conditions: Mapping[Name, Stamp]) -> dict[int, Call]:
    """By the number that marks each one in a plan."""
    found: list[Call] = []
    for place, token in enumerate(given[:-1]):
        if given[place + 1].word != "(" or (found and place < found[-1].end):
            continue
        start = place - 2 if place > 1 and given[place - 1].word == "." else place
        for name, stamp in conditions.items():
            if name.name == token.name and (start == place or name.schema == given[start].name):
                arguments, end = _arguments(given, place + 2)
                if len(arguments) > 1 and all(t.name or t.word in (".", "*") for t in arguments[0]):
                    found.append(Call(name, stamp, arguments, start, end))
                break
    return dict(enumerate(found, FIRST_MARK))


def marked(given: Sequence[Token], found: Mapping[int, Call]) -> list[Token]:
    """Each call gets a test beside it, which shows where the planner has put it."""
    result = list(given)
    for number, call in reversed(list(found.items())):
        column = f"({tokens.joined(call.arguments[0])}).{call.stamp.config.id}"
        result[call.end : call.end] = tokens.of(f" AND pg_catalog.num_nulls({column}) <> {number})")
        result[call.start : call.start] = tokens.of(" (")
    return result


def tests_key(given: Sequence[Token], keys: Collection[str]) -> bool:
    """Whether the condition would prune nothing. No less strict than match/doubt.sql.j2."""
    depth, list_depth = 0, None
    for place, token in enumerate(given):
        depth += (token.word == "(") - (token.word == ")")
        if token.word in _LISTS and not (token.word == "SELECT" and place):
            list_depth = depth
        elif token.word in _TESTS or (list_depth is not None and not 0 <= depth - list_depth <= 1):
            list_depth = None
        if token.word == "NATURAL" or (token.name in keys and list_depth is None):
            return True
    return False


def _arguments(given: Sequence[Token], start: int) -> tuple[list[Sequence[Token]], int]:
    found, depth = [], 0
    for place, token in enumerate(given[start:], start):
        depth += (token.word in ("(", "[")) - (token.word in (")", "]"))
        if depth < 0 or (not depth and token.word == ","):
            named = [t.word for t in given[start + 1 : start + 3]] == ["=", ">"]
            found.append(given[start + 3 * named : place])
            start = place + 1
        if depth < 0:
            return found, start
    return [], start


def _words(given: Sequence[Token]) -> str:
    """Without the contents of strings and quoted names."""
    hidden = {"string": "'", "quoted": "NAME"}
    return " ".join(hidden.get(token.kind) or token.text.upper() for token in given)


def _is_constant(argument: Sequence[Token], immutable: Set[str]) -> bool:
    """Any other name is a column, a subquery, or a function that the planner does not run."""
    rest = re.sub(rf"{_TYPE}|\w+ '|\w+ \. (?=\w+ \()", "", _words(argument))
    names = re.findall(r"\b([^\W\d]\w*)( \()?", rest)
    return all(name in _FOLDED or (called and name.lower() in immutable) for name, called in names)
