"""Checking a piece of SQL from the config before it goes between our own parentheses."""

from leafprobe.errors import ConfigError
from leafprobe.sqltext import tokens


def check(text: str) -> None:
    """The server gets it as one statement in any case. This gives the clearer message."""
    hint = "write one piece of SQL, with nothing before or after it"
    if not text.strip():
        raise ConfigError("is empty", hint)
    if "\0" in text:
        raise ConfigError(f"{text!r} holds a NUL", hint)
    depth = 0
    for token in tokens.of(text):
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
