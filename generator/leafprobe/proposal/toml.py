"""From proposals to a commented config file."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass

from leafprobe.config import Table
from leafprobe.proposal.propose import Proposal

_HEAD = """\
# leafprobe's config. Check each id, and then run: leafprobe publish, and leafprobe seal
# Names are spelled as in SQL. The connection comes from --dsn, LEAFPROBE_DSN or DATABASE_URL.
"""
_OPTIONAL = """\
# An entry can also have these keys:
#   prefix = "task"                            # readers are task_lookup, task_detail and so on
#   lookup = ["status"]                        # further columns for the lookup reader
#   live = { name = "app.tasks", id = "id" }   # a plain table where rows start out
#   list = { order_by = "created_at" }         # adds a reader of pages
#   write = true                               # adds functions that lock, update and delete by id
#   unique = "enforced"                        # a trigger refuses a second row of an id
#   unique = true                              # you vouch that an id has one row
#   unique = false                             # an id has many rows, and task_rows returns them all
"""
_WRITE = "# write = true  # adds functions that lock, update and delete all the rows of an id\n"


def config_text(proposals: Sequence[Proposal]) -> str:
    return "\n".join([_HEAD, *map(_proposed, proposals), _OPTIONAL])


def advised_text(table: Table, proposal: Proposal, replaces: bool) -> str:
    """An entry with each key that is not at its default."""
    comments = [f"This replaces the entry for {table.label}."] if replaces else []
    comments += [f"Note: {note}." for note in proposal.notes]
    keys = {f.name: value for f in fields(table) if (value := getattr(table, f.name)) != f.default}
    return _entry(comments, keys, {"id": proposal.id_kind})


def _proposed(found: Proposal) -> str:
    comments = [f"Note: {note}." for note in found.notes]
    if not found.unique:
        comments.insert(0, f"All the rows of {found.table} that have one {found.id}.")
    elif found.keys:
        leaves = f"{found.leaves:,} {'leaf' if found.leaves == 1 else 'leaves'}"
        comments.insert(0, f"{found.table} has {leaves}, by {' then '.join(found.keys)}.")
    if found.left_out:
        comments.append(f"Left out: {found.left_out}.")
    keys = {
        "name": found.table,
        "id": found.id or "...",
        "scope": found.scope or None,
        "prefix": found.prefix,
        "unique": None if found.unique else False,
        "seal": True if found.sealable and not found.left_out else None,
    }
    others = f"; or did you mean {', '.join(found.other_ids)}?" if found.other_ids else ""
    remarks = {
        "id": found.id_kind + others,
        "scope": "finding one row takes these too, so readers ask for them",
        "seal": "makes misses and writes quick; puts triggers on each closed leaf",
    }
    if not found.unique:
        remarks["seal"] = "without seals, every call visits every leaf"
    elif found.seal:
        remarks["seal"] = "such ids do not say where a row is, so old rows need seals"
    text = _entry(comments, keys, remarks, "# " if found.left_out else "")
    return text if found.unique else text + _WRITE


def _entry(
    comments: Sequence[str], keys: Mapping[str, object], remarks: Mapping[str, str], off: str = ""
) -> str:
    """`remarks` go beside their keys, and `off` before each line that is not a comment."""
    wrap = textwrap.TextWrapper(98, initial_indent="# ", subsequent_indent="# ").wrap
    lines = [*(line for words in comments for line in wrap(_printable(words))), f"{off}[[table]]"]
    for key, value in keys.items():
        if value is not None:
            remark = f"  # {_printable(remarks[key])}" if remarks.get(key) else ""
            lines.append(f"{off}{key} = {_value(value)}{remark}")
    return "".join(f"{line}\n" for line in lines)


def _printable(words: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", words)


def _value(value: object) -> str:
    import tomlkit  # a worker's start-up must not pay for it

    if is_dataclass(value):
        table = tomlkit.inline_table()
        table.update({key: inner for key, inner in vars(value).items() if inner is not None})
        return table.as_string()
    # A name in double quotes reads best in a literal string.
    if isinstance(value, str) and '"' in value and "'" not in value and value == _printable(value):
        return tomlkit.string(value, literal=True).as_string()
    return str(tomlkit.item(value).as_string())
