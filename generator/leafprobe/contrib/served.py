"""Which tables of a database an ORM may serve, and the SQL with which it does."""

import json
import logging
import math
import re
import time
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.signatures import Kind
from leafprobe.database.errors import diagnose
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.sqlfiles import query, template

log = logging.getLogger("leafprobe.contrib")

# Runs a statement on the framework's own connection, unseen by its logs and events.
Fetch = Callable[[str], Sequence[Sequence[Any]]]

MOST_IDS = 10_000
# undefined_function, insufficient_privilege and invalid_schema_name
_GONE = ("42883", "42501", "3F000")
_SYSTEM_COLUMN = r"\b(?:ctid|[cx]min|[cx]max|tableoid)\b"
_MOVED = "has appeared outside the partitions"

_caches: "weakref.WeakSet[OfferCache]" = weakref.WeakSet()


class UnchangedError(Exception):
    """Says why a table, or a whole statement, is left as the framework wrote it."""


@dataclass(frozen=True)
class ServedEntry:
    """An id of a table. Its functions check what they are given, so an old one costs only time."""

    schema: str
    prefix: str
    columns: tuple[str, ...]  # the id, and then the scope
    one_row: bool
    untestable: tuple[str, ...]  # see `Stamp`

    def function(self, kind: Kind) -> Name:
        return Name(self.schema, kind.function_name(self.prefix))

    def source(self, table: str) -> tuple[str, ...]:
        """The call that stands in for a table, around the places of one id and of the scope."""
        return _around(self, table, False, False)

    def condition(self, row: str, *, is_array: bool = False) -> tuple[str, ...]:
        """The condition on a table's alias, around the places of a list of ids and of the scope."""
        return _around(self, row, True, is_array)

    def check_condition(self, tested: Collection[str], ids: int = 1) -> None:
        """`tested` has the columns by which the statement's own conditions could prune."""
        if not self.untestable:
            raise UnchangedError("the condition cannot prune by its partition key")
        if any(column in tested for column in self.untestable):
            raise UnchangedError("it has its own test of the partition key")
        if ids > MOST_IDS:
            raise UnchangedError(f"it has over {MOST_IDS:,} ids")


@dataclass(frozen=True)
class ServedTable:
    name: Name
    entries: tuple[ServedEntry, ...]  # those with one row to an id first
    keys: tuple[str | None, ...]  # the columns of all levels, with None for an expression
    has_namesakes: bool
    # Whether the database has a collation under which unlike strings are equal. A join goes by the
    # other column's collation, and a reader by the id's.
    joins_loosely: bool

    def entries_for(self, given: Collection[str], single: Collection[str]) -> list[ServedEntry]:
        """Those that a statement can use, if it gives values, or one value, for these columns."""
        found = [
            entry
            for entry in self.entries
            if entry.columns[0] in given and all(column in single for column in entry.columns[1:])
        ]
        if not found:
            ids = " or ".join(" with ".join(entry.columns) for entry in self.entries)
            raise UnchangedError(f"no = or IN gives values for {ids}")
        return found

    def check_unpruned(self, given: Collection[str], entry: ServedEntry) -> None:
        # Keys that are all in the scope were not enough for whoever asked for the entry.
        if all(key in given for key in self.keys) and not set(self.keys) <= set(entry.columns[1:]):
            raise UnchangedError("it names the partition key, so it is pruned already")


