"""Printing statements that others wrote. Any string in one may be a password."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from leafprobe.database.dsn import holds_password
from leafprobe.sqltext.tokens import Token, joined

HIDDEN = "'...'"
# A word or two in small letters, a date, an interval, or marks alone
_HARMLESS = re.compile(
    r"""'(?: [a-z_]{1,16}(?:\ [a-z]{1,12})? | [A-Z_]{1,16} | \d{4}-\d\d-\d\d[-+:.\ \dTZ]*
    | \d{1,4}\ (?:sec|min|hour|day|week|mon|year)[a-z]* | [^\w']{0,3} )'""",
    re.VERBOSE,
)
_TELLING = re.compile("pass|pw|secret|token|key|cred|auth|crypt|salt|hash|dblink|conn|code", re.I)


def shown(tokens: Iterable[Token]) -> str:
    """On one line, with no string's content."""
    return printable(joined(_discreet(token, keeps_words=False) for token in tokens))


def to_paste(tokens: Sequence[Token]) -> str:
    """As it was laid out. It keeps plain words such as 'new', unless any word hints at a secret."""
    telling = (
        t
        for before, t in pairwise(tokens)
        if not (t.word == "KEY" and before.word in ("FOR", "NO"))
    )
    keeps_words = not any(
        _TELLING.search(t.spelt or t.text)
        for t in telling
        if t.name or t.kind == "string" or t.spelt
    )
    safe = (_discreet(token, keeps_words=keeps_words) for token in tokens)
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
