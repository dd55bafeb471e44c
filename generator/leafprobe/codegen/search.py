"""What the functions of an entry can want of its one search, and the columns that it can return."""

import enum
from dataclasses import dataclass

from leafprobe.catalog.columns import Column
from leafprobe.catalog.layout import TableLayout
from leafprobe.sqltext.names import Name

PART_SIZE = 32  # probes in one function, unless that would take more than
MOST_PARTS = 32
MOST_HELD = 256  # rows of an id in the search's answer; more are read with a plan of their own
WORTH_A_PLAN = 32  # ids of a batch that share a route
MOST_PINS = 128  # probes in one statement
MOST_IDS = 100_000  # in a batch
ATTEMPTS = 5  # at rows that keep moving, before a write visits every leaf

_SMALL = ("uuid", "int2", "int4", "int8")


class SearchFlag(enum.IntFlag):
    NOTHING = 0
    ROW = 1
    LOOKUP = 2  # the columns of that reader
    PROVENANCE = 4
    LIVE = 8  # a look at the live table first
    PLACES = 16  # the numbers of the probes that have the id, in place of a row
    EVERY_LEAF = 32  # going on after a hit
    NO_SWEEP = 64  # the stage "unknown" where only a sweep could tell
    THIS_SNAPSHOT = 128  # the stage "outdated" where only a new snapshot could tell
    REPEATED = 256  # it has started over once, to catch up with a publication
    PLAINLY = 512
    BRIEFLY = 1024  # no lock kept but those of a hit, for the later ids of a batch
    SECOND = 2048  # of a probe: the row after its first


@dataclass(frozen=True)
class Field:
    """A column in the search's answer."""

    number: int
    column: Column
    live: Column | None
    wanted: SearchFlag

    @property
    def type(self) -> Name:
        return returned_type(self.column, self.live)

    @property
    def is_plain(self) -> bool:
        """Whether to fetch it even when it is not wanted: it has no TOAST, or a domain to keep."""
        return (
            self.type != self.column.base
            or self.column.category in "BDE"
            or self.column.builtin in _SMALL
        )


def returned_type(column: Column, live: Column | None) -> Name:
    """A live value need not satisfy the table's domain."""
    return column.base if live and live.type != column.type else column.type


def fields(layout: TableLayout) -> list[Field]:
    wanted = dict.fromkeys((layout.id, *layout.keys, *layout.lookup), SearchFlag.LOOKUP)
    for column in layout.provenance:
        wanted[column] = wanted.get(column, SearchFlag.NOTHING) | SearchFlag.PROVENANCE
    live = layout.live.columns if layout.live else {}
    return [Field(n, c, live.get(c.name), flags) for n, (c, flags) in enumerate(wanted.items(), 1)]
