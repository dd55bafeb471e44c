"""Turning names and values into SQL text. Each function here is also a template filter.

The text means the same under any session settings, and never spans lines, so it is also safe in
a `--` comment.
"""

import re
from collections.abc import Iterable

from leafprobe.sqltext.names import Name

_ESCAPED = re.compile(r"[\x00-\x1f\x7f\\]")
_QUOTED_OR_SPACE = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|\s+""", re.ASCII)


def identifier(name: str | Name) -> str:
    if isinstance(name, Name):
        return f"{identifier(name.schema)}.{identifier(name.name)}"
    quoted = '"' + name.replace('"', '""') + '"'
    if not _ESCAPED.search(name):
        return quoted
    return "U&" + _ESCAPED.sub(lambda match: f"\\{ord(match[0]):04x}", quoted)


def literal(value: object) -> str:
    quoted = "'" + str(value).replace("'", "''") + "'"
    if not _ESCAPED.search(quoted):
        return quoted
    # The E form does not depend on standard_conforming_strings.
    return "E" + _ESCAPED.sub(lambda match: f"\\x{ord(match[0]):02x}", quoted)


def array(values: Iterable[object], per_line: int = 0) -> str:
    """An untyped array literal. Only the space between its elements may break a line."""
    elements = [_element(value) for value in values]
    flat = literal("{" + ",".join(elements) + "}")
    if flat[0] == "E" or not 0 < per_line < len(elements):
        return flat
    lines = (",".join(elements[i : i + per_line]) for i in range(0, len(elements), per_line))
    return "'{\n  " + ",\n  ".join(lines).replace("'", "''") + "\n}'"


def _element(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, tuple | list):
        return "{" + ",".join(map(_element, value)) + "}"
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def expression(text: str) -> str:
    """An expression from pg_get_expr, on one line and with its names and values quoted anew."""

    def requote(match: re.Match[str]) -> str:
        mark, inner = match[0][0], match[0][1:-1]
        if mark.isspace():
            return " "
        return (literal if mark == "'" else identifier)(inner.replace(mark * 2, mark))

    return "(" + _QUOTED_OR_SPACE.sub(requote, text.strip()) + ")"


def pattern(name: str) -> str:
    """A regular expression for a name as a statement spells it, inside quotes or with none."""
    edge = r"\m" if re.match(r"\w", name, re.ASCII) else ""
    return edge + re.escape(name.replace('"', '""'))


def indent(text: str, width: int) -> str:
    """Jinja's own filter would also break at characters that a name may contain."""
    return text.replace("\n", "\n" + " " * width)


def dedent(text: str) -> str:
    return margin(text, 0).rstrip("\n")


def margin(text: str, width: int) -> str:
    """Whole lines, moved so that the outermost start at this column."""
    # Several times quicker than textwrap, which shows in bodies of hundreds of kilobytes.
    lines = text.split("\n")
    least = min((len(line) - len(rest) for line in lines if (rest := line.lstrip(" "))), default=0)
    moved = (" " * width + line[least:] if line.strip(" ") else "" for line in lines)
    return "\n".join(moved).rstrip("\n") + "\n"


def one_line(text: str, wanted: bool = True) -> str:
    return re.sub("\n *", " ", text) if wanted else text


def operator(name: Name) -> str:
    schema = name.schema if name.schema == "pg_catalog" else identifier(name.schema)
    return f"OPERATOR({schema}.{name.name})"


def dollar_quoted(body: str, tag: str) -> str:
    while f"${tag}" in body:
        tag += "_"
    return f"${tag}$\n{body}${tag}$"
