"""From proposals to a commented config file."""

import dataclasses
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from leafprobe.config import Table
from leafprobe.errors import ConfigError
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


def config_text(proposals: Sequence[Proposal]) -> str:
    entries = ("".join(f"{line}\n" for line in _entry(proposal)) for proposal in proposals)
    return "\n".join([_HEAD, *entries, _OPTIONAL])


def entry_text(table: Table, comments: Sequence[str], remarks: Mapping[str, str]) -> str:
    """An entry with each key that is not at its default. `remarks` go beside their keys."""
    lines = [*(line for comment in comments for line in _comment(comment)), "[[table]]"]
    for key in dataclasses.fields(table):
        if (value := getattr(table, key.name)) != key.default:
            remark = f"  # {_printable(remarks[key.name])}" if key.name in remarks else ""
            lines.append(f"{key.name} = {_value(value)}{remark}")
    return "".join(f"{line}\n" for line in lines)


def check_free(path: Path, force: bool) -> None:
    if path.name == "pyproject.toml":
        raise ConfigError(
            "init does not write into pyproject.toml",
            "print the entries with --dry-run, and head each with [[tool.leafprobe.table]]",
        )
    project = path.with_name("pyproject.toml")
    hides = path.name == "leafprobe.toml" and project.is_file()
    hint = "print the proposal with --dry-run, or write it anyway with --force"
    if not force and path.exists():
        raise ConfigError(f"{path} is already there", hint)
    if not force and hides and b"[tool.leafprobe" in project.read_bytes():
        raise ConfigError(f"{path} would hide the config in {project}", hint)


def write(path: Path, content: str) -> None:
    try:
        path.write_text(content, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}", "check the path") from None


def _entry(found: Proposal) -> Iterator[str]:
    if not found.unique:
        yield from _comment(f"All the rows of {found.table} that have one {found.id}.")
    elif found.keys:
        leaves = f"{found.leaves:,} {'leaf' if found.leaves == 1 else 'leaves'}"
        yield from _comment(f"{found.table} has {leaves}, by {' then '.join(found.keys)}.")
    for note in found.notes:
        yield from _comment(f"Note: {note}.")
    if found.left_out:
        yield from _comment(f"Left out: {found.left_out}.")
    off = "# " if found.left_out else ""
    yield f"{off}[[table]]"
    yield f"{off}name = {_value(found.table)}"
    others = f"; or did you mean {', '.join(found.other_ids)}?" if found.other_ids else ""
    remark = f"  # {_printable(found.id_kind + others)}" if found.id else ""
    yield f"{off}id = {_value(found.id or '...')}{remark}"
    if found.scope:
        scope = _value(found.scope)
        yield f"{off}scope = {scope}  # finding one row takes these too, so readers ask for them"
    if found.prefix:
        yield f"{off}prefix = {_value(found.prefix)}"
    if not found.unique:
        yield "unique = false"
    if found.sealable and not found.left_out:
        if not found.unique:
            yield "seal = true  # without seals, every call visits every leaf"
        elif found.seal:
            yield "seal = true  # such ids do not say where a row is, so old rows need seals"
        else:
            yield "seal = true  # makes misses and writes quick; puts triggers on each closed leaf"
    if not found.unique:
        yield "# write = true  # adds functions that lock, update and delete all the rows of an id"


def _comment(words: str) -> list[str]:
    return textwrap.wrap(_printable(words), 98, initial_indent="# ", subsequent_indent="# ")


def _printable(words: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", words)


def _value(value: object) -> str:
    import tomlkit  # a worker's start-up must not pay for it

    if dataclasses.is_dataclass(value):
        table = tomlkit.inline_table()
        table.update({key: inner for key, inner in vars(value).items() if inner is not None})
        return table.as_string()
    # A name in double quotes reads best in a literal string.
    if isinstance(value, str) and '"' in value and "'" not in value and value == _printable(value):
        return tomlkit.string(value, literal=True).as_string()
    return str(tomlkit.item(value).as_string())
