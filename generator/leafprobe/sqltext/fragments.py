"""Checking a piece of SQL from the config before it goes between our own parentheses."""

import re

from leafprobe.errors import ConfigError

_TOKEN = re.compile(
    r"""[eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*"
    | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) | \w[\w$]* | --[^\n\r]* | /\*(?:(?!/\*).)*?\*/
    | (?P<mark>[();'"\x00]|/\*)""",
    re.VERBOSE | re.DOTALL,
)
_PROBLEMS = {
    ";": "holds a semicolon",
    "'": "has a quote that is not closed",
    '"': "has a quote that is not closed",
    "/*": "has a comment that is nested or not closed",
    "\x00": "holds a NUL",
}


def check(text: str) -> None:
    """The server gets it as one statement in any case. This gives the clearer message."""
    hint = "write one piece of SQL, with nothing before or after it"
    if not text.strip():
        raise ConfigError("is empty", hint)
    depth = 0
    for match in _TOKEN.finditer(text):
        if problem := _PROBLEMS.get(match["mark"]):
            raise ConfigError(f"{text!r} {problem}", hint)
        depth += {"(": 1, ")": -1}.get(match["mark"], 0)
        if depth < 0:
            break
    if depth:
        raise ConfigError(f"{text!r} has unbalanced parentheses", hint)
