"""Holding a framework's own UPDATE, DELETE or locking SELECT to the leaves where its rows are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from leafprobe.contrib.served import Directory, ServedId, ServedTable, log
from leafprobe.contrib.wire import RefusedError, Wire
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import macro, template

ATTEMPTS = 3
MOST_ROWS = 1000  # past that, finding and pinning them costs more than it saves


@dataclass(frozen=True)
class Wanted:
    """The rows that a statement's conditions confine it to. Values are as the driver takes them."""

    table: ServedTable
    served: ServedId
    ids: Sequence[object]
    scope: Sequence[object] = ()

    @property
    def is_one_row(self) -> bool:
        return self.served.unique and len(self.ids) == 1


@dataclass(frozen=True)
class Pins:
    """The values, as SQL literals, that some rows have in each of some columns."""

    values: tuple[tuple[str, tuple[str, ...]], ...]

    def sql(self, alias: str, *, indexed: str = "") -> str:
        """A condition on the table with this quoted alias. Percent signs are not doubled."""
        if not indexed and all(len(each) == 1 and each != ("NULL",) for _, each in self.values):
            # Most pins are one row's, and to render them for each save would be slow.
            first, *rest = _frame(alias, tuple(column for column, _ in self.values))
            return first + "".join(
                v + end for (_, (v,)), end in zip(self.values, rest, strict=True)
            )
        return self._rendered(alias, indexed)

    def _rendered(self, alias: str, indexed: str = "") -> str:
        columns = [(f"{alias}.{identifier(c)}", values, c == indexed) for c, values in self.values]
        return macro("contrib/pins", "condition")(columns)


@lru_cache
def _frame(alias: str, columns: tuple[str, ...]) -> list[str]:
    """The text around the values, where each column has one."""
    return Pins(tuple((column, ("\0\0",)) for column in columns))._rendered(alias).split("\0\0")


class _Version(NamedTuple):
    place: str
    is_own: bool


class _Sighting(NamedTuple):
    pins: Pins
    versions: frozenset[_Version]

    def undisturbed_since(self, before: "_Sighting") -> bool:
        """Whether no other transaction has written one of these rows."""
        return all(version.is_own for version in self.versions - before.versions)


class _UnfitError(Exception):
    """Says why the rows cannot be pinned."""


def send_pinned(
    wire: Wire,
    directory: Directory,
    wanted: Wanted,
    send: Callable[[Pins | None], int],
    *,
    is_select: bool,
) -> None:
    """Have `send` run its statement with the pins ANDed to its conditions, or plain for None.

    `send` returns the number of rows. It may be called again, and only its last call has an effect.
    """
    table = wanted.table
    try:
        if table.has_expression:
            directory.warn(
                f"{table.name} has a key that is an expression: writes do not prune by it"
            )
        if not table.root_keys:
            raise _UnfitError("its key is an expression")
        if wanted.is_one_row:
            done = _one_row(wire, wanted, send)
        else:
            done = _many_rows(wire, wanted, send, is_select)
        if done:
            log.debug("%s: pinned to the leaves of its %s", table.name, wanted.served.column)
            return
        raise _UnfitError("other transactions kept changing its rows")
    except _UnfitError as reason:
        log.debug("%s: sent unchanged, as %s", table.name, reason)
        refusal = None
    except RefusedError as error:
        refusal = error
    send(None)
    if refusal:
        directory.refused(table, refusal)


def _one_row(wire: Wire, wanted: Wanted, send: Callable[[Pins], int]) -> bool:
    before = _sight(wire, wanted)
    for _ in range(ATTEMPTS):
        if send(before.pins) or not before.versions:
            return True
        # Either the statement's own conditions ruled the row out, or its key changed in between.
        after = _sight(wire, wanted)
        if after.undisturbed_since(before):
            return True
        before = after
    return False


def _many_rows(wire: Wire, wanted: Wanted, send: Callable[[Pins], int], is_select: bool) -> bool:
    before = _sight(wire, wanted)
    if not before.versions:
        send(before.pins)
        return True
    # A row whose key changes while the statement runs is passed over. Only a write that has touched
    # a row for each unique id shows by its count that none was: a SELECT may join others to them.
    every_id = len(wanted.ids) if wanted.served.unique and not is_select else None
    with wire.undoable() as undo:
        for _ in range(ATTEMPTS):
            if send(before.pins) == every_id:
                return True
            try:
                if _sight(wire, wanted).undisturbed_since(before):
                    return True
            except (RefusedError, _UnfitError):
                undo()
                raise
            undo()
            before = _sight(wire, wanted)
    return False


def _sight(wire: Wire, wanted: Wanted) -> _Sighting:
    if len(wanted.ids) > MOST_ROWS:
        raise _UnfitError(f"it has over {MOST_ROWS:,} ids")
    if len(wanted.ids) != 1 and not wanted.served.many:
        raise _UnfitError("its id has no reader for batches")
    for _ in range(ATTEMPTS):
        rows, sighting = wire.attempt(lambda: _look(wire, wanted))
        if rows > MOST_ROWS:
            raise _UnfitError(f"it has over {MOST_ROWS:,} rows")
        if len(sighting.versions) >= rows:
            return sighting
    raise _UnfitError("its rows were not where they had been found")


def _look(wire: Wire, wanted: Wanted) -> tuple[int, _Sighting]:
    """How many rows the reader has found, and what is then seen in their places."""
    served, keys = wanted.served, wanted.table.keys
    columns = (*keys, served.column, *served.scope)
    rows = wire.rows(_locator(wire, wanted, columns), (*wanted.ids, *wanted.scope))
    values = [tuple(dict.fromkeys(row[n] for row in rows)) for n in range(len(columns))]
    found = []
    if 0 < len(rows) <= MOST_ROWS:
        # A reader has no system columns, so the rows' versions take a second statement.
        exact = Pins(tuple(zip(columns, values, strict=True)))
        where = exact.sql("h", indexed=served.column)
        found = wire.rows(template("contrib/versions", table=served.table, pins=where))
    pins = Pins(tuple(zip(keys, values, strict=False)))
    return len(rows), _Sighting(pins, frozenset(_Version(*row) for row in found))


def _locator(wire: Wire, wanted: Wanted, columns: Sequence[str]) -> str:
    # NUL cannot be part of a name, so it holds a value's place until the percent signs are doubled.
    many = len(wanted.ids) != 1
    ids = "ARRAY[" + ", ".join("\0" * len(wanted.ids)) + "]" if many else "\0"
    source = wanted.served.source(ids, "\0" * len(wanted.scope), many=many)
    text = template("contrib/locate", columns=columns, source=source, most=MOST_ROWS + 1)
    if not wire.is_asyncpg:
        return text.replace("%", "%%").replace("\0", "%s")
    first, *rest = text.split("\0")
    return first + "".join(f"${n}{part}" for n, part in enumerate(rest, 1))
