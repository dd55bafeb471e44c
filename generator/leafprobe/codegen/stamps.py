"""The stamp in a function's comment, which says that leafprobe made it, and from what."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from leafprobe.catalog.entries import CatalogFacts, LocatedEntry
from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Kind
from leafprobe.config import Table
from leafprobe.config.file import build_entry
from leafprobe.database import Session
from leafprobe.errors import ConfigError

FORMAT = 1  # of the stamp
REVISION = 7  # of the generated SQL: raise it with every change to sql/readers/
# Each body starts with this, so that a function is still known for ours without its comment.
MARK = "-- Published by leafprobe."

_PREFIX = "leafprobe "
# Earlier revisions wrote unique = true wherever the config left it out.
_FIRST_TO_VOUCH = 7


@dataclass(frozen=True)
class Stamp:
    config: Table
    facts: CatalogFacts
    functions: list[str]
    seals: str = ""  # a digest of those that the readers rely on
    revision: int = REVISION
    portable: bool = False  # whether they were made for any tree, and so with no probes
    spare: Sequence[str] = ()  # the functions that stay only for calls under way
    # The condition prunes by these columns, in a statement that has no test of its own on them.
    untestable: Sequence[str] = ()

    def has(self, kind: Kind) -> bool:
        name = kind.function_name(self.config.bare_prefix)
        return name in self.functions and name not in self.spare

    def json(self) -> str:
        """The server adds the function's digest as it installs it."""
        fields = {"format": FORMAT, **dataclasses.asdict(self)}
        del fields["spare"]  # the server knows them
        # Earlier releases can read it like this.
        if self.config.unique is None:
            del fields["config"]["unique"]
        for optional in "portable", "untestable":
            if not fields[optional]:
                del fields[optional]
        return json.dumps(fields, ensure_ascii=False)


@dataclass(frozen=True)
class InstalledFunction:
    """A function that has one of the names that leafprobe uses for a prefix."""

    oid: int
    schema: str
    name: str
    parameters: list[str]
    signature: str
    ours: bool
    newer: bool  # from a later release of leafprobe
    stamp: Stamp | None
    edited: bool
    open_to_all: bool
    leaves: list[str] | None  # those of its publication, which one function's comment lists
    published_at: datetime | None = None  # in that same comment; no part of the stamp proper

    def is_a(self, kind: Kind) -> bool:
        return self.name.endswith(kind.function_name(""))


def read(session: Session, entry: LocatedEntry) -> list[InstalledFunction]:
    names = kinds.all_names(entry.prefix)
    return session.read(_installed, "catalog/functions", entry.table.name.schema, names, MARK)


def taken(session: Session, entry: LocatedEntry) -> frozenset[str]:
    """The names that a user's own functions have."""
    return frozenset(function.name for function in read(session, entry) if not function.ours)


def read_all(session: Session) -> list[InstalledFunction]:
    """Every function in the database that leafprobe made."""
    found = session.read(_installed, "catalog/functions", None, None, MARK)
    return [function for function in found if function.ours]


def parse(remark: str | None) -> Stamp | None:
    """The stamp in a function's comment, if there is one that this release can read."""
    return _stamp(_fields(remark))


def _installed(remark: str | None, marked: bool, digest: str, **columns: Any) -> InstalledFunction:
    fields = _fields(remark)
    return InstalledFunction(
        **columns,
        ours=marked or bool(fields),
        newer=bool(fields) and (fields["format"] > FORMAT or fields["revision"] > REVISION),
        stamp=_stamp(fields),
        edited=bool(fields) and fields.get("digest") != digest,
        leaves=leaves if isinstance(leaves := fields.get("leaves"), list) else None,
        published_at=_moment(fields.get("published_at")),
    )


def _moment(text: Any) -> datetime | None:
    try:
        return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z")
    except (TypeError, ValueError):
        return None


def _fields(remark: str | None) -> dict[str, Any]:
    if not remark or not remark.startswith(_PREFIX):
        return {}
    try:
        fields = json.loads(remark.removeprefix(_PREFIX))
        return {**fields, "format": int(fields["format"]), "revision": int(fields["revision"])}
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}


def _stamp(fields: dict[str, Any]) -> Stamp | None:
    try:
        config = build_entry(Table, fields["config"])
        if config.unique and fields["revision"] < _FIRST_TO_VOUCH:
            config = dataclasses.replace(config, unique=None)
        facts, seals = CatalogFacts(**fields["facts"]), fields.get("seals", "")
        portable = fields.get("portable") is True
        rest = fields.get("spare", ()), fields.get("untestable", ())
        return Stamp(config, facts, fields["functions"], seals, fields["revision"], portable, *rest)
    except (ConfigError, TypeError, KeyError):
        return None
