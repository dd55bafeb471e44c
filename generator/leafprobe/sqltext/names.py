"""SQL names: reading them as users spell them, making ones that fit, and showing them."""

import hashlib
import re
import string
from collections.abc import Collection, Container
from typing import NamedTuple

from leafprobe.errors import ConfigError

MAX_BYTES = 63

# A range up to the last code point would take milliseconds to compile.
_BARE = r"(?:[A-Za-z_]|[^\x00-\x7f])(?:[A-Za-z0-9_$]|[^\x00-\x7f])*"
_PART = re.compile(rf'"(?:[^"\x00]|"")+"|{_BARE}')
_DOTTED = re.compile(rf"\s*(?:{_PART.pattern})(?:\s*\.\s*(?:{_PART.pattern}))*\s*")
_EXPRESSION = re.compile(r"[(\[*+]|->|#>|::|\|\||\s[-/%]\s")
# PostgreSQL folds ASCII letters only.
_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Name(NamedTuple):
    """A schema-qualified name, as the catalog stores it."""

    schema: str
    name: str

    def __str__(self) -> str:
        return f"{spell(self.schema)}.{spell(self.name)}"


def spell(name: str) -> str:
    """A name as a user would write it in the config. For messages, never for SQL."""
    if re.fullmatch("[a-z_][a-z0-9_]*", name):
        return name
    return '"' + name.replace('"', '""') + '"'


def respell(text: str) -> str:
    """One spelling for all that stand for the same name, which may have a schema."""
    return ".".join(map(spell, _parse(text, most=2)))


def parse_identifier(text: str) -> str:
    """The name that `text` stands for in SQL."""
    return _parse(text, most=1)[0]


def parse_column(text: str, what: str) -> str:
    """`parse_identifier`, for a place where people also try an expression or several columns."""
    bare = _PART.sub("name", text)
    if re.fullmatch(r"[\s(]*name(?:\s*,\s*name)+[\s)]*", bare):
        raise ConfigError(
            f"{text!r} is several columns, and {what} must be one column",
            'name each on its own; the other columns of a key go in scope = ["a", "b"]',
        )
    if _EXPRESSION.search(bare):
        raise ConfigError(
            f"{text!r} is an expression, and {what} must be a column",
            "keep the value in a column of its own, such as a generated one, and name that",
        )
    return parse_identifier(text)


def parse_qualified(text: str) -> tuple[str | None, str]:
    """The schema, if there is one, and the name that `text` stands for in SQL."""
    *schema, name = _parse(text, most=2)
    return (schema[0] if schema else None), name


def _parse(text: str, most: int) -> list[str]:
    # Bytes of the command line that are not UTF-8 arrive as surrogates.
    if re.search("[\ud800-\udfff]", text):
        raise ConfigError(f"{text!r} is not UTF-8", "set the terminal's encoding to UTF-8")
    parts = _PART.findall(text) if _DOTTED.fullmatch(text) else []
    if not 1 <= len(parts) <= most:
        raise ConfigError(
            f"{text!r} is not a valid SQL name",
            "spell it as in SQL, with double quotes around a name that has capitals, spaces "
            "or punctuation",
        )
    return [
        clip(part[1:-1].replace('""', '"') if part[0] == '"' else part.translate(_FOLD))
        for part in parts
    ]


def clip(name: str, size: int = MAX_BYTES) -> str:
    return name.encode()[:size].decode(errors="ignore")


def fit(stem: str, suffix: str = "") -> str:
    """`stem + suffix`. Where that is too long, a hash keeps the shortened stem distinct."""
    if len((stem + suffix).encode()) <= MAX_BYTES:
        return stem + suffix
    tail = f"_{hashlib.sha256(stem.encode()).hexdigest()[:8]}{suffix}"
    return clip(stem, MAX_BYTES - len(tail.encode())) + tail


def unused(name: str, taken: Container[str]) -> str:
    """`name`, with as many trailing underscores as make it new."""
    suffix = ""
    while fit(name, suffix) in taken:
        suffix += "_"
    return fit(name, suffix)


def some(names: Collection[object]) -> str:
    """The first few, for a message."""
    shown = sorted(map(str, names))
    return ", ".join(shown[:3]) + (f" and {len(shown) - 3:,} more" if shown[3:] else "")


def label(table: str, prefix: str | None) -> str:
    """`app.events`, or `app.events [run_events]` where the prefix is not the table's own name."""
    if not prefix or prefix == parse_qualified(table)[1]:
        return table
    return f"{table} [{spell(prefix)}]"


class OfEntry:
    """A result that is about one entry."""

    table: str
    prefix: str

    @property
    def label(self) -> str:
        return label(self.table, self.prefix)
