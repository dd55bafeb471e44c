"""A statement's text, as tokens: its placeholders, the query in it, and what may be printed."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from leafprobe.database.dsn import holds_password
from leafprobe.sqltext import tokens
from leafprobe.sqltext.tokens import Token

_PLANNABLE = {"SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "TABLE", "VALUES"}
_LISTS = ("SELECT", "RETURNING", "BY", "INTO", "SET")
_TESTS = ("FROM", "WHERE", "ON", "USING", "HAVING", "SELECT", "WITH")

# The placeholders of drivers and SQL generators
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
# What a driver puts around a placeholder that stands for a list
_OPENING, _CLOSING = Token("mark", "(", "", spelt=""), Token("mark", ")", "", spelt="")
_MORE = Token("more", "/*, ... */", "", spelt="")

HIDDEN = "'...'"
# A word or two in small letters, a date, an interval, or marks alone
_HARMLESS = re.compile(
    r"""'(?: [a-z_]{1,16}(?:\ [a-z]{1,12})? | [A-Z_]{1,16} | \d{4}-\d\d-\d\d[-+:.\ \dTZ]*
    | \d{1,4}\ (?:sec|min|hour|day|week|mon|year)[a-z]* | [^\w']{0,3} )'""",
    re.VERBOSE,
)
_TELLING = re.compile("pass|pw|secret|token|key|cred|auth|crypt|salt|hash|dblink|conn|code", re.I)


def depths(given: Iterable[Token]) -> Iterator[int]:
    """How many parentheses are open after each token."""
    return accumulate((token.word == "(") - (token.word == ")") for token in given)


def is_plannable(given: Sequence[Token]) -> bool:
    return next((token.word for token in given if token.word != "("), "") in _PLANNABLE


def query_in(given: Sequence[Token]) -> Sequence[Token]:
    """What can be planned: the statement, or the query that it wraps, or nothing."""
    words = [token.word for token in given]
    opener = {"PREPARE": "AS", "DECLARE": "FOR"}.get(words[0] if words else "")
    end = len(words) - (words[-1:] == [";"])
    if words[:1] == ["CREATE"] and "TABLE" in words[1:4]:
        opener = "AS"
        end -= 2 * (words[end - 2 : end] == ["WITH", "DATA"])
        if words[end - 3 : end] == ["WITH", "NO", "DATA"]:
            return ()
    outer = _outer_words(given)
    start = outer.index(opener) + 1 if opener and opener in outer else 0
    if words[:2] == ["COPY", "("] and "TO" in outer:
        start, end = 2, outer.index("TO") - 1
    found = given[start:end]
    return _without_into(found) if is_plannable(found) else ()


def _outer_words(given: Sequence[Token]) -> list[str]:
    """With a blank for each one that is in parentheses."""
    return ["" if depth else t.word for t, depth in zip(given, depths(given), strict=True)]


def _without_into(given: Sequence[Token]) -> Sequence[Token]:
    """SELECT INTO gets no generic plan, so the NULLs for its values would leave no scan."""
    outer = _outer_words(given)
    into = outer.index("INTO") if "INTO" in outer else 0
    if "SELECT" in outer[:into] and outer[into - 1] not in ("AS", ".") and "FROM" in outer[into:]:
        return [*given[:into], *given[outer.index("FROM", into) :]]
    return given


def tests_key(given: Sequence[Token], keys: Collection[str]) -> bool:
    """Whether a condition that is not published yet would prune nothing in this statement.

    A published one is asked itself. This is no less strict than its helper, `doubt`.
    """
    list_depth = None
    for place, (token, depth) in enumerate(zip(given, depths(given), strict=True)):
        if token.word in _LISTS and not (token.word == "SELECT" and place):
            list_depth = depth
        elif token.word in _TESTS or (list_depth is not None and not 0 <= depth - list_depth <= 1):
            list_depth = None
        if token.word == "NATURAL" or (token.name in keys and list_depth is None):
            return True
    return False


def number_of(token: Token) -> int:
    """A parameter's, or 0."""
    return int(token.text[1:]) if token.kind == "parameter" else 0


def highest_parameter(given: Sequence[Token]) -> int:
    return max(map(number_of, given), default=0)


def numbered(given: Sequence[Token]) -> list[Token]:
    """With a `$n` for each placeholder, which remembers how it was spelt."""
    found: list[Token] = []
    numbers: dict[object, int] = {}
    first, place = highest_parameter(given) + 1, 0
    while place < len(given):
        token = given[place]
        if token.word in ("%", "?") and given[place + 1 : place + 2] == [token._replace(gap="")]:
            found.append(token._replace(spelt=token.text * 2))  # a driver's way to write one
            place += 2
            continue
        if not (_may_start_one(token, found) and (length := _length(given, place))):
            found.append(token)
            place += 1
            continue
        spelt = tokens.joined(given[place : (place := place + length)])
        is_positional = re.fullmatch(_POSITIONAL, spelt)
        n = numbers.setdefault(place if is_positional else spelt, first + len(numbers))
        value = Token("parameter", f"${n}", token.gap, spelt)
        # In a list, one placeholder may stand for many values.
        if found[-1].word == "IN":
            found += _OPENING, value, _MORE, _CLOSING
        else:
            is_list = [t.word for t in (*found[-2:], *given[place : place + 1])] == ["IN", "(", ")"]
            found += [value, _MORE] if is_list else [value]
    return found


def positionals(given: Iterable[Token]) -> int:
    """How many placeholders are like `%s` and `?`, for each of which the caller passes a value."""
    return sum(bool(re.fullmatch(_POSITIONAL, token.spelt or "")) for token in given)


def _may_start_one(token: Token, before: Sequence[Token]) -> bool:
    """Whether it could start a placeholder, and stands where a value comes next."""
    if not (before and (token.word in _FIRST or token.kind == "parameter")):
        return False
    if (last := before[-1].word) == "[":
        return len(before) > 1 and before[-2].word == "ARRAY"
    if not token.gap and last + token.word in ("<@", "@@", "@?", "^@", "<%"):
        return False
    return last in _BEFORE_A_VALUE or (before[-1].kind == "mark" and last not in ")]")


def _length(given: Sequence[Token], place: int) -> int:
    """How many tokens the placeholder here takes up, or 0."""
    ahead = given[place : place + _MOST_TOKENS]
    if match := _PLACEHOLDER.match(tokens.joined(ahead)):
        ends = (n for n in range(1, len(ahead) + 1) if tokens.joined(ahead[:n]) == match[0])
        return next(ends, 0)
    return 0


def shown(given: Iterable[Token]) -> str:
    """On one line, with no string's content, as any may be a password."""
    return printable(tokens.joined(_discreet(token, keeps_words=False) for token in given))


def to_paste(given: Sequence[Token], *, is_own: bool) -> str:
    """As it was laid out.

    A password can be a plain word under any name, so what others wrote keeps no string. The
    user's own file keeps plain words such as 'new', unless any word hints at a secret.
    """
    keeps_words = is_own and not any(
        _TELLING.search(token.spelt or token.text)
        for before, token in pairwise(given)
        if token.name or token.kind == "string" or token.spelt
        if not (token.word == "KEY" and before.word in ("FOR", "NO"))
    )
    safe = (_discreet(token, keeps_words=keeps_words) for token in given)
    text = "".join(t.gap + printable(t.text if t.spelt is None else t.spelt) for t in safe)
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def printable(text: str) -> str:
    """Without anything that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def _discreet(token: Token, *, keeps_words: bool) -> Token:
    secret = token.kind == "quoted" and holds_password(token.text)
    hidden = secret or token.kind in ("string", "unclosed", "psql")
    kept = keeps_words and _HARMLESS.fullmatch(token.text)
    return token._replace(text=HIDDEN) if hidden and not kept else token
