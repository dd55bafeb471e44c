"""Printing statements that others wrote."""

from collections.abc import Iterable

from leafprobe.database.dsn import holds_password
from leafprobe.sqltext.tokens import Token, joined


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
