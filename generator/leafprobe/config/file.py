"""Reading the configuration from `leafprobe.toml` or `pyproject.toml`."""

import dataclasses
import os
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

import webencodings

from leafprobe.config.model import Config, Index, Listing, Live, Query, Table
from leafprobe.database.dsn import holds_password
from leafprobe.errors import ConfigError, closest

ConfigSource = Config | str | os.PathLike[str] | None

_Entry = TypeVar("_Entry", Index, Listing, Live, Query, Table)
_NESTED: dict[str, Any] = {"live": Live, "list": Listing}
_CREDENTIALS = {"dsn", "url", "database_url", "host", "user", "password"}

# Far beyond any real config, and short of what exhausts the stack or the memory.
_MOST_MEGABYTES = 16
_MOST_LEVELS = 100
_MOST_BITS = 14_000  # Python prints no longer number
_TOO_DEEP = "it is nested too deeply", f"use at most {_MOST_LEVELS} levels"
_TOO_LONG = "it has a number that is too long", "write the number as a string"
_LONGEST_MESSAGE = 600
# The parser's time and memory grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(
    rf"""(?m)(?:^|[\[{{,])[ \t]*+
    (?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{_MOST_LEVELS}}}""",
    re.VERBOSE,
)


def load(source: ConfigSource = None) -> Config:
    """The config at a path or, with no path, in the working directory."""
    if isinstance(source, Config):
        return source
    path = _find() if source is None else Path(source)
    # os.path.exists, because Path.exists raises on a name that is too long.
    if source is not None and holds_password(os.fspath(source)) and not os.path.exists(path):  # noqa: PTH110
        raise ConfigError(
            "a connection string was given in place of the config",
            "it goes after --dsn or, in Python, before the config",
        )
    try:
        section = _section(path)
        _check_size(section)
        return _config(section)
    except ConfigError as error:
        raise ConfigError(f"{path}: {_shortened(error.message)}", error.hint) from None


def _shortened(message: str) -> str:
    """It may quote a huge value. The place is at its start, and the cause may be at its end."""
    half = _LONGEST_MESSAGE // 2
    return f"{message[:half]} ... {message[-half:]}" if message[_LONGEST_MESSAGE:] else message


def _find() -> Path:
    for path in Path("leafprobe.toml"), Path("pyproject.toml"):
        if path.exists():
            return path
    raise ConfigError(
        "there is no leafprobe.toml or pyproject.toml in the working directory",
        "name a file with --config, or a table with --table and --id",
    )


def _section(path: Path) -> Any:
    text = _text(path)
    if _DEEP_KEY.search(text):
        raise ConfigError(*_TOO_DEEP)
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"not valid TOML: {error}", "mend the file at that place") from None
    except RecursionError:
        raise ConfigError(*_TOO_DEEP) from None
    except ValueError:
        raise ConfigError(*_TOO_LONG) from None
    tools = document.get("tool")
    if isinstance(tools, dict) and "leafprobe" in tools:
        return tools["leafprobe"]
    if path.name == "pyproject.toml":
        raise ConfigError(
            "there is no [tool.leafprobe] section",
            "add one, write a leafprobe.toml, or name a table with --table and --id",
        )
    return document


def _check_size(value: Any, level: int = 0) -> None:
    if level > _MOST_LEVELS:
        raise ConfigError(*_TOO_DEEP)
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise ConfigError(*_TOO_LONG)
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _check_size(inner, level + 1)


def _text(path: Path) -> str:
    most = _MOST_MEGABYTES * 2**20
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the file: {error.strerror}", "check the path") from None
    if len(data) > most:
        raise ConfigError(f"the file is larger than {_MOST_MEGABYTES} MB", "check the path")
    try:
        # Windows editors save with a byte order mark, some of them in UTF-16.
        return str(webencodings.decode(data, "utf-8", errors="strict")[0])
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"line {line} is not UTF-8", "save the file as UTF-8") from None


def _config(section: Any) -> Config:
    _check_keys(section, ["table", "index", "query"])
    config = Config(
        _entries(section, "table", Table),
        _entries(section, "index", Index),
        _entries(section, "query", Query),
    )
    if config == Config():
        raise ConfigError(
            "there is nothing in it, or only comments",
            "add a [[table]] entry with a name and an id, or take the comment signs off one",
        )
    return config


def _entries(section: dict[str, Any], key: str, kind: type[_Entry]) -> list[_Entry]:
    entries = section.get(key, [])
    if not isinstance(entries, list):
        raise ConfigError(f"{key} must be a list of entries", f"head each one with [[{key}]]")
    built = []
    for number, entry in enumerate(entries, 1):
        try:
            built.append(build_entry(kind, entry))
        except ConfigError as error:
            raise ConfigError(f"[[{key}]] {number}: {error.message}", error.hint) from None
    return built


def build_entry(kind: type[_Entry], entry: Any, within: str = "") -> _Entry:
    """A dataclass from the keys of a TOML or JSON entry."""
    fields = dataclasses.fields(kind)
    _check_keys(entry, [field.name for field in fields], within)
    for field in fields:
        if field.default is dataclasses.MISSING and field.name not in entry:
            raise ConfigError(f"{within}{field.name} is missing", f'add {field.name} = "..."')
    nested = {
        key: build_entry(inner, entry[key], f"{key}.")
        for key, inner in _NESTED.items()
        if isinstance(entry.get(key), dict)
    }
    return kind(**entry | nested)


def _check_keys(entry: Any, known: Collection[str], within: str = "") -> None:
    if not isinstance(entry, dict):
        raise ConfigError("expected a table of keys", f"the keys are {', '.join(known)}")
    for key in entry:
        if key not in known:
            raise ConfigError(f'unknown key "{within}{key}"', _key_hint(key, known))


def _key_hint(key: str, known: Collection[str]) -> str:
    if key.lower() in _CREDENTIALS:
        return "the file never holds credentials; use --dsn or LEAFPROBE_DSN"
    if guess := closest(key, known):
        return f'did you mean "{guess}"?'
    return f"the keys here are {', '.join(known)}"
