"""Where an index scan starts. It may check a condition inside the index, yet walk all of it."""

import re
from collections.abc import Iterator

from leafprobe.catalog.bounds import split
from leafprobe.catalog.indexes import IndexKey, LeafIndex

QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
NAME = r'(?:"(?:[^"]|"")*"|[^\W\d][\w$]*)'
_OPERATOR = re.compile(
    r" (?:(IS NULL|IS NOT NULL)|(?:OPERATOR\([^()]*\.)?([-+*/<>=~!@#%^&|?]+)\)? )"
)
_CAST = re.compile(rf"\(({NAME})\)::[^()]+")


def usable_prefix(index: LeafIndex, condition: str | None, alias: str) -> list[str]:
    """The keys that bound the scan: equalities, and then at most one range."""
    equal, ranged, rows = set(), set(), []
    for left, operator in _comparisons(condition or ""):
        if left.startswith("ROW("):
            rows.append([_normal(part, alias) for part in split(left[4:-1])])
        elif operator in ("=", "IS NULL"):
            equal.add(_normal(left, alias))
        elif operator != "IS NOT NULL":
            ranged.add(_normal(left, alias))
    keys = list(index.shape.keys)
    texts = [_key_text(key) for key in keys]
    if index.shape.method != "btree":
        return [label(key) for key, text in zip(keys, texts, strict=True) if text in equal | ranged]
    n = next((i for i, text in enumerate(texts) if text not in equal), len(keys))
    # A row comparison is one range over several keys.
    spans = [len(row) for row in rows if texts[n : n + len(row)] == row]
    ranges = max([*spans, int(n < len(keys) and texts[n] in ranged)])
    return [label(key) for key in keys[: n + ranges]]


def rejects_rows(condition: str | None) -> bool:
    """min and max ask only for IS NOT NULL, which skips no more than one end of the index."""
    return any(operator != "IS NOT NULL" for _, operator in _comparisons(condition or ""))


def pins_one_row(index: LeafIndex, condition: str | None, alias: str) -> bool:
    """Whether each value that is asked for has one row at most."""
    equal = {_normal(left, alias) for left, op in _comparisons(condition or "") if op == "="}
    return index.unique and all(_key_text(key) in equal for key in index.shape.keys)


def label(key: IndexKey) -> str:
    return key.column or str(key.expression)


def _key_text(key: IndexKey) -> str:
    return key.column or _normal(str(key.expression), "")


def _comparisons(condition: str) -> Iterator[tuple[str, str]]:
    """The server prints each with the index's key on the left."""
    if not condition:
        return
    for part in operands(condition, "AND"):
        if found := comparison(part):
            yield found[:2]


def operands(condition: str, word: str) -> list[str]:
    """What AND, or OR, joins in a condition as the server prints it, however it is nested."""
    inner = _inside(condition)
    cuts = [match.span() for match in re.finditer(f" {word} ", _flattened(inner))]
    if not cuts:
        return [condition]
    starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(inner)]
    pieces = (inner[start:end] for start, end in zip(starts, ends, strict=True))
    return [part for piece in pieces for part in operands(piece, word)]


def comparison(condition: str) -> tuple[str, str, str] | None:
    """Its left side, its operator and its right side."""
    inner = _inside(condition)
    for space in re.finditer(" ", _flattened(inner)):
        if match := _OPERATOR.match(inner, space.start()):
            return inner[: space.start()], match[1] or match[2], inner[match.end() :]
    return None


def _inside(condition: str) -> str:
    return condition[1:-1] if condition.startswith("(") else condition


def _flattened(text: str) -> str:
    """The same length, with all that is quoted or in parentheses blanked."""
    depth, found = 0, []
    for char in re.sub(QUOTED, lambda match: "_" * len(match[0]), text):
        depth += char == "("
        found.append("_" if depth else char)
        depth -= char == ")"
    return "".join(found)


def _normal(text: str, alias: str) -> str:
    """A column's bare name, or an expression without its alias and spare punctuation."""

    def unqualified(match: re.Match[str]) -> str:
        return "" if match[1] and unquote(match[1]) == alias else match[0]

    text = re.sub(rf"({NAME})\.|{QUOTED}", unqualified, text)
    if cast := _CAST.fullmatch(text):
        text = cast[1]
    if re.fullmatch(NAME, text):
        return unquote(text)
    return re.sub(rf"[()\s]|{NAME}\.", "", text).removesuffix("::text")


def unquote(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name
