"""Which tables of a database have readers, as their stamps say."""

import json
import logging
import time
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from leafprobe.codegen import kinds, stamps
from leafprobe.contrib.wire import RefusedError, Wire
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import query, template

log = logging.getLogger("leafprobe.contrib")

RENEWAL = 30  # seconds for which the list is trusted; it is never trusted with a row
_AFTER_REFUSAL = 1

_directories: "weakref.WeakSet[Directory]" = weakref.WeakSet()


@dataclass(frozen=True)
class ServedId:
    """One entry: an id column, and the readers that return whole rows for it."""

    table: str  # as SQL; with a schema only if the framework names one, and so are the readers
    column: str
    scope: tuple[str, ...]
    types: tuple[str, ...]  # as SQL: the id's, and then the scope's
    unique: bool
    one: str
    many: str | None

    def source(self, id_: str, scope: Sequence[str] = (), *, many: bool = False) -> str:
        """A subquery to put in the table's place. The arguments are SQL; with `many`, an array."""
        before, after = self.around(many=many)
        return before + self.arguments(id_, scope, many=many) + after

    def around(self, *, many: bool) -> tuple[str, str]:
        """The text of `source` before and after the arguments."""
        before, after = self._frame
        return f"{before}{self.many if many else self.one}(", f"){after}"

    def arguments(self, id_: str, scope: Sequence[str] = (), *, many: bool = False) -> str:
        types = (self.types[0] + "[]" * many, *self.types[1:])
        return ", ".join(f"CAST({v} AS {t})" for v, t in zip((id_, *scope), types, strict=True))

    @cached_property
    def _frame(self) -> list[str]:
        return template("contrib/source", table=self.table, call="\0").strip().split("\0")


@dataclass(frozen=True)
class ServedTable:
    name: Name
    ids: tuple[ServedId, ...]  # the unique ones first
    keys: tuple[str, ...]  # the plain columns among the partition keys of all levels
    root_keys: tuple[str, ...]  # those of the top level; with none, no write can be pinned
    has_expression: bool  # in the key of any level
    minds_attempts: bool  # a trigger would fire for a write that then touches no row


class Directory:
    """What is known of one database. Threads share it."""

    def __init__(self) -> None:
        self._tables: Mapping[tuple[str | None, str], ServedTable] = {}
        self._read_at = self._expires = -1e9
        self._said: set[str] = set()
        _directories.add(self)

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._expires

    def tables(self, wire: Wire) -> Mapping[tuple[str | None, str], ServedTable]:
        """By schema and name. A table on the search_path is also there with None for its schema."""
        if self.expired:
            try:
                found = _tables(wire.attempt(lambda: wire.rows(query("contrib/readers"))))
            except RefusedError as refusal:
                log.debug("could not look for readers: %s", refusal)
                return {}
            # The same objects as before, so that what a framework has compiled for them is kept.
            self._tables = self._tables if found == self._tables else found
            self._read_at = time.monotonic()
            self._expires = self._read_at + RENEWAL
        return self._tables

    def refused(self, table: ServedTable, refusal: RefusedError) -> None:
        """Call this once the plain statement has succeeded where the rewritten one did not."""
        self._expires = min(self._expires, self._read_at + _AFTER_REFUSAL)
        log.debug("%s: sent unchanged, after %s", table.name, refusal)
        # The server's message may quote a value.
        self.warn(
            f"{table.name}: a rewritten statement failed with SQLSTATE {refusal.sqlstate}, so the "
            "plain one was sent, which visits every leaf; if this lasts, see leafprobe status"
        )

    def warn(self, message: str) -> None:
        """Each message is said once."""
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)

    def forget(self) -> None:
        self._expires = -1e9


def forget() -> None:
    """Have this process look for readers again now, as after a publication."""
    for directory in list(_directories):
        directory.forget()


def _tables(rows: list[Sequence[Any]]) -> dict[tuple[str | None, str], ServedTable]:
    tables = {}
    found = [json.loads(row[0]) for row in rows]
    for name, group in groupby(found, lambda row: Name(row["schema"], row["table"])):
        functions = {row["function"]: row for row in group}
        first = next(iter(functions.values()))
        for schema in (name.schema, None) if first["visible"] else (name.schema,):
            ids = filter(None, (_id(row, functions, schema) for row in functions.values()))
            if ordered := tuple(sorted(ids, key=lambda served: not served.unique)):
                keys, root_keys = tuple(first["keys"]), tuple(first["root_keys"])
                tables[schema, name.name] = ServedTable(
                    name, ordered, keys, root_keys, first["has_expression"], first["minds_attempts"]
                )
    return tables


def _id(
    row: Mapping[str, Any], functions: Mapping[str, Any], schema: str | None
) -> ServedId | None:
    def named(name: str) -> str:
        return identifier(Name(schema, name) if schema else name)

    stamp = stamps.parse(row["remark"])
    if stamp is None or stamp.config.prefix is None:
        return None
    config, prefix = stamp.config, parse_identifier(stamp.config.prefix)
    one, many = (
        (kinds.DETAIL, kinds.DETAIL_MANY) if config.one_row else (kinds.ROWS, kinds.ROWS_MANY)
    )
    if row["function"] != one.function_name(prefix):
        return None
    if stamp.portable:
        log.debug("%s: %s is left alone while its readers are portable", config.name, config.id)
        return None
    # Without seals, the readers of an id that repeats run the parent query themselves.
    if not config.one_row and not stamp.seals:
        log.debug("%s: %s is left alone until it is sealed", config.name, config.id)
        return None
    batch = many.function_name(prefix)
    return ServedId(
        table=named(row["table"]),
        column=parse_identifier(config.id),
        scope=tuple(map(parse_identifier, config.scope)),
        types=tuple(identifier(Name(*each)) for each in row["types"]),
        unique=config.one_row,
        one=named(row["function"]),
        many=named(batch) if batch in functions else None,
    )