class OfferCache:
    """What is remembered of the entries that one database offers to ORMs. Threads share it."""

    def __init__(self) -> None:
        self._tables: Mapping[str, Mapping[str, ServedTable]] = {}
        self.expires = -math.inf
        _caches.add(self)

    def tables(self, fetch: Fetch) -> Mapping[str, Mapping[str, ServedTable]]:
        """By name, and then by schema."""
        if (now := time.monotonic()) >= self.expires:
            found = _tables([json.loads(row[0]) for row in fetch(query("contrib/offers"))])
            # The same object as before, so that what a framework has compiled for it is kept.
            self._tables = self._tables if found == self._tables else found
            self.expires = now + kinds.REMEMBERED
        return self._tables

    def find(self, fetch: Fetch, schema: str | None, name: str) -> ServedTable | None:
        by_schema = self.tables(fetch).get(name, {})
        if schema is None and by_schema:
            schema, first = next(iter(by_schema.items()))
            # Another tenant's functions would be right too, but may be dropped or out of bounds.
            if first.has_namesakes:
                ((schema,),) = fetch(template("contrib/schema", table=name))
        return by_schema.get(schema or "")

    def may_repeat(self, error: BaseException, connection: Any) -> bool:
        """Whether to send the plain statement, now that ours has failed on this connection."""
        state, *_, context = diagnose(error)
        # An error from within any other function comes after the statement has begun its work.
        if state in _GONE and (not context or "_orm_" in context or "_match_" in context):
            self.expires = -math.inf
        elif not (state == "40001" and _MOVED in str(error)):
            return False
        if not hasattr(connection, "info"):  # asyncpg
            return not connection.is_in_transaction()
        in_pipeline = getattr(connection.info, "pipeline_status", False)
        return not (connection.info.transaction_status or in_pipeline)


def forget() -> None:
    """Have this process look for functions again now, as after a publication."""
    for offers in list(_caches):
        offers.expires = -math.inf


def needs_tables(sql: str, replaced: Collection[ServedTable]) -> bool:
    """Whether SQL text asks for what only the tables themselves have, and a reader lacks."""
    names = (table.name for table in replaced)
    qualified = (rf'{word(name.schema)}"?\s*\.\s*"?{word(name.name)}"?\s*\.' for name in names)
    return bool(replaced and re.search("|".join([_SYSTEM_COLUMN, *qualified]), sql, re.I))


def word(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}(?!\w)"


def filled(around: Sequence[str], values: Sequence[str], *, percent: str = "%%") -> str:
    """`values` are SQL, and may have placeholders."""
    pairs = zip(around, (*values, ""), strict=True)
    return "".join(text.replace("%", percent) + value for text, value in pairs)


@cache
def mixed(mixin: type, theirs: type) -> type:
    """A framework's class, which a backend or a dialect may have replaced, with ours before it."""
    return type(theirs.__name__, (mixin, theirs), {})


@lru_cache(1024)
def _around(entry: ServedEntry, name: str, is_condition: bool, is_array: bool) -> tuple[str, ...]:
    given = {"entry": entry, "name": name, "is_condition": is_condition, "is_array": is_array}
    return tuple(template("contrib/calls", kinds=kinds, **given).strip().split("\0"))


def _tables(offers: list[dict[str, Any]]) -> dict[str, dict[str, ServedTable]]:
    tables: dict[str, dict[str, ServedTable]] = {}
    for name, group in groupby(offers, lambda offer: Name(offer["schema"], offer["table"])):
        first, *_ = own = list(group)
        entries = filter(None, (_entry(name.schema, offer["remark"]) for offer in own))
        if first["is_barred"]:
            log.debug("%s: one of this login's roles lacks SELECT on it, or EXECUTE", name)
        elif ordered := tuple(sorted(entries, key=lambda e: (not e.one_row, e.prefix))):
            flags = first["has_namesakes"], first["joins_loosely"]
            table = ServedTable(name, ordered, tuple(first["keys"]), *flags)
            tables.setdefault(name.name, {})[name.schema] = table
    return tables


def _entry(schema: str, remark: str) -> ServedEntry | None:
    stamp = stamps.parse(remark)
    if not (stamp and stamp.config.prefix and stamp.has(kinds.ORM_OFFER)):
        return None
    config, prefix = stamp.config, stamp.config.bare_prefix
    columns = tuple(map(parse_identifier, (config.id, *config.scope)))
    return ServedEntry(schema, prefix, columns, config.one_row, tuple(stamp.untestable))
